// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/kernel.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/command.h"
#include "inproc/tracer/session.h"

#include <stdlib.h>

#define INLINE_ARGUMENT_BYTES 1024

/* Unless the rings overwrite, the counter is held for ever, so launch numbers never restart. */
static struct definition *launch_counter(const char *name)
{
    struct definition *counter =
        definition_add(DEFINED_KERNEL_NAME, hash_string(HASH_START, name),
                       (struct definition){.state = calloc(1, sizeof(uint64_t)), .forget = free});

    if (!recorder_overwrites())
        definition_hold(counter);
    return counter;
}

static void forget_signature(void *state)
{
    struct signature *signature = state;

    for (struct signature_attachment *attachment; (attachment = signature->attachments);
         free(attachment))
        signature->attachments = attachment->next;
    definition_release(signature->program);
    definition_release(signature->counter);
    free(signature);
}

/* One block: the signature, its parameters, and the strings that they point into. */
static struct signature *new_signature(const char *name, const char *parameters)
{
    size_t count = parameters_count(parameters), size = parameters_size(parameters);
    struct definition *counter = launch_counter(name);
    struct signature *signature =
        malloc(sizeof *signature + size + strlen(name) + strlen(parameters) + 2);

    if (!signature || !counter || !counter->state) {
        definition_release(counter);
        free(signature);
        return NULL;
    }

    char *name_copy = (char *)signature->parameters + size;
    char *text = stpcpy(name_copy, name) + 1;

    stpcpy(text, parameters);
    *signature = (struct signature){.id = (uint32_t)recorder_next(COUNTER_DEFINITION),
                                    .name = name_copy,
                                    .name_size = strlen(name) + 1,
                                    .launches = counter->state,
                                    .count = count,
                                    .counter = counter};
    parameters_parse(text, signature->parameters);
    for (size_t i = 0; i < count; i++) {
        struct parameter *parameter = &signature->parameters[i];

        parameter_give_element(parameter, settings_element(&session_settings, name, parameter->name,
                                                           i, (struct element){0}));
    }
    return signature;
}

const struct signature *signature_intern(const char *name, const char *symbol,
                                         const char *parameters, uint64_t program_hash,
                                         const char *options)
{
    uint64_t key = hash_string(
        hash_string(hash_string(program_hash, options), *symbol ? symbol : name), parameters);
    struct definition *definition = definition_find(DEFINED_SIGNATURE, key);
    struct signature *signature = definition ? NULL : new_signature(name, parameters);

    if (signature) {
        struct signature_event event = {.program = program_hash,
                                        .options = hash_string(HASH_START, options),
                                        .signature = signature->id,
                                        .kernel = string_span(name),
                                        .parameters = string_span(parameters),
                                        .symbol = string_span(*symbol ? symbol : NULL)};

        signature->program = definition_find(DEFINED_PROGRAM, program_hash);
        definition = definition_add(DEFINED_SIGNATURE, key,
                                    (struct definition){.type = &signature_schema,
                                                        .event = &event,
                                                        .state = signature,
                                                        .forget = forget_signature});
    }
    if (!definition)
        return NULL;
    signature = definition->state;
    /* Relaxed, like the loads below: each thread that gets here stores the same. */
    __atomic_store_n(&signature->definition, definition, __ATOMIC_RELAXED);
    return signature;
}

const struct signature *signature_hold(const struct signature *signature)
{
    if (signature)
        definition_hold(__atomic_load_n(&signature->definition, __ATOMIC_RELAXED));
    return signature;
}

void signature_release(const struct signature *signature)
{
    if (signature)
        definition_release(__atomic_load_n(&signature->definition, __ATOMIC_RELAXED));
}

/* Relaxed, here and below: only the number matters. */
uint64_t signature_count_launch(const struct signature *signature)
{
    return __atomic_add_fetch(signature->launches, 1, __ATOMIC_RELAXED);
}

static void restart_count(struct definition *counter)
{
    if (counter->state)
        __atomic_store_n((uint64_t *)counter->state, 0, __ATOMIC_RELAXED);
}

void signatures_restart_counts(void)
{
    definitions_for_each(DEFINED_KERNEL_NAME, restart_count);
}

void signature_uncount_launch(const struct signature *signature, uint64_t number)
{
    __atomic_compare_exchange_n(signature->launches, &number, number - 1, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
}

void kernel_reset(struct kernel *kernel, const struct signature *signature)
{
    signature_release(kernel->signature);
    kernel->signature = NULL;
    kernel->build = 0;
    kernel->indirect_pointers.size = 0;
    kernel->reaches_host = false;
    if (!signature)
        return;
    if (signature->count > kernel->capacity) {
        struct argument_value *values = realloc(kernel->values, signature->count * sizeof *values);

        if (!values)
            return;
        memset(values + kernel->capacity, 0,
               (signature->count - kernel->capacity) * sizeof *values);
        kernel->values = values;
        kernel->capacity = signature->count;
    }
    for (size_t i = 0; i < signature->count; i++)
        argument_set_bytes(&kernel->values[i], ARGUMENT_UNSET, NULL, 0);
    kernel->signature = signature_hold(signature);
}

void kernel_copy(struct kernel *to, const struct kernel *from)
{
    kernel_reset(to, from->signature);
    to->build = from->build;
    to->reaches_host = from->reaches_host;
    argument_set_bytes(&to->indirect_pointers, ARGUMENT_BYTES, from->indirect_pointers.bytes,
                       from->indirect_pointers.size);
    for (size_t i = 0; to->signature && i < to->signature->count; i++) {
        const struct argument_value *value = &from->values[i];

        argument_set_bytes(&to->values[i], value->kind, value->bytes, value->size);
        to->values[i].memory = value->memory;
        to->values[i].number = value->number;
        to->values[i].offset = value->offset;
    }
}

void argument_set_bytes(struct argument_value *value, enum argument_kind kind, const void *bytes,
                        size_t size)
{
    if (UNLIKELY(size > value->capacity)) {
        size = min_u64(size, ARGUMENT_MAX_BYTES);

        void *grown = realloc(value->bytes, size);

        if (grown) {
            value->bytes = grown;
            value->capacity = size;
        }
        size = value->capacity;
    }
    value->kind = kind;
    value->size = size;
    copy_span(value->bytes, (struct span){bytes, size});
}

void argument_set_memory(struct argument_value *value, const struct memory *memory, uint64_t offset)
{
    value->kind = ARGUMENT_MEMORY;
    value->size = 0;
    value->memory = memory;
    value->number = memory->object->number;
    value->offset = offset;
}

const struct memory *argument_live_memory(const struct argument_value *value)
{
    if (value->kind != ARGUMENT_MEMORY || value->memory->object->number != value->number ||
        object_is_released(value->memory->object))
        return NULL;
    return value->memory;
}

const struct memory *argument_readable_memory(const struct argument_value *value)
{
    const struct memory *memory = argument_live_memory(value);

    return memory && memory->kind != MEMORY_PIPE &&
                   !settings_is_null_buffer(&session_settings, value->number)
               ? memory
               : NULL;
}

struct encoder {
    uint8_t *buffer;
    size_t capacity, size;
};

static ALWAYS_INLINE void put(struct encoder *encoder, const void *bytes, size_t size)
{
    if (encoder->size + size <= encoder->capacity)
        copy_span(encoder->buffer + encoder->size, (struct span){bytes, size});
    encoder->size += size;
}

static ALWAYS_INLINE void put_header(struct encoder *encoder, enum argument_kind kind, size_t size)
{
    struct argument header = {(uint8_t)kind, size & ARGUMENT_MAX_BYTES};

    put(encoder, &header, sizeof header);
}

static void put_object(struct encoder *encoder, enum argument_kind kind,
                       const struct object_argument *object, struct span description)
{
    put_header(encoder, kind, sizeof *object + description.size);
    put(encoder, object, sizeof *object);
    put(encoder, description.data, description.size);
}

static void put_memory(struct encoder *encoder, const struct argument_value *value)
{
    const struct memory *memory = argument_live_memory(value);
    struct object_argument object = {.object = value->number, .kind = MEMORY_BUFFER};

    if (!memory) {
        put_object(encoder, ARGUMENT_RELEASED, &object, string_span(NULL));
    } else if (settings_is_null_buffer(&session_settings, value->number)) {
        put_header(encoder, ARGUMENT_NULL, 0);
    } else {
        object = (struct object_argument){
            .object = memory->root,
            .offset = memory->root_offset + value->offset,
            .bytes = memory->bytes - value->offset,
            .kind = (uint8_t)memory->kind,
            .element = (uint8_t)memory->pixel.scalar,
            .channels = (uint8_t)memory->pixel.lanes,
            .is_part = memory->root != value->number,
        };
        put_object(
            encoder, ARGUMENT_MEMORY, &object,
            string_span(memory->kind == MEMORY_IMAGE || (memory->is_labelled && *memory->shape)
                            ? memory->shape
                            : NULL));
    }
}

/* Writes the arguments if they fit `size`, and returns their encoded size. */
static size_t encode_into(const struct kernel *kernel, void *buffer, size_t size)
{
    struct encoder encoder = {buffer, size, 0};

    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];

        if (value->kind == ARGUMENT_MEMORY) {
            put_memory(&encoder, value);
        } else if (value->kind == ARGUMENT_SAMPLER) {
            put_object(&encoder, value->kind, &(struct object_argument){.object = value->number},
                       (struct span){value->bytes, value->size});
        } else {
            put_header(&encoder, value->kind, value->size);
            put(&encoder, value->bytes, value->size);
        }
    }
    return encoder.size;
}

struct span kernel_encode_arguments(const struct kernel *kernel)
{
    size_t size = encode_into(kernel, NULL, 0);
    void *buffer = size ? malloc(size) : NULL;

    /* Another thread may have released a buffer meanwhile, which changes the size. */
    if (!buffer || encode_into(kernel, buffer, size) != size)
        size = 0;
    return (struct span){buffer, size};
}

void kernel_record_launch(const struct kernel *kernel, uint64_t time, struct launch_event *event)
{
    uint8_t arguments[INLINE_ARGUMENT_BYTES];

    event->signature = kernel->signature->id;
    event->kernel = (struct span){kernel->signature->name, kernel->signature->name_size};
    event->arguments = (struct span){arguments, encode_into(kernel, arguments, sizeof arguments)};
    if (event->arguments.size > sizeof arguments)
        event->arguments = kernel_encode_arguments(kernel);
    RECORD_COMMAND(launch, time, event);
    if (event->arguments.data != arguments)
        free((void *)event->arguments.data);
    event->arguments = string_span(NULL);
}

bool kernel_check_arguments(const struct kernel *kernel, uint64_t command, const void *caller)
{
    const struct signature *signature = kernel->signature;
    bool all_set = true;

    for (size_t i = 0; i < signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];

        all_set &= value->kind != ARGUMENT_UNSET;
        if (value->kind == ARGUMENT_UNSET)
            session_warn((int64_t)command, "argument %zu (%s) of %s is unset", i,
                         signature->parameters[i].name, signature->name);
        if (value->kind != ARGUMENT_MEMORY || argument_live_memory(value))
            continue;
        session_warn((int64_t)command, "argument %zu (%s) of %s has been released", i,
                     signature->parameters[i].name, signature->name);
        object_record_stale_use(KIND_MEMORY, value->number, caller);
    }
    return all_set;
}
