// SPDX-License-Identifier: MIT
/* What an offload engine would run. It is built freestanding, and has a clock of 1 MHz. */
static unsigned long long ticks;
static unsigned core;
static void *given;

#define FLYREC_CLOCK() (ticks += 5)
#define FLYREC_ITEM() core
#define FLYREC_REGION() given
#include <flyrec/device.h>

__attribute__((visibility("default"))) void firmware_run(void *region, unsigned requests);

void firmware_run(void *region, unsigned requests)
{
    given = region;
    FLYREC_TRACE("up, with %u requests and %.1f V", requests, 3.3f);
    for (unsigned i = 0; i < requests; i++) {
        core = 0;
        FLYREC_BEGIN(SUBMIT, "request %u", i);
        FLYREC_END(SUBMIT, "request %u", i);
        core = 1;
        FLYREC_BEGIN(DRAIN, "");
        FLYREC_END(DRAIN, "request %u", i);
    }
    FLYREC_CRIT("link \"a\" is down");
}
