"""How the programs here report: one line of JSON, with their verdict and their own count."""
import collections
import json
import os

IS_REHEARSAL = "FLYREC_TEST_REHEARSAL" in os.environ
DEVICE = "cpu" if IS_REHEARSAL else "cuda"


def report(correct, kernels, **more):
    print(json.dumps({"correct": bool(correct), "kernels": collections.Counter(kernels), **more}))


def synchronize():
    import torch

    if not IS_REHEARSAL:
        torch.cuda.synchronize()


def profile(work):
    """torch.profiler counts through CUPTI, so it has other libraries' kernels too."""
    from torch import profiler

    activity = profiler.ProfilerActivity.CPU if IS_REHEARSAL else profiler.ProfilerActivity.CUDA
    with profiler.profile(activities=[activity]) as session:
        correct = work()
        synchronize()
    session.export_chrome_trace("profile.chrome")
    with open("profile.chrome") as file:
        events = json.load(file)["traceEvents"]
    report(correct, [event["name"] for event in events if event.get("cat") == "kernel"])
