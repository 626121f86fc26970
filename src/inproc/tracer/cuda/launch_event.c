// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/launch_event.h"

#include "inproc/tracer/objects/blocks.h"

#define DIRECT_BYTES 2048
#define FLAG_MAX_BYTES 4096

struct sizes {
    uint64_t global[3], local[3], cluster[3];
};

/* Member by member: an initialiser would clear the whole struct first. */
static ALWAYS_INLINE void describe(struct launch_event *event, struct sizes *sizes,
                                   const struct stream_command *command,
                                   const struct launch_shape *shape,
                                   const struct inner_pointers *pointers, struct launch_ids ids)
{
    bool is_alone = ids.id == command->id;

    uint64_t *global = sizes->global;

#pragma GCC unroll 3
    for (size_t axis = 0; axis < 3; axis++) {
        sizes->cluster[axis] = shape->cluster[axis];
        sizes->local[axis] = shape->block[axis];
        global[axis] = sizes->local[axis] * shape->grid[axis];
    }

    size_t bytes = (global[2] != 1 ? 3 : global[1] != 1 ? 2 : 1) * sizeof *global;

    event->command = ids.id;
    event->queue = command->queue_number;
    event->site = command->site;
    event->flags = command->flags | (is_alone ? 0 : COMMAND_IN_BATCH) |
                   (shape->cooperative ? COMMAND_COOPERATIVE : 0);
    event->snapshots = is_alone ? SNAPSHOTS_OF(command) : 0;
    event->number = ids.number;
    event->shared_bytes = shape->shared_bytes;
    event->global = (struct span){global, bytes};
    event->local = (struct span){sizes->local, bytes};
    event->offset = string_span(NULL);
    event->waits = string_span(NULL);
    event->cluster = (struct span){sizes->cluster, shape->cluster[0] ? sizeof sizes->cluster : 0};
    event->pointers = (struct span){pointers->list, pointers->count * sizeof *pointers->list};
    event->attributes = shape->attributes;
}

/* A small allocation that the host can write while a kernel runs. */
static bool may_be_flag(const struct memory *memory)
{
    return (memory->kind == MEMORY_PINNED || memory->kind == MEMORY_MANAGED) &&
           memory->bytes <= FLAG_MAX_BYTES;
}

/* The delay kernels of XLA and nvbench spin on such a flag until the host has queued its work. */
static bool has_flag(const struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct memory *memory = argument_live_memory(&kernel->values[i]);

        if (memory && may_be_flag(memory) &&
            !scalar_is_real(kernel->signature->parameters[i].element.scalar))
            return true;
    }
    return false;
}

void launch_event_record(const struct stream_command *command, const struct bound_kernel *bound,
                         const struct launch_shape *shape, struct launch_ids ids)
{
    struct launch_event event;
    struct launch_attribute attributes[ATTRIBUTE_KINDS];
    struct sizes sizes;

    if (command->watch && has_flag(&bound->kernel))
        command->watch->subject.has_flag = true;
    describe(&event, &sizes, command, shape, &bound->pointers, ids);
    if (bound->missing.value) {
        attributes[0] = bound->missing;
        copy_span((uint8_t *)&attributes[1], shape->attributes);
        event.attributes = (struct span){attributes, sizeof *attributes + shape->attributes.size};
    }
    kernel_record_launch(&bound->kernel, command->call->start, &event);
}

static ALWAYS_INLINE uint8_t *put(uint8_t *at, enum argument_kind kind, struct span data)
{
    struct argument header = {(uint8_t)kind, data.size & ARGUMENT_MAX_BYTES};

    memcpy(at, &header, sizeof header);
    copy_span(at + sizeof header, data);
    return at + sizeof header + data.size;
}

static __attribute__((noinline)) bool look_up(struct known_pointer *known, const char *pointer)
{
    uint64_t changes = ranges_changes(&shared_allocations);
    struct range range;

    /* A flag is left to launch_event_record(), which notes it. */
    if (!ranges_find(&shared_allocations, pointer, &range) || may_be_flag(range.memory))
        return false;

    uint64_t offset = (uint64_t)(pointer - range.start);

    *known = (struct known_pointer){pointer,
                                    changes,
                                    {.object = range.memory->root,
                                     .offset = offset,
                                     .bytes = range.bytes - offset,
                                     .kind = (uint8_t)range.memory->kind}};
    return true;
}

/* The top bits of the product: in those of hash_slot(), neighbouring allocations often collide. */
static ALWAYS_INLINE size_t known_slot(const void *pointer)
{
    return (uintptr_t)pointer * 0x9e3779b97f4a7c15ull >> (64 - KNOWN_POINTER_BITS);
}

/* Encodes a pointer-sized argument. NULL if it needs the slow path. */
static ALWAYS_INLINE uint8_t *put_word(uint8_t *at, struct cuda_stream *stream, const void *bytes,
                                       enum slot_use use)
{
    const char *pointer = (const char *)load_unsigned(bytes, sizeof pointer);
    struct known_pointer *known = &stream->known[known_slot(pointer)];

    if (!pointer && use == SLOT_POINTER)
        return put(at, ARGUMENT_NULL, string_span(NULL));
    if ((pointer && known->pointer == pointer &&
         known->changes == ranges_changes(&shared_allocations)) ||
        look_up(known, pointer))
        return put(at, ARGUMENT_MEMORY, (struct span){&known->object, sizeof known->object});
    return use == SLOT_POINTER || (uintptr_t)pointer > UINT32_MAX
               ? NULL
               : put(at, ARGUMENT_BYTES, (struct span){bytes, sizeof pointer});
}

/* What launch_event_record_directly() has made of a launch's arguments. */
struct encoded_arguments {
    struct span bytes;
    const struct inner_pointers *pointers;
};

static ALWAYS_INLINE void record_encoded(const struct stream_command *command,
                                         const struct launch_params *kernel, struct launch_ids ids,
                                         struct encoded_arguments arguments, bool has_scoreboard)
{
    const struct signature *signature = kernel->layout->signature;
    struct launch_event event;
    struct sizes sizes;

    describe(&event, &sizes, command, &kernel->shape, arguments.pointers, ids);
    event.signature = signature->id;
    event.kernel = (struct span){signature->name, signature->name_size};
    event.arguments = arguments.bytes;
    if (has_scoreboard)
        RECORD_COMMAND(launch, command->call->start, &event);
    else
        write_launch_event(command->call->start, &event);
}

/* Out of line, since the scoreboard needs the event in memory, and the usual case does not. */
static __attribute__((noinline)) void record_and_list(const struct stream_command *command,
                                                      const struct launch_params *kernel,
                                                      struct launch_ids ids,
                                                      struct encoded_arguments arguments)
{
    record_encoded(command, kernel, ids, arguments, true);
}

bool launch_event_record_directly(const struct stream_command *command,
                                  const struct launch_params *kernel, struct launch_ids ids)
{
    const struct cuda_layout *layout = kernel->layout;
    const struct signature *signature = layout->signature;
    uint8_t arguments[DIRECT_BYTES], *at = arguments;
    struct inner_pointers pointers;

    if (!command->stream || layout->most_encoded > sizeof arguments ||
        session_settings.text[SETTING_NULL_BUFFER] || blocks_are_in_use())
        return false;
    pointers.count = 0;
    for (size_t i = 0, count = signature->count; at && i < count; i++) {
        struct span value = {argument_bytes(&kernel->arguments, layout, i), layout->slots[i].size};
        enum slot_use use = layout->slots[i].use;

        if (value.data && use == SLOT_STRUCT)
            inner_pointers_find(&pointers, i, value);
        at = !value.data ? NULL
             : use == SLOT_NUMBER || use == SLOT_STRUCT
                 ? put(at, ARGUMENT_BYTES, value)
                 : put_word(at, command->stream, value.data, use);
    }
    if (!at)
        return false;

    struct encoded_arguments encoded = {.bytes = {arguments, (size_t)(at - arguments)},
                                        .pointers = &pointers};

    if (UNLIKELY(session_scoreboard))
        record_and_list(command, kernel, ids, encoded);
    else
        record_encoded(command, kernel, ids, encoded, false);
    return true;
}
