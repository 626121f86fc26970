// SPDX-License-Identifier: MIT
#include "arena/outlet.h"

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

static uint64_t ends_offset(const struct outlet *outlet)
{
    return HEADER_BYTES + round_up(region_bytes(&outlet->records), HEADER_BYTES);
}

static void measure(struct outlet *outlet, struct device_region records)
{
    *outlet = (struct outlet){.records = records, .ends = {NULL, 1, OUTLET_END_SLOTS}};
    outlet->bytes = round_up(ends_offset(outlet) + region_bytes(&outlet->ends), OUTLET_GRANULE);
}

static bool map(struct outlet *outlet, int fd, int flags)
{
    char *base =
        mmap(NULL, outlet->bytes, PROT_READ | PROT_WRITE, flags, fd, (off_t)outlet->offset);

    if (base == MAP_FAILED)
        return false;
    outlet->header = (void *)base;
    outlet->records.words = (void *)(base + HEADER_BYTES);
    outlet->ends.words = (void *)(base + ends_offset(outlet));
    return true;
}

uint64_t outlets_made(const struct arena *arena)
{
    /* Pairs with the release in outlet_create(). */
    return __atomic_load_n(&arena->header->counters[COUNTER_OUTLET], __ATOMIC_ACQUIRE);
}

uint64_t outlets_start(const struct arena *arena)
{
    return round_up(arena->bytes, OUTLET_GRANULE);
}

uint64_t outlets_end(const struct arena *arena)
{
    /* Relaxed: outlets_made() orders it. */
    return outlets_start(arena) +
           __atomic_load_n(&arena->header->counters[COUNTER_OUTLET_BYTES], __ATOMIC_RELAXED);
}

/* Returns an errno. */
static int allocate(struct outlet *outlet, const struct arena *arena, int fd, uint64_t bytes)
{
    struct statvfs space;
    struct rlimit file_size;

    if (fstatvfs(fd, &space) == 0 && space.f_blocks != 0)
        bytes = min_u64(bytes, (uint64_t)space.f_bavail * space.f_frsize / 4);
    measure(outlet, region_plan(bytes, REGION_MAX_SHARDS));
    if (!outlet->records.shards)
        return ENOSPC;
    /* Relaxed: only the number matters. */
    outlet->offset =
        outlets_start(arena) + __atomic_fetch_add(&arena->header->counters[COUNTER_OUTLET_BYTES],
                                                  outlet->bytes, __ATOMIC_RELAXED);
    /* Going past this limit would kill the program with SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        outlet->offset + outlet->bytes > file_size.rlim_cur)
        return EFBIG;

    int problem = posix_fallocate(fd, (off_t)outlet->offset, (off_t)outlet->bytes);

    /* Populated, or the first lap of records would pay for the faults. */
    return problem || map(outlet, fd, MAP_SHARED | MAP_POPULATE) ? problem : errno;
}

bool outlet_create(struct outlet *outlet, const struct arena *arena, uint64_t bytes,
                   struct outlet_header header, struct error *error)
{
    int fd = open(arena->path, O_RDWR | O_CLOEXEC);
    int problem = fd < 0 ? errno : allocate(outlet, arena, fd, bytes);

    if (fd >= 0)
        close(fd);
    if (problem)
        return fail(error, "there is no shared memory for them in %s: %s", arena->path,
                    strerror(problem));
    header.version = OUTLET_VERSION;
    header.shards = outlet->records.shards;
    header.slots = outlet->records.slots;
    *outlet->header = header;
    region_start(&outlet->records, NULL);
    region_start(&outlet->ends, NULL);
    /* Both pair with the acquire in outlets_made(). */
    __atomic_store_n(&outlet->header->magic, OUTLET_MAGIC, __ATOMIC_RELEASE);
    __atomic_fetch_add(&arena->header->counters[COUNTER_OUTLET], 1, __ATOMIC_RELEASE);
    return true;
}

bool outlet_open(struct outlet *outlet, int fd, uint64_t offset, enum arena_access access)
{
    struct outlet_header header;
    struct stat status;

    if (pread(fd, &header, sizeof header, (off_t)offset) != sizeof header ||
        header.magic != OUTLET_MAGIC || header.version != OUTLET_VERSION ||
        !region_is_sound(&(struct device_region){NULL, header.shards, header.slots}))
        return false;
    measure(outlet, (struct device_region){NULL, header.shards, header.slots});
    outlet->offset = offset;
    return fstat(fd, &status) == 0 && offset + outlet->bytes <= (uint64_t)status.st_size &&
           map(outlet, fd, access == ARENA_PRIVATE ? MAP_PRIVATE : MAP_SHARED);
}

void outlet_discard(const struct outlet *outlet)
{
    madvise(outlet->header, outlet->bytes, MADV_REMOVE);
}

void outlet_close(struct outlet *outlet)
{
    if (outlet->header)
        munmap(outlet->header, outlet->bytes);
    outlet->header = NULL;
}
