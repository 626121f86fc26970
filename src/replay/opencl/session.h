// SPDX-License-Identifier: MIT
/*
 * One case on an OpenCL device. It lives in the child, and whatever goes wrong concludes the
 * verdict.
 */
#pragma once
#include "replay/opencl/library.h"
#include "replay/program.h"

struct session {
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

/* In this order. */
void session_open_device(struct session *session);
void session_build(struct session *session, const struct program_text *program);
void session_allocate(struct session *session);

/* `value` is for CASE_VALUE. */
void session_set_argument(struct session *session, size_t index, struct span value);

/* All of an argument's memory. */
void session_write(struct session *session, size_t index, const void *data);
void session_read(struct session *session, size_t index, void *data);

/* Returns the device's time, or 0. */
uint64_t session_launch(struct session *session);

/*
 * Concludes unless `status` is a success: as unsupported if it says that the device lacks
 * something.
 */
void session_check(const struct session *session, cl_int status, const char *action,
                   const char *name);
