// SPDX-License-Identifier: MIT
/* Trace points in device code: what the APIs have in common. */
#pragma once
#include "inproc/recorder/device_buffers.h"
#include "inproc/tracer/objects/kernel.h"

/* Not under capture, whose cases are to be what the program computes without them. */
bool points_are_wanted(void);

/* Whether any program has had them so far. */
extern bool points_in_use;

static ALWAYS_INLINE bool points_are_in_use(void)
{
    /* Relaxed: it is set in a build, which the program orders before that build's launches. */
    return __atomic_load_n(&points_in_use, __ATOMIC_RELAXED);
}

/* Whether they are wanted of one launch, now. */
bool points_are_wanted_of(const struct signature *signature, uint64_t number);

/* The outlet of that device in this process, which is made at the first call. NULL on failure. */
struct device_buffer *points_device_buffer(int64_t device, struct error *error);

void points_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS],
                       const struct device_region *region, uint64_t command,
                       const struct signature *signature, uint64_t number);

/* Each records what has come of a program's trace points, once. The second warns, too. */
void points_note_on(uint64_t program, enum transport transport);
void points_note_off(uint64_t program, enum instrumentation_outcome outcome, const char *format,
                     ...) PRINTF_LIKE(3, 4);

/* Copies between a device's region and the same place in its mirror on the host. */
typedef bool mirror_copy(void *context, size_t offset, size_t bytes, void *host, bool to_device);

/* For DBUF: moves the records of a region that nothing is writing to the outlet, and empties it. */
bool points_drain(struct device_buffer *device_buffer, const struct device_region *mirror,
                  mirror_copy *copy, void *context);
