"""A few compiled steps of JAX under its own profiler, which should keep its operations' names."""
import glob
import gzip
import json

import jax
import numpy

from reporting import report


def loss_of(weights, x, library=jax.numpy):
    return library.square(library.tanh(x @ weights)).mean()


def work():
    x, weights = numpy.random.default_rng(1).normal(size=(2, 128, 128)).astype(numpy.float32)
    step = jax.jit(jax.value_and_grad(loss_of))
    for _ in range(3):
        loss, gradient = jax.block_until_ready(step(weights, x))
    return abs(float(loss) - loss_of(weights, x, numpy)) < 0.01


with jax.profiler.trace("profile", create_perfetto_trace=True):
    correct = work()
with gzip.open(glob.glob("profile/**/*trace.json.gz", recursive=True)[0]) as file:
    kernels = [event for event in json.load(file)["traceEvents"]
               if "kernel_details" in event.get("args", {})]
report(correct, [event["name"] for event in kernels],
       named=sum("hlo_op" in event["args"] for event in kernels))
