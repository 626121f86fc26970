// SPDX-License-Identifier: MIT
/* The OpenCL tracer on loops that do nothing but call the runtime. */
#include "rounds.h"

#define LAUNCHES 1000000
#define CONTROL_LAUNCHES 200000
#define LIVE_LAUNCHES 100000
#define ARGUMENT_CALLS 20000000
#define PEER_ARGUMENT_CALLS 200000
#define EVENTS_PER_LAUNCH 10
#define IDLE_SECONDS 5

static const char workload[] = BENCH_FOLDER "/workload";

void prepare_opencl(void)
{
    struct contender table[] = {{.program = WORDS(workload, "launch", "1")}, {RECORD("-q")}};

    run_rounds(table, LENGTH(table), 1);
}

/*
 * A thread that launches more slowly makes the runtime's workers sleep and wake more often,
 * whatever delays it. The control shows how much of the cost is of that kind.
 */
static void measure_control(double added_ns)
{
    char spin[32], name[64];
    struct contender table[] = {
        {.name = "untraced", .program = WORDS(workload, "launch", TEXT(CONTROL_LAUNCHES))},
        {.name = "record", RECORD("-q")},
        {.name = name, .program = WORDS(workload, "launch", TEXT(CONTROL_LAUNCHES), spin)},
    };

    snprintf(spin, sizeof spin, "%.0f", added_ns > 0 ? added_ns : 0);
    snprintf(name, sizeof name, "spinning for %s ns", spin);
    run_rounds(table, LENGTH(table), 5);
    print_table("the control: 200,000 launches, each after a spin for as long as record added",
                table, LENGTH(table), "launch", CONTROL_LAUNCHES);
}

void measure_launch(void)
{
    enum {
        PLAIN,
        FLOOR,
        RECORDED,
        OLD
    };
    struct contender table[] = {
        [PLAIN] = {.name = "untraced", .program = WORDS(workload, "launch", TEXT(LAUNCHES))},
        [FLOOR] = {.name = "floor: its own times",
                   .program = WORDS(workload, "profiled", TEXT(LAUNCHES))},
        [RECORDED] = {.name = "record", RECORD("-q"), .check = NOTHING_LOST},
        [OLD] = {.name = "0.1.0", BASELINE("record", "-q", "-o", trace), .most_rounds = 5},
        {.name = "Intel's layer", PEER_TIMELINE, .most_rounds = 3},
    };

    run_rounds(table, LENGTH(table), 9);
    print_table("a million launches", table, LENGTH(table), "launch", LAUNCHES);
    print_figure("record: floor +",
                 over(minus(table[RECORDED].seconds, table[FLOOR].seconds), table[PLAIN].seconds),
                 "", "required 0.20, aim 0.08");
    print_figure("0.1.0: floor +",
                 over(minus(table[OLD].seconds, table[FLOOR].seconds), table[PLAIN].seconds), "",
                 NULL);
    print_figure("the file:", scaled(table[RECORDED].bytes, 1.0 / LAUNCHES), " bytes a launch",
                 "required 60, aim 30");
    measure_control(middle(minus(table[RECORDED].seconds, table[PLAIN].seconds)) * 1e9 / LAUNCHES);
}

void measure_live(void)
{
    enum {
        PLAIN,
        FLOOR,
        LIVE
    };
    struct contender table[] = {
        [PLAIN] = {.name = "untraced", .program = WORDS(workload, "launch", TEXT(LIVE_LAUNCHES))},
        [FLOOR] = {.name = "floor: its own times",
                   .program = WORDS(workload, "profiled", TEXT(LIVE_LAUNCHES))},
        [LIVE] = {.name = "live", .tool = WORDS(flyrec, "-o", trace)},
        {.name = "record --nan", RECORD("-q", "--nan"), .most_rounds = 5},
        {.name = "record --hash", RECORD("-q", "--hash"), .most_rounds = 5},
        {.name = "0.1.0, live", BASELINE("-o", trace), .most_rounds = 5},
        {.name = "Intel's layer, as text",
         PEER("CLI_CallLogging=1", "CLI_DevicePerformanceTimeLogging=1"),
         .most_rounds = 3},
    };

    run_rounds(table, LENGTH(table), 9);
    print_table("100,000 launches with their values", table, LENGTH(table), "launch",
                LIVE_LAUNCHES);
    print_figure("the live view:", over(table[LIVE].seconds, table[PLAIN].seconds), "x",
                 "required 2.2, aim 1.7");
}

/* It would take minutes for as many calls as flyrec is given. */
static void measure_argument_in_peer(void)
{
    struct contender table[] = {
        {.name = "untraced", .program = WORDS(workload, "argument", TEXT(PEER_ARGUMENT_CALLS))},
        {.name = "Intel's layer", PEER("CLI_CallLogging=1")},
        {.name = "the same, flushed", PEER("CLI_CallLogging=1", "CLI_FlushFiles=1")},
    };

    run_rounds(table, LENGTH(table), 3);
    print_table("200,000 clSetKernelArg", table, LENGTH(table), "call", PEER_ARGUMENT_CALLS);
}

void measure_argument(void)
{
    enum {
        PLAIN,
        RECORDED,
        OLD,
        CLOCK
    };
    struct contender table[] = {
        [PLAIN] = {.name = "untraced",
                   .program = WORDS(workload, "argument", TEXT(ARGUMENT_CALLS))},
        [RECORDED] = {.name = "record", RECORD("-q"), .check = NOTHING_LOST},
        [OLD] = {.name = "0.1.0", BASELINE("record", "-q", "-o", trace), .most_rounds = 5},
        [CLOCK] = {.program = WORDS(workload, "clock", "5000000")},
    };

    run_rounds(table, LENGTH(table), 7);

    struct series clock = table[CLOCK].printed[0];
    struct series seconds_of_reads = scaled(clock, ARGUMENT_CALLS / 1e9);

    print_table("20 million clSetKernelArg", table, LENGTH(table), "call", ARGUMENT_CALLS);
    print_figure("a clock read:", clock, " ns", NULL);
    print_figure("record adds",
                 over(minus(table[RECORDED].seconds, table[PLAIN].seconds), seconds_of_reads),
                 " clock reads", "required 2.5, aim 1.5");
    print_figure("0.1.0 adds",
                 over(minus(table[OLD].seconds, table[PLAIN].seconds), seconds_of_reads),
                 " clock reads", NULL);
    if (peer)
        measure_argument_in_peer();
}

void measure_sched(void)
{
    struct contender table[] = {{RECORD("-q"), .program = WORDS(workload, "launch", "50000")},
                                {RECORD("-q", "--sched")}};

    run_rounds(table, LENGTH(table), 41);
    print_figure("--sched         ", over(table[1].printed[0], table[0].printed[0]),
                 "x of the recorded loop", "required 1.02");
}

void measure_queues(void)
{
    struct contender table[] = {{.program = WORDS(workload, "read", "5000")}, {RECORD("-q")}};

    run_rounds(table, LENGTH(table), 21);
    printf("blocking read    beside 10,000 waiting queues: untraced %.0f ns; recorded %.2fx "
           "(required 3)\n",
           middle(table[0].printed[0]), middle(over(table[1].printed[0], table[0].printed[0])));
}

static struct outcome sample_collector(const char *loop, int count)
{
    char number[16];

    snprintf(number, sizeof number, "%d", count);
    unlink(trace);
    return run_words(WORDS(flyrec, "record", "-q", "-o", trace, workload, loop, number), true);
}

void measure_memory(void)
{
    for (int millions = 1; millions <= 10; millions *= 10) {
        struct outcome collector =
            sample_collector("launch", millions * 1000000 / EVENTS_PER_LAUNCH);

        printf("%2d M events      collector %.1f MB", millions, collector.own_megabytes);
        for (int i = 0; i < 3; i++) {
            const char *words[] = {flyrec, i < 2 ? "report" : "stat", trace,
                                   i == 1 ? "--json" : NULL, NULL};
            struct outcome reader = run_words(words, true);

            printf("; %s%s %.1f MB, %.1f M/s", words[1], words[3] ? " --json" : "",
                   reader.own_megabytes, millions / reader.seconds);
        }
        printf(" (required: flat, under 64 MB)\n");
    }
}

void measure_idle(void)
{
    double brief = sample_collector("idle", 1).cpu_seconds;
    double idle = sample_collector("idle", IDLE_SECONDS * 1000000).cpu_seconds;

    printf("idle collector   %.1f ms of CPU in a run of %d s; %.1f ms in one that ends at once\n",
           idle * 1e3, IDLE_SECONDS, brief * 1e3);
}
