"""torch_work.py WORK: does one kind of work under PyTorch's profiler, and reports.

"steps [anomalies]" prints the seconds of some steps instead. "small" and "wild_index" only run.
"""
import sys
import time

import torch

from reporting import DEVICE, IS_REHEARSAL, profile, synchronize

SECONDS_OF_STEPS = 0.05 if IS_REHEARSAL else 1.5


def agrees(on_device, on_host):
    return torch.allclose(on_device.cpu().float(), on_host, rtol=5e-2, atol=0.5)


def libraries():
    a, images, weights = torch.randn(256, 256), torch.randn(4, 8, 32, 32), torch.randn(8, 8, 3, 3)
    products = [a.to(DEVICE, kind) @ a.to(DEVICE, kind) for kind in (torch.float32, torch.bfloat16)]
    filtered = torch.conv2d(images.to(DEVICE), weights.to(DEVICE))
    return (all(agrees(product, a @ a) for product in products) and
            agrees(filtered, torch.conv2d(images, weights)))


def training_step(width, batch, length):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(batch, length, width, device=DEVICE)

    def step():
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=not IS_REHEARSAL):
            loss = model(data).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def eager():
    step = training_step(64, 2, 32)
    return all(step().isfinite() for _ in range(2))


def compiled(mode="default"):
    def layer(x, weights):
        return torch.nn.functional.gelu(x @ weights + 1).softmax(-1).square().sum()

    # Inductor would spend a minute in a C++ compiler.
    quick = torch.compile(layer, **{"backend": "aot_eager"} if IS_REHEARSAL else {"mode": mode})
    x, weights = torch.randn(64, 64), torch.randn(64, 64)
    trained = weights.to(DEVICE).requires_grad_()
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        trained.grad = None
        loss = quick(x.to(DEVICE), trained)
        loss.backward()
    return agrees(loss, layer(x, weights))


def compiled_graphs():
    return compiled("reduce-overhead")


def as_graph(work):
    """Returns what runs it. The CPU has no graphs."""
    if IS_REHEARSAL:
        return work
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        work()
    return captured.replay


def graph():
    x = torch.ones(1024, device=DEVICE)
    replay = as_graph(lambda: x.mul_(2).add_(1))
    for _ in range(3):
        replay()
    return agrees(x, torch.full((1024, ), 15.0))


def loader():
    """Its workers are forked from a process that has a context."""
    total = torch.zeros(1, device=DEVICE)
    rows = torch.utils.data.TensorDataset(torch.ones(64, 256))
    for batch, in torch.utils.data.DataLoader(rows, 8, num_workers=2, pin_memory=not IS_REHEARSAL):
        total += batch.to(DEVICE, non_blocking=True).sum()
    return total.item() == 64 * 256


def nccl():
    ranks = torch.distributed
    ranks.init_process_group("gloo" if IS_REHEARSAL else "nccl", store=ranks.HashStore(), rank=0,
                             world_size=1)
    sent, received = torch.arange(1024.0, device=DEVICE), torch.zeros(1024, device=DEVICE)
    ranks.all_reduce(sent)
    ranks.all_to_all_single(received, sent)
    correct = agrees(received, torch.arange(1024.0))
    ranks.destroy_process_group()
    return correct


def print_seconds(name, step):
    """The mean of as many steps as fit, so that a slow mode takes hardly any longer."""
    def mean_of(count):
        start = time.monotonic()
        for _ in range(count):
            step()
        synchronize()
        return (time.monotonic() - start) / count

    mean_of(1)
    estimate = mean_of(1)
    count = int(SECONDS_OF_STEPS / estimate)
    print("seconds", name, mean_of(count) if count else estimate)


def steps(*options):
    """The large one is last, since a mode that reads whole buffers may not finish it."""
    x = torch.ones(1024, device=DEVICE)
    print_seconds("graph", as_graph(lambda: [x.mul_(0.5).add_(1) for _ in range(100)]))
    torch.autograd.set_detect_anomaly("anomalies" in options)
    print_seconds("launch-bound", training_step(64, 2, 32))
    print_seconds("large", training_step(*(64, 4, 32) if IS_REHEARSAL else (1024, 32, 512)))


def small():
    a = torch.randn(64, 64).to(DEVICE)
    assert agrees((a @ a + 1).softmax(-1).sum(), torch.tensor(64.0))


def wild_index():
    torch.ones(8, device=DEVICE)[torch.tensor([100], device=DEVICE)].sum().item()


if __name__ == "__main__":
    torch.manual_seed(1)
    work = globals()[sys.argv[1]]
    if work in (steps, small, wild_index):
        work(*sys.argv[2:])
    else:
        profile(work)
