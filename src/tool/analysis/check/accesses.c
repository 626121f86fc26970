// SPDX-License-Identifier: MIT
#include "tool/analysis/check/accesses.h"

#include "tool/analysis/check/calls.h"
#include "tool/reader/arguments.h"
#include "util/alloc.h"

#include <stdlib.h>

static void add(struct accesses *accesses, const struct access *access)
{
    if (accesses->count == accesses->capacity) {
        accesses->capacity = max_u64(8, 2 * accesses->capacity);
        accesses->list = xrealloc(accesses->list, accesses->capacity * sizeof *access);
    }
    accesses->list[accesses->count++] = *access;
}

static struct access access_to(const struct buffer *buffer, uint64_t offset, uint64_t bytes)
{
    return (struct access){.memory = buffer->root->number,
                           .named = buffer->number,
                           .bytes = {buffer->offset + offset, buffer->offset + offset + bytes}};
}

struct accessed_side {
    int64_t memory;
    uint64_t offset, extent;
    enum memory_kind kind;
};

/* The rows of a two-dimensional transfer, or 0 if it is not known to be one. */
static uint64_t rows_of(const struct operation *operation)
{
    struct span given = call_bytes(operation->entry, "region");
    uint64_t region[3] = {0, (uint64_t)call_number(operation->entry, "Height"), 1};

    if (given.size == sizeof region)
        memcpy(region, given.data, sizeof region);

    uint64_t rows = region[1] == 1 ? region[2] : region[2] == 1 ? region[1] : 0;

    return rows > 1 && rows <= ACCESS_MAX_ROWS ? rows : 0;
}

/* Adds an access like `manner` for each row. `manner.needs` says that it reads all of its bytes. */
static void add_side(struct accesses *accesses, const struct operation *operation,
                     struct accessed_side side, uint64_t bytes, struct access manner)
{
    if (side.memory == OBJECT_UNKNOWN || (side.memory == OBJECT_NONE && !side.offset))
        return;

    const struct buffer *buffer = buffers_get(accesses->buffers, side.memory);
    uint64_t rows = side.extent > bytes ? rows_of(operation) : 1;
    uint64_t width = rows ? bytes / rows : side.extent;
    uint64_t pitch = rows > 1 ? (side.extent - width) / (rows - 1) : 0;

    if (!rows)
        manner.doubt = DOUBT_ROWS;
    manner.needs = !manner.needs ? 0 : rows ? width : bytes;
    for (uint64_t row = 0; row < max_u64(rows, 1); row++) {
        struct access place = access_to(buffer, side.offset + row * pitch, width);

        manner.memory = place.memory;
        manner.named = place.named;
        manner.bytes = place.bytes;
        add(accesses, &manner);
    }
}

/* Changes the count of open mappings at that place. Returns whether any was open before. */
static bool count_mapping(struct accesses *accesses, struct accessed_side side, int change)
{
    uint64_t key = hash_number(hash_number(HASH_START, (uint64_t)side.memory), side.offset);
    uintptr_t open = (uintptr_t)map_get(&accesses->mappings, key);

    if (open || change > 0)
        map_set(&accesses->mappings, key, (void *)(open + (uintptr_t)change));
    return open != 0;
}

/* The host's use of a mapping is not traced, so a writable one counts as written when mapped. */
static void add_map(struct accesses *accesses, const struct operation *operation,
                    const struct transfer_event *transfer, struct accessed_side side)
{
    const struct api *api = api_of_command(transfer->flags);
    int64_t flags =
        call_number(operation->entry, side.kind == MEMORY_SHARED ? "flags" : "map_flags");

    if (side.memory < 0)
        return;

    /* Such a buffer is often mapped only to have pinned memory for other transfers. */
    bool is_staging = buffers_get(accesses->buffers, side.memory)->flags & MEMORY_HOST_ACCESSIBLE;
    bool writable = flags != api->map_to_read;

    if (flags != api->map_to_overwrite)
        add_side(accesses, operation, side, transfer->bytes,
                 (struct access){.needs = !writable && !is_staging, .need_doubt = DOUBT_MAPPING});
    if (writable || is_staging)
        add_side(accesses, operation, side, transfer->bytes,
                 (struct access){.writes = true, .only_fills = true});
    if (writable)
        count_mapping(accesses, side, 1);
}

static void add_transfer(struct accesses *accesses, const struct operation *operation,
                         const struct event *event)
{
    struct fingerprint_event fingerprint = {0};
    const struct event *hashed = operation_part(operation, &fingerprint_schema);
    struct transfer_event transfer;

    event_decode(event, &transfer);
    if (hashed)
        event_decode(hashed, &fingerprint);

    struct accessed_side source = {.memory = transfer.source,
                                   .offset = transfer.source_offset,
                                   .extent = transfer.source_extent,
                                   .kind = transfer.source_kind};
    struct accessed_side target = {.memory = transfer.target,
                                   .offset = transfer.target_offset,
                                   .extent = transfer.target_extent,
                                   .kind = transfer.target_kind};
    bool has_image = source.kind == MEMORY_IMAGE || target.kind == MEMORY_IMAGE;
    /* A staged transfer is done with pageable memory when its call returns. */
    bool is_staged = api_of_command(transfer.flags)->rules.stages_transfers &&
                     transfer.host_memory == HOST_PAGEABLE;
    enum doubt of_host = has_image ? DOUBT_ROWS : DOUBT_NONE;

    if (transfer.direction == DIRECTION_MAP) {
        add_map(accesses, operation, &transfer, source);
    } else if (transfer.direction == DIRECTION_UNMAP) {
        if (target.memory >= 0 && count_mapping(accesses, target, -1))
            add_side(accesses, operation, target, transfer.bytes,
                     (struct access){.writes = true, .doubt = of_host});
    } else {
        if (transfer.direction != DIRECTION_FILL && !(is_staged && source.memory == OBJECT_NONE))
            add_side(accesses, operation, source, transfer.bytes,
                     (struct access){.needs = true, .doubt = source.memory < 0 ? of_host : 0});
        if (!(is_staged && target.memory == OBJECT_NONE))
            add_side(accesses, operation, target, transfer.bytes,
                     (struct access){.writes = true,
                                     .doubt = target.memory < 0 ? of_host : 0,
                                     .hash = fingerprint.hash,
                                     .hash_doubt = is_staged || (transfer.flags & COMMAND_BLOCKING)
                                                       ? DOUBT_NONE
                                                       : DOUBT_HOST_BYTES});
    }
}

static bool is_unchanged(const struct operation *operation, uint64_t launch, size_t argument)
{
    struct digest_event before, after;

    return operation_digest(operation, launch, argument, MOMENT_BEFORE, &before) &&
           operation_digest(operation, launch, argument, MOMENT_AFTER, &after) &&
           (before.flags & after.flags & DIGEST_HASHED) && before.digest == after.digest;
}

/*
 * The bytes touched at one element for each work-item. The last group may have only one in range.
 */
static uint64_t likely_bytes(const struct grid *grid, struct element element)
{
    uint64_t bytes = element.scalar == SCALAR_UNKNOWN ? 1 : element_size(element);

    for (size_t i = 0; i < grid->dimensions; i++) {
        uint64_t spare =
            grid->local[i] && grid->local[i] < grid->global[i] ? grid->local[i] - 1 : 0;

        if (grid->global[i] > spare &&
            __builtin_mul_overflow(bytes, grid->global[i] - spare, &bytes))
            return UINT64_MAX;
    }
    return bytes;
}

/*
 * A pointer does not say where its array ends, and streams often work on slices of one allocation.
 * So races are looked for only in the first `likely` bytes, but the whole allocation counts as
 * written.
 */
static void add_reach(struct accesses *accesses, const struct buffer *buffer, uint64_t offset,
                      uint64_t bytes, uint64_t likely, struct access manner)
{
    bool is_pointer = memory_has_address(buffer->kind);
    bool is_block = buffer->root != buffer && buffer->root->number != OBJECT_NONE;
    struct access place = access_to(buffer, offset, bytes);

    manner.memory = place.memory;
    manner.named = place.named;
    if (manner.writes && is_pointer) {
        struct access all = manner;

        all.bytes = access_to(buffer, 0, max_u64(buffer->bytes, offset + bytes)).bytes;
        all.only_fills = true;
        add(accesses, &all);
    }
    manner.needs = manner.writes ? 0 : min_u64(bytes, likely);
    manner.bytes = is_pointer && !is_block ? access_to(buffer, offset, min_u64(bytes, likely)).bytes
                                           : place.bytes;
    add(accesses, &manner);
}

static void add_argument(struct accesses *accesses, const struct operation *operation,
                         const struct launch_event *launch, const struct launch_argument *argument)
{
    const struct object_argument *object = &argument->object;
    const struct buffer *buffer = buffers_get(accesses->buffers, object->object);
    const struct kernel_signature *signature =
        catalog_signature(accesses->catalog, launch->signature);
    bool writes = argument->parameter.role != ROLE_INPUT && !(buffer->flags & MEMORY_READ_ONLY);
    struct grid grid = launch_grid(launch);
    const struct buffer *block = object->is_part ? buffers_block(accesses->buffers, object->object,
                                                                 object->offset + object->bytes)
                                                 : NULL;
    uint64_t offset = object->offset;

    if (block && block->offset <= offset) {
        buffer = block;
        offset -= block->offset;
    }

    add_reach(
        accesses, buffer, offset, object->bytes, likely_bytes(&grid, argument->parameter.element),
        (struct access){
            .doubt =
                writes && !(buffer->flags & MEMORY_WRITE_ONLY) ? DOUBT_DIRECTION : DOUBT_EXTENT,
            .argument =
                signature && argument->index < signature->count ? argument->parameter.name : NULL,
            .writes = writes,
            .keeps_contents = writes && is_unchanged(operation, launch->command, argument->index)});

    /* Programs do write buffers that they have declared read-only, and runtimes let them. */
    struct access anyway = access_to(buffer, offset, object->bytes);

    anyway.writes = anyway.only_fills = true;
    anyway.keeps_contents = is_unchanged(operation, launch->command, argument->index);
    if (!writes && argument->parameter.role != ROLE_INPUT)
        add(accesses, &anyway);
}

/* Returns whether its arguments are known. */
static bool add_launch(struct accesses *accesses, const struct operation *operation,
                       const struct launch_event *launch)
{
    static const struct settings nothing_asked;
    struct display display = {.asked = &nothing_asked, .catalog = accesses->catalog};
    struct inner_pointer pointer;

    for (struct launch_argument argument = {0}; launch_next_argument(&display, launch, &argument);)
        if (argument.kind == ARGUMENT_MEMORY && argument.object.object >= 0 &&
            argument.object.kind != MEMORY_PIPE)
            add_argument(accesses, operation, launch, &argument);
    for (size_t at = 0; at + sizeof pointer <= launch->pointers.size; at += sizeof pointer) {
        memcpy(&pointer, (const char *)launch->pointers.data + at, sizeof pointer);
        if (pointer.object >= 0)
            add_reach(accesses, buffers_get(accesses->buffers, pointer.object), pointer.offset, 1,
                      1,
                      (struct access){
                          .doubt = DOUBT_DIRECTION, .argument = INDIRECT_NAME, .writes = true});
    }
    return launch->arguments.size || !api_of_command(launch->flags)->rules.may_hide_arguments;
}

struct work *accesses_of(struct accesses *accesses, const struct operation *operation,
                         struct mention *by, bool is_opaque)
{
    bool is_launch = false;

    accesses->count = 0;
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct launch_event launch;

        if (event_is(&part->event, &transfer_schema))
            add_transfer(accesses, operation, &part->event);
        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, &launch);
        is_launch = true;
        is_opaque |= !add_launch(accesses, operation, &launch);

        const struct kernel_signature *signature =
            catalog_signature(accesses->catalog, launch.signature);

        if (&part->event == operation->command && signature) {
            by->kernel = signature->name;
            by->number = launch.number;
        }
    }
    if (!accesses->count && !is_opaque && !is_launch)
        return NULL;

    size_t size = accesses->count * sizeof *accesses->list;
    struct work *work = xrealloc(NULL, sizeof *work + size);

    *work = (struct work){
        .by = *by, .is_launch = is_launch, .is_opaque = is_opaque, .count = accesses->count};
    if (size)
        memcpy(work->accesses, accesses->list, size);
    return work;
}

void accesses_free(struct accesses *accesses)
{
    map_free(&accesses->mappings, NULL);
    free(accesses->list);
}
