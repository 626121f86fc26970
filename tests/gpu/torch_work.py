"""torch_work.py WORK: prints whether WORK came out right, and the kernels that the profiler saw.

"steps" prints the seconds of a training step instead, and "small" is for capturing.
"""
import collections
import json
import sys
import time

import torch


def agrees(on_device, on_host):
    return torch.allclose(on_device.cpu(), on_host, rtol=2e-2, atol=2e-1)


def cublas():
    a = torch.randn(256, 256)
    return all(
        agrees((a.to("cuda", kind) @ a.to("cuda", kind)).float(), a @ a)
        for kind in (torch.float32, torch.float16))


def cudnn():
    images, weights = torch.randn(4, 8, 32, 32), torch.randn(8, 8, 3, 3)
    return agrees(torch.conv2d(images.cuda(), weights.cuda()), torch.conv2d(images, weights))


def training_step(width, batch):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(batch, 512, width, device="cuda")

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(data).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def training():
    return bool(training_step(128, 2)().isfinite())


def triton():
    from triton_add import add

    x = torch.arange(1024.0)
    return agrees(add(x.cuda()), x + 1)


def graph():
    x = torch.ones(1024, device="cuda")
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        x.mul_(2).add_(1)
    for _ in range(3):
        captured.replay()
    return agrees(x, torch.full((1024, ), 15.0))


def nccl():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0,
                                         world_size=1)
    x = torch.ones(1024, device="cuda")
    torch.distributed.all_reduce(x, torch.distributed.ReduceOp.AVG)
    correct = agrees(x, torch.ones(1024))
    torch.distributed.destroy_process_group()
    return correct


def profile(work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        correct = work()
        torch.cuda.synchronize()
    profiler.export_chrome_trace("profile.json")
    with open("profile.json") as file:
        kernels = [
            event["name"] for event in json.load(file)["traceEvents"]
            if event.get("cat") == "kernel"]
    print(
        json.dumps({
            "correct": correct,
            "kernels": collections.Counter(name[:80] for name in kernels)}))


def time_steps():
    step = training_step(1024, 32)
    for count in 5, 40:
        start = time.monotonic()
        for _ in range(count):
            step()
        torch.cuda.synchronize()
    print((time.monotonic() - start) / count)


torch.manual_seed(1)
if sys.argv[1] == "steps":
    time_steps()
elif sys.argv[1] == "small":
    assert cublas() and triton() and agrees(
        torch.arange(100.0).cuda().softmax(0).sum(), torch.tensor(1.0))
else:
    profile(globals()[sys.argv[1]])
