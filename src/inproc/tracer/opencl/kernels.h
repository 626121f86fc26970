// SPDX-License-Identifier: MIT
/* Follows changes to a kernel's arguments that the runtime has accepted. */
#pragma once

#include "inproc/tracer/objects/kernel.h"
#include "shared/api/opencl/headers.h"

/* These take the parameters of clSetKernelArg, clSetKernelArgSVMPointer and clSetKernelExecInfo. */
void kernel_note_argument(struct kernel *kernel, size_t index, size_t size, const void *bytes);
void kernel_note_pointer(struct kernel *kernel, size_t index, const void *pointer);
void kernel_note_execution_info(struct kernel *kernel, cl_uint name, size_t size,
                                const void *bytes);
