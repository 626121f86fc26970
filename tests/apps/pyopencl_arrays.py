"""PyOpenCL's arrays from a memory pool: element-wise kernels, a reduction and a map.

With the argument "nan", the square root is taken of negative numbers too.
"""
import hashlib
import sys

import numpy
import pyopencl
from pyopencl import array, clmath, tools

context = pyopencl.create_some_context(interactive=False)
queue = pyopencl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))

numbers = numpy.linspace(-1 if "nan" in sys.argv else 1, 2, 1000, dtype=numpy.float32)
roots = clmath.sqrt(array.to_device(queue, numbers, allocator=pool))
total = roots
for _ in range(3):
    total = total + roots  # the pool hands out the block of the one before last
    print(array.sum(total).get())

mapped = total.map_to_host()
print(hashlib.sha256(mapped.tobytes()).hexdigest())
mapped.base.release(queue)
queue.finish()
