// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Events are timed by a clock that user space has too, so that they can be put in order with a
 * program's. The kernel's log is timed by local_clock(), which starts at another moment, may run at
 * another rate, and may differ between CPUs. So the distance between the two is sampled each
 * second, and readers move each event's time by what it was then.
 */
#include <linux/irqflags.h>
#include <linux/math.h>
#include <linux/sched/clock.h>
#include <linux/string.h>
#include <linux/workqueue.h>

#include "internal.h"

#define ATTEMPTS 4

static s64 latest_lead;

static void sample_again(struct work_struct *work);

/* An idle machine logs nothing, so it is not woken. */
static DECLARE_DEFERRABLE_WORK(sampler, sample_again);

/* Returns how far the sample may be off. An NMI or a hypervisor can spoil any one attempt. */
static u64 measure(struct kernel_clock_sample *sample)
{
	u64 narrowest = U64_MAX, before, in_log, width;
	unsigned long irq_flags;
	int attempt;

	for (attempt = 0; attempt < ATTEMPTS; attempt++) {
		local_irq_save(irq_flags);
		before = flyrec_clock();
		in_log = local_clock();
		width = flyrec_clock() - before;
		local_irq_restore(irq_flags);
		if (width >= narrowest)
			continue;
		narrowest = width;
		sample->time = before + width / 2;
		sample->lead = in_log - sample->time;
	}
	return narrowest;
}

/* Drops the sample that its neighbours predict best, so the table serves for any uptime. */
static void thin_out(struct kernel_log_clock *clock)
{
	struct kernel_clock_sample *sample, *dullest = NULL, *last = &clock->samples[clock->count - 1];
	s64 least = S64_MAX, error;

	for (sample = clock->samples + 1; sample < last; sample++) {
		error = abs(sample->lead - kernel_lead_between(sample - 1, sample + 1, sample->time));
		if (error < least) {
			least = error;
			dullest = sample;
		}
	}
	memmove(dullest, dullest + 1, (last - dullest) * sizeof(*dullest));
	clock->count--;
}

static void add_sample(struct kernel_log_clock *clock)
{
	struct kernel_clock_sample sample = {};
	u64 doubt = measure(&sample);

	if (clock->count && sample.time <= clock->samples[clock->count - 1].time)
		return;
	/* Noise must not move the times that a reader has already seen. */
	if (clock->count && abs(sample.lead - latest_lead) <= doubt)
		sample.lead = latest_lead;
	if (clock->count == KERNEL_CLOCK_SAMPLES)
		thin_out(clock);
	clock->samples[clock->count] = sample;
	/* A dump may be taken at any instruction. */
	barrier();
	clock->count++;
	WRITE_ONCE(latest_lead, sample.lead);
}

void flyrec_log_clock_start(void)
{
	mutex_lock(&flyrec_load_lock);
	add_sample(&flyrec_load->log_clock);
	mutex_unlock(&flyrec_load_lock);
	queue_delayed_work(system_power_efficient_wq, &sampler, HZ);
}

static void sample_again(struct work_struct *work)
{
	flyrec_log_clock_start();
}

void flyrec_log_clock_stop(void)
{
	cancel_delayed_work_sync(&sampler);
}

/* Where local_clock() follows the tick, it stands still during an oops, as the log's times do. */
u64 flyrec_log_clock_now(void)
{
	u64 now = local_clock() - READ_ONCE(latest_lead);

	return min(now, flyrec_clock());
}
