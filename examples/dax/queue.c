// SPDX-License-Identifier: MIT
/* The two ways through the library: a synchronous call, and a post that is polled later. */
#include "library.h"

/* A request that is refused here never becomes a job, and fires no probe. */
static dax_status_t start(struct job *job, dax_context_t *context, const dax_request_t *request)
{
    *job = (struct job){.request = *request};
    job->request.ctx = context;
    job->request.major = context->major;
    job->request.minor = context->minor;

    const dax_status_t status = check_request(&job->request, &job->operands);

    if (status)
        return status;
    if (request->flags & DAX_NOWAIT && engine_would_refuse(&job->request))
        return DAX_EBUSY;
    note_accepted(job);
    engine_submit(job);
    return DAX_SUCCESS;
}

dax_result_t execute(dax_context_t *context, dax_request_t request)
{
    dax_status_t status = check_context(context);
    struct job job;

    if (!status)
        status = start(&job, context, &request);
    if (status)
        return (dax_result_t){status};
    engine_collect(&context->engine, job.ticket, NULL);
    note_returned(&job);
    return job.result;
}

static dax_status_t check_queue(const dax_queue_t *queue)
{
    return queue ? check_context(queue->context) : DAX_EINVAL;
}

static struct job *job_at(dax_queue_t *queue, uint64_t number)
{
    return &queue->jobs[number % queue->length];
}

dax_status_t post(dax_queue_t *queue, dax_request_t request, void *udata)
{
    dax_status_t status = check_queue(queue);

    if (status)
        return status;
    if (queue->posted - queue->polled == queue->length)
        return DAX_EQFULL;

    struct job *job = job_at(queue, queue->posted);

    request.queue = queue;
    request.udata = udata;
    status = start(job, queue->context, &request);
    if (status)
        return status;
    queue->posted++;
    if (queue->context->debug & DAX_DEBUG_SYNC)
        engine_collect(&queue->context->engine, job->ticket, NULL);
    return DAX_SUCCESS;
}

/* The only way out of a queue, so every post has one poll probe. Null if none ends in time. */
static const struct job *take_oldest(dax_queue_t *queue, const struct timespec *deadline)
{
    const struct job *job = job_at(queue, queue->polled);

    if (queue->polled == queue->posted ||
        !engine_collect(&queue->context->engine, job->ticket, deadline))
        return NULL;
    queue->polled++;
    note_returned(job);
    return job;
}

/* The clock's origin, long past, serves for no wait at all. */
static struct timespec deadline_after(int64_t timeout)
{
    struct timespec now;

    if (timeout <= 0)
        return (struct timespec){0};
    clock_gettime(CLOCK_MONOTONIC, &now);

    const uint64_t ns = (uint64_t)timeout + now.tv_nsec;

    return (struct timespec){now.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

int dax_poll(dax_queue_t *queue, dax_poll_t res[], int nres, int64_t timeout)
{
    const dax_status_t status = res && nres > 0 ? check_queue(queue) : DAX_EINVAL;

    if (status)
        return status;
    if (queue->polled == queue->posted)
        return DAX_EQEMPTY;

    const struct timespec deadline = deadline_after(timeout);
    const struct job *job;
    int taken = 0;

    while (taken < nres && (job = take_oldest(queue, timeout < 0 ? NULL : &deadline)))
        res[taken++] = (dax_poll_t){job->result.status, 0, job->result.count, job->request.udata};
    return taken;
}

/* The newest go first, so that none runs after one that it follows was cancelled with it. */
static bool cancel(dax_queue_t *queue, bool all, const void *udata)
{
    bool has_found = false;

    for (uint64_t number = queue->posted; number > queue->polled; number--) {
        struct job *job = job_at(queue, number - 1);

        if (all || job->request.udata == udata) {
            atomic_store(&job->is_cancelled, true); /* its partner is in the engine's run() */
            has_found = true;
        }
    }
    return has_found;
}

dax_status_t dax_cancel(dax_queue_t *queue, void *udata)
{
    const dax_status_t status = check_queue(queue);

    if (status)
        return status;
    return cancel(queue, false, udata) ? DAX_SUCCESS : DAX_ENOMATCH;
}

dax_status_t dax_cancel_all(dax_queue_t *queue)
{
    const dax_status_t status = check_queue(queue);

    if (!status)
        cancel(queue, true, NULL);
    return status;
}

static size_t queue_size(uint64_t length)
{
    return sizeof(dax_queue_t) + length * sizeof(struct job);
}

dax_status_t dax_queue_create(dax_context_t *ctx, int qlen, dax_queue_t **queue)
{
    const dax_status_t status = queue && qlen > 0 ? check_context(ctx) : DAX_EINVAL;

    if (status)
        return status;

    dax_queue_t *created = allocate(ctx, queue_size(qlen));

    if (!created)
        return DAX_ENOMEM;
    *created = (dax_queue_t){.context = ctx, .next = ctx->queues, .length = qlen};
    *queue = ctx->queues = created;
    return DAX_SUCCESS;
}

dax_status_t dax_queue_destroy(dax_queue_t *queue)
{
    const dax_status_t status = dax_cancel_all(queue);

    if (status)
        return status;
    while (take_oldest(queue, NULL))
        continue;

    dax_queue_t **link = &queue->context->queues;

    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    release(queue->context, queue, queue_size(queue->length));
    return DAX_SUCCESS;
}
