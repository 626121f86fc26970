// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/worker.h"

#include "inproc/tracer/bounded_wait.h"
#include "inproc/tracer/command.h"
#include "shared/base/signals.h"

struct callback_worker {
    pthread_mutex_t lock;
    pthread_cond_t has_tasks;
    struct worker_task *first, *last;
    bool started, busy, stopped;
};

#define WORKER_UNSTARTED                                                         \
    {                                                                            \
        .lock = PTHREAD_MUTEX_INITIALIZER, .has_tasks = PTHREAD_COND_INITIALIZER \
    }

static struct callback_worker worker = WORKER_UNSTARTED;

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "flyrec-finisher");
    /* A release here can set off a destructor callback of the program's. */
    call_context.in_callback = true;
    pthread_mutex_lock(&worker.lock);
    while (!worker.stopped) {
        struct worker_task *task = worker.first;

        worker.busy = task != NULL;
        if (!task) {
            pthread_cond_wait(&worker.has_tasks, &worker.lock);
            continue;
        }
        worker.first = task->next;
        pthread_mutex_unlock(&worker.lock);
        task->run(task);
        pthread_mutex_lock(&worker.lock);
    }
    pthread_mutex_unlock(&worker.lock);
    return unused;
}

static void forget_parents_thread(void)
{
    worker = (struct callback_worker)WORKER_UNSTARTED;
}

static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_thread);
}

bool worker_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t thread;
    sigset_t signals;

    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&worker.lock);
    if (!worker.started) {
        signals_block(&signals);
        worker.started = pthread_create(&thread, NULL, run, NULL) == 0;
        signals_restore(&signals);
        if (worker.started)
            pthread_detach(thread);
    }

    bool runs = worker.started && !worker.stopped;

    pthread_mutex_unlock(&worker.lock);
    return runs;
}

void worker_add(struct worker_task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&worker.lock);
    *(worker.first ? &worker.last->next : &worker.first) = task;
    worker.last = task;
    pthread_mutex_unlock(&worker.lock);
    pthread_cond_signal(&worker.has_tasks);
}

static bool is_idle(const void *unused)
{
    (void)unused;
    pthread_mutex_lock(&worker.lock);

    bool idle = !worker.busy && !worker.first;

    pthread_mutex_unlock(&worker.lock);
    return idle;
}

void worker_stop(void)
{
    bounded_wait_until(&(struct bounded_wait){.limit_ns = EXIT_IDLE_TIMEOUT_NS}, is_idle, NULL);
    pthread_mutex_lock(&worker.lock);
    worker.stopped = true;
    pthread_mutex_unlock(&worker.lock);
}
