// SPDX-License-Identifier: MIT
/* The engine's cycles are ticks of x86's time-stamp counter, whose rate is measured once. */
#include "library.h"

#include <errno.h>

#define CALIBRATION_NS 2000000
#define ATTEMPTS 8

struct moment {
    uint64_t ns, cycles;
};

static uint64_t megahertz;

uint64_t read_cycles(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The quickest attempt is the one least likely to have been interrupted. */
static struct moment read_both_clocks(void)
{
    struct moment best = {0};
    uint64_t shortest = UINT64_MAX;

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uint64_t before = read_cycles();
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC, &now);

        const uint64_t taken = read_cycles() - before;

        if (taken < shortest) {
            shortest = taken;
            best = (struct moment){now.tv_sec * NS_PER_SECOND + now.tv_nsec, before + taken / 2};
        }
    }
    return best;
}

static void calibrate(void)
{
    const struct moment first = read_both_clocks();
    struct timespec left = {.tv_nsec = CALIBRATION_NS};

    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
        continue;

    const struct moment last = read_both_clocks();
    const uint64_t ns = last.ns - first.ns;

    megahertz = ((last.cycles - first.cycles) * 1000 + ns / 2) / ns;
}

uint64_t cycles_per_microsecond(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, calibrate);
    return megahertz;
}
