// SPDX-License-Identifier: MIT
/* Command buffers, and the launches that they hold. */
#include "intercept/opencl/launch.h"
#include "intercept/opencl/stages.h"
#include "intercept/opencl/twin.h"
#include "intercept/points.h"

#include <stdlib.h>

/* A launch as it was put into a command buffer. */
struct held_launch {
    const struct signature *signature;
    struct span arguments;
    struct reach *reach; /* where the session inspects */
    bool refused;        /* then it is kept only for its stages, which the buffer does copy to */
    size_t sizes[3][3];
    size_t lengths[3]; /* in bytes, of each of those: offset, global, local */
};

struct batch {
    cl_command_queue queue;
    struct held_launch *launches;
    size_t count;
};

void on_create_batch(struct call *call)
{
    call_forward(call);

    struct batch *batch = object_claim_state(call->created, sizeof *batch);

    if (batch)
        *batch = (struct batch){ARGS(call, clCreateCommandBufferKHR)->queues[0]};
}

/* It is emptied first, since the handle may be another's as soon as it is released. */
void on_release_batch(struct call *call)
{
    struct object *object = call_subject(call);
    struct batch *batch = object ? object->state : NULL, held = {0};

    if (batch && object_add_references(object, 0) == 1) {
        held = *batch;
        *batch = (struct batch){0};
    }
    call_release(call, object);
    for (size_t i = 0; i < held.count; i++) {
        if (held.launches[i].reach)
            stages_release(call->route, held.launches[i].reach);
        free(held.launches[i].reach);
        free((void *)held.launches[i].arguments.data);
    }
    free(held.launches);
}

static void hold(struct batch *batch, const struct held_launch *held)
{
    session_lock();

    struct held_launch *launches = realloc(batch->launches, (batch->count + 1) * sizeof *launches);

    if (launches) {
        batch->launches = launches;
        batch->launches[batch->count++] = *held;
    } else {
        free((void *)held->arguments.data);
        free(held->reach);
    }
    session_unlock();
}

void on_batch_launch(struct call *call)
{
    const struct clCommandNDRangeKernelKHR_args *args = call->args;
    struct batch *batch = object_state(KIND_BATCH, args->command_buffer);
    const struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);

    if (!batch || !kernel || !kernel->signature) {
        call_forward(call);
        return;
    }

    if (kernel->twin && kernel->twin->has_points)
        points_note_off(kernel->twin->twin->hash, INSTRUMENTATION_FAILED,
                        "%s runs without them in a command buffer", kernel->signature->name);

    struct held_launch held = {kernel->signature, kernel_encode_arguments(kernel),
                               session_inspects ? reach_of(kernel) : NULL};
    const size_t *given[] = {args->global_work_offset, args->global_work_size,
                             args->local_work_size};

    if (held.reach && selection_has_kernel(&session_settings, held.signature->name))
        stages_record_launch(call, batch->queue, held.reach);
    else
        call_forward(call);
    held.refused = call->status != CL_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(given) && !held.refused; i++) {
        struct span sizes = sizes_of(given[i], args->work_dim);

        copy_span((uint8_t *)held.sizes[i], sizes);
        held.lengths[i] = sizes.size;
    }
    hold(batch, &held);
}

static void record_held_launch(const struct command *command, const struct held_launch *held,
                               struct turn turn)
{
    struct launch_event event = {
        .command = turn.id,
        .queue = command->queue_number,
        .site = command->site,
        .flags = command->flags | COMMAND_IN_BATCH,
        .number = turn.number,
        .signature = held->signature->id,
        .offset = {held->sizes[0], held->lengths[0]},
        .global = {held->sizes[1], held->lengths[1]},
        .local = {held->sizes[2], held->lengths[2]},
        .kernel = string_span(held->signature->name),
        .arguments = held->arguments,
    };

    record_event(&launch_schema, command->call->start, &event);
}

/* An inspection of it is added at `**last`, which then moves on. */
static struct turn plan_turn(struct command *command, const struct held_launch *held,
                             struct inspection ***last)
{
    struct turn turn = turn_in_batch(command->call, held->signature);

    command->is_hazard |= held->reach && held->reach->shares_with_host;
    if (held->reach && turn.id && command->queue) {
        struct inspection_plan plan = launch_plan(command);

        plan.launch = turn.id;
        plan.number = turn.number;
        plan.staged = true;
        if ((**last = inspection_start(held->reach, &plan, &command->digests)))
            *last = &(**last)->next;
    } else if (held->reach) {
        reach_assume_written(held->reach);
    }
    return turn;
}

void on_enqueue_batch(struct call *call)
{
    const struct clEnqueueCommandBufferKHR_args *args = call->args;
    const struct batch *batch = object_state(KIND_BATCH, args->command_buffer);
    struct turn *turns = batch ? calloc(batch->count + 1, sizeof *turns) : NULL;
    size_t count = turns ? batch->count : 0;
    struct command command;
    struct inspection **last = &command.inspections;

    call_enter(call);
    command_begin(&command, call,
                  args->num_queues && args->queues ? args->queues[0]
                  : batch                          ? batch->queue
                                                   : NULL);
    command_honour_sync(&command);
    for (size_t i = 0; i < count; i++)
        if (!batch->launches[i].refused)
            turns[i] = plan_turn(&command, &batch->launches[i], &last);
    command_record(&command, COMMAND_BATCH);
    for (size_t i = 0; i < count; i++)
        if (turns[i].id)
            record_held_launch(&command, &batch->launches[i], turns[i]);
    command_run(&command);
    for (size_t i = count; call->status != CL_SUCCESS && i-- > 0;)
        if (turns[i].number)
            signature_uncount_launch(batch->launches[i].signature, turns[i].number);
    free(turns);
}
