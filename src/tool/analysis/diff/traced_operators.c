// SPDX-License-Identifier: MIT
/* A framework's operator is compared as a launch, whose arguments include its results. */
#include "tool/analysis/diff/runs.h"
#include "util/alloc.h"

#include <stdlib.h>

#define OPERATOR_QUEUE UINT64_MAX /* no queue has this number */

/* What was not recorded at that moment, or has no values that matter, is equal in all runs. */
static struct run_contents contents_of(const struct tensor_event *tensor, bool is_hashing)
{
    bool is_hashed = tensor->flags & TENSOR_HASHED;

    if (tensor->result != SNAPSHOT_TAKEN)
        return (struct run_contents){.result = (uint8_t)tensor->result, .present = true};
    return (struct run_contents){.digest = tensor->digest,
                                 .flags = is_hashing ? DIGEST_HASHED : 0,
                                 .present = is_hashed,
                                 .clean = true,
                                 .may_be_undefined = tensor->flags & TENSOR_UNDEFINED,
                                 .is_unseen = tensor->flags & TENSOR_UNSEEN};
}

static struct span copy_of(struct span bytes)
{
    return (struct span){bytes.size ? memcpy(xzalloc(bytes.size), bytes.data, bytes.size) : NULL,
                         bytes.size};
}

static struct run_argument argument_of(const struct operand *operand, const struct event *event,
                                       bool is_hashing)
{
    const struct tensor_event *tensor = operand_latest(operand);
    struct run_argument argument = {.name = operand->name,
                                    .index = tensor->argument,
                                    .kind = ARGUMENT_BYTES,
                                    .element = {.scalar = tensor->scalar, .lanes = 1, .stride = 1},
                                    .readable = operand->at[0].flags & TENSOR_READ};
    char text[TENSOR_TEXT_BYTES];

    if (tensor->flags & TENSOR_BY_VALUE) {
        argument.value = copy_of(tensor->value);
        argument.is_text = tensor_is_text(tensor);
        return argument;
    }
    argument.kind = ARGUMENT_MEMORY;
    argument.value =
        copy_of(string_span(tensor_text(span_string(tensor->type), tensor->shape, text)));
    argument.writable = operand->at[1].when != 0;
    argument.is_exposed = true;
    argument.bytes = tensor->bytes;
    argument.memory = run_memory(0, hash_number(event->owner.process, tensor->storage));
    argument.view_offset = tensor->offset;
    argument.at[0] = contents_of(&operand->at[0], is_hashing);
    argument.at[1] = contents_of(tensor, is_hashing);
    return argument;
}

void traced_run_add_operator(struct traced_run *traced, const struct catalog *catalog,
                             const struct operation *operation)
{
    const struct event *event = &operation->parts->event;
    struct operator_call *call = &traced->operator_call;

    traced->hides_uses = true;
    if (!operator_call_read(call, catalog, operation) ||
        !selection_has_launch(traced->asked, call->name, call->event.number))
        return;

    struct run_launch launch = {
        .kernel = call->name,
        .forward = call->forward,
        .number = call->event.number,
        .lane = run_lane(event->owner.process, OPERATOR_QUEUE, (uint64_t)event->owner.tid),
        .site = call->event.site,
        .is_operator = true,
        .draws = call->event.traits & OPERATOR_DRAWS,
        .finished = call->has_ended ? !call->has_raised : operation->doubtful,
        .count = call->count,
        .arguments = xzalloc((call->count + 1) * sizeof *launch.arguments)};

    for (size_t i = 0; i < call->count; i++) {
        launch.arguments[i] = argument_of(&call->operands[i], event, catalog->recorded.hash);
        traced->run->lacks_results |= launch.arguments[i].at[1].result == SNAPSHOT_COMPILED;
    }
    run_add_launch(traced->run, &launch);
    run_launch_free_parts(&launch);
}
