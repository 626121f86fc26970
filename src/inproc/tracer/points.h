// SPDX-License-Identifier: MIT
/* Trace points in device code: what the APIs have in common. */
#pragma once
#include "inproc/recorder/device_buffers.h"
#include "inproc/tracer/objects/kernel.h"

/* False under capture, because a case must hold what the program computes without trace points. */
bool points_are_wanted(void);

/* Whether any program with trace points has been built or loaded so far. */
extern bool points_in_use;

static ALWAYS_INLINE bool points_are_in_use(void)
{
    /* Relaxed: it is set in a build, which the program orders before that build's launches. */
    return __atomic_load_n(&points_in_use, __ATOMIC_RELAXED);
}

/* Whether launch `number` of this kernel is to record its trace points. */
bool points_are_wanted_of(const struct signature *signature, uint64_t number);

/* This process's device buffer for the device, created at the first call. NULL on failure. */
struct device_buffer *points_device_buffer(int64_t device, struct error *error);

void points_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS],
                       const struct device_region *region, uint64_t command,
                       const struct signature *signature, uint64_t number);

/* Record, once, whether a program's trace points are on. points_note_off() also warns. */
void points_note_on(uint64_t program, enum transport transport);
void points_note_off(uint64_t program, enum instrumentation_outcome outcome, const char *format,
                     ...) PRINTF_LIKE(3, 4);

/* Copies between a device's region and the same place in its mirror on the host. */
typedef bool mirror_copy(void *context, size_t offset, size_t bytes, void *host, bool to_device);

/* For DBUF: moves an idle region's records to the device buffer, and empties the region. */
bool points_drain(struct device_buffer *device_buffer, const struct device_region *mirror,
                  mirror_copy *copy, void *context);
