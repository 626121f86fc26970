// SPDX-License-Identifier: MIT
/* libflyrec's trace points, beside the bare clock and LTTng-UST. */
#include "rounds.h"

#define STREAMED 20000000
#define STRINGS 10000000

static const char points[] = BENCH_FOLDER "/points";
static const char baseline_points[] = BENCH_FOLDER "/baseline_points";
static const char lttng_points[] = BENCH_FOLDER "/lttng_points";
static const char lttng[] = BENCH_SOURCE "/lttng.sh";

#define LTTNG(session, ...)                                             \
    .program = WORDS(lttng, session, trace, lttng_points, __VA_ARGS__), \
    .is_absent = !exists(lttng_points)

static void compare(const char *title, const char *setting, const char *loop, const char *session,
                    const char *threads, const char *target)
{
    enum {
        POINT_NS,
        CLOCK_NS,
        COUNTER_NS
    };
    struct contender table[] = {{.program = WORDS("env", setting, points, loop, threads)},
                                {LTTNG(session, loop, threads)}};
    const struct series *own = table[0].printed;

    table[1].is_absent |= !session;
    run_rounds(table, LENGTH(table), 11);
    printf("%-19s %5.2f ns = %.2f clock_gettime calls of %.1f ns (%s); bare counter %.1f ns", title,
           middle(own[POINT_NS]), middle(over(own[POINT_NS], own[CLOCK_NS])), middle(own[CLOCK_NS]),
           target, middle(own[COUNTER_NS]));
    if (!table[1].is_absent)
        printf("; LTTng %.2f ns", middle(table[1].printed[POINT_NS]));
    putchar('\n');
}

void measure_event(void)
{
    const char *ordered = "FLYREC_CLOCK=ordered", *target = "required 1.2, aim 1.0";

    compare("ordered, 1 thread", ordered, "numbers", "snapshot", "1", target);
    compare("ordered, 2 threads", ordered, "numbers", "snapshot", "2", target);
    compare("fast clock", "FLYREC_CLOCK=fast", "numbers", NULL, "1", "required 0.6, aim 0.42");
    compare("disabled", "FLYREC_LEVEL=off", "numbers", "none", "1", "required 1 ns");
    compare("string and double", ordered, "mixed", "snapshot", "1", "required 1.8, aim 1.4");
}

void measure_string(void)
{
    struct contender table[] = {
        {.name = "floor: clock reads", .program = WORDS(points, "clock", TEXT(STRINGS))},
        {.name = "libflyrec", .program = WORDS(points, "strings", TEXT(STRINGS))},
        {.name = "0.1.0",
         .program = WORDS(baseline_points, "strings", TEXT(STRINGS)),
         .is_absent = !exists(baseline_points)},
        {.name = "LTTng",
         LTTNG("snapshot", "strings", TEXT(STRINGS)),
         .times_itself = true,
         .most_rounds = 3},
    };

    run_rounds(table, LENGTH(table), 9);
    print_table("10 million trace points with a string and a double, into a ring", table,
                LENGTH(table), "event", STRINGS);
    print_figure("a point takes", over(table[1].seconds, table[0].seconds), " clock reads",
                 "required 1.8, aim 1.4");
}

void measure_stream(void)
{
    enum {
        RING,
        RECORDED,
        OLD,
        THEIRS
    };
    static const char ours_has_all[] = "\"$0\" stat --json \"$1\" | grep '\"lost\": 0,' | "
                                       "grep -q '\"count\": " TEXT(STREAMED) "}'";
    static const char theirs_has_all[] = "babeltrace2 \"$0\" -c sink.utils.counter -p step=+0 | "
                                         "grep -q ' " TEXT(STREAMED) " Event messages'";
    struct contender table[] = {
        [RING] = {.name = "floor: into a ring", .program = WORDS(points, "stream", TEXT(STREAMED))},
        [RECORDED] = {.name = "record",
                      RECORD("-q"),
                      .check = WORDS("sh", "-c", ours_has_all, flyrec, trace)},
        [OLD] = {.name = "0.1.0",
                 .tool = WORDS(baseline, "record", "-q", "-o", trace),
                 .program = WORDS(baseline_points, "stream", TEXT(STREAMED)),
                 .is_absent = !exists(baseline_points)},
        [THEIRS] = {.name = "LTTng",
                    LTTNG("stream", "stream", TEXT(STREAMED)),
                    .times_itself = true,
                    .check = WORDS("sh", "-c", theirs_has_all, trace)},
    };

    run_rounds(table, LENGTH(table), 5);
    print_table("20 million trace points, into a file", table, LENGTH(table), "event", STREAMED);
    print_figure("record:", over(table[THEIRS].seconds, table[RECORDED].seconds),
                 " times as fast as LTTng", "required 2, aim 3");
    print_figure("0.1.0:", over(table[THEIRS].seconds, table[OLD].seconds),
                 " times as fast as LTTng", NULL);
    print_figure("the file:", scaled(table[RECORDED].bytes, 1.0 / STREAMED), " bytes an event",
                 "required 13, aim 6");
}
