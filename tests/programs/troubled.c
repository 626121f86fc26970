// SPDX-License-Identifier: MIT
/* Programs for triggers, stacks, spans and a pool's blocks. */
#include "scenario.h"

#include <flyrec/flyrec.h>
#include <pthread.h>

#define APART __attribute__((noinline))

static cl_kernel divide;

static void prepare(void)
{
    set_up();
    divide = kernel_from(
        "kernel void divide(global float *x, float by) { x[get_global_id(0)] /= by; }", "divide");
}

static APART cl_mem hoard(size_t bytes)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);

    return status == CL_SUCCESS ? buffer : NULL;
}

static APART void divide_by(float by)
{
    SET(divide, 1, by);
    CHECK(clEnqueueNDRangeKernel(queue, divide, 1, NULL, &(size_t){4}, NULL, 0, NULL, NULL));
}

static void give_ones(void)
{
    cl_mem ones = buffer_of(CL_MEM_READ_WRITE, 16, (float[]){1, 1, 1, 1});

    SET(divide, 0, ones);
}

/* After so many launches, with one still waiting. */
static void runs_out(void)
{
    prepare();
    give_ones();
    for (int i = 0; i < 3; i++)
        hoard(1000);
    CHECK(clReleaseMemObject(hoard(50000)));
    for (long i = 0; i < parameter; i++) {
        divide_by(1);
        if (i % 100 == 99 || i + 1 == parameter)
            CHECK(clFinish(queue));
    }

    cl_event gate = clCreateUserEvent(context, NULL);

    SET(divide, 1, (float){1});
    launch_on(queue, divide, 4, gate, NULL);
    for (int i = 0; i < 20; i++)
        REQUIRE(!hoard(1ull << 50));
    REQUIRE(clGetDeviceInfo(device, CL_DEVICE_NAME, 1, (char[1]){0}, NULL) != CL_SUCCESS);
    REQUIRE(clSetKernelArg(divide, 9, 4, &(int){0}) != CL_SUCCESS);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    puts("ran on");
}

static void overflows(void)
{
    prepare();
    give_ones();
    for (int i = 1; i <= 30; i++)
        divide_by(i != 12);
    CHECK(clFinish(queue));
}

static APART void forward(void)
{
    divide_by(1);
    __asm__ volatile("");
}

static APART void backward(void)
{
    divide_by(2);
    __asm__ volatile("");
}

static void *end_elsewhere(void *span)
{
    flyrec_span_end(span);
    return NULL;
}

/* Both callers have frames of one size, so only their return addresses tell the stacks apart. */
static void trains(void)
{
    flyrec_channel *channel = flyrec_channel_open("model", NULL);
    flyrec_span epoch;
    pthread_t thread;

    prepare();
    give_ones();
    flyrec_span_begin(&epoch, channel, 3, "epoch");
    for (volatile int i = 0; i < 3; i++) {
        forward();
        if (i) {
            FLYREC_SCOPE(channel, 3, "gradient step=%d", i);
            backward();
        }
    }
    REQUIRE(!pthread_create(&thread, NULL, end_elsewhere, &epoch) && !pthread_join(thread, NULL));
    divide_by(1);
    CHECK(clFinish(queue));
}

/* The kernel takes bytes, so only the block knows that they are floats. */
static void pools(void)
{
    set_up();
    need_svm();

    cl_kernel scale = kernel_from("kernel void scale(global void *p, float by)"
                                  "{ ((global float *)p)[get_global_id(0)] /= by; }",
                                  "scale");
    char *pool = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);

    flyrec_block_declare(pool, 0, 8, "weights", "float");
    flyrec_block_declare(pool + 256, 0, 16, "activations", "float");
    flyrec_block_declare(pool, 4090, 16, "astray", NULL);
    CHECK(clEnqueueSVMMemFill(queue, pool, &(float){(float)parameter}, 4, 8, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemFill(queue, pool + 256, &(float){3}, 4, 16, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(scale, 0, pool + 256));
    for (int i = 2; i >= 0; i -= 2) {
        SET(scale, 1, (float){(float)i});
        launch(scale, 4);
    }
    CHECK(clFinish(queue));
    flyrec_block_release(pool, 256);

    cl_mem arena = buffer_of(CL_MEM_READ_WRITE, 4096, (float[1024]){[256] = 6});
    cl_mem part = clCreateSubBuffer(arena, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){1024, 4}, NULL);

    flyrec_block_declare(arena, 1024, 4, "bias", "float");
    SET(scale, 0, part);
    SET(scale, 1, (float){3});
    launch(scale, 1);
    CHECK(clFinish(queue));
    flyrec_block_release(arena, 1024);
}

/* Like any allocator, it declares all its blocks at one site. */
static void fills_a_pool(void)
{
    set_up();

    cl_mem pool = hoard(4096);

#pragma GCC unroll 3 /* the copies of a call are one site */
    for (size_t i = 0; i < 3; i++)
        flyrec_block_declare(pool, 1024 * i, 1000, i ? "gradients" : "weights", "float");
    REQUIRE(!hoard(1ull << 50));
    flyrec_block_release(pool, 0);
    flyrec_block_declare(pool, 0, 500, "less", "float");
}

/* A number that holds an address in the pool, behind its only block. */
static void points_into_a_pool(void)
{
    set_up();
    need_svm();

    cl_kernel kernel = kernel_from("kernel void take(ulong address) {}", "take");
    char *pools[] = {clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0),
                     clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0)};
    char *pool = pools[parameter != 0];

    flyrec_block_declare(pool, 0, 8, "weights", "float");
    SET(kernel, 0, (cl_ulong){(uintptr_t)(pool + 512)});
    launch(kernel, 1);
    flyrec_block_release(pool, 0);
    launch(kernel, 1);
    CHECK(clFinish(queue));
}

const struct scenario scenarios[] = {{"runs_out", runs_out},
                                     {"overflows", overflows},
                                     {"trains", trains},
                                     {"pools", pools},
                                     {"fills_a_pool", fills_a_pool},
                                     {"points_into_a_pool", points_into_a_pool},
                                     {NULL}};
