// SPDX-License-Identifier: MIT
/* Reading and writing trace.dat files, beside trace-cmd and the bare file system. */
#include "bench.h"

#define ROUNDS 5
#define MOST_PEER_STREAMS 256
#define COMPARED "2000000" /* events in the files that trace-cmd reads too */
#define COMPARED_MILLIONS 2.0

static const char maker[] = BENCH_FOLDER "/dat_maker";
static const char repeater[] = BENCH_FOLDER "/dat_repeater";
static const char kernel_trace[] = BENCH_SOURCE "/../tests/stored/kernel-7.dat";

#define RUN(sampled, ...) run_words((const char *[]){__VA_ARGS__, NULL}, sampled)

/* trace-cmd fails in silence. A call is two events, which flyrec prints on one line. */
static void count_lines(const char *word, const char *own_lines)
{
    const char *script = "test \"$(\"$0\" report \"$1\" | grep -c \"$2\")\" -ge $3 && "
                         "test \"$(trace-cmd report \"$1\" | grep -c \"$2\")\" -ge " COMPARED;

    RUN(false, "/bin/sh", "-c", script, flyrec, trace, word, own_lines);
}

static void compare_reports(const char *title, const char *word, const char *own_lines,
                            const char *target)
{
    double own[ROUNDS], theirs[ROUNDS], ratio[ROUNDS], bare[ROUNDS], json[ROUNDS];

    count_lines(word, own_lines);
    for (int i = 0; i < ROUNDS; i++) {
        own[i] = RUN(true, flyrec, "report", trace).seconds;
        theirs[i] = RUN(true, "/usr/bin/env", "trace-cmd", "report", trace).seconds;
        bare[i] = RUN(true, flyrec, "info", trace).seconds;
        json[i] = RUN(true, flyrec, "report", "--json", trace).seconds;
        ratio[i] = theirs[i] / own[i];
    }
    printf("%-19s %5.2f s = %.1fx as fast as trace-cmd's %.2f s (%s); decoding alone %.2f s; JSON "
           "%.2f s\n",
           title, median(own), median(ratio), median(theirs), target, median(bare), median(json));
}

static void record(const char *program, const char *loop, const char *count)
{
    unlink(trace);
    RUN(false, flyrec, "record", "-q", "-o", trace, program, loop, count);
}

void measure_report(void)
{
    const char *target = "required 10, aim 20";

    printf("report, of %.0f million events:\n", COMPARED_MILLIONS);
    record(BENCH_FOLDER "/points", "stream", COMPARED);
    compare_reports("trace points", "request", COMPARED, target);
    record(BENCH_FOLDER "/workload", "argument", "1000000");
    compare_reports("OpenCL calls", "clSetKernelArg", "1000000", target);
    /* A launch, with its three arguments set, is ten events. */
    record(BENCH_FOLDER "/workload", "launch", "200000");
    compare_reports("OpenCL launches", "add\\|cl[A-Z]\\|complete", "800000", target);
    RUN(false, maker, "zstd", trace, COMPARED, "2");
    compare_reports("the writer's events", "request", COMPARED, target);
    RUN(false, repeater, kernel_trace, trace, COMPARED);
    compare_reports("a kernel's events", "\\[00[01]\\]", COMPARED, "required 1");
}

static void measure_writer(const char *compression, const char *target)
{
    double rate[ROUNDS], ratio[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        struct outcome outcome = RUN(false, maker, compression, trace, "10000000", "2");

        rate[i] = 10 / outcome.numbers[0];
        ratio[i] = outcome.numbers[0] / outcome.numbers[1];
    }
    printf("writer, %-11s %.1f M/s (%s) = %.1fx the time of writing its bytes plainly\n",
           compression, median(rate), target, median(ratio));
}

/* Its events are 81.5 ns apart on average, from 1 s on. */
static void measure_length(const char *events)
{
    double millions = strtod(events, NULL) / 1e6;
    struct outcome writing = RUN(true, maker, "zstd", trace, events, "2");
    struct outcome whole = RUN(true, flyrec, "report", trace);
    double last[ROUNDS];
    char from[32];

    snprintf(from, sizeof from, "%.6f", 1 + millions * 0.0815 * 0.999);
    for (int i = 0; i < ROUNDS; i++)
        last[i] = RUN(false, flyrec, "report", "--from", from, trace).seconds;
    printf(
        "%3.0f million events  report %.1f MB, writer %.1f MB (required flat); the last thousandth "
        "takes %.1f ms = 1/%.0f of all\n",
        millions, whole.own_megabytes, writing.own_megabytes, 1e3 * median(last),
        whole.seconds / median(last));
}

static void measure_kernel_memory(void)
{
    double megabytes[2];

    for (int i = 0; i < 2; i++) {
        RUN(false, repeater, kernel_trace, trace, i ? "10000000" : "1000000");
        megabytes[i] = RUN(true, flyrec, "report", trace).own_megabytes;
    }
    printf("a kernel's events   report %.1f MB for 1 million, %.1f MB for 10 million (required "
           "flat)\n",
           megabytes[0], megabytes[1]);
}

static void measure_streams(void)
{
    static const char *const counts[] = {"2", "16", "256", "4096"};
    double first = 0;

    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        double writing[ROUNDS], own[ROUNDS], megabytes = 0;

        for (int round = 0; round < ROUNDS; round++) {
            writing[round] = RUN(false, maker, "zstd", trace, COMPARED, counts[i]).numbers[0];

            struct outcome outcome = RUN(true, flyrec, "report", trace);

            own[round] = outcome.seconds;
            megabytes = outcome.own_megabytes;
        }
        first = i ? first : median(own);
        printf("%4s streams        report %.2f s = %.1fx that of 2, in %.0f MB; writer %.2f s",
               counts[i], median(own), median(own) / first, megabytes, median(writing));
        /* It looks at every stream for each event, and would take minutes. */
        if (strtol(counts[i], NULL, 10) <= MOST_PEER_STREAMS)
            printf("; trace-cmd %.2f s",
                   RUN(true, "/usr/bin/env", "trace-cmd", "report", trace).seconds);
        putchar('\n');
    }
}

void measure_tracedat(void)
{
    measure_writer("none", "required 20");
    measure_writer("zstd", "no target");
    measure_length("1000000");
    measure_length("100000000");
    measure_kernel_memory();
    measure_streams();
}
