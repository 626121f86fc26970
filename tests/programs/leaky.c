// SPDX-License-Identifier: MIT
/* Each scenario prints what it leaks or misuses: kind, function, retains, releases and line. */
#include "scenario.h"

#define LEAK(kind, function, retains, releases, ...)                           \
    (printf("%s %s %d %d %d\n", kind, #function, retains, releases, __LINE__), \
     function(__VA_ARGS__))
#define MISUSE(kind, function, ...) \
    (printf("%s %s %d\n", kind, #function, __LINE__), function(__VA_ARGS__))

static const char *source =
    "kernel void one(global int *x) { *x = 1; } kernel void two(global int *x) { *x = 2; }";
static const size_t one = 1;

static void tear_down(void)
{
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}

static void every_kind(void)
{
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 4, 4};
    cl_kernel kernels[2];
    cl_event event;

    set_up();
    LEAK("context", clCreateContext, 0, 0, NULL, 1, &device, NULL, NULL, NULL);
    LEAK("queue", clCreateCommandQueue, 0, 0, context, device, 0, NULL);
    LEAK("sampler", clCreateSampler, 0, 0, context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
    LEAK("image", clCreateImage, 0, 0, context, 0, &format, &shape, NULL, NULL);

    cl_mem buffer = LEAK("buffer", clCreateBuffer, 2, 1, context, 0, 1000, NULL, NULL);
    cl_program program =
        LEAK("program", clCreateProgramWithSource, 0, 0, context, 1, &source, 0, 0);

    CHECK(clRetainMemObject(buffer));
    CHECK(clRetainMemObject(buffer));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    CHECK(LEAK("kernel", clCreateKernelsInProgram, 0, 0, program, 2, kernels, NULL));
    CHECK(clReleaseKernel(kernels[1]));
    SET(kernels[0], 0, buffer);
    LEAK("event", clEnqueueTask, 0, 0, queue, kernels[0], 0, NULL, &event);
    CHECK(clEnqueueNDRangeKernel(queue, kernels[0], 1, NULL, &one, NULL, 0, NULL, &event));
    CHECK(clReleaseEvent(event));
    LEAK("event", clCreateUserEvent, 0, 0, context, NULL);
    if (has_svm()) {
        LEAK("svm", clSVMAlloc, 0, 0, context, CL_MEM_READ_WRITE, 300, 0);
        clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 200, 0));
    }
    tear_down();
}

/* The peak is 7,000 bytes: a part keeps its parent's, and adds none. */
static void tidy(void)
{
    cl_program lent;
    cl_uint count;

    set_up();

    cl_mem parent = buffer_of(0, 4000, NULL);
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, 2000}, NULL);
    cl_program program = build(source, "");
    cl_kernel kernel = clCreateKernel(program, "one", NULL);

    CHECK(clReleaseMemObject(parent));
    CHECK(clReleaseMemObject(buffer_of(0, 3000, NULL)));
    CHECK(clReleaseMemObject(part));
    CHECK(clReleaseMemObject(buffer_of(0, 6000, NULL)));

    /* What a query gives out may be used, though the program's own reference is gone. */
    CHECK(clReleaseProgram(program));
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof lent, &lent, NULL));
    CHECK(clGetProgramInfo(lent, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL));
    CHECK(clRetainProgram(lent));
    CHECK(clReleaseProgram(lent));
    CHECK(clReleaseKernel(kernel));
    tear_down();
}

/*
 * Other objects keep these alive, so the runtime takes the calls. With `parameter`, it then dies.
 */
static void too_late(void)
{
    set_up();

    cl_mem buffer = buffer_of(0, 256, NULL);
    cl_mem part =
        clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, NULL);
    cl_program program = build(source, "");
    cl_kernel kernel = clCreateKernel(program, "one", NULL);

    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseProgram(program));
    CHECK(MISUSE("buffer", clSetKernelArg, kernel, 0, sizeof(cl_mem), &buffer));
    CHECK(MISUSE("buffer", clEnqueueTask, queue, kernel, 0, NULL, NULL));
    CHECK(clReleaseKernel(MISUSE("program", clCreateKernel, program, "two", NULL)));
    CHECK(clFinish(queue));
    fflush(stdout);
    if (parameter)
        abort();
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(part));
    tear_down();
}

#define ROUNDS 120

/* Keeps the event of each launch, and releases all that it has after each `parameter` launches. */
static void batches(void)
{
    cl_event events[ROUNDS];
    long kept = 0;

    set_up();

    cl_mem buffer = buffer_of(0, 4, NULL);
    cl_program program = build(source, "");
    cl_kernel kernel = clCreateKernel(program, "one", NULL);

    SET(kernel, 0, buffer);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(clEnqueueTask(queue, kernel, 0, NULL, &events[kept++]));
        if (kept != parameter)
            continue;
        CHECK(clFinish(queue));
        while (kept)
            CHECK(clReleaseEvent(events[--kept]));
    }
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}

const struct scenario scenarios[] = {{"batches", batches},
                                     {"every_kind", every_kind},
                                     {"tidy", tidy},
                                     {"too_late", too_late},
                                     {NULL}};
