// SPDX-License-Identifier: MIT
#include "tool/analysis/check/process.h"

#include "shared/api/opencl/headers.h"
#include "util/alloc.h"

#include <stdlib.h>

struct checked_process *checked_process_new(const struct catalog *catalog, struct flaws *flaws)
{
    struct checked_process *process = xzalloc(sizeof *process);

    process->order = (struct order){buffers_apply, &process->buffers};
    process->buffers = (struct buffers){&process->order, flaws};
    process->accesses = (struct accesses){&process->buffers, catalog};
    process->waits = (struct waits){flaws, &catalog->recorded};
    process->builds = (struct builds){flaws};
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
    struct order_step step = {COMMAND_OTHER, .event = OBJECT_NONE, .known_at = NEVER};

    event_decode(command, &event);
    if (event_is(command, &command_schema))
        step.kind = event.other.kind;
    step.waits = event_is(command, &launch_schema)     ? event.launch.waits
                 : event_is(command, &transfer_schema) ? event.transfer.waits
                                                       : event.other.waits;
    /* All three begin alike. */
    by->id = event.other.command;
    by->site = event.other.site;
    by->queue = step.queue = event.other.queue;
    by->flags = step.flags = event.other.flags;
    return step;
}

/*
 * Of CUDA's: a copy to pageable memory, whatever its name; and without a stream, a transfer to the
 * host or with managed memory.
 */
static bool ends_in_its_call(const struct operation *operation, const char *function)
{
    struct transfer_event transfer;

    if (!(operation->flags & COMMAND_OF_CUDA) || !event_is(operation->command, &transfer_schema))
        return false;
    event_decode(operation->command, &transfer);
    if (strstr(function, "Async"))
        return transfer.target == OBJECT_NONE && transfer.direction != DIRECTION_FILL &&
               transfer.host_memory != HOST_PINNED;
    return transfer.target == OBJECT_NONE || transfer.source_kind == MEMORY_MANAGED ||
           transfer.target_kind == MEMORY_MANAGED;
}

static bool has_event(const struct operation *operation, const struct order_step *step)
{
    if (step->flags & COMMAND_OF_CUDA || step->kind == COMMAND_HOST_WAIT)
        return step->kind == COMMAND_MARKER;
    return !operation->exit || call_number(operation->exit, "event") >= 0;
}

static void add_command(struct checked_process *process, const struct operation *operation,
                        enum meaning meaning, const char *ranges)
{
    struct mention by = call_mention(operation);

    by.ranges = ranges;

    struct order_step step = step_of(operation->command, &by);
    struct complete_event end = operation_end(operation);
    bool is_plain = event_is(operation->command, &command_schema);
    bool signals = meaning == MEANS_SIGNAL || meaning == MEANS_WRITING_SIGNAL;
    bool is_opaque = step.kind == COMMAND_BATCH || meaning == MEANS_WRITING_SIGNAL ||
                     (is_plain && (meaning == MEANS_OPAQUE || meaning == MEANS_GATE));
    struct work *work = accesses_of(&process->accesses, operation, &by, is_opaque);

    if (step.kind == COMMAND_BATCH || !is_plain) {
        waits_feed_work(&process->waits, operation, &by, work && work->is_launch);
        process->commands++;
        process->timed += end.timed;
    }
    if (step.flags & COMMAND_BLOCKING)
        waits_feed_wait(&process->waits, operation, &by);
    if ((step.flags & COMMAND_BLOCKING) || signals || ends_in_its_call(operation, by.function))
        step.known_at = call_end(operation);
    /* OpenCL cancels what waits for a command that has failed. */
    if (work && (end.status < 0 || operation->status))
        *work = (struct work){.is_opaque = true};
    step.event = has_event(operation, &step) ? (int64_t)by.id : OBJECT_NONE;
    step.is_gate = meaning == MEANS_GATE;
    step.ends_from = by.time + end.device_ns;
    step.work = work;
    order_add(&process->order, &step);
    if (meaning == MEANS_RECORDS_MARK)
        set_mark(process, operation, step.event);
}

/* All zero unless the call makes an image. */
static cl_image_desc image_description(const struct operation *operation)
{
    struct span given = call_bytes(operation->entry, "image_desc");
    cl_image_desc description = {0};

    if (given.size == sizeof description)
        memcpy(&description, given.data, sizeof description);
    return description;
}

/* The ranges of an image's transfers count its bytes without gaps. */
static bool has_gaps(const cl_image_desc *image, uint64_t bytes)
{
    return image->image_type == CL_MEM_OBJECT_IMAGE2D && image->image_row_pitch &&
           image->image_row_pitch * image->image_height != bytes;
}

static enum origin origin_of(const struct operation *operation, const char *function,
                             const struct allocate_event *allocation)
{
    if (allocation->parent != OBJECT_NONE)
        return allocation->block ? ORIGIN_FRESH : ORIGIN_FILLED;
    if (allocation->kind == MEMORY_SHARED)
        return strcmp(function, "clDeviceMemAllocINTEL") == 0 ||
                       ((strcmp(function, "clSVMAlloc") == 0 ||
                         strcmp(function, "clSVMAllocARM") == 0) &&
                        !(allocation->flags & CL_MEM_SVM_FINE_GRAIN_BUFFER))
                   ? ORIGIN_FRESH
                   : ORIGIN_SHARED;
    /* Properties name external memory, for all that is known. */
    if (allocation->kind > MEMORY_DEVICE || !operation->entry ||
        image_description(operation).buffer || (allocation->flags & CL_MEM_USE_HOST_PTR) ||
        strcmp(function, "cuMemMap") == 0 || strcmp(function, "clImportMemoryARM") == 0 ||
        (strstr(function, "From") && !strstr(function, "FromPool")) ||
        call_bytes(operation->entry, "properties").size > sizeof(cl_ulong))
        return ORIGIN_SHARED;
    return allocation->flags & CL_MEM_COPY_HOST_PTR ? ORIGIN_FILLED : ORIGIN_FRESH;
}

static void add_allocation(struct checked_process *process, const struct operation *operation,
                           const struct event *event)
{
    struct mention by = call_mention(operation);
    cl_image_desc image = image_description(operation);
    struct allocate_event allocation;

    event_decode(event, &allocation);
    by.site = allocation.site;
    if (allocation.block)
        by.function = "flyrec_block_declare";
    if (operation->entry && strcmp(operation->entry->format->system, CUDA_SYSTEM) == 0)
        by.flags = COMMAND_OF_CUDA;
    if (has_gaps(&image, allocation.bytes))
        allocation.parent = OBJECT_NONE;
    /* Older traces give no image a parent. */
    if (image.buffer && allocation.parent == OBJECT_NONE)
        buffers_share(&process->buffers, (uintptr_t)image.buffer);
    buffers_add(&process->buffers, &allocation, origin_of(operation, by.function, &allocation),
                &by);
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

/* A default stream has no number here, so that stands for them all. */
static void wait_for_stream(struct checked_process *process, const struct operation *operation,
                            int64_t stream)
{
    order_add(&process->order,
              &(struct order_step){COMMAND_HOST_WAIT, stream < 0 ? OBJECT_NONE : stream,
                                   .event = OBJECT_NONE, .known_at = call_end(operation)});
}

static bool says_complete(const struct operation *operation)
{
    struct span answer = call_bytes(operation->exit, "param_value");

    return call_number(operation->entry, "param_name") == CL_EVENT_COMMAND_EXECUTION_STATUS &&
           answer.size >= sizeof(cl_int) && load_signed(answer.data, sizeof(cl_int)) <= CL_COMPLETE;
}

static void follow_events(struct checked_process *process, const struct operation *operation,
                          enum meaning meaning)
{
    static const char *const marks[] = {"hEvent", "hStart", "hEnd"};
    struct order *order = &process->order;
    const struct event *entry = operation->entry;
    /* Not ready is no failure, so it is not the operation's status. */
    bool is_ready = call_number(operation->exit, "status") == 0;

    if (meaning == MEANS_RETAINS_EVENT || meaning == MEANS_RELEASES_EVENT)
        order_count_references(order, call_number(entry, "event"),
                               meaning == MEANS_RETAINS_EVENT ? 1 : -1);
    else if (meaning == MEANS_MAKES_USER_EVENT)
        order_add_user_event(order, call_number(operation->exit, "result"));
    else if (meaning == MEANS_SETS_USER_EVENT)
        order_set_user_event(order, call_number(entry, "event"));
    else if (meaning == MEANS_PROVES_EVENT ||
             (meaning == MEANS_ASKS_EVENT && says_complete(operation)))
        order_learn(order, call_number(entry, "event"), operation->parts->event.time);
    else if (meaning == MEANS_DESTROYS_MARK)
        set_mark(process, operation, OBJECT_NONE);
    else if (meaning == MEANS_PROVES_STREAM && is_ready)
        wait_for_stream(process, operation, call_number(entry, "hStream"));
    for (size_t i = 0; meaning == MEANS_PROVES_MARKS && is_ready && i < COUNT_OF(marks); i++)
        order_learn(order, marking_command(process, call_number(entry, marks[i])),
                    call_end(operation));
}

void checked_process_feed(struct checked_process *process, const struct operation *operation,
                          enum meaning meaning, const char *ranges)
{
    order_advance(&process->order, operation->parts->event.time);
    /* A wait that reports a command's failure has waited all the same. */
    if (operation->status && operation->status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        return;
    if (operation->command && !(operation->flags & COMMAND_INTO_GRAPH) &&
        (!operation->status || (operation->flags & COMMAND_BLOCKING))) {
        add_command(process, operation, meaning, ranges);
    } else if (meaning == MEANS_DRAINS || meaning == MEANS_ALLOCATES) {
        waits_feed_allocation(&process->waits, operation, meaning == MEANS_DRAINS);
    } else if (meaning == MEANS_SHARES) {
        buffers_share(&process->buffers, (uint64_t)call_number(operation->entry, "dptr"));
    } else if (meaning != MEANS_NOTHING) {
        follow_events(process, operation, meaning);
    }
    if ((meaning == MEANS_DRAINS || meaning == MEANS_ENDS_CONTEXT) &&
        operation_part(operation, &release_schema))
        wait_for_stream(process, operation, OBJECT_NONE);
    add_objects(process, operation);
    if (meaning == MEANS_BUILDS || meaning == MEANS_LOADS)
        waits_feed_build(&process->waits);
    if (meaning == MEANS_BUILDS || meaning == MEANS_LOADS || meaning == MEANS_MAKES_CONTEXT)
        builds_feed(&process->builds, operation, meaning);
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
