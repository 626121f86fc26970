// SPDX-License-Identifier: MIT
#include "tool/analysis/check/buffers.h"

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
    map_set(&buffers->by_number, (uint64_t)number, buffer);
    return buffer;
}

struct buffer *buffers_get(struct buffers *buffers, int64_t number)
{
    struct buffer *buffer = map_get(&buffers->by_number, (uint64_t)number);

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

static void forget_contents(struct buffer *root)
{
    root->unwritten.count = 0;
    root->sent_count = 0;
}

static struct buffer *up_to_date(const struct buffers *buffers, struct buffer *root)
{
    if (root->opaque_commands != buffers->opaque_commands)
        forget_contents(root);
    root->opaque_commands = buffers->opaque_commands;
    return root;
}

static struct extent common_part(struct extent a, struct extent b)
{
    return (struct extent){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

static bool is_empty(struct extent range)
{
    return range.start >= range.end;
}

static void forget_sent(struct buffer *root, struct extent bytes)
{
    for (size_t i = root->sent ? root->sent_count : 0; i-- > 0;)
        if (!is_empty(common_part(root->sent[i].bytes, bytes)))
            root->sent[i] = root->sent[--root->sent_count];
}

void buffers_add(struct buffers *buffers, const struct allocate_event *event,
                 enum memory_origin origin, const struct mention *made_by, const struct api *api)
{
    if (event->memory < 0 || map_get(&buffers->by_number, (uint64_t)event->memory))
        return;

    bool is_part = event->parent >= 0 && event->parent != event->memory;
    const struct buffer *parent = is_part || event->kind == MEMORY_PINNED
                                      ? buffers_get(buffers, is_part ? event->parent : OBJECT_NONE)
                                      : NULL;
    struct buffer *buffer = new_buffer(buffers, event->memory);

    buffer->bytes = event->bytes;
    buffer->handle = event->handle;
    buffer->flags = event->flags;
    buffer->kind = event->kind;
    buffer->made_by = *made_by;
    buffer->has_unseen_writer = origin == ORIGIN_SHARED;
    /* Where kernels take addresses, they reach images by handles that look like any other number.
     */
    buffer->has_address = memory_has_address(event->kind) || api->rules.passes_addresses;
    if (parent) {
        buffer->root = parent->root;
        buffer->offset = is_part ? parent->offset + event->offset : event->handle;
        buffer->root->holders++;
    }

    struct buffer *root = up_to_date(buffers, buffer->root);
    struct extent bytes = {buffer->offset, buffer->offset + buffer->bytes};

    if (event->block && *span_string(event->shape))
        buffer->block_name = xstrdup(span_string(event->shape));
    if (event->block)
        map_set(&buffers->blocks_by_end, key_of_end(root->number, bytes.end), buffer);
    if (origin == ORIGIN_FRESH && !root->has_unseen_writer && !is_empty(bytes)) {
        extents_set(&root->unwritten, bytes, true);
        forget_sent(root, bytes);
    }
}

static void free_buffer(void *memory)
{
    struct buffer *buffer = memory;

    history_free(&buffer->reads);
    history_free(&buffer->writes);
    free(buffer->unwritten.list);
    free(buffer->sent);
    free(buffer->block_name);
    free(buffer);
}

static void remove_buffer(struct buffers *buffers, struct buffer *buffer)
{
    uint64_t end = key_of_end(buffer->root->number, buffer->offset + buffer->bytes);

    if (map_get(&buffers->blocks_by_end, end) == buffer)
        map_set(&buffers->blocks_by_end, end, NULL);
    map_set(&buffers->by_number, (uint64_t)buffer->number, NULL);
    free_buffer(buffer);
}

void buffers_release(struct buffers *buffers, int64_t number)
{
    struct buffer *buffer = number < 0 ? NULL : map_get(&buffers->by_number, (uint64_t)number);

    if (!buffer || buffer->is_released)
        return;

    struct buffer *root = buffer->root;

    buffer->is_released = true;
    if (buffer != root)
        remove_buffer(buffers, buffer);
    if (--root->holders == 0)
        remove_buffer(buffers, root);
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

static enum doubt either(enum doubt first, enum doubt second)
{
    return first > second ? first : second;
}

/* A kernel may follow a pointer that it finds in memory. */
static enum doubt doubt_of_pointers(const struct buffers *buffers, const struct buffer *root,
                                    uint64_t launches)
{
    return root->has_address && launches != buffers->launches ? DOUBT_POINTERS : DOUBT_NONE;
}

/* Adds a finding. The search for its block is slow, but happens only once for each group. */
static void report(struct buffers *buffers, const struct flaw *flaw)
{
    size_t groups = buffers->flaws->groups.count;
    struct flaw *group = flaws_add(buffers->flaws, flaw);

    if (buffers->flaws->groups.count == groups)
        return;
    map_for_each (slot, &buffers->blocks_by_end) {
        const struct buffer *block = slot->value;

        if (block->block_name && block->root->number == flaw->memory &&
            block->offset <= flaw->bytes.start && flaw->bytes.end <= block->offset + block->bytes) {
            group->block = xstrdup(block->block_name);
            return;
        }
    }
}

static void report_races(struct buffers *buffers, int64_t memory, struct access_history *history,
                         const struct past_access *access)
{
    struct history_search search;

    if (!history->root)
        return;
    history_search(history, buffers->order, access->bytes, &search);
    buffers->search_gave_up |= search.gave_up;
    for (size_t i = 0; i < search.count; i++) {
        const struct past_access *other = search.found[i];

        report(buffers, &(struct flaw){.cause = CAUSE_UNORDERED,
                                       .doubt = either(other->doubt, access->doubt),
                                       .commands = {other->by, access->by},
                                       .memory = memory,
                                       .bytes = common_part(other->bytes, access->bytes)});
    }
}

static void report_unwritten(struct buffers *buffers, const struct buffer *root,
                             const struct access *access, const struct past_access *read)
{
    uint64_t written = access->bytes.end - access->bytes.start;
    struct extent first = {0};

    for (size_t i = root->unwritten.count; i-- > 0;) {
        struct extent part = common_part(root->unwritten.list[i], access->bytes);

        if (!is_empty(part)) {
            written -= part.end - part.start;
            first = part;
        }
    }
    if (is_empty(first) || written >= access->needs)
        return;

    const struct buffer *named = map_get(&buffers->by_number, (uint64_t)access->named);
    enum doubt doubt = either(read->doubt, access->need_doubt);

    report(buffers,
           &(struct flaw){.cause = CAUSE_UNWRITTEN,
                          .doubt = doubt ? doubt : doubt_of_pointers(buffers, root, root->launches),
                          .commands = {(named ? named : root)->made_by, read->by},
                          .memory = root->number,
                          .bytes = first});
}

static void note_sending(struct buffers *buffers, struct buffer *root, const struct access *access,
                         const struct mention *by)
{
    for (struct sent_range *sent = root->sent; sent && sent < root->sent + root->sent_count;
         sent++) {
        if (sent->hash != access->hash || sent->bytes.start != access->bytes.start ||
            sent->bytes.end != access->bytes.end)
            continue;

        enum doubt doubt = either(either(sent->doubt, access->hash_doubt),
                                  doubt_of_pointers(buffers, root, sent->launches));

        report(buffers, &(struct flaw){.cause = CAUSE_SENT_AGAIN,
                                       .doubt = doubt,
                                       .commands = {sent->by, *by},
                                       .memory = root->number,
                                       .bytes = sent->bytes});
        return;
    }
    forget_sent(root, access->bytes);
    if (root->sent_count < BUFFER_MAX_SENT)
        *APPEND(root->sent, root->sent_count) = (struct sent_range){.bytes = access->bytes,
                                                                    .hash = access->hash,
                                                                    .launches = buffers->launches,
                                                                    .doubt = access->hash_doubt,
                                                                    .by = *by};
}

static void note_write(struct buffers *buffers, struct buffer *root, const struct access *access,
                       const struct mention *by)
{
    if (root->unwritten.count)
        extents_set(&root->unwritten, access->bytes, false);
    if (access->hash && !root->has_unseen_writer)
        note_sending(buffers, root, access, by);
    else if (!access->keeps_contents)
        forget_sent(root, access->bytes);
}

static void apply(struct buffers *buffers, const struct work *work, const struct access *access,
                  struct stamp stamp, bool gated)
{
    /* A held command's buffer may have been released meanwhile. */
    struct buffer *root = map_get(&buffers->by_number, (uint64_t)access->memory);
    struct past_access past = {.bytes = access->bytes,
                               .stamp = stamp,
                               .doubt = gated ? DOUBT_GATE : access->doubt,
                               .by = work->by};

    if (!root || is_empty(access->bytes))
        return;
    past.by.argument = access->argument;
    past.by.writes = access->writes;
    up_to_date(buffers, root);
    if (access->needs && root->unwritten.count)
        report_unwritten(buffers, root, access, &past);
    if (access->writes)
        note_write(buffers, root, access, &past.by);
    if (access->only_fills)
        return;
    report_races(buffers, root->number, &root->writes, &past);
    if (access->writes)
        report_races(buffers, root->number, &root->reads, &past);
    history_add(access->writes ? &root->writes : &root->reads, buffers->order, &past);
}

static bool is_kernels_write(const struct work *work, const struct access *access)
{
    return work->is_launch && access->writes && !access->only_fills;
}

void buffers_apply(void *context, const void *given, struct stamp stamp, bool gated)
{
    struct buffers *buffers = context;
    const struct work *work = given;

    buffers->opaque_commands += work->is_opaque;
    /* A kernel may read through one argument what it has written through another. */
    for (size_t i = 0; i < work->count; i++)
        if (is_kernels_write(work, &work->accesses[i]))
            apply(buffers, work, &work->accesses[i], stamp, gated);
    for (size_t i = 0; i < work->count; i++)
        if (!is_kernels_write(work, &work->accesses[i]))
            apply(buffers, work, &work->accesses[i], stamp, gated);
    buffers->launches += work->is_launch;
}

void buffers_free(struct buffers *buffers)
{
    map_free(&buffers->by_number, free_buffer);
    map_free(&buffers->blocks_by_end, NULL);
}
