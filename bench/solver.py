"""solver.py STEPS: conjugate gradients for Poisson's equation on a line, with PyOpenCL's arrays."""
import sys

import numpy
import pyopencl
from pyopencl import array, elementwise, tools

UNKNOWNS = 65536

context = pyopencl.create_some_context(interactive=False)
queue = pyopencl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
laplacian = elementwise.ElementwiseKernel(
    context, "float *y, const float *x",
    "y[i] = 2 * x[i] - (i > 0 ? x[i - 1] : 0) - (i < n - 1 ? x[i + 1] : 0)", "laplacian")

load = numpy.random.default_rng(7).normal(size=UNKNOWNS).astype(numpy.float32)
residual = array.to_device(queue, load, allocator=pool)
direction = residual.copy()
solution, product = array.zeros_like(residual), array.zeros_like(residual)
error = array.dot(residual, residual).get()[()]
for _ in range(int(sys.argv[1])):
    laplacian(product, direction)
    length = error / array.dot(direction, product).get()[()]
    solution += length * direction
    residual -= length * product
    before, error = error, array.dot(residual, residual).get()[()]
    direction = residual + error / before * direction
print(error)
