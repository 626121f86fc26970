// SPDX-License-Identifier: MIT
/* From record_event() through the arena and the spool to a file, and back. */
#include "unit.h"

#include "inproc/recorder/recorder.h"
#include "tool/collect/recording.h"
#include "tracedat/reader.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST 20000
#define FROM_HANDLER 1

/* The writer counts here what it has finished. */
static volatile uint64_t *finished;

static struct arena arena;
static uint8_t pattern[LARGEST + 256];

static struct span data_of(uint64_t number)
{
    return (struct span){pattern + number % 256,
                         number % 50 ? number % 40 : number * 7919 % LARGEST};
}

static void write_next(uint32_t source)
{
    uint64_t number = finished[source];

    record_event(
        &values_schema, clock_now(),
        &(struct values_event){.command = number, .argument = source, .data = data_of(number)});
    finished[source] = number + 1;
}

static void on_timer(int signal)
{
    (void)signal;
    write_next(FROM_HANDLER);
}

static _Noreturn void write_until_killed(void)
{

    setenv(ARENA_VARIABLE, arena.path, 1);
    if (!recorder_start())
        _exit(1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (;;)
        write_next(0);
}

static void check_trace(const char *path)
{
    struct error error;
    struct trace *trace = trace_open(path, &error);
    uint64_t counts[2] = {0}, sums[2] = {0}, last_time = 0;
    struct values_event values;

    assert_non_null(trace);
    for (const struct event *event; (event = trace_next(trace)); last_time = event->time) {
        assert_int_equal(event->lost, 0);
        assert_true(event->time >= last_time);
        if (!event_is(event, &values_schema))
            continue;
        event_decode(event, &values);
        assert_int_equal(values.data.size, data_of(values.command).size);
        assert_memory_equal(values.data.data, data_of(values.command).data, values.data.size);
        counts[values.argument]++;
        sums[values.argument] += values.command;
    }
    for (uint32_t source = 0; source < 2; source++) {
        assert_in_range(counts[source], finished[source], finished[source] + 1);
        assert_int_equal(sums[source], counts[source] * (counts[source] - 1) / 2);
    }
    assert_string_equal(trace->problem.message, "");
    trace_close(trace);
}

static void record_and_kill(const char *path)
{
    struct recording recording;
    struct metadata metadata = {0};
    struct error error;
    uint64_t enough = 1 + random_below(20000);

    finished[0] = finished[FROM_HANDLER] = 0;
    assert_true(arena_create(&arena, getenv("FLYREC_DIR"),
                             &(struct arena_plan){64 << 10, ON_FULL_WAIT, true}, &error));
    assert_true(recording_start(&recording, &arena, path, NULL, &error));

    pid_t pid = fork();

    if (pid == 0)
        write_until_killed();
    while (finished[0] < enough) {
        assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
        recording_collect(&recording, true);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    drain_end(recording.drain, UINT64_MAX);
    assert_true(recording_finish(&recording, &metadata));
    check_trace(path);
    recording_close(&recording, false);
    metadata_free(&metadata);
    unlink(arena.path);
    unlink(path);
    arena_close(&arena);
}

TEST(nothing_finished_is_lost_to_a_kill_or_a_signal_handler)
{
    char folder[] = "/dev/shm/flyrec-unit-XXXXXX", path[64];

    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)random_bits();
    finished = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_non_null(mkdtemp(folder));
    setenv("FLYREC_DIR", folder, 1);
    snprintf(path, sizeof path, "%s/trace", folder);
    for (int round = 0; round < 30; round++)
        record_and_kill(path);
    assert_int_equal(rmdir(folder), 0);
}

RUN(cmocka_unit_test(nothing_finished_is_lost_to_a_kill_or_a_signal_handler))
