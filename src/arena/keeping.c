// SPDX-License-Identifier: MIT
#include "arena/keeping.h"

#include "arena/channel.h"
#include "arena/presence.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct dead_arena {
    bool crashed; /* for all that is known */
    uint64_t found_dead, created;
    char name[32];
};

/* An arena that a collector has a spool for is needed to finish that recording. */
static bool is_disposable(const struct arena_header *header)
{
    return arena_header_is_sound(header) && header->version != 1 && !header->spool[0] &&
           /* Relaxed: the flags guard no data. */
           (__atomic_load_n(&header->flags, __ATOMIC_RELAXED) & ARENA_DISPOSABLE);
}

/*
 * Reads the header of a disposable arena without writers. The time of its death is not known, and
 * that of its birth would make an old server's crash the first to go; so it is dated now.
 */
static bool read_dead_header(int folder, const char *name, struct arena_header *header)
{
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (fd < 0)
        return false;

    /* Read twice: a writer is present before its header exists, and changes it until it leaves. */
    bool dead = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                pread(fd, header, sizeof *header, 0) == sizeof *header && is_disposable(header) &&
                !presence_of_writers(fd) && pread(fd, header, sizeof *header, 0) == sizeof *header;

    if (dead && !header->found_dead) {
        header->found_dead = clock_ns(CLOCK_REALTIME_COARSE);
        dead = pwrite(fd, &header->found_dead, sizeof header->found_dead,
                      offsetof(struct arena_header, found_dead)) > 0;
    }
    close(fd);
    return dead;
}

static bool is_arena_name(const char *name)
{
    size_t length = strlen(name), suffix = strlen(ARENA_SUFFIX);
    size_t digits = strspn(name, "0123456789");

    /* Just as arena_create() names it: a copy that the user has renamed is theirs to keep. */
    return digits && digits <= 10 && name[digits] == '-' && length == digits + 9 + suffix &&
           strcmp(name + length - suffix, ARENA_SUFFIX) == 0;
}

static bool goes_before(const struct dead_arena *a, const struct dead_arena *b)
{
    if (a->crashed != b->crashed)
        return b->crashed;
    return a->found_dead != b->found_dead ? a->found_dead < b->found_dead : a->created < b->created;
}

static struct dead_arena *first_to_go(struct dead_arena *dead, size_t count)
{
    struct dead_arena *first = dead;

    for (struct dead_arena *other = dead + 1; other < dead + count; other++)
        if (goes_before(other, first))
            first = other;
    return first;
}

void keeping_prune(const char *path, uint32_t keep)
{
    /* Static, since the caller may be a signal handler on a small stack. */
    static struct dead_arena dead[MAX_KEPT_ARENAS + 1];
    static struct arena_header header;
    static struct dirent64 entries[16];
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    size_t count = 0;

    if (folder < 0)
        return;
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;

        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const void *)((const char *)entries + at);
            if (!is_arena_name(entry->d_name) || !read_dead_header(folder, entry->d_name, &header))
                continue;
            if (!header.holds) {
                unlinkat(folder, entry->d_name, 0);
                continue;
            }
            dead[count] = (struct dead_arena){!(header.flags & ARENA_ENDED_CLEANLY),
                                              header.found_dead, header.created_realtime};
            memcpy(dead[count].name, entry->d_name, strlen(entry->d_name));
            if (++count > min_u64(keep, MAX_KEPT_ARENAS)) {
                struct dead_arena *first = first_to_go(dead, count);

                unlinkat(folder, first->name, 0);
                *first = dead[--count];
            }
        }
    }
    close(folder);
}

static bool is_abandoned(const struct arena *arena)
{
    return arena->path[0] && is_disposable(arena->header) && !arena_has_writers(arena);
}

static void remove_unless_held(const struct arena *arena)
{
    /* Relaxed: a writer changes `holds` before it gives up its lock, which is a system call. */
    if (__atomic_load_n(&arena->header->holds, __ATOMIC_RELAXED) == 0)
        unlink(arena->path);
}

void keeping_remove_if_finished(const struct arena *arena)
{
    if (is_abandoned(arena))
        remove_unless_held(arena);
}

void keeping_note_exit(const struct arena *arena)
{
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++)
        if (arena_channel_is_frozen(&arena->channels[i]))
            return;
    if (!is_abandoned(arena))
        return;
    /* Relaxed: it is read from the file, once this process has gone. */
    __atomic_fetch_or(&arena->header->flags, ARENA_ENDED_CLEANLY, __ATOMIC_RELAXED);
    remove_unless_held(arena);
}
