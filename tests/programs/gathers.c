// SPDX-License-Identifier: MIT
/*
 * Random commands on a few buffers that are used again and again, with a model of their contents.
 * For each launch that is accepted it prints the values of both arguments before and after it.
 */
#include "scenario.h"

#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>

#define BUFFERS 4
#define WORDS 4
#define BYTES (WORDS * sizeof(cl_uint))
#define STEPS 600
#define KERNEL(name)                                             \
    "kernel void " name "(global uint *to, global uint *from) {" \
    "    size_t i = get_global_id(0);"                           \
    "    to[i] = to[i] * 3 + from[i] + 1;"                       \
    "}"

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

static void begin(void)
{
    set_up();

    cl_program program = build(KERNEL("blend") KERNEL("unlisted"), NULL);

    seed = (uint64_t)parameter;
    mix = clCreateKernel(program, "blend", NULL);
    unlisted = clCreateKernel(program, "unlisted", NULL);
    other_queue = clCreateCommandQueue(context, device, 0, NULL);
    for (cl_uint i = 0; i < BUFFERS; i++)
        renew(i);
}

static void random_commands(void)
{
    begin();
    for (int step = 0; step < STEPS; step++)
        take_step();
    CHECK(clFinish(queue));
}

/* After the first few launches, flyrec has had the chance to learn where the buffers are. */
static void launch_steadily(cl_uint count)
{
    for (cl_uint i = 1; i <= count; i++) {
        launch_mix(mix, i % 2, 1 - i % 2, NULL, NULL);
        if (i % 5 == 0)
            CHECK(clFinish(queue));
    }
}

static void steady_launches(void)
{
    begin();
    launch_steadily(200);
}

/* One buffer gets its sub-buffer before its first launch, and the other once it is gathered. */
static void divided_buffers(void)
{
    const cl_buffer_region half = {.size = BYTES / 2};

    begin();
    for (cl_uint i = 0; i < 2; i++) {
        REQUIRE(clCreateSubBuffer(buffers[i], 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL));
        for (cl_uint round = 0; round < 10; round++) {
            launch_mix(mix, 0, 0, NULL, NULL);
            launch_mix(mix, 1, 1, NULL, NULL);
            CHECK(clFinish(queue));
        }
    }
}

static void await_gate(void *gate)
{
    while (sem_wait(*(sem_t **)gate) != 0)
        continue;
}

/*
 * `write` queues a command that puts the value into every word of the first buffer. The queue
 * stands still meanwhile, so a copy that is made too early is sure to lack the value.
 */
static void write_between_launches(void (*write)(cl_uint value))
{
    sem_t gate;
    cl_uint value = random_below(1000);

    renew(0);
    launch_steadily(10);
    REQUIRE(!sem_init(&gate, 0, 0));
    CHECK(clEnqueueNativeKernel(queue, await_gate, &(sem_t *){&gate}, sizeof(sem_t *), 0, NULL,
                                NULL, 0, NULL, NULL));
    launch_mix(mix, 0, 1, NULL, NULL);
    write(value);
    for (size_t i = 0; i < WORDS; i++)
        model[0][i] = value;
    launch_mix(mix, 1, 0, NULL, NULL);
    REQUIRE(!sem_post(&gate));
    CHECK(clFinish(queue));
}

static void fill_first(cl_uint value)
{
    CHECK(clEnqueueFillBuffer(queue, buffers[0], &value, sizeof value, 0, BYTES, 0, NULL, NULL));
}

static void through_sub_buffer(cl_uint value)
{
    cl_mem part = clCreateSubBuffer(buffers[0], 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){.size = BYTES}, NULL);

    CHECK(clEnqueueFillBuffer(queue, part, &value, sizeof value, 0, BYTES, 0, NULL, NULL));
    CHECK(clReleaseMemObject(part));
}

static void through_image(cl_uint value)
{
    static cl_uint pixel[WORDS];
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT32},
                                 &(cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER,
                                                  .image_width = 1,
                                                  .buffer = buffers[0]},
                                 NULL, NULL);

    for (size_t i = 0; i < WORDS; i++)
        pixel[i] = value;
    CHECK(clEnqueueWriteImage(queue, image, CL_FALSE, (size_t[3]){0}, (size_t[3]){1, 1, 1}, 0, 0,
                              pixel, 0, NULL, NULL));
    CHECK(clReleaseMemObject(image));
}

struct native_arguments {
    void *buffer;
    cl_uint value;
};

static void fill_natively(void *data)
{
    const struct native_arguments *arguments = data;

    for (size_t i = 0; i < WORDS; i++)
        ((cl_uint *)arguments->buffer)[i] = arguments->value;
}

static void by_native_kernel(cl_uint value)
{
    struct native_arguments arguments = {.buffer = buffers[0], .value = value};

    CHECK(clEnqueueNativeKernel(queue, fill_natively, &arguments, sizeof arguments, 1, buffers,
                                &(const void *){&arguments.buffer}, 0, NULL, NULL));
}

static void around_migrations(cl_uint value)
{
    CHECK(clEnqueueMigrateMemObjects(queue, 2, buffers, CL_MIGRATE_MEM_OBJECT_HOST, 0, NULL, NULL));
    fill_first(value);
    CHECK(clEnqueueMigrateMemObjects(queue, 2, buffers, 0, 0, NULL, NULL));
}

static void *fill_in_thread(void *value)
{
    fill_first(*(cl_uint *)value);
    return NULL;
}

static void from_thread(cl_uint value)
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, fill_in_thread, &value));
    REQUIRE(!pthread_join(thread, NULL));
}

static void from_other_queue(cl_uint value)
{
    cl_event marked, filled;

    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marked));
    CHECK(clEnqueueFillBuffer(other_queue, buffers[0], &value, sizeof value, 0, BYTES, 1, &marked,
                              &filled));
    CHECK(clFlush(other_queue));
    CHECK(clEnqueueBarrierWithWaitList(queue, 1, &filled, NULL));
    CHECK(clReleaseEvent(marked));
    CHECK(clReleaseEvent(filled));
}

static void seen_writes(void)
{
    begin();
    write_between_launches(through_sub_buffer);
    write_between_launches(through_image);
    write_between_launches(by_native_kernel);
    write_between_launches(around_migrations);
    write_between_launches(from_thread);
    write_between_launches(from_other_queue);
}

static sem_t has_called_back;

static void fill_in_callback(cl_event event, cl_int status, void *value)
{
    (void)event;
    REQUIRE(status == CL_COMPLETE);
    fill_first(*(cl_uint *)value);
    REQUIRE(!sem_post(&has_called_back));
}

static void from_callback(cl_uint value)
{
    cl_event event = clCreateUserEvent(context, NULL);

    REQUIRE(!sem_init(&has_called_back, 0, 0));
    CHECK(clSetEventCallback(event, CL_COMPLETE, fill_in_callback, &value));
    CHECK(clSetUserEventStatus(event, CL_COMPLETE));
    await_gate(&(sem_t *){&has_called_back});
    CHECK(clReleaseEvent(event));
}

static void writes_in_a_callback(void)
{
    begin();
    write_between_launches(from_callback);
}

/* As flyrec's Python module does when it marks a new tensor as unwritten. */
static void while_hidden(cl_uint value)
{
    void (*hide)(bool) = (void (*)(bool))dlsym(RTLD_DEFAULT, "flyrec_python_hide_commands");

    REQUIRE(hide);
    hide(true);
    fill_first(value);
    hide(false);
}

static void hidden_writes(void)
{
    begin();
    write_between_launches(while_hidden);
}

static void by_unknown_extension(cl_uint value)
{
    cl_int (*set_words)(cl_command_queue, cl_mem, cl_uint, size_t) =
        (__typeof__(set_words))clGetExtensionFunctionAddressForPlatform(platform,
                                                                        "clEnqueueSetWordsVENDOR");

    REQUIRE(set_words);
    CHECK(set_words(queue, buffers[0], value, WORDS));
}

static void writes_of_an_extension(void)
{
    begin();
    write_between_launches(by_unknown_extension);
}

static void as_a_loader_does(cl_uint value)
{
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch **)queue;

    CHECK(driver->clEnqueueFillBuffer(queue, buffers[0], &value, sizeof value, 0, BYTES, 0, NULL,
                                      NULL));
}

/* Plays a library with a loader of its own, which flyrec refuses as a layer. */
static void writes_of_a_second_loader(void)
{
    __typeof__(clInitLayer) *init = (__typeof__(init))dlsym(RTLD_DEFAULT, "clInitLayer");
    const cl_icd_dispatch *layer;
    cl_uint count;

    begin();
    REQUIRE(init && init(1, &(cl_icd_dispatch){0}, &count, &layer) != CL_SUCCESS);
    write_between_launches(as_a_loader_does);
}

const struct scenario scenarios[] = {
    {"random", random_commands},
    {"steady", steady_launches},
    {"divided", divided_buffers},
    {"seen", seen_writes},
    {"callback", writes_in_a_callback},
    {"hidden", hidden_writes},
    {"extension", writes_of_an_extension},
    {"second_loader", writes_of_a_second_loader},
    {NULL, NULL},
};
