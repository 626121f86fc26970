// SPDX-License-Identifier: MIT
/*
 * `cuda_conformance table` asks a driver what flyrec and the test double assume of it, and prints
 * a row for each question. double.txt has the double's answers. Those in ns are measurements; all
 * others should be the same on a real driver.
 */
#pragma once

#include "../programs/cuda_scenario.h"

#define GRANULE (2u << 20)
#define WIDE_BYTES 4096

/* The question is printed first, so that it is in the table even if it gets no answer. */
#define ROW(question, ...) (ask(question), ANSWER(__VA_ARGS__))
#define ANSWER(...) (printf(__VA_ARGS__), putchar('\n'), shared->is_asking = false)
#define STATUS_ROW(question, call) ROW(question, "%s", name_of(call))

/* Each group of questions is a process, and they share this. */
extern struct shared_by_groups {
    bool is_asking;
    CUdeviceptr allocated;
} * shared;

void ask(const char *question);
const char *name_of(CUresult status);

/* Makes these. A kernel's first launch may load it and so wait; that is over, and the events have
 * ended. */
void prepare(void);
extern CUfunction nothing, spin, store;
extern CUstream stream;
extern CUevent earlier, later, untimed;
extern int *flag, *stored; /* pinned */

/* Makes these too: a kernel with a parameter like NCCL's, and one that lets dependent launches
 * start. */
void prepare_with_ptx(void);
extern CUfunction wide, yielding_spin;
extern char wide_parameter[WIDE_BYTES];

CUevent new_event(unsigned flags);

/* With one thread, in `stream`. */
CUresult launch_one(CUfunction function, void **arguments, void **extra);
void launch_nothing(void);

/* The groups of streams.c, and then those of objects.c. */
void ask_about_queues(void);
void ask_about_waits(void);
void ask_about_events(void);
void ask_about_dependent_launches(void);
void ask_about_handles(void);
void ask_about_loading(void);
void ask_about_short_buffers(void);
void ask_about_captures(void);
void ask_about_hints(void);
void ask_about_hints_in_a_fresh_process(void);
void ask_about_faults(void);
