// SPDX-License-Identifier: MIT
/* Enqueues a command buffer, and records its launches and the values in its staging buffers. */
#include "inproc/tracer/opencl/command_buffer.h"
#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/launch.h"
#include "inproc/tracer/opencl/lookup.h"

#include <stdlib.h>

/* A `values` event to be recorded. Its bytes will be in `readback`, from `offset` on. */
struct awaited_value {
    struct values_event event;
    const struct readback *readback; /* NULL if the value was not copied */
    uint64_t offset;
};

/* The snapshot's owner. It copies what it needs, since the command buffer may be freed first. */
struct value_reads {
    struct memory *sources; /* what the readbacks read */
    char ignored[16];       /* receives the dummy reads; see plan_values() */
    size_t count;
    struct awaited_value values[];
};

static void finish(struct snapshot *snapshot, bool copied)
{
    struct value_reads *reads = snapshot->owner;

    for (size_t i = 0; i < reads->count; i++) {
        struct awaited_value *value = &reads->values[i];
        const struct readback *readback = value->readback;

        if (readback && copied && readback->result == SNAPSHOT_TAKEN)
            value->event.data.data = (const char *)readback->data + value->offset;
        else
            value->event.data.size = 0;
        if (readback)
            value->event.result =
                (uint16_t)(copied || readback->result != SNAPSHOT_TAKEN ? readback->result
                                                                        : SNAPSHOT_FAILED);
        record_event(&values_schema, clock_now(), &value->event);
    }
    for (size_t i = 0; i < snapshot->count; i++) {
        struct readback *readback = &snapshot->readbacks[i];

        if (readback->data != reads->ignored)
            readback_free(readback);
    }
    free(reads->sources);
    free(reads);
    free(snapshot);
}

static struct readback *add_readback(struct snapshot *snapshot, const struct memory *memory,
                                     uint64_t bytes)
{
    struct value_reads *reads = snapshot->owner;
    struct readback *readback = &snapshot->readbacks[snapshot->count];

    reads->sources[snapshot->count] = *memory;
    *readback = (struct readback){
        .memory = &reads->sources[snapshot->count++], .region = {1, 1, 1}, .bytes = bytes};
    return readback;
}

/* Adds a readback of the staging buffer. NULL if none of the values is in that buffer. */
static const struct readback *
read_staging(struct snapshot *snapshot, const struct staged_values *values, struct memory staging)
{
    bool is_used = false;

    for (size_t i = 0; i < values->count; i++)
        is_used |= values->list[i].result == SNAPSHOT_TAKEN &&
                   values->list[i].is_svm == (staging.kind == MEMORY_SHARED);
    if (!is_used)
        return NULL;

    struct readback *readback = add_readback(snapshot, &staging, staging.bytes);

    readback_allocate(readback);
    return readback;
}

static void add_launch(struct snapshot *snapshot, const struct shadow *shadow,
                       const struct staged_values *values, uint64_t launch)
{
    struct value_reads *reads = snapshot->owner;
    const struct readback *of_buffer = NULL, *of_host = NULL;

    if (shadow) {
        of_buffer = read_staging(snapshot, values,
                                 (struct memory){.handle = values->buffer,
                                                 .kind = MEMORY_BUFFER,
                                                 .bytes = values->buffer_bytes});
        of_host =
            read_staging(snapshot, values,
                         (struct memory){.handle = values->host,
                                         .kind = MEMORY_SHARED,
                                         .bytes = values->host_bytes,
                                         .reader = shadow->route->real[FN_clEnqueueSVMMemcpy]});
    }
    for (const struct staged_value *value = values->list; value < values->list + values->count;
         value++)
        reads->values[reads->count++] = (struct awaited_value){
            .event = {.command = snapshot->command,
                      .launch = launch,
                      .total = value->total,
                      .argument = value->argument,
                      .when = (uint16_t)value->when,
                      .result = SNAPSHOT_FAILED,
                      .data.size = value->bytes},
            .readback = value->result != SNAPSHOT_TAKEN ? NULL
                        : value->is_svm                 ? of_host
                                                        : of_buffer,
            .offset = value->offset,
        };
}

/*
 * Plans the snapshot to be taken after the command, and adjusts `command->digests` so that the
 * command counts all its `values` events. `ids` has an entry for each launch. Without a shadow,
 * nothing is read, and the events say so. NULL if there is nothing to do.
 */
static struct snapshot *plan_values(struct opencl_command *command,
                                    const struct cmdbuf_contents *contents,
                                    const struct launch_ids *ids)
{
    const struct shadow *shadow = contents->shadow;
    size_t readbacks = shadow ? shadow->source_count : 0, events = 0;

    for (size_t i = 0; i < contents->launch_count; i++) {
        if (ids[i].id && contents->launches[i].values) {
            readbacks += 2;
            events += contents->launches[i].values->count;
        }
    }
    if (!readbacks)
        return NULL;

    struct snapshot *snapshot = snapshot_new(command->id, MOMENT_AFTER, readbacks);
    struct value_reads *reads = calloc(1, sizeof *reads + events * sizeof reads->values[0]);
    struct memory *sources = malloc(readbacks * sizeof *sources);

    if (!snapshot || !reads || !sources) {
        free(snapshot);
        free(reads);
        free(sources);
        return NULL;
    }
    reads->sources = sources;
    snapshot->owner = reads;
    snapshot->finish = finish;
    for (size_t i = 0; i < contents->launch_count; i++)
        if (ids[i].id && contents->launches[i].values)
            add_launch(snapshot, shadow, contents->launches[i].values, ids[i].id);
    /* A dummy read of each source makes it a pending read, so it outlives the shadow's copies. */
    for (size_t i = 0; shadow && i < shadow->source_count; i++) {
        const struct memory *memory = &shadow->sources[i].memory;

        add_readback(snapshot, memory, max_u64(memory->pixel_bytes, 1))->data = reads->ignored;
    }
    /* The command counts each readback as one event, so this difference may be negative. */
    command->digests += events - snapshot->count;
    return snapshot;
}

static struct span launch_sizes(const struct cmdbuf_launch *launch, size_t kind)
{
    return sizes_of(launch->has_sizes[kind] ? launch->sizes[kind] : NULL, launch->dimensions);
}

static void record_launch(const struct opencl_command *command, const struct cmdbuf_launch *launch,
                          struct launch_ids ids)
{
    struct launch_event event = {
        .command = ids.id,
        .queue = command->queue_number,
        .site = nested_site(launch->site, command->site),
        .flags = command->flags | COMMAND_IN_BATCH,
        .number = ids.number,
        .signature = launch->signature->id,
        .offset = launch_sizes(launch, SIZES_OFFSET),
        .global = launch_sizes(launch, SIZES_GLOBAL),
        .local = launch_sizes(launch, SIZES_LOCAL),
        .kernel = string_span(launch->signature->name),
        .arguments = launch->arguments,
    };

    record_event(&launch_schema, command->call->start, &event);
}

/* Appends the launch's inspection, if any, to the list whose tail is `*last`. */
static struct launch_ids plan_launch(struct opencl_command *command,
                                     const struct cmdbuf_launch *launch, bool has_staging,
                                     struct inspection ***last)
{
    struct launch_ids ids = count_nested_launch(command->call, launch->signature);

    command->may_need_host |= launch->shares_with_host;
    if (launch->footprint && ids.id && command->queue) {
        struct inspection_plan plan = launch_plan(command);

        plan.launch = ids.id;
        plan.number = ids.number;
        plan.site = nested_site(launch->site, plan.site);
        plan.staged = true;
        if (!has_staging)
            plan.refusal = SNAPSHOT_FAILED;
        if ((**last = inspection_start(launch->footprint, &plan, &command->digests)))
            *last = &(**last)->next;
    }
    if (launch->footprint && !(ids.id && command->queue && has_staging))
        footprint_assume_written(launch->footprint);
    return ids;
}

static void note_written(const struct cmdbuf_write *write)
{
    struct transfer_request transfer = write->transfer;

    transfer.source.origin = write->has_origin[0] ? write->origin[0] : NULL;
    transfer.target.origin = write->has_origin[1] ? write->origin[1] : NULL;
    transfer.region = write->has_region ? write->region : NULL;
    transfer_measure(&transfer);
    transfer_note_written(&transfer);
}

/* Goes in recording order, so that a launch sees the bytes of earlier copies as written. */
static void plan_launches(struct opencl_command *command, const struct cmdbuf_contents *contents,
                          struct launch_ids *ids)
{
    struct inspection **last = &command->inspections;
    size_t write = 0;

    for (size_t i = 0; i <= contents->launch_count; i++) {
        while (write < contents->write_count && contents->writes[write].position == i)
            note_written(&contents->writes[write++]);
        if (i < contents->launch_count)
            ids[i] = plan_launch(command, &contents->launches[i], contents->shadow != NULL, &last);
    }
}

/* A function that is not traced may have recorded a command which the shadow lacks. */
static bool shadow_is_safe(const struct shadow *shadow, const struct opencl_command *command)
{
    return command->queue && !lookup_has_given_untraced() &&
           shadow_can_read(shadow, epoch_is_blocked(queue_epoch(command->queue)));
}

static void uncount_launches(cl_command_buffer_khr handle, const struct launch_ids *ids,
                             size_t count)
{
    struct cmdbuf *cmdbuf = cmdbuf_lock(handle);

    for (size_t i = cmdbuf ? min_u64(count, cmdbuf->contents.launch_count) : 0; i-- > 0;)
        signature_uncount_launch(cmdbuf->contents.launches[i].signature, ids[i].number);
    cmdbuf_unlock(cmdbuf);
}

void on_enqueue_batch(struct call *call)
{
    static const struct cmdbuf_contents unknown;
    struct clEnqueueCommandBufferKHR_args *args = call->args;
    cl_command_buffer_khr programs = args->command_buffer;
    struct cmdbuf *cmdbuf = cmdbuf_lock(programs);
    const struct cmdbuf_contents *contents = cmdbuf ? &cmdbuf->contents : &unknown;
    struct launch_ids *ids = calloc(contents->launch_count + 1, sizeof *ids);
    size_t count = ids ? contents->launch_count : 0;
    struct opencl_command command;

    gather_forbid_joining();
    call_enter(call);
    command_begin(&command, call,
                  args->num_queues && args->queues ? args->queues[0] : contents->queue);
    command_honour_sync(&command);
    if (cmdbuf && contents->shadow && !shadow_is_safe(contents->shadow, &command))
        cmdbuf_drop_shadow(cmdbuf);

    struct shadow *shadow = shadow_hold(contents->shadow);

    if (ids)
        plan_launches(&command, contents, ids);
    if (ids && command.queue)
        command.after = plan_values(&command, contents, ids);
    command_record(&command, COMMAND_BATCH);
    for (size_t i = 0; i < count; i++)
        if (ids[i].id)
            record_launch(&command, &contents->launches[i], ids[i]);
    cmdbuf_unlock(cmdbuf);

    args->command_buffer = shadow ? shadow->handle : programs;
    command_run(&command);
    args->command_buffer = programs;
    shadow_release(shadow);
    if (call->status != CL_SUCCESS)
        uncount_launches(programs, ids, count);
    free(ids);
}
