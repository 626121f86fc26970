// SPDX-License-Identifier: MIT
/* One case on an OpenCL device, in the child process. Any failure concludes the verdict. */
#pragma once
#include "tool/cases/replay/backend.h"
#include "tool/cases/replay/opencl/library.h"

struct opencl_session {
    struct test_case *test;
    const struct replay_options *options;
    struct verdict *verdict;

    cl_device_id device;
    bool is_other_device, is_other_platform; /* than at the capture */
    unsigned version;                        /* the device's: 12 for 1.2 */
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
    void **memory;   /* for each argument: its cl_mem, or its allocation's address */
    cl_mem *backing; /* of an image that is a view of a buffer */
};

/* If `status` is an error, ends the case: as unsupported if the device lacks something. */
void session_check(const struct opencl_session *session, cl_int status, const char *action,
                   const char *name);

void session_open_device(struct opencl_session *session);

/* See struct backend. */
void session_build(void *state, const struct program_text *text);
void opencl_list_devices(struct text *out);
const char *opencl_uncaptured_state(const struct program_text *program);
bool opencl_reproduce(struct reproducer *to, const struct program_text *program);
