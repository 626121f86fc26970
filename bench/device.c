// SPDX-License-Identifier: MIT
/* Trace points in a kernel, beside the same kernel without them, and with the device's printf. */
#include "rounds.h"

#include <string.h>
#include <sys/stat.h>

#define ROUNDS 5
#define ITEMS 131072
#define LAUNCHES 21
#define WORK_PASSES "20"
#define STREAMED_LAUNCHES 3000
#define BUFFERED_LAUNCHES 100

static const char kernel[] = BENCH_FOLDER "/kernel";

/* Of the last trace. */
static double count_kept(double written)
{
    const char *words[] = {"/bin/sh", "-c",  "\"$0\" info --json \"$1\" | sed 's/.*\"lost\": *//'",
                           flyrec,    trace, NULL};

    return written - run_words(words, false).numbers[0];
}

enum form {
    BARE,
    COMPILED_OUT,
    PRINTED,
    CRIT,
    TRACE,
    FORMS
};

#define KERNEL(form, passes) \
    WORDS("env", "PAUSE_US=30000", kernel, form, TEXT(ITEMS), TEXT(LAUNCHES), passes)

/* Gives the nanoseconds for each work-item. */
static void time_forms(const char *passes, struct series times[static FORMS])
{
    const char *const *point = KERNEL("point", passes);
    struct contender table[] = {
        [BARE] = {.program = KERNEL("bare", passes)},
        [COMPILED_OUT] = {.program = point},
        [PRINTED] = {.program = KERNEL("printf", passes)},
        [CRIT] = {RECORD("-q", "--mode", "CRIT"), .program = point},
        [TRACE] = {RECORD("-q", "--mode", "TRACE"), .program = point},
    };

    run_rounds(table, FORMS, ROUNDS);
    for (size_t i = 0; i < FORMS; i++)
        times[i] = scaled(table[i].printed[0], 1.0 / ITEMS);
}

/* What a point adds is less than such a kernel's noise, so these are ratios. */
static void measure_working_kernel(void)
{
    struct series ns[FORMS];

    time_forms(WORK_PASSES, ns);
    printf(
        "working kernel   a work-item takes %.1f ns; compiled out %.2fx, CRIT %.2fx, TRACE %.2fx, "
        "printf %.2fx\n",
        middle(ns[BARE]), middle(over(ns[COMPILED_OUT], ns[BARE])),
        middle(over(ns[CRIT], ns[BARE])), middle(over(ns[TRACE], ns[BARE])),
        middle(over(ns[PRINTED], ns[BARE])));
}

static void measure_empty_kernel(void)
{
    struct series ns[FORMS];

    time_forms("0", ns);
    run_quietly(WORDS(flyrec, "record", "-q", "-o", trace, "--mode", "TRACE", "env",
                      "PAUSE_US=30000", kernel, "point", TEXT(ITEMS), TEXT(LAUNCHES), "0"));

    struct series traced = minus(ns[TRACE], ns[BARE]), printed = minus(ns[PRINTED], ns[BARE]);

    printf("kernel           a work-item takes %.2f ns; compiled out %.2fx; added by CRIT %.2f ns, "
           "by TRACE %.1f ns (%.0f%% kept),\n                 by printf %.0f ns = %.1f times that "
           "(required 10)\n",
           middle(ns[BARE]), middle(over(ns[COMPILED_OUT], ns[BARE])),
           middle(minus(ns[CRIT], ns[BARE])), middle(traced),
           100 * count_kept(ITEMS * LAUNCHES) / (ITEMS * LAUNCHES), middle(printed),
           middle(over(printed, traced)));
}

static void measure_flood(const char *sub_mode, const char *launches)
{
    const char *const *words = WORDS(flyrec, "record", "-q", "-o", trace, "--sub-mode", sub_mode,
                                     kernel, "point", TEXT(ITEMS), launches, "0");
    const double written = ITEMS * strtod(launches, NULL);
    double rates[ROUNDS], shares[ROUNDS], kept = 0;
    struct stat file = {0};

    for (int i = 0; i < ROUNDS; i++) {
        unlink(trace);

        double seconds = run_quietly(words).seconds;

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
