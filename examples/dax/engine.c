// SPDX-License-Identifier: MIT
/*
 * The engine runs jobs in order, from a queue with few slots. As with a device's ring, a slot is
 * free again only when the library has collected it. So retries depend on what the program calls,
 * and not on how fast the engine happens to be.
 */
#include "library.h"

#include <signal.h>

static void run(struct job *job, void (*method)(struct job *))
{
    dax_queue_t *queue = job->request.queue;

    /* Its partner is in cancel(). */
    if (atomic_load(&job->is_cancelled)) {
        job->result.status = DAX_ECANCEL;
    } else if (job->request.flags & DAX_COND && queue->has_serial_failed) {
        job->result.status = DAX_ESERIAL;
    } else {
        note_began(job);
        method(job);
        note_ended(job);
    }
    if (job->request.flags & DAX_SERIAL)
        queue->has_serial_failed = job->result.status != DAX_SUCCESS;
}

static void *work(void *argument)
{
    struct engine *engine = argument;

    pthread_setname_np(pthread_self(), "dax-engine");
    pthread_mutex_lock(&engine->lock);
    while (!engine->is_stopping) {
        if (engine->finished == engine->submitted) {
            pthread_cond_wait(&engine->changed, &engine->lock);
            continue;
        }

        struct job *job = engine->slots[engine->finished % MAX_SLOTS];

        pthread_mutex_unlock(&engine->lock);
        run(job, run_in_pieces);
        pthread_mutex_lock(&engine->lock);
        engine->finished++;
        pthread_cond_signal(&engine->changed);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

dax_status_t engine_start(struct engine *engine)
{
    sigset_t blocked, callers;

    *engine =
        (struct engine){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    /* The program's signals are for its own threads, but a fault in its memory is its to handle. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);

    const int error = pthread_create(&engine->thread, NULL, work, engine);

    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return error ? DAX_ENOMEM : DAX_SUCCESS;
}

void engine_stop(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->is_stopping = true;
    pthread_cond_signal(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
    pthread_join(engine->thread, NULL);
    pthread_cond_destroy(&engine->changed);
    pthread_mutex_destroy(&engine->lock);
}

static bool is_emulated(const dax_request_t *request)
{
    return request->ctx->is_emulated || (request->cmd == DAX_CMD_XOR && request->major == 1);
}

bool engine_would_refuse(const dax_request_t *request)
{
    const dax_context_t *context = request->ctx;

    return !is_emulated(request) &&
           context->engine.submitted - context->engine.collected == context->limits.slots;
}

void engine_submit(struct job *job)
{
    struct engine *engine = &job->request.ctx->engine;

    if (is_emulated(&job->request)) {
        job->ticket = engine->submitted;
        engine_collect(engine, job->ticket, NULL);
        run(job, run_whole);
        return;
    }
    while (engine_would_refuse(&job->request)) {
        engine_collect(engine, engine->collected + 1, NULL);
        job->counted.retry++;
    }
    pthread_mutex_lock(&engine->lock);
    engine->slots[engine->submitted % MAX_SLOTS] = job;
    job->ticket = ++engine->submitted;
    pthread_cond_signal(&engine->changed);
    pthread_mutex_unlock(&engine->lock);
}

bool engine_collect(struct engine *engine, uint64_t ticket, const struct timespec *deadline)
{
    int error = 0;

    pthread_mutex_lock(&engine->lock);
    while (engine->finished < ticket && !error)
        error = deadline ? pthread_cond_clockwait(&engine->changed, &engine->lock, CLOCK_MONOTONIC,
                                                  deadline)
                         : pthread_cond_wait(&engine->changed, &engine->lock);

    const bool has_ended = engine->finished >= ticket;

    pthread_mutex_unlock(&engine->lock);
    if (has_ended && engine->collected < ticket)
        engine->collected = ticket;
    return has_ended;
}
