// SPDX-License-Identifier: MIT
/* What flyrec check is to find. With the parameter 1, each scenario runs in a corrected form. */
#include "scenario.h"

#include <flyrec/flyrec.h>
#include <semaphore.h>
#include <signal.h>

#define BYTES 256
#define ITEMS (BYTES / sizeof(int))
#define CORRECTED (parameter == 1)

/* Prints the line of a call that a finding is to name. */
#define NAMED(call) (printf("%d\n", __LINE__), CHECK(call))

static char host[2][BYTES];
static cl_command_queue other;
static cl_mem memory;

static void begin(cl_command_queue_properties properties)
{
    set_up();
    other = clCreateCommandQueue(context, device, properties, NULL);
    memory = buffer_of(0, BYTES, host[0]);
}

static void end(void)
{
    CHECK(clFinish(queue));
    CHECK(clFinish(other));
}

static cl_event fill(cl_command_queue on, cl_mem target, size_t offset, size_t bytes, cl_event wait)
{
    cl_event event;

    CHECK(clEnqueueFillBuffer(on, target, "", 1, offset, bytes, wait != NULL, wait ? &wait : NULL,
                              &event));
    CHECK(clFlush(on));
    return event;
}

static void read_back(cl_mem from)
{
    CHECK(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, BYTES, host[1], 0, NULL, NULL));
}

static cl_kernel copy_kernel(cl_mem in, cl_mem out)
{
    cl_kernel kernel = kernel_from("kernel void copy(global const int *in, global int *out)"
                                   "{ out[get_global_id(0)] = in[get_global_id(0)]; }",
                                   "copy");

    SET(kernel, 0, in);
    SET(kernel, 1, out);
    return kernel;
}

/* It does not collide: the read comes long after. */
static void wait_list(void)
{
    cl_event written;

    begin(0);
    NAMED(clEnqueueWriteBuffer(other, memory, CL_FALSE, 0, 128, host[0], 0, NULL, &written));
    CHECK(clFlush(other));
    usleep(20000);

    const cl_event *waits = CORRECTED ? &written : NULL;

    NAMED(clEnqueueReadBuffer(queue, memory, CL_TRUE, 64, 128, host[1], CORRECTED, waits, NULL));
    end();
}

static void barrier(void)
{
    begin(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    fill(other, memory, 0, BYTES, NULL);
    CHECK((CORRECTED ? clEnqueueBarrierWithWaitList : clEnqueueMarkerWithWaitList)(other, 0, NULL,
                                                                                   NULL));
    fill(other, memory, 0, BYTES, NULL);
    end();
}

static void finish(void)
{
    begin(0);
    fill(other, memory, 0, BYTES, NULL);
    CHECK(clFinish(CORRECTED ? other : queue));
    read_back(memory);
    end();
}

static void polling(void)
{
    begin(0);

    cl_event event = fill(other, memory, 0, BYTES, NULL);
    cl_event_info asked = CORRECTED ? CL_EVENT_COMMAND_EXECUTION_STATUS : CL_EVENT_COMMAND_TYPE;

    for (cl_int answer = CL_QUEUED; answer > CL_COMPLETE && answer <= CL_QUEUED; usleep(100))
        CHECK(clGetEventInfo(event, asked, sizeof answer, &answer, NULL));
    read_back(memory);
    end();
}

static void post(cl_event event, cl_int status, void *semaphore)
{
    (void)event;
    (void)status;
    sem_post(semaphore);
}

static void callback(void)
{
    static sem_t done;

    begin(0);
    sem_init(&done, 0, 0);

    cl_event early = fill(other, memory, 0, 1, NULL), late = fill(other, memory, 1, 1, NULL);

    CHECK(clSetEventCallback(CORRECTED ? late : early, CL_COMPLETE, post, &done));
    sem_wait(&done);
    read_back(memory);
    end();
}

/* What was queued first runs last. */
static void user_event(void)
{
    begin(0);

    cl_event gate = clCreateUserEvent(context, NULL);

    fill(other, memory, 0, BYTES, gate);

    cl_event filled = fill(queue, memory, 0, BYTES, NULL);

    if (CORRECTED)
        CHECK(clWaitForEvents(1, &filled));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    end();
}

static void sub_buffers(void)
{
    begin(0);

    cl_mem whole = buffer_of(0, 8192, NULL);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){4096, 4096}, NULL);

    fill(queue, whole, 0, CORRECTED ? 4096 : 4097, NULL);
    CHECK(clReleaseMemObject(whole));
    fill(other, part, 0, 4096, NULL);
    end();
}

static void image_of_buffer(void)
{
    begin(0);

    cl_mem whole = buffer_of(0, 8192, NULL);
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 2048, .buffer = whole};
    cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8}, &shape,
                                 NULL, NULL);

    fill(queue, whole, 0, CORRECTED ? 4100 : 4101, NULL);
    CHECK(clEnqueueWriteImage(other, image, CL_FALSE, (size_t[]){1025, 0, 0}, (size_t[]){8, 1, 1},
                              0, 0, host[0], 0, NULL, NULL));
    end();
}

static void buffer_on_svm(void)
{
    begin(0);
    need_svm();

    char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 8192, 0);
    cl_mem view = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, shared, NULL);

    CHECK(clEnqueueSVMMemFill(queue, shared + (CORRECTED ? 4096 : 4095), "", 1, 8, 0, NULL, NULL));
    fill(other, view, 0, 4096, NULL);
    end();
}

static void write_columns(cl_command_queue on, size_t first, size_t count)
{
    CHECK(clEnqueueWriteBufferRect(on, memory, CL_FALSE, (size_t[]){first, 0, 0}, (size_t[3]){0},
                                   (size_t[]){count, 16, 1}, 16, 0, 0, 0, host[0], 0, NULL, NULL));
}

static void rectangles(void)
{
    begin(0);
    write_columns(queue, 0, CORRECTED ? 8 : 9);
    write_columns(other, 8, 8);
    end();
}

static void host_memory(void)
{
    begin(0);
    CHECK(clEnqueueReadBuffer(other, memory, CL_FALSE, 0, BYTES, host[!CORRECTED], 0, NULL, NULL));
    read_back(memory);
    end();
}

static void unmapping(void)
{
    begin(0);

    void *mapped =
        clEnqueueMapBuffer(other, memory, CL_TRUE, CORRECTED ? CL_MAP_READ : CL_MAP_WRITE, 0, BYTES,
                           0, NULL, NULL, NULL);

    CHECK(clEnqueueUnmapMemObject(other, memory, mapped, 0, NULL, NULL));
    read_back(memory);
    end();
}

/* Both read one input, which is no race. */
static void kernels(void)
{
    begin(0);

    cl_mem out = buffer_of(0, BYTES, NULL);
    cl_kernel kernel = copy_kernel(memory, out);

    launch(kernel, ITEMS);
    out = CORRECTED ? buffer_of(0, BYTES, NULL) : out;
    SET(kernel, 1, out);
    launch_on(other, kernel, ITEMS, NULL, NULL);
    end();
}

/* Two tenants of one pool. The kernel is given the first, and only the fill comes near it. */
static void blocks(void)
{
    begin(0);
    need_svm();

    char *pool = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * BYTES, 0);
    cl_kernel kernel = kernel_from("kernel void last(global int *x) { x[63] = 1; }", "last");

    flyrec_block_declare(pool, 0, BYTES, "first", "int");
    flyrec_block_declare(pool, BYTES, BYTES, "second", "int");
    CHECK(clSetKernelArgSVMPointer(kernel, 0, pool));
    FLYREC_SCOPE(flyrec_channel_open("model", NULL), 3, "step");
    launch(kernel, 1);
    CHECK(clEnqueueSVMMemFill(other, pool + BYTES - (CORRECTED ? 0 : 4), "", 1, 4, 0, NULL, NULL));
    end();
}

/* A kernel that writes one block has not filled its neighbour. */
static void unwritten_block(void)
{
    set_up();
    need_svm();

    char *pool = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * BYTES, 0);
    cl_kernel kernel = kernel_from("kernel void one(global int *x) { *x = 1; }", "one");

    flyrec_block_declare(pool, 0, 4, "first", "int");
    flyrec_block_declare(pool, BYTES, 4, "second", "int");
    CHECK(clSetKernelArgSVMPointer(kernel, 0, pool + (CORRECTED ? BYTES : 0)));
    launch(kernel, 1);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host[0], pool + BYTES, 4, 0, NULL, NULL));
}

static void unwritten(void)
{
    cl_int status;

    set_up();
    NAMED((memory = clCreateBuffer(context, 0, BYTES, NULL, &status), status));
    fill(queue, memory, 0, CORRECTED ? BYTES : 100, NULL);
    NAMED(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, BYTES, host[1], 0, NULL, NULL));
}

/* The rest of the input is padding. */
static void unwritten_input(void)
{
    begin(0);

    cl_mem in = buffer_of(0, 2 * BYTES, NULL), out = buffer_of(0, BYTES, NULL);

    fill(queue, in, 0, CORRECTED ? BYTES : BYTES / 2, NULL);
    launch(copy_kernel(in, out), ITEMS);
    read_back(out);
}

static void unwritten_read_only(void)
{
    begin(0);

    cl_mem read_only = buffer_of(CL_MEM_READ_ONLY, BYTES, NULL);

    if (CORRECTED)
        fill(queue, read_only, 0, BYTES, NULL);

    cl_kernel kernel =
        kernel_from("kernel void first(global int *in, global int *out) { *out = *in; }", "first");

    SET(kernel, 0, read_only);
    SET(kernel, 1, memory);
    launch(kernel, 1);
    read_back(memory);
}

static void unwritten_mapping(void)
{
    begin(0);
    memory = buffer_of(0, BYTES, NULL);

    void *mapped =
        clEnqueueMapBuffer(queue, memory, CL_TRUE, CORRECTED ? CL_MAP_WRITE : CL_MAP_READ, 0, BYTES,
                           0, NULL, NULL, NULL);

    CHECK(clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL));
    if (CORRECTED)
        read_back(memory);
    end();
}

static void unwritten_behind_image(void)
{
    begin(0);
    memory = buffer_of(0, BYTES, NULL);

    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, BYTES / 4, .buffer = memory};
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};

    if (CORRECTED)
        CHECK(clEnqueueWriteImage(queue, clCreateImage(context, 0, &format, &shape, NULL, NULL),
                                  CL_TRUE, (size_t[3]){0}, (size_t[]){BYTES / 4, 1, 1}, 0, 0,
                                  host[0], 0, NULL, NULL));
    read_back(memory);
}

static void idle(void)
{
    begin(0);

    cl_kernel kernel = increment_kernel(memory);

    for (int pause_us = 1000; pause_us <= 20000; pause_us *= 20) {
#pragma GCC unroll 6 /* the copies of a call are one site */
        for (int i = 0; i < 6; i++) {
            launch(kernel, ITEMS);
            if (!CORRECTED && pause_us == 1000)
                CHECK(clFinish(queue));
            else if (!CORRECTED)
                read_back(memory);
            usleep((unsigned)pause_us);
        }
    }
    end();
}

static void long_launches(void)
{
    begin(0);

    cl_kernel kernel = kernel_from("kernel void count(global volatile int *counter)"
                                   "{ for (int i = 0; i < 20000000; i++) *counter += 1; }",
                                   "count");

    SET(kernel, 0, memory);
    for (int i = 0; i < 5; i++)
        launch(kernel, 1);
    end();
}

static void rebuilding(void)
{
    set_up();
    for (int i = 0; i < 3; i++)
        build("kernel void nothing(void) {}", !CORRECTED || !i ? "" : i == 1 ? "-DA" : "-DB");
}

/* In the corrected form, first the host's bytes change, and then the device's. */
static void resending(void)
{
    begin(0);

    cl_kernel reader = copy_kernel(memory, buffer_of(0, BYTES, NULL));
    cl_kernel writer = increment_kernel(memory);

    for (int i = 0; i < 3; i++) {
        host[0][0] = (char)(CORRECTED && i > 0);
        CHECK(clEnqueueWriteBuffer(queue, memory, CL_TRUE, 0, BYTES, host[0], 0, NULL, NULL));
        launch(CORRECTED && i == 1 ? writer : reader, ITEMS);
    }
    end();
}

/* A race, far more events than a small ring holds while the collector is stopped, and another. */
static void around_a_gap(void)
{
    wait_list();
    usleep(200000);
    REQUIRE(kill(getppid(), SIGSTOP) == 0);
    for (int i = 0; i < 20000; i++)
        CHECK(clFlush(queue));
    fill(other, memory, 0, BYTES, NULL);
    REQUIRE(kill(getppid(), SIGCONT) == 0);
    usleep(200000);
    finish();
}

const struct scenario scenarios[] = {
    {"wait_list", wait_list},
    {"barrier", barrier},
    {"finish", finish},
    {"polling", polling},
    {"callback", callback},
    {"user_event", user_event},
    {"sub_buffers", sub_buffers},
    {"image_of_buffer", image_of_buffer},
    {"buffer_on_svm", buffer_on_svm},
    {"rectangles", rectangles},
    {"host_memory", host_memory},
    {"unmapping", unmapping},
    {"kernels", kernels},
    {"blocks", blocks},
    {"unwritten_block", unwritten_block},
    {"unwritten", unwritten},
    {"unwritten_input", unwritten_input},
    {"unwritten_read_only", unwritten_read_only},
    {"unwritten_mapping", unwritten_mapping},
    {"unwritten_behind_image", unwritten_behind_image},
    {"idle", idle},
    {"long_launches", long_launches},
    {"rebuilding", rebuilding},
    {"resending", resending},
    {"around_a_gap", around_a_gap},
    {NULL},
};
