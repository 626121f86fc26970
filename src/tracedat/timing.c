// SPDX-License-Identifier: MIT
#include "tracedat/timing.h"

#include "tracedat/container.h"
#include "util/alloc.h"

#include <stdlib.h>

#define GUEST_INTERPOLATES 1

struct clock_sample {
    int64_t time, offset;
    uint64_t scaling, fraction;
};

struct guest_cpu {
    struct clock_sample *samples; /* by time, no two at the same */
    size_t count;
};

static int by_time(const void *first, const void *second)
{
    const struct clock_sample *a = first, *b = second;

    return (a->time > b->time) - (a->time < b->time);
}

static void take_column(struct cursor *option, const struct guest_cpu *cpu, size_t member)
{
    for (size_t i = 0; i < cpu->count; i++)
        memcpy((char *)&cpu->samples[i] + member, &(uint64_t){take_integer(option, 8)}, 8);
}

static void put_in_order(struct guest_cpu *cpu)
{
    size_t kept = 0;

    qsort(cpu->samples, cpu->count, sizeof *cpu->samples, by_time);
    for (size_t i = 0; i < cpu->count; i++)
        if (!kept || cpu->samples[i].time != cpu->samples[kept - 1].time)
            cpu->samples[kept++] = cpu->samples[i];
    cpu->count = kept;
}

static bool take_guest(struct timing *timing, struct cursor *option)
{
    timing_free(timing);
    timing->host_trace = take_integer(option, 8);
    timing->interpolates = take_integer(option, 4) & GUEST_INTERPOLATES;

    uint64_t cpus = take_integer(option, 4);

    while (cpus <= MAX_STREAMS && timing->guest_cpu_count < cpus && !option->overran) {
        uint64_t count = take_integer(option, 4);

        if (count > option->left / (3 * sizeof(uint64_t)))
            return false;

        struct guest_cpu *cpu = APPEND(timing->guest_cpus, timing->guest_cpu_count);

        *cpu = (struct guest_cpu){xzalloc(count * sizeof *cpu->samples), count};
        take_column(option, cpu, offsetof(struct clock_sample, time));
        take_column(option, cpu, offsetof(struct clock_sample, offset));
        take_column(option, cpu, offsetof(struct clock_sample, scaling));
    }

    bool has_fractions = option->left;

    for (size_t i = 0; i < timing->guest_cpu_count; i++) {
        if (has_fractions)
            take_column(option, &timing->guest_cpus[i], offsetof(struct clock_sample, fraction));
        put_in_order(&timing->guest_cpus[i]);
    }
    return cpus <= MAX_STREAMS && !option->overran;
}

static uint64_t number_in(struct cursor option)
{
    char digits[32] = "";

    memcpy(digits, option.at, min_u64(option.left, sizeof digits - 1));
    return (uint64_t)strtoll(digits, NULL, 0);
}

bool timing_take_option(struct timing *timing, unsigned id, struct cursor option)
{
    if (id == ID_DATE) {
        timing->date = (int64_t)((uint64_t)timing->date + number_in(option) * 1000);
        timing->has_date = true;
    } else if (id == ID_OFFSET) {
        timing->offset = (int64_t)((uint64_t)timing->offset + number_in(option));
    } else if (id == ID_TSC_TO_NS && option.left >= 16) {
        /* An offset follows, which no reader applies. */
        timing->multiplier = (uint32_t)take_integer(&option, 4);
        timing->shift = (uint32_t)take_integer(&option, 4);
        return timing->shift < 64;
    } else if (id == ID_TIME_SHIFT && option.left >= 16) {
        return take_guest(timing, &option);
    }
    return true;
}

static uint64_t on_host_clock(const struct guest_cpu *cpu, bool interpolates, uint64_t time)
{
    size_t low = 0;

    if (cpu->count < 2)
        return time + (cpu->count ? (uint64_t)cpu->samples[0].offset : 0);
    for (size_t high = cpu->count - 1; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *((uint64_t)cpu->samples[middle].time <= time ? &low : &high) = middle;
    }

    const struct clock_sample *from = &cpu->samples[low], *to = from + 1;
    __int128 length = (__int128)to->time - from->time;
    __int128 rise = (__int128)(int64_t)(time - (uint64_t)from->time) *
                    (int64_t)((uint64_t)to->offset - (uint64_t)from->offset);

    return (time * from->scaling >> from->fraction % 64) + (uint64_t)from->offset +
           (interpolates ? (uint64_t)((rise + length / 2) / length) : 0);
}

uint64_t timing_apply(const struct timing *timing, bool is_top, uint32_t cpu, uint64_t time)
{
    if (is_top && cpu < timing->guest_cpu_count)
        time = on_host_clock(&timing->guest_cpus[cpu], timing->interpolates, time);
    if (timing->multiplier)
        time = (uint64_t)((unsigned __int128)time * timing->multiplier >> timing->shift);
    return time + (uint64_t)timing->offset + (uint64_t)timing->date;
}

bool clock_counts_ticks(const char *clock)
{
    return !strcmp(clock, "counter") || !strcmp(clock, "uptime") || !strcmp(clock, "x86-tsc") ||
           !strcmp(clock, "ppc-tb");
}

void timing_free(struct timing *timing)
{
    for (size_t i = 0; i < timing->guest_cpu_count; i++)
        free(timing->guest_cpus[i].samples);
    free(timing->guest_cpus);
    timing->guest_cpus = NULL;
    timing->guest_cpu_count = 0;
}
