"""Triton on the test double, without PyTorch. Its kernels are launched, and do nothing.

It prints the name of each kernel that Triton launches. Other programs may import start() and Array.
"""
import ctypes

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

cuda = ctypes.CDLL("libcuda.so.1")


def check(status):
    if status:
        raise RuntimeError(f"CUDA's error {status}")


class DriverWithoutTorch(CudaDriver):
    """Triton's own driver asks PyTorch for the device and the stream."""

    def __init__(self):
        self.utils, self.launcher_cls = CudaUtils(), CudaLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)


def start():
    context = ctypes.c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    triton.runtime.driver.set_active(DriverWithoutTorch())


class Array:
    """Floats or integers of 32 bits on the device, with all that Triton asks of a tensor."""

    def __init__(self, values, dtype=tl.float32):
        host = ((ctypes.c_float if dtype == tl.float32 else ctypes.c_int32) * len(values))(*values)
        size = ctypes.c_size_t(ctypes.sizeof(host))
        self.dtype, self.address = dtype, ctypes.c_uint64()
        check(cuda.cuMemAlloc_v2(ctypes.byref(self.address), size))
        check(cuda.cuMemcpyHtoD_v2(self.address, host, size))

    def data_ptr(self):
        return self.address.value


@triton.jit
def stretch(source, target, factor, count, step, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    tl.store(target + places, tl.load(source + places * step, mask=inside) * factor, mask=inside)


@triton.jit
def pick(values, indices, target, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    tl.store(target + places, tl.load(values + tl.load(indices + places)))


def main():
    start()
    triton.knobs.runtime.launch_enter_hook.add(lambda launch: print(launch.get()["name"]))
    x, y, order = Array(range(256)), Array([0] * 256), Array(range(64), tl.int32)
    for factor in 2.5, 0.5:
        stretch[(2, )](x, y, factor, 200, 1, BLOCK=128)
        pick[(1, )](y, order, x, BLOCK=64, num_warps=2)
    # A step of 1 is compiled in, so this is another kernel of that name, with one more parameter.
    stretch[(1, )](x, y, 3.0, 100, 2, BLOCK=128)
    check(cuda.cuCtxSynchronize())


if __name__ == "__main__":
    main()
