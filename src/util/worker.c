// SPDX-License-Identifier: MIT
#include "util/worker.h"

#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void (*job)(void *context); /* NULL while it is idle */
    void *context;
    bool stopping;
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        if (!worker->job) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->job(worker->context);
        pthread_mutex_lock(&worker->lock);
        worker->job = NULL;
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void place(pthread_t thread, const char *name, struct worker_plan plan)
{
    int problem = plan.priority == WORKER_DEFAULT
                      ? 0
                      : pthread_setschedparam(thread, plan.priority ? SCHED_FIFO : SCHED_OTHER,
                                              &(struct sched_param){plan.priority});
    cpu_set_t cores;

    if (problem)
        say("warning: the %s thread cannot have priority %d: %s; it runs without%s", name,
            plan.priority, strerror(problem),
            problem == EPERM ? " (that takes CAP_SYS_NICE, or ulimit -r)" : "");
    if (plan.core == WORKER_DEFAULT)
        return;
    CPU_ZERO(&cores);
    CPU_SET(plan.core, &cores);
    if (pthread_setaffinity_np(thread, sizeof cores, &cores) != 0)
        say("warning: the %s thread cannot have core %d, which is not there or not allowed; it "
            "runs on any",
            name, plan.core);
}

struct worker *worker_start(const char *name, struct worker_plan plan)
{
    struct worker *worker = xzalloc(sizeof *worker);

    *worker =
        (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

    int problem = pthread_create(&worker->thread, NULL, work, worker);

    if (problem) {
        say("warning: there is no %s thread: %s; another does its work", name, strerror(problem));
        free(worker);
        return NULL;
    }
    pthread_setname_np(worker->thread, name);
    place(worker->thread, name, plan);
    return worker;
}

void worker_give(struct worker *worker, void (*job)(void *context), void *context)
{
    if (!worker) {
        job(context);
        return;
    }
    pthread_mutex_lock(&worker->lock);
    worker->job = job;
    worker->context = context;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void worker_wait(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    while (worker->job)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}
