// SPDX-License-Identifier: MIT
#include "shared/arena/retention.h"

#include "shared/arena/channel.h"
#include "shared/arena/eviction.h"
#include "shared/arena/flags.h"
#include "shared/arena/liveness.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define STAT_BLOCK_BYTES 512
#define CREATION_GRACE_SECONDS 60 /* far longer than a new arena stays unlocked */
#define UNTRIMMED_PAGES 16        /* for a process that is joining at this very moment */
#define SORTED_AT_ONCE (MAX_KEPT_ARENAS + 256)

/* An arena that a collector has a spool for is needed to finish that recording. */
static bool is_disposable(const struct arena_header *header)
{
    return arena_header_is_sound(header) && !header->spool[0] &&
           arena_has_flag(header, ARENA_DISPOSABLE);
}

static bool has_frozen_channel(int fd, const struct arena_header *header)
{
    /* Static, like the other buffers here: the caller may be a signal handler on a small stack. */
    static struct arena_channel channels[32];
    size_t table = arena_rings_offset(header) + (size_t)header->ring_slots * sizeof(struct ring);
    size_t used = min_u64(header->channels_used, header->channel_slots);

    for (size_t i = 0; i < used; i++) {
        if (i % COUNT_OF(channels) == 0 &&
            pread(fd, channels, sizeof channels, (off_t)(table + i * sizeof *channels)) !=
                sizeof channels)
            break;
        if (arena_channel_is_frozen(&channels[i % COUNT_OF(channels)]))
            return true;
    }
    return false;
}

static enum ending ending_of(int fd, const struct arena_header *header)
{
    bool is_abrupt = header->holds && !(header->flags & (ARENA_ENDED_CLEANLY | ARENA_OF_WORKER));

    if ((header->flags & ARENA_CRASHED) || (header->holds && has_frozen_channel(fd, header)))
        return ENDING_CRASH;
    if (is_abrupt)
        return header->flags & ARENA_CRITICAL ? ENDING_CRASH : ENDING_ABRUPT;
    if (header->spool[0])
        return ENDING_UNRECORDED;
    if (header->flags & ARENA_CRITICAL)
        return ENDING_TROUBLED;
    return header->holds ? ENDING_WORKER : ENDING_CLEAN;
}

static bool is_in_use(int fd)
{
    return arena_file_has_writers(fd) || flock(fd, LOCK_SH | LOCK_NB) != 0 ||
           flock(fd, LOCK_UN) != 0;
}

/* Frees the unused end of the pool, all of which a launcher has allocated. */
static void trim(int fd, const struct arena_header *header)
{
    uint64_t used = max_u64(header->pages_used, header->pages_committed) + UNTRIMMED_PAGES;
    off_t start = (off_t)(arena_pool_offset(header) + used * PAGE_BYTES);
    struct page_trailer trailer;

    /* The counts may be damaged, so check that the first "unused" page has no trailer. */
    if (header->allocated && !(header->flags & ARENA_SCRIBBLED) && used < header->page_count &&
        pread(fd, &trailer, sizeof trailer, start + (off_t)offsetof(struct page, trailer)) ==
            sizeof trailer &&
        !trailer.magic)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
                  (off_t)((header->page_count - used) * PAGE_BYTES));
}

/*
 * Dates a dead arena when it is first found. The real time of death is unknown, and the time of
 * creation would make the crash of a long-running server the first to be deleted.
 */
static void note_death(int fd, struct arena_header *header)
{
    if (header->found_dead)
        return;
    header->found_dead = clock_ns(CLOCK_REALTIME_COARSE);
    if (pwrite(fd, &header->found_dead, sizeof header->found_dead,
               offsetof(struct arena_header, found_dead)) > 0)
        trim(fd, header);
}

enum retention_verdict {
    NOT_OURS, /* in use, another user's, or of another version */
    FINISHED, /* disposable, and all its writers exited cleanly */
    DEAD,
};

static enum retention_verdict examine(int fd, struct dead_arena *dead)
{
    static struct arena_header header;
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return NOT_OURS;

    /* The header is read again after the lock test, since a user may change it until it leaves. */
    bool has_header =
        pread(fd, &header, sizeof header, 0) == sizeof header && header.magic == ARENA_MAGIC;

    if (is_in_use(fd) || (has_header && header.version != ARENA_VERSION))
        return NOT_OURS;
    if (has_header && pread(fd, &header, sizeof header, 0) == sizeof header &&
        arena_header_is_sound(&header)) {
        if (is_disposable(&header) && !header.holds)
            return FINISHED;
        note_death(fd, &header);
        *dead = (struct dead_arena){.found_dead = header.found_dead,
                                    .created = header.created_realtime,
                                    .ending = ending_of(fd, &header)};
        dead->is_harmless = dead->ending < ENDING_UNRECORDED && !header.holds;
        memcpy(dead->identity, header.identity, sizeof dead->identity);
    } else if (clock_ns(CLOCK_REALTIME) / NS_PER_SECOND >
               (uint64_t)status.st_mtime + CREATION_GRACE_SECONDS) {
        /* Its program has written over the header, or was killed while making it. */
        *dead = (struct dead_arena){.found_dead = (uint64_t)status.st_mtime * NS_PER_SECOND,
                                    .ending = ENDING_ABRUPT};
    } else {
        return NOT_OURS;
    }
    fstat(fd, &status);
    dead->bytes = (uint64_t)status.st_blocks * STAT_BLOCK_BYTES;
    return DEAD;
}

static bool is_arena_name(const char *name)
{
    size_t length = strlen(name), suffix = strlen(ARENA_SUFFIX);
    size_t digits = strspn(name, "0123456789");

    /* Accept only names as arena_create() makes them: a renamed copy is the user's to keep. */
    return digits && digits <= 10 && name[digits] == '-' && length == digits + 9 + suffix &&
           strcmp(name + length - suffix, ARENA_SUFFIX) == 0;
}

/* Fills `dead` and returns true if `name` is a dead arena. A finished arena is deleted at once. */
static bool find_dead(int folder, const char *name, struct dead_arena *dead)
{
    int fd = is_arena_name(name)
                 ? openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;

    if (fd < 0)
        return false;

    enum retention_verdict verdict = examine(fd, dead);

    close(fd);
    if (verdict == FINISHED)
        unlinkat(folder, name, 0);
    if (verdict == DEAD)
        memcpy(dead->name, name, strlen(name));
    return verdict == DEAD;
}

static uint64_t bytes_of(const struct dead_arena *dead, size_t count)
{
    uint64_t bytes = 0;

    while (count)
        bytes += dead[--count].bytes;
    return bytes;
}

/* Returns how many stay. Deleting an arena that is too large does not doom lower-ranked ones. */
static size_t evict(int folder, struct dead_arena *dead, size_t count,
                    struct retention_budget budget)
{
    size_t kept = 0;

    if (count <= budget.arenas && bytes_of(dead, count) <= budget.bytes)
        return count;
    eviction_sort(dead, count);
    for (size_t i = 0; i < count; i++) {
        if (kept < budget.arenas && dead[i].bytes <= budget.bytes) {
            budget.bytes -= dead[i].bytes;
            dead[kept++] = dead[i];
        } else {
            unlinkat(folder, dead[i].name, 0);
        }
    }
    return kept;
}

/* Lowers the budget to leave space for the new arena, unless no deletion could make enough. */
static uint64_t bytes_that_may_stay(int folder, uint64_t budget, uint64_t taken, uint64_t extra)
{
    struct statvfs space;

    if (fstatvfs(folder, &space) != 0 || !space.f_blocks)
        return budget;
    if (budget == DEFAULT_KEPT_BYTES)
        budget = (uint64_t)space.f_blocks * space.f_frsize / 2;

    /* An arena takes a quarter of the free space at most, and leaves the rest for the extra. */
    uint64_t needed = 4 * max_u64(ARENA_MIN_BYTES, extra / 3 + 1);
    uint64_t room = (uint64_t)space.f_bavail * space.f_frsize + taken;

    return room >= needed ? min_u64(budget, room - needed) : budget;
}

void retention_make_room(const char *path, struct retention_budget budget, uint64_t extra_bytes)
{
    static struct dead_arena dead[SORTED_AT_ONCE];
    static struct dirent64 entries[16];
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    size_t count = 0;

    if (folder < 0)
        return;
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;

        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const void *)((const char *)entries + at);
            count += find_dead(folder, entry->d_name, &dead[count]);
            if (count == COUNT_OF(dead))
                count = evict(folder, dead, count,
                              (struct retention_budget){MAX_KEPT_ARENAS, UINT64_MAX});
        }
    }
    budget.bytes = bytes_that_may_stay(folder, budget.bytes, bytes_of(dead, count), extra_bytes);
    evict(folder, dead, count, budget);
    close(folder);
}

static void remove_unless_held(const struct arena *arena)
{
    /* Relaxed: a writer changes `holds` before it gives up its lock, which is a system call. */
    if (is_disposable(arena->header) &&
        __atomic_load_n(&arena->header->holds, __ATOMIC_RELAXED) == 0)
        unlink(arena->path);
}

void retention_remove_if_finished(const struct arena *arena)
{
    if (arena->path[0] && !arena_has_writers(arena))
        remove_unless_held(arena);
}

void retention_note_exit(const struct arena *arena, bool is_worker)
{
    if (!is_worker)
        arena_set_flag(arena->header, ARENA_MAIN_EXITED);
    if (!arena->path[0] || arena_has_writers(arena))
        return;
    /* Workers that exit when their parent has crashed do not make that a clean end. */
    if (arena_has_flag(arena->header, ARENA_MAIN_EXITED))
        arena_set_flag(arena->header, ARENA_ENDED_CLEANLY);
    remove_unless_held(arena);
}
