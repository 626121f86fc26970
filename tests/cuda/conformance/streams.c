// SPDX-License-Identifier: MIT
/* What a stream holds, which calls wait for it, and what its entries cost. */
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define DEEPEST_QUEUE 100000
#define BATCH 100
#define MS 1000000LL

static long long ns_of(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void hold_stream(CUfunction holder)
{
    __atomic_store_n(flag, 0, __ATOMIC_SEQ_CST);
    CHECK(launch_one(holder, ARGUMENTS(&flag), NULL));
}

static void release_stream(void)
{
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    CHECK(cuCtxSynchronize());
}

struct repetition {
    void (*call)(void);
    long times;
    atomic_long done;
};

static void *repeat(void *argument)
{
    struct repetition *repetition = argument;

    CHECK(cuCtxSetCurrent(context));
    for (; repetition->done < repetition->times && !__atomic_load_n(flag, __ATOMIC_SEQ_CST);
         repetition->done++)
        repetition->call();
    return NULL;
}

/*
 * How many of so many calls return while a kernel waits for the host. On a busy machine the caller
 * may merely not be running, so a call has blocked once it has used processor time, or much later.
 */
static long calls_before_blocking(void (*call)(void), long times)
{
    struct repetition repetition = {.call = call, .times = times};
    long long since = 0, used_then = 0;
    long done = -1;
    pthread_t thread;
    clockid_t used;

    hold_stream(spin);
    REQUIRE(pthread_create(&thread, NULL, repeat, &repetition) == 0);
    used = pthread_getcpuclockid(thread, &used) == 0 ? used : CLOCK_PROCESS_CPUTIME_ID;
    while (done < times) {
        long long now = ns_of(CLOCK_MONOTONIC);

        if (repetition.done != done) {
            done = repetition.done;
            since = now;
            used_then = ns_of(used);
        } else if (now - since > (ns_of(used) - used_then > 5 * MS ? 200 * MS : 3000 * MS)) {
            break;
        }
        usleep(2000);
    }
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    pthread_join(thread, NULL);
    release_stream();
    return done;
}

static void launch_wide(void)
{
    CHECK(launch_one(wide, ARGUMENTS(wide_parameter), NULL));
}

static void record_timed(void)
{
    CHECK(cuEventRecord(later, stream));
}

static void record_untimed(void)
{
    CHECK(cuEventRecord(untimed, stream));
}

static void launch_between_events(void)
{
    CHECK(cuEventRecord(earlier, stream));
    launch_nothing();
    record_timed();
}

static void copy_to_pinned(void)
{
    CHECK(cuMemcpyDtoHAsync(stored, x, sizeof *stored, stream));
}

void ask_about_queues(void)
{
#define DEPTH_ROW(what, call)                             \
    ROW("queue: " what " behind a waiting kernel", "%ld", \
        calls_before_blocking(call, DEEPEST_QUEUE))
    prepare_with_ptx();
    DEPTH_ROW("launches", launch_nothing);
    DEPTH_ROW("launches with 4 KiB of parameters", launch_wide);
    DEPTH_ROW("timed events", record_timed);
    DEPTH_ROW("launches between two events", launch_between_events);
    DEPTH_ROW("copies to pinned memory", copy_to_pinned);
}

static void create_event(void)
{
    new_event(0);
}

static void allocate(void)
{
    CHECK(cuMemAlloc(&(CUdeviceptr){0}, GRANULE));
}

static void allocate_pinned(void)
{
    CHECK(cuMemHostAlloc(&(void *){NULL}, GRANULE, 0));
}

static void register_memory(void)
{
    static _Alignas(4096) char page[4096];

    CHECK(cuMemHostRegister(page, sizeof page, CU_MEMHOSTREGISTER_DEVICEMAP));
}

static void load_function(void)
{
    CHECK(cuFuncLoad(function_named(AMPLIFY)));
}

static void free_memory(void)
{
    CHECK(cuMemFree(y));
}

void ask_about_waits(void)
{
#define WAIT_ROW(what, call)                    \
    ROW("beside a waiting kernel: " what, "%s", \
        calls_before_blocking(call, 1) ? "returns" : "waits")
    prepare();
    WAIT_ROW("cuEventCreate", create_event);
    WAIT_ROW("cuMemAlloc", allocate);
    WAIT_ROW("cuMemHostAlloc", allocate_pinned);
    WAIT_ROW("cuMemHostRegister", register_memory);
    WAIT_ROW("loading a function", load_function);
    WAIT_ROW("cuMemFree", free_memory);
}

static void query_event(void)
{
    CHECK(cuEventQuery(later));
}

static void take_elapsed_time(void)
{
    CHECK(cuEventElapsedTime(&(float){0}, earlier, later));
}

/* The least of some batches, either on the host or until the device has ended them. */
static long long cost_of(void (*call)(void), bool until_ended)
{
    long long least = INT64_MAX;

    for (int batch = 0; batch < 20; batch++) {
        long long start = ns_of(CLOCK_MONOTONIC);

        for (int i = 0; i < BATCH; i++)
            call();

        long long returned = ns_of(CLOCK_MONOTONIC);

        CHECK(cuStreamSynchronize(stream));

        long long taken = (until_ended ? ns_of(CLOCK_MONOTONIC) : returned) - start;

        least = taken < least ? taken : least;
    }
    return least / BATCH;
}

void ask_about_events(void)
{
#define COST_ROW(what, call, until_ended) ROW("cost: " what, "%lld ns", cost_of(call, until_ended))
    prepare();
    COST_ROW("a launch", launch_nothing, false);
    COST_ROW("recording a timed event", record_timed, false);
    COST_ROW("recording an untimed event", record_untimed, false);
    COST_ROW("cuEventQuery", query_event, false);
    COST_ROW("cuEventElapsedTime", take_elapsed_time, false);
    COST_ROW("a launch, until its end", launch_nothing, true);
    COST_ROW("a timed event, until its end", record_timed, true);
    COST_ROW("an untimed event, until its end", record_untimed, true);
    COST_ROW("a launch between two events, until its end", launch_between_events, true);
    STATUS_ROW("events: the time of an untimed one",
               cuEventElapsedTime(&(float){0}, earlier, untimed));
    STATUS_ROW("events: the time of one never recorded",
               cuEventElapsedTime(&(float){0}, earlier, new_event(0)));
}

/* Whether a dependent launch runs while the kernel before it still waits for the host. */
static const char *overlap_after(void (*between)(void))
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {
        1, 1, 1, 1, 1, 1, .hStream = stream, .attrs = &attribute, .numAttrs = 1};
    bool has_run = false;

    *stored = 0;
    hold_stream(yielding_spin);
    if (between)
        between();
    CHECK(cuLaunchKernelEx(&config, store, ARGUMENTS(&stored), NULL));
    for (int i = 0; i < 100 && !has_run; i++) {
        usleep(1000);
        cuStreamQuery(stream);
        has_run = __atomic_load_n(stored, __ATOMIC_SEQ_CST);
    }
    release_stream();
    return has_run ? "overlaps" : "waits";
}

void ask_about_dependent_launches(void)
{
    prepare_with_ptx();
    ROW("a dependent launch: straight after its kernel", "%s", overlap_after(NULL));
    ROW("a dependent launch: after a timed event", "%s", overlap_after(record_timed));
    ROW("a dependent launch: after an untimed event", "%s", overlap_after(record_untimed));
}
