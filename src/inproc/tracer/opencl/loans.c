// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/loans.h"

#include "inproc/tracer/opencl/own_waits.h"

#include <stdlib.h>
#include <sys/queue.h>

/* A free that the program has asked for, and that the last of its loans will make. */
struct delayed_free {
    const struct route *route;
    clSVMFree_real *release;
    cl_context context; /* with a reference */
    void *address;
    size_t holders;
};

struct loan {
    struct errand errand;
    LIST_ENTRY(loan) link;
    const struct route *route;
    unsigned quirks;
    cl_event event; /* with a reference */
    struct span memory;
    /* Under the session lock: */
    uint64_t command; /* or 0, if that was refused */
    bool is_pending;
    unsigned holders; /* the watch, and each thread that is asking about the event */
    struct delayed_free *delayed;
};

/* Under the session lock; the newest first. */
static LIST_HEAD(, loan) pending;

static void leave_free(struct delayed_free *delayed)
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

static void mark_ended(struct errand *errand)
{
    struct loan *loan = (struct loan *)errand;

    session_lock();
    if (loan->is_pending)
        LIST_REMOVE(loan, link);
    loan->is_pending = false;
    session_unlock();
}

static void let_go(struct errand *errand)
{
    struct loan *loan = (struct loan *)errand;

    session_lock();

    bool last = --loan->holders == 0;

    session_unlock();
    if (!last)
        return;

    struct call_context outer = call_own_begin(loan->route);

    REAL(loan->route, clReleaseEvent)(loan->event);
    if (loan->delayed)
        leave_free(loan->delayed);
    free(loan);
    call_context = outer;
}

void loan_begin(const struct command *command, const struct memory *memory, cl_event event)
{
    const struct route *route = command->call->route;
    struct loan *loan = memory->host_storage.data ? malloc(sizeof *loan) : NULL;

    if (!loan)
        return;
    *loan = (struct loan){.errand = {.at_end = mark_ended, .afterwards = let_go},
                          .route = route,
                          .quirks = command->queue->quirks,
                          .event = event,
                          .memory = memory->host_storage,
                          .command = command->id,
                          .is_pending = true,
                          .holders = 1};
    REAL(route, clRetainEvent)(event);
    session_lock();
    LIST_INSERT_HEAD(&pending, loan, link);
    session_unlock();
    command_watch(command, event, (struct watch_subject){.errand = &loan->errand});
}

static bool overlaps(const struct loan *loan, struct span memory)
{
    uintptr_t lent = (uintptr_t)loan->memory.data, other = (uintptr_t)memory.data;

    return lent < other + memory.size && other < lent + loan->memory.size;
}

/* The newest that is pending on the memory, for the caller to let go of; or NULL. */
static struct loan *hold_loan_of(struct span memory)
{
    struct loan *loan;

    session_lock();
    for (loan = LIST_FIRST(&pending); loan && !overlaps(loan, memory);)
        loan = LIST_NEXT(loan, link);
    if (loan)
        loan->holders++;
    session_unlock();
    return loan;
}

/* Strikes off the loans of the memory for as long as `has_ended` says so. A callback may not ask.
 */
static enum loan_state settle(struct span memory,
                              bool (*has_ended)(const struct route *, unsigned, cl_event))
{
    enum loan_state state = LOANS_NONE;

    for (struct loan *loan; state == LOANS_NONE && (loan = hold_loan_of(memory));) {
        if (call_context.in_callback)
            state = LOANS_PENDING;
        else if (has_ended(loan->route, loan->quirks, loan->event))
            mark_ended(&loan->errand);
        else
            state = loan->command && !(loan->quirks & QUIRK_LOCKS_EVENTS)
                        ? LOANS_PENDING_WITH_COMMAND
                        : LOANS_PENDING;
        let_go(&loan->errand);
    }
    return state;
}

void loans_await(struct span memory)
{
    settle(memory, own_wait);
    watch_run_errands();
}

enum loan_state loans_of(struct span memory)
{
    return settle(memory, own_has_ended);
}

void loans_free_afterwards(const struct route *route, clSVMFree_real *release, cl_context context,
                           struct span memory)
{
    struct delayed_free *delayed = malloc(sizeof *delayed);

    /* Without memory it is never freed, which is safer than too early. */
    if (!delayed)
        return;
    *delayed = (struct delayed_free){.route = route,
                                     .release = release,
                                     .context = context,
                                     .address = (void *)memory.data,
                                     .holders = 1};
    REAL(route, clRetainContext)(context);
    session_lock();
    for (struct loan *loan = LIST_FIRST(&pending); loan; loan = LIST_NEXT(loan, link)) {
        if (overlaps(loan, memory) && !loan->delayed) {
            loan->delayed = delayed;
            delayed->holders++;
        }
    }
    session_unlock();
    leave_free(delayed);
}

void loans_note_refusal(uint64_t command)
{
    session_lock();
    for (struct loan *loan = LIST_FIRST(&pending); loan; loan = LIST_NEXT(loan, link))
        if (loan->command == command)
            loan->command = 0;
    session_unlock();
}
