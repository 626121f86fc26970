// SPDX-License-Identifier: MIT
/* What the test programs that use OpenCL share. */
#pragma once

#include "main.h"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

extern cl_platform_id platform;
extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;

#define CHECK(call) check((call), #call)
void check(cl_int status, const char *what);

void set_up(void);
_Noreturn void skip(const char *reason);
bool device_has(const char *extension);
bool has_opencl_2(void); /* on Oclgrind, which has not, such calls hang */
bool has_svm(void);
bool has_unordered_queues(void);
void need_svm(void);
void need_doubles(void);

cl_program build(const char *source, const char *options);
cl_kernel kernel_from(const char *source, const char *name);
cl_mem buffer_of(cl_mem_flags flags, size_t size, const void *contents);
cl_mem image_of(size_t width, size_t height, const void *rgba_bytes);

#define SET(kernel, index, value) \
    CHECK(clSetKernelArg(kernel, index, sizeof(__typeof__(value)), &(value)))

/* One work-group of `items`, behind `wait` if that is not NULL. */
void launch_on(cl_command_queue on, cl_kernel kernel, size_t items, cl_event wait, cl_event *event);
void launch(cl_kernel kernel, size_t items);

/* Adds 1 to each element of `counts`. */
cl_kernel increment_kernel(cl_mem counts);
