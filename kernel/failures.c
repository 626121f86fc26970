// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A failed assertion, an oops and a panic: each freezes traces, and is their last event. */
#define pr_fmt(fmt) "flyrec: " fmt

#include <linux/export.h>
#include <linux/irq_work.h>
#include <linux/kdebug.h>
#include <linux/notifier.h>
#include <linux/ptrace.h>
#include <linux/rculist.h>

#include "internal.h"

enum { LINE_FREE, LINE_BUSY, LINE_READY };

/*
 * An assertion may fail under a lock that printk() needs, such as a serial port's. So its line
 * waits here until interrupts are on, or the kernel crashes.
 */
static struct line {
	unsigned int state;
	char text[400];
} lines[8];

static void print_lines(struct irq_work *work)
{
	struct line *line;

	for (line = lines; line < lines + ARRAY_SIZE(lines); line++) {
		if (cmpxchg(&line->state, LINE_READY, LINE_BUSY) != LINE_READY)
			continue;
		pr_err("%s\n", line->text);
		/* Pairs with the cmpxchg() in log_assertion(). */
		smp_store_release(&line->state, LINE_FREE);
	}
}

static DEFINE_IRQ_WORK(printer, print_lines);

/* Returns false if too many lines are waiting. */
static bool log_assertion(const struct flyrec_site *site, const char *condition, const char *frozen)
{
	struct line *line = lines;

	while (cmpxchg(&line->state, LINE_FREE, LINE_BUSY) != LINE_FREE)
		if (++line == lines + ARRAY_SIZE(lines))
			return false;
	snprintf(line->text, sizeof(line->text), "assertion failed: %.160s (%s:%u)%s%s", condition,
		 site->file, site->line, frozen ? "; it froze the trace " : "", frozen ?: "");
	/* Pairs with the cmpxchg() in print_lines(). */
	smp_store_release(&line->state, LINE_READY);
	/* So early in the boot, a CPU cannot yet interrupt itself. */
	if (flyrec_early_state())
		print_lines(NULL);
	else
		irq_work_queue(&printer);
	return true;
}

void __flyrec_fail(struct flyrec_site *site, struct flyrec_trace *trace, const char *condition)
{
	const char *frozen = NULL;

	/* This also keeps the trace's state from being freed. */
	preempt_disable();
	/* Freeze first, so that the assertion is the trace's last event. */
	if (flyrec_enabled(trace, FLYREC_EMERG) &&
	    flyrec_freeze_for(trace, KERNEL_TRACE_FROZEN_BY_ASSERTION)) {
		/* Pairs with the release in flyrec_attach(). */
		const struct flyrec_state *state = smp_load_acquire(&trace->state);

		flyrec_write_assertion(site, trace, condition);
		frozen = state ? state->label->name : trace->name;
	}
	if ((frozen || !READ_ONCE(site->has_failed)) && log_assertion(site, condition, frozen))
		WRITE_ONCE(site->has_failed, true);
	preempt_enable();
}
EXPORT_SYMBOL_GPL(__flyrec_fail);

/* One time for all traces, by which a reader knows the copies; after all events of this CPU. */
static u64 time_of_crash(void)
{
	unsigned int first = raw_smp_processor_id() * KERNEL_RINGS_PER_CPU, number;
	u64 time = flyrec_log_clock_now();
	const struct flyrec_state *state;

	list_for_each_entry_rcu(state, &flyrec_traces, link) {
		for (number = first; number < first + KERNEL_RINGS_PER_CPU; number++) {
			const struct flyrec_ring *ring = flyrec_ring_of(state, number);

			if (ring)
				time = max(time, ring->writer.time + 1);
		}
	}
	return time;
}

/* The arguments are for the site's format. */
static void record_crash(struct flyrec_site *site, enum kernel_trace_state cause, ...)
{
	struct flyrec_state *state;
	unsigned long irq_flags;
	va_list arguments;
	u64 time;

	local_irq_save(irq_flags);
	rcu_read_lock();
	time = time_of_crash();
	list_for_each_entry_rcu(state, &flyrec_traces, link) {
		/* A trace that was frozen before holds evidence, none of which may give way. */
		bool may_overwrite = flyrec_freeze_for(state->handle, cause) ||
				     (cause == KERNEL_TRACE_FROZEN_BY_PANIC &&
				      READ_ONCE(state->label->state) == KERNEL_TRACE_FROZEN_BY_OOPS);

		if (READ_ONCE(state->label->level) == FLYREC_OFF)
			continue;
		va_start(arguments, cause);
		flyrec_write_crash(site, state->handle, time, may_overwrite, &arguments);
		va_end(arguments);
	}
	rcu_read_unlock();
	local_irq_restore(irq_flags);
	flyrec_load_refresh();
	print_lines(NULL);
}

static int on_die(struct notifier_block *block, unsigned long event, void *data)
{
	static struct flyrec_site site = { .format = "oops at %pS (%s: %04lx)", .file = "" };
	const struct die_args *oops = data;

	if (event == DIE_OOPS)
		record_crash(&site, KERNEL_TRACE_FROZEN_BY_OOPS,
			     (void *)(oops->regs ? instruction_pointer(oops->regs) : 0), oops->str,
			     oops->err);
	return NOTIFY_DONE;
}

static int on_panic(struct notifier_block *block, unsigned long event, void *message)
{
	static struct flyrec_site site = { .format = "panic: %s", .file = "" };

	record_crash(&site, KERNEL_TRACE_FROZEN_BY_PANIC, message);
	return NOTIFY_DONE;
}

struct notifier_block flyrec_die_notifier = { .notifier_call = on_die, .priority = INT_MAX - 1 };
struct notifier_block flyrec_panic_notifier = { .notifier_call = on_panic, .priority = INT_MAX };

void flyrec_failures_stop(void)
{
	irq_work_sync(&printer);
}
