// SPDX-License-Identifier: MIT
/*
 * Runs that differ with `parameter`: in ways that count for diff and --nan, and in ways that do
 * not.
 */
#include "scenario.h"

#include <math.h>
#include <pthread.h>

#define N 64

static const cl_int digits[N] = {1, 2, 3, 4};

/* `parameter` picks one difference in the second of three launches. */
static void variants(void)
{
    set_up();

    cl_program program =
        build("kernel void add(global const int *in, global int *out, int k, local int *room)"
              "{ out[get_global_id(0)] = in[get_global_id(0)] + k; }"
              "kernel void other(global const int *in, global int *out, int k, local int *room) {}",
              "");
    cl_mem in = buffer_of(0, sizeof digits, digits);

    for (long round = 1; round <= 3 - (parameter == 5); round++) {
        long change = round == 2 ? parameter : 0;
        cl_kernel kernel = clCreateKernel(program, change == 1 ? "other" : "add", NULL);
        cl_mem out = buffer_of(0, sizeof digits, NULL);
        cl_int k = change == 3 ? 9 : (cl_int)round;

        if (change == 4)
            CHECK(clEnqueueWriteBuffer(queue, in, CL_TRUE, 40, 4, digits, 0, NULL, NULL));
        SET(kernel, 0, in);
        CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), change == 7 ? &in : &out));
        SET(kernel, 2, k);
        CHECK(clSetKernelArg(kernel, 3, change == 6 ? 8 : 4, NULL));
        launch(kernel, change == 2 ? N / 2 : N);
    }
    CHECK(clFinish(queue));
}

/*
 * The host writes part of one fresh buffer and a kernel part of another, which a second one reads.
 */
static void partial(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void part(global const int *in, global int *out)"
                                   "{ int i = get_global_id(0); out[i] = in[i] - 1; }",
                                   "part");
    cl_kernel faulty = kernel_from("kernel void part(global const int *in, global int *out)"
                                   "{ int i = get_global_id(0); out[i] = in[i] - 1 + (i == 2); }",
                                   "part");
    cl_mem buffers[3];

    for (int i = 0; i < 3; i++)
        buffers[i] = buffer_of(0, 8192, NULL);
    CHECK(clEnqueueWriteBuffer(queue, buffers[0], CL_TRUE, 0, 16, digits + (parameter == 2), 0,
                               NULL, NULL));
    for (int i = 0; i < 2; i++) {
        kernel = i && parameter == 1 ? faulty : kernel;
        SET(kernel, 0, buffers[i]);
        SET(kernel, 1, buffers[i + 1]);
        launch(kernel, 4);
    }
    CHECK(clFinish(queue));
}

/*
 * A kernel fills half of a fresh buffer, which is copied from `parameter` on for a second to read.
 */
static void copied(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void add(global const int *in, global int *out)"
                                   "{ int i = get_global_id(0); out[i] = in[i] + i; }",
                                   "add");
    cl_mem buffers[] = {buffer_of(0, sizeof digits, digits), buffer_of(0, 2 * sizeof digits, NULL),
                        buffer_of(0, sizeof digits, digits), buffer_of(0, sizeof digits, digits)};

    for (int i = 0; i < 4; i += 2) {
        SET(kernel, 0, buffers[i]);
        SET(kernel, 1, buffers[i + 1]);
        launch(kernel, N / 2);
        if (i == 0)
            CHECK(clEnqueueCopyBuffer(queue, buffers[1], buffers[2], (size_t)parameter, 0,
                                      sizeof digits, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));
}

/* The kernel depends on `parameter`, and crashes if that is not 0. */
static void wild(void)
{
    char options[32];

    set_up();
    snprintf(options, sizeof options, "-DAT=%ldL", parameter << 40);

    cl_kernel kernel = clCreateKernel(
        build("kernel void poke(global int *x) { x[AT] = 1; }", options), "poke", NULL);
    cl_mem x = buffer_of(0, sizeof digits, digits);

    SET(kernel, 0, x);
    launch(kernel, 1);
    CHECK(clFinish(queue));
}

/* Bit 0 swaps the order of two queues and of their objects; bit 1 spoils one input. */
static void two_queues(void)
{
    cl_command_queue queues[2];
    cl_kernel kernels[2];
    cl_mem counts[2];

    set_up();
    for (long i = 0; i < 2; i++) {
        long which = i ^ (parameter & 1);

        queues[which] = clCreateCommandQueue(context, device, 0, NULL);
        counts[which] = buffer_of(0, 4, &(cl_int){1000 * (cl_int)which});
        kernels[which] = increment_kernel(counts[which]);
    }
    for (long i = 0; i < 10; i++) {
        long which = parameter & 1 ? i < 5 : i % 2;

        if (i == 9 && (parameter & 2))
            CHECK(clEnqueueWriteBuffer(queues[which], counts[which], CL_TRUE, 0, 4, &(cl_int){77},
                                       0, NULL, NULL));
        launch_on(queues[which], kernels[which], 1, NULL, NULL);
    }
    for (int i = 0; i < 2; i++)
        CHECK(clFinish(queues[i]));
}

static void *work(void *kernel)
{
    for (int i = 0; i < 200; i++)
        launch(kernel, 1);
    return NULL;
}

static void threads(void)
{
    pthread_t workers[3];
    cl_kernel kernels[3];

    set_up();
    for (int i = 0; i < 3; i++)
        kernels[i] = increment_kernel(buffer_of(0, 4, &(cl_int){1000 * i}));
    for (int i = 0; i < 3; i++)
        pthread_create(&workers[i], NULL, work, kernels[(i + parameter) % 3]);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
    CHECK(clFinish(queue));
}

/* In the second of three launches it writes 1 / `parameter`, or with -1 a NaN, into each type. */
static void divides(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("typedef struct { float x; } box;"
                    "kernel void divide(global int *i, global box *b, global half *h, global "
                    "float3 *v, global double *d, float by, int into) {"
                    "  float q = by < 0 ? sqrt(by) : -1 / by; *i = as_int(NAN); b->x = q;"
                    "  vstore_half(into == 2 ? q : 0, 5, h); v[2] = (float3)(0, into == 3 ? q : 0, "
                    "0); d[33] = into == 4 ? q : 0; }",
                    "divide");

    for (cl_uint i = 0; i < 5; i++) {
        cl_mem buffer = buffer_of(0, 512, NULL);

        SET(kernel, i, buffer);
    }
    for (int round = 1; round <= 3; round++) {
        cl_int into = (cl_int)labs(parameter);
        float by = round == 1 ? 1 : parameter < 0 ? -1 : 0;

        SET(kernel, 5, by);
        SET(kernel, 6, into);
        launch(kernel, 1);
    }
    CHECK(clFinish(queue));
}

/* It adds to a buffer that nobody has cleared. */
static void uncleared(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("kernel void sum(global float *x) { x[get_global_id(0)] += 1; }", "sum");
    cl_mem x = buffer_of(0, 8192, NULL);

    SET(kernel, 0, x);
    launch(kernel, 4);
    CHECK(clFinish(queue));
}

/* The host's own NaN is in place for the first launch, and is copied by the second. */
static void given_nan(void)
{
    const float values[4] = {1, 2, NAN, 4};

    set_up();

    cl_kernel kernel = kernel_from("kernel void copy(global const float *in, global float *out) { "
                                   "out[get_global_id(0)] = in[get_global_id(0)]; }",
                                   "copy");
    cl_mem in = buffer_of(0, sizeof values, values), out = buffer_of(0, sizeof values, NULL);

    SET(kernel, 0, in);
    SET(kernel, 1, out);
    launch(kernel, 2);
    if (parameter)
        launch(kernel, 4);
    CHECK(clFinish(queue));
}

const struct scenario scenarios[] = {
    {"variants", variants},     {"partial", partial},
    {"copied", copied},         {"wild", wild},
    {"two_queues", two_queues}, {"threads", threads},
    {"divides", divides},       {"given_nan", given_nan},
    {"uncleared", uncleared},   {NULL},
};
