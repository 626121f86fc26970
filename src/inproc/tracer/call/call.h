// SPDX-License-Identifier: MIT
/* One API call by the program, from its wrapper through its handler to the real function. */
#pragma once

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/call/description.h"
#include "inproc/tracer/session.h"
#include "shared/settings/selection.h"

#define CALL_MAX_FIELDS 20

/* When a function's handler has to run. */
enum handler_mode {
    HANDLER_ALWAYS,     /* the mode of every function in a program that flyrec has started */
    HANDLER_AFTER_POLL, /* always, once visit_poll() has looked for a change of settings */
    HANDLER_IF_WANTED,  /* while a tool is attached to the probes, or a visit is requested */
    HANDLER_SHORTCUT,   /* the wrapper does itself what little an idle program needs, if it can */
    HANDLER_NEVER,
};

/* What is worked out about a function at its first call. */
struct function_state {
    bool ready;
    uint8_t handler_mode;
    bool is_gated; /* selection also depends on the time window or on --device */
    bool heeds_device;
    uint8_t idle_mode; /* the handler mode while nothing is recorded */
    struct call_selection selection;
    bool (*is_for_wanted_device)(const struct call *call);
    void (*explain_failure)(const struct call *call); /* or NULL */
    const struct api *api;
    struct event_type entry, exit;
    const struct parameter_description *first_of[PARAMETER_KINDS];
    const struct parameter_description *queue; /* its first queue parameter, or NULL */
    struct event_field fields[CALL_MAX_FIELDS];

    /* To work the modes and the selection out again when the settings change: */
    struct function_state *next;
    const struct function *function;
};

struct call {
    const struct function *function;
    struct function_state *state;
    const struct route *route; /* OpenCL only: the way by which the call reached flyrec */
    void *real;
    void *args; /* a handler may change them for the real call, but puts them back */
    const void *caller;
    int *errno_address;
    int saved_errno;
    bool per_thread;    /* CUDA only: called through a `_ptsz` or `_ptds` entry point */
    bool recorded;      /* the entry event has been written */
    bool recorded_late; /* only once the call had failed, so the handler recorded nothing */
    uint64_t start;
    uint64_t command; /* the id of the command that the call queues, or 0 */
    uintptr_t result;
    int32_t status;
    uint64_t result_count;  /* how many results the runtime has, where it was asked for some */
    struct object *created; /* by a function that returns a new object */
    int64_t argument;       /* the memory that a kernel's argument was set to, or OBJECT_NONE */
};

#define ARGS(call, name) ((struct name##_args *)(call)->args)

/* The API call, if any, that the thread is inside. */
struct call_context {
    const void *real; /* the function that flyrec is calling or wrapping, or NULL */
    bool through_layer;
    bool in_callback; /* inside a callback of the program's, where waiting could deadlock */
    uint32_t site;    /* of the graph's node that the call runs, or 0 */
};

extern __thread struct call_context call_context __attribute__((tls_model("initial-exec")));

static ALWAYS_INLINE bool call_is_in_progress(void)
{
    return call_context.real != NULL;
}

/*
 * For flyrec's Python module. While `is_hidden`, this thread's launches and transfers are flyrec's
 * own, and are passed on unseen. Memory and modules that they bring about are still followed.
 */
__attribute__((visibility("default"))) void flyrec_python_hide_commands(bool is_hidden);

/* Whether any thread has done so, and a queue may therefore hold commands that were not seen. */
bool call_has_hidden_commands(void);

/* Calls the real function with the program's errno. Sets `result`, but not `status`. */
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

/* Whether the time window is open, and --device selects the call's device. */
bool call_passes_gate(const struct call *call);

/* Whether the call is recorded if it succeeds. */
static ALWAYS_INLINE bool call_is_selected(const struct call *call)
{
    return call->state->selection.succeeded &&
           (LIKELY(!call->state->is_gated) || call_passes_gate(call));
}

/*
 * For a call that has failed: writes its entry event, if only failures are selected. Returns
 * whether the call is recorded.
 */
bool call_record_failure(struct call *call);

/* After the handler of a failed call: records its cause and its exit, and tells the triggers. */
void call_conclude_failure(struct call *call);

/* Records where the program made a call that has no command or object with a site. */
void call_record_site(const struct call *call);

/* Writes the entry event, for a handler that delayed it. */
void call_record_entry(struct call *call);
