// SPDX-License-Identifier: MIT
/* A program that logs is killed, and its arena is read as `flyrec recover` reads it. */
#include "unit.h"

#include "flyrec/flyrec.h"
#include "inproc/recorder/clock.h"
#include "tool/collect/lookup.h"
#include "tool/collect/recording.h"
#include "tool/format/message.h"
#include "tool/recover/scan.h"
#include "tracedat/reader.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST 6000 /* more than a page */

#ifdef __SANITIZE_ADDRESS__
#define PATH_IS_SHORT false
#else
#define PATH_IS_SHORT true
#endif

/* Each has its own ring, and numbers its events from 0. */
enum writer {
    MAIN_THREAD,
    OTHER_THREAD,
    HANDLER,
    WRITERS,
};

static FLYREC_DEFINE_CHANNEL(in_threads, "threads", 3, 8192, 2);
static FLYREC_DEFINE_CHANNEL(in_handler, "handler", 3, 8192, 16);

static volatile uint64_t *finished; /* by each writer; shared with the child */
static uint64_t long_text_interval;
static char letters[LONGEST + 26];
static char folder[] = "/dev/shm/flyrec-unit-XXXXXX";

static int text_length(uint64_t number)
{
    return number % long_text_interval == long_text_interval - 1 ? LONGEST
           : number % 7 == 6                                     ? (int)(number % 40 + 1)
                                                                 : 0;
}

static void write_next(enum writer writer)
{
    flyrec_channel *channel = writer == HANDLER ? in_handler : in_threads;
    uint64_t number = finished[writer];

    if (text_length(number))
        flyrec_log(channel, 3, "%d %" PRIu64 " %.*s", writer, number, text_length(number),
                   letters + number % 26);
    else if (writer == MAIN_THREAD && number % 5 != 4)
        flyrec_log(channel, 3, "0 %" PRIu64 " %" PRIx64, number, ~number);
    else
        flyrec_log(channel, 3, "%d %" PRIu64 " %" PRIx64, writer, number, ~number);
    finished[writer] = number + 1;
}

struct seen {
    uint64_t count, next;
};

static void check_message(const char *text, struct seen seen[static WRITERS])
{
    char *rest, expected[LONGEST + 1];
    uint64_t writer = strtoull(text, &rest, 10), number = strtoull(rest, &rest, 10);

    assert_in_range(writer, 0, WRITERS - 1);
    if (text_length(number))
        snprintf(expected, sizeof expected, "%.*s", text_length(number), letters + number % 26);
    else
        snprintf(expected, sizeof expected, "%" PRIx64, ~number);

    assert_string_equal(rest + 1, expected);
    /* A handler has two rings: it takes the second when it interrupts a write. */
    if (seen[writer].count++ && writer != HANDLER)
        assert_int_equal(number, seen[writer].next);
    seen[writer].next = max_u64(seen[writer].next, number + 1);
}

static void recover(const char *arena, const char *path)
{
    struct recording recording;
    struct metadata metadata = {0};
    struct error error;
    struct scan scan;

    assert_true(scan_file(&scan, arena, NULL, &error));
    assert_int_equal(scan.image.damaged_pages, 0);
    assert_true(recording_start(&recording, &scan.image.arena, path, NULL, &error));
    drain_end(recording.drain, UINT64_MAX);
    assert_true(recording_finish(&recording, &metadata));
    recording_close(&recording, false);
    metadata_free(&metadata);
    scan_free(&scan);
}

/* The last event that was finished is there, whole, and so are all since the ring's oldest. */
static void check_arena(const char *arena)
{
    struct seen seen[WRITERS] = {0};
    uint64_t lost = 0, last_time = 0;
    struct message message;
    struct error error;
    char path[64];

    snprintf(path, sizeof path, "%s/trace", folder);
    recover(arena, path);

    struct trace *trace = trace_open(path, &error);

    assert_non_null(trace);
    for (const struct event *event; (event = trace_next(trace)); last_time = event->time) {
        struct text text = {0};

        assert_true(event->time >= last_time);
        lost += event->lost;
        if (!message_open(&message, event))
            continue;
        render_message(&text, &message);
        check_message(text_string(&text), seen);
        message_close(&message);
        text_free(&text);
    }
    for (enum writer writer = 0; writer < WRITERS; writer++)
        assert_in_range(seen[writer].next, finished[writer], finished[writer] + 1);
    assert_int_equal(seen[HANDLER].count, seen[HANDLER].next);
    assert_int_equal(lost, seen[0].next - seen[0].count + seen[1].next - seen[1].count);
    assert_string_equal(trace->problem.message, "");
    trace_close(trace);
    unlink(path);
}

static pid_t start_child(void)
{
    for (enum writer writer = 0; writer < WRITERS; writer++)
        finished[writer] = 0;
    return fork();
}

static void kill_and_check(pid_t pid)
{
    char arena[PATH_MAX];
    struct error error;

    kill(pid, SIGKILL);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_true(lookup_process(pid, arena, &error));
    check_arena(arena);
    unlink(arena);
}

static void *write_for_ever(void *writer)
{
    for (;;)
        write_next((enum writer)(uintptr_t)writer);
    return NULL;
}

static void on_timer(int signal)
{
    (void)signal;
    if (finished[HANDLER] < 1000)
        write_next(HANDLER);
}

static void write_from_everywhere(void)
{
    pthread_t thread;
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    pthread_create(&thread, NULL, write_for_ever, (void *)OTHER_THREAD);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    write_for_ever((void *)MAIN_THREAD);
}

TEST(kills_at_random_moments)
{
    const char *wanted = getenv("FLYREC_TEST_KILLS");

    for (long round = wanted ? strtol(wanted, NULL, 10) : 100; round > 0; round--) {
        long_text_interval = round % 2 ? 101 : UINT64_MAX;

        pid_t pid = start_child();

        if (pid == 0)
            write_from_everywhere();
        while (!finished[MAIN_THREAD])
            assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
        usleep((useconds_t)random_below(3000));
        kill_and_check(pid);
    }
}

/* A step takes a fraction of the time when it wakes nobody on another processor. */
static int share_one_processor(__attribute__((unused)) void **state)
{
    cpu_set_t one;

    long_text_interval = UINT64_MAX;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one);
}

/* Stepping is so slow that every event would stop to renew the clock, which few really do. */
static void prolong_clock(void)
{
    while (clock_line() && !clock_line()->rate)
        clock_now();
    if (clock_line())
        clock_line()->lifetime = 1ull << 32;
}

/* The child stops before the event of this number. */
static pid_t start_stopped(uint64_t number)
{
    pid_t pid = start_child();
    int status;

    if (pid == 0) {
        flyrec_channel_level(in_threads);
        if (number)
            prolong_clock();
        while (finished[MAIN_THREAD] < number)
            write_next(MAIN_THREAD);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(0);
        kill(getpid(), SIGSTOP);
        write_for_ever((void *)MAIN_THREAD);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (WIFEXITED(status)) {
        char arena[PATH_MAX];
        struct error error;

        if (lookup_process(pid, arena, &error))
            unlink(arena);
        print_message("there is no privilege to single-step a child\n");
        skip();
    }
    return pid;
}

static void step(pid_t pid)
{
    int status;

    assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
}

static void open_arena_of(pid_t pid, struct arena *arena)
{
    char path[PATH_MAX];
    struct error error;

    assert_true(lookup_process(pid, path, &error));
    assert_true(arena_open(arena, path, ARENA_SHARED, &error));
}

/* The first event of the page with this sequence; the writer turns to that page for it. */
static uint64_t first_event_of_page(uint64_t sequence)
{
    for (uint64_t count = 64;; count += 64) {
        pid_t pid = start_stopped(count);
        uint64_t first = UINT64_MAX;
        struct arena arena;

        open_arena_of(pid, &arena);
        for (uint32_t i = 0; i < arena.header->pages_used; i++)
            if (arena.pool.pages[i].trailer.kind == RING_EVENTS &&
                arena.pool.pages[i].trailer.sequence == sequence)
                first = arena.pool.pages[i].trailer.first_event;
        arena_close(&arena);
        kill_and_check(pid);
        if (first != UINT64_MAX)
            return first;
    }
}

static void kill_at_every_instruction(uint64_t number)
{
    unsigned steps = 0;

    do {
        pid_t pid = start_stopped(number);

        steps++;
        for (unsigned i = 0; i < steps; i++)
            step(pid);
        kill_and_check(pid);
    } while (finished[MAIN_THREAD] == number);
    print_message("killed at each of %u instructions of event %" PRIu64 "\n", steps, number);
    assert_true(steps > 30);
}

/*
 * A stopped process's arena is what a kill would leave. Reading it whenever an instruction has
 * changed it tries the same states as the above, in linear time.
 */
static void read_at_every_instruction(uint64_t number, uint64_t count)
{
    pid_t pid = start_stopped(number);
    uint64_t finished_before = number;
    unsigned steps = 0, states = 0;
    struct arena arena;

    open_arena_of(pid, &arena);

    char *before = calloc(1, arena.bytes);

    for (; finished[MAIN_THREAD] < number + count; step(pid), steps++) {
        size_t used =
            (size_t)((char *)&arena.pool.pages[arena.header->pages_used] - (char *)arena.header);

        if (finished_before == finished[MAIN_THREAD] && memcmp(before, arena.header, used) == 0)
            continue;
        finished_before = finished[MAIN_THREAD];
        memcpy(before, arena.header, used);
        check_arena(arena.path);
        states++;
    }
    print_message("%u states in %u instructions from event %" PRIu64 "\n", states, steps, number);
    assert_true(states > 3 * count);
    free(before);
    arena_close(&arena);
    kill_and_check(pid);
}

TEST(every_instruction_of_a_write)
{
    if (PATH_IS_SHORT) {
        kill_at_every_instruction(9);
        kill_at_every_instruction(10);
    }
    read_at_every_instruction(10, 5);
}

TEST(every_instruction_of_a_turn_that_overwrites)
{
    if (PATH_IS_SHORT)
        kill_at_every_instruction(first_event_of_page(6));
    read_at_every_instruction(first_event_of_page(6) - 1, 3);
}

TEST(every_instruction_of_a_turn_that_grows_the_ring)
{
    if (PATH_IS_SHORT && getenv("FLYREC_TEST_KILLS"))
        kill_at_every_instruction(first_event_of_page(3));
    read_at_every_instruction(first_event_of_page(3) - 1, 3);
}

TEST(every_instruction_of_the_first_events)
{
    read_at_every_instruction(0, 8);
}

TEST(every_instruction_of_an_event_that_is_larger_than_a_page)
{
    long_text_interval = 101;
    read_at_every_instruction(302, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_at_random_moments),
        cmocka_unit_test_setup(every_instruction_of_a_write, share_one_processor),
        cmocka_unit_test_setup(every_instruction_of_a_turn_that_overwrites, share_one_processor),
        cmocka_unit_test_setup(every_instruction_of_a_turn_that_grows_the_ring,
                               share_one_processor),
        cmocka_unit_test_setup(every_instruction_of_the_first_events, share_one_processor),
        cmocka_unit_test_setup(every_instruction_of_an_event_that_is_larger_than_a_page,
                               share_one_processor),
    };

    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + i % 26);
    finished = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!mkdtemp(folder))
        return 1;
    setenv("FLYREC_DIR", folder, 1);
    setenv("FLYREC_ARENA_SIZE", "2M", 1);
    return cmocka_run_group_tests(tests, NULL, NULL) || rmdir(folder);
}
