// SPDX-License-Identifier: MIT
/*
 * Copies all the buffers of a snapshot with one command, on a device whose buffers lie in host
 * memory (QUIRK_KEEPS_ADDRESSES). There a command costs far more than copying a small buffer.
 *
 * That command, a gather, is a native kernel. The snapshot before the queue's next command needs no
 * command at all: it joins the gather after the last one, or is copied at once if that has run.
 * That is the place in the queue where its reads would be, provided that flyrec has seen every
 * command. Where it may have missed one, each snapshot has a gather of its own. No contents are
 * carried over from an earlier copy.
 *
 * A buffer's address is learnt from a native kernel too, once the buffer has been read a few times.
 */
#pragma once

#include "inproc/tracer/opencl/copies.h"

#include <pthread.h>

/* A queue's state. All zero is valid. */
struct queue_gathers {
    /* Under the queue's `chaining` lock: */
    bool is_examined;
    cl_context context;    /* NULL if the queue cannot gather */
    bool ends_with_gather; /* no command has been queued after its last gather */
    uint32_t changes;      /* `session_changes` then; other settings may leave commands unnoted */

    bool has_unchained; /* a command was queued without that lock; atomic */

    pthread_mutex_t lock;
    struct snapshot *pending; /* that of the last gather, until it has run or failed */
    bool has_run;
};

enum gather_result {
    GATHER_REFUSED, /* the snapshot needs ordinary reads */
    GATHER_QUEUED,  /* the caller must watch the event, and finish the snapshot */
    GATHER_JOINED,  /* it will be finished together with an earlier snapshot */
    GATHER_COPIED,  /* the caller must finish it now */
};

struct gather_request {
    const struct opencl_command *command;
    struct snapshot *snapshot;
    struct wait_list after;
    bool may_join; /* it is taken before the command, which nothing but its queue holds up */
    bool may_open; /* it is taken after such a command, and so others may join it */
};

/* For a new queue, whose state may be that of an older one. */
void gathering_reset(struct queue_gathers *gathering);

/* Must precede each command of the program's, and follow the snapshots before that command. */
void gathering_note_command(struct queue_gathers *gathering, bool is_chained);

/*
 * From now on no snapshot joins another. For a program whose commands may reach a queue that their
 * call does not name, or use a buffer that the runtime does not keep alive for them.
 */
void gather_forbid_joining(void);

/* From now on nothing is gathered. For a program that may make any call unseen. */
void gather_forbid(void);

/*
 * Must precede the creation of a sub-buffer of `buffer`, which may be NULL. That buffer is then
 * never gathered. PoCL 7 gives a native kernel its sub-buffers in its place, and writes their
 * addresses through pointers from beyond the end of `args_mem_loc`.
 */
void gather_exclude(const struct memory *buffer);

/* Sets `*event` for GATHER_QUEUED. */
enum gather_result gather(const struct gather_request *request, cl_event *event);

/*
 * It is the command that keeps the buffers of a joined snapshot alive. So if the runtime refuses
 * it, take back those that are not copied yet, and read them anew. They are linked by `next`.
 */
struct snapshot *gather_take_back(struct queue_gathers *gathering);
