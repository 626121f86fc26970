// SPDX-License-Identifier: MIT
/* What the driver says of kernels, graphs and addresses: at rest, during a capture, and after a
 * fault. */
#include "probe.h"

#define GIVEN_BYTES 64

void ask_about_handles(void)
{
    size_t offset, size;
    const char *name;
    CUlibrary library;
    CUkernel kernel;

    prepare();
    CHECK(cuLibraryLoadData(&library, read_image(), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, NOTHING));

    CUfunction disguised = (CUfunction)kernel;

    STATUS_ROW("a CUkernel: cuKernelGetParamInfo before any launch",
               cuKernelGetParamInfo(kernel, 2, &offset, &size));
    STATUS_ROW("a CUkernel: cuLaunchKernel",
               launch_one(disguised, ARGUMENTS(&x, &y, &(int){0}), NULL));
    STATUS_ROW("a CUkernel: cuFuncGetName", cuFuncGetName(&name, disguised));
    STATUS_ROW("a CUkernel: cuFuncGetParamInfo", cuFuncGetParamInfo(disguised, 0, &offset, &size));
    STATUS_ROW("a CUkernel: cuFuncGetModule", cuFuncGetModule(&(CUmodule){NULL}, disguised));
    STATUS_ROW("a CUkernel: cuFuncGetAttribute",
               cuFuncGetAttribute(&(int){0}, CU_FUNC_ATTRIBUTE_NUM_REGS, disguised));
    STATUS_ROW("a CUfunction: the parameter after its last",
               cuFuncGetParamInfo(nothing, 3, &offset, &size));
    STATUS_ROW("a CUfunction: cuKernelGetName", cuKernelGetName(&name, (CUkernel)nothing));
    STATUS_ROW("a CUfunction: cuKernelGetParamInfo",
               cuKernelGetParamInfo((CUkernel)nothing, 0, &offset, &size));
}

static const char *state_of(CUfunction function)
{
    CUfunctionLoadingState state;
    CUresult status = cuFuncIsLoaded(&state, function);

    if (status != CUDA_SUCCESS)
        return name_of(status);
    return state == CU_FUNCTION_LOADING_STATE_LOADED ? "loaded" : "not loaded";
}

void ask_about_loading(void)
{
    size_t offset, size;
    CUfunction function;

    set_up();
    CHECK(cuModuleEnumerateFunctions(&function, 1, module));
    ROW("lazy loading: an enumerated function", "%s", state_of(function));
    STATUS_ROW("lazy loading: its name", cuFuncGetName(&(const char *){NULL}, function));
    STATUS_ROW("lazy loading: its first parameter",
               cuFuncGetParamInfo(function, 0, &offset, &size));
    ROW("lazy loading: after those questions", "%s", state_of(function));
    ROW("lazy loading: a function found by name", "%s", state_of(function_named(SAXPY)));
}

static const char *form_of_parameters(CUgraph graph)
{
    CUDA_KERNEL_NODE_PARAMS given;
    CUgraphNode node;

    CHECK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    CHECK(cuGraphKernelNodeGetParams(node, &given));
    for (void **extra = given.extra; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            return *(size_t *)extra[1] == GIVEN_BYTES ? "extra, as short"
                                                      : "extra, of another size";
    return given.kernelParams ? "kernelParams" : "neither";
}

void ask_about_short_buffers(void)
{
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, wide_parameter, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){GIVEN_BYTES}, CU_LAUNCH_PARAM_END};
    CUgraph graph;

    prepare_with_ptx();
    STATUS_ROW("a short extra: in a launch", launch_one(wide, NULL, extra));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    STATUS_ROW("a short extra: in a capture", launch_one(wide, NULL, extra));
    CHECK(cuStreamEndCapture(stream, &graph));
    ROW("a short extra: the captured node gives", "%s", form_of_parameters(graph));

    const CUDA_KERNEL_NODE_PARAMS node = {wide, 1, 1, 1, 1, 1, 1, .extra = extra};

    CHECK(cuGraphCreate(&graph, 0));
    STATUS_ROW("a short extra: in an added node",
               cuGraphAddKernelNode(&(CUgraphNode){NULL}, graph, NULL, 0, &node));
    ROW("a short extra: the added node gives", "%s", form_of_parameters(graph));
}

static void begin_capture(const char *question, CUstream captured, CUstreamCaptureMode mode)
{
    ask(question);
    CHECK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
}

static void end_capture(CUstream captured, CUresult status)
{
    CHECK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_GLOBAL}));

    bool is_spoilt = cuStreamEndCapture(captured, &(CUgraph){NULL}) != CUDA_SUCCESS;

    ANSWER("%s%s", name_of(status), is_spoilt ? ", and spoils it" : "");
}

void ask_about_captures(void)
{
#define CAPTURE_ROW(what, mode, call)                                                   \
    (begin_capture("during a capture: " what, captured, CU_STREAM_CAPTURE_MODE_##mode), \
     end_capture(captured, call))
    prepare();

    CUstream captured = new_stream(0);
    size_t offset, size;

    CAPTURE_ROW("cuEventQuery", GLOBAL, cuEventQuery(later));
    CAPTURE_ROW("cuEventQuery, relaxed", RELAXED, cuEventQuery(later));
    CAPTURE_ROW("cuEventElapsedTime, relaxed", RELAXED,
                cuEventElapsedTime(&(float){0}, earlier, later));
    CAPTURE_ROW("cuMemAlloc, relaxed", RELAXED, cuMemAlloc(&(CUdeviceptr){0}, 4));
    CAPTURE_ROW("cuEventCreate", GLOBAL, cuEventCreate(&(CUevent){NULL}, 0));
    CAPTURE_ROW("cuEventRecord in another stream", GLOBAL, cuEventRecord(untimed, stream));
    CAPTURE_ROW("cuStreamGetCtx", GLOBAL, cuStreamGetCtx(captured, &(CUcontext){NULL}));
    CAPTURE_ROW("cuStreamGetFlags", GLOBAL, cuStreamGetFlags(captured, &(unsigned){0}));
    CAPTURE_ROW("cuFuncGetParamInfo", GLOBAL, cuFuncGetParamInfo(nothing, 0, &offset, &size));
    CAPTURE_ROW("cuFuncLoad", GLOBAL, cuFuncLoad(function_named(AMPLIFY)));
    CAPTURE_ROW("cuMemGetAddressRange", GLOBAL, cuMemGetAddressRange(&(CUdeviceptr){0}, &size, x));
    CAPTURE_ROW("whether the legacy stream captures", GLOBAL,
                cuStreamIsCapturing(NULL, &(CUstreamCaptureStatus){0}));
}

static const char *fate_of_hint(CUdeviceptr hint)
{
    CUdeviceptr got;
    CUresult status = cuMemAddressReserve(&got, GRANULE, 0, hint, 0);

    if (status != CUDA_SUCCESS)
        return name_of(status);
    return got == hint ? "honoured" : "ignored";
}

void ask_about_hints(void)
{
    CUdeviceptr reserved;

    set_up();
    shared->allocated = x;
    CHECK(cuMemAddressReserve(&reserved, GRANULE, 0, 0, 0));
    CHECK(cuMemAddressFree(reserved, GRANULE));
    ROW("address hints: what this process has given back", "%s", fate_of_hint(reserved));
}

void ask_about_hints_in_a_fresh_process(void)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    ROW("address hints: what another process got from cuMemAlloc", "%s",
        fate_of_hint(shared->allocated / GRANULE * GRANULE));
}

void ask_about_faults(void)
{
    prepare();
    CHECK(launch_one(store, ARGUMENTS(&(CUdeviceptr){16}), NULL));
    STATUS_ROW("after a fault: cuCtxSynchronize", cuCtxSynchronize());
    STATUS_ROW("after a fault: cuEventQuery of an event that had ended", cuEventQuery(later));
    STATUS_ROW("after a fault: cuEventElapsedTime of such events",
               cuEventElapsedTime(&(float){0}, earlier, later));
    STATUS_ROW("after a fault: cuCtxGetCurrent", cuCtxGetCurrent(&(CUcontext){NULL}));
    STATUS_ROW("after a fault: cuFuncGetName", cuFuncGetName(&(const char *){NULL}, nothing));
    ROW("after a fault: pinned memory", "%s", *flag == 1 ? "is intact" : "has changed");
    STATUS_ROW("after a fault: cuMemFree", cuMemFree(x));
    STATUS_ROW("after a fault: cuDevicePrimaryCtxReset", cuDevicePrimaryCtxReset(0));
    STATUS_ROW("after that reset: cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain(&context, 0));
}
