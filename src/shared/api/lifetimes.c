// SPDX-License-Identifier: MIT
#include "shared/api/lifetimes.h"

const struct lifetime lifetimes[] = {
    {KIND_DEVICE, NULL, "clRetainDevice", "clReleaseDevice"},
    {KIND_CONTEXT, "clCreateContext*", "clRetainContext", "clReleaseContext"},
    {KIND_QUEUE, "clCreateCommandQueue*", "clRetainCommandQueue", "clReleaseCommandQueue"},
    {KIND_MEMORY, NULL, "clRetainMemObject", "clReleaseMemObject"},
    {KIND_SAMPLER, "clCreateSampler*", "clRetainSampler", "clReleaseSampler"},
    {KIND_PROGRAM, "cl*Program*", "clRetainProgram", "clReleaseProgram"},
    {KIND_KERNEL, "cl*Kernel", "clRetainKernel", "clReleaseKernel"},
    {KIND_EVENT, "clCreate*Event*", "clRetainEvent", "clReleaseEvent"},
    {KIND_BATCH, "cl*CommandBufferKHR", "clRetainCommandBufferKHR", "clReleaseCommandBufferKHR"},
    {KIND_CONTEXT, .release = "cuCtxDestroy"},
    {KIND_CONTEXT, .release = "cuCtxDetach"},
    {KIND_QUEUE, .release = "cuStreamDestroy", "stream"},
    {KIND_MEMORY, .release = "cuMemFree"},
    {KIND_MEMORY, .release = "cuArrayDestroy"},
    {KIND_MEMORY, .release = "cuMipmappedArrayDestroy"},
    {KIND_PROGRAM, .release = "cuModuleUnload", "module"},
    {KIND_PROGRAM, .release = "cuLibraryUnload", "module"},
    {KIND_MARK, .release = "cuEventDestroy"},
    {KIND_GRAPH, .release = "cuGraphDestroy"},
    {KIND_BATCH, .release = "cuGraphExecDestroy", "executable-graph"},
    {KIND_NONE},
};
