// SPDX-License-Identifier: MIT
#include "arena/folder.h"

#include "arena/presence.h"
#include "base/environment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct dead_arena {
    uint64_t found_dead, created;
    char name[32];
};

static bool is_foreign(const struct stat *status)
{
    return status->st_uid != geteuid() && status->st_uid != 0;
}

static bool check_chosen(const char *chosen, char path[static PATH_MAX], struct error *error)
{
    size_t length = strnlen(chosen, PATH_MAX - 1);
    struct stat entry, target;

    /* With a slash behind it, lstat would follow a link. */
    while (length > 1 && chosen[length - 1] == '/')
        length--;
    *(char *)mempcpy(path, chosen, length) = '\0';
    /* The path is made absolute, since the program may change its directory. */
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &entry) != 0 ||
        !realpath(chosen, path) || stat(path, &target) != 0)
        return fail(error, "cannot use FLYREC_DIR %s: %s", chosen, strerror(errno));
    if (is_foreign(&entry) || is_foreign(&target))
        return fail(error, "FLYREC_DIR %s is %s of another user; choose a folder of your own",
                    chosen, S_ISLNK(entry.st_mode) && is_foreign(&entry) ? "a link" : "a folder");
    return true;
}

bool folder_find(char path[static PATH_MAX], struct error *error)
{
    const char *chosen = environment_value("FLYREC_DIR");
    struct stat status;

    if (chosen)
        return check_chosen(chosen, path, error);
    snprintf(path, PATH_MAX, "/dev/shm/flyrec-%u", geteuid());
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return fail(error, "cannot make %s in shared memory: %s; set FLYREC_DIR to another folder",
                    path, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return fail(error, "%s is not a private folder of yours (%s); remove it or set FLYREC_DIR",
                    path,
                    S_ISLNK(status.st_mode)      ? "it is a link"
                    : !S_ISDIR(status.st_mode)   ? "it is a file"
                    : status.st_uid != geteuid() ? "it is another user's"
                                                 : "others may enter it");
    return true;
}

/* An arena that a collector has a spool for is needed to finish that recording. */
static bool is_disposable(const struct arena_header *header)
{
    return arena_header_is_sound(header) && header->version != 1 && !header->spool[0] &&
           /* Relaxed: the other bits are set by pool_take(), and guard nothing. */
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

static struct dead_arena *first_to_die(struct dead_arena *dead, size_t count)
{
    struct dead_arena *first = dead;

    for (struct dead_arena *other = dead + 1; other < dead + count; other++)
        if (other->found_dead != first->found_dead ? other->found_dead < first->found_dead
                                                   : other->created < first->created)
            first = other;
    return first;
}

void folder_prune(const char *path, uint32_t keep)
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
            dead[count] = (struct dead_arena){header.found_dead, header.created_realtime};
            memcpy(dead[count].name, entry->d_name, strlen(entry->d_name));
            if (++count > min_u64(keep, MAX_KEPT_ARENAS)) {
                struct dead_arena *first = first_to_die(dead, count);

                unlinkat(folder, first->name, 0);
                *first = dead[--count];
            }
        }
    }
    close(folder);
}

void folder_remove_if_finished(const struct arena *arena)
{
    /* Relaxed: a writer changes `holds` before it gives up its lock, which is a system call. */
    if (arena->path[0] && is_disposable(arena->header) && !arena_has_writers(arena) &&
        __atomic_load_n(&arena->header->holds, __ATOMIC_RELAXED) == 0)
        unlink(arena->path);
}
