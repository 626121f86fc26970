"""Builds a kernel, and then launches it once for each line of input."""
import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
scale = cl.Program(context, """
kernel void scale(global float *x, float factor) { x[get_global_id(0)] *= factor; }
""").build().scale
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(4, dtype=np.float32))


def serve():
    scale(queue, (4,), None, x, np.float32(2)).wait()
    print("done", flush=True)


serve()
for _ in sys.stdin:
    serve()
