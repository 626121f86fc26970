// SPDX-License-Identifier: MIT
/* The functions of flyrec.h for the regions of freestanding devices. */
#include "inproc/recorder/definitions.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/relay.h"
#include "shared/base/sha256.h"
#include "shared/events/events.h"

#include <errno.h>
#include <flyrec/flyrec.h>
#include <pthread.h>
#include <stdlib.h>

#define MIN_DEVICE_BUFFER_BYTES (4u << 20)

struct flyrec_region {
    struct flyrec_region *next;
    struct device_region memory;
    struct device_buffer *buffer; /* reused by the next region with the same clock */
    uint64_t clock_hz;
    struct relay *relay; /* NULL while it is not attached */
    pid_t process;
};

static struct flyrec_region *regions, unrecorded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Needs the lock. */
static struct flyrec_region *unused_region(uint64_t bytes, uint64_t clock_hz)
{
    struct flyrec_region *region = regions;
    struct error ignored;

    while (region && (region->relay || region->clock_hz != clock_hz || region->process != getpid()))
        region = region->next;
    if (region || !(region = malloc(sizeof *region)))
        return region;
    *region = (struct flyrec_region){.next = regions, .clock_hz = clock_hz, .process = getpid()};
    region->buffer =
        device_buffers_open(max_u64(bytes, MIN_DEVICE_BUFFER_BYTES), clock_hz, &ignored);
    if (region->buffer)
        return regions = region;
    free(region);
    return NULL;
}

static bool start_recording(void)
{
    struct suspended suspended;

    process_lock(&suspended);

    bool recording = process_start(STARTED_BY_CHANNEL, 0) && process_is_recording();

    if (recording)
        process_hold_arena();
    process_unlock(&suspended);
    return recording;
}

static void define_image(const char *path, const uint8_t digest[static SHA256_BYTES],
                         uint64_t bytes)
{
    char *absolute = realpath(path, NULL);
    struct program_event event = {.hash = load_unsigned(digest, 8),
                                  .bytes = bytes,
                                  .origin = string_span(ORIGIN_IMAGE),
                                  .path = string_span(absolute ? absolute : path),
                                  .sha256 = {digest, SHA256_BYTES}};
    struct suspended suspended;

    process_lock(&suspended);
    definitions_add_image(&event);
    process_unlock(&suspended);
    free(absolute);
}

static struct flyrec_region *attach(struct device_region memory, uint64_t clock_hz)
{
    uint32_t scope[FLYREC_SCOPE_WORDS];

    pthread_mutex_lock(&lock);

    struct flyrec_region *region = unused_region(region_bytes(&memory), clock_hz);

    if (region) {
        device_scope_init(scope, &process_settings, &memory);
        region_start(&memory, scope);
        region->memory = memory;
        region->relay = relay_start(region->buffer, memory, true);
    }
    if (region && region->relay)
        device_buffer_begin(region->buffer);
    else
        region = NULL;
    pthread_mutex_unlock(&lock);
    return region;
}

static struct flyrec_region *refuse(int problem)
{
    errno = problem;
    return NULL;
}

flyrec_region *flyrec_region_attach(void *memory, size_t size, const char *image_path,
                                    uint64_t clock_hz)
{
    struct device_region region = region_plan(size, REGION_MAX_SHARDS);
    uint8_t digest[SHA256_BYTES];
    int saved_errno = errno;
    uint64_t bytes;

    if (!memory || (uintptr_t)memory % sizeof(uint64_t) != 0 || !region.shards || !image_path)
        return refuse(EINVAL);
    if (!sha256_of_file(image_path, digest, &bytes))
        return NULL;
    region.words = memory;
    memset(memory, 0, region_bytes(&region));
    errno = saved_errno;
    if (!start_recording())
        return &unrecorded;
    define_image(image_path, digest, bytes);

    struct flyrec_region *attached = attach(region, clock_hz);

    errno = attached ? saved_errno : ENOMEM;
    return attached;
}

static __attribute__((destructor)) void detach_at_exit(void)
{
    for (struct flyrec_region *region = regions; region; region = region->next)
        flyrec_region_detach(region);
}

void flyrec_region_detach(flyrec_region *region)
{
    int saved_errno = errno;

    if (!region || region == &unrecorded || region->process != getpid())
        return;
    pthread_mutex_lock(&lock);
    if (region->relay) {
        /* Relaxed: a device that sees it late writes records that nobody reads. */
        __atomic_store_n(&region->memory.words[FLYREC_HEADER_SCOPE + FLYREC_SCOPE_KINDS], 0,
                         __ATOMIC_RELAXED);
        relay_stop(region->relay);
        device_buffer_end(region->buffer);
        region->relay = NULL;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
