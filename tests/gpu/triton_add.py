"""Triton reads a kernel from its file, so it has one to itself."""
import triton
import triton.language as tl


@triton.jit
def add_one(x, BLOCK: tl.constexpr):
    places = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) + 1)


def add(x):
    add_one[(x.numel() // 256, )](x, BLOCK=256)
    return x
