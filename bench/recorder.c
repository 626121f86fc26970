// SPDX-License-Identifier: MIT
/* libflyrec's trace points, beside the bare clock and LTTng-UST. */
#include "bench.h"

#include <sys/stat.h>

#define ROUNDS 11
#define STREAM_ROUNDS 5
#define STREAMED 20000000
#define TEXT(number) TEXT_OF(number)
#define TEXT_OF(number) #number

/* The lines that `points` prints. */
enum {
    POINT_NS,
    CLOCK_NS,
    COUNTER_NS,
};

/* Those that `lttng.sh stream` adds. */
enum {
    LTTNG_NS = POINT_NS + 1,
    LTTNG_BYTES,
    LTTNG_EVENTS,
};

static const char points[] = BENCH_FOLDER "/points";
static const char lttng_points[] = BENCH_FOLDER "/lttng_points";
static const char lttng[] = BENCH_SOURCE "/lttng.sh";

static void compare(const char *title, const char *setting, const char *loop, const char *session,
                    const char *threads, const char *target)
{
    const char *ours[] = {"/usr/bin/env", setting, points, loop, threads, NULL};
    const char *theirs[] = {lttng, session, lttng_points, loop, threads, NULL};
    double point[ROUNDS], clock[ROUNDS], counter[ROUNDS], ratio[ROUNDS], peer[ROUNDS] = {0};

    for (int i = 0; i < ROUNDS; i++) {
        struct outcome outcome = run_words(ours, false);

        point[i] = outcome.numbers[POINT_NS];
        clock[i] = outcome.numbers[CLOCK_NS];
        counter[i] = outcome.numbers[COUNTER_NS];
        ratio[i] = point[i] / clock[i];
        if (session)
            peer[i] = run_words(theirs, false).numbers[POINT_NS];
    }
    printf("%-19s %5.2f ns = %.2f clock_gettime calls of %.1f ns (%s); bare counter %.1f ns", title,
           median(point), median(ratio), median(clock), target, median(counter));
    if (session)
        printf("; LTTng %.2f ns", median(peer));
    putchar('\n');
}

void measure_event(void)
{
    const char *ordered = "FLYREC_CLOCK=ordered", *target = "required 1.2, aim 1.0";

    compare("ordered, 1 thread", ordered, "numbers", "snapshot", "1", target);
    compare("ordered, 2 threads", ordered, "numbers", "snapshot", "2", target);
    compare("fast clock", "FLYREC_CLOCK=fast", "numbers", NULL, "1", "required 0.6, aim 0.42");
    compare("disabled", "FLYREC_LEVEL=off", "numbers", "none", "1", "required 1 ns");
    compare("string and double", ordered, "mixed", "snapshot", "1", "no target");
}

/* Fails unless the trace has every event. */
static void count_back(void)
{
    const char *script = "\"$0\" stat --json \"$1\" | grep '\"lost\": 0,' | "
                         "grep -q '\"count\": " TEXT(STREAMED) "}'";

    run_words((const char *[]){"/bin/sh", "-c", script, flyrec, trace, NULL}, false);
}

void measure_stream(void)
{
    const char *ours[] = {flyrec, "record", "-q",           "-o", trace,
                          points, "stream", TEXT(STREAMED), NULL};
    const char *theirs[] = {lttng, "stream", lttng_points, "stream", TEXT(STREAMED), NULL};
    double rate[STREAM_ROUNDS], peer_rate[STREAM_ROUNDS], ratio[STREAM_ROUNDS];
    double bytes[STREAM_ROUNDS], peer_bytes[STREAM_ROUNDS], inside[STREAM_ROUNDS];
    struct stat file;

    for (int i = 0; i < STREAM_ROUNDS; i++) {
        unlink(trace);
        struct outcome own = run_words(ours, false);

        rate[i] = STREAMED / own.seconds / 1e6;
        bytes[i] = stat(trace, &file) == 0 ? (double)file.st_size / STREAMED : -1;
        count_back();

        struct outcome peer = run_words(theirs, false);

        if (peer.numbers[LTTNG_EVENTS] != STREAMED)
            printf("LTTng's trace has %.0f events of %d\n", peer.numbers[LTTNG_EVENTS], STREAMED);
        peer_rate[i] = STREAMED / peer.numbers[LTTNG_NS] * 1e3;
        peer_bytes[i] = peer.numbers[LTTNG_BYTES] / STREAMED;
        ratio[i] = rate[i] / peer_rate[i];
        inside[i] = peer.numbers[POINT_NS] / own.numbers[POINT_NS];
    }
    printf("streaming           %.1f M/s = %.2fx LTTng's %.1f M/s (required 1.2, aim 2); inside "
           "the program, %.2fx\n",
           median(rate), median(ratio), median(peer_rate), median(inside));
    printf("on disk             %.2f bytes an event (required 13, aim 6); LTTng %.1f\n",
           median(bytes), median(peer_bytes));
}
