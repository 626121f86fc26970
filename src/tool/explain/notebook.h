// SPDX-License-Identifier: MIT
/*
 * The launches that an explanation may need, each with its inputs and, if the stash had it, a case:
 * those that did not end or failed, the origins of NaNs, and the samples of each kernel.
 */
#pragma once

#include "tool/analysis/nan/flow.h"
#include "tool/explain/stashed_case.h"
#include "tool/explain/writers.h"
#include "tool/reader/reader.h"

#define NOT_KEPT_REASON \
    "its inputs were not kept: they were too large, or inside a graph or an operator"

struct noted_input {
    char *name;
    char *declaration, *value; /* both are safe for a terminal */
    int64_t memory;            /* OBJECT_NONE unless it is a buffer or an image */
    uint64_t bytes;
    size_t element_bytes; /* 0 if the type is not known */
    bool is_read;
    struct last_writer writer;
};

struct noted_launch {
    struct event *event;
    struct launch_event launch; /* points into `event` */
    uint64_t program;
    uint64_t device_ns;
    int64_t failure;   /* the status with which it ended on the device */
    bool is_bystander; /* another launch may have caused that */
    bool is_unfinished, is_origin, is_sample;
    bool is_spare;    /* a sample that the checker takes last */
    bool is_void;     /* it was refused, was cancelled or failed, and so is no sample */
    bool was_reached; /* its inputs had been read, so all before it in its queue had ended */
    bool never_began; /* its inputs had not been read */

    struct noted_input *inputs; /* one for each argument */
    size_t input_count;
    struct stash_slot *slot;  /* until the launch is saved, or has left the stash */
    struct stored_case *item; /* or NULL */
    char *path;               /* of the case's manifest */
};

/* A kernel of one program. */
struct noted_kernel {
    const char *name;
    uint64_t program, launches, samples;
    uint64_t longest_ns; /* on the device, of its launches that have ended */
};

#define REMEMBERED_LAUNCHES 4096

struct notebook {
    /* Set by the caller: */
    struct reader *reader;
    const struct drain *drain;
    const struct nan_flow *flow; /* gets each operation before the notebook does */
    struct capture *capture;
    struct stash_file *stash;

    struct map launches; /* by the command's id */
    struct map kernels;  /* by a hash of the name and the program */
    uint64_t launch_count;
    /* Launches that have ended, each at the remainder of its key. */
    struct ended_launch {
        uint64_t key; /* a hash of the kernel, the sizes and the numbers */
        uint64_t longest_ns;
    } * ended;

    struct last_writers writers;
    struct noted_launch **waiting; /* those that have a slot */
    size_t waiting_count;
    size_t unfinished, failed;
    bool has_cancellations; /* the program has failed a user event, and so commands, on purpose */
};

/* Takes each event as it comes. */
void notebook_add_event(struct notebook *notebook, const struct event *event);

void notebook_add_operation(struct notebook *notebook, const struct operation *operation);

/* Saves the launches that the stash has kept, and frees their slots. Call it often. */
void notebook_keep_up(struct notebook *notebook);

/* Saves a launch that is still running. Call it before its operation has been added. */
struct noted_launch *notebook_add_running(struct notebook *notebook, const struct event *event);

/* The longest that the event's kernel has taken so far. */
uint64_t notebook_longest_ns(const struct notebook *notebook, const struct event *launch);

/* Whether a launch of that kernel with the same sizes and numbers has ended, and in what time. */
bool notebook_has_seen_end(const struct notebook *notebook, const struct launch_event *launch,
                           uint64_t *longest_ns);

/* After the last operation: saves what is left in the stash. */
void notebook_finish(struct notebook *notebook, bool wants_samples);

/* The launch in which that value was seen, or NULL. */
struct noted_launch *notebook_find(const struct notebook *notebook, const struct sighting *value);

/* All of them in the order of the run, on the heap; there are `launches.count`. */
struct noted_launch **notebook_sorted(const struct notebook *notebook);

struct noted_kernel *notebook_kernel_of(const struct notebook *notebook,
                                        const struct noted_launch *noted);

/* Removes its case from the disk, if it has one. */
void notebook_drop_case(struct notebook *notebook, struct noted_launch *noted);

/* Removes all cases from the disk but that of `kept`, which may be NULL. */
void notebook_keep_only(struct notebook *notebook, const struct noted_launch *kept);

/* Hands the remaining cases over to the case store. */
void notebook_close_cases(struct notebook *notebook);

void notebook_free(struct notebook *notebook);
