// SPDX-License-Identifier: MIT
#include "shared/arena/scoreboard.h"

#include "shared/arena/device_buffer.h"
#include "shared/arena/flags.h"
#include "shared/arena/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_BYTES                                                                     \
    ((sizeof(struct scoreboard) + DEVICE_BUFFER_GRANULE - 1) / DEVICE_BUFFER_GRANULE * \
     DEVICE_BUFFER_GRANULE)

static struct scoreboard *map(const struct arena *arena, int fd)
{
    void *mapped = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                        (off_t)device_buffers_start(arena));

    return mapped == MAP_FAILED ? NULL : mapped;
}

uint64_t scoreboard_file_bytes(void)
{
    return FILE_BYTES;
}

struct scoreboard *scoreboard_create(struct arena *arena, struct error *error)
{
    int problem = posix_fallocate(arena->lock, (off_t)device_buffers_start(arena), FILE_BYTES);
    struct scoreboard *scoreboard = problem ? NULL : map(arena, arena->lock);

    if (!scoreboard) {
        error_set(error, "--on and --hang need %zu MiB more of shared memory in %s: %s",
                  (FILE_BYTES >> 20) + 1, arena->path, strerror(problem ? problem : errno));
        return NULL;
    }
    arena->header->counters[COUNTER_DEVICE_BUFFER_BYTES] = FILE_BYTES;
    arena->header->flags |= ARENA_HAS_SCOREBOARD;
    return scoreboard;
}

struct scoreboard *scoreboard_open(const struct arena *arena)
{
    bool has_one = arena_has_flag(arena->header, ARENA_HAS_SCOREBOARD);
    int fd = has_one ? open(arena->path, O_RDWR | O_CLOEXEC) : -1;

    if (fd < 0)
        return NULL;

    bool is_whole = lseek(fd, 0, SEEK_END) >= (off_t)(device_buffers_start(arena) + FILE_BYTES);
    struct scoreboard *scoreboard = is_whole ? map(arena, fd) : NULL;

    close(fd);
    return scoreboard;
}

void scoreboard_close(struct scoreboard *scoreboard)
{
    if (scoreboard)
        munmap(scoreboard, FILE_BYTES);
}

bool scoreboard_read_slot(const struct scoreboard_slot *slot, struct scoreboard_slot *copy)
{
    /* This and the fence pair with the release and the fence in give_out_slots(). */
    uint64_t id = __atomic_load_n(&slot->id, __ATOMIC_ACQUIRE);

    if (!id)
        return false;
    *copy = *slot;
    copy->id = id;
    copy->saved.bytes = (uint32_t)min_u64(copy->saved.bytes, sizeof copy->records);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&slot->id, __ATOMIC_RELAXED) == id;
}

struct scoreboard_latch *scoreboard_earliest_latch(struct scoreboard *scoreboard)
{
    struct scoreboard_latch *earliest = NULL;

    for (size_t i = 0; i < SCOREBOARD_LATCHES; i++) {
        struct scoreboard_latch *latch = &scoreboard->latches[i];
        /* Pairs with the release in close_latch(). */
        uint64_t time = __atomic_load_n(&latch->time, __ATOMIC_ACQUIRE);

        if (time && (!earliest || time < earliest->time))
            earliest = latch;
    }
    return earliest;
}

void scoreboard_take_latch(struct scoreboard_latch *latch, struct scoreboard_latch *copy)
{
    *copy = *latch;
    copy->saved.bytes = (uint32_t)min_u64(copy->saved.bytes, sizeof copy->records);
    copy->nan[sizeof copy->nan - 1] = '\0';
    __atomic_store_n(&latch->time, 0, __ATOMIC_RELAXED);
    /* Pairs with the acquire in find_free(), and publishes that store. */
    __atomic_store_n(&latch->owner, 0, __ATOMIC_RELEASE);
}

void scoreboard_free_slot(struct scoreboard *scoreboard, struct scoreboard_slot *slot)
{
    /* Relaxed: a reader that misses it finds the id changed by the next writer's fence. */
    __atomic_store_n(&slot->id, 0, __ATOMIC_RELAXED);
    /* Pairs with the acquire in claim_slot(). */
    __atomic_store_n(&slot->owner, 0, __ATOMIC_RELEASE);
    /* Relaxed: it only guides a search. */
    __atomic_fetch_sub(&scoreboard->slots_used, 1, __ATOMIC_RELAXED);
}

struct sweep {
    uint64_t self, gone, known_alive;
};

/* Takes an entry whose owner has gone. Owning it first keeps two sweeps from both freeing it. */
static bool take_if_abandoned(struct sweep *sweep, uint64_t *place)
{
    /* Relaxed, like the exchange: a process that has gone writes nothing more. */
    uint64_t owner = __atomic_load_n(place, __ATOMIC_RELAXED);

    if (!owner || owner == sweep->known_alive)
        return false;
    if (owner != sweep->gone && arena_owner_lives(owner, sweep->self)) {
        sweep->known_alive = owner;
        return false;
    }
    return __atomic_compare_exchange_n(place, &owner, sweep->self, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

void scoreboard_sweep(struct scoreboard *scoreboard, uint64_t gone)
{
    struct sweep sweep = {.self = arena_owner_self(), .gone = gone};

    for (size_t i = 0; i < SCOREBOARD_SLOTS; i++)
        if (take_if_abandoned(&sweep, &scoreboard->slots[i].owner))
            scoreboard_free_slot(scoreboard, &scoreboard->slots[i]);
    for (size_t i = 1; i < SCOREBOARD_HOLDINGS; i++) {
        struct scoreboard_holding *row = &scoreboard->holdings[i];

        if (!take_if_abandoned(&sweep, &row->owner))
            continue;
        row->count = row->bytes = 0;
        /* Pairs with the acquire in claim_row(). */
        __atomic_store_n(&row->owner, 0, __ATOMIC_RELEASE);
    }
    /* A complete latch outlives its process, so free only half-written ones. Relaxed: no data. */
    for (size_t i = 0; i < SCOREBOARD_LATCHES; i++) {
        struct scoreboard_latch *latch = &scoreboard->latches[i];

        if (!__atomic_load_n(&latch->time, __ATOMIC_RELAXED) &&
            take_if_abandoned(&sweep, &latch->owner) &&
            !__atomic_load_n(&latch->time, __ATOMIC_RELAXED))
            __atomic_store_n(&latch->owner, 0, __ATOMIC_RELAXED);
    }
}
