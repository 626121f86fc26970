// SPDX-License-Identifier: MIT
/* Programs with one fault each, and healthy ones that look as if they had one, for flyrec explain.
 */
#include "scenario.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

#define COUNT 64

/* All scenarios share one program and one size of work-group, so that little is compiled. */
static const char source[] =
    "kernel void root(global const float *x, global float *y, float shift)\n"
    "{\n"
    "    y[get_global_id(0)] = sqrt(x[get_global_id(0)] + shift);\n"
    "}\n"
    "kernel void put(global float *y, long offset, float value, int step)\n"
    "{\n"
    "    y[get_global_id(0) + offset] = value;\n"
    "}\n"
    "kernel void flip(global const float *x, global float *y, int waits)\n"
    "{\n"
    "    local float tile[64];\n"
    "    tile[get_local_id(0)] = x[get_global_id(0)];\n"
    "    if (waits)\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    y[get_global_id(0)] = tile[63 - get_local_id(0)];\n"
    "}\n"
    "kernel void walk(global const int *next, global int *steps)\n"
    "{\n"
    "    int at = get_global_id(0);\n"
    "    while (next[at] >= 0) at = next[at], steps[get_global_id(0)]++;\n"
    "    steps[get_global_id(0)] += at;\n"
    "}\n"
    "kernel void count(global volatile uint *n, uint turns)\n"
    "{\n"
    "    for (uint i = 0; i < turns; i++) n[get_global_id(0)] += i;\n"
    "}\n"
    "kernel void scatter(global float *y, global const int *places)\n"
    "{\n"
    "    y[places[get_global_id(0)]] = 1;\n"
    "}\n";

static cl_program program;
static cl_mem x, y;
static float values[COUNT];

static void begin(void)
{
    set_up();
    program = build(source, "");
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(COUNT - i);
    x = buffer_of(CL_MEM_READ_WRITE, sizeof values, NULL);
    y = buffer_of(CL_MEM_READ_WRITE, sizeof values, values);
    CHECK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
}

static cl_kernel kernel_named(const char *name, cl_mem first, cl_mem second)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);

    SET(kernel, 0, first);
    if (second)
        SET(kernel, 1, second);
    return kernel;
}

static cl_kernel root_kernel(cl_mem from, cl_mem to, float shift)
{
    cl_kernel kernel = kernel_named("root", from, to);

    SET(kernel, 2, shift);
    return kernel;
}

static void put(cl_mem into, cl_long offset, float value)
{
    static cl_kernel kernel;
    static cl_int step;

    kernel = kernel ? kernel : kernel_named("put", into, NULL);
    SET(kernel, 0, into);
    SET(kernel, 1, offset);
    SET(kernel, 2, value);
    step++;
    SET(kernel, 3, step);
    launch(kernel, COUNT);
}

static cl_int try_launch(cl_kernel kernel, size_t group)
{
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){COUNT}, &group, 0, NULL, NULL);
}

static void end(void)
{
    CHECK(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    puts("done");
    fflush(stdout);
}

static void flip(int waits)
{
    cl_kernel kernel = kernel_named("flip", x, y);

    SET(kernel, 2, waits);
    launch(kernel, COUNT);
}

/* It probes with a build, an allocation and a launch, and passes a mask of infinities on. */
static void healthy(void)
{
    const char *broken = "#error no such extension";

    begin();
    REQUIRE(clBuildProgram(clCreateProgramWithSource(context, 1, &broken, NULL, NULL), 0, NULL, "",
                           NULL, NULL));
    REQUIRE(!clCreateBuffer(context, 0, (size_t)1 << 50, NULL, NULL));
    REQUIRE(clGetDeviceInfo(device, 0x7777, 0, NULL, NULL));

    cl_kernel root = root_kernel(x, y, 0);

    REQUIRE(try_launch(root, COUNT - 1));
    CHECK(try_launch(root, COUNT));
    REQUIRE(try_launch(root, COUNT - 1));
    values[3] = -INFINITY;
    CHECK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    flip(1);
    end();
    exit((int)parameter);
}

/* The 40th launch takes the root of a negative number, in its last work-item alone. */
static void nan_late(void)
{
    begin();

    cl_kernel root = root_kernel(x, y, 0);

    for (int i = 1; i <= 50; i++) {
        float shift = i == 40 ? -1.5f : 0;

        SET(root, 2, shift);
        launch(root, COUNT);
        CHECK(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    }
    end();
    if (parameter)
        pause();
}

static void nan_from_host(void)
{
    begin();
    values[5] = NAN;
    CHECK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    launch(root_kernel(x, y, 0), COUNT);
    end();
}

/* The launch is given a NaN that it never reads, and makes one of its own. */
static void nan_beside_padding(void)
{
    float padded[COUNT + 1] = {[9] = -1, [COUNT] = NAN};

    begin();
    launch(root_kernel(buffer_of(CL_MEM_READ_ONLY, sizeof padded, padded), y, 0), COUNT);
    end();
}

/* Buffers of more than 16 MiB are read in pieces. */
static void nan_large(void)
{
    const size_t items = 3 << 20;
    float *many = calloc(items, sizeof *many);

    REQUIRE(many);
    begin();
    many[items - 7] = -4;
    x = buffer_of(CL_MEM_READ_WRITE, items * sizeof *many, many);
    y = buffer_of(CL_MEM_READ_WRITE, items * sizeof *many, many);
    CHECK(clEnqueueNDRangeKernel(queue, root_kernel(x, y, 1), 1, NULL, &items, &(size_t){COUNT}, 0,
                                 NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, items * sizeof *many, many, 0, NULL, NULL));
    free(many);
}

static void crash(void)
{
    begin();
    for (int i = 1; i <= 1000; i++)
        put(y, i == 909 ? 1L << 40 : 0, 1);
    end();
}

static void host_crash(void)
{
    begin();
    put(y, 0, 1);
    end();
    abort();
}

/* A write just past it harms only the rest of its parent. */
static cl_mem part_of_a_buffer(void)
{
    return clCreateSubBuffer(buffer_of(CL_MEM_READ_WRITE, 4096, NULL), 0,
                             CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, sizeof values},
                             NULL);
}

/* Launch number `parameter` writes past its buffer. There are 20, or 300 if it is a later one. */
static void overrun(void)
{
    begin();
    y = part_of_a_buffer();
    for (int i = 1; i <= (parameter > 20 ? 300 : 20); i++)
        put(y, i == parameter, 1);
    end();
}

/* Only the contents of `places` change, and launch number `parameter` of 300 gets a wrong one. */
static void bad_index(void)
{
    int order[COUNT];

    begin();
    y = part_of_a_buffer();

    cl_mem places = buffer_of(CL_MEM_READ_WRITE, sizeof order, NULL);
    cl_kernel kernel = kernel_named("scatter", y, places);

    for (int i = 1; i <= 300; i++) {
        for (int j = 0; j < COUNT; j++)
            order[j] = (i + j) % COUNT + (i == parameter);
        CHECK(clEnqueueWriteBuffer(queue, places, CL_TRUE, 0, sizeof order, order, 0, NULL, NULL));
        launch(kernel, COUNT);
    }
    end();
}

/* Launch number `parameter` of 300 leaves its barrier out, for a number between two others. */
static void rare_mode(void)
{
    begin();

    cl_kernel kernel = kernel_named("flip", x, y);

    for (int i = 1; i <= 300; i++) {
        cl_int waits = i == parameter ? 0 : i % 2 ? 1 : -1;

        SET(kernel, 2, waits);
        launch(kernel, COUNT);
    }
    end();
}

static void nan_in_svm(void)
{
    begin();
    need_svm();

    float *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof values, 0);
    cl_kernel root = root_kernel(x, y, 0);

    values[21] = -9;
    /* A case whose memory holds a pointer cannot do without SVM. */
    if (parameter)
        memcpy(values, (void *)&shared, sizeof shared);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, values, sizeof values, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(root, 0, shared));
    launch(root, COUNT);
    end();
}

static void race(void)
{
    begin();
    flip(0);
    end();
}

/* The list of work-item 2 has a cycle. */
static void hang(void)
{
    int next[COUNT];

    begin();
    for (int i = 0; i < COUNT; i++)
        next[i] = i == 2 ? 7 : i == 7 ? 2 : -1;
    launch(kernel_named("walk", buffer_of(CL_MEM_READ_ONLY, sizeof next, next), y), COUNT);
    put(y, 0, 1);
    end();
}

/* Each work-item takes `parameter` million turns, and ends. */
static void slow(void)
{
    cl_uint turns = (cl_uint)parameter << 20;

    begin();

    cl_kernel kernel =
        kernel_named("count", buffer_of(CL_MEM_READ_WRITE, sizeof values, values), NULL);

    SET(kernel, 1, turns);
    launch(kernel, COUNT);
    end();
}

/* It checks nothing, so each failure leads to the next. */
static void unbuilt(void)
{
    const char *broken = "kernel void k(global float *y)\n{\n    y[0] = undeclared;\n}\n";

    begin();
    program = clCreateProgramWithSource(context, 1, &broken, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    try_launch(clCreateKernel(program, "k", NULL), COUNT);
    end();
}

/* Another kernel then reads what the refused launch should have written. */
static void refused(void)
{
    begin();
    try_launch(root_kernel(x, y, 0), COUNT - 1);
    launch(root_kernel(y, x, 0), COUNT);
    end();
}

/* Far more launches than the stash has slots wait for the host. */
static void held_back(void)
{
    begin();

    cl_event gate = clCreateUserEvent(context, NULL);
    cl_kernel root = root_kernel(x, y, 0);

    for (int i = 0; i < 600; i++)
        launch_on(queue, root, COUNT, i ? NULL : gate, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    end();
}

static void *set_later(void *event)
{
    sleep((unsigned)parameter);
    CHECK(clSetUserEventStatus(event, CL_COMPLETE));
    return NULL;
}

/* With a parameter, a thread sets the event after so many seconds. */
static void gated(void)
{
    set_up();

    cl_event gate = clCreateUserEvent(context, NULL);

    if (parameter)
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, set_later, gate) == 0);
    CHECK(clWaitForEvents(1, &gate));
}

static void waits(void)
{
    begin();
    put(y, 0, 1);
    end();

    cl_event never = clCreateUserEvent(context, NULL);

    clWaitForEvents(1, &never);
}

static void raise_parameter(cl_mem memory, void *unused)
{
    (void)memory;
    (void)unused;
    raise((int)parameter);
}

/* It leaves by _exit(), or with a parameter by that signal, inside a call. */
static void leaves(void)
{
    begin();
    put(y, 0, 1);
    end();

    cl_mem memory = buffer_of(CL_MEM_READ_WRITE, sizeof values, NULL);

    if (parameter)
        CHECK(clSetMemObjectDestructorCallback(memory, raise_parameter, NULL));
    CHECK(clReleaseMemObject(memory));
    _exit(0);
}

const struct scenario scenarios[] = {
    {"healthy", healthy},
    {"nan", nan_late},
    {"nan_from_host", nan_from_host},
    {"nan_beside_padding", nan_beside_padding},
    {"nan_in_svm", nan_in_svm},
    {"nan_large", nan_large},
    {"crash", crash},
    {"host_crash", host_crash},
    {"overrun", overrun},
    {"bad_index", bad_index},
    {"rare_mode", rare_mode},
    {"race", race},
    {"hang", hang},
    {"slow", slow},
    {"unbuilt", unbuilt},
    {"refused", refused},
    {"held_back", held_back},
    {"gated", gated},
    {"waits", waits},
    {"leaves", leaves},
    {NULL},
};
