// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/blocks.h"

#include "inproc/recorder/blocks.h"
#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/visit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BUFFER_BITS 42

/* Reused but never freed, since a kernel's argument may still point to it. */
struct block {
    struct memory memory;
    struct object object;
    struct block *next_spare;
};

struct ranges blocks;

static struct block *spare; /* under the session lock */

/* A buffer without an address gets a made-up one, in the kernel's half of the address space. */
static const char *start_of(const struct memory *memory)
{
    return memory_has_address(memory->kind)
               ? memory->handle
               : (const char *)(1ull << 63 | (uint64_t)memory->root << BUFFER_BITS) +
                     memory->root_offset;
}

static bool has_outlived_its_buffer(const struct memory *block)
{
    const struct object *buffer = block->whole->object;

    return buffer->number != block->root || object_is_released(buffer);
}

bool find_pointee(const void *address, struct range *found)
{
    return (blocks_are_in_use() && ranges_find(&blocks, address, found) &&
            !has_outlived_its_buffer(found->memory)) ||
           ranges_find(&shared_allocations, address, found);
}

void blocks_label(struct memory *part)
{
    struct range range;

    if (!blocks_are_in_use() || part->kind != MEMORY_BUFFER || part->whole == part)
        return;

    bool is_inside = ranges_find(&blocks, start_of(part), &range) &&
                     start_of(part) + part->bytes <= range.start + range.bytes;

    part->pixel = is_inside ? range.memory->pixel : (struct element){0};
    snprintf(part->shape, sizeof part->shape, "%s", is_inside ? range.memory->shape : "");
    part->is_labelled = is_inside;
}

struct element element_in(const struct memory *memory, struct element declared)
{
    return memory->is_labelled ? element_of_block(memory->pixel, declared) : declared;
}

/* `buffer` is a handle or an address. Makes `*offset` relative to the memory that is returned. */
static const struct memory *find_buffer(const void *buffer, uint64_t *offset)
{
    const struct memory *memory = object_live_state(KIND_MEMORY, buffer);
    struct range range;

    if (memory && memory->kind == MEMORY_BUFFER)
        return memory;
    if (!ranges_find(&shared_allocations, (const char *)buffer + *offset, &range))
        return NULL;
    *offset += (uint64_t)((const char *)buffer - range.start);
    return range.memory;
}

static void retire(struct memory *memory, const void *caller)
{
    struct release_event event = memory_release_event(memory, site_of(caller));
    struct block *block = (struct block *)memory;

    if (session_records_blocks && session_window_is_open())
        memory_record_release(&event);
    object_add_references(&block->object, -1);
    session_lock();
    block->next_spare = spare;
    spare = block;
    session_unlock();
}

static struct block *new_block(const struct memory *buffer, uint64_t offset, uint64_t bytes)
{
    session_lock();

    struct block *block = spare;

    spare = block ? block->next_spare : NULL;
    session_unlock();
    if (!block && !(block = malloc(sizeof *block)))
        return NULL;
    block->object = (struct object){.number = object_next_number(KIND_MEMORY), .references = 1};
    block->memory = (struct memory){.object = &block->object,
                                    .handle = (char *)buffer->handle +
                                              (memory_has_address(buffer->kind) ? offset : 0),
                                    .kind = buffer->kind,
                                    .bytes = bytes,
                                    .root = buffer->root,
                                    .root_offset = buffer->root_offset + offset,
                                    .reader = buffer->reader,
                                    .owner = buffer->owner,
                                    .whole = buffer->whole,
                                    .is_labelled = true,
                                    .is_block = true};
    return block;
}

static void declare(const struct block_call *call, const struct memory *buffer, uint64_t offset)
{
    struct element element = element_named(call->type, strlen(call->type));
    const char *start = start_of(buffer) + offset;
    struct range old;

    if (*call->type && element.scalar == SCALAR_UNKNOWN)
        session_warn(OBJECT_NONE, "block \"%s\": '%s' is none of " ELEMENT_NAMES, call->name,
                     call->type);
    while (ranges_remove_overlap(&blocks, start, call->bytes, &old))
        retire(old.memory, call->caller);

    struct block *block = new_block(buffer, offset, call->bytes);

    if (!block)
        return;
    block->memory.pixel = element;
    snprintf(block->memory.shape, sizeof block->memory.shape, "%s", call->name);
    /* Bytes left by an earlier block count as uninitialised in the new one. */
    if (session_inspects && !buffer->whole->guessed)
        memory_set_write_state(&block->memory, 0, call->bytes, UNWRITTEN);
    ranges_add(&blocks,
               (struct range){.start = start, .bytes = call->bytes, .memory = &block->memory});
    if (session_records_blocks && session_window_is_open())
        memory_record_allocation(&block->memory, site_of(call->caller));
}

/* Capture ignores blocks: it saves whole allocations, so pointers between blocks stay valid. */
void tracer_take_block(const struct block_call *call)
{
    uint64_t offset = call->offset;
    int saved_errno = errno;
    bool is_wanted = (session_is_recording() || visits_are_allowed()) && !session_captures;
    const struct memory *buffer = is_wanted ? find_buffer(call->buffer, &offset) : NULL;
    struct range old;

    if (buffer && !call->bytes) {
        if (ranges_remove(&blocks, start_of(buffer) + offset, &old))
            retire(old.memory, call->caller);
    } else if (buffer && offset <= buffer->bytes && call->bytes <= buffer->bytes - offset) {
        declare(call, buffer, offset);
    } else if (is_wanted && call->bytes) {
        session_warn(OBJECT_NONE,
                     "block \"%s\", of %" PRIu64 " bytes, lies in no buffer, and is ignored",
                     call->name, call->bytes);
    }
    errno = saved_errno;
}
