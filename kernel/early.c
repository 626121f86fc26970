// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Until the early initcalls, static traces share one static ring, and are stamped with the
 * processor's counter. Only one CPU runs then. The ring's pages are like any others, so a dump of
 * a boot that got no further shows them, as the trace "early".
 *
 * The kernel's clock starts late, and counts ticks until a clock source has been chosen. So the
 * counter serves until the late initcalls, and from then on the kernel's clock goes on from it.
 */
#include <linux/export.h>
#include <linux/init.h>
#include <linux/irqflags.h>
#include <linux/jiffies.h>
#include <linux/math64.h>
#include <linux/string.h>
#include <asm/tsc.h>

#include "internal.h"

#define EARLY_PAGES (CONFIG_FLYREC_EARLY_KB / 4)
#define CALIBRATION_TICKS DIV_ROUND_UP(HZ, 20)

DEFINE_FLYREC_TRACE(flyrec_boot, "boot", SZ_16K, 4, FLYREC_DEBUG);
EXPORT_SYMBOL_GPL(flyrec_boot);

static struct page pages[1 + kernel_cpu_pages(EARLY_PAGES)] __aligned(PAGE_BYTES);
static struct flyrec_cpu boot_cpu;
static struct flyrec_cpu *cpus[NR_CPUS] = { &boot_cpu };
static struct flyrec_state early_state = { .cpus = cpus, .label_page = pages };

static u64 first_cycles;
static u32 cycles_per_ms;
static bool has_ended;
static bool clock_is_settled __read_mostly;

static u64 cycles_to_ns(u64 cycles)
{
	return mul_u64_u32_div(cycles, NSEC_PER_MSEC, cycles_per_ms);
}

u64 flyrec_early_cycles(void)
{
	return rdtsc() - first_cycles;
}

u64 flyrec_clock(void)
{
	/* Pairs with the release in settle_clock(). */
	if (likely(smp_load_acquire(&clock_is_settled)))
		return ktime_get_raw_fast_ns() + flyrec_load->clock_offset;
	return cycles_per_ms ? cycles_to_ns(flyrec_early_cycles()) : 0;
}

struct flyrec_state *flyrec_early_state(void)
{
	static const struct flyrec_trace wish = {
		.name = "early",
		.sub_buffer_size = PAGE_BYTES,
		.sub_buffer_count = EARLY_PAGES,
		.level = FLYREC_DEBUG,
	};

	if (has_ended)
		return NULL;
	if (!early_state.label) {
		first_cycles = rdtsc();
		flyrec_load_start(first_cycles);
		flyrec_load->times_are_cycles = true;
		flyrec_state_describe(&early_state, &wish);
		flyrec_cpu_init(&boot_cpu, 0, &early_state, pages + 1);
	}
	return &early_state;
}

void __init flyrec_start_kernel(void)
{
	flyrec_log(flyrec_boot, FLYREC_INFO, "start_kernel");
}

/* For a machine on which the kernel's own calibration has failed. */
static u32 __init count_cycles_per_ms(void)
{
	unsigned long tick = jiffies + 1;
	u64 start;

	while (time_before(jiffies, tick))
		cpu_relax();
	start = rdtsc();
	while (time_before(jiffies, tick + CALIBRATION_TICKS))
		cpu_relax();
	return div_u64((rdtsc() - start) * USEC_PER_MSEC, jiffies_to_usecs(CALIBRATION_TICKS));
}

void __init flyrec_early_start_clock(void)
{
	flyrec_early_state();
	cycles_per_ms = tsc_khz ?: count_cycles_per_ms();
}

/* Copies the records of @trace to @to, unless that is NULL. Returns how many there are. */
static unsigned long replay(struct flyrec_ring *from, const struct flyrec_trace *trace,
			    struct flyrec_ring *to)
{
	u64 newest = from->writer.sequence, count = from->pool.count, sequence;
	struct page_cursor cursor;
	unsigned long found = 0;
	struct record record;

	for (sequence = newest - min(newest, count) + 1; sequence <= newest; sequence++) {
		page_cursor_start(&cursor, &from->pool.pages[sequence % count]);
		while (page_cursor_next(&cursor, &record)) {
			u32 size = record.size - sizeof(trace);

			if (!record_is_event(&record) ||
			    memcmp(record.payload + size, &trace, sizeof(trace)))
				continue;
			found++;
			if (!to)
				continue;
			memcpy(flyrec_ring_reserve(to, cycles_to_ns(record.time), size),
			       record.payload, size);
			ring_commit(&to->writer);
		}
	}
	return found;
}

void flyrec_early_replay(struct flyrec_state *state)
{
	struct flyrec_trace *trace = state->handle;
	struct flyrec_ring *to = state->cpus[0]->rings;
	unsigned int depth;

	if (!flyrec_early_state())
		return;
	/* What the static ring has overwritten counts as lost before the first event. */
	to->writer.offered = trace->early_events;
	for (depth = 0; depth < KERNEL_RINGS_PER_CPU; depth++)
		to->writer.offered -= replay(&boot_cpu.rings[depth], trace, NULL);
	for (depth = 0; depth < KERNEL_RINGS_PER_CPU; depth++)
		replay(&boot_cpu.rings[depth], trace, &to[depth]);
	if (to->writer.offered && !to->writer.sequence)
		flyrec_ring_mark_loss(to);
}

void __init flyrec_early_end(void)
{
	has_ended = true;
	flyrec_load->times_are_cycles = false;
	memzero_explicit(pages, sizeof(pages));
}

static int __init settle_clock(void)
{
	unsigned long irq_flags;

	local_irq_save(irq_flags);
	flyrec_load->clock_offset = flyrec_clock() - ktime_get_raw_fast_ns();
	/* Pairs with the acquire in flyrec_clock(). */
	smp_store_release(&clock_is_settled, true);
	local_irq_restore(irq_flags);
	flyrec_load_refresh();
	return 0;
}
late_initcall(settle_clock);
