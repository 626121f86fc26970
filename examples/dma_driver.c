// SPDX-License-Identifier: MIT
/*
 * A user-space driver for a copy engine, which a thread stands in for. It has a bug, and crashes;
 * docs/driver-crash-tutorial.md finds the cause from the flight recorder alone.
 */
#include <flyrec/flyrec.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUESTS 10000
#define BUFFER_BYTES 4096

/* Every request is in the first; it cannot push the rare events out of the second. */
static FLYREC_DEFINE_CHANNEL(io, "dma.io", FLYREC_INFO_LEVEL, 16 << 10, 4);
static FLYREC_DEFINE_CHANNEL(control, "dma.control", FLYREC_NOTICE_LEVEL, 4 << 10, 2);

struct descriptor {
    uint32_t id;
    uint32_t bytes;
    uint64_t address; /* in the window */
};

enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_DEFERRED, /* the engine keeps the descriptor, and does it later */
};

static char *window; /* the memory that the engine can reach, where it is mapped */
static int driver_port, engine_port;

/* The hardware */

static void execute(const struct descriptor *descriptor)
{
    flyrec_event(io, FLYREC_INFO_LEVEL, "execute id=%" PRIu32 " address=%#" PRIx64, descriptor->id,
                 descriptor->address);
    memset(window + descriptor->address, 0xda, descriptor->bytes);
}

static void *run_engine(void *unused)
{
    struct descriptor next, deferred = {0};

    pthread_setname_np(pthread_self(), "engine");
    while (read(engine_port, &next, sizeof next) == sizeof next) {
        enum status status = next.id == 4242 ? STATUS_DEFERRED : STATUS_DONE;

        if (deferred.id && next.id == deferred.id + 3000)
            execute(&deferred);
        if (status == STATUS_DEFERRED)
            deferred = next;
        else
            execute(&next);
        if (write(engine_port, &status, sizeof status) != sizeof status)
            break;
    }
    return unused;
}

/* The driver */

static void set_access(const struct descriptor *descriptor, int protection)
{
    if (!flyrec_assert(io, mprotect(window + descriptor->address, BUFFER_BYTES, protection) == 0))
        exit(1);
}

static enum status submit(const struct descriptor *descriptor)
{
    enum status status;

    flyrec_data(io, FLYREC_DEBUG_LEVEL, descriptor, sizeof *descriptor);
    if (write(driver_port, descriptor, sizeof *descriptor) != sizeof *descriptor ||
        read(driver_port, &status, sizeof status) != sizeof status)
        return STATUS_FAILED;
    return status;
}

static void transfer(uint32_t id)
{
    static unsigned failures;
    struct descriptor descriptor = {id, 512, (uint64_t)(id - 1) * BUFFER_BYTES};

    FLYREC_SCOPE(io, FLYREC_INFO_LEVEL, "transfer id=%" PRIu32, id);
    set_access(&descriptor, PROT_READ | PROT_WRITE);

    enum status status = submit(&descriptor);

    if (status != STATUS_DONE) {
        flyrec_log(control, FLYREC_WARNING_LEVEL,
                   "request %" PRIu32 " ended with status %d; unmapping %#" PRIx64, id, status,
                   descriptor.address);
        flyrec_counter(control, FLYREC_NOTICE_LEVEL, "failures", ++failures);
    }
    set_access(&descriptor, PROT_NONE);
}

int main(void)
{
    pthread_t engine;
    int ports[2];

    window =
        mmap(NULL, (size_t)REQUESTS * BUFFER_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (window == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ports) != 0) {
        perror("dma_driver");
        return 1;
    }
    driver_port = ports[0];
    engine_port = ports[1];
    if (pthread_create(&engine, NULL, run_engine, NULL) != 0)
        return 1;
    flyrec_log(control, FLYREC_NOTICE_LEVEL, "engine started, with %d buffers", REQUESTS);
    for (uint32_t id = 1; id <= REQUESTS; id++)
        transfer(id);
    return 0;
}
