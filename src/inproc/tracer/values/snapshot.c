// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/snapshot.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/objects/blocks.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/values/recycling.h"

#include <stdlib.h>

static uint64_t staged_bytes;

/* At least eight bytes a value, so that a reader of the trace can still choose any type. */
static uint64_t wanted_bytes(size_t value_bytes, uint64_t available)
{
    uint64_t values = min_u64(session_settings.values, READBACK_MAX_BYTES);

    return min_u64(min_u64(values * max_u64(value_bytes, 8), READBACK_MAX_BYTES), available);
}

/* Whole rows and slices if they are all wanted, and otherwise the start of the first. */
static void cut_region(struct readback *readback)
{
    uint64_t pixel_bytes = max_u64(readback->memory->pixel_bytes, 1);
    uint64_t pixels = min_u64(session_settings.values, READBACK_MAX_BYTES / pixel_bytes);

    readback->bytes = pixel_bytes;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t whole = max_u64(readback->region[axis], 1);

        readback->region[axis] = min_u64(whole, pixels);
        readback->bytes *= readback->region[axis];
        pixels = max_u64(pixels / whole, 1);
    }
}

static size_t snapshot_size(size_t capacity)
{
    return sizeof(struct snapshot) + capacity * sizeof(struct readback);
}

struct snapshot *snapshot_new(uint64_t command, enum moment when, size_t capacity)
{
    struct snapshot *snapshot = recycled_malloc(snapshot_size(capacity));

    if (snapshot)
        *snapshot = (struct snapshot){.command = command, .when = when, .capacity = capacity};
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot)
        recycled_free(snapshot, snapshot_size(snapshot->capacity));
}

static const struct memory *memory_to_copy(const struct kernel *kernel, size_t index,
                                           enum moment when)
{
    bool constant = kernel->signature->parameters[index].role == ROLE_INPUT;

    if (when == MOMENT_AFTER && constant && !session_settings.show_const)
        return NULL;
    return argument_readable_memory(&kernel->values[index]);
}

struct snapshot *snapshot_of_launch(const struct kernel *kernel, uint64_t command, enum moment when)
{
    struct snapshot *snapshot = NULL;

    if (!session_settings.values || !(session_settings.moments & when))
        return NULL;
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct memory *memory = memory_to_copy(kernel, i, when);

        if (!memory)
            continue;
        if (!snapshot)
            snapshot = snapshot_new(command, when, kernel->signature->count - i);
        if (!snapshot)
            return NULL;

        const struct parameter *parameter = &kernel->signature->parameters[i];
        struct readback *readback = &snapshot->readbacks[snapshot->count++];

        *readback = (struct readback){
            .argument = (uint32_t)i,
            .memory = memory,
            .offset = kernel->values[i].offset,
            .region = {memory->pixels[0], memory->pixels[1], memory->pixels[2]},
            .total = memory->bytes - kernel->values[i].offset,
        };
        if (memory->kind == MEMORY_IMAGE)
            cut_region(readback);
        else
            readback->bytes =
                wanted_bytes(max_u64(element_size(element_in(memory, parameter->element)),
                                     parameter->layout.size),
                             readback->total);
    }
    return snapshot;
}

uint64_t snapshot_transfer_bytes(uint64_t available)
{
    return wanted_bytes(element_size(session_settings.transfer_type), available);
}

struct snapshot *snapshot_of_transfer(struct readback readback, uint64_t command, enum moment when)
{
    struct snapshot *snapshot = snapshot_new(command, when, 1);

    if (!snapshot)
        return NULL;
    if (readback.memory->kind == MEMORY_IMAGE)
        cut_region(&readback);
    else
        readback.bytes = snapshot_transfer_bytes(readback.bytes);
    snapshot->readbacks[snapshot->count++] = readback;
    return snapshot;
}

/* Relaxed, here and below: the total guards no data. */
bool staging_reserve(uint64_t bytes)
{
    if (bytes > STAGING_BUDGET)
        return false;
    if (__atomic_add_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED) <= STAGING_BUDGET)
        return true;
    staging_return(bytes);
    return false;
}

void staging_return(uint64_t bytes)
{
    __atomic_sub_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED);
}

bool readback_allocate(struct readback *readback)
{
    if (!readback->data && readback->bytes <= sizeof readback->room)
        readback->data = readback->room;
    if (!readback->data && staging_reserve(readback->bytes) &&
        !(readback->data = recycled_malloc(readback->bytes)))
        staging_return(readback->bytes);
    if (!readback->data)
        readback->result = SNAPSHOT_OVER_BUDGET;
    return readback->data != NULL;
}

void readback_free(struct readback *readback)
{
    if (!readback->data || readback->data == readback->room)
        return;
    staging_return(readback->bytes);
    recycled_free(readback->data, readback->bytes);
}

static void record_values(struct snapshot *snapshot, bool copied)
{
    uint64_t now = clock_now();

    for (size_t i = 0; i < snapshot->count; i++) {
        struct readback *readback = &snapshot->readbacks[i];

        if (!copied && readback->result == SNAPSHOT_TAKEN)
            readback->result = SNAPSHOT_FAILED;
        record_event(
            &values_schema, now,
            &(struct values_event){
                .command = snapshot->command,
                .total = readback->total,
                .argument = readback->argument,
                .when = (uint16_t)snapshot->when,
                .result = (uint16_t)readback->result,
                .data = {readback->data, readback->result == SNAPSHOT_TAKEN ? readback->bytes : 0},
            });
        readback_free(readback);
    }
    snapshot_free(snapshot);
}

void snapshot_finish(struct snapshot *snapshot, bool copied)
{
    if (snapshot && snapshot->withdraw)
        snapshot->withdraw(snapshot);
    for (struct snapshot *next; snapshot; snapshot = next) {
        next = snapshot->next;
        snapshot->next = NULL;
        (snapshot->finish ? snapshot->finish : record_values)(snapshot, copied);
    }
}

void snapshot_skip(struct snapshot *snapshot)
{
    for (size_t i = 0; snapshot && i < snapshot->count; i++)
        snapshot->readbacks[i].result = SNAPSHOT_SKIPPED;
    snapshot_finish(snapshot, false);
}
