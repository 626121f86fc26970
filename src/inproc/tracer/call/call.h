// SPDX-License-Identifier: MIT
/* One call of the program's, from its wrapper through its handler to the real function and back. */
#pragma once

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/call/description.h"
#include "inproc/tracer/session.h"
#include "shared/settings/selection.h"

#define CALL_MAX_FIELDS 20

/* When a function's handler has to run. */
enum handler_mode {
    HANDLER_ALWAYS,     /* as for all functions while there is a recording */
    HANDLER_IF_PROBED,  /* while a tool is attached */
    HANDLER_NOTES_ONLY, /* never, but its API keeps a note of the call for a tool that may come */
    HANDLER_NEVER,
};

/* What is worked out about a function at its first call. */
struct function_state {
    bool ready;
    uint8_t handler_mode;
    bool is_gated; /* by the window, or by --device */
    struct call_selection selection;
    bool (*is_for_wanted_device)(const struct call *call); /* NULL if it is for none */
    const struct api *api;
    struct event_type entry, exit;
    const struct parameter_description *first_of[PARAMETER_KINDS];
    const struct parameter_description *queue; /* the first that it is given */
    struct event_field fields[CALL_MAX_FIELDS];
};

struct call {
    const struct function *function;
    struct function_state *state;
    const struct route *route; /* OpenCL's */
    void *real;
    void *args; /* a handler may change them for the real call, but puts them back */
    const void *caller;
    int *errno_address;
    int saved_errno;
    bool per_thread; /* CUDA's: it is the twin whose default stream is the thread's own */
    bool recorded;   /* its entry has been */
    uint64_t start;
    uint64_t command; /* the id of the one that it queues, or 0 */
    uintptr_t result;
    int32_t status;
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

/* Makes the real call with the program's errno, and sets `result` alone. */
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

/* The queue or stream that the call is given; NULL if it has none. */
static inline void *call_queue(const struct call *call)
{
    const struct parameter_description *queue = call->state->queue;

    return queue ? *(void **)(void *)((char *)call->args + queue->offset) : NULL;
}

/* The object that the call's first parameter names, or NULL. */
struct object *call_subject(const struct call *call);

bool call_passes_gate(const struct call *call);

/* Whether it is to be recorded if it succeeds. */
static ALWAYS_INLINE bool call_is_selected(const struct call *call)
{
    return call->state->selection.succeeded &&
           (LIKELY(!call->state->is_gated) || call_passes_gate(call));
}

/* For a recorded call that has failed, where there is a scoreboard. */
void call_note_failure(const struct call *call);

/* For a handler that has put off its entry. */
void call_record_entry(struct call *call);
