// SPDX-License-Identifier: MIT
#include "tool/reader/operation.h"

#include "shared/events/operators.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

#define BLOCK_BYTES 168
#define MAX_SPARE_BLOCKS 4096

static void list_append(struct operation_list *list, struct operation *operation)
{
    operation->previous = list->last;
    operation->next = NULL;
    *(list->last ? &list->last->next : &list->first) = operation;
    list->last = operation;
    list->count++;
}

static void list_remove(struct operation_list *list, const struct operation *operation)
{
    *(list->first == operation ? &list->first : &operation->previous->next) = operation->next;
    *(list->last == operation ? &list->last : &operation->next->previous) = operation->previous;
    list->count--;
}

/* Most parts and operations are small and short-lived, so blocks of one size are reused. */
static void *take_block(struct joiner *joiner, size_t size)
{
    if (size > BLOCK_BYTES || !joiner->spare_count)
        return xrealloc(NULL, max_u64(size, BLOCK_BYTES));

    void *block = joiner->spare;

    joiner->spare = *(void **)block;
    joiner->spare_count--;
    return block;
}

static void give_block(struct joiner *joiner, void *block, size_t size)
{
    if (size > BLOCK_BYTES || joiner->spare_count == MAX_SPARE_BLOCKS) {
        free(block);
        return;
    }
    *(void **)block = joiner->spare;
    joiner->spare = block;
    joiner->spare_count++;
}

static const struct event *add_part(struct joiner *joiner, struct operation *operation,
                                    const struct event *event)
{
    size_t size = sizeof(struct part) + event_copy_size(event);
    struct part *part = take_block(joiner, size);

    part->next = NULL;
    part->index = joiner->events;
    event_copy(&part->event, event, part + 1);
    *(operation->parts ? &operation->last_part->next : &operation->parts) = part;
    operation->last_part = part;
    /* Reassembled data is counted apart, so that large values cannot cut an operation short. */
    joiner->bytes += sizeof *part + event->size;
    joiner->large_bytes += size - sizeof *part - event->size;
    return &part->event;
}

static struct operation *begin(struct joiner *joiner)
{
    struct operation *operation = take_block(joiner, sizeof *operation);

    *operation = (struct operation){0};
    joiner->bytes += sizeof *operation;
    list_append(&joiner->queue, operation);
    return operation;
}

static struct operation *begin_call(struct joiner *joiner, const struct event *event)
{
    struct operation *operation = begin(joiner);
    const struct operation *around =
        joiner->operators.count ? map_get(&joiner->operators, thread_key(event)) : NULL;

    operation->is_covered =
        around && (named_number(&around->parts->event, "traits") & OPERATOR_COVERS);
    operation->in_call = true;
    operation->outer = map_get(&joiner->calls, thread_key(event));
    map_set(&joiner->calls, thread_key(event), operation);
    return operation;
}

static void leave_call(struct joiner *joiner, struct operation *operation)
{
    uint64_t thread = thread_key(&operation->parts->event);
    struct operation *inner = map_get(&joiner->calls, thread);

    operation->in_call = false;
    if (inner == operation) {
        map_set(&joiner->calls, thread, operation->outer);
        return;
    }
    while (inner->outer != operation)
        inner = inner->outer;
    inner->outer = operation->outer;
}

static void leave_operator(struct joiner *joiner, struct operation *operation)
{
    operation->in_operator = false;
    map_set(&joiner->operators, thread_key(&operation->parts->event), NULL);
}

static bool is_finished(const struct joiner *joiner, const struct operation *operation)
{
    return !operation->in_call && !operation->in_operator &&
           (joiner->only_calls || (!operation_awaits_end(operation) &&
                                   (!operation->values_to_come || operation->status != 0)));
}

static void leave_flight(struct joiner *joiner, struct operation *operation)
{
    joiner->in_flight -= operation->in_flight;
    operation->in_flight = false;
}

static void free_operation(struct joiner *joiner, struct operation *operation)
{
    for (struct part *part = operation->parts, *next; part; part = next) {
        size_t size = event_copy_size(&part->event);

        next = part->next;
        joiner->bytes -= sizeof *part + part->event.size;
        joiner->large_bytes -= size - part->event.size;
        give_block(joiner, part, sizeof *part + size);
    }
    joiner->bytes -= sizeof *operation;
    give_block(joiner, operation, sizeof *operation);
}

static void deliver(struct joiner *joiner, struct operation_list *list, struct operation *operation)
{
    operation->doubtful |=
        joiner->source_is_incomplete || joiner->last_loss > operation->parts->index;
    if (operation->in_call)
        leave_call(joiner, operation);
    if (operation->in_operator)
        leave_operator(joiner, operation);
    if (operation->command && map_get(&joiner->commands, operation->id) == operation)
        map_set(&joiner->commands, operation->id, NULL);
    leave_flight(joiner, operation);
    list_remove(list, operation);
    operation->contents = &joiner->contents;
    joiner->contents.is_built = false;
    joiner->deliver(joiner->context, operation);
    free_operation(joiner, operation);
}

static void set_aside(struct joiner *joiner, struct operation *operation)
{
    list_remove(&joiner->queue, operation);
    list_append(&joiner->aside, operation);
    operation->set_aside = true;
}

static bool is_crowded(const struct joiner *joiner)
{
    return joiner->queue.count > joiner->window ||
           (joiner->window != JOINER_KEEP_ORDER && joiner->large_bytes > JOINER_ORDER_BYTES);
}

static void deliver_ready(struct joiner *joiner, uint64_t overdue_before)
{
    for (struct operation *first; (first = joiner->queue.first);) {
        if (is_finished(joiner, first)) {
            deliver(joiner, &joiner->queue, first);
        } else if (is_crowded(joiner)) {
            set_aside(joiner, first);
        } else if (first->parts->event.time < overdue_before) {
            if (joiner->overdue)
                joiner->overdue(joiner->context, first);
            set_aside(joiner, first);
        } else {
            return;
        }
    }
}

static void settle(struct joiner *joiner, struct operation *operation)
{
    if (!is_finished(joiner, operation))
        return;
    if (operation->set_aside)
        deliver(joiner, &joiner->aside, operation);
    else
        leave_flight(joiner, operation);
}

void joiner_feed_gap(struct joiner *joiner, const struct event *event)
{
    struct operation **open = NULL;
    size_t count = 0;

    joiner->events++;
    /* What a device or a kernel drops says nothing about the ends of calls and commands. */
    if (!event_is_from_device(event) && !event_is_from_system(event))
        joiner->last_loss = joiner->events;
    /* The exits of the calls that were open in that stream may be among the lost. */
    map_for_each (slot, &joiner->calls)
        for (struct operation *call = slot->value; call; call = call->outer)
            if (call->parts->event.stream == event->stream)
                *APPEND(open, count) = call;
    map_for_each (slot, &joiner->operators)
        if (((struct operation *)slot->value)->parts->event.stream == event->stream)
            *APPEND(open, count) = slot->value;
    for (size_t i = 0; i < count; i++) {
        (open[i]->in_operator ? leave_operator : leave_call)(joiner, open[i]);
        settle(joiner, open[i]);
    }
    free(open);

    struct operation *gap = begin(joiner);

    gap->is_gap = true;
    add_part(joiner, gap, event);
    deliver_ready(joiner, 0);
}

/* The call that an exit ends. Calls still open inside it were left by longjmp or an exception. */
static struct operation *call_ended_by(struct joiner *joiner, const struct event *exit)
{
    struct operation *call = map_get(&joiner->calls, thread_key(exit));

    while (call && call->entry && call->entry->format->function_hash != exit->format->function_hash)
        call = call->outer;
    for (struct operation *inner;
         call && (inner = map_get(&joiner->calls, thread_key(exit))) != call;) {
        leave_call(joiner, inner);
        settle(joiner, inner);
    }
    return call;
}

static struct operation *add_exit(struct joiner *joiner, const struct event *event)
{
    struct operation *operation = call_ended_by(joiner, event);

    if (operation)
        leave_call(joiner, operation);
    else
        operation = begin(joiner);
    operation->exit = add_part(joiner, operation, event);
    operation->status = exit_status(event->format, event->payload);
    return operation;
}

static struct operation *add_command(struct joiner *joiner, const struct event *event)
{
    uint16_t flags = (uint16_t)named_number(event, "flags");
    struct operation *operation = map_get(&joiner->calls, thread_key(event));

    /* If the call's entry was lost, begin the call here, since its exit will still come. */
    if (flags & COMMAND_WITHOUT_CALL)
        operation = begin(joiner);
    else if (!operation)
        operation = begin_call(joiner, event);

    const struct event *copy = add_part(joiner, operation, event);

    if (!operation->command) {
        operation->command = copy;
        operation->id = named_number(event, "command");
        operation->flags = flags;
        operation->values_to_come = (unsigned)named_number(event, "snapshots");
        map_set(&joiner->commands, operation->id, operation);
        operation->in_flight = true;
        joiner->in_flight++;
    }
    return operation;
}

static struct operation *add_outcome(struct joiner *joiner, const struct event *event)
{
    struct operation *operation = map_get(&joiner->commands, named_number(event, "command"));

    if (!operation)
        operation = begin(joiner);

    const struct event *copy = add_part(joiner, operation, event);

    if (event_is(event, &complete_schema))
        operation->complete = copy;
    else if (operation->values_to_come && !event_is(event, &chain_schema))
        operation->values_to_come--;
    return operation;
}

static struct operation *add_to_operator(struct joiner *joiner, const struct event *event)
{
    struct operation *operation = map_get(&joiner->operators, thread_key(event));
    bool begins = event_is(event, &operator_schema);

    if (operation && !event_is(event, &tensor_schema))
        leave_operator(joiner, operation);
    if (operation && begins)
        settle(joiner, operation);
    if (!operation || begins)
        operation = begin(joiner);
    add_part(joiner, operation, event);
    if (begins) {
        operation->in_operator = true;
        map_set(&joiner->operators, thread_key(event), operation);
    }
    return operation;
}

static struct operation *add_event(struct joiner *joiner, const struct event *event)
{
    const struct event_type *schema = event->format->schema;
    struct operation *operation = NULL;

    if (event->format->role == FORMAT_CALL_ENTRY) {
        operation = begin_call(joiner, event);
        operation->entry = add_part(joiner, operation, event);
        return operation;
    }
    if (event->format->role == FORMAT_CALL_EXIT)
        return add_exit(joiner, event);
    if (schema == &launch_schema || schema == &transfer_schema || schema == &command_schema)
        return add_command(joiner, event);
    if (schema == &complete_schema || schema == &values_schema || schema == &digest_schema ||
        schema == &chain_schema || (schema == &device_end_schema && named_number(event, "awaited")))
        return add_outcome(joiner, event);
    if (schema == &operator_schema || schema == &tensor_schema || schema == &operator_end_schema)
        return add_to_operator(joiner, event);
    if (schema == &allocate_schema || schema == &release_schema || schema == &warning_schema ||
        schema == &build_log_schema || schema == &create_schema || schema == &stale_schema ||
        schema == &fingerprint_schema || schema == &caller_schema ||
        (schema == &callback_schema && !named_number(event, "is_running")))
        operation = map_get(&joiner->calls, thread_key(event));
    if (!operation)
        operation = begin(joiner);
    add_part(joiner, operation, event);
    return operation;
}

struct complete_event operation_end(const struct operation *operation)
{
    struct complete_event end = {0};

    if (operation->complete)
        event_decode(operation->complete, &end);
    return end;
}

struct chain_event operation_chain(const struct operation *operation)
{
    const struct event *event =
        operation->flags & COMMAND_OVERLAPS ? operation_part(operation, &chain_schema) : NULL;
    struct chain_event chain = {0};

    if (event)
        event_decode(event, &chain);
    return chain;
}

const struct event *operation_part(const struct operation *operation,
                                   const struct event_type *schema)
{
    for (const struct part *part = operation->parts; part; part = part->next)
        if (event_is(&part->event, schema))
            return &part->event;
    return NULL;
}

/* The operation to cut short in order to free memory, or NULL. operation.h has the limits. */
static struct operation *operation_to_cut(const struct joiner *joiner)
{
    struct operation *oldest = joiner->aside.first ? joiner->aside.first : joiner->queue.first;

    if (joiner->window == JOINER_KEEP_ORDER &&
        joiner->bytes > JOINER_ORDER_BYTES + joiner->in_flight * JOINER_BYTES_A_COMMAND)
        return oldest;
    return joiner->bytes > JOINER_DOUBTFUL_BYTES && joiner->last_loss > oldest->parts->index
               ? oldest
               : NULL;
}

/* Whether the event ends a call that has set an argument, and of which nothing else came. */
static bool ends_plain_argument(const struct operation *call, const struct event *event)
{
    const struct format *format = event->format;

    return format->role == FORMAT_CALL_EXIT && format->row->class == CLASS_ARGUMENT && call &&
           call->in_call && call->entry && call->parts == call->last_part &&
           call->entry->format->function_hash == format->function_hash &&
           thread_key(call->entry) == thread_key(event) && !exit_status(format, event->payload);
}

void joiner_feed(struct joiner *joiner, const struct event *event)
{
    struct operation *newest = joiner->queue.last;

    joiner->events++;
    if (joiner->drops_arguments && ends_plain_argument(newest, event)) {
        leave_call(joiner, newest);
        list_remove(&joiner->queue, newest);
        free_operation(joiner, newest);
        return;
    }
    settle(joiner, add_event(joiner, event));
    deliver_ready(joiner, 0);
    for (struct operation *cut;
         UNLIKELY(joiner->bytes > JOINER_ORDER_BYTES) && (cut = operation_to_cut(joiner));) {
        cut->cut_short = true;
        deliver(joiner, cut->set_aside ? &joiner->aside : &joiner->queue, cut);
        deliver_ready(joiner, 0);
    }
}

bool joiner_has_begun(const struct joiner *joiner, uint64_t time)
{
    const struct operation *oldest =
        joiner->aside.first ? joiner->aside.first : joiner->queue.first;

    return oldest && oldest->parts->event.time <= time;
}

void joiner_hurry(struct joiner *joiner, uint64_t time)
{
    deliver_ready(joiner, time);
}

void joiner_finish(struct joiner *joiner)
{
    while (joiner->aside.first)
        deliver(joiner, &joiner->aside, joiner->aside.first);
    while (joiner->queue.first)
        deliver(joiner, &joiner->queue, joiner->queue.first);
    while (joiner->spare_count)
        free(take_block(joiner, BLOCK_BYTES));
    free(joiner->contents.entries);
    map_free(&joiner->calls, NULL);
    map_free(&joiner->operators, NULL);
    map_free(&joiner->commands, NULL);
}

uint32_t operation_site(const struct operation *operation)
{
    if (operation->command)
        return (uint32_t)named_number(operation->command, "site");
    for (const struct part *part = operation->parts; part; part = part->next) {
        const struct event *event = &part->event;

        if (event_is(event, &caller_schema) || event_is(event, &allocate_schema) ||
            event_is(event, &release_schema) || event_is(event, &create_schema))
            return (uint32_t)named_number(event, "site");
    }
    return 0;
}

bool operation_builds(const struct operation *operation)
{
    const struct format *format = operation->entry ? operation->entry->format : NULL;

    return format && format->row && format->row->class == CLASS_BUILD &&
           (format_has_flag(format, CALL_BUILDS | CALL_LOADS) ||
            format_field(format, "input_programs"));
}
