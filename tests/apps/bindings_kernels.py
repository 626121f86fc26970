"""cuda-bindings on the test double, with kernels from NVRTC that do nothing there.

It prints the name of each kernel that it has run. It needs two devices.
"""
import ctypes

from cuda.bindings import driver, nvrtc

SOURCE = b"""
struct Span { float *start; int count; };

__global__ void shift(float *x, double amount, char sign) { x[threadIdx.x] += sign * amount; }

extern "C" __global__ void clear(short unused, Span span) { span.start[span.count - 1] = 0; }
"""


class Span(ctypes.Structure):
    _fields_ = [("start", ctypes.c_uint64), ("count", ctypes.c_int), ("padding", ctypes.c_int)]


def checked(results):
    status, *values = results
    if status:
        raise RuntimeError(status)
    return values[0] if values else None


def compile_both():
    """Returns the source as PTX and as a cubin."""
    program = checked(nvrtc.nvrtcCreateProgram(SOURCE, b"spans.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_90"]))
    ptx = b" " * checked(nvrtc.nvrtcGetPTXSize(program))
    cubin = b" " * checked(nvrtc.nvrtcGetCUBINSize(program))
    checked(nvrtc.nvrtcGetPTX(program, ptx))
    checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    return ptx, cubin


def work_on(device, shift, ptx):
    """`shift` is a library's kernel, which serves every device. A module is of one context."""
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
    module = checked(driver.cuModuleLoadData(ptx))
    clear = checked(driver.cuModuleGetFunction(module, b"clear"))
    stream = checked(driver.cuStreamCreate(0))
    x = checked(driver.cuMemAlloc(256))
    checked(driver.cuMemsetD32Async(x, 0, 64, stream))

    def launch_shift(amount):
        checked(driver.cuLaunchKernel(shift, 1, 1, 1, 64, 1, 1, 0, stream, (
            (int(x), amount, -1), (ctypes.c_void_p, ctypes.c_double, ctypes.c_byte)), 0))

    launch_shift(0.5 + device)
    print("shift")

    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = 2, 3, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = 4, 2, 1
    config.hStream = stream
    checked(driver.cuLaunchKernelEx(config, clear, (
        (7, Span(int(x) + 16, 60)), (ctypes.c_short, None)), 0))
    print("clear")

    checked(driver.cuStreamBeginCapture(
        stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    launch_shift(8.0)
    graph = checked(driver.cuStreamEndCapture(stream))
    instance = checked(driver.cuGraphInstantiate(graph, 0))
    for _ in range(2):
        checked(driver.cuGraphLaunch(instance, stream))
        print("shift")

    checked(driver.cuStreamSynchronize(stream))
    checked(driver.cuGraphExecDestroy(instance))
    checked(driver.cuGraphDestroy(graph))
    checked(driver.cuMemFree(x))
    checked(driver.cuStreamDestroy(stream))
    checked(driver.cuModuleUnload(module))


def main():
    ptx, cubin = compile_both()
    checked(driver.cuInit(0))
    library = checked(driver.cuLibraryLoadData(cubin, None, None, 0, None, None, 0))
    for device in 0, 1:
        work_on(device, checked(driver.cuLibraryGetKernel(library, b"_Z5shiftPfdc")), ptx)
    checked(driver.cuLibraryUnload(library))


main()
