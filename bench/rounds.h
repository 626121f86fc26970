// SPDX-License-Identifier: MIT
/*
 * Compares ways to run one workload. A shared machine's speed changes from minute to minute, so the
 * contenders take turns, and a figure is worked out for each round before the median is taken.
 */
#pragma once

#include "bench.h"

#define MAX_ROUNDS 41

/* A value for each round. */
struct series {
    size_t count;
    double at[MAX_ROUNDS];
};

struct contender {
    const char *name;           /* without one, print_table() leaves it out */
    const char *const *tool;    /* the words that go before the program's, or NULL */
    const char *const *program; /* NULL for the table's first */
    const char *const *check;   /* a command that must succeed after its first run, or NULL */
    size_t most_rounds;         /* for one that is slow; 0 sets no limit */
    bool is_absent;
    bool times_itself; /* the second number that it prints is its time, in nanoseconds */

    /* Of the whole command, with all its processes. `bytes` is what it left in `trace`. */
    struct series seconds, cpu_seconds, switches, bytes;
    struct series printed[MAX_NUMBERS];
};

/* No comparison has more rounds than this. */
extern size_t round_limit;

/*
 * Each round begins one contender further on. `trace` is removed before each run. What a contender
 * writes to standard error is shown only if it fails, which ends the benchmark.
 */
void run_rounds(struct contender *table, size_t count, size_t rounds);

void remove_trace(void);

/* Prints each beside the first. The workload has `units` of what `unit` names; that may be NULL. */
void print_table(const char *title, const struct contender *table, size_t count, const char *unit,
                 double units);

/* Prints a figure with its quartiles, unless it has no rounds. `after` follows the median. */
void print_figure(const char *before, struct series figure, const char *after, const char *target);

/* These work round by round, on the rounds that both have. */
struct series over(struct series dividend, struct series divisor);
struct series minus(struct series minuend, struct series subtrahend);

struct series scaled(struct series series, double factor);

/* The median, or 0 without any rounds. */
double middle(struct series series);

/* The members of the usual contenders, each of which writes to `trace`. */
#define RECORD(...) .tool = WORDS(flyrec, "record", "-o", trace, __VA_ARGS__)
#define BASELINE(...) .tool = WORDS(baseline, __VA_ARGS__), .is_absent = !exists(baseline)
#define PEER(...)                                                                    \
    .tool = WORDS("env", peer_preload, peer_folder, "CLI_LogToFile=1", __VA_ARGS__), \
    .is_absent = !peer
#define PEER_TIMELINE PEER("CLI_ChromeCallLogging=1", "CLI_ChromePerformanceTiming=1")

/* A `check` that the trace has lost no event. */
#define NOTHING_LOST \
    WORDS("sh", "-c", "\"$0\" info --json \"$1\" | grep -Eq '\"lost\": 0[,}]'", flyrec, trace)
