// SPDX-License-Identifier: MIT
/* What the library's files share, in the order in which a command meets them. */
#pragma once

#include "dax.h"
#include "vector.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define OUTPUT_ALIGNMENT 64
#define MAX_ELEMENT_BYTES 16
#define MAX_LENGTH (UINT64_C(1) << 40)
#define MAX_LOOKUP_BITS 24
#define MAX_RUN_LENGTH_BITS 8
#define MAX_SLOTS 64
#define NS_PER_SECOND UINT64_C(1000000000)

/* A command, from its acceptance until the program has its result. */
struct job {
    dax_request_t request;
    struct operands operands;
    dax_result_t result;
    uint64_t ticket;          /* it has ended once the engine has finished this many */
    atomic_bool is_cancelled; /* set by cancel(), and read by run() */
    struct {
        unsigned cross, split, retry, nomap;
        bool copy, unzip, emulate;
    } counted;
    /* Readings of the clocks, each 0 if nobody listened at the time. */
    struct {
        uint64_t accepted_ns, began_ns, ended_ns, began_cycles, ended_cycles;
        bool wants_cycles;
    } measured;
};

/* A thread stands in for the device. Job n is in slots[n % MAX_SLOTS]. */
struct engine {
    pthread_t thread;
    pthread_mutex_t lock; /* for the next five */
    pthread_cond_t changed;
    struct job *slots[MAX_SLOTS];
    uint64_t submitted, finished;
    bool is_stopping;
    uint64_t collected; /* jobs whose slots are free again; the context's thread's alone */
};

struct dax_context {
    pthread_t owner;
    unsigned major, minor;
    bool is_emulated;
    uint64_t debug;
    dax_init_options_t memory;
    dax_queue_t *queues;
    struct engine engine;
    /* The engine uses these two, so they change only while it is idle. */
    dax_limits_t limits;
    uint8_t *bounce; /* for the output of any piece, once aligned */
};

/* Job n is in jobs[n % length]. */
struct dax_queue {
    dax_context_t *context;
    dax_queue_t *next;
    bool has_serial_failed; /* it belongs to whichever thread runs a job */
    uint64_t length, posted, polled;
    struct job jobs[];
};

/* context.c */

dax_status_t check_context(const dax_context_t *context);
unsigned max_element_bits(const dax_context_t *context);
void *allocate(const dax_context_t *context, size_t size);
void release(const dax_context_t *context, void *memory, size_t size);

/* queue.c. The request holds the arguments of a command, and these fill in the rest. */

dax_result_t execute(dax_context_t *context, dax_request_t request);
dax_status_t post(dax_queue_t *queue, dax_request_t request, void *udata);

/* check.c */

/* On success, it has found the operands. */
dax_status_t check_request(const dax_request_t *request, struct operands *operands);

/* engine.c. All are for the context's thread. */

dax_status_t engine_start(struct engine *engine);
void engine_stop(struct engine *engine);

/* Whether engine_submit() would have to retry. */
bool engine_would_refuse(const dax_request_t *request);

/* An emulated job runs here and now, after those before it. */
void engine_submit(struct job *job);

/*
 * Waits for the job with that ticket, and frees the slots up to its own. It returns false if the
 * deadline, which may be null, passes first on the monotonic clock.
 */
bool engine_collect(struct engine *engine, uint64_t ticket, const struct timespec *deadline);

/* pieces.c. Each sets the job's result. */

void run_in_pieces(struct job *job);
void run_whole(struct job *job);

/* unzip.c */

#define UNZIP_BYTES 32768

/* Expands a run-length source, a part at a time. Set `operands`, and leave the rest zero. */
struct unzipper {
    const struct operands *operands;
    uint64_t run, repeated; /* the present run, and how much of it is done */
    uint8_t buffer[UNZIP_BYTES];
};

/* The next part, which is in the buffer. It has no elements after the last. */
dax_status_t unzip_next(struct unzipper *unzipper, struct vector *part);

/* compute.c */

struct piece {
    struct vector source; /* the job's, or an expanded part of it */
    uint64_t first;       /* where that begins in the whole */
    uint64_t next, end;   /* elements of `source` */
    struct vector output;
    uint64_t written, count; /* elements of the output; and what dax_result_t counts */
};

/* Advances the piece to its end; or, with DAX_EOVERFLOW, to where its output has no room. */
dax_status_t compute(const struct job *job, struct piece *piece);

/* probes.c: the four moments of a job. One that never runs has only the first and the last. */

void note_accepted(struct job *job);
void note_began(struct job *job);
void note_ended(struct job *job);
void note_returned(const struct job *job);

/* cycles.c. Each reading is 0 where the processor has no such counter. */

uint64_t read_cycles(void);

/* The first call takes 2 ms. */
uint64_t cycles_per_microsecond(void);
