// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/idle.h"

#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/queue.h"
#include "inproc/tracer/opencl/user_event_epoch.h"
#include "inproc/tracer/opencl/wrap.h"
#include "inproc/tracer/visit.h"
#include "shared/base/affix.h"

static bool follows_finishes; /* under the session lock */

static bool is_passed_on(const struct function *function)
{
    void (*handler)(struct call *) = function->handler;

    if (handler == on_queue_info)
        return !queues_get_profiling();
    /* Results that are objects need their numbers. */
    if (handler == call_forward)
        return function->result != RETURNS_NEW && !strstr(function->name, "IDs") &&
               !starts_with(function->name, "clCreate");
    return handler == on_flush || handler == on_reference_query || handler == on_memory_info ||
           handler == on_program_info;
}

enum handler_mode idle_handler_mode(const struct function *function)
{
    void (*handler)(struct call *) = function->handler;

    if (handler == on_outside_wait || handler == on_create_event)
        epoch_note_outside_waits();
    if (shortcut_of((enum function_index)(function - functions)))
        return HANDLER_SHORTCUT;
    if (is_passed_on(function))
        return HANDLER_NEVER;
    return (starts_with(function->name, "clEnqueue") && handler != on_enqueue_free_shared) ||
                   (handler == on_finish && !follows_finishes) || handler == on_wait
               ? HANDLER_IF_WANTED
               : HANDLER_AFTER_POLL;
}

void idle_follow_finishes(void)
{
    struct function_state *finish = &function_states[FN_clFinish];

    session_lock();
    follows_finishes = true;
    if (finish->ready) {
        finish->idle_mode = HANDLER_AFTER_POLL;
        /* Relaxed: see handler_mode_in(). */
        __atomic_store_n(&finish->handler_mode, HANDLER_AFTER_POLL, __ATOMIC_RELAXED);
    }
    session_unlock();
}

/* The stores here are relaxed, like those in object_mark_borrowed(). */
static void assume_borrowed(struct object *object)
{
    if (object_is_released(object))
        __atomic_store_n(&object->borrowed, true, __ATOMIC_RELAXED);
}

static void assume_parent_borrowed(struct object *object)
{
    struct object *parent = __atomic_load_n(&object->parent, __ATOMIC_RELAXED);

    if (parent && !object_is_released(object))
        assume_borrowed(parent);
}

/* A query that was not followed may have given the program a released object back. */
static void allow_for_queries(void)
{
    objects_for_each(KIND_CONTEXT, assume_borrowed);
    objects_for_each(KIND_QUEUE, assume_borrowed);
    objects_for_each(KIND_PROGRAM, assume_borrowed);
    objects_for_each(KIND_MEMORY, assume_parent_borrowed);
}

static void prepare_for_visit(void)
{
    struct range stale;

    if (session_is_standby)
        allow_for_queries();
    events_prepare_for_visit();
    epoch_assume_dependencies();
    /* The program may have unmapped them unseen. */
    while (session_is_standby && ranges_remove_overlap(&mappings, NULL, UINTPTR_MAX, &stale))
        continue;
}

static void explain_missing_times(void)
{
    if (visit_has_begun() && !session_settings.critical_only &&
        !session_own_settings.text[SETTING_DEVICE_TIMES] && session_is_standby &&
        queues_lack_profiling())
        session_warn(OBJECT_NONE,
                     "a queue without profiling may give no device times; for those, start "
                     "the program with FLYREC_DEVICE_TIMES=1");
}

static __attribute__((constructor)) void listen_for_visits(void)
{
    static struct visit_listener listener = {.prepare = prepare_for_visit,
                                             .follow = explain_missing_times};

    visit_listen(&listener);
}
