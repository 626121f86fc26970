// SPDX-License-Identifier: MIT
/* Programs that make, pass on and merely hold NaNs and infinities, for flyrec nan. */
#include "scenario.h"

#include <math.h>

#define N 64
#define BYTES (N * sizeof(float))
#define APART __attribute__((noinline))

/* `opaque` uses its bytes as two types, so nothing says which they hold. */
static const char source[] =
    "#define I get_global_id(0)\n"
    "typedef struct { int id; float3 at; float mass[2]; } body;\n"
    "kernel void root(global const float *in, global float *out) { out[I] = sqrt(in[I]); }\n"
    "kernel void grow(global const float *in, global float *out) { out[I] = in[I] * 1e30f; }\n"
    "kernel void cancel(global const float *in, global float *out) { out[I] = in[I] - in[I]; }\n"
    "kernel void add(global const float *in, global float *out) { out[I] += in[I]; }\n"
    "kernel void halve(global float *x, int count) { if (I < count) x[I] /= 2; }\n"
    "kernel void repeat(global float *x, int num_iters) { while (num_iters--) x[I] /= 2; }\n"
    "kernel void first(global const float *in, global float *out) { out[I] = sqrt(-in[0]); }\n"
    "kernel void weigh(global const float *in, global body *out)\n"
    "{ out[I].id = -1; out[I].mass[1] = sqrt(in[I]); }\n"
    "kernel void bytes(global const float *in, global uchar *out)\n"
    "{ ((global float *)out)[I] = sqrt(in[I]); }\n"
    "kernel void opaque(global const float *in, global uchar *out)\n"
    "{ if (in[I] == 1234) ((global short *)out)[I] = 0;\n"
    "  else ((global float *)out)[I] = sqrt(in[I]); }\n";

static cl_program kernels;

static void prepare(void)
{
    set_up();
    kernels = build(source, "");
}

/* All `usual`, but for one element. */
static APART cl_mem floats(float usual, size_t index, float special)
{
    float values[N];

    for (size_t i = 0; i < N; i++)
        values[i] = i == index ? special : usual;
    return buffer_of(0, sizeof values, values);
}

static cl_mem all(float value)
{
    return floats(value, 0, value);
}

static cl_mem apply(const char *name, cl_mem in, cl_mem out)
{
    cl_kernel kernel = clCreateKernel(kernels, name, NULL);

    SET(kernel, 0, in);
    SET(kernel, 1, out);
    launch(kernel, N);
    CHECK(clReleaseKernel(kernel));
    CHECK(clFinish(queue));
    return out;
}

static void read_back(cl_mem buffer)
{
    float values[N];

    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
}

/*
 * A probe overflows, and healthy launches follow. With the parameter 1, one of them makes a NaN;
 * with 2, the first launch is a whole job that overflows, and no probe; with 3, the host uploads
 * its result again.
 */
static void probed(void)
{
    prepare();

    cl_mem in = floats(parameter == 2 ? 1e30f : 1, 0, 1e30f), out = apply("grow", in, all(0));

    read_back(out);
    CHECK(clReleaseMemObject(in));
    CHECK(clReleaseMemObject(out));
    if (parameter == 3)
        read_back(apply("add", floats(1e30f, 0, INFINITY), all(0)));
    for (int i = 1; i <= 20; i++)
        read_back(apply("root", floats(4, 5, parameter == 1 && i == 12 ? -1 : 1), all(0)));
}

/* A NaN that dies; an infinity, and a NaN from that, which a copy takes to the host. */
static void several(void)
{
    prepare();

    cl_mem copy = all(0);

    apply("root", floats(4, 1, -1), all(0));

    cl_mem made = apply("cancel", apply("grow", floats(1, 7, 1e30f), all(0)), all(0));

    CHECK(clEnqueueCopyBuffer(queue, made, copy, 16, 0, BYTES - 16, 0, NULL, NULL));
    read_back(apply("add", copy, all(1)));
}

/* The output holds a mask's -inf and an old NaN, and the launch makes a NaN of the first. */
static void among_old_ones(void)
{
    const size_t bytes = parameter ? 20 << 20 : BYTES;
    float *values = calloc(1, bytes);

    prepare();
    REQUIRE(values);
    values[2] = values[9] = -INFINITY;
    values[3] = values[bytes / sizeof *values - 1] = NAN;
    apply("add", floats(1, 9, INFINITY), buffer_of(0, bytes, values));
    free(values);
}

/* The host supplies -inf, or with `parameter` a NaN. */
static void supplied(void)
{
    prepare();
    read_back(apply("add", floats(0, 6, parameter ? NAN : -INFINITY), all(1)));
}

static void held_in_place(void)
{
    prepare();
    read_back(apply("add", all(1), floats(1, 6, NAN)));
}

/*
 * Of an array of N, 50 elements are in use. The bits of `parameter`: 1 has a launch make a NaN; 2
 * moves the host's NaN from the padding into those; 4 copies the whole array.
 */
static void padded(void)
{
    const cl_int count = 50;

    prepare();

    cl_mem x = floats(4, parameter & 2 ? 49 : 57, NAN);
    cl_kernel halve = clCreateKernel(kernels, parameter & 8 ? "repeat" : "halve", NULL);

    SET(halve, 0, x);
    SET(halve, 1, count);
    launch(halve, N);
    read_back(x);
    if (parameter & 1)
        read_back(apply("first", x, all(0)));
    if (parameter & 4)
        read_back(apply("add", x, all(0)));
}

static void blows_up(void)
{
    prepare();
    read_back(apply("add", apply("grow", floats(0, 3, 2), all(0)), all(0)));
}

static void in_a_struct(void)
{
    static const char zeros[48 * N];

    prepare();
    apply("weigh", floats(4, 5, parameter ? -1 : 1), buffer_of(0, sizeof zeros, zeros));
}

static void behind_bytes(void)
{
    prepare();
    apply("bytes", floats(4, 5, parameter ? -1 : 1), all(0));
}

/*
 * The bits of `parameter`: 1 makes a NaN; 2 puts it among zeros, not among ordinary floats; 4 has
 * an earlier launch use the memory as floats, and 8 a later one.
 */
static void untyped(void)
{
    prepare();

    cl_mem out = all(0);

    if (parameter & 4)
        apply("add", all(0), out);
    apply("opaque", floats(parameter & 2 ? 0 : 4, 5, parameter & 1 ? -1 : 0), out);
    if (parameter & 8)
        apply("add", out, all(0));
}

/* Enough launches to fill a small ring. */
static void healthy(void)
{
    prepare();

    cl_mem in = all(1), out = all(0);

    for (int i = 0; i < 500; i++)
        apply("add", in, out);
}

static cl_program from_binary(cl_program program)
{
    size_t size;

    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));

    unsigned char *binary = malloc(size);

    REQUIRE(binary);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary,
                                        NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    free(binary);
    return program;
}

/*
 * Runs the kernels of $SOURCE that $KERNELS lists with commas, each with the arguments (in, mask,
 * out, bound). `in` is 2, but $SPECIAL at index 5; `mask` is 0, but -inf at 9 and 20; `out` starts
 * as 0; and `bound` is $BOUND. With `parameter`, the kernels are loaded from a binary.
 */
static void given_source(void)
{
    const char *text = getenv("SOURCE"), *special = getenv("SPECIAL"), *number = getenv("BOUND");
    char *names = getenv("KERNELS");
    static const float zeros[4 * N], masked[N] = {[9] = -INFINITY, [20] = -INFINITY};

    REQUIRE(text && names && special && number);
    set_up();
    kernels = parameter ? from_binary(build(text, "")) : build(text, "");

    cl_mem in = floats(2, 5, strtof(special, NULL)), mask = buffer_of(0, sizeof masked, masked);
    cl_mem out = buffer_of(0, sizeof zeros, zeros);
    float bound = strtof(number, NULL);

    while (names) {
        cl_kernel kernel = clCreateKernel(kernels, strsep(&names, ","), NULL);

        SET(kernel, 0, in);
        SET(kernel, 1, mask);
        SET(kernel, 2, out);
        SET(kernel, 3, bound);
        launch(kernel, N);
        CHECK(clReleaseKernel(kernel));
    }
    read_back(out);
}

const struct scenario scenarios[] = {
    {"given_source", given_source},
    {"probed", probed},
    {"several", several},
    {"among_old_ones", among_old_ones},
    {"supplied", supplied},
    {"held_in_place", held_in_place},
    {"blows_up", blows_up},
    {"in_a_struct", in_a_struct},
    {"behind_bytes", behind_bytes},
    {"untyped", untyped},
    {"healthy", healthy},
    {"padded", padded},
    {NULL},
};
