"""call_trees.py SCENARIO [NUMBER]: makes OpenCL buffers from many different Python stacks.

Each buffer has a size of its own. For each, a line of JSON gives that size and the stack as the
traceback module sees it. Only the standard library is used, so that any Python can run it.
"""
import asyncio
import atexit
import ctypes
import importlib
import itertools
import json
import os
import random
import sys
import threading
import traceback
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p

opencl = ctypes.CDLL("libOpenCL.so.1")
platform, device = c_void_p(), c_void_p()
assert opencl.clGetPlatformIDs(1, byref(platform), None) == 0
assert opencl.clGetDeviceIDs(platform, c_uint64(0xffffffff), 1, byref(device), None) == 0
opencl.clCreateContext.restype = c_void_p
context = c_void_p(opencl.clCreateContext(None, c_uint(1), byref(device), None, None, None))

without_gil, with_gil = opencl.clCreateBuffer, ctypes.PyDLL("libOpenCL.so.1").clCreateBuffer
for function in without_gil, with_gil:
    function.argtypes = [c_void_p, c_uint64, c_size_t, c_void_p, c_void_p]
    function.restype = c_void_p
opencl.clReleaseMemObject.argtypes = [c_void_p]
sizes = itertools.count(1)


def note(sizes=sizes, walk=traceback.walk_stack, frame=sys._getframe, write=os.write,
         quote=json.encoder.encode_basestring_ascii):
    """Prints its caller's stack, and returns a new size. The defaults let it run at shutdown."""
    size = sizes.__next__()
    stack = ",".join([f"[{quote(each.f_code.co_name)},{quote(each.f_code.co_filename)},{line}]"
                      for each, line in walk(frame(1))])
    write(1, f"[{size},[{stack}]]\n".encode())
    return size


def allocate():
    without_gil(context, 0, note(), None, None)


def allocate_with_gil():
    with_gil(context, 0, note(), None, None)


# Each of these calls `then` in a way of its own.

def plainly(then):
    then()


def twice(then):
    then()
    then()


def in_a_generator(then):
    def inner():
        yield 1
        yield then()

    def outer():
        yield from inner()
    for _ in outer():
        pass


def in_a_coroutine(then):
    async def inner():
        await asyncio.sleep(0)
        then()

    async def outer():
        await inner()
    if asyncio._get_running_loop():
        then()
    else:
        asyncio.run(outer())


def in_a_thread(then):
    thread = threading.Thread(target=lambda: then())
    thread.start()
    thread.join()


def in_comprehensions(then):
    return {key: [value
                  for value in (then() for _ in "a")]
            for key in "b"}


def through_c(then):
    sorted([0], key=lambda _: then())


class Made:
    def __init__(self, then):
        self.value = then()

    @property
    def again(self):
        return allocate()


def in_a_constructor(then):
    return Made(then).again


def in_a_handler(then):
    try:
        raise ValueError
    except ValueError:
        with open(os.devnull):
            then(
            )


def recursively(then, depth=20):
    return recursively(then, depth - 1) if depth else then()


def far_apart(then):
    """Its lines jump forwards and backwards by more than a byte can say."""
    scope = {}
    exec("def spread(then):\n    return print and (" + "\n" * 700 + "then)(" + "\n" * 300 + ")",
         scope)
    scope["spread"](then)


WAYS = [plainly, twice, in_a_generator, in_a_coroutine, in_a_thread, in_comprehensions, through_c,
        in_a_constructor, in_a_handler, recursively, far_apart]


def trees(seed):
    chance = random.Random(seed)
    for _ in range(60):
        then = chance.choice([allocate, allocate_with_gil])
        for way in chance.choices(WAYS, k=chance.randrange(6)):
            then = (lambda way, then: lambda: way(then))(way, then)
        then()


def hot(_):
    """The interpreter specialises these calls once they have run for a while."""
    for i in range(3000):
        Made(allocate if i % 500 == 499 else int)


def deep(depth):
    sys.setrecursionlimit(depth + 100)
    recursively(allocate, depth)
    recursively(allocate, depth - 1)


def reused(count):
    """Each code object is freed before the next is made, and differs from it in one thing."""
    addresses = set()
    for i in range(count):
        name, file, line = (i if i % 3 == part else 0 for part in range(3))
        scope = dict(globals())
        body = "\n" * (line % 50) + "    without_gil(context, 0, note(), None, None)"
        exec(compile(f"def f{name:04}():\n{body}", f"<cell {file:04}>", "exec"), scope)
        addresses.add(id(scope[f"f{name:04}"].__code__))
        scope[f"f{name:04}"]()
        scope.clear()
    assert len(addresses) < count / 2


def paths(_):
    for number, folder in enumerate(["café", "数据", "🚀", os.fsdecode(b"\xff")]):
        os.mkdir(folder)
        with open(f"{folder}/módulo{number}.py", "w", encoding="utf-8") as file:
            file.write("def größe_π(then):\n    then()\nimport __main__\n__main__.allocate()\n")
        sys.path.append(os.path.abspath(folder))
        importlib.import_module(f"módulo{number}").größe_π(allocate)

    class Name(str):
        def __hash__(self):
            raise AssertionError("Python code was run")
    exec(compile("allocate()", "", "exec").replace(co_filename=Name("subclass.py")))


def forked(_):
    allocate()
    for worker in range(3):
        if os.fork() == 0:
            for _ in range(100 * (worker + 1)):
                next(sizes)
            WAYS[worker](allocate)
            os._exit(0)
        assert os.wait()[1] == 0


class AtShutdown:
    def __del__(self, create=without_gil, context=context, note=note):
        create(context, 0, note(), None, None)


def shutdown(_):
    """Daemon threads go on calling while the interpreter frees their states."""
    def churn(create=without_gil, release=opencl.clReleaseMemObject):
        started.release()
        while True:
            release(create(context, 0, 4096, None, None))
    started = threading.Semaphore(0)
    atexit.register(allocate)
    sys.modules["os"].kept = AtShutdown()
    for _ in range(3):
        threading.Thread(target=churn, daemon=True).start()
        started.acquire()


def endless(count):
    """Makes a new site for each buffer. Prints its private KiB at the middle and at the end."""
    code = compile("release(create(context, 0, 4096, None, None))", "", "exec")
    scope = {"release": opencl.clReleaseMemObject, "create": without_gil, "context": context}
    for i in range(1, count + 1):
        exec(code.replace(co_filename=f"<made {i} {'-' * 200}>"), scope)
        if i % (count // 2) == 0:
            with open("/proc/self/status") as status:
                print(*[line.split()[1] for line in status if "RssAnon" in line], flush=True)
    allocate()


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 0)
