// SPDX-License-Identifier: MIT
#include "tool/analysis/check/buffers.h"

#include "tool/analysis/check/host_backing.h"
#include "util/alloc.h"

#include <stdlib.h>

static struct buffer *new_buffer(struct buffers *buffers, int64_t number)
{
    struct buffer *buffer = xzalloc(sizeof *buffer);

    buffer->number = number;
    buffer->root = buffer;
    buffer->holders = 1;
    buffer->opaque_commands = buffers->opaque_commands;
    buffer->launches = buffers->launches;
    buffer->tables = buffers->tables;
    map_set(&buffers->by_number, (uint64_t)number, buffer);
    return buffer;
}

struct buffer *buffers_get(struct buffers *buffers, int64_t number)
{
    struct buffer *buffer = buffers_find(buffers, number);

    if (!buffer)
        (buffer = new_buffer(buffers, number))->has_unseen_writer = true;
    return buffer;
}

static uint64_t key_of_end(int64_t root, uint64_t end)
{
    return hash_number(hash_number(HASH_START, (uint64_t)root), end);
}

const struct buffer *buffers_block(const struct buffers *buffers, int64_t root, uint64_t end)
{
    return map_get(&buffers->blocks_by_end, key_of_end(root, end));
}

struct access buffer_access(const struct buffer *buffer, uint64_t offset, uint64_t bytes)
{
    struct extent range = {buffer->offset + offset, buffer->offset + offset + bytes};

    return (struct access){
        .memory = buffer->root->number, .named = buffer->number, .bytes = range, .core = range};
}

struct access buffer_freeing(const struct buffer *buffer)
{
    struct access access = buffer_access(buffer, 0, buffer->bytes);

    access.writes = access.may_be_mapped = true;
    return access;
}

static void forget_contents(struct buffer *root)
{
    root->unwritten.count = 0;
    root->sent_count = 0;
}

void buffer_catch_up(const struct buffers *buffers, struct buffer *root)
{
    if (root->opaque_commands != buffers->opaque_commands)
        forget_contents(root);
    root->opaque_commands = buffers->opaque_commands;
}

void buffer_forget_sent(struct buffer *root, struct extent bytes)
{
    for (size_t i = root->sent ? root->sent_count : 0; i-- > 0;)
        if (overlap(root->sent[i].bytes, bytes))
            root->sent[i] = root->sent[--root->sent_count];
}

void buffers_add(struct buffers *buffers, const struct new_buffer *given)
{
    const struct allocate_event *event = given->event;

    if (event->memory < 0 || buffers_find(buffers, event->memory))
        return;

    bool is_part = event->parent >= 0 && event->parent != event->memory;
    uint64_t address = event->kind == MEMORY_PINNED ? event->handle : given->host_address;
    struct buffer *parent = is_part || address || event->kind == MEMORY_PINNED
                                ? buffers_get(buffers, is_part ? event->parent : OBJECT_NONE)
                                : NULL;
    struct buffer *buffer = new_buffer(buffers, event->memory);

    buffer->bytes = event->bytes;
    buffer->handle = event->handle;
    buffer->flags = event->flags;
    buffer->kind = event->kind;
    buffer->made_by = given->made_by;
    buffer->is_block = event->block;
    buffer->is_host_sized = event->flags & (MEMORY_USES_HOST_POINTER | MEMORY_COPIES_HOST_POINTER);
    buffer->has_unseen_writer = given->origin == ORIGIN_SHARED;
    /* Kernels that take addresses reach images by handles, which look like any other number. */
    buffer->has_address = memory_has_address(event->kind) || given->api->rules.passes_addresses;
    if (parent) {
        buffer->parent = parent;
        buffer->root = parent->root;
        buffer->offset = is_part ? parent->offset + event->offset : address;
        parent->holders++;
    }
    if (given->host_address && !is_part)
        host_backing_add(buffers, buffer, given->host_hash);

    struct buffer *root = buffer->root;
    struct extent bytes = {buffer->offset, buffer->offset + buffer->bytes};

    buffer_catch_up(buffers, root);
    if (event->block && *span_string(event->shape))
        buffer->block_name = xstrdup(span_string(event->shape));
    if (event->block)
        map_set(&buffers->blocks_by_end, key_of_end(root->number, bytes.end), buffer);
    if (given->origin == ORIGIN_FRESH && !root->has_unseen_writer && !is_empty(bytes)) {
        extents_set(&root->unwritten, bytes, true);
        buffer_forget_sent(root, bytes);
    }
}

static void free_buffer(void *memory)
{
    struct buffer *buffer = memory;

    history_free(&buffer->reads);
    history_free(&buffer->writes);
    free(buffer->unwritten.list);
    free(buffer->early_reads);
    free(buffer->sent);
    free(buffer->mappings);
    free(buffer->backing);
    free(buffer->block_name);
    free(buffer);
}

/* Forgets the buffer's mappings, and reports them unless their unmaps have been queued. */
static void close_mappings(struct buffers *buffers, struct buffer *buffer,
                           const struct mention *released_by)
{
    struct buffer *root = buffer->root;
    /* Such a buffer is often mapped for good, only to have pinned memory for other transfers. */
    bool is_staging = (buffer->flags & MEMORY_HOST_ACCESSIBLE) && !buffer->is_used;

    for (size_t i = root->mapping_count; i-- > 0;) {
        struct past_access mapping = root->mappings[i];

        if (mapping.named != buffer->number)
            continue;
        root->mappings[i] = root->mappings[--root->mapping_count];
        if (buffer->open_maps)
            buffers_report(buffers,
                           (struct flaw){.cause = CAUSE_NEVER_UNMAPPED,
                                         .doubt = is_staging ? DOUBT_STAGING : DOUBT_NONE,
                                         .is_hint = is_staging,
                                         .commands = {*released_by, mapping.by},
                                         .memory = root->number,
                                         .bytes = mapping.bytes},
                           buffer->number);
    }
}

void buffers_release(struct buffers *buffers, int64_t number, const struct mention *by)
{
    struct buffer *buffer = number < 0 ? NULL : buffers_find(buffers, number);

    if (!buffer || buffer->is_released)
        return;
    buffer->is_released = true;
    for (struct buffer *parent; buffer && --buffer->holders == 0; buffer = parent) {
        uint64_t end = key_of_end(buffer->root->number, buffer->offset + buffer->bytes);

        parent = buffer->parent;
        close_mappings(buffers, buffer, by);
        if (buffer->backing)
            host_backing_remove(buffers, buffer);
        if (map_get(&buffers->blocks_by_end, end) == buffer)
            map_set(&buffers->blocks_by_end, end, NULL);
        map_set(&buffers->by_number, (uint64_t)buffer->number, NULL);
        free_buffer(buffer);
    }
}

void buffers_share(struct buffers *buffers, uint64_t handle)
{
    map_for_each (slot, &buffers->by_number) {
        const struct buffer *buffer = slot->value;

        if (handle - buffer->handle < (memory_has_address(buffer->kind) ? buffer->bytes : 1)) {
            buffer->root->has_unseen_writer = true;
            forget_contents(buffer->root);
        }
    }
}

/* The search for its block is slow, but happens only once for each group. */
struct flaw *buffers_report(struct buffers *buffers, struct flaw flaw, int64_t named)
{
    const struct buffer *buffer = buffers_find(buffers, named);
    size_t groups = buffers->flaws->groups.count;

    if (buffer && buffer->backing) {
        flaw.memory = named;
        flaw.bytes.start -= buffer->offset;
        flaw.bytes.end -= buffer->offset;
    }

    struct flaw *group = flaws_add(buffers->flaws, &flaw);

    if (buffers->flaws->groups.count == groups)
        return group;
    map_for_each (slot, &buffers->blocks_by_end) {
        const struct buffer *block = slot->value;

        if (block->block_name && block->root->number == flaw.memory &&
            block->offset <= flaw.bytes.start && flaw.bytes.end <= block->offset + block->bytes) {
            group->block = xstrdup(block->block_name);
            break;
        }
    }
    return group;
}

static void report_if_for_host(void *buffers, const struct past_access *access)
{
    if (access->is_for_host)
        buffers_report(buffers,
                       (struct flaw){.cause = CAUSE_NEVER_AWAITED,
                                     .commands[1] = access->by,
                                     .memory = OBJECT_NONE,
                                     .bytes = access->bytes},
                       OBJECT_NONE);
}

static int by_number(const void *first, const void *second)
{
    const struct buffer *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->number > b->number) - (a->number < b->number);
}

void buffers_finish(struct buffers *buffers, bool has_exited)
{
    struct buffer **all = map_sorted_values(&buffers->by_number, by_number);

    for (size_t i = 0; i < buffers->by_number.count; i++) {
        if (all[i]->backing)
            host_backing_finish(buffers, all[i]);
        if (has_exited && all[i]->open_maps)
            close_mappings(buffers, all[i], &(struct mention){0});
        if (has_exited && all[i]->number == OBJECT_NONE)
            history_visit_pending(&all[i]->writes, buffers->order, (struct extent){0, UINT64_MAX},
                                  report_if_for_host, buffers);
    }
    free(all);
}

void buffers_free(struct buffers *buffers)
{
    map_free(&buffers->by_number, free_buffer);
    map_free(&buffers->blocks_by_end, NULL);
    map_free(&buffers->freed, free);
    free(buffers->host_backed);
}
