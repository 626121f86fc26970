// SPDX-License-Identifier: MIT
#include "shared/arena/arena.h"

#include "shared/arena/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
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

/* Above the numbers that a program counts on, and below those that enlarge the kernel's table. */
#define STANDBY_DESCRIPTOR 48
#define MIN_FORMAT_SLOTS 1024
#define MAX_FORMAT_SLOTS (UINT16_MAX - FIRST_INTERNED_TYPE)
#define BYTES_PER_FORMAT_SLOT 1024
#define BYTES_PER_CHANNEL_SLOT (16u << 10)

size_t arena_rings_offset(const struct arena_header *header)
{
    return sizeof *header + (size_t)header->format_slots * sizeof(uint64_t);
}

size_t arena_pool_offset(const struct arena_header *header)
{
    size_t bytes = arena_rings_offset(header) + (size_t)header->ring_slots * sizeof(struct ring) +
                   (size_t)header->channel_slots * sizeof(struct arena_channel);

    return ((bytes + PAGE_BYTES - 1) / PAGE_BYTES + 1) * PAGE_BYTES;
}

static size_t arena_bytes(const struct arena_header *header)
{
    return arena_pool_offset(header) + (size_t)header->page_count * PAGE_BYTES;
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
    arena->rings = (void *)(base + arena_rings_offset(header));
    arena->channels = (void *)(arena->rings + header->ring_slots);
    arena->pool.pages = (void *)(base + arena_pool_offset(header));
    arena->pool.count = header->page_count;
    arena->format_slots = header->format_slots;
    arena->ring_slots = header->ring_slots;
    arena->channel_slots = header->channel_slots;
    arena->id = header->id;
    arena->bytes = bytes;
    arena->is_shared = sharing != MAP_PRIVATE;
    arena->inode = 0;
    arena->lock = -1;
    arena->writer_lock = NULL;
    return true;
}

static uint64_t wanted_bytes(const struct arena_plan *plan)
{
    return plan->bytes ? plan->bytes : max_u64(ARENA_DEFAULT_BYTES, 4 * plan->ring_bytes);
}

/* Takes at most a quarter of the free space: containers have little, and ranks share it. */
static bool limit_size(uint64_t *bytes, const char *directory, struct error *error)
{
    struct statvfs space;
    struct rlimit file_size;

    /* A file that grows past this limit would kill the traced program with SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0)
        *bytes = min_u64(*bytes, file_size.rlim_cur);
    if (*bytes < ARENA_MIN_BYTES)
        return fail(error, "the limit on file size (ulimit -f) is below the %u KiB of an arena",
                    ARENA_MIN_BYTES >> 10);
    if (statvfs(directory, &space) == 0 && space.f_blocks != 0)
        *bytes = min_u64(*bytes, (uint64_t)space.f_bavail * space.f_frsize / 4);
    return *bytes >= ARENA_MIN_BYTES ||
           fail(error,
                "shared memory is full: no space left in %s, where %u KiB must be free; "
                "free some or set FLYREC_DIR to another folder",
                directory, 4 * ARENA_MIN_BYTES >> 10);
}

/* The result is static: the caller may be a signal handler on a small stack. */
static const struct arena_header *plan_header(const struct arena_plan *plan, uint64_t bytes)
{
    static struct arena_header header;
    uint64_t format_slots = max_u64(bytes / BYTES_PER_FORMAT_SLOT, MIN_FORMAT_SLOTS);

    memset(&header, 0, sizeof header);
    header.magic = ARENA_MAGIC;
    header.version = ARENA_VERSION;
    /* A multiple of 8, so that each ring has a cache line of its own. */
    header.format_slots = (uint32_t)min_u64(format_slots, MAX_FORMAT_SLOTS) & ~7u;
    header.ring_slots = (uint32_t)min_u64(bytes / PAGE_BYTES / 2, ARENA_MAX_RINGS);
    header.channel_slots = (uint32_t)min_u64(bytes / BYTES_PER_CHANNEL_SLOT, ARENA_MAX_CHANNELS);
    header.page_count = (uint32_t)((bytes - arena_pool_offset(&header)) / PAGE_BYTES);
    header.created = clock_ns(TRACE_CLOCK);
    header.created_realtime = clock_ns(CLOCK_REALTIME);
    header.ring_page_limit = (uint32_t)(plan->ring_bytes / PAGE_BYTES);
    header.on_full = plan->on_full;
    header.allocated = plan->collected;
    header.creator = header.program = (uint32_t)getpid();
    header.flags = plan->disposable ? ARENA_DISPOSABLE : 0;
    if (getrandom(&header.id, sizeof header.id, GRND_NONBLOCK) != sizeof header.id)
        header.id = hash_bytes(HASH_START, &header, sizeof header);
    gethostname(header.host, sizeof header.host - 1);
    return &header;
}

/* Returns an errno. */
static int allocate(int fd, const struct arena_header *header)
{
    size_t bytes = arena_bytes(header);

    if (ftruncate(fd, (off_t)bytes) != 0)
        return errno;
    return posix_fallocate(fd, 0, (off_t)(header->allocated ? bytes : arena_pool_offset(header)));
}

bool arena_create(struct arena *arena, const char *directory, const struct arena_plan *plan,
                  struct error *error)
{
    uint64_t bytes = wanted_bytes(plan);

    if (!limit_size(&bytes, directory, error))
        return false;

    const struct arena_header *header = plan_header(plan, bytes);

    if (snprintf(arena->path, sizeof arena->path, "%s/%u-%08" PRIx32 ARENA_SUFFIX, directory,
                 header->creator, (uint32_t)header->id) >= (int)sizeof arena->path)
        return fail(error, "the name of FLYREC_DIR is too long");

    int fd = open(arena->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail(error, "cannot create an arena in %s: %s", directory, strerror(errno));

    int problem = allocate(fd, header);
    bool mapped = problem ? fail(error, "cannot allocate shared memory in %s: %s", directory,
                                 strerror(problem))
                          : map(arena, fd, header, MAP_SHARED, error);

    /* Lock before writing the header, or another program would take the arena for a dead one. */
    bool locked = mapped && plan->collected && flock(fd, LOCK_EX) == 0;

    if (mapped && !plan->collected)
        arena_register_writer(arena, fd);
    if (mapped)
        *arena->header = *header;
    else
        unlink(arena->path);
    if (locked)
        arena->lock = fd;
    else
        close(fd);
    return mapped;
}

bool arena_create_anonymous(struct arena *arena, const struct arena_plan *plan)
{
    const struct arena_header *header = plan_header(plan, wanted_bytes(plan));
    struct error ignored;

    arena->path[0] = '\0';
    if (!map(arena, -1, header, MAP_SHARED | MAP_ANONYMOUS, &ignored))
        return false;
    *arena->header = *header;
    return true;
}

bool arena_create_standby(struct arena *arena, const struct arena_plan *plan)
{
    uint64_t bytes = wanted_bytes(plan);
    struct error ignored;
    struct stat status;
    int fd = limit_size(&bytes, "", &ignored) ? memfd_create(ARENA_STANDBY_NAME, MFD_CLOEXEC) : -1;

    if (fd < 0)
        return false;

    const struct arena_header *header = plan_header(plan, bytes);
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STANDBY_DESCRIPTOR);

    close(fd);
    if (moved < 0)
        return false;
    snprintf(arena->path, sizeof arena->path, "/proc/thread-self/fd/%d", moved);
    /* Its pages are allocated as they are needed; see arena_populate(). */
    if (fchmod(moved, 0600) != 0 || fstat(moved, &status) != 0 ||
        ftruncate(moved, (off_t)arena_bytes(header)) != 0 ||
        !map(arena, moved, header, MAP_SHARED, &ignored)) {
        close(moved);
        return false;
    }
    arena->inode = status.st_ino;
    arena_register_writer(arena, moved);
    *arena->header = *header;
    arena->header->flags |= ARENA_STANDBY;
    return true;
}

int arena_reopen(const struct arena *arena, int flags)
{
    struct stat status;

    if (arena->inode && (stat(arena->path, &status) != 0 || status.st_ino != arena->inode)) {
        errno = EBADF;
        return -1;
    }
    return open(arena->path, flags | O_CLOEXEC);
}

bool arena_header_is_sound(const struct arena_header *header)
{
    return header->magic == ARENA_MAGIC && header->version == ARENA_VERSION &&
           header->format_slots != 0 && header->format_slots <= MAX_FORMAT_SLOTS &&
           header->ring_slots <= ARENA_MAX_RINGS && header->channel_slots <= ARENA_MAX_CHANNELS &&
           header->page_count != 0;
}

static bool read_header(int fd, const char *path, struct arena_header *header, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || pread(fd, header, sizeof *header, 0) != sizeof *header ||
        header->magic != ARENA_MAGIC)
        return fail(error, "%s is not a flyrec arena", path);
    if (header->version > ARENA_VERSION)
        return fail(error, "%s is an arena of version %u; this flyrec reads up to version %d", path,
                    header->version, ARENA_VERSION);
    if (!arena_header_is_sound(header) || arena_bytes(header) > (uint64_t)status.st_size)
        return fail(error, "the arena %s is truncated or damaged", path);
    return true;
}

bool arena_open(struct arena *arena, const char *path, enum arena_access access,
                struct error *error)
{
    static struct arena_header header; /* as in plan_header() */
    bool shared = access != ARENA_PRIVATE;
    int fd = open(path, (shared ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    snprintf(arena->path, sizeof arena->path, "%s", path);

    bool opened = read_header(fd, path, &header, error) &&
                  map(arena, fd, &header, shared ? MAP_SHARED : MAP_PRIVATE, error);

    if (opened && access == ARENA_WRITER)
        arena_register_writer(arena, fd);
    close(fd);
    return opened;
}

void arena_close(struct arena *arena)
{
    arena_unregister_writer(arena);
    munmap(arena->header, arena->bytes);
    if (arena->lock >= 0)
        close(arena->lock);
}

bool arena_populate(const struct arena *arena, void *start, size_t bytes)
{
    /* madvise() needs no descriptor, and reports a full file system without raising SIGBUS. */
    if (madvise(start, bytes, MADV_POPULATE_WRITE) == 0 || !arena->path[0] ||
        (arena->header->allocated && !arena->header->found_dead))
        return true;
    if (errno != EINVAL)
        return false;

    /* EINVAL comes before Linux 5.14, or where the processor's pages are larger than 4 KiB. */
    int fd = arena_reopen(arena, O_RDWR);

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

uint32_t arena_channels_used(const struct arena *arena)
{
    /* Relaxed: each channel is published by itself, through its state. */
    return (uint32_t)min_u64(__atomic_load_n(&arena->header->channels_used, __ATOMIC_RELAXED),
                             arena->channel_slots);
}
