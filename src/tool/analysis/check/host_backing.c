// SPDX-License-Identifier: MIT
#include "tool/analysis/check/host_backing.h"

#include "util/alloc.h"

/* Of the buffers that begin before a range, only this many are searched for one that reaches it. */
#define MAX_LOOK_BACK 8

static struct extent bytes_of(const struct buffer *buffer)
{
    return (struct extent){buffer->offset, buffer->offset + buffer->bytes};
}

/* How many of the buffers begin before the address. */
static size_t rank(const struct buffers *buffers, uint64_t address)
{
    size_t low = 0, high = buffers->host_backed_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (buffers->host_backed[middle]->offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The next buffer that has some of the bytes, or NULL. `*next` starts as SIZE_MAX. */
static struct buffer *next_on(const struct buffers *buffers, struct extent bytes, size_t *next)
{
    if (*next == SIZE_MAX)
        *next = max_u64(rank(buffers, bytes.start), MAX_LOOK_BACK) - MAX_LOOK_BACK;
    while (*next < buffers->host_backed_count && buffers->host_backed[*next]->offset < bytes.end)
        if (overlap(bytes_of(buffers->host_backed[(*next)++]), bytes))
            return buffers->host_backed[*next - 1];
    return NULL;
}

/* Whether a write to the bytes may run beside the command that is ready, or else beside the host.
 */
static bool has_unordered_write(struct buffers *buffers, struct buffer *buffer, struct extent bytes)
{
    struct history_search search;

    history_search(&buffer->root->writes, buffers->order, bytes, &search);
    return search.count || search.gave_up;
}

void host_backing_add(struct buffers *buffers, struct buffer *buffer, uint64_t hash)
{
    size_t next = SIZE_MAX, at = rank(buffers, buffer->offset + 1);
    struct buffer *twin = next_on(buffers, bytes_of(buffer), &next);

    buffer->backing = xzalloc(sizeof *buffer->backing);
    *buffer->backing = (struct host_backing){
        .twin = twin ? twin->number : OBJECT_NONE,
        .known.hash = hash && !has_unordered_write(buffers, buffer, bytes_of(buffer)) ? hash : 0,
        .known_bytes = bytes_of(buffer),
        .known_by = buffer->made_by,
        .opaque_commands = buffers->opaque_commands};
    if (twin)
        twin->backing->twin = buffer->number;
    (void)APPEND(buffers->host_backed, buffers->host_backed_count);
    memmove(buffers->host_backed + at + 1, buffers->host_backed + at,
            (buffers->host_backed_count - 1 - at) * sizeof(void *));
    buffers->host_backed[at] = buffer;
}

void host_backing_finish(struct buffers *buffers, struct buffer *buffer)
{
    if (buffer->backing->has_suspect)
        buffers_report(buffers, buffer->backing->suspect, buffer->number);
    buffer->backing->has_suspect = false;
}

void host_backing_remove(struct buffers *buffers, struct buffer *buffer)
{
    size_t at = rank(buffers, buffer->offset);

    host_backing_finish(buffers, buffer);
    while (buffers->host_backed[at] != buffer)
        at++;
    memmove(buffers->host_backed + at, buffers->host_backed + at + 1,
            (--buffers->host_backed_count - at) * sizeof(void *));
}

/* The buffer in the program's memory that the access names, or NULL. */
static struct buffer *backed_buffer(const struct buffers *buffers, const struct access *access)
{
    struct buffer *buffer =
        access->memory == OBJECT_NONE ? buffers_find(buffers, access->named) : NULL;

    return buffer && buffer->backing && access->kind == TOUCHES ? buffer : NULL;
}

static void judge_twin(struct buffers *buffers, struct buffer *buffer, const struct access *access)
{
    struct host_backing *own = buffer->backing;
    const struct buffer *twin = own->twin < 0 ? NULL : buffers_find(buffers, own->twin);

    own->was_touched = true;
    own->was_written |= access->writes && !access->may_only_read;
    if (!twin || !twin->backing || !twin->backing->was_touched ||
        !(own->was_written || twin->backing->was_written))
        return;

    const struct buffer *first = twin->number < buffer->number ? twin : buffer;
    const struct buffer *second = first == twin ? buffer : twin;

    flaws_add(buffers->flaws,
              &(struct flaw){.cause = CAUSE_SAME_HOST_BYTES,
                             .commands = {first->made_by, second->made_by},
                             .memory = OBJECT_NONE,
                             .bytes = common_part(bytes_of(first), bytes_of(second)),
                             .numbers = {(uint64_t)first->number, (uint64_t)second->number}});
}

static bool has_changed(const struct buffers *buffers, const struct host_backing *backing,
                        const struct access *access)
{
    return backing->known.hash && access->before.hash &&
           backing->known.view == access->before.view &&
           backing->known_bytes.start == access->digested.start &&
           backing->known_bytes.end == access->digested.end &&
           backing->opaque_commands == buffers->opaque_commands &&
           (!backing->known_after.position ||
            order_precedes(buffers->order, backing->known_after)) &&
           backing->known.hash != access->before.hash;
}

static void judge_contents(struct buffers *buffers, struct buffer *buffer, const struct work *work,
                           const struct access *access, struct stamp stamp)
{
    struct host_backing *backing = buffer->backing;

    if (!has_changed(buffers, backing, access))
        return;
    host_backing_finish(buffers, buffer);
    backing->has_suspect = true;
    backing->suspect_seen_by = stamp;
    backing->suspect = (struct flaw){.cause = CAUSE_HOST_CHANGED,
                                     .commands = {backing->known_by, work->by},
                                     .memory = OBJECT_NONE,
                                     .bytes = access->digested};
    backing->suspect.commands[1].argument = access->argument;
    backing->known.hash = 0;
}

static void note_write(struct buffers *buffers, struct extent bytes, struct stamp stamp)
{
    size_t next = SIZE_MAX;

    for (struct buffer *buffer; (buffer = next_on(buffers, bytes, &next));) {
        struct host_backing *backing = buffer->backing;

        if (overlap(backing->known_bytes, bytes))
            backing->known.hash = 0;
        if (backing->has_suspect && backing->suspect_seen_by.position != stamp.position &&
            !order_precedes(buffers->order, backing->suspect_seen_by))
            backing->has_suspect = false;
    }
}

void host_backing_before(struct buffers *buffers, const struct work *work, struct stamp stamp)
{
    const struct access *end = work->accesses + work->count;

    for (const struct access *access = work->accesses; access < end; access++) {
        struct buffer *buffer = backed_buffer(buffers, access);

        if (!buffer)
            continue;
        judge_twin(buffers, buffer, access);
        judge_contents(buffers, buffer, work, access, stamp);
    }
    for (const struct access *access = work->accesses; access < end; access++)
        if (access->memory == OBJECT_NONE && access->writes)
            note_write(buffers, access->bytes, stamp);
}

void host_backing_after(struct buffers *buffers, const struct work *work, struct stamp stamp)
{
    for (const struct access *access = work->accesses; access < work->accesses + work->count;
         access++) {
        struct buffer *buffer = backed_buffer(buffers, access);
        /* What a launch cannot write is not digested again. */
        struct contents after =
            access->after.hash || access->writes ? access->after : access->before;

        if (!buffer || !after.hash || buffer->open_maps ||
            has_unordered_write(buffers, buffer, access->digested))
            continue;
        buffer->backing->known = after;
        buffer->backing->known_bytes = access->digested;
        buffer->backing->known_by = work->by;
        buffer->backing->known_after = stamp;
        buffer->backing->opaque_commands = buffers->opaque_commands;
    }
}
