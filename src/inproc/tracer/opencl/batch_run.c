// SPDX-License-Identifier: MIT
/* Enqueues a command buffer, and records the launches that it holds. */
#include "inproc/tracer/opencl/batch_values.h"
#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/launch.h"
#include "inproc/tracer/opencl/lookup.h"

#include <stdlib.h>

static struct span held_sizes(const struct held_launch *held, size_t kind)
{
    return sizes_of(held->has_sizes[kind] ? held->sizes[kind] : NULL, held->dimensions);
}

static void record_held_launch(const struct command *command, const struct held_launch *held,
                               struct launch_ids turn)
{
    struct launch_event event = {
        .command = turn.id,
        .queue = command->queue_number,
        .site = command->site,
        .flags = command->flags | COMMAND_IN_BATCH,
        .number = turn.number,
        .signature = held->signature->id,
        .offset = held_sizes(held, SIZES_OFFSET),
        .global = held_sizes(held, SIZES_GLOBAL),
        .local = held_sizes(held, SIZES_LOCAL),
        .kernel = string_span(held->signature->name),
        .arguments = held->arguments,
    };

    record_event(&launch_schema, command->call->start, &event);
}

/* An inspection of it is added at `**last`, which then moves on. */
static struct launch_ids plan_turn(struct command *command, const struct held_launch *held,
                                   bool has_stages, struct inspection ***last)
{
    struct launch_ids turn = count_nested_launch(command->call, held->signature);

    command->is_hazard |= held->shares_with_host;
    if (held->footprint && turn.id && command->queue) {
        struct inspection_plan plan = launch_plan(command);

        plan.launch = turn.id;
        plan.number = turn.number;
        plan.staged = true;
        if (!has_stages)
            plan.refusal = SNAPSHOT_FAILED;
        if ((**last = inspection_start(held->footprint, &plan, &command->digests)))
            *last = &(**last)->next;
    }
    if (held->footprint && !(turn.id && command->queue && has_stages))
        footprint_assume_written(held->footprint);
    return turn;
}

static void note_written(const struct held_write *write)
{
    struct transfer_request transfer = write->transfer;

    transfer.source.origin = write->has_origin[0] ? write->origin[0] : NULL;
    transfer.target.origin = write->has_origin[1] ? write->origin[1] : NULL;
    transfer.region = write->has_region ? write->region : NULL;
    transfer_measure(&transfer);
    transfer_note_written(&transfer);
}

/* In the order of recording, so that a launch finds written what earlier commands write. */
static void plan_turns(struct command *command, const struct batch_contents *contents,
                       struct launch_ids *turns)
{
    struct inspection **last = &command->inspections;
    size_t write = 0;

    for (size_t i = 0; i <= contents->launch_count; i++) {
        while (write < contents->write_count && contents->writes[write].position == i)
            note_written(&contents->writes[write++]);
        if (i < contents->launch_count)
            turns[i] = plan_turn(command, &contents->launches[i], contents->shadow != NULL, &last);
    }
}

/* A function that is not traced may have recorded a command which the shadow lacks. */
static bool shadow_is_safe(const struct shadow *shadow, const struct command *command)
{
    return command->queue && !lookup_has_given_untraced() &&
           shadow_can_read(shadow, gate_is_closed(queue_gate(command->queue)));
}

static void uncount_launches(cl_command_buffer_khr handle, const struct launch_ids *turns,
                             size_t count)
{
    struct batch *batch = batch_lock(handle);

    for (size_t i = batch ? min_u64(count, batch->contents.launch_count) : 0; i-- > 0;)
        signature_uncount_launch(batch->contents.launches[i].signature, turns[i].number);
    batch_unlock(batch);
}

void on_enqueue_batch(struct call *call)
{
    static const struct batch_contents unknown;
    struct clEnqueueCommandBufferKHR_args *args = call->args;
    cl_command_buffer_khr programs = args->command_buffer;
    struct batch *batch = batch_lock(programs);
    const struct batch_contents *contents = batch ? &batch->contents : &unknown;
    struct launch_ids *turns = calloc(contents->launch_count + 1, sizeof *turns);
    size_t count = turns ? contents->launch_count : 0;
    struct command command;

    call_enter(call);
    command_begin(&command, call,
                  args->num_queues && args->queues ? args->queues[0] : contents->queue);
    command_honour_sync(&command);
    if (batch && contents->shadow && !shadow_is_safe(contents->shadow, &command))
        batch_give_up_shadow(batch);

    struct shadow *shadow = shadow_hold(contents->shadow);

    if (turns)
        plan_turns(&command, contents, turns);
    if (turns && command.queue)
        command.after = batch_values_plan(&command, contents, turns);
    command_record(&command, COMMAND_BATCH);
    for (size_t i = 0; i < count; i++)
        if (turns[i].id)
            record_held_launch(&command, &contents->launches[i], turns[i]);
    batch_unlock(batch);

    args->command_buffer = shadow ? shadow->handle : programs;
    command_run(&command);
    args->command_buffer = programs;
    shadow_release(shadow);
    if (call->status != CL_SUCCESS)
        uncount_launches(programs, turns, count);
    free(turns);
}
