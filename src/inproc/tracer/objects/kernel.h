// SPDX-License-Identifier: MIT
/* Kernels: what their parameters are, what each is set to, and how often each has been launched. */
#pragma once

#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/objects/memory.h"
#include "shared/events/parameters.h"

/* Memory that an API keeps with a signature, and that is freed with it. */
struct signature_attachment {
    struct signature_attachment *next;
};

/* Interned. It lasts while it is held, and for the grace that inproc/tracer/objects/definitions.h
 * describes. */
struct signature {
    uint32_t id;
    const char *name;
    size_t name_size;   /* with its NUL */
    uint64_t *launches; /* shared by all kernels of this name */
    size_t count;
    struct definition *definition;
    struct definition *program, *counter; /* it holds these; the first may be NULL */
    struct signature_attachment *attachments;
    struct parameter parameters[]; /* with --type applied */
};

struct argument_value {
    enum argument_kind kind;
    size_t size; /* of the bytes, or of the description */
    size_t capacity;
    void *bytes;
    const struct memory *memory;
    int64_t number; /* of that memory when it was set, or of a sampler */
    uint64_t offset;
};

struct kernel {
    const struct signature *signature; /* held; NULL if it is not known */
    struct argument_value *values;
    size_t capacity;
    uint32_t build;           /* of its program, under capture */
    struct twin_kernel *twin; /* OpenCL's, or NULL; the functions here leave it alone */
    /* Where the session inspects: what the program has said the kernel reaches through pointers. */
    struct argument_value indirect_pointers;
    bool reaches_host;
};

/*
 * Records the signature if it is new. `parameters` as in shared/events/parameters.h; `symbol` is
 * CUDA's, or "". It is held for the caller. NULL without memory.
 */
const struct signature *signature_intern(const char *name, const char *symbol,
                                         const char *parameters, uint64_t program_hash,
                                         const char *options);

/* Both take NULL, and no lock. */
const struct signature *signature_hold(const struct signature *signature);
void signature_release(const struct signature *signature);

/* The number of the next launch, from 1. */
uint64_t signature_count_launch(const struct signature *signature);

/* Takes back a launch that was refused, unless another has been counted since. */
void signature_uncount_launch(const struct signature *signature, uint64_t number);

/* Makes `kernel`, new or left by an earlier one, a kernel with no arguments set. */
void kernel_reset(struct kernel *kernel, const struct signature *signature);

void kernel_copy(struct kernel *to, const struct kernel *from);

/* NULL if the kernel is unknown or has no such parameter. */
static ALWAYS_INLINE struct argument_value *kernel_argument(struct kernel *kernel, size_t index)
{
    return kernel && kernel->signature && index < kernel->signature->count ? &kernel->values[index]
                                                                           : NULL;
}

void argument_set_bytes(struct argument_value *value, enum argument_kind kind, const void *bytes,
                        size_t size);
void argument_set_memory(struct argument_value *value, const struct memory *memory,
                         uint64_t offset);

/* The memory that an argument refers to, if the program still holds it. */
const struct memory *argument_live_memory(const struct argument_value *value);

/* The same, unless it cannot be read or --null-buffer hides it. */
const struct memory *argument_readable_memory(const struct argument_value *value);

/* Records a warning for each argument that is unset or released. Returns whether all are set. */
bool kernel_check_arguments(const struct kernel *kernel, uint64_t command, const void *caller);

/* The `arguments` of a launch event, on the heap. */
struct span kernel_encode_arguments(const struct kernel *kernel);

/* `event` lacks only what is the kernel's. */
void kernel_record_launch(const struct kernel *kernel, uint64_t time, struct launch_event *event);
