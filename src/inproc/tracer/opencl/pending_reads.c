// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/pending_reads.h"

#include "inproc/tracer/opencl/own_waits.h"

#include <stdlib.h>
#include <sys/queue.h>

/* A free that the program has asked for, and that is made when the last read has ended. */
struct delayed_free {
    const struct route *route;
    clSVMFree_real *release;
    cl_context context; /* with a reference */
    void *address;
    size_t holders;
};

struct pending_read {
    struct completion_callback callback;
    LIST_ENTRY(pending_read) link;
    const struct route *route;
    unsigned quirks;
    cl_event event; /* with a reference */
    struct span memory;
    /* Under the session lock: */
    uint64_t command; /* 0 if the runtime refused the command */
    bool is_pending;
    unsigned holders; /* the watch, and each thread that is querying the event */
    struct delayed_free *delayed;
};

/* Under the session lock; the newest first. */
static LIST_HEAD(, pending_read) pending;

static void release_delayed_free(struct delayed_free *delayed)
{
    session_lock();

    bool last = --delayed->holders == 0;

    session_unlock();
    if (!last)
        return;
    delayed->release(delayed->context, delayed->address);
    REAL(delayed->route, clReleaseContext)(delayed->context);
    free(delayed);
}

static void mark_ended(struct completion_callback *callback)
{
    struct pending_read *read = (struct pending_read *)callback;

    session_lock();
    if (read->is_pending)
        LIST_REMOVE(read, link);
    read->is_pending = false;
    session_unlock();
}

static void drop_hold(struct completion_callback *callback)
{
    struct pending_read *read = (struct pending_read *)callback;

    session_lock();

    bool last = --read->holders == 0;

    session_unlock();
    if (!last)
        return;

    struct call_context outer = call_own_begin(read->route);

    REAL(read->route, clReleaseEvent)(read->event);
    if (read->delayed)
        release_delayed_free(read->delayed);
    free(read);
    call_context = outer;
}

void pending_read_add(const struct opencl_command *command, const struct memory *memory,
                      cl_event event)
{
    const struct route *route = command->call->route;
    struct pending_read *read = memory->host_storage.data ? malloc(sizeof *read) : NULL;

    if (!read)
        return;
    *read = (struct pending_read){.callback = {.at_end = mark_ended, .deferred = drop_hold},
                                  .route = route,
                                  .quirks = command->queue->quirks,
                                  .event = event,
                                  .memory = memory->host_storage,
                                  .command = command->id,
                                  .is_pending = true,
                                  .holders = 1};
    REAL(route, clRetainEvent)(event);
    session_lock();
    LIST_INSERT_HEAD(&pending, read, link);
    session_unlock();
    command_watch(command, event, (struct watch_subject){.callback = &read->callback});
}

static bool overlaps(const struct pending_read *read, struct span memory)
{
    uintptr_t start = (uintptr_t)read->memory.data, other = (uintptr_t)memory.data;

    return start < other + memory.size && other < start + read->memory.size;
}

/* The newest pending read that overlaps the memory, or NULL. The caller must call drop_hold(). */
static struct pending_read *hold_read_of(struct span memory)
{
    struct pending_read *read;

    session_lock();
    for (read = LIST_FIRST(&pending); read && !overlaps(read, memory);)
        read = LIST_NEXT(read, link);
    if (read)
        read->holders++;
    session_unlock();
    return read;
}

/* Retires the memory's reads until `has_ended` is false. In a callback, it may query none. */
static enum pending_read_state settle(struct span memory,
                                      bool (*has_ended)(const struct route *, unsigned, cl_event))
{
    enum pending_read_state state = READS_NONE;

    for (struct pending_read *read; state == READS_NONE && (read = hold_read_of(memory));) {
        if (call_context.in_callback)
            state = READS_PENDING;
        else if (has_ended(read->route, read->quirks, read->event))
            mark_ended(&read->callback);
        else
            state = read->command && !(read->quirks & QUIRK_LOCKS_EVENTS)
                        ? READS_PENDING_WITH_COMMAND
                        : READS_PENDING;
        drop_hold(&read->callback);
    }
    return state;
}

void pending_reads_await(struct span memory)
{
    settle(memory, own_wait);
    watch_run_deferred();
}

enum pending_read_state pending_reads_of(struct span memory)
{
    return settle(memory, own_has_ended);
}

void pending_reads_defer_free(const struct route *route, clSVMFree_real *release,
                              cl_context context, struct span memory)
{
    struct delayed_free *delayed = malloc(sizeof *delayed);

    /* If malloc fails, leak the program's memory, which is safer than freeing it too early. */
    if (!delayed)
        return;
    *delayed = (struct delayed_free){.route = route,
                                     .release = release,
                                     .context = context,
                                     .address = (void *)memory.data,
                                     .holders = 1};
    REAL(route, clRetainContext)(context);
    session_lock();
    for (struct pending_read *read = LIST_FIRST(&pending); read; read = LIST_NEXT(read, link)) {
        if (overlaps(read, memory) && !read->delayed) {
            read->delayed = delayed;
            delayed->holders++;
        }
    }
    session_unlock();
    release_delayed_free(delayed);
}

void pending_reads_note_refusal(uint64_t command)
{
    session_lock();
    for (struct pending_read *read = LIST_FIRST(&pending); read; read = LIST_NEXT(read, link))
        if (read->command == command)
            read->command = 0;
    session_unlock();
}
