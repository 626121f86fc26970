// SPDX-License-Identifier: MIT
/* Trace points in a kernel, beside the same kernel without them, and with the device's printf. */
#include "bench.h"

#include <string.h>
#include <sys/stat.h>

#define ROUNDS 5
#define ITEMS 131072
#define LAUNCHES 21
#define WORK_PASSES "20"
#define STREAMED_LAUNCHES 3000
#define BUFFERED_LAUNCHES 100
#define TEXT(number) QUOTED(number)
#define QUOTED(number) #number

static const char kernel[] = BENCH_FOLDER "/kernel";

/* `mode` is NULL for a run without flyrec. Returns nanoseconds for each work-item. */
static double time_kernel(const char *mode, const char *form, const char *passes)
{
    const char *words[] = {flyrec,         "record",       "-q",
                           "-o",           trace,          "--mode",
                           mode,           "/usr/bin/env", "PAUSE_US=30000",
                           kernel,         form,           TEXT(ITEMS),
                           TEXT(LAUNCHES), passes,         NULL};

    unlink(trace);
    return run_words(words + (mode ? 0 : 7), false).numbers[0] / ITEMS;
}

/* Of the last trace. */
static double count_kept(double written)
{
    const char *words[] = {"/bin/sh", "-c",  "\"$0\" info --json \"$1\" | sed 's/.*\"lost\": *//'",
                           flyrec,    trace, NULL};

    return written - run_words(words, false).numbers[0];
}

/* What a point adds is less than such a kernel's noise, so these are ratios. */
static void measure_working_kernel(void)
{
    double bare[ROUNDS], off[ROUNDS], crit[ROUNDS], on[ROUNDS], printed[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        bare[i] = time_kernel(NULL, "bare", WORK_PASSES);
        off[i] = time_kernel(NULL, "point", WORK_PASSES) / bare[i];
        printed[i] = time_kernel(NULL, "printf", WORK_PASSES) / bare[i];
        crit[i] = time_kernel("CRIT", "point", WORK_PASSES) / bare[i];
        on[i] = time_kernel("TRACE", "point", WORK_PASSES) / bare[i];
    }
    printf(
        "working kernel   a work-item takes %.1f ns; compiled out %.2fx, CRIT %.2fx, TRACE %.2fx, "
        "printf %.2fx\n",
        median(bare), median(off), median(crit), median(on), median(printed));
}

static void measure_empty_kernel(void)
{
    const char *passes = "0";
    double bare[ROUNDS], off[ROUNDS], crit[ROUNDS], on[ROUNDS], printed[ROUNDS], cheaper[ROUNDS],
        kept[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        bare[i] = time_kernel(NULL, "bare", passes);
        off[i] = time_kernel(NULL, "point", passes) / bare[i];
        printed[i] = time_kernel(NULL, "printf", passes) - bare[i];
        crit[i] = time_kernel("CRIT", "point", passes) - bare[i];
        on[i] = time_kernel("TRACE", "point", passes) - bare[i];
        kept[i] = count_kept(ITEMS * LAUNCHES) / (ITEMS * LAUNCHES);
        cheaper[i] = printed[i] / on[i];
    }
    printf("kernel           a work-item takes %.2f ns; compiled out %.2fx; added by CRIT %.2f ns, "
           "by TRACE %.1f ns (%.0f%% kept),\n                 by printf %.0f ns = %.1f times that "
           "(required 10)\n",
           median(bare), median(off), median(crit), median(on), 100 * median(kept), median(printed),
           median(cheaper));
}

static void measure_flood(const char *sub_mode, const char *launches)
{
    const char *words[] = {"/bin/sh",    "-c",        "exec \"$@\" 2>/dev/null",
                           "sh",         flyrec,      "record",
                           "-q",         "-o",        trace,
                           "--sub-mode", sub_mode,    kernel,
                           "point",      TEXT(ITEMS), launches,
                           "0",          NULL};
    const double written = ITEMS * strtod(launches, NULL);
    double rates[ROUNDS], shares[ROUNDS], kept = 0;
    struct stat file = {0};

    for (int i = 0; i < ROUNDS; i++) {
        unlink(trace);

        double seconds = run_words(words, false).seconds;

        kept = count_kept(written);
        rates[i] = kept / seconds / 1e6;
        shares[i] = 100 * kept / written;
    }
    stat(trace, &file);
    printf("flood, %-9s %.1f million device events a second into the file (required 5); %.0f%% "
           "kept; %.1f bytes each\n",
           sub_mode, median(rates), median(shares), (double)file.st_size / kept);
}

void measure_device(void)
{
    measure_empty_kernel();
    measure_working_kernel();
    measure_flood("COMCH", TEXT(STREAMED_LAUNCHES));
    measure_flood("DBUF", TEXT(BUFFERED_LAUNCHES));
}
