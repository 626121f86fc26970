// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reading its parameter "round" times each way to log, and gives "NAME PICOSECONDS" for each. */
#include <linux/flyrec.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/module.h>
#include <linux/sched.h>

#define EVENTS 5000

static DEFINE_FLYREC_TRACE(trace, "stopwatch", SZ_64K, 16, FLYREC_INFO);

#define TIME(name, statement) do {							\
	u64 start = ktime_get_ns();							\
	int i;										\
											\
	for (i = 0; i < EVENTS; i++)							\
		statement;								\
	length += sysfs_emit_at(out, length, name " %llu\n",				\
				(ktime_get_ns() - start) * 1000 / EVENTS);		\
	cond_resched();									\
} while (0)

#define PAIR(name, ...) do {								\
	TIME(name ".flyrec", flyrec_log(trace, FLYREC_INFO, __VA_ARGS__));		\
	TIME(name ".trace_printk", trace_printk(__VA_ARGS__));				\
} while (0)

static int run_round(char *out, const struct kernel_param *parameter)
{
	static const u8 address[] = { 192, 0, 2, 7 };
	static char long_text[201];
	int length = 0;

	memset(long_text, 'a', sizeof(long_text) - 1);
	TIME("clock", ktime_get_raw_fast_ns());
	TIME("filtered", flyrec_log(trace, FLYREC_DEBUG, "queue %d\n", i));
	PAIR("none", "queue stalled\n");
	PAIR("numbers", "queue %d stalled for %lu ns\n", i, 1500UL);
	PAIR("string", "queue %d stalled for %lu ns: %s\n", i, 1500UL, "no credits");
	PAIR("long", "%s\n", long_text);
	PAIR("address", "queue %d is at %p\n", i, out);
	PAIR("symbol", "queue %d was stopped by %pS\n", i, schedule);
	PAIR("pointer", "queue %d sent to %pI4\n", i, address);
	return length;
}

static const struct kernel_param_ops round_ops = { .get = run_round };
module_param_cb(round, &round_ops, NULL, 0400);

MODULE_DESCRIPTION("A benchmark of flyrec");
MODULE_LICENSE("Dual MIT/GPL");
