// SPDX-License-Identifier: MIT
#include "inproc/recorder/thread.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/rings.h"
#include "shared/base/signals.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

__thread struct recorder_thread recorder_thread __attribute__((tls_model("initial-exec")));

const struct recorder_thread *recorder_sole_thread;

static pthread_key_t thread_exit;
static bool has_key;

static void give_back(struct ring_writer *writer, uint64_t time)
{
    if (writer->page)
        rings_give_back(writer, time);
}

static void leave_thread(void *unused)
{
    uint64_t now = clock_now();
    sigset_t before;

    (void)unused;
    signals_block(&before);
    for (unsigned level = 0; level < RECORDER_LEVELS; level++) {
        give_back(&recorder_thread.writers[level], now);
        for (uint32_t i = 0; i < recorder_thread.channel_ends[level]; i++)
            give_back(&recorder_thread.channels->at[level][i], now);
    }
    if (recorder_thread.channels)
        munmap(recorder_thread.channels, sizeof *recorder_thread.channels);
    recorder_thread = (struct recorder_thread){.ending = true};
    signals_restore(&before);
}

void thread_join_writers(void)
{
    static const struct recorder_thread several;
    const struct recorder_thread *nobody = NULL;

    recorder_thread.tid = gettid();
    /* Relaxed: see thread_is_alone(). */
    if (!__atomic_compare_exchange_n(&recorder_sole_thread, &nobody, &recorder_thread, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        __atomic_store_n(&recorder_sole_thread, &several, __ATOMIC_RELAXED);
}

/* A handler's longjmp can leave a level taken for good; not the last, which blocks signals. */
void thread_begin_write(struct nesting *nesting)
{
    nesting->level = recorder_thread.level;
    if (UNLIKELY(nesting->level == RECORDER_LEVELS - 1))
        signals_block(&nesting->signals);
    else
        recorder_set_level(nesting->level + 1);
    if (UNLIKELY(!recorder_thread.tid))
        thread_join_writers();
}

void thread_end_write(const struct nesting *nesting)
{
    if (UNLIKELY(recorder_thread.ending) && nesting->level == 0)
        leave_thread(NULL);
    else if (UNLIKELY(nesting->level == RECORDER_LEVELS - 1))
        signals_restore(&nesting->signals);
    else
        recorder_set_level(nesting->level);
}

static void create_key(void)
{
    has_key = pthread_key_create(&thread_exit, leave_thread) == 0;
}

bool threads_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_key);
    return has_key;
}

void thread_register_exit(void)
{
    if (!recorder_thread.ending)
        pthread_setspecific(thread_exit, &recorder_thread);
}

struct ring_writer *thread_channel_writer(unsigned level, uint32_t channel)
{
    if (!recorder_thread.channels) {
        struct channel_writers *none = NULL,
                               *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (mapped == MAP_FAILED)
            return NULL;
        /* The tables of many threads lie side by side, and only a page of each is used. */
        madvise(mapped, sizeof *mapped, MADV_NOHUGEPAGE);
        /* A child that skips the fork handlers then claims rings of its own. */
        madvise(mapped, sizeof *mapped, MADV_WIPEONFORK);
        /* Relaxed: the only rival is a signal handler on this thread. */
        if (!__atomic_compare_exchange_n(&recorder_thread.channels, &none, mapped, false,
                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            munmap(mapped, sizeof *mapped);
        thread_register_exit();
    }
    if (channel >= recorder_thread.channel_ends[level])
        recorder_thread.channel_ends[level] = channel + 1;
    return &recorder_thread.channels->at[level][channel];
}

/* If a signal handler forks, the child may return into a write that needs the table. */
void thread_prepare_fork(void)
{
    if (recorder_thread.channels && recorder_thread.level)
        madvise(recorder_thread.channels, sizeof *recorder_thread.channels, MADV_KEEPONFORK);
}

/* The table stays mapped: an interrupted write may already point into it. */
void thread_forget(void)
{
    if (recorder_thread.channels && !recorder_thread.level)
        madvise(recorder_thread.channels, sizeof *recorder_thread.channels, MADV_DONTNEED);
    recorder_thread = (struct recorder_thread){0};
}
