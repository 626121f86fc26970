// SPDX-License-Identifier: MIT
#include "inproc/recorder/clock.h"

#include <fcntl.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define MIN_BASELINE_NS 200000    /* before this, the rate is too rough to use */
#define MAX_LIFETIME (1ull << 27) /* ticks; times the rate, this must fit 64 bits */
#define MAX_DRIFT_DIVISOR 1000    /* a rate that changes by more than 0.1% means a suspend */

struct trace_clock trace_clock;

/* Reuse is safe: a reader uses a line for nanoseconds, and its slot is reused after seconds. */
static struct clock_line lines[CLOCK_LINES];
static unsigned lines_drawn;

static bool counter_is_trusted(void)
{
#ifdef __x86_64__
    const unsigned has_rdtscp = 1u << 27;
    unsigned unused, features;

    /* QEMU's default processor lacks it. */
    if (!__get_cpuid(0x80000001, &unused, &unused, &unused, &features) || !(features & has_rdtscp))
        return false;

    char source[8] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;

    bool trusted = read(fd, source, sizeof source - 1) > 0 && strcmp(source, "tsc\n") == 0;

    close(fd);
    return trusted;
#else
    return false;
#endif
}

/* Reads the counter and the clock together. The quickest of three tries avoids an interrupt. */
static void read_pair(struct clock_line *line)
{
    uint64_t narrowest = UINT64_MAX;

    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = read_counter(true);
        uint64_t ns = clock_ns(TRACE_CLOCK);
        uint64_t width = read_counter(true) - before;

        if (width < narrowest) {
            narrowest = width;
            line->ticks = before + width / 2;
            line->ns = ns;
        }
    }
}

void clock_start(bool ordered)
{
    trace_clock.ordered = ordered;
    if (!counter_is_trusted())
        return;
    read_pair(&lines[0]);
    lines[0].origin_ticks = lines[0].ticks;
    lines[0].origin_ns = lines[0].ns;
    trace_clock.line = &lines[0];
}

static struct clock_line line_after(const struct clock_line *last)
{
    struct clock_line line = {.origin_ticks = last->origin_ticks, .origin_ns = last->origin_ns};

    read_pair(&line);

    uint64_t baseline = line.ticks - line.origin_ticks;
    double rate = (double)(line.ns - line.origin_ns) / (double)baseline * 0x1p32;
    double drift = __builtin_fabs(rate - (double)last->rate);

    if (rate < 0x1p36 && (!last->rate || drift < rate / MAX_DRIFT_DIVISOR)) {
        /* Used for half as long as it was measured over, the line errs less than one reading. */
        line.rate = (uint64_t)rate;
        line.lifetime = min_u64(baseline / 2, MAX_LIFETIME);
    } else {
        line.origin_ticks = line.ticks;
        line.origin_ns = line.ns;
    }
    line.ns = max_u64(line.ns, last->ns + (last->lifetime * last->rate >> 32));
    return line;
}

static void copy_line(struct clock_line *to, const struct clock_line *from)
{
    /* Relaxed, like LINE_LOAD(). */
    for (size_t i = 0; i < sizeof *to / sizeof(uint64_t); i++)
        __atomic_store_n((uint64_t *)to + i,
                         __atomic_load_n((const uint64_t *)from + i, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
}

uint64_t clock_renew(struct clock_line *expired)
{
    struct clock_line last, next;

    copy_line(&last, expired);
    if (!last.rate) {
        uint64_t now = clock_ns(TRACE_CLOCK);

        if (now - last.origin_ns < MIN_BASELINE_NS)
            return max_u64(now, last.ns);
    }

    /* Relaxed: it only picks a slot, which the exchange below publishes. */
    struct clock_line *line =
        &lines[__atomic_add_fetch(&lines_drawn, 1, __ATOMIC_RELAXED) % CLOCK_LINES];

    next = line_after(&last);
    copy_line(line, &next);
    /* The release pairs with the acquire in clock_line(). If another thread won, use its line. */
    if (__atomic_compare_exchange_n(&trace_clock.line, &expired, line, false, __ATOMIC_RELEASE,
                                    __ATOMIC_ACQUIRE))
        return next.ns;
    copy_line(&next, expired);

    uint64_t elapsed = min_u64(read_counter(true) - next.ticks, next.lifetime);

    return next.ns + (elapsed * next.rate >> 32);
}
