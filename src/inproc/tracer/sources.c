// SPDX-License-Identifier: MIT
#include "inproc/tracer/sources.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/session.h"
#include "shared/events/events.h"

#include <unistd.h>

#define MAX_CHECKS 4 /* at waits for other queues, so that the cost stays linear */

struct source {
    uint64_t command; /* 0 in an empty slot */
    int64_t queue;
    struct span bytes;
    uint64_t hash;
    unsigned checks_left;
    pid_t process; /* a forked child does not check its parent's writes */
};

/* Under the session lock. */
static struct source sources[SOURCES_MAX];
static size_t added, count;

/* The source is not in the list, since the hash is made without the lock. */
static bool is_unchanged(const struct source *source)
{
    uint64_t hash;

    if (source->process != getpid())
        return false;

    enum host_read outcome = host_memory_hash(source->bytes, &hash);

    if (outcome == HOST_READ_UNMAPPED || (outcome == HOST_READ_DONE && hash != source->hash)) {
        record_event(&source_changed_schema, clock_now(),
                     &(struct source_changed_event){.command = source->command});
        return false;
    }
    return true;
}

/* Needs the session lock. */
static struct source exchange(size_t slot, struct source source)
{
    struct source old = sources[slot];

    sources[slot] = source;
    count += (size_t)(source.command != 0) - (size_t)(old.command != 0);
    return old;
}

static void add(struct source source)
{
    session_lock();
    source = exchange(added++ % SOURCES_MAX, source);
    session_unlock();
    if (source.command)
        is_unchanged(&source);
}

void sources_add(uint64_t command, int64_t queue, struct span bytes)
{
    struct source source = {.command = command,
                            .queue = queue,
                            .bytes = bytes,
                            .checks_left = MAX_CHECKS,
                            .process = getpid()};

    if (host_memory_hash(bytes, &source.hash) == HOST_READ_DONE)
        add(source);
}

/* Takes the next source from `*slot` on out of the list: one that overlaps `bytes`, or with NULL
 * any. */
static bool take_next(size_t *slot, const struct span *bytes, struct source *taken)
{
    *taken = (struct source){0};
    session_lock();
    for (; count && *slot < SOURCES_MAX && !taken->command; ++*slot) {
        uintptr_t start = (uintptr_t)sources[*slot].bytes.data;

        if (!bytes || (start < (uintptr_t)bytes->data + bytes->size &&
                       (uintptr_t)bytes->data < start + sources[*slot].bytes.size))
            *taken = exchange(*slot, *taken);
    }
    session_unlock();
    return taken->command != 0;
}

void sources_check_reused(struct span bytes)
{
    struct source source;

    for (size_t slot = 0; take_next(&slot, &bytes, &source);)
        is_unchanged(&source);
}

void sources_check_before_wait(int64_t queue)
{
    struct source source;

    for (size_t slot = 0; take_next(&slot, NULL, &source);) {
        if (!is_unchanged(&source) || queue < 0 || queue == source.queue || !--source.checks_left)
            continue;
        session_lock();
        if (!sources[slot - 1].command)
            exchange(slot - 1, source);
        session_unlock();
    }
}
