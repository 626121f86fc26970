// SPDX-License-Identifier: MIT
#include "arena/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define FORMAT_SLOTS 4096
#define MAX_RING_SLOTS 4096
#define MIN_ARENA_BYTES (128u << 10)

static size_t table_bytes(uint32_t format_slots, uint32_t ring_slots)
{
    size_t bytes = sizeof(struct arena_header) + (size_t)format_slots * sizeof(uint64_t) +
                   (size_t)ring_slots * sizeof(struct ring);

    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static size_t arena_bytes(const struct arena_header *header)
{
    return table_bytes(header->format_slots, header->ring_slots) +
           (size_t)header->page_count * PAGE_BYTES;
}

static bool map(struct arena *arena, int fd, const struct arena_header *header, int sharing,
                struct error *error)
{
    size_t bytes = arena_bytes(header);
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing, fd, 0);

    if (base == MAP_FAILED)
        return fail(error, "cannot map %s: %s", arena->path, strerror(errno));
    arena->header = (void *)base;
    arena->formats = (void *)(arena->header + 1);
    arena->rings = (void *)(arena->formats + header->format_slots);
    arena->pool.pages = (void *)(base + table_bytes(header->format_slots, header->ring_slots));
    arena->pool.count = header->page_count;
    arena->format_slots = header->format_slots;
    arena->ring_slots = header->ring_slots;
    arena->id = header->id;
    arena->bytes = bytes;
    arena->lock = -1;
    return true;
}

bool arena_directory(char path[static PATH_MAX], struct error *error)
{
    const char *chosen = secure_getenv("FLYREC_DIR");
    struct stat status;

    if (chosen && *chosen) {
        /* Absolute, since the program may change its directory. */
        if ((mkdir(chosen, 0700) != 0 && errno != EEXIST) || !realpath(chosen, path))
            return fail(error, "cannot use FLYREC_DIR %s: %s", chosen, strerror(errno));
        return true;
    }
    snprintf(path, PATH_MAX, "/dev/shm/flyrec-%u", geteuid());
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return fail(error, "cannot make %s in shared memory: %s; set FLYREC_DIR to another folder",
                    path, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return fail(error, "%s is not a private folder of yours; remove it or set FLYREC_DIR",
                    path);
    return true;
}

/* Takes at most a quarter of the free space: containers have little, and ranks share it. */
static bool plan_header(struct arena_header *header, const struct arena_plan *plan,
                        const char *directory, struct error *error)
{
    uint64_t bytes = max_u64(ARENA_DEFAULT_BYTES, 4 * plan->ring_bytes);
    struct statvfs space;
    struct rlimit file_size;

    /* Going past this limit would kill the traced program with SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0)
        bytes = min_u64(bytes, file_size.rlim_cur);
    if (bytes < MIN_ARENA_BYTES)
        return fail(error, "the limit on file size (ulimit -f) is below the %u KiB of an arena",
                    MIN_ARENA_BYTES >> 10);

    if (statvfs(directory, &space) == 0 && space.f_blocks != 0)
        bytes = min_u64(bytes, (uint64_t)space.f_bavail * space.f_frsize / 4);
    if (bytes < MIN_ARENA_BYTES)
        return fail(error,
                    "shared memory is full: no space left in %s, where %u KiB must be free; "
                    "free some or set FLYREC_DIR to another folder",
                    directory, 4 * MIN_ARENA_BYTES >> 10);

    uint32_t ring_slots = (uint32_t)min_u64(bytes / PAGE_BYTES / 2, MAX_RING_SLOTS);

    *header = (struct arena_header){
        .magic = ARENA_MAGIC,
        .version = ARENA_VERSION,
        .format_slots = FORMAT_SLOTS,
        .ring_slots = ring_slots,
        .page_count = (uint32_t)((bytes - table_bytes(FORMAT_SLOTS, ring_slots)) / PAGE_BYTES),
        .created = clock_ns(TRACE_CLOCK),
        .created_realtime = clock_ns(CLOCK_REALTIME),
        .ring_page_limit = (uint32_t)(plan->ring_bytes / PAGE_BYTES),
        .on_full = plan->on_full,
        .allocated = plan->collected,
        .creator = (uint32_t)getpid(),
        .program = (uint32_t)getpid(),
    };
    if (getrandom(&header->id, sizeof header->id, GRND_NONBLOCK) != sizeof header->id)
        header->id = hash_bytes(HASH_START, header, sizeof *header);
    gethostname(header->host, sizeof header->host - 1);
    return true;
}

static int allocate(int fd, const struct arena_header *header)
{
    size_t bytes = arena_bytes(header);
    size_t now = header->allocated ? bytes : table_bytes(header->format_slots, header->ring_slots);

    if (ftruncate(fd, (off_t)bytes) != 0)
        return errno;
    return posix_fallocate(fd, 0, (off_t)now);
}

bool arena_create(struct arena *arena, const struct arena_plan *plan, struct error *error)
{
    char directory[PATH_MAX];
    struct arena_header header;

    if (!arena_directory(directory, error) || !plan_header(&header, plan, directory, error))
        return false;
    if (snprintf(arena->path, sizeof arena->path, "%s/%u-%08" PRIx32 ARENA_SUFFIX, directory,
                 header.creator, (uint32_t)header.id) >= (int)sizeof arena->path)
        return fail(error, "the name of FLYREC_DIR is too long");

    int fd = open(arena->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail(error, "cannot create an arena in %s: %s", directory, strerror(errno));

    int problem = allocate(fd, &header);
    bool mapped = problem ? fail(error, "cannot allocate shared memory in %s: %s", directory,
                                 strerror(problem))
                          : map(arena, fd, &header, MAP_SHARED, error);

    if (mapped)
        *arena->header = header;
    else
        unlink(arena->path);
    if (mapped && plan->collected && flock(fd, LOCK_EX) == 0)
        arena->lock = fd;
    else
        close(fd);
    return mapped;
}

static bool read_header(int fd, const char *path, struct arena_header *header, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || pread(fd, header, sizeof *header, 0) != sizeof *header ||
        header->magic != ARENA_MAGIC)
        return fail(error, "%s is not a flyrec arena", path);
    if (header->version != ARENA_VERSION)
        return fail(error, "%s is an arena of version %u; this flyrec reads version %d", path,
                    header->version, ARENA_VERSION);
    if (header->format_slots == 0 || header->format_slots > UINT16_MAX - FIRST_INTERNED_TYPE ||
        header->page_count == 0 || arena_bytes(header) > (uint64_t)status.st_size)
        return fail(error, "the arena %s is truncated or damaged", path);
    return true;
}

bool arena_open(struct arena *arena, const char *path, enum arena_access access,
                struct error *error)
{
    bool shared = access == ARENA_SHARED;
    int fd = open(path, (shared ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    struct arena_header header;

    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    snprintf(arena->path, sizeof arena->path, "%s", path);

    bool opened = read_header(fd, path, &header, error) &&
                  map(arena, fd, &header, shared ? MAP_SHARED : MAP_PRIVATE, error);

    close(fd);
    return opened;
}

void arena_close(struct arena *arena)
{
    munmap(arena->header, arena->bytes);
    if (arena->lock >= 0)
        close(arena->lock);
}

/* A lock, unlike a pid, is gone as soon as its holder dies, and means the same in any namespace. */
bool arena_has_collector(const struct arena *arena)
{
    int fd = open(arena->path, O_RDONLY | O_CLOEXEC);

    int problem = fd < 0 || flock(fd, LOCK_SH | LOCK_NB) != 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    if (problem == 0 || problem == EWOULDBLOCK)
        return problem != 0;
    return kill((pid_t)arena->header->creator, 0) == 0 || errno == EPERM;
}

bool arena_populate(const struct arena *arena, void *start, size_t bytes)
{
    /* This needs no descriptor, and reports a full file system instead of raising SIGBUS. */
    if (madvise(start, bytes, MADV_POPULATE_WRITE) == 0 || arena->header->allocated)
        return true;
    if (errno != EINVAL)
        return false;

    /* Before Linux 5.14, or where the processor's pages are larger than ours. */
    int fd = open(arena->path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return false;

    bool allocated = fallocate(fd, 0, (char *)start - (char *)arena->header, (off_t)bytes) == 0;

    close(fd);
    return allocated;
}

uint32_t arena_rings_used(const struct arena *arena)
{
    /* Relaxed: each ring is published by itself, in ring_create(). */
    return (uint32_t)min_u64(__atomic_load_n(&arena->header->rings_used, __ATOMIC_RELAXED),
                             arena->ring_slots);
}

uint64_t arena_owner_self(void)
{
    struct stat pid_space;

    if (stat("/proc/self/ns/pid", &pid_space) != 0)
        pid_space.st_ino = 0;
    return (uint64_t)pid_space.st_ino << 32 | (uint32_t)getpid();
}

bool arena_owner_lives(uint64_t owner, uint64_t self)
{
    pid_t pid = (pid_t)(uint32_t)owner;

    if (owner == self || owner >> 32 != self >> 32)
        return owner != 0;
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}
