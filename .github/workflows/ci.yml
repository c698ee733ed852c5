name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          # The last is the default. The others are for .ci/floors.
          python-version: |
            3.10
            3.11
            ${{ matrix.python }}
      # On Linux, PyTorch's default build brings gigabytes of CUDA. JAX's is for the CPU already.
      - run: |
          make .venv/.dev
          pipx run uv pip install --python .venv --torch-backend cpu "$(grep -om1 'torch==[0-9.]*' .ci/run)"
      - run: .ci/run
