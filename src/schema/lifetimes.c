// SPDX-License-Identifier: MIT
#include "schema/lifetimes.h"

/* The names of retain and release are also the beginnings of their extensions' names. */
const struct lifetime lifetimes[KIND_COUNT] = {
    [KIND_DEVICE] = {NULL, "clRetainDevice", "clReleaseDevice"},
    [KIND_CONTEXT] = {"clCreateContext*", "clRetainContext", "clReleaseContext"},
    [KIND_QUEUE] = {"clCreateCommandQueue*", "clRetainCommandQueue", "clReleaseCommandQueue"},
    [KIND_MEMORY] = {NULL, "clRetainMemObject", "clReleaseMemObject"},
    [KIND_SAMPLER] = {"clCreateSampler*", "clRetainSampler", "clReleaseSampler"},
    [KIND_PROGRAM] = {"cl*Program*", "clRetainProgram", "clReleaseProgram"},
    [KIND_KERNEL] = {"cl*Kernel", "clRetainKernel", "clReleaseKernel"},
    [KIND_EVENT] = {"clCreate*Event*", "clRetainEvent", "clReleaseEvent"},
    [KIND_BATCH] = {"clCreateCommandBuffer*", "clRetainCommandBufferKHR",
                    "clReleaseCommandBufferKHR"},
};
