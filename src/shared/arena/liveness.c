// SPDX-License-Identifier: MIT
#include "shared/arena/liveness.h"

#include "shared/ring/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The part of a limit on address space (ulimit -v) that the view for core dumps may take. */
#define VIEW_SHARE_DIVISOR 256

static bool has_room_for_view(const struct arena *arena)
{
    struct rlimit space;

    return getrlimit(RLIMIT_AS, &space) != 0 || arena->bytes <= space.rlim_cur / VIEW_SHARE_DIVISOR;
}

/*
 * By default a core dump omits shared mappings of named files, but includes the whole of a private
 * mapping that has been written to. Only the spare page is written, so the rest follows the file.
 */
static void show_in_core_dumps(const struct arena *arena, int fd)
{
    size_t spare = (size_t)((char *)arena->pool.pages - (char *)arena->header) - PAGE_BYTES;
    char *view = mmap(NULL, arena->bytes, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

    if (view == MAP_FAILED)
        return;
    /* Under mlockall, a writable view would be copied, and so stop following the file. */
    munlock(view, arena->bytes);
    if (mprotect(view, arena->bytes, PROT_READ | PROT_WRITE) == 0)
        *(volatile char *)&view[spare] = 1;
    mprotect(view, arena->bytes, PROT_READ);
}

void arena_register_writer(struct arena *arena, int fd)
{
    /* Open the file again: the lock lasts as long as any mapping of the open file that holds it. */
    int own = open(arena->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};

    /* With no descriptor to spare, the arena's own mapping holds it until the process is gone. */
    if (fcntl(own >= 0 ? own : fd, F_OFD_SETLK, &lock) == 0 && own >= 0) {
        void *mapping = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, own, 0);

        arena->writer_lock = mapping == MAP_FAILED ? NULL : mapping;
    }
    if (own >= 0)
        close(own);
    if (!arena->inode && has_room_for_view(arena))
        show_in_core_dumps(arena, fd);
}

void arena_unregister_writer(struct arena *arena)
{
    if (arena->writer_lock)
        munmap(arena->writer_lock, PAGE_BYTES);
    arena->writer_lock = NULL;
}

bool arena_file_has_writers(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};

    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

/* The fallback when the file cannot be opened to test the lock. */
static bool has_living_ring_owner(const struct arena *arena)
{
    uint64_t self = arena_owner_self();

    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        /* Relaxed: only the number is used. */
        uint64_t owner = __atomic_load_n(&arena->rings[i].owner, __ATOMIC_RELAXED);

        if (ring_is_ready(&arena->rings[i]) && arena_owner_lives(owner, self))
            return true;
    }
    return false;
}

bool arena_has_writers(const struct arena *arena)
{
    int fd = arena_reopen(arena, O_RDONLY);

    if (fd < 0)
        return has_living_ring_owner(arena);

    bool present = arena_file_has_writers(fd);

    close(fd);
    return present;
}

bool arena_has_collector(const struct arena *arena)
{
    int fd = arena_reopen(arena, O_RDONLY);
    int problem = fd < 0 || flock(fd, LOCK_SH | LOCK_NB) != 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    if (problem == 0 || problem == EWOULDBLOCK)
        return problem != 0;
    /* The lock cannot be tested. Fall back on the creator's pid, if that was a launcher. */
    return arena->header->allocated &&
           (kill((pid_t)arena->header->creator, 0) == 0 || errno == EPERM);
}

uint64_t arena_owner_self(void)
{
    struct stat pid_space;

    if (stat("/proc/self/ns/pid", &pid_space) != 0)
        pid_space.st_ino = 0;
    return (uint64_t)pid_space.st_ino << 32 | (uint32_t)getpid();
}

bool arena_owners_share_pids(uint64_t a, uint64_t b)
{
    return ((a ^ b) & ~OWNER_TRACER_BIT) >> 32 == 0;
}

bool arena_owner_lives(uint64_t owner, uint64_t self)
{
    pid_t pid = (pid_t)(uint32_t)owner;

    if (owner == self || !arena_owners_share_pids(owner, self))
        return owner != 0;
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}
