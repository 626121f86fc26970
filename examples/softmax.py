"""A small PyOpenCL program, with one kernel of its own and some of PyOpenCL's."""
import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """kernel void shifted_exp(float peak, const global float *x, global float *y)
{
    y[get_global_id(0)] = exp(x[get_global_id(0)] - peak);
}"""


def softmax(x, peak):
    y = cl.array.zeros_like(x)
    shifted_exp(queue, x.shape, (4,), np.float32(peak), x.data, y.data)
    return y / y.get().sum()


context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
shifted_exp = cl.Program(context, SOURCE).build().shifted_exp
scores = cl.array.to_device(queue, np.array([1, 2, 3, 4], np.float32))
print(softmax(scores, 4).get())
