// SPDX-License-Identifier: MIT
/* What the recorder keeps for each thread. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/ring/writer.h"

#include <signal.h>

/* A signal handler that interrupts a write uses the next level's rings. The last blocks signals. */
#define RECORDER_LEVELS 3

#define MAX_CHANNELS 1024 /* in a process */

struct channel_writers {
    struct ring_writer at[RECORDER_LEVELS][MAX_CHANNELS];
};

struct redirect;

struct recorder_thread {
    unsigned level; /* writes in progress on this thread */
    int32_t tid;
    struct channel_writers *channels;       /* mapped at the thread's first use of a channel */
    uint32_t channel_ends[RECORDER_LEVELS]; /* one past the highest writer in use */
    uint64_t named_at; /* when `name` was last read, which takes a system call */
    char name[16];
    struct ring_writer writers[RECORDER_LEVELS]; /* the tracer's */
    struct redirect *redirect;                   /* see inproc/recorder/redirect.h; or NULL */
    bool ending;                                 /* its destructor has run, and may not run again */
};

extern __thread struct recorder_thread recorder_thread __attribute__((tls_model("initial-exec")));

/* The only thread of the process that has written events, until a second one does. */
extern const struct recorder_thread *recorder_sole_thread;

/* Whether no event of another thread can have caused this thread's next one. */
static ALWAYS_INLINE bool thread_is_alone(void)
{
    /* Relaxed, like the stores in thread_join_writers(): whatever links the two events orders this
     * too. */
    return __atomic_load_n(&recorder_sole_thread, __ATOMIC_RELAXED) == &recorder_thread;
}

/* The fences keep a signal handler from seeing the level change on the wrong side of a write. */
static ALWAYS_INLINE void recorder_set_level(unsigned level)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    recorder_thread.level = level;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* A write in progress on a slow path. */
struct nesting {
    unsigned level; /* the level whose rings the write may use */
    sigset_t signals;
};

/* Sets the thread's `tid`. Call it while that is 0, before the thread writes anything. */
void thread_join_writers(void);

void thread_begin_write(struct nesting *nesting);
void thread_end_write(const struct nesting *nesting);

/* Creates the key for the thread's destructor, once. False if the process has no keys left. */
bool threads_prepare(void);

/* Arranges for this thread's rings to be given back when it ends. */
void thread_register_exit(void);

/* This thread's writer for a channel; NULL without memory. Call it during a write at that level. */
struct ring_writer *thread_channel_writer(unsigned level, uint32_t channel);

/* Call the first before a fork, and the second in the child: the rings stay the parent's. */
void thread_prepare_fork(void);
void thread_forget(void);
