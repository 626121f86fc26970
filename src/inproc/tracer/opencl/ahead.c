// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/ahead.h"

#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/values/hidden_dependencies.h"

#include <stdlib.h>

static bool put_proxy(struct ahead *ahead, const struct route *route, size_t index)
{
    size_t size = ahead->given.count * sizeof(cl_event);

    if (!ahead->with_proxies && (ahead->with_proxies = malloc(size)))
        ahead->after.events = memcpy(ahead->with_proxies, ahead->given.events, size);

    cl_event proxy = ahead->with_proxies ? proxy_start(route, ahead->given.events[index]) : NULL;

    if (proxy)
        ahead->with_proxies[index] = proxy;
    return proxy != NULL;
}

/*
 * Where the command waits for nothing but the newest command of another queue, the reads can follow
 * that one there. They then hold up nothing that it does not.
 */
static bool borrow_queue(struct ahead *ahead, const struct command *command,
                         const struct event_origin *origin)
{
    struct queue *other = object_live_state(KIND_QUEUE, origin->queue);

    if (ahead->given.count != 1 || queue_orders_next(command->queue) || !other ||
        other->out_of_order || other->device != command->queue->device ||
        pthread_mutex_trylock(&other->chaining) != 0)
        return false;
    if (queue_newest_command(other) != origin->command) {
        pthread_mutex_unlock(&other->chaining);
        return false;
    }
    ahead->borrowed = other;
    ahead->queue = origin->queue;
    return true;
}

static bool may_wait_for(struct ahead *ahead, const struct command *command, size_t index)
{
    const struct route *route = command->call->route;
    cl_event event = ahead->given.events[index];
    const struct event_origin *origin = event_origin(event);

    if (!origin)
        return false;
    /* PoCL never ends a command that is queued behind an event which has failed already. */
    if (!call_context.in_callback && own_has_failed(route, command->queue->quirks, event))
        return false;
    if (origin->queue == command->handle)
        return true;
    if (origin->is_user_event)
        return !gate_is_closed(origin->gate) || put_proxy(ahead, route, index);

    bool gated = gate_is_closed(origin->gate);

    if ((!gated && !hidden_dependencies_pending()) ||
        (!call_context.in_callback && own_has_ended(route, command->queue->quirks, event)))
        return true;
    return borrow_queue(ahead, command, origin) || (!gated && command_outlasts_hazards(command));
}

bool ahead_begin(struct ahead *ahead, const struct command *command, struct wait_list waits)
{
    *ahead = (struct ahead){.queue = command->handle, .after = waits, .given = waits};
    for (size_t i = 0; waits.events && i < waits.count; i++)
        if (!may_wait_for(ahead, command, i))
            return false;
    return true;
}

void ahead_end(struct ahead *ahead, const struct command *command)
{
    const struct call *call = command->call;

    for (size_t i = 0; ahead->with_proxies && i < ahead->given.count; i++)
        if (ahead->with_proxies[i] != ahead->given.events[i])
            proxy_end(call->route, ahead->given.events[i], ahead->with_proxies[i],
                      call->status != CL_SUCCESS);
    free(ahead->with_proxies);
    if (ahead->borrowed) {
        /* The program may have flushed that queue already, and sees no need to do so again. */
        own_flush(call->route, ahead->queue, ahead->borrowed);
        pthread_mutex_unlock(&ahead->borrowed->chaining);
    }
}
