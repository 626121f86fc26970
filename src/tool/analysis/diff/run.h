// SPDX-License-Identifier: MIT
/* One of the two runs that are compared: its launches, and what else it did to their memory. */
#pragma once

#include "shared/events/extents.h"
#include "tool/analysis/diff/records.h"
#include "tool/reader/arguments.h"
#include "tool/reader/sites.h"

/* An argument's memory at one moment. */
struct run_contents {
    uint64_t digest, masked;
    uint64_t array; /* see struct digest_part */
    uint8_t flags;  /* enum digest_flags */
    uint8_t result; /* enum snapshot_result */
    bool present;
    bool may_be_undefined; /* a tensor, of which nothing says which elements were written */
    bool is_unseen;        /* and no operator wrote any, so that other code may have written all */
    bool clean;            /* every byte that is not zero is known to have been written */
};

struct run_argument {
    const char *name;
    uint32_t index; /* beyond the last argument for memory reached through pointers */
    enum argument_kind kind;
    struct element element;
    bool writable, readable; /* by the kernel; true unless that is ruled out */
    bool is_updated;         /* the source shows that the kernel both reads and writes it */
    bool has_padding;        /* its type has padding, which digests leave out */
    bool is_text;            /* `value` is a string that was passed by value */
    bool is_exposed;         /* the host may see the memory without a transfer */
    struct struct_layout layout;
    struct span value;      /* its bytes without addresses, or an object's description */
    uint64_t bytes, offset; /* of memory; the offset is a pointer's, in its allocation */
    uint64_t memory;        /* from run_memory(): the underlying allocation, or 0 if unknown */
    uint64_t view_offset;   /* in that allocation */
    struct run_contents at[2];
    /* From the digest after the launch, whose event describes them: */
    struct extent changed, clean;
    uint32_t zeroed;
    bool was_output; /* an earlier launch may have written its allocation */
    /* If it is one of several arrays in its allocation; see struct digest_part. Otherwise zero. */
    uint8_t part_flags;
    struct extent part, array;
    uint64_t changes;
    const void *origin; /* for compare_captured(): the entry in the case folder */
};

struct run_launch {
    const char *kernel;
    const char *forward; /* for an operator in a backward pass, the forward operator; or NULL */
    uint64_t number;
    uint64_t lane;    /* process, queue and thread */
    uint64_t program; /* a hash of its code */
    uint32_t site;
    bool from_source; /* the program was not a binary */
    bool out_of_order, finished;
    bool is_operator;       /* of a framework; it has no grid */
    bool draws;             /* random numbers, from a generator that is not among its arguments */
    bool may_reach_further; /* an input has pointers to memory that was not compared */
    struct grid grid;
    size_t count;
    struct run_argument *arguments;
};

struct run_range {
    uint64_t memory; /* from run_memory(); 0 for the host's */
    uint64_t start, end;
};

/* A transfer, a fill, a map or a release. */
struct run_transfer {
    uint64_t position; /* the number of launches before it */
    struct run_range source, target;
    uint64_t hash; /* of what the host got or sent, or 0 */
    uint32_t site;
    bool has_gaps; /* it leaves some bytes of `target` as they are */
    bool is_fill;
    bool is_release; /* of `target` */
};

/* Launches and transfers are in the order of their calls. All zero is empty. */
struct compared_run {
    struct records launches, transfers;
    struct map revised;        /* by index: launches that replace those in `launches` */
    bool *left_out;            /* for each launch, from runs_keep_overlap(); or NULL */
    struct settings selection; /* under which it was recorded */
    struct sites *sites;       /* of a trace; or NULL */
    struct map case_sites;     /* of a capture, by a launch's `site` */
    char **devices;            /* sorted, each with its driver */
    size_t device_count;
    bool lacks_results;    /* those of some launch were not read, as in a graph or a large heap */
    bool begins_anywhere;  /* -p came to it as it ran, so its launches need not be the other's */
    bool lacks_start;      /* only its newest launches were kept */
    bool has_batches;      /* a graph or a command buffer ran, whose transfers may not be shown */
    bool has_all_commands; /* none was left out by a selection, or lost */
    /* The launches' arguments and the transfers show every use of memory that is not exposed. */
    bool shows_all_uses;
};

static inline uint64_t run_lane(uint64_t process, uint64_t queue, uint64_t thread)
{
    return hash_number(hash_number(hash_number(HASH_START, process), queue), thread);
}

/* Identifies an allocation. It is never 0. */
static inline uint64_t run_memory(uint64_t process, uint64_t number)
{
    return (process << 40 ^ number) | 1ull << 63;
}

/* What the argument's digests cover. For a pointer, that is its part, or its whole allocation. */
static inline struct run_range run_argument_range(const struct run_argument *argument)
{
    if (argument->part.end)
        return (struct run_range){
            .memory = argument->memory, .start = argument->part.start, .end = argument->part.end};
    return (struct run_range){.memory = argument->memory,
                              .start = argument->view_offset,
                              .end = argument->view_offset + argument->offset + argument->bytes};
}

/* The part of its range that is probably its own. */
static inline struct run_range run_argument_array(const struct run_argument *argument)
{
    return argument->part.end ? (struct run_range){.memory = argument->memory,
                                                   .start = argument->array.start,
                                                   .end = argument->array.end}
                              : run_argument_range(argument);
}

/* Whether the launch is known to have changed nothing outside that. */
static inline bool run_argument_kept_to_array(const struct run_argument *argument)
{
    return (argument->part_flags & (PART_HAS_CHANGES | PART_CHANGED_OUTSIDE)) == PART_HAS_CHANGES;
}

static inline bool run_argument_was_read_twice(const struct run_argument *argument)
{
    return argument->at[0].present && argument->at[0].result == SNAPSHOT_TAKEN &&
           argument->at[1].present && argument->at[1].result == SNAPSHOT_TAKEN;
}

static inline bool run_argument_was_changed(const struct run_argument *argument)
{
    return run_argument_was_read_twice(argument) &&
           argument->at[0].digest != argument->at[1].digest;
}

/* These copy the launch, its arguments and their values. Names and layouts must outlive the run. */
void run_add_launch(struct compared_run *run, const struct run_launch *launch);
void run_revise_launch(struct compared_run *run, size_t index, const struct run_launch *launch);

/* For a launch that was put together on the heap: frees its arguments and their values. */
void run_launch_free_parts(struct run_launch *launch);

/* A copy in one block on the heap. */
struct run_launch *run_load_launch(struct compared_run *run, size_t index);

/* Quicker, but without `arguments`, and valid only until the run's next launch is looked at. */
const struct run_launch *run_peek_launch(struct compared_run *run, size_t index);

static inline bool run_keeps(const struct compared_run *run, size_t index)
{
    return !run->left_out || !run->left_out[index];
}

/* NULL if it is not known. */
const struct site *run_site(const struct compared_run *run, uint32_t id);

void run_add_device(struct compared_run *run, const char *name, const char *platform,
                    const char *driver);

/* False if either run does not name its devices. */
bool runs_differ_in_devices(const struct compared_run runs[static 2]);

/*
 * Leaves out of each run the launches that the other could not have recorded, and counts them in
 * `removed`. Those are launches that the other run lacks, and that it deselected, or skipped on its
 * way to a later launch of the kernel, or overwrote along with its beginning.
 */
void runs_keep_overlap(struct compared_run runs[static 2], size_t removed[static 2]);

void run_free(struct compared_run *run);
