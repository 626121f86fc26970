"""CuPy's elementwise kernels, whose arrays are structs, a reduction and a raw kernel."""
from reporting import profile

SOURCE = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'


def work():
    import cupy

    x = cupy.arange(256, dtype=cupy.float32)
    cupy.RawKernel(SOURCE, "twice")((1, ), (256, ), (x, ))
    return float((x[::2] + 1).sum()) == sum(2 * index + 1 for index in range(0, 256, 2))


profile(work)
