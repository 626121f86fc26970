// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/finisher.h"

#include "inproc/tracer/bounded_wait.h"
#include "inproc/tracer/command.h"
#include "shared/base/signals.h"

struct finisher {
    pthread_mutex_t lock;
    pthread_cond_t has_chores;
    struct chore *first, *last;
    bool started, busy, stopped;
};

#define FINISHER_UNSTARTED                                                        \
    {                                                                             \
        .lock = PTHREAD_MUTEX_INITIALIZER, .has_chores = PTHREAD_COND_INITIALIZER \
    }

static struct finisher finisher = FINISHER_UNSTARTED;

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "flyrec-finisher");
    /* A release here can set off a destructor callback of the program's. */
    call_context.in_callback = true;
    pthread_mutex_lock(&finisher.lock);
    while (!finisher.stopped) {
        struct chore *chore = finisher.first;

        finisher.busy = chore != NULL;
        if (!chore) {
            pthread_cond_wait(&finisher.has_chores, &finisher.lock);
            continue;
        }
        finisher.first = chore->next;
        pthread_mutex_unlock(&finisher.lock);
        chore->run(chore);
        pthread_mutex_lock(&finisher.lock);
    }
    pthread_mutex_unlock(&finisher.lock);
    return unused;
}

static void forget_parents_thread(void)
{
    finisher = (struct finisher)FINISHER_UNSTARTED;
}

static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_thread);
}

bool finisher_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t thread;
    sigset_t signals;

    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&finisher.lock);
    if (!finisher.started) {
        signals_block(&signals);
        finisher.started = pthread_create(&thread, NULL, run, NULL) == 0;
        signals_restore(&signals);
        if (finisher.started)
            pthread_detach(thread);
    }

    bool runs = finisher.started && !finisher.stopped;

    pthread_mutex_unlock(&finisher.lock);
    return runs;
}

void finisher_add(struct chore *chore)
{
    chore->next = NULL;
    pthread_mutex_lock(&finisher.lock);
    *(finisher.first ? &finisher.last->next : &finisher.first) = chore;
    finisher.last = chore;
    pthread_mutex_unlock(&finisher.lock);
    pthread_cond_signal(&finisher.has_chores);
}

static bool is_idle(const void *unused)
{
    (void)unused;
    pthread_mutex_lock(&finisher.lock);

    bool idle = !finisher.busy && !finisher.first;

    pthread_mutex_unlock(&finisher.lock);
    return idle;
}

void finisher_stop(void)
{
    bounded_wait_until(&(struct bounded_wait){.limit_ns = EXIT_IDLE_TIMEOUT_NS}, is_idle, NULL);
    pthread_mutex_lock(&finisher.lock);
    finisher.stopped = true;
    pthread_mutex_unlock(&finisher.lock);
}
