// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Built in. Each point logs the processor's counter, by which its time can be checked. */
#include <linux/flyrec.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <asm/tsc.h>

static DEFINE_FLYREC_TRACE(points, "points", SZ_4K, 4, FLYREC_INFO);
static DEFINE_FLYREC_TRACE(flood, "flood", SZ_64K, 4, FLYREC_OFF);

static bool panics;
module_param(panics, bool, 0);

/* The test puts calls of it into start_kernel(). */
void early_point(const char *name);

void early_point(const char *name)
{
	int number;

	flyrec_log(points, FLYREC_INFO, "%s cycles=%llu", name, rdtsc());
	flyrec_log(points, FLYREC_DEBUG, "left out");
	if (strcmp(name, "calibrate_delay"))
		return;
	for (number = 1; number <= 5000; number++)
		flyrec_log(flood, FLYREC_INFO, "number=%d", number);
	if (panics)
		panic("as asked");
}

#define AT_INITCALL(level)			\
static int __init at_##level(void)		\
{						\
	early_point(#level);			\
	return 0;				\
}						\
level(at_##level)

AT_INITCALL(core_initcall);
AT_INITCALL(device_initcall);
AT_INITCALL(late_initcall_sync);

static int log_now(const char *text, const struct kernel_param *parameter)
{
	early_point("running");
	return 0;
}

static const struct kernel_param_ops now_ops = { .set = log_now };
module_param_cb(now, &now_ops, NULL, 0200);
