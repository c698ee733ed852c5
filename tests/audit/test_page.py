"""The report as a page."""

import subprocess

import pytest
from bs4 import BeautifulSoup

from support import derive, need_program

TEXT = r"""\section{Squares <b>&</b>}
\begin{align} V &= (a + b)^2 \\ &= a^2 + 3ab + b^2 \end{align}
\[ x + x = 2x \] \[ y = \text{<script>document.title = 1</script> and <img src=x>} \]
"""


@pytest.fixture
def page(tmp_path):
    (tmp_path / "a.tex").write_text(TEXT, encoding="utf-8")
    assert derive("audit", tmp_path / "a.tex", "--html", tmp_path / "out/a.html").status == 1
    return tmp_path / "out/a.html"


def assert_is_the_report(text):
    soup = BeautifulSoup(text, "html.parser")
    links = soup.select(".link")
    assert [link["class"][1] for link in links[:3]] == ["definition", "disagrees", "agrees"]
    assert "corrected" in links[1].select("p:has(math)")[-1].text
    assert soup.select_one("li a")["href"] == f"#{links[1]['id']}"  # what disagrees comes first
    assert not soup.select("script, img, b, [src], link")
    assert "Squares <b>&</b>" in soup.table.text
    assert "2 of 2" in soup.table.text


def test_each_link_is_marked_and_the_documents_text_stays_text(page):
    assert_is_the_report(page.read_text(encoding="utf-8"))


def test_a_browser_builds_the_same_page(page, tmp_path):
    need_program("chromium")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        page.as_uri(),
    ]
    assert_is_the_report(
        subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    )


def test_a_document_is_not_overwritten_by_the_page(tmp_path):
    path = tmp_path / "a.tex"
    path.write_text(TEXT, encoding="utf-8")
    assert derive("audit", path, "--html", path).status == 2
    assert path.read_text(encoding="utf-8") == TEXT
