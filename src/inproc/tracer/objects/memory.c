// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/memory.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/triggers/allocation_totals.h"
#include "inproc/tracer/visit.h"

#include <stdlib.h>

struct ranges shared_allocations;
struct ranges mappings;

struct memory *memory_start(struct object *object, void *handle, enum memory_kind kind)
{
    struct memory *memory = object_claim_state(object, sizeof *memory);

    if (!memory)
        return NULL;
    free(memory->written.list);
    free(memory->array_starts.list);
    *memory = (struct memory){.object = object,
                              .handle = handle,
                              .kind = kind,
                              .root = object->number,
                              .whole = memory,
                              .changes = session_inspects ? session_changes : 0};
    return memory;
}

struct storage memory_storage(const struct memory *memory)
{
    const struct memory *root = memory->whole;
    struct storage storage =
        root->is_view ? root->viewed : (struct storage){.number = memory->root};

    storage.offset += memory->root_offset;
    return storage;
}

void memory_make_view(struct memory *view, const struct memory *viewed, uint64_t offset)
{
    view->is_view = true;
    view->viewed = memory_storage(viewed);
    view->viewed.offset += offset;
    /* Writes are tracked per root, so those through the view would be missed in `viewed`. */
    if (session_inspects)
        memory_assume_written(viewed);
}

static struct extent extent_in_root(const struct memory *memory, uint64_t offset, uint64_t bytes)
{
    return (struct extent){memory->root_offset + offset, memory->root_offset + offset + bytes};
}

/*
 * Takes the session lock. Writes were not followed before the settings last changed, so any part
 * of an older allocation may have been written.
 */
static void lock_writes(struct memory *whole)
{
    session_lock();
    if (whole->changes == session_changes || !visits_are_allowed())
        return;
    whole->changes = session_changes;
    whole->guessed = true;
    extents_set(&whole->written, (struct extent){0, whole->bytes}, true);
}

void memory_set_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes,
                            enum write_state write_state)
{
    struct extent range = extent_in_root(memory, offset, bytes);
    struct memory *whole = memory->whole;

    lock_writes(whole);
    if (bytes == whole->bytes)
        whole->guessed = whole->launched = false;
    if (!extents_set(&whole->written, range, write_state != UNWRITTEN)) {
        extents_set(&whole->written, (struct extent){0, whole->bytes}, true);
        write_state = PERHAPS_WRITTEN;
    }
    whole->guessed |= write_state == PERHAPS_WRITTEN;
    session_unlock();
}

enum write_state memory_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes)
{
    const struct memory *whole = memory->whole;
    struct extent range = extent_in_root(memory, offset, bytes);
    uint64_t end;

    lock_writes(memory->whole);

    bool starts_written = extents_at(&whole->written, range.start, &end),
         is_uniform = end >= range.end;
    enum write_state write_state =
        starts_written && is_uniform ? (whole->guessed ? PERHAPS_WRITTEN : WRITTEN)
        : whole->launched || starts_written || !is_uniform ? PERHAPS_WRITTEN
                                                           : UNWRITTEN;

    session_unlock();
    return write_state;
}

void memory_note_launch(const struct memory *memory)
{
    session_lock();
    memory->whole->launched = true;
    session_unlock();
}

void memory_learn_element(const struct memory *memory, uint64_t offset, struct element element)
{
    session_lock();
    memory->whole->learned = element;
    memory->whole->learned_at = memory->root_offset + offset;
    if (scalar_is_real(element.scalar))
        memory->whole->learned_real = element.scalar;
    session_unlock();
}

enum scalar_type memory_learned_real(const struct memory *memory)
{
    session_lock();

    enum scalar_type scalar = memory->whole->learned_real;

    session_unlock();
    return scalar;
}

struct element memory_learned_element(const struct memory *memory, uint64_t offset)
{
    session_lock();

    struct element element = memory->whole->learned_at == memory->root_offset + offset
                                 ? memory->whole->learned
                                 : (struct element){0};

    session_unlock();
    return element;
}

void memory_assume_written(const struct memory *memory)
{
    if (memory_write_state(memory, 0, memory->bytes) != WRITTEN)
        memory_set_write_state(memory, 0, memory->bytes, PERHAPS_WRITTEN);
}

bool memory_written(const struct memory *memory, struct extents *written)
{
    lock_writes(memory->whole);
    *written = extents_within(&memory->whole->written, extent_in_root(memory, 0, memory->bytes));

    bool guessed = memory->whole->guessed;

    session_unlock();
    return guessed;
}

void memory_record_allocation(const struct memory *memory, uint32_t site)
{
    struct storage parent =
        memory->is_view ? memory->viewed : (struct storage){memory->root, memory->root_offset};
    struct allocate_event event = {
        .memory = memory->object->number,
        .bytes = memory->bytes,
        .parent = parent.number == memory->object->number ? OBJECT_NONE : parent.number,
        .offset = parent.offset,
        .handle = (uintptr_t)memory->handle,
        .flags = memory->flags,
        .site = site,
        .kind = memory->kind,
        .block = memory->is_block,
        .shape = string_span(memory->shape),
    };

    record_event(&allocate_schema, clock_now(), &event);
    if (session_scoreboard && session_settings.triggers)
        allocation_totals_add(&event);
}

void memory_record_release(const struct release_event *event)
{
    record_event(&release_schema, clock_now(), event);
    if (session_scoreboard)
        allocation_totals_remove(event->memory);
}

struct release_event memory_release_event(const struct memory *memory, uint32_t site)
{
    return (struct release_event){.memory = memory->object->number,
                                  .bytes = memory->bytes,
                                  .kind = memory->kind,
                                  .site = site};
}

void memory_record_failed_allocation(const void *caller)
{
    if (session_settings.triggers)
        object_record_creation(KIND_MEMORY, OBJECT_NONE, caller);
}
