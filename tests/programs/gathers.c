// SPDX-License-Identifier: MIT
/*
 * Random commands on a few buffers that are used again and again, with a model of their contents.
 * For each launch that is accepted it prints the values of both arguments before and after it.
 */
#include "scenario.h"

#include <stdint.h>

#define BUFFERS 4
#define WORDS 4
#define BYTES (WORDS * sizeof(cl_uint))
#define STEPS 600

static cl_mem buffers[BUFFERS];
static cl_uint model[BUFFERS][WORDS];
static cl_command_queue other_queue;
static cl_kernel mix, unlisted;
static uint64_t seed;

static cl_uint random_below(cl_uint limit)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (cl_uint)(seed >> 33) % limit;
}

static void print_words(cl_uint buffer)
{
    for (size_t i = 0; i < WORDS; i++)
        printf("%u%s", model[buffer][i], i + 1 < WORDS ? ", " : "\n");
}

static void randomise(cl_uint buffer)
{
    for (size_t i = 0; i < WORDS; i++)
        model[buffer][i] = random_below(1000);
}

static void launch_mix(cl_kernel kernel, cl_uint to, cl_uint from, cl_event wait, cl_event *event)
{
    SET(kernel, 0, buffers[to]);
    SET(kernel, 1, buffers[from]);
    launch_on(queue, kernel, WORDS, wait, event);
    for (int moment = 0; moment < 2; moment++) {
        for (size_t i = 0; moment && i < WORDS; i++)
            model[to][i] = model[to][i] * 3 + model[from][i] + 1;
        if (kernel == mix) {
            print_words(to);
            print_words(from);
        }
    }
}

static void fill(cl_command_queue on, cl_uint buffer, cl_event *event)
{
    cl_uint pattern = random_below(1000);

    CHECK(clEnqueueFillBuffer(on, buffers[buffer], &pattern, sizeof pattern, 0, BYTES, 0, NULL,
                              event));
    for (size_t i = 0; i < WORDS; i++)
        model[buffer][i] = pattern;
}

static void write_through_map(cl_uint buffer)
{
    void *mapped = clEnqueueMapBuffer(queue, buffers[buffer], CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0,
                                      NULL, NULL, NULL);

    REQUIRE(mapped);
    randomise(buffer);
    memcpy(mapped, model[buffer], BYTES);
    CHECK(clEnqueueUnmapMemObject(queue, buffers[buffer], mapped, 0, NULL, NULL));
}

static void renew(cl_uint buffer)
{
    if (buffers[buffer])
        CHECK(clReleaseMemObject(buffers[buffer]));
    randomise(buffer);
    buffers[buffer] = buffer_of(CL_MEM_READ_WRITE, BYTES, model[buffer]);
}

/* The buffer is freed at once, while flyrec's copy of it may still be waiting in the queue. */
static void launch_refused(cl_uint buffer)
{
    const size_t items = WORDS;

    SET(mix, 0, buffers[buffer]);
    SET(mix, 1, buffers[buffer]);
    REQUIRE(clEnqueueNDRangeKernel(queue, mix, 4, NULL, &items, NULL, 0, NULL, NULL) != CL_SUCCESS);
    renew(buffer);
}

static void write_from_other_queue(cl_uint buffer, cl_uint from, bool by_event)
{
    cl_event filled;

    CHECK(clFinish(queue));
    fill(other_queue, buffer, &filled);
    CHECK(by_event ? clFlush(other_queue) : clFinish(other_queue));
    launch_mix(mix, buffer, from, by_event ? filled : NULL, NULL);
    CHECK(clReleaseEvent(filled));
}

static void launch_behind_user_event(cl_uint to, cl_uint from)
{
    cl_event gate = clCreateUserEvent(context, NULL), launched;

    launch_mix(mix, to, from, gate, NULL);
    launch_mix(mix, from, to, NULL, &launched);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clWaitForEvents(1, &launched));
    CHECK(clReleaseEvent(launched));
    CHECK(clReleaseEvent(gate));
}

static void take_step(void)
{
    cl_uint to = random_below(BUFFERS), from = (to + 1 + random_below(BUFFERS - 1)) % BUFFERS;

    switch (random_below(40)) {
    case 0:
    case 1:
        fill(queue, to, NULL);
        break;
    case 2:
        CHECK(clEnqueueCopyBuffer(queue, buffers[from], buffers[to], 0, 0, BYTES, 0, NULL, NULL));
        memcpy(model[to], model[from], BYTES);
        break;
    case 3:
        write_through_map(to);
        break;
    case 4:
    case 5:
        launch_mix(unlisted, to, from, NULL, NULL);
        break;
    case 6:
    case 7:
        write_from_other_queue(to, from, random_below(2));
        break;
    case 8:
        launch_behind_user_event(to, from);
        break;
    case 9:
        (random_below(2) ? renew : launch_refused)(to);
        break;
    case 10:
    case 11:
        CHECK(clFinish(queue));
        break;
    case 12:
        launch_mix(mix, to, to, NULL, NULL);
        break;
    default:
        launch_mix(mix, to, from, NULL, NULL);
    }
}

static void random_commands(void)
{
    set_up();

    cl_program program = build("kernel void blend(global uint *to, global uint *from) {"
                               "    size_t i = get_global_id(0);"
                               "    to[i] = to[i] * 3 + from[i] + 1;"
                               "}"
                               "kernel void unlisted(global uint *to, global uint *from) {"
                               "    size_t i = get_global_id(0);"
                               "    to[i] = to[i] * 3 + from[i] + 1;"
                               "}",
                               NULL);

    seed = (uint64_t)parameter;
    mix = clCreateKernel(program, "blend", NULL);
    unlisted = clCreateKernel(program, "unlisted", NULL);
    other_queue = clCreateCommandQueue(context, device, 0, NULL);
    for (cl_uint i = 0; i < BUFFERS; i++)
        renew(i);
    for (int step = 0; step < STEPS; step++)
        take_step();
    CHECK(clFinish(queue));
}

/* After the first few launches, flyrec has had the chance to learn where the buffers are. */
static void steady_launches(void)
{
    set_up();
    mix = kernel_from("kernel void blend(global uint *to, global uint *from) {"
                      "    size_t i = get_global_id(0);"
                      "    to[i] = to[i] * 3 + from[i] + 1;"
                      "}",
                      "blend");
    renew(0);
    renew(1);
    for (cl_uint i = 1; i <= 200; i++) {
        launch_mix(mix, i % 2, 1 - i % 2, NULL, NULL);
        if (i % 5 == 0)
            CHECK(clFinish(queue));
    }
}

const struct scenario scenarios[] = {
    {"random", random_commands}, {"steady", steady_launches}, {NULL, NULL}};
