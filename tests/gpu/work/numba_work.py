"""A kernel of numba-cuda, which passes each array as several parameters."""
import numpy
from numba import cuda

from reporting import profile


@cuda.jit
def shift(x, amount):
    x[cuda.grid(1)] += amount


def work():
    x = cuda.to_device(numpy.zeros(256, numpy.float32))
    for amount in 1, 2:
        shift[2, 128](x, numpy.float32(amount))
    return (x.copy_to_host() == 3).all()


profile(work)
