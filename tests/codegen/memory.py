"""The memory that PyTorch takes during a call."""

import itertools


def peak_bytes(call):
    from torch.profiler import profile

    with profile(profile_memory=True) as recorded:
        call()
    events = recorded.profiler.kineto_results.events()
    changes = sorted((x.start_ns(), x.nbytes()) for x in events if x.name() == "[memory]")
    return max(itertools.accumulate(change for _, change in changes))
