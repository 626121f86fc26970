// SPDX-License-Identifier: MIT
/*
 * Mistakes that some drivers forgive, and correct programs that look like races. With the parameter
 * 1, each scenario runs in a corrected form. None depends on timing.
 */
#include "scenario.h"

#include <pthread.h>
#include <sched.h>

#define ITEMS 64
#define BYTES (ITEMS * sizeof(int))
#define CORRECTED (parameter == 1)

static _Alignas(4096) int host[2][1024];
static cl_command_queue other;
static cl_mem memory;

static void begin(void)
{
    set_up();
    other = clCreateCommandQueue(context, device, 0, NULL);
    memory = buffer_of(0, BYTES, host[0]);
}

static void end(void)
{
    CHECK(clFinish(queue));
    CHECK(clFinish(other));
}

static cl_mem on_host(void *bytes)
{
    return clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, bytes, NULL);
}

static void fill(cl_command_queue on, cl_mem target, cl_event *event)
{
    CHECK(clEnqueueFillBuffer(on, target, "", 1, 0, BYTES, 0, NULL, event));
}

static void *map(cl_mem buffer, cl_map_flags flags)
{
    return clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, BYTES, 0, NULL, NULL, NULL);
}

static void unmap(cl_mem buffer, void *mapping)
{
    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapping, 0, NULL, NULL));
}

/* A kernel with the buffers `x` and `y`, and with `i` for its global id. */
static cl_kernel kernel_of(const char *statements, cl_mem x, cl_mem y)
{
    char source[512];

    snprintf(source, sizeof source,
             "kernel void k(global int *x, global int *y) { int i = get_global_id(0); %s }",
             statements);

    cl_kernel kernel = kernel_from(source, "k");

    SET(kernel, 0, x);
    SET(kernel, 1, y);
    return kernel;
}

static void never_awaited(void)
{
    begin();
    CHECK(clEnqueueReadBuffer(other, memory, CL_FALSE, 0, BYTES, host[1], 0, NULL, NULL));
    CHECK(clFinish(CORRECTED ? other : queue));
}

/* The corrected form changes the bytes too, but after a callback has told of the end. */
static void note_end(cl_event event, cl_int status, void *has_ended)
{
    (void)event;
    (void)status;
    __atomic_store_n((bool *)has_ended, true, __ATOMIC_RELEASE); /* pairs with the loop below */
}

static void source_changed(void)
{
    static bool has_ended;
    cl_event written;

    begin();
    CHECK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, BYTES, host[0], 0, NULL, &written));
    if (CORRECTED) {
        CHECK(clSetEventCallback(written, CL_COMPLETE, note_end, &has_ended));
        CHECK(clReleaseEvent(written));
        CHECK(clFlush(queue));
        while (!__atomic_load_n(&has_ended, __ATOMIC_ACQUIRE))
            sched_yield();
    }
    host[0][ITEMS - 1]++;
    end();
}

/* Correct in both forms: the commands around the write are what changes its source. */
static void through_the_host(void)
{
    begin();

    cl_event gate = clCreateUserEvent(context, NULL);

    host[0][0] = 1;
    CHECK(clEnqueueReadBuffer(queue, memory, CL_FALSE, 0, BYTES, host[0], CORRECTED,
                              CORRECTED ? &gate : NULL, NULL));
    CHECK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, BYTES, host[0], 0, NULL, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    CHECK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, BYTES, host[0], 0, NULL, NULL));
    launch(increment_kernel(memory), ITEMS);
    CHECK(clEnqueueReadBuffer(queue, memory, CL_FALSE, 0, BYTES, host[0], 0, NULL, NULL));
    end();
}

static void change(cl_mem buffer)
{
    void *mapping = CORRECTED ? map(buffer, CL_MAP_WRITE) : NULL;

    host[1][3] += 10;
    if (CORRECTED)
        unmap(buffer, mapping);
}

static void host_changed(void)
{
    begin();
    memory = on_host(host[1]);

    cl_kernel kernel = increment_kernel(memory);

    launch(kernel, ITEMS);
    launch(kernel, ITEMS);
    end();
    change(memory);
    launch(kernel, ITEMS);
    end();
}

static void filled_too_late(void)
{
    begin();
    memory = on_host(host[1]);
    change(memory);
    launch(increment_kernel(memory), ITEMS);
    end();
}

static void same_host_bytes(void)
{
    begin();

    cl_mem first = on_host(host[1]), second = on_host(host[1] + (CORRECTED ? ITEMS : ITEMS / 2));

    fill(queue, first, NULL);
    fill(other, second, NULL);
    end();
}

static void still_mapped(void)
{
    begin();

    void *mapping = map(memory, CL_MAP_READ);

    /* Commands may read what is mapped for reading. */
    CHECK(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, BYTES, host[1], 0, NULL, NULL));
    if (CORRECTED)
        unmap(memory, mapping);
    launch(increment_kernel(memory), ITEMS);
    if (!CORRECTED)
        unmap(memory, mapping);
    end();
}

static void unmap_overtaken(void)
{
    begin();
    unmap(memory, map(memory, CL_MAP_READ));
    fill(CORRECTED ? queue : other, memory, NULL);
    end();
}

static void never_unmapped(void)
{
    begin();

    void *mapping = map(memory, CL_MAP_WRITE);

    if (CORRECTED)
        unmap(memory, mapping);
    CHECK(clReleaseMemObject(memory));
    end();
}

static void map_not_awaited(void)
{
    cl_event mapped;

    begin();

    void *mapping =
        clEnqueueMapBuffer(queue, memory, CL_FALSE, CL_MAP_READ, 0, BYTES, 0, NULL, &mapped, NULL);

    if (CORRECTED)
        CHECK(clWaitForEvents(1, &mapped));
    unmap(memory, mapping);
    end();
}

/* The pair brings the program's own memory up to date, which it reads after the wait. */
static void map_to_update(void)
{
    begin();
    memory = on_host(host[1]);
    unmap(memory,
          clEnqueueMapBuffer(queue, memory, CL_FALSE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL));
    end();
}

/* An unmap does nothing on these runtimes, so the early free does no harm. */
static void freed_in_use(void)
{
    begin();
    need_svm();

    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);

    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
    if (CORRECTED)
        end();
    clSVMFree(context, shared);
    end();
}

static void free_overtakes(void)
{
    begin();
    need_svm();

    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);

    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
    CHECK(clEnqueueSVMFree(CORRECTED ? queue : other, 1, &shared, NULL, NULL, 0, NULL, NULL));
    end();
}

static void writes_read_only(void)
{
    begin();

    cl_mem read_only = buffer_of(CL_MEM_READ_ONLY, BYTES, host[0]);

    launch(kernel_of("y[i] = x[i] + 1;", CORRECTED ? read_only : memory,
                     CORRECTED ? memory : read_only),
           ITEMS);
    end();
}

static void updates_read_only(void)
{
    begin();
    launch(kernel_of("if (i < 60) y[i] += x[i];", memory,
                     buffer_of(CORRECTED ? 0 : CL_MEM_READ_ONLY, BYTES, host[0])),
           ITEMS);
    end();
}

static void never_cleared(void)
{
    begin();
    launch(kernel_of(CORRECTED ? "y[i] = 0; for (int j = 0; j < 4; j++) y[i] += x[j];"
                               : "for (int j = 0; j < 4; j++) y[i] += x[j];",
                     memory, buffer_of(0, BYTES, NULL)),
           ITEMS);
    end();
}

/* The fill is given a number of elements, where it takes one of bytes. */
static void partly_cleared(void)
{
    begin();

    cl_mem sums = buffer_of(0, BYTES, NULL);

    CHECK(clEnqueueFillBuffer(queue, sums, "", 1, 0, CORRECTED ? BYTES : ITEMS, 0, NULL, NULL));
    launch(kernel_of("y[i] += x[i];", memory, sums), ITEMS);
    end();
}

static void counter_not_reset(void)
{
    begin();
    launch(kernel_of("if (x[i] == 0) atomic_inc(y);", memory,
                     buffer_of(0, sizeof(int), CORRECTED ? host[0] : NULL)),
           ITEMS);
    end();
}

/* Correct: the condition does not hold. */
static void adds_on_request(void)
{
    begin();
    launch(kernel_of("y[i] = x[0] ? y[i] + 1 : 1;", memory, buffer_of(0, BYTES, NULL)), ITEMS);
    end();
}

/* Correct: the source does not show how much of the table is read. */
static void small_table_behind_an_integer(void)
{
    begin();

    cl_mem table = buffer_of(CL_MEM_READ_ONLY, BYTES, NULL);

    CHECK(clEnqueueWriteBuffer(queue, table, CL_TRUE, 0, sizeof(int), host[0], 0, NULL, NULL));
    launch(kernel_of("y[i] = *(global int *)(size_t)x;", table, memory), ITEMS);
    end();
}

/* Each kernel could misuse a buffer, but only under a condition that does not hold. */
static void on_request(void)
{
    begin();
    launch(kernel_of("int t = x[i]; if (t < 0) x[i] = 0; y[i] = t;",
                     buffer_of(CL_MEM_READ_ONLY, BYTES, host[0]), memory),
           ITEMS);
    launch(kernel_of("if (x[i] == 0) y[i] = 1; else y[i] += x[i];", memory,
                     buffer_of(CL_MEM_WRITE_ONLY, BYTES, NULL)),
           ITEMS);
    launch(kernel_of("y[i] = y[i] < 0 ? x[i] : 0;", buffer_of(0, sizeof(int), NULL), memory),
           ITEMS);
    end();
}

static void reads_write_only(void)
{
    begin();
    launch(kernel_of(CORRECTED ? "y[i] = x[i];" : "y[i] += x[i];", memory,
                     buffer_of(CL_MEM_WRITE_ONLY, BYTES, host[0])),
           ITEMS);
    end();
}

static void *set_second(void *kernel)
{
    cl_mem own = buffer_of(0, BYTES, host[0]);

    SET(kernel, 0, own);
    return NULL;
}

/* In the corrected form, a thread hands over a kernel that it has prepared. */
static void other_thread(void)
{
    pthread_t thread;

    begin();

    cl_kernel kernel = increment_kernel(memory);

    if (CORRECTED)
        launch(kernel, ITEMS);
    REQUIRE(pthread_create(&thread, NULL, set_second, kernel) == 0);
    pthread_join(thread, NULL);
    launch(kernel, ITEMS);
    end();
}

static void struct_size(void)
{
    begin();

    cl_kernel kernel = kernel_from("typedef struct { char tag; long mass; } body;"
                                   "kernel void k(global body *b) { b[1].tag = 1; }",
                                   "k");

    memory = buffer_of(0, 5 * (size_t)(CORRECTED ? 16 : 12), host[0]);
    SET(kernel, 0, memory);
    launch(kernel, 1);
    end();
}

/* The overrun stays inside the parent. */
static void past_end(void)
{
    begin();

    cl_mem part = clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, 40 * sizeof(int)}, NULL);

    launch(kernel_of(CORRECTED ? "if (i < 40) x[i] = 1;" : "x[i] = 1;", part, NULL), ITEMS);
    end();
}

static void launch_half(cl_command_queue on, cl_kernel kernel, size_t offset)
{
    CHECK(
        clEnqueueNDRangeKernel(on, kernel, 1, &offset, &(size_t){ITEMS / 2}, NULL, 0, NULL, NULL));
}

static void halves_of(const char *statements)
{
    begin();

    cl_kernel kernel = kernel_of(statements, memory, buffer_of(0, BYTES, NULL));

    launch_half(queue, kernel, 0);
    launch_half(other, kernel, ITEMS / 2 - !CORRECTED);
    end();
}

static void halves(void)
{
    halves_of("y[i] = x[i];");
}

static void halves_reversed(void)
{
    halves_of("y[63 - i] = x[i];");
}

static void twice(const char *statements, bool shares_output)
{
    begin();

    cl_mem output = buffer_of(0, BYTES, host[0]);
    cl_kernel kernel = kernel_of(statements, memory, output);

    launch(kernel, ITEMS);
    output = shares_output ? output : buffer_of(0, BYTES, host[0]);
    SET(kernel, 1, output);
    launch_on(other, kernel, ITEMS, NULL, NULL);
    end();
}

static void shared_input(void)
{
    twice(CORRECTED ? "y[i] = x[63 - i] + 1;" : "y[i] = x[63 - i]++;", false);
}

static void shared_sum(void)
{
    twice(CORRECTED ? "atomic_add(y, x[i]);" : "*y += x[i];", true);
}

static void small_table(void)
{
    begin();

    cl_mem table = buffer_of(0, BYTES, NULL);

    CHECK(clEnqueueWriteBuffer(queue, table, CL_TRUE, 0, 6 * sizeof(int), host[0], 0, NULL, NULL));
    launch(kernel_of(CORRECTED ? "y[i] = x[i % 6];" : "y[i] = x[i];", table, memory), ITEMS);
    end();
}

/* A kernel like that of kernel_of(), with a third parameter `n`. */
static cl_kernel kernel_with(const char *statements, cl_mem x, cl_mem y, cl_int n)
{
    char source[512];

    snprintf(source, sizeof source,
             "kernel void k(global int *x, global int *y, int n) { int i = get_global_id(0); %s }",
             statements);

    cl_kernel kernel = kernel_from(source, "k");

    SET(kernel, 0, x);
    SET(kernel, 1, y);
    SET(kernel, 2, n);
    return kernel;
}

static void upload(cl_command_queue on, cl_mem target, size_t first, size_t count)
{
    CHECK(clEnqueueWriteBuffer(on, target, CL_TRUE, first * sizeof(int), count * sizeof(int),
                               host[0], 0, NULL, NULL));
}

static void upload_beside_a_table(void)
{
    begin();
    launch(kernel_of("y[i] = x[i % 6];", memory, buffer_of(0, BYTES, NULL)), ITEMS);
    upload(other, memory, CORRECTED ? 32 : 0, CORRECTED ? 6 : 48);
    end();
}

static void upload_behind_a_bound(void)
{
    begin();
    launch(kernel_with("if (i < n) y[i] = 1;", NULL, memory, CORRECTED ? 40 : ITEMS), ITEMS);
    upload(other, memory, 40, ITEMS - 40);
    end();
}

static void slots(void)
{
    begin();

    cl_kernel kernel = kernel_with("if (i == 0) y[n] += 1;", NULL, memory, 0);
    cl_int slot = CORRECTED;

    launch(kernel, ITEMS);
    SET(kernel, 2, slot);
    launch_on(other, kernel, ITEMS, NULL, NULL);
    end();
}

static void side_by_side(const char *first, const char *second, size_t items)
{
    begin();
    launch(kernel_of(first, NULL, memory), items);
    launch_on(other, kernel_of(second, buffer_of(0, BYTES, NULL), memory), items, NULL, NULL);
    end();
}

static void even_and_odd(void)
{
    side_by_side("y[2 * i] = 1;", CORRECTED ? "y[2 * i + 1] = 1;" : "x[i] = y[2 * i];", ITEMS / 2);
}

static void atomic_reset(void)
{
    side_by_side(CORRECTED ? "atomic_dec(y + i);" : "atomic_xchg(y + i, 0);", "atomic_inc(y + i);",
                 ITEMS);
}

static void no_rounds(void)
{
    begin();
    launch(kernel_with("for (int j = 0; j < n; j++) y[i] += x[j];", buffer_of(0, BYTES, NULL),
                       memory, CORRECTED ? 0 : 4),
           ITEMS);
    end();
}

/* Correct: the length of the list is 0. */
static void empty_list(void)
{
    begin();
    launch(
        kernel_of("for (int j = 0; j < y[0]; j++) y[i] = x[j];", buffer_of(0, BYTES, NULL), memory),
        ITEMS);
    end();
}

/* As partly_cleared(), but the source does not show which elements are read. */
static void partly_cleared_behind_an_index(void)
{
    begin();

    cl_mem sums = buffer_of(0, BYTES, NULL);

    CHECK(clEnqueueFillBuffer(queue, sums, "", 1, 0, ITEMS, 0, NULL, NULL));
    launch(kernel_of("y[i % 8 * 8 + i / 8] += 1;", NULL, sums), ITEMS);
    end();
}

/* Twice, the host fetches a fresh buffer and overwrites it. The planted form does that only once.
 */
static void fetched_to_fill(void)
{
    begin();
    for (volatile int round = 0; round < 2; round++) {
        cl_mem fresh = buffer_of(0, BYTES, NULL);

        CHECK(clEnqueueReadBuffer(queue, fresh, CL_TRUE, 0, BYTES, host[1], 0, NULL, NULL));
        if (CORRECTED || round == 0)
            upload(queue, fresh, 0, ITEMS);
    }
}

static void ignore_event(cl_event event, cl_int status, void *data)
{
    (void)event;
    (void)status;
    (void)data;
}

/* The fill is behind a launch that cannot end until the read has been queued. */
static void race_behind(void (*pretend_to_wait)(cl_event filled))
{
    cl_event filled;

    begin();
    need_svm();

    int *flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    cl_kernel kernel = kernel_from("kernel void hold(global volatile int *flag) { while (!*flag);"
                                   "for (int i = 0; i < 20000000; i++) flag[0] = 1; }",
                                   "hold");

    *flag = 0;
    CHECK(clSetKernelArgSVMPointer(kernel, 0, flag));
    launch(kernel, 1);
    fill(queue, memory, &filled);
    pretend_to_wait(filled);
    CHECK(clEnqueueReadBuffer(other, memory, CL_FALSE, 0, BYTES, host[1], CORRECTED,
                              CORRECTED ? &filled : NULL, NULL));
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED); /* it guards no data */
    end();
}

static void set_callbacks(cl_event filled)
{
    CHECK(clSetEventCallback(filled, CL_SUBMITTED, ignore_event, NULL));
    CHECK(clSetEventCallback(filled, CL_COMPLETE, ignore_event, NULL));
}

static void callback_is_no_wait(void)
{
    race_behind(set_callbacks);
}

static void do_nothing(void *arguments)
{
    (void)arguments;
}

static void queue_native_kernel(cl_event filled)
{
    (void)filled;
    CHECK(clEnqueueNativeKernel(queue, do_nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
}

static void native_kernel_is_no_wait(void)
{
    race_behind(queue_native_kernel);
}

/* Two images go to the left and the right of one picture. */
static void row_pitches(void)
{
    const size_t corner[3] = {0}, region[3] = {2, 4, 1};

    begin();
    CHECK(clEnqueueReadImage(queue, image_of(2, 4, host[0]), CL_FALSE, corner, region, 16, 0,
                             host[1], 0, NULL, NULL));
    CHECK(clEnqueueReadImage(other, image_of(2, 4, host[0]), CL_FALSE, corner, region, 16, 0,
                             host[1] + (CORRECTED ? 2 : 13), 0, NULL, NULL));
    end();
}

/* So many calls follow that a small ring no longer has the race. */
static void long_after_a_race(void)
{
    unmap_overtaken();
    for (int i = 0; i < 20000; i++)
        CHECK(clFlush(queue));
}

const struct scenario scenarios[] = {
    {"never_awaited", never_awaited},
    {"source_changed", source_changed},
    {"through_the_host", through_the_host},
    {"host_changed", host_changed},
    {"filled_too_late", filled_too_late},
    {"same_host_bytes", same_host_bytes},
    {"still_mapped", still_mapped},
    {"unmap_overtaken", unmap_overtaken},
    {"never_unmapped", never_unmapped},
    {"freed_in_use", freed_in_use},
    {"free_overtakes", free_overtakes},
    {"writes_read_only", writes_read_only},
    {"reads_write_only", reads_write_only},
    {"other_thread", other_thread},
    {"struct_size", struct_size},
    {"past_end", past_end},
    {"updates_read_only", updates_read_only},
    {"never_cleared", never_cleared},
    {"partly_cleared", partly_cleared},
    {"counter_not_reset", counter_not_reset},
    {"adds_on_request", adds_on_request},
    {"small_table_behind_an_integer", small_table_behind_an_integer},
    {"on_request", on_request},
    {"map_not_awaited", map_not_awaited},
    {"map_to_update", map_to_update},
    {"upload_beside_a_table", upload_beside_a_table},
    {"upload_behind_a_bound", upload_behind_a_bound},
    {"slots", slots},
    {"even_and_odd", even_and_odd},
    {"atomic_reset", atomic_reset},
    {"no_rounds", no_rounds},
    {"empty_list", empty_list},
    {"partly_cleared_behind_an_index", partly_cleared_behind_an_index},
    {"fetched_to_fill", fetched_to_fill},
    {"halves", halves},
    {"halves_reversed", halves_reversed},
    {"shared_input", shared_input},
    {"shared_sum", shared_sum},
    {"small_table", small_table},
    {"callback_is_no_wait", callback_is_no_wait},
    {"native_kernel_is_no_wait", native_kernel_is_no_wait},
    {"row_pitches", row_pitches},
    {"long_after_a_race", long_after_a_race},
    {NULL},
};
