// SPDX-License-Identifier: MIT
/* The host of firmware.c, whose image is the file that FIRMWARE names. */
#include "main.h"

#include <dlfcn.h>
#include <errno.h>
#include <flyrec/flyrec.h>
#include <signal.h>

#define CLOCK_HZ 1000000

static uint64_t memory[1 << 15];

static flyrec_region *start(void)
{
    const char *image = getenv("FIRMWARE");
    void *loaded = dlopen(image, RTLD_NOW);
    void (*run)(void *, unsigned) =
        loaded ? (void (*)(void *, unsigned))dlsym(loaded, "firmware_run") : NULL;
    flyrec_region *region = flyrec_region_attach(memory, sizeof memory, image, CLOCK_HZ);

    REQUIRE(run && region);
    run(memory, (unsigned)parameter);
    return region;
}

static void runs(void)
{
    flyrec_region_detach(start());
}

static void is_killed(void)
{
    start();
    usleep(300000);
    raise(SIGKILL);
}

static void exits(void)
{
    start();
}

static void refuses(void)
{
    const char *image = getenv("FIRMWARE");

    REQUIRE(!flyrec_region_attach(memory, 1000, image, 0) && errno == EINVAL);
    REQUIRE(!flyrec_region_attach((char *)memory + 4, 4096, image, 0) && errno == EINVAL);
    REQUIRE(!flyrec_region_attach(memory, 4096, "missing.elf", 0) && errno == ENOENT);
    for (int i = 0; i < 3; i++) {
        flyrec_region *region = flyrec_region_attach(memory, FLYREC_REGION_MIN_SIZE, image, 0);

        REQUIRE(region);
        flyrec_region_detach(region);
    }
    flyrec_region_detach(NULL);
}

const struct scenario scenarios[] = {
    {"runs", runs}, {"is_killed", is_killed}, {"exits", exits}, {"refuses", refuses}, {NULL}};
