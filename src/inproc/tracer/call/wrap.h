// SPDX-License-Identifier: MIT
/* The body of every wrapper. It is inline, so that the most frequent calls get specialised code. */
#pragma once

#include "inproc/tracer/call/encode.h"
#include "inproc/tracer/probes.h"
#include "inproc/tracer/visit.h"

#include <errno.h>

/* Relaxed, like the store in configure(). A stale value only leads to call_admit(). */
static ALWAYS_INLINE enum handler_mode handler_mode_in(const struct function_state *state)
{
    return __atomic_load_n(&state->handler_mode, __ATOMIC_RELAXED);
}

/* Whether the wrapper can call the real function directly, without the handler. */
static ALWAYS_INLINE bool call_is_idle(const struct function_state *state)
{
    enum handler_mode handler_mode = handler_mode_in(state);

    return handler_mode == HANDLER_NEVER ||
           (handler_mode == HANDLER_IF_WANTED && !probes_are_busy() && LIKELY(!visit_requested()));
}

/* Sets each member in turn, since an initialiser would first clear the whole struct. */
static ALWAYS_INLINE void call_init(struct call *call, const struct function *function,
                                    struct function_state *state, void *args, const void *caller)
{
    call->function = function;
    call->state = state;
    call->args = args;
    call->caller = caller;
    call->errno_address = &errno;
    call->saved_errno = errno;
    call->recorded = call->recorded_late = false;
    call->status = 0;
    call->start = call->command = call->result = call->result_count = 0;
    call->created = NULL;
    call->argument = OBJECT_NONE;
}

/* Whether call_admit() can be skipped: this is no first call, nested one or poll. */
static ALWAYS_INLINE bool call_is_usual(const struct call *call)
{
    /* Pairs with the release in describe_once(). */
    return call->real && !call_context.real &&
           __atomic_load_n(&call->state->ready, __ATOMIC_ACQUIRE) &&
           handler_mode_in(call->state) == HANDLER_ALWAYS;
}

/* Returns whether to trace the call. If not, it has made the call. `real` must be set. */
bool call_admit(struct call *call, struct api_traits api);

/* The kernel, if the thread's last recorded call set an argument; otherwise NULL. */
extern __thread const void *call_last_set __attribute__((tls_model("initial-exec")));

/*
 * An ordered timestamp costs twice as much as an unordered one, and is needed only where another
 * thread may just have let this one go on. A thread that sets one argument after another has had
 * the kernel to itself since the first.
 */
static ALWAYS_INLINE uint64_t entry_time(const struct function *function, const struct call *call)
{
    const void *kernel = function->class == CLASS_ARGUMENT ? *(void **)call->args : NULL;

    if (thread_is_alone() || (kernel && kernel == call_last_set))
        return clock_now_unordered();
    call_last_set = kernel;
    return clock_now();
}

/* Setting an argument and queueing a launch do not wait for what another thread records. */
static ALWAYS_INLINE uint64_t exit_time(const struct function *function)
{
    return (function->class & (CLASS_ARGUMENT | CLASS_KERNEL)) || thread_is_alone()
               ? clock_now_unordered()
               : clock_now();
}

static ALWAYS_INLINE void call_record_entry_of(const struct function *function, struct call *call)
{
    call->start = entry_time(function, call);
    call->recorded = true;
    encode_entry(function, call);
}

/* Runs the handler between the entry and exit events. A launch's handler writes the entry. */
static ALWAYS_INLINE uintptr_t call_trace(const struct function *function, struct call *call,
                                          bool through_layer)
{
    const struct function_state *state = call->state;
    struct call_context outer = call_context;

    call_context.real = call->real;
    call_context.through_layer = through_layer;
    if (function->class != CLASS_KERNEL && call_is_selected(call))
        call_record_entry_of(function, call);
    function->handler(call);
    if (UNLIKELY(call->status) && status_is_failure(state->api, call->status))
        call_conclude_failure(call);
    else if (call->recorded)
        encode_exit(function, call, exit_time(function));
    call_context = outer;
    errno = call->saved_errno;
    return call->result;
}
