// SPDX-License-Identifier: MIT
#include "tool/reader/operators.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *name_of(struct operator_call *call, const char *parameter, uint32_t item)
{
    if (!item)
        return parameter;

    char *name = xasprintf("%s[%" PRIu32 "]", parameter, item - 1);
    char *known = string_map_get(&call->names, name);

    if (known)
        free(name);
    else
        string_map_set(&call->names, name, known = name);
    return known;
}

static uint64_t key_of(const struct tensor_event *tensor)
{
    return (uint64_t)tensor->argument << 32 | tensor->item;
}

static void add_tensor(struct operator_call *call, const struct kernel_signature *signature,
                       const struct tensor_event *tensor)
{
    uintptr_t place = (uintptr_t)map_get(&call->indices, key_of(tensor));

    if (!place) {
        if (call->count == call->capacity) {
            call->capacity = max_u64(16, 2 * call->count);
            call->operands = xrealloc(call->operands, call->capacity * sizeof *call->operands);
        }
        call->operands[call->count] = (struct operand){
            .name = name_of(call, signature->parameters[tensor->argument].name, tensor->item)};
        place = ++call->count;
        map_set(&call->indices, key_of(tensor), (void *)place);
    }
    call->operands[place - 1].at[tensor->when == MOMENT_AFTER] = *tensor;
}

bool operator_call_read(struct operator_call *call, const struct catalog *catalog,
                        const struct operation *operation)
{
    event_decode(&operation->parts->event, &call->event);

    const struct kernel_signature *signature = catalog_signature(catalog, call->event.signature);
    const struct kernel_signature *forward = catalog_signature(catalog, call->event.forward);
    struct operator_end_event end;
    struct tensor_event tensor;

    call->count = 0;
    call->has_ended = call->has_raised = false;
    if (!signature)
        return false;
    call->name = signature->name;
    call->forward = forward && call->event.forward ? forward->name : NULL;
    for (const struct part *part = operation->parts; part; part = part->next) {
        if (event_is(&part->event, &operator_end_schema)) {
            event_decode(&part->event, &end);
            call->has_ended = true;
            call->has_raised = end.raised;
        } else if (event_is(&part->event, &tensor_schema)) {
            event_decode(&part->event, &tensor);
            tensor.scalar = tensor.scalar < SCALAR_TYPES ? tensor.scalar : SCALAR_UNKNOWN;
            if (tensor.argument < signature->count && tensor.when)
                add_tensor(call, signature, &tensor);
        }
    }
    for (size_t i = 0; i < call->count; i++)
        map_set(&call->indices, key_of(operand_latest(&call->operands[i])), NULL);
    return true;
}

void operator_call_free(struct operator_call *call)
{
    free(call->operands);
    map_free(&call->indices, NULL);
    string_map_free(&call->names, free);
}

bool tensor_next_tally(const struct tensor_event *tensor, size_t *index, struct tally *tally)
{
    while (*index < min_u64(tensor->tallies.size / sizeof *tally, VALUE_CLASSES)) {
        memcpy(tally, (const char *)tensor->tallies.data + (*index)++ * sizeof *tally,
               sizeof *tally);
        if (tally->class != VALUE_ORDINARY && tally->class < VALUE_CLASSES &&
            scalar_is_real(tally->scalar))
            return true;
    }
    return false;
}
