// SPDX-License-Identifier: MIT
/*
 * The commands that are in flight in each queue of a run, from live events. Unlike the joiner, it
 * forgets none for want of room: the program's runtime holds more for each than this does. For the
 * time before a loss of events, the scoreboard says which commands there are.
 */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tool/reader/operation.h"

struct flight {
    struct flight *previous, *next; /* in its queue */
    struct flight_queue *queue;
    uint64_t id;
    const char *function; /* that queued it; NULL if that event was lost */
    uint64_t listed_at;   /* the last consultation at which the scoreboard had it */
    uint64_t returned_at; /* when its call did; 0 until then */
    uint16_t flags;       /* enum command_flags */
    enum command_kind kind;
    bool is_launch;   /* or a batch that holds one */
    bool does_work;   /* it is a launch, a transfer or a batch */
    bool is_unplaced; /* it may be behind commands that are not known to be ahead of it */
    /* For the hang watch: */
    uint64_t stalled_ns, proven_ns, last_look;
    bool is_reported, was_passed_over; /* by --on hang */
    struct event command;              /* a copy */
};

struct flight_queue {
    struct flight_process *process;
    struct flight_queue *next; /* of that process */
    uint64_t key;
    struct flight *first, *last;
    /* Commands up to these ids have been submitted; and have been waited for by the host. */
    uint64_t flushed, awaited;
};

struct flight_process {
    uint32_t number;
    int32_t pid;
    struct flight_queue *queues;
    uint64_t oldest_ended; /* the lowest id that has ended; its reader resets it to UINT64_MAX */
    uint64_t polled_at;    /* when the last call began that would have recorded CUDA's ends */
    bool has_eager_device, has_other_device; /* the first runs commands without a flush */
    bool reports_ends_late; /* only when a wait has run all the commands that it is for */
};

#define FLIGHTS_REMEMBERED_ENDS 4096

/* Set the first four, and zero the rest. */
struct flights {
    const struct joiner *joiner; /* for the calls that are open; it is fed each event after this */
    struct scoreboard *scoreboard;
    const struct formats *formats;
    bool lacks_devices; /* the commands of some devices are not recorded */

    struct map processes; /* by number */
    struct map queues;    /* by key */
    struct map by_id;
    struct map host_events; /* user events that are not set, and the fences of graphics APIs */
    uint64_t ended[FLIGHTS_REMEMBERED_ENDS]; /* ids, each in the slot of its remainder */
    uint64_t lost_at;                        /* the last loss, or 0 */
    uint64_t consultations, unlisted_ends;
    bool is_scoreboard_full;
};

void flights_feed(struct flights *flights, const struct event *event);

/* Events up to `time` may be missing, ends among them. */
void flights_note_loss(struct flights *flights, uint64_t time);

/* The same for an event that has a loss before it. */
void flights_feed_loss(struct flights *flights, const struct event *event);

/*
 * Takes from the scoreboard the events that the host has yet to set, and the commands from before
 * the last loss. Call it before anything is read from here.
 */
void flights_consult(struct flights *flights);

/* For one that has ended or has called exec. It is freed. */
void flights_forget_process(struct flights *flights, struct flight_process *process);

/* Frees its empty queues. */
void flights_forget_idle_queues(struct flights *flights, struct flight_process *process);

/* By its wait list. If the host waits for it, that is passed on to what it waits for. */
bool flights_is_ready(struct flights *flights, const struct flight *flight);

/* Takes off the queue's front the markers and barriers that are ready, and will report no end. */
void flights_pass_markers(struct flights *flights, struct flight_queue *queue);

/* The queue that a command's event names, or NULL. */
struct flight_queue *flights_queue_of(const struct flights *flights, const struct event *command);

void flights_free(struct flights *flights);
