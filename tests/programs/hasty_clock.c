// SPDX-License-Identifier: MIT
/* Preloaded, it makes the coarse clock gain two seconds at each reading. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    static time_t gained;
    int result = (int)syscall(SYS_clock_gettime, clock, time);

    if (clock == CLOCK_MONOTONIC_COARSE)
        time->tv_sec += gained += 2;
    return result;
}
