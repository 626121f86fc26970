// SPDX-License-Identifier: MIT
#include "tool/analysis/check/accesses.h"

#include "tool/analysis/check/calls.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_TABLE_BYTES (1u << 20)

void accesses_add(struct accesses *accesses, const struct access *access)
{
    if (accesses->count == accesses->capacity) {
        accesses->capacity = max_u64(8, 2 * accesses->capacity);
        accesses->list = xrealloc(accesses->list, accesses->capacity * sizeof *access);
    }
    accesses->list[accesses->count++] = *access;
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

static bool is_known(struct accessed_side side)
{
    return side.memory != OBJECT_UNKNOWN && (side.memory != OBJECT_NONE || side.offset);
}

/* Adds an access like `manner` for each row. `manner.needs` says that it reads all of its bytes. */
static void add_side(struct accesses *accesses, const struct operation *operation,
                     struct accessed_side side, uint64_t bytes, struct access manner)
{
    if (!is_known(side))
        return;

    struct buffer *buffer = buffers_get(accesses->buffers, side.memory);
    uint64_t rows = side.extent <= bytes ? 1 : manner.kind == TOUCHES ? rows_of(operation) : 0;
    uint64_t width = rows ? bytes / rows : side.extent;
    uint64_t pitch = rows > 1 ? (side.extent - width) / (rows - 1) : 0;

    buffer->is_used |= manner.kind == TOUCHES;
    manner.doubt = rows ? DOUBT_NONE : DOUBT_ROWS;
    manner.needs = !manner.needs ? 0 : rows ? width : bytes;
    /* A mapping of memory that has an address is the host's memory, which transfers may name. */
    manner.may_be_mapped = side.memory == OBJECT_NONE || side.kind == MEMORY_SHARED;
    for (uint64_t row = 0; row < max_u64(rows, 1); row++) {
        struct access place = buffer_access(buffer, side.offset + row * pitch, width);

        manner.memory = place.memory;
        manner.named = place.named;
        manner.bytes = place.bytes;
        manner.core =
            rows ? place.bytes : (struct extent){place.bytes.start, place.bytes.start + 1};
        accesses_add(accesses, &manner);
    }
}

/* The host may use such memory at any time, so to map it changes nothing. */
static bool needs_no_map(const struct buffer *buffer)
{
    return buffer->kind == MEMORY_SHARED && buffer->has_unseen_writer;
}

/* The host's use of a mapping is not traced, so a writable one counts as written when mapped. */
static void add_map(struct accesses *accesses, const struct operation *operation,
                    const struct transfer_event *transfer, struct accessed_side side)
{
    const struct api *api = api_of_command(transfer->flags);
    int64_t flags =
        call_number(operation->entry, side.kind == MEMORY_SHARED ? "flags" : "map_flags");
    struct buffer *buffer = buffers_get(accesses->buffers, side.memory);
    /* Such a buffer is often mapped only to have pinned memory for other transfers. */
    bool is_staging = buffer->flags & MEMORY_HOST_ACCESSIBLE;
    bool writable = flags != api->map_to_read;

    buffer->open_maps += !needs_no_map(buffer);
    add_side(accesses, operation, side, transfer->bytes,
             (struct access){.kind = needs_no_map(buffer) ? TOUCHES : MAPS,
                             .writes = writable,
                             .needs = !writable && !is_staging,
                             .need_doubt = DOUBT_MAPPING});
    if (is_staging)
        add_side(accesses, operation, side, transfer->bytes,
                 (struct access){.kind = FILLS, .writes = true});
}

static void add_unmap(struct accesses *accesses, const struct operation *operation,
                      const struct transfer_event *transfer, struct accessed_side side)
{
    struct buffer *buffer = buffers_get(accesses->buffers, side.memory);

    buffer->open_maps -= buffer->open_maps != 0;
    add_side(accesses, operation, side, transfer->bytes, (struct access){.kind = UNMAPS});
}

static void note_upload(struct accesses *accesses, const struct transfer_event *transfer)
{
    struct buffer *buffer = buffers_find(accesses->buffers, transfer->target);

    if (buffer)
        buffer->is_host_sized |= transfer->bytes == buffer->bytes;
    accesses->buffers->tables += api_of_command(transfer->flags)->rules.passes_addresses &&
                                 transfer->bytes % sizeof(uint64_t) == 0 &&
                                 transfer->bytes <= MAX_TABLE_BYTES;
}

static void add_transfer(struct accesses *accesses, const struct operation *operation,
                         const struct event *event)
{
    struct fingerprint_event fingerprint = {0};
    const struct event *hashed = operation_part(operation, &fingerprint_schema);
    struct transfer_event transfer;

    event_decode(event, &transfer);
    if (hashed && transfer.direction == DIRECTION_WRITE)
        event_decode(hashed, &fingerprint);

    struct accessed_side source = {.memory = transfer.source,
                                   .offset = transfer.source_offset,
                                   .extent = transfer.source_extent,
                                   .kind = transfer.source_kind};
    struct accessed_side target = {.memory = transfer.target,
                                   .offset = transfer.target_offset,
                                   .extent = transfer.target_extent,
                                   .kind = transfer.target_kind};
    /* A staged transfer is done with pageable memory when its call returns. */
    bool is_staged = api_of_command(transfer.flags)->rules.stages_transfers &&
                     transfer.host_memory == HOST_PAGEABLE;
    bool is_late = !is_staged && !(transfer.flags & COMMAND_BLOCKING);

    if (transfer.direction == DIRECTION_MAP && source.memory >= 0)
        add_map(accesses, operation, &transfer, source);
    if (transfer.direction == DIRECTION_UNMAP && target.memory >= 0)
        add_unmap(accesses, operation, &transfer, target);
    if (transfer.direction == DIRECTION_MAP || transfer.direction == DIRECTION_UNMAP)
        return;
    accesses->buffers->transfers_mappings |= transfer.host_memory == HOST_MAPPED;
    if (transfer.direction == DIRECTION_WRITE)
        note_upload(accesses, &transfer);
    if (transfer.direction != DIRECTION_FILL && !(is_staged && source.memory == OBJECT_NONE))
        add_side(accesses, operation, source, transfer.bytes,
                 (struct access){.needs = true,
                                 .needs_surely = true,
                                 .is_with_host = transfer.direction == DIRECTION_READ});
    if (!(is_staged && target.memory == OBJECT_NONE))
        add_side(accesses, operation, target, transfer.bytes,
                 (struct access){.writes = true,
                                 .is_with_host = transfer.direction == DIRECTION_WRITE,
                                 .is_for_host = is_late && transfer.direction == DIRECTION_READ,
                                 .hash = fingerprint.hash,
                                 .hash_doubt = is_late ? DOUBT_HOST_BYTES : DOUBT_NONE});
}

static void add_free(struct accesses *accesses, const struct event *release)
{
    const struct buffer *buffer = buffers_find(accesses->buffers, call_number(release, "memory"));

    if (buffer) {
        struct access access = buffer_freeing(buffer);

        accesses_add(accesses, &access);
    }
}

static uint64_t key_of(const struct launch_event *launch)
{
    uint64_t key = hash_number(HASH_START, launch->signature);

    key = hash_bytes(key, launch->global.data, launch->global.size);
    key = hash_bytes(key, launch->offset.data, launch->offset.size);
    return hash_bytes(key, launch->arguments.data, launch->arguments.size);
}

struct work *accesses_of(struct accesses *accesses, const struct operation *operation,
                         struct mention *by, bool is_opaque)
{
    bool is_launch = false;
    uint64_t key = 0;

    accesses->count = 0;
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct launch_event launch;

        if (event_is(&part->event, &transfer_schema))
            add_transfer(accesses, operation, &part->event);
        if (event_is(&part->event, &release_schema) &&
            (call_row(operation)->flags & CALL_QUEUES_FREE))
            add_free(accesses, &part->event);
        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, &launch);

        const struct kernel_signature *signature =
            catalog_signature(accesses->catalog, launch.signature);
        struct mention named = *by;

        named.kernel = signature ? signature->name : NULL;
        named.number = launch.number;
        if (&part->event == operation->command) {
            *by = named;
            key = key_of(&launch);
        }
        is_launch = true;
        is_opaque |= !accesses_add_launch(accesses, operation, &launch, &named);
    }
    if (!accesses->count && !is_opaque && !is_launch)
        return NULL;

    size_t size = accesses->count * sizeof *accesses->list;
    struct work *work = xrealloc(NULL, sizeof *work + size);

    *work = (struct work){.by = *by,
                          .is_launch = is_launch,
                          .is_opaque = is_opaque,
                          .launch_key = key,
                          .count = accesses->count};
    if (size)
        memcpy(work->accesses, accesses->list, size);
    return work;
}

void accesses_free(struct accesses *accesses)
{
    free(accesses->list);
}
