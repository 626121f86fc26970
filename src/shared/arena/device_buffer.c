// SPDX-License-Identifier: MIT
#include "shared/arena/device_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HEADER_BYTES (64u << 10) /* a page on any processor, since drivers pin what follows */

static uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static uint64_t ends_offset(const struct device_buffer *buffer)
{
    return HEADER_BYTES + round_up(region_bytes(&buffer->records), HEADER_BYTES);
}

static void measure(struct device_buffer *buffer, struct device_region records)
{
    *buffer =
        (struct device_buffer){.records = records, .ends = {NULL, 1, DEVICE_BUFFER_END_SLOTS}};
    buffer->bytes =
        round_up(ends_offset(buffer) + region_bytes(&buffer->ends), DEVICE_BUFFER_GRANULE);
}

static bool map(struct device_buffer *buffer, int fd, int flags)
{
    char *base =
        mmap(NULL, buffer->bytes, PROT_READ | PROT_WRITE, flags, fd, (off_t)buffer->offset);

    if (base == MAP_FAILED)
        return false;
    buffer->header = (void *)base;
    buffer->records.words = (void *)(base + HEADER_BYTES);
    buffer->ends.words = (void *)(base + ends_offset(buffer));
    return true;
}

uint64_t device_buffers_made(const struct arena *arena)
{
    /* Pairs with the release in device_buffer_create(). */
    return __atomic_load_n(&arena->header->counters[COUNTER_DEVICE_BUFFER], __ATOMIC_ACQUIRE);
}

uint64_t device_buffers_start(const struct arena *arena)
{
    return round_up(arena->bytes, DEVICE_BUFFER_GRANULE);
}

uint64_t device_buffers_end(const struct arena *arena)
{
    /* Relaxed: device_buffers_made() orders it. */
    return device_buffers_start(arena) +
           __atomic_load_n(&arena->header->counters[COUNTER_DEVICE_BUFFER_BYTES], __ATOMIC_RELAXED);
}

/* Returns an errno. */
static int allocate(struct device_buffer *buffer, const struct arena *arena, int fd, uint64_t bytes)
{
    struct statvfs space;
    struct rlimit file_size;

    if (fstatvfs(fd, &space) == 0 && space.f_blocks != 0)
        bytes = min_u64(bytes, (uint64_t)space.f_bavail * space.f_frsize / 4);
    measure(buffer, region_plan(bytes, REGION_MAX_SHARDS));
    if (!buffer->records.shards)
        return ENOSPC;
    /* Relaxed: only the number matters. */
    buffer->offset = device_buffers_start(arena) +
                     __atomic_fetch_add(&arena->header->counters[COUNTER_DEVICE_BUFFER_BYTES],
                                        buffer->bytes, __ATOMIC_RELAXED);
    /* A file that grows past this limit would kill the program with SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        buffer->offset + buffer->bytes > file_size.rlim_cur)
        return EFBIG;

    int problem = posix_fallocate(fd, (off_t)buffer->offset, (off_t)buffer->bytes);

    /* MAP_POPULATE keeps page faults out of the kernels that write the first records. */
    return problem || map(buffer, fd, MAP_SHARED | MAP_POPULATE) ? problem : errno;
}

bool device_buffer_create(struct device_buffer *buffer, const struct arena *arena, uint64_t bytes,
                          struct device_buffer_header header, struct error *error)
{
    int fd = arena_reopen(arena, O_RDWR);
    int problem = fd < 0 ? errno : allocate(buffer, arena, fd, bytes);

    if (fd >= 0)
        close(fd);
    if (problem)
        return fail(error, "there is no shared memory for them in %s: %s", arena->path,
                    strerror(problem));
    header.version = DEVICE_BUFFER_VERSION;
    header.shards = buffer->records.shards;
    header.slots = buffer->records.slots;
    *buffer->header = header;
    region_start(&buffer->records, NULL);
    region_start(&buffer->ends, NULL);
    /* Both pair with the acquire in device_buffers_made(). */
    __atomic_store_n(&buffer->header->magic, DEVICE_BUFFER_MAGIC, __ATOMIC_RELEASE);
    __atomic_fetch_add(&arena->header->counters[COUNTER_DEVICE_BUFFER], 1, __ATOMIC_RELEASE);
    return true;
}

bool device_buffer_open(struct device_buffer *buffer, int fd, uint64_t offset,
                        enum arena_access access)
{
    struct device_buffer_header header;
    struct stat status;

    if (pread(fd, &header, sizeof header, (off_t)offset) != sizeof header ||
        header.magic != DEVICE_BUFFER_MAGIC || header.version != DEVICE_BUFFER_VERSION ||
        !region_is_sound(&(struct device_region){NULL, header.shards, header.slots}))
        return false;
    measure(buffer, (struct device_region){NULL, header.shards, header.slots});
    buffer->offset = offset;
    return fstat(fd, &status) == 0 && offset + buffer->bytes <= (uint64_t)status.st_size &&
           map(buffer, fd, access == ARENA_PRIVATE ? MAP_PRIVATE : MAP_SHARED);
}

void device_buffer_discard(const struct device_buffer *buffer)
{
    madvise(buffer->header, buffer->bytes, MADV_REMOVE);
}

void device_buffer_close(struct device_buffer *buffer)
{
    if (buffer->header)
        munmap(buffer->header, buffer->bytes);
    buffer->header = NULL;
}
