// SPDX-License-Identifier: MIT
/* Every kind of transfer, and the life of buffers. Traced with --transfer-type int. */
#include "scenario.h"

static const cl_int digits[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

static void linear(void)
{
    cl_int host[10];

    set_up();

    cl_mem first = buffer_of(CL_MEM_READ_WRITE, 40, NULL);
    cl_mem second = buffer_of(CL_MEM_READ_WRITE | CL_MEM_HOST_WRITE_ONLY, 40, NULL);

    puts("create buffer #0, 40 bytes, CL_MEM_READ_WRITE\n"
         "create buffer #1, 40 bytes, CL_MEM_READ_WRITE|CL_MEM_HOST_WRITE_ONLY");
    CHECK(clEnqueueWriteBuffer(queue, first, CL_TRUE, 0, 40, digits, 0, NULL, NULL));
    puts("write buffer #0, 40 bytes <0, 1, 2, 3, 4, 5, 6, 7, ...>; TIME");
    CHECK(clEnqueueWriteBuffer(queue, first, CL_FALSE, 4, 8, digits + 8, 0, NULL, NULL));
    puts("write buffer #0+4, 8 bytes <8, 9>; TIME (non-blocking)");
    CHECK(clEnqueueReadBuffer(queue, first, CL_FALSE, 0, 16, host, 0, NULL, NULL));
    puts("read buffer #0, 16 bytes <0, 8, 9, 3>; TIME (non-blocking)");
    CHECK(clEnqueueFillBuffer(queue, second, &digits[7], 4, 8, 12, 0, NULL, NULL));
    puts("fill buffer #1+8, 12 bytes <7, 7, 7>; TIME");
    CHECK(clEnqueueCopyBuffer(queue, second, first, 8, 32, 8, 0, NULL, NULL));
    puts("copy buffer #1+8 to buffer #0+32, 8 bytes <7, 7>; TIME");

    cl_int *mapped = clEnqueueMapBuffer(queue, first, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 28, 8, 0,
                                        NULL, NULL, NULL);

    puts("map buffer #0+28, 8 bytes <7, 7>; TIME");
    mapped[0] = -1;
    CHECK(clEnqueueUnmapMemObject(queue, first, mapped, 0, NULL, NULL));
    puts("unmap buffer #0+28, 8 bytes <-1, 7>; TIME");
    CHECK(clFinish(queue));
    CHECK(clRetainMemObject(first));
    CHECK(clReleaseMemObject(first));
    CHECK(clReleaseMemObject(second));
    CHECK(clReleaseMemObject(first));
    puts("release buffer #1\nrelease buffer #0");
}

static void rectangles(void)
{
    const size_t zero[3] = {0}, corner[] = {4, 1, 0}, region[] = {8, 2, 1};
    const size_t pixel[] = {1, 1, 0}, one[] = {1, 1, 1};
    cl_int host[10];

    set_up();

    cl_mem buffer = buffer_of(CL_MEM_READ_WRITE, sizeof digits, digits);

    puts("create buffer #0, 40 bytes, CL_MEM_READ_WRITE|CL_MEM_COPY_HOST_PTR");
    CHECK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, corner, corner, region, 12, 0, 12, 0,
                                  host, 0, NULL, NULL));
    puts("read buffer #0+16, 16 bytes <4, 5, ...>; TIME");
    CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, zero, corner, region, 0, 0, 12, 0,
                                   digits, 0, NULL, NULL));
    puts("write buffer #0, 16 bytes <4, 5, ...>; TIME (non-blocking)");

    cl_mem image = image_of(2, 2, digits);

    puts("create image #1 2x2 CL_RGBA CL_UNSIGNED_INT8, 16 bytes, FLAGS");
    CHECK(clEnqueueCopyImageToBuffer(queue, image, buffer, pixel, one, 8, 0, NULL, NULL));
    puts("copy image #1+12 to buffer #0+8, 4 bytes <3>; TIME");
    CHECK(clEnqueueWriteImage(queue, image, CL_FALSE, pixel, one, 0, 0, &digits[9], 0, NULL, NULL));
    puts("write image #1+12, 4 bytes <9>; TIME (non-blocking)");
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, pixel, one, 0, 0, host, 0, NULL, NULL));
    puts("read image #1+12, 4 bytes <9>; TIME");
}

static void shared(void)
{
    cl_int host[2];

    set_up();
    need_svm();

    cl_int *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 40, 0);

    puts("create buffer #0 (SVM), 40 bytes, CL_MEM_READ_WRITE");
    CHECK(clEnqueueSVMMemFill(queue, memory, &digits[3], 4, 12, 0, NULL, NULL));
    puts("fill buffer #0, 12 bytes <3, 3, 3>; TIME");
    CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, memory + 2, digits + 5, 4, 0, NULL, NULL));
    puts("write buffer #0+8, 4 bytes <5>; TIME (non-blocking)");
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, memory + 1, 8, 0, NULL, NULL));
    puts("read buffer #0+4, 8 bytes <3, 5>; TIME");
    clSVMFree(context, memory);
    puts("release buffer #0");
}

const struct scenario scenarios[] = {
    {"linear", linear}, {"rectangles", rectangles}, {"shared", shared}, {NULL}};
