// SPDX-License-Identifier: MIT
/*
 * Gives firmware.c the memory for its trace points, and runs it. There is no device here, so the
 * image is loaded into this process. A real host would map the memory for its device, and boot it.
 */
#include "mailbox.h"

#include <dlfcn.h>
#include <err.h>
#include <flyrec/flyrec.h>
#include <stdio.h>
#include <time.h>

static uint64_t read_timer(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
    static const uint32_t packet_bytes[] = {64, 9000, 1500};
    static uint64_t memory[8192];
    const struct mailbox mailbox = {.trace_region = memory,
                                    .read_timer = read_timer,
                                    .packet_bytes = packet_bytes,
                                    .packet_count = sizeof packet_bytes / sizeof *packet_bytes};

    if (argc != 2)
        errx(2, "usage: host ./firmware.elf");

    void *image = dlopen(argv[1], RTLD_NOW);
    firmware_entry *entry = image ? (firmware_entry *)dlsym(image, "firmware_main") : NULL;

    if (!entry)
        errx(1, "%s", dlerror());

    flyrec_region *region = flyrec_region_attach(memory, sizeof memory, argv[1], 1000000000);

    if (!region)
        err(1, "cannot attach the region for %s", argv[1]);
    printf("%u of %u packets were sent\n", entry(&mailbox), mailbox.packet_count);
    flyrec_region_detach(region);
    return 0;
}
