"""triton_work.py [untuned]: a kernel that is autotuned, or launched only once.

On the test double it has no PyTorch and no results, and the count is that of Triton's own hook.
"""
import sys

import triton

import triton_kernels
from reporting import IS_REHEARSAL, profile, report

COUNT = 4096


def launch(source, target, **tuning):
    def grid(constants):
        return (COUNT // constants["BLOCK"], )

    if sys.argv[1:] == ["untuned"]:
        triton_kernels.stretch[grid](source, target, 2.5, COUNT, 1, BLOCK=128)
    else:
        choices = [triton.Config({"BLOCK": size}) for size in (128, 512)]
        tuned = triton.autotune(choices, key=["count"], **tuning)(triton_kernels.stretch)
        tuned[grid](source, target, 2.5, COUNT, 1)


def with_tensors():
    import torch

    source = torch.arange(float(COUNT))
    target = torch.zeros(COUNT).cuda()
    launch(source.cuda(), target, do_bench=lambda call, quantiles: triton.testing.do_bench(
        call, warmup=1, rep=5, quantiles=quantiles))
    return torch.equal(target.cpu(), source * 2.5)


def on_the_double():
    def run_once(call, quantiles):
        call()
        return [1.0] * len(quantiles)

    names = []
    triton_kernels.start()
    triton.knobs.runtime.launch_enter_hook.add(lambda each: names.append(each.get()["name"]))
    launch(triton_kernels.Array(range(COUNT)), triton_kernels.Array([0] * COUNT), do_bench=run_once)
    report(triton_kernels.cuda.cuCtxSynchronize() == 0, names)


if IS_REHEARSAL:
    on_the_double()
elif sys.argv[1:]:
    assert with_tensors()
else:
    profile(with_tensors)
