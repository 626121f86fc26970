// SPDX-License-Identifier: MIT
#include "inproc/tracer/stash/slots.h"

#include "inproc/recorder/process.h"
#include "inproc/tracer/session.h"
#include "shared/arena/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define GRANULE_BYTES (256u << 10)
#define WAIT_NS (5 * NS_PER_SECOND)
#define PAUSE_US 1000

/* The table's numbers are read and written relaxed: a slot's tag orders all that belongs to it. */
#define RELAXED(number) __atomic_load_n(&(number), __ATOMIC_RELAXED)

static struct stash_table *table;

/* This process's views of the slots. Each belongs to the thread that has taken its slot. */
static struct span views[STASH_SLOTS];

/* It is opened for each use, since the program may close descriptors that it does not know. */
static int open_stash(void)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof path, "/proc/%u/fd/%u", process_arena.header->creator,
             (unsigned)session_scoreboard->stash_fd);

    /* In another namespace, or after the launcher's death, that pid may be a stranger's. */
    bool is_stash = stat(path, &status) == 0 && status.st_ino == session_scoreboard->stash_inode &&
                    (uint64_t)status.st_size == STASH_FILE_BYTES;

    return is_stash ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

static void *map_part(int fd, uint64_t offset, uint64_t bytes)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (data == MAP_FAILED)
        return NULL;
    madvise(data, bytes, MADV_DONTDUMP);
    return data;
}

static void map_table(void)
{
    int fd = open_stash();

    if (fd < 0)
        return;
    table = map_part(fd, 0, sizeof *table);
    close(fd);
}

static bool take(struct stash_slot *slot, enum stash_state state, uint64_t launch)
{
    uint64_t tag = stash_read_tag(slot);

    return tag % STASH_STATES == state &&
           stash_change_tag(slot, tag, stash_tag(launch, STASH_FILLING));
}

static void give_back(struct stash_slot *slot, uint64_t launch)
{
    stash_change_tag(slot, stash_tag(launch, STASH_FILLING), 0);
}

/* The smallest free slot that is large enough is likely to be in the processor's cache. */
static struct stash_slot *take_any(uint64_t launch, uint64_t bytes)
{
    struct stash_slot *slots = table->slots, *best = NULL;
    uint64_t used = min_u64(RELAXED(table->slots_used), STASH_SLOTS);

    for (struct stash_slot *slot = slots; slot < slots + used; slot++)
        if (!RELAXED(slot->tag) && RELAXED(slot->bytes) >= bytes &&
            (!best || RELAXED(slot->bytes) < RELAXED(best->bytes)))
            best = slot;
    if (best && take(best, STASH_FREE, launch))
        return best;
    for (uint64_t i = 0; i < STASH_SLOTS; i++) {
        if (!take(&slots[i], STASH_FREE, launch))
            continue;
        while (used <= i && !__atomic_compare_exchange_n(&table->slots_used, &used, i + 1, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
        return &slots[i];
    }
    for (struct stash_slot *slot = slots; slot < slots + STASH_SLOTS; slot++)
        if (take(slot, STASH_LATEST, launch))
            return slot;
    return NULL;
}

static bool charge(uint64_t bytes)
{
    if (__atomic_add_fetch(&table->bytes, bytes, __ATOMIC_RELAXED) <= table->budget)
        return true;
    __atomic_fetch_sub(&table->bytes, bytes, __ATOMIC_RELAXED);
    return false;
}

/* Frees the memory of one slot in that state. */
static bool empty_one(int fd, enum stash_state state)
{
    for (size_t i = 0; i < STASH_SLOTS; i++) {
        struct stash_slot *slot = &table->slots[i];

        if (!RELAXED(slot->bytes) || !take(slot, state, 0))
            continue;
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)stash_slot_offset(i),
                  STASH_SLOT_BYTES);
        __atomic_fetch_sub(&table->bytes, __atomic_exchange_n(&slot->bytes, 0, __ATOMIC_RELAXED),
                           __ATOMIC_RELAXED);
        give_back(slot, 0);
        return true;
    }
    return false;
}

/* The memory is allocated now, since a later lack of it would be a SIGBUS. */
static bool grow(int fd, size_t index, uint64_t bytes)
{
    uint64_t more = bytes - RELAXED(table->slots[index].bytes);

    while (!charge(more))
        if (!empty_one(fd, STASH_FREE) && !empty_one(fd, STASH_LATEST))
            return false;
    if (fallocate(fd, 0, (off_t)stash_slot_offset(index), (off_t)bytes) != 0) {
        __atomic_fetch_sub(&table->bytes, more, __ATOMIC_RELAXED);
        return false;
    }
    __atomic_store_n(&table->slots[index].bytes, bytes, __ATOMIC_RELAXED);
    return true;
}

/* NULL if the slot cannot have that much memory. */
static void *view_of(size_t index, uint64_t bytes)
{
    struct span *view = &views[index];
    bool has_memory = RELAXED(table->slots[index].bytes) >= bytes;

    if (has_memory && view->size >= bytes)
        return (void *)view->data;

    int fd = open_stash();

    if (fd < 0)
        return NULL;
    has_memory = has_memory || grow(fd, index, bytes);
    if (has_memory && view->size < bytes) {
        if (view->data)
            munmap((void *)view->data, view->size);
        view->data = map_part(fd, stash_slot_offset(index), bytes);
        view->size = view->data ? bytes : 0;
    }
    close(fd);
    return has_memory ? (void *)view->data : NULL;
}

bool stash_has_slots_to_spare(void)
{
    size_t unused = 0;

    for (size_t i = 0; i < STASH_SLOTS; i++)
        unused += !RELAXED(table->slots[i].tag);
    return unused >= STASH_SLOTS / 4;
}

static bool launcher_has_slots(void)
{
    for (size_t i = 0; i < STASH_SLOTS; i++)
        if (RELAXED(table->slots[i].tag) % STASH_STATES == STASH_KEPT)
            return true;
    return false;
}

static struct stash_slot *take_with_memory(uint64_t launch, uint64_t bytes, bool may_wait,
                                           struct stash_entry **entry)
{
    static bool has_waited_in_vain;

    for (uint64_t since = 0;; usleep(PAUSE_US)) {
        struct stash_slot *slot = take_any(launch, bytes);

        if (slot && (*entry = view_of((size_t)(slot - table->slots), bytes))) {
            if (RELAXED(has_waited_in_vain))
                __atomic_store_n(&has_waited_in_vain, false, __ATOMIC_RELAXED);
            return slot;
        }
        if (slot)
            give_back(slot, launch);
        if (!may_wait || RELAXED(has_waited_in_vain) || !launcher_has_slots())
            return NULL;
        since = since ? since : clock_ns(CLOCK_MONOTONIC);
        if (clock_ns(CLOCK_MONOTONIC) - since > WAIT_NS)
            __atomic_store_n(&has_waited_in_vain, true, __ATOMIC_RELAXED);
        futex_signal(&process_arena.header->doorbell);
    }
}

struct stash_slot *stash_take_slot(uint64_t launch, uint64_t bytes, bool may_wait,
                                   struct stash_entry **entry)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;

    pthread_once(&once, map_table);
    bytes = (bytes + GRANULE_BYTES - 1) / GRANULE_BYTES * GRANULE_BYTES;

    struct stash_slot *slot = table && bytes <= min_u64(table->budget, STASH_SLOT_BYTES)
                                  ? take_with_memory(launch, bytes, may_wait, entry)
                                  : NULL;

    errno = saved_errno;
    return slot;
}
