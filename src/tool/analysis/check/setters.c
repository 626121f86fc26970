// SPDX-License-Identifier: MIT
#include "tool/analysis/check/setters.h"

#include "util/alloc.h"

#include <stdlib.h>

struct setting_call {
    const char *function;
    uint64_t time;
    uint64_t value; /* a hash */
    uint32_t index;
    int32_t thread;
    bool is_unused; /* its thread has not launched the kernel since */
};

struct set_kernel {
    struct setting_call *current;  /* for each argument */
    struct setting_call *replaced; /* unused ones that another thread has replaced */
    size_t count, replaced_count;
    int64_t retains;
};

static void free_kernel(void *memory)
{
    struct set_kernel *kernel = memory;

    free(kernel->current);
    free(kernel->replaced);
    free(kernel);
}

static void set_argument(struct set_kernel *kernel, const struct operation *operation,
                         uint32_t index)
{
    const struct event *entry = operation->entry;
    /* The entry has a pointer; the exit has the bytes of a value, or the number of a buffer. */
    uint64_t memory = (uint64_t)call_number(operation->exit, "memory");
    struct span value = call_bytes(entry, "arg_value");

    value = value.size ? value : call_bytes(operation->exit, "arg_value");

    struct setting_call call = {
        .function = entry->format->function,
        .time = entry->time,
        .value = hash_bytes(hash_number(HASH_START, memory), value.data, value.size),
        .index = index,
        .thread = entry->owner.tid,
        .is_unused = true};

    while (kernel->count <= index)
        *APPEND(kernel->current, kernel->count) = (struct setting_call){0};
    for (size_t i = kernel->replaced_count; i-- > 0;)
        if (kernel->replaced[i].index == index && kernel->replaced[i].thread == call.thread)
            kernel->replaced[i] = kernel->replaced[--kernel->replaced_count];

    struct setting_call *current = &kernel->current[index];

    if (current->is_unused && current->thread != call.thread &&
        kernel->replaced_count < SETTERS_MAX_REPLACED)
        *APPEND(kernel->replaced, kernel->replaced_count) = *current;
    *current = call;
}

void setters_feed(struct setters *setters, const struct operation *operation)
{
    const struct api_function *row = call_row(operation);
    int64_t number = call_number(operation->entry, "kernel");

    if (number < 0)
        return;

    struct set_kernel *kernel = map_get(&setters->kernels, (uint64_t)number);
    uint64_t index = (uint64_t)call_number(operation->entry, "arg_index");

    if (!kernel)
        map_set(&setters->kernels, (uint64_t)number, kernel = xzalloc(sizeof *kernel));
    if (index < SETTERS_MAX_ARGUMENTS)
        set_argument(kernel, operation, (uint32_t)index);
    kernel->retains += (row->retains != KIND_NONE) - (row->releases != KIND_NONE);
    if (kernel->retains < 0) {
        map_set(&setters->kernels, (uint64_t)number, NULL);
        free_kernel(kernel);
    }
}

static void report(struct setters *setters, const struct operation *operation,
                   const struct mention *by, const struct setting_call *other)
{
    const struct kernel_signature *signature =
        catalog_signature(setters->catalog, (uint32_t)call_number(operation->command, "signature"));
    struct flaw flaw = {
        .cause = CAUSE_OTHER_THREAD,
        .commands = {{.function = other->function,
                      .time = other->time,
                      .queue = OBJECT_NONE,
                      .pid = by->pid},
                     *by},
        .memory = OBJECT_NONE,
        .numbers = {(uint64_t)operation->entry->owner.tid, (uint64_t)other->thread}};

    if (signature && other->index < signature->count)
        flaw.commands[1].argument = signature->parameters[other->index].name;
    flaws_add(setters->flaws, &flaw);
}

void setters_feed_launch(struct setters *setters, const struct operation *operation,
                         const struct mention *by)
{
    struct set_kernel *kernel =
        map_get(&setters->kernels, (uint64_t)call_number(operation->entry, "kernel"));
    const struct setting_call *first = NULL;

    if (!kernel)
        return;
    for (size_t i = kernel->replaced_count; i-- > 0;) {
        struct setting_call own = kernel->replaced[i];
        const struct setting_call *current = &kernel->current[own.index];

        if (own.thread != operation->entry->owner.tid)
            continue;
        if (own.value != current->value && (!first || current < first))
            first = current;
        kernel->replaced[i] = kernel->replaced[--kernel->replaced_count];
    }
    if (first)
        report(setters, operation, by, first);
    /* A thread may set arguments for another to launch with, so any launch uses them. */
    for (size_t i = 0; i < kernel->count; i++)
        kernel->current[i].is_unused &=
            first && kernel->current[i].thread != operation->entry->owner.tid;
}

void setters_free(struct setters *setters)
{
    map_free(&setters->kernels, free_kernel);
}
