// SPDX-License-Identifier: MIT
/* One call of the program's, from its wrapper through its handler to the real function and back. */
#pragma once

#include "intercept/opencl/routes.h"
#include "intercept/session.h"
#include "recorder/recorder.h"
#include "schema/selection.h"

/* What is worked out about a function at its first call. */
struct function_state {
    bool ready;
    struct call_selection selection;
    struct event_type entry, exit;
    const struct parameter_description *first_of[PARAMETER_KINDS];
};

struct call {
    const struct function *function;
    struct function_state *state;
    const struct route *route;
    void *real;
    void *args; /* a handler may change them for the real call, but puts them back */
    const void *caller;
    int *errno_address;
    int saved_errno;
    bool recorded; /* its entry has been */
    uint64_t start;
    uintptr_t result;
    cl_int status;
    uint64_t result_count;  /* how many results the runtime has, where it was asked for some */
    struct object *created; /* by a function that returns a new object */
    int64_t argument;       /* the memory that a kernel's argument was set to, or OBJECT_NONE */
};

#define ARGS(call, name) ((struct name##_args *)(call)->args)

/* What the thread is in the middle of. */
struct call_context {
    const void *real; /* the function that flyrec is calling or wrapping, or NULL */
    bool through_layer;
    bool in_callback; /* of the program's, which may not wait for the device */
};

extern __thread struct call_context call_context __attribute__((tls_model("initial-exec")));

static ALWAYS_INLINE bool call_is_in_progress(void)
{
    return call_context.real != NULL;
}

/* A call that came in by another route meets the layer on its way down. */
static ALWAYS_INLINE bool call_passes_layer(void)
{
    return call_context.real && !call_context.through_layer;
}

/* Marks calls that flyrec makes outside any wrapper. Put the result back afterwards. */
static inline struct call_context call_own_begin(const struct route *route)
{
    struct call_context outer = call_context;

    call_context.real = route->real[FN_clGetEventInfo];
    call_context.through_layer = false;
    return outer;
}

/* What a wrapper does; see wrap.h. */
uintptr_t call_wrapped(enum function_index index, unsigned route, void *args, const void *caller);

/*
 * Records the call's entry if it is selected. This precedes the handler, except in CLASS_KERNEL,
 * where the handler first has to find out whether the launch is.
 */
void call_enter(struct call *call);

/*
 * call_forward(), the plain handler, makes the real call and sets `result` and what follows it.
 * This is just the call, with the program's errno, and sets `result` alone.
 */
static ALWAYS_INLINE void call_invoke(struct call *call)
{
    *call->errno_address = call->saved_errno;
    call->result = call->function->invoke(call->real, call->args);
    call->saved_errno = *call->errno_address;
}

/* Where the call keeps its first argument of a kind; NULL if it has none. */
static inline void *call_argument(const struct call *call, enum parameter_kind kind)
{
    const struct parameter_description *parameter = call->state->first_of[kind];

    return parameter ? (char *)call->args + parameter->offset : NULL;
}

/* The object that the call's first parameter names, or NULL. */
struct object *call_subject(const struct call *call);

/*
 * Makes a call that releases `object`, and returns whether that was the program's last reference.
 */
bool call_release(struct call *call, struct object *object);

/* Answers a clGet*Info query. */
cl_int give_answer(struct span answer, size_t capacity, void *value, size_t *size);

/* Ends a clGet*Info call with flyrec's own answer in place of the runtime's. */
void call_answer(struct call *call, struct span answer);

/* Ends a call that returns a status, without the runtime. */
void call_refuse(struct call *call, cl_int status);
