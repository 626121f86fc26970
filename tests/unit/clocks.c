// SPDX-License-Identifier: MIT
#include "unit.h"

#include "inproc/recorder/clock.h"
#include "inproc/tracer/device_clock.h"

#include <pthread.h>

/* Far above the error of a reading, and far below that of a wrong rate. */
#define TOLERANCE_NS 5000

TEST(the_counter_follows_the_kernels_clock)
{
    uint64_t last = 0;

    clock_start(true);
    for (uint64_t start = clock_ns(TRACE_CLOCK), after = start; after - start < 400 * NS_PER_MS;) {
        uint64_t before = clock_ns(TRACE_CLOCK), now = clock_now();

        after = clock_ns(TRACE_CLOCK);
        assert_in_range(now, before - TOLERANCE_NS, after + TOLERANCE_NS);
        assert_true(now >= last);
        last = now;
    }
}

static uint64_t published;

static void *count_reversals(void *reversals)
{
    for (int i = 0; i < 2000000; i++) {
        uint64_t cause = __atomic_load_n(&published, __ATOMIC_ACQUIRE), effect = clock_now();

        *(uint64_t *)reversals += effect < cause;
        __atomic_store_n(&published, effect, __ATOMIC_RELEASE);
    }
    return NULL;
}

TEST(an_effect_is_never_earlier_than_its_cause)
{
    uint64_t ours = 0, theirs = 0;
    pthread_t thread;

    clock_start(true);
    assert_int_equal(pthread_create(&thread, NULL, count_reversals, &theirs), 0);
    count_reversals(&ours);
    pthread_join(thread, NULL);
    assert_int_equal(ours + theirs, 0);
}

/* A device whose clock is `offset` ahead and gains `ppm`. Returns the worst error after a while. */
static uint64_t worst_error(int64_t offset, int64_t ppm)
{
    struct device_clock clock = {0};
    uint64_t now = 5000 * NS_PER_SECOND, worst = 0;

#define ON_DEVICE(time) ((uint64_t)((int64_t)(time) + offset + (int64_t)(time)*ppm / 1000000))
    for (int i = 0; i < 20000; i++) {
        uint64_t queued = now + 200 + random_below(3000), start = queued + random_below(50000);
        uint64_t end = start + 1000 + random_below(100000);
        struct command_times times = {
            now, 0, end + 500 + random_below(20000), 0, ON_DEVICE(start), ON_DEVICE(end)};

        if (device_clock_wants_queued(&clock, now)) {
            times.call_end = queued + 500;
            times.queued = ON_DEVICE(queued);
        }
        device_clock_convert(&clock, &times);
        assert_in_range(times.start, now, times.end);
        assert_true(times.end <= times.seen);
        assert_int_equal(times.end - times.start, ON_DEVICE(end) - ON_DEVICE(start));
        if (i > 200)
            worst = max_u64(worst, times.start > start ? times.start - start : start - times.start);
        now = times.seen;
    }
    return worst;
}

TEST(device_times_land_on_the_traces_clock)
{
    assert_int_equal(worst_error(0, 0), 0);
    assert_in_range(worst_error(1700000000 * (int64_t)NS_PER_SECOND, 0), 0, 500);
    assert_in_range(worst_error(-4000 * (int64_t)NS_PER_SECOND, 0), 0, 500);
    assert_in_range(worst_error(12345678, 50), 0, 5000);
    assert_in_range(worst_error(12345678, -50), 0, 5000);
}

RUN(cmocka_unit_test(the_counter_follows_the_kernels_clock),
    cmocka_unit_test(an_effect_is_never_earlier_than_its_cause),
    cmocka_unit_test(device_times_land_on_the_traces_clock))
