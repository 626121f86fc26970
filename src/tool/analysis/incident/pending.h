// SPDX-License-Identifier: MIT
/*
 * The commands that are in flight in each queue of a run, from live events. There is no limit on
 * their number, since the runtime holds more memory for each than this does. After a loss of
 * events, the scoreboard says which of the older commands are still in flight.
 */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tool/reader/operation.h"

struct pending_command {
    struct pending_command *previous, *next; /* in its queue */
    struct pending_queue *queue;
    uint64_t id;
    const char *function; /* the function that queued it; NULL if that event was lost */
    uint64_t listed_at;   /* the last of `scoreboard_reads` that found it there */
    uint64_t returned_at; /* when its call returned; 0 until then */
    uint16_t flags;       /* enum command_flags */
    enum command_kind kind;
    bool is_launch;            /* or a batch that holds one */
    bool does_work;            /* it is a launch, a transfer or a batch */
    bool has_unknown_position; /* commands listed after it may really be ahead of it */
    /* For the hang watch: */
    uint64_t stalled_ns, proven_ns, last_scan;
    bool is_reported, was_passed_over; /* by --on hang */
    struct event event;                /* a copy of the launch, transfer or command event */
};

struct pending_queue {
    struct pending_process *process;
    struct pending_queue *next; /* of that process */
    uint64_t key;
    struct pending_command *first, *last;
    /* The highest ids that have been flushed to the device, and that the host has waited for. */
    uint64_t flushed, awaited;
};

struct pending_process {
    uint32_t number;
    int32_t pid;
    struct pending_queue *queues;
    uint64_t oldest_ended; /* the lowest id that has ended since the last scan, or UINT64_MAX */
    uint64_t polled_at;    /* start of the last call that polled for CUDA's completions */
    bool has_eager_device, has_other_device; /* an eager device runs commands without a flush */
    bool reports_ends_late;                  /* it reports ends only once a whole wait is over */
};

#define REMEMBERED_ENDS 4096

struct pending_commands {
    /* Set by the caller: */
    const struct joiner *joiner; /* has the open calls; it gets each event after this does */
    struct scoreboard *scoreboard;
    const struct formats *formats;
    bool lacks_devices; /* the commands of some devices are not recorded */

    struct map processes; /* by number */
    struct map queues;    /* by key */
    struct map by_id;
    struct map host_events; /* user events that are not set, and the fences of graphics APIs */
    uint64_t ended[REMEMBERED_ENDS]; /* recent ids, each at id % REMEMBERED_ENDS */
    uint64_t lost_at;                /* the time of the last loss of events, or 0 */
    uint64_t scoreboard_reads, unlisted_ends;
    bool is_scoreboard_full;
};

void pending_feed(struct pending_commands *pending, const struct event *event);

/* Events up to `time` may be missing, ends among them. */
void pending_note_loss(struct pending_commands *pending, uint64_t time);

/* Calls pending_note_loss() for an event that follows a gap, if commands may be in that gap. */
void pending_feed_loss(struct pending_commands *pending, const struct event *event);

/*
 * Reads from the scoreboard the user events that the host has yet to set, and the commands from
 * before the last loss. Call it before you examine the commands.
 */
void pending_read_scoreboard(struct pending_commands *pending);

/* Frees a process that has ended or has called exec, with its commands. */
void pending_forget_process(struct pending_commands *pending, struct pending_process *process);

/* Frees the process's empty queues. */
void pending_forget_idle_queues(struct pending_commands *pending, struct pending_process *process);

/*
 * Whether everything in the command's wait list has ended. If the host waits for the command, the
 * commands in that list are marked as awaited too.
 */
bool pending_is_ready(struct pending_commands *pending, const struct pending_command *command);

/* Removes from the queue's front the markers and barriers that are ready and report no end. */
void pending_skip_markers(struct pending_commands *pending, struct pending_queue *queue);

/* The queue that a command's event names, or NULL. */
struct pending_queue *pending_queue_of(const struct pending_commands *pending,
                                       const struct event *command);

void pending_free(struct pending_commands *pending);
