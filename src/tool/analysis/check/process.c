// SPDX-License-Identifier: MIT
#include "tool/analysis/check/process.h"

#include "util/alloc.h"

#include <stdlib.h>

struct checked_process *checked_process_new(const struct catalog *catalog, struct flaws *flaws)
{
    struct checked_process *process = xzalloc(sizeof *process);

    process->order = (struct order){.on_ready = buffers_apply, .context = &process->buffers};
    process->buffers = (struct buffers){.order = &process->order, .flaws = flaws};
    process->accesses = (struct accesses){.buffers = &process->buffers, .catalog = catalog};
    process->waits = (struct waits){.flaws = flaws, .recorded = &catalog->recorded};
    process->builds = (struct builds){.flaws = flaws};
    return process;
}

static int64_t marking_command(const struct checked_process *process, int64_t mark)
{
    return (int64_t)(uintptr_t)map_get(&process->marks, (uint64_t)mark) - 1;
}

static void set_mark(struct checked_process *process, const struct operation *operation,
                     int64_t command)
{
    int64_t mark = call_number(operation->entry, "hEvent");

    order_count_references(&process->order, marking_command(process, mark), -1);
    map_set(&process->marks, (uint64_t)mark, (void *)(uintptr_t)(command + 1));
}

/* Fills in the site and the queue of `by` too. */
static struct order_step step_of(const struct event *command, struct mention *by)
{
    union {
        struct launch_event launch;
        struct transfer_event transfer;
        struct command_event other;
    } event;
    struct order_step step = {.kind = COMMAND_OTHER, .event = OBJECT_NONE, .known_at = NEVER};

    event_decode(command, &event);
    if (event_is(command, &command_schema))
        step.kind = event.other.kind;
    step.waits = event_is(command, &launch_schema)     ? event.launch.waits
                 : event_is(command, &transfer_schema) ? event.transfer.waits
                                                       : event.other.waits;
    /* Launch, transfer and command events begin with the same fields. */
    by->id = event.other.command;
    by->site = event.other.site;
    by->queue = step.queue = event.other.queue;
    by->flags = step.flags = event.other.flags;
    return step;
}

/*
 * Where transfers are staged, some have completed when their call returns: an asynchronous copy to
 * pageable memory, and a synchronous transfer to the host or with managed memory.
 */
static bool ends_in_its_call(const struct operation *operation)
{
    struct transfer_event transfer;

    if (!api_of_command(operation->flags)->rules.stages_transfers ||
        !event_is(operation->command, &transfer_schema))
        return false;
    event_decode(operation->command, &transfer);
    if (call_is_async(operation))
        return transfer.target == OBJECT_NONE && transfer.direction != DIRECTION_FILL &&
               transfer.host_memory != HOST_PINNED;
    return transfer.target == OBJECT_NONE || transfer.source_kind == MEMORY_MANAGED ||
           transfer.target_kind == MEMORY_MANAGED;
}

static bool has_event(const struct operation *operation, const struct order_step *step)
{
    if (!api_of_command(step->flags)->rules.commands_have_events || step->kind == COMMAND_HOST_WAIT)
        return step->kind == COMMAND_MARKER;
    return !operation->exit || call_number(operation->exit, "event") >= 0;
}

static void add_command(struct checked_process *process, const struct operation *operation,
                        const char *ranges)
{
    enum call_flags flags = call_row(operation)->flags;
    struct mention by = call_mention(operation);

    by.ranges = ranges;

    struct order_step step = step_of(operation->command, &by);
    struct complete_event end = operation_end(operation);
    bool is_plain = event_is(operation->command, &command_schema);
    bool is_opaque = step.kind == COMMAND_BATCH || (is_plain && (flags & CALL_WRITES_UNSEEN));
    struct work *work = accesses_of(&process->accesses, operation, &by, is_opaque);

    if (step.kind == COMMAND_BATCH || !is_plain) {
        waits_feed_work(&process->waits, operation, &by, work && work->is_launch);
        process->commands++;
        process->timed += end.timed;
    }
    if (step.flags & COMMAND_BLOCKING)
        waits_feed_wait(&process->waits, operation, &by);
    if ((step.flags & COMMAND_BLOCKING) || (flags & CALL_SIGNALS) || ends_in_its_call(operation))
        step.known_at = call_end(operation);
    /* A command that failed may have been cancelled, and then it touched nothing. */
    if (work &&
        (operation->status || (end.status && api_of_command(step.flags)->rules.failure_cancels)))
        *work = (struct work){.is_opaque = true};
    step.event = has_event(operation, &step) ? (int64_t)by.id : OBJECT_NONE;
    step.is_gate = flags & CALL_WAITS_UNSEEN;
    step.ends_from = by.time + end.device_ns;
    step.work = work;
    order_add(&process->order, &step);
    if (flags & CALL_RECORDS_MARK)
        set_mark(process, operation, step.event);
}

/* All zero unless the call makes an image. */
static struct image_shape image_of(const struct event *entry)
{
    for (size_t i = 0; entry && i < entry->format->field_count; i++) {
        const struct field *field = &entry->format->fields[i];

        if (field->style->read_image)
            return field->style->read_image(event_bytes(entry, field));
    }
    return (struct image_shape){0};
}

/* Whether its rows are padded. The ranges of an image's transfers do not count such padding. */
static bool has_gaps(const struct image_shape *image, uint64_t bytes)
{
    return image->is_2d && image->row_pitch && image->row_pitch * image->height != bytes;
}

static enum memory_origin origin_of(const struct operation *operation,
                                    const struct allocate_event *allocation, bool is_view)
{
    const struct event *call = operation->entry ? operation->entry : operation->exit;
    enum call_flags flags = call ? call->format->row->flags : 0;

    if (allocation->parent != OBJECT_NONE)
        return allocation->block ? ORIGIN_FRESH : ORIGIN_FILLED;
    if (allocation->kind == MEMORY_SHARED)
        return (flags & CALL_DEVICE_MEMORY) && !(allocation->flags & MEMORY_FINE_GRAINED)
                   ? ORIGIN_FRESH
                   : ORIGIN_SHARED;
    /* A list of properties that is not empty may name external memory. */
    if (allocation->kind > MEMORY_DEVICE || !operation->entry || is_view ||
        (allocation->flags & MEMORY_USES_HOST_POINTER) || (flags & CALL_IMPORTS) ||
        call_bytes(operation->entry, "properties").size > sizeof(uint64_t))
        return ORIGIN_SHARED;
    return allocation->flags & MEMORY_COPIES_HOST_POINTER ? ORIGIN_FILLED : ORIGIN_FRESH;
}

static void add_allocation(struct checked_process *process, const struct operation *operation,
                           const struct event *event)
{
    struct mention by = call_mention(operation);
    struct image_shape image = image_of(operation->entry);
    struct allocate_event allocation;

    event_decode(event, &allocation);
    by.site = allocation.site;
    if (allocation.block)
        by.function = "flyrec_block_declare";
    if (has_gaps(&image, allocation.bytes))
        allocation.parent = OBJECT_NONE;
    /* Older traces give no image a parent. */
    if (image.buffer && allocation.parent == OBJECT_NONE)
        buffers_share(&process->buffers, image.buffer);
    buffers_add(&process->buffers, &allocation, origin_of(operation, &allocation, image.buffer),
                &by, operation->entry ? operation->entry->format->api : DEFAULT_API);
}

static void add_objects(struct checked_process *process, const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct fingerprint_event fingerprint;

        if (event_is(&part->event, &allocate_schema)) {
            add_allocation(process, operation, &part->event);
        } else if (event_is(&part->event, &release_schema)) {
            buffers_release(&process->buffers, call_number(&part->event, "memory"));
        } else if (event_is(&part->event, &fingerprint_schema)) {
            event_decode(&part->event, &fingerprint);
            if (fingerprint.program >= 0 && fingerprint.hash)
                builds_add_program(&process->builds, operation, &fingerprint);
        }
    }
}

/* Calls do not number a default stream, so a wait for one is taken as a wait for all streams. */
static void wait_for_stream(struct checked_process *process, const struct operation *operation,
                            int64_t stream)
{
    order_add(&process->order, &(struct order_step){.kind = COMMAND_HOST_WAIT,
                                                    .queue = stream < 0 ? OBJECT_NONE : stream,
                                                    .event = OBJECT_NONE,
                                                    .known_at = call_end(operation)});
}

static bool says_complete(const struct operation *operation)
{
    struct span answer = call_bytes(operation->exit, "param_value");

    return call_number(operation->entry, "param_name") ==
               operation_api(operation)->event_status_query &&
           answer.size >= sizeof(int32_t) && load_signed(answer.data, sizeof(int32_t)) <= 0;
}

static void follow_events(struct checked_process *process, const struct operation *operation)
{
    static const char *const marks[] = {"hEvent", "hStart", "hEnd"};
    const struct api_function *row = call_row(operation);
    struct order *order = &process->order;
    const struct event *entry = operation->entry;
    /* "Not ready" is not a failure, so operation->status does not have it. */
    bool is_ready = (row->flags & (CALL_PROVES_STREAM | CALL_PROVES_MARKS)) &&
                    call_number(operation->exit, "status") == 0;

    if (row->retains == KIND_EVENT || row->releases == KIND_EVENT)
        order_count_references(order, call_number(entry, "event"), row->retains ? 1 : -1);
    else if (row->flags & CALL_CREATES_USER_EVENT)
        order_add_user_event(order, call_number(operation->exit, "result"));
    else if (row->flags & CALL_SETS_USER_EVENT)
        order_set_user_event(order, call_number(entry, "event"));
    else if ((row->flags & CALL_PROVES_EVENT) ||
             ((row->flags & CALL_QUERIES_EVENT) && says_complete(operation)))
        order_learn(order, call_number(entry, "event"), operation->parts->event.time);
    else if (row->releases == KIND_MARK)
        set_mark(process, operation, OBJECT_NONE);
    else if ((row->flags & CALL_PROVES_STREAM) && is_ready)
        wait_for_stream(process, operation, call_number(entry, "hStream"));
    for (size_t i = 0; (row->flags & CALL_PROVES_MARKS) && is_ready && i < COUNT_OF(marks); i++)
        order_learn(order, marking_command(process, call_number(entry, marks[i])),
                    call_end(operation));
}

void checked_process_feed(struct checked_process *process, const struct operation *operation,
                          const char *ranges)
{
    const struct api_function *row = call_row(operation);

    order_advance(&process->order, operation->parts->event.time);
    /* A wait that reports a command's failure has waited all the same. */
    if (operation->status &&
        operation->status != operation_api(operation)->statuses.awaited_command_failed)
        return;
    if (operation->command && !(operation->flags & COMMAND_INTO_GRAPH) &&
        (!operation->status || (operation->flags & COMMAND_BLOCKING)))
        add_command(process, operation, ranges);
    else if (row->class == CLASS_ALLOCATION)
        waits_feed_allocation(&process->waits, operation, row->flags & CALL_DRAINS);
    else if (row->flags & CALL_SHARES)
        buffers_share(&process->buffers, (uint64_t)call_number(operation->entry, "dptr"));
    else
        follow_events(process, operation);
    if ((row->flags & (CALL_DRAINS | CALL_ENDS_CONTEXT)) &&
        operation_part(operation, &release_schema))
        wait_for_stream(process, operation, OBJECT_NONE);
    add_objects(process, operation);
    if (row->flags & (CALL_BUILDS | CALL_LOADS))
        waits_feed_build(&process->waits);
    if (row->flags & (CALL_BUILDS | CALL_LOADS | CALL_MAKES_CONTEXT))
        builds_feed(&process->builds, operation);
}

void checked_process_free(void *memory)
{
    struct checked_process *process = memory;

    order_free(&process->order);
    buffers_free(&process->buffers);
    accesses_free(&process->accesses);
    waits_free(&process->waits);
    builds_free(&process->builds);
    map_free(&process->marks, NULL);
    free(process);
}
