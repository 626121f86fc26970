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

/* A kernel's name and parameters. Interned, and freed like any definition (definitions.h). */
struct signature {
    uint32_t id;
    const char *name;
    size_t name_size;   /* with its NUL */
    uint64_t *launches; /* shared by all kernels of this name */
    size_t count;
    struct definition *definition;
    struct definition *program, *counter; /* both held; `program` may be NULL */
    struct signature_attachment *attachments;
    struct parameter parameters[]; /* with --type applied */
};

struct argument_value {
    enum argument_kind kind;
    size_t size; /* of `bytes`: the value, or a sampler's description */
    size_t capacity;
    void *bytes;
    const struct memory *memory;
    int64_t number; /* of `memory` when the argument was set, or of a sampler */
    uint64_t offset;
};

struct kernel {
    const struct signature *signature; /* held; NULL if it is not known */
    struct argument_value *values;
    size_t capacity;
    uint32_t build;                           /* the id of its program's build, under capture */
    struct instrumented_kernel *instrumented; /* OpenCL's, or NULL; kernel.c never touches it */
    /* If `session_inspects`: other addresses that the program has said the kernel uses. */
    struct argument_value indirect_pointers;
    bool reaches_host;
};

/*
 * Returns the signature with a hold for the caller, and records it if it is new. NULL without
 * memory. `parameters` is as in shared/events/parameters.h; `symbol` is CUDA's, or "".
 */
const struct signature *signature_intern(const char *name, const char *symbol,
                                         const char *parameters, uint64_t program_hash,
                                         const char *options);

/* Both accept NULL, and take no lock. */
const struct signature *signature_hold(const struct signature *signature);
void signature_release(const struct signature *signature);

/* Counts a launch, and returns its number, from 1. */
uint64_t signature_count_launch(const struct signature *signature);

/* Makes the next launch of each kernel number 1. */
void signatures_restart_counts(void);

/* Takes back a launch that was refused, unless another has been counted since. */
void signature_uncount_launch(const struct signature *signature, uint64_t number);

/* Gives a zeroed or reused `kernel` this signature (or NULL), with no arguments set. */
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

/* Like argument_live_memory(), but NULL for a pipe, or if --null-buffer hides the memory. */
const struct memory *argument_readable_memory(const struct argument_value *value);

/* Records a warning for each argument that is unset or released. Returns whether all are set. */
bool kernel_check_arguments(const struct kernel *kernel, uint64_t command, const void *caller);

/* The `arguments` of a launch event, on the heap. */
struct span kernel_encode_arguments(const struct kernel *kernel);

/* Adds the kernel's signature, name and arguments to `event`, and records the event. */
void kernel_record_launch(const struct kernel *kernel, uint64_t time, struct launch_event *event);
