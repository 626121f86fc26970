// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/overlap.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/queue_budget.h"

#define MAX_OPEN_LAUNCHES 1024 /* in a row */

bool overlap_is_in_use;

/* The signatures of the kernels that a dependent launch has followed. */
static struct table with_dependents;

/* These options need the end of each launch, or put copies between launches anyway. */
static bool needs_all_events(void)
{
    return !session_is_recording() || session_reads_back || session_settings.sync ||
           settings_watch_for_hangs(&session_settings) ||
           session_settings.text[SETTING_DEVICE_TIMES];
}

unsigned overlap_find_traits(const struct cuda_stream *stream, const struct signature *signature,
                             uint64_t number, bool is_dependent)
{
    if (!stream || needs_all_events())
        return 0;

    const void *followed = is_dependent ? PEEK(stream->last_kernel) : NULL;

    if (followed) {
        table_claim(&with_dependents, (uintptr_t)followed, 1);
        POKE(overlap_is_in_use, true);
    }
    /* Dependent launches mostly come in chains, so a new one is taken to be inside one. */
    return (followed ? DEPENDENT : 0) |
           ((followed && number == 1) || table_find(&with_dependents, (uintptr_t)signature)
                ? MAY_HAVE_DEPENDENT
                : 0);
}

struct cuda_watch *overlap_take_watch(const struct stream_command *command)
{
    static bool has_warned;
    struct cuda_stream *stream = command->stream;
    bool is_open =
        (command->traits & MAY_HAVE_DEPENDENT) && stream->open_launches < MAX_OPEN_LAUNCHES;

    /* Relaxed: it guards no data. */
    if (!PEEK(has_warned) && !__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        session_warn(OBJECT_NONE,
                     "dependent launches and the kernels before them have no times from here "
                     "on, so that they can overlap; --device-times times them all the same");
    /* Only its own thread could close a watch in such a stream, and that thread may end first. */
    if (is_open && (stream->flags & COMMAND_PER_THREAD_STREAM)) {
        POKE(stream->open_launches, stream->open_launches + 1);
        return NULL;
    }

    /* An open watch takes no room, but the event that closes it will. */
    struct cuda_watch *watch =
        stream_make_room(stream, 1, WAIT_SHORT) ? watch_take(stream, !is_open) : NULL;

    if (watch)
        watch->subject.is_open = is_open;
    return watch;
}

void overlap_close(struct cuda_stream *stream)
{
    if (LIKELY(!PEEK(stream->open_launches)) || !stream_lock_take(&stream->lock))
        return;
    if (stream->first && stream->last->subject.is_open && stream_can_be_asked(stream)) {
        struct internal_calls calls = internal_calls_begin(stream->context->handle);
        struct cuda_watch *marker = watch_take(stream, 1);

        if (marker) {
            marker->subject.command = stream->last->subject.command;
            watch_queue(stream, marker);
        }
        internal_calls_end(&calls);
    }
    stream_lock_release(&stream->lock);
}

void overlap_close_all(const struct context *only)
{
    contexts_for_each (context)
        streams_for_each (stream, context)
            if (!only || context == only)
                overlap_close(stream);
}
