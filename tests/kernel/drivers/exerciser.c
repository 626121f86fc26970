// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Does what is written to its parameter "do": a word of the table at the end, and arguments. */
#include <linux/delay.h>
#include <linux/dti.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#define CONTEXTS 4

static DEFINE_FLYREC_TRACE(fixed, "fixed", SZ_8K, 4, FLYREC_INFO);
static char early_room[64];
static DEFINE_DTI_EARLY_HANDLE(handle, "dti", 4 * SZ_4K, DTI_LEVEL_DEFAULT, early_room, 64);
static struct flyrec_trace *trace;

static int do_register(const char *words)
{
	char name[80] = "";
	unsigned int count;
	size_t size;
	int level;

	if (!IS_ERR_OR_NULL(trace) || sscanf(words, "%zu %u %d %79s", &size, &count, &level, name) < 3)
		return -EBUSY;
	trace = flyrec_register(name, size, count, level);
	return PTR_ERR_OR_ZERO(trace);
}

static int do_unregister(const char *words)
{
	flyrec_unregister(trace);
	trace = NULL;
	return 0;
}

static int do_level(const char *words)
{
	int level;

	return kstrtoint(words, 10, &level) ?: flyrec_set_level(trace, level);
}

static int do_levels(const char *words)
{
	int level, evaluated = 0;

	for (level = -2; level < 10; level++)
		flyrec_log(fixed, level, "level %d, evaluated %d", level, ++evaluated);
	return 0;
}

/* count N TAG: numbered events on the caller's CPU. */
static int do_count(const char *words)
{
	unsigned int count, number;
	char tag[32];

	if (sscanf(words, "%u %31s", &count, tag) != 2)
		return -EINVAL;
	for (number = 1; number <= count; number++)
		flyrec_log(trace ?: fixed, FLYREC_INFO, "%s cpu=%d number=%u", tag,
			   raw_smp_processor_id(), number);
	return 0;
}

static int do_assert(const char *words)
{
	int credits = -1;

	return flyrec_assert(fixed, credits < 0) && !flyrec_assert(fixed, credits >= 0) ? 0 : -EIO;
}

/* With interrupts off, as under a lock that printk() needs. */
static int do_assert_locked(const char *words)
{
	unsigned long irq_flags;
	bool holds;

	local_irq_save(irq_flags);
	holds = flyrec_assert(trace, !irqs_disabled());
	local_irq_restore(irq_flags);
	return holds ? -EIO : 0;
}

/* An event between two lines of the kernel's log. */
static int do_stamp(const char *words)
{
	pr_info("stamp before\n");
	flyrec_log(fixed, FLYREC_INFO, "stamp");
	pr_info("stamp after\n");
	return 0;
}

static int do_freeze(const char *words)
{
	flyrec_freeze(fixed);
	return 0;
}

static int do_oops(const char *words)
{
	return READ_ONCE(*(int *)trace);
}

/* Each format is followed by a binary record of what the kernel itself makes of it. */
#define BOTH(...) do {									\
	flyrec_log(trace, FLYREC_INFO, __VA_ARGS__);					\
	flyrec_data(trace, FLYREC_INFO, text, snprintf(text, SZ_4K, __VA_ARGS__));	\
} while (0)

#define TEN_FORMATS "%d %d %d %d %d %ld %ld %ld %ld %ld "
#define TEN_VALUES 1, 2, 3, 4, 5, 6L, 7L, 8L, 9L, -10L

static __printf(2, 3) void log_through(char *text, const char *format, ...)
{
	struct va_format inner = { format };
	va_list arguments;

	va_start(arguments, format);
	inner.va = &arguments;
	BOTH("inner <%pV> %d", &inner, 4);
	va_end(arguments);
}

static int do_formats(const char *words)
{
	static const u8 bytes[] = { 192, 0, 2, 7, 0xfe, 0xff };
	char *text = kmalloc(SZ_4K, GFP_KERNEL), *made = kstrdup("made %d %s", GFP_KERNEL);
	char changing[] = "before", unended[] = { 'a', 'b', 'c' };
	const char *nothing = NULL, *prefixed = KERN_ERR "was printk %d";

	OPTIMIZER_HIDE_VAR(nothing);
	if (text && made) {
		BOTH("no arguments, 100%%");
		BOTH("%d %u %ld %llx %zu %hhd %hu %c", -1, -1, -5L, ~0ULL, SZ_4K + 0UL, 200, 70000, 'x');
		BOTH("%5d|%-5d|%05d|%+d|%#x|%#o|%X|%.4d", 1, 2, 3, 4, 255, 8, 0xabc, 7);
		BOTH("%*d|%-*.*s|%.3s|%8s|%lld", 4, 1, 6, 2, "xyz", unended, "pad", -(1LL << 40));
		BOTH("%s %s %d %s|", changing, nothing, 5, "");
		strscpy(changing, "after", sizeof(changing));
		BOTH("%pI4 %pM %*ph|%-18pI4|%d", bytes, bytes, 3, bytes, bytes, 9);
		BOTH("%ps %pe %px", do_formats, ERR_PTR(-ENOENT), bytes);
		BOTH(TEN_FORMATS TEN_FORMATS TEN_FORMATS, TEN_VALUES, TEN_VALUES, TEN_VALUES);
		BOTH(TEN_FORMATS TEN_FORMATS TEN_FORMATS "%s", TEN_VALUES, TEN_VALUES, TEN_VALUES,
		     "too many");
		BOTH(made, 1, "at run time");
		log_through(text, "%s %d", "nested", 3);
		BOTH("%.*s|", -1, changing);
		flyrec_log(trace, FLYREC_INFO, KERN_ERR "was printk %d", 1);
		flyrec_data(trace, FLYREC_INFO, "was printk 1", 12);
		OPTIMIZER_HIDE_VAR(prefixed);
		flyrec_log(trace, FLYREC_INFO, prefixed, 2);
		flyrec_data(trace, FLYREC_INFO, "was printk 2", 12);
	}
	kfree(text);
	kfree(made);
	return 0;
}

/* symbol ADDRESS, or "init": its names twice, and what the kernel itself makes of them. */
static int do_symbol(const char *words)
{
	unsigned long address = (unsigned long)THIS_MODULE->init;
	char text[256];
	void *at;

	if (!str_has_prefix(words, "init") && kstrtoul(words, 16, &address))
		return -EINVAL;
	at = (void *)address;
	snprintf(text, sizeof(text), "%pS %ps", at, at);
	flyrec_log(fixed, FLYREC_INFO, "%pS %ps|%pS %ps|%s", at, at, at, at, text);
	return 0;
}

static int do_large(const char *words)
{
	char *text = kzalloc(SZ_8K, GFP_KERNEL);
	struct flyrec_reservation reservation;

	if (!text)
		return -ENOMEM;
	memset(text, 'a', SZ_8K - 1);
	flyrec_log(trace, FLYREC_INFO, "%s|%s|%d", text, "short", 7);
	flyrec_data(trace, FLYREC_INFO, text, FLYREC_MAX_DATA);
	flyrec_data(trace, FLYREC_INFO, text, SZ_8K);
	kfree(text);
	return flyrec_reserve(trace, FLYREC_INFO, FLYREC_MAX_DATA + 1, &reservation) ? -EIO : 0;
}

/* points N: an event from each of so many sites. */
static int do_points(const char *words)
{
	struct flyrec_site site = { .format = "a point of its own, number=%u", .file = __FILE__ };
	unsigned int count;
	int error = kstrtouint(words, 10, &count);

	for (site.line = 1; !error && site.line <= count; site.line++) {
		site.plan = 0;
		__flyrec_log(&site, trace, FLYREC_INFO, site.format, site.line);
	}
	return error;
}

/* A CPU has two rings, so the third write has no room. */
static int do_nest(const char *words)
{
	struct flyrec_reservation outer, inner;
	u8 *first = flyrec_reserve(trace, FLYREC_INFO, 1, &outer);
	u8 *second = flyrec_reserve(trace, FLYREC_INFO, 1, &inner);
	bool kept = flyrec_log(trace, FLYREC_INFO, "third");

	*second = 2;
	flyrec_commit(&inner);
	*first = 1;
	flyrec_commit(&outer);
	return kept ? -EIO : 0;
}

static int do_dti(const char *words)
{
	struct dti_info *info = dti_register("dti.made", 100, DTI_LEVEL_ERR);
	int wrong = !info || dti_register("dti.bad", 3, DTI_LEVEL_ERR);
	u16 *room;

	wrong |= __dti_printk(info, DTI_LEVEL_ERR, "kept") || !__dti_event(info, 4, "no", 2);
	dti_unregister(info);
	INIT_DTI_HANDLE(handle);
	dti_set_level(handle, DTI_LEVEL_NOTICE);
	dti_printk(handle, DTI_LEVEL_NOTICE, "printk %d\n", 1);
	dti_printk(handle, DTI_LEVEL_INFO, "left out");
	dti_event(handle, DTI_LEVEL_ERR, "\x01\x02", 2);
	preempt_disable();
	room = dti_reserve(handle, DTI_LEVEL_ERR, sizeof(*room));
	*room = 0x0403;
	preempt_enable();
	dti_assert(handle, wrong);
	CLEANUP_DTI_HANDLE(handle);
	return wrong ? -EIO : 0;
}

/* The storm. All of an event follows from its CPU, its context and its number. */

struct stormer {
	struct work_struct work;
	struct hrtimer timer;
	struct tasklet_struct tasklet;
	unsigned int numbers[CONTEXTS];
};

static DEFINE_PER_CPU(struct stormer, stormers);
static unsigned int storm_events;
static unsigned long written;
module_param(written, ulong, 0400);

static void send_nmi(unsigned int cpu)
{
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
}

/* So that some NMIs are sure to come in the middle of a write. */
static void wait_for_nmi(struct stormer *stormer)
{
	unsigned int before = READ_ONCE(stormer->numbers[3]);

	send_nmi(smp_processor_id());
	while (READ_ONCE(stormer->numbers[3]) == before)
		cpu_relax();
}

static void storm_event(void)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
	struct stormer *stormer = raw_cpu_ptr(&stormers);
	u32 cpu = raw_smp_processor_id(), context = interrupt_context_level();
	u32 number = ++stormer->numbers[context], words[40], count = 3 + number % 37, *room, i;
	struct flyrec_reservation reservation;

	for (i = 0; i < count; i++)
		words[i] = i == 0 ? cpu : i == 1 ? context : number + i - 2;
	if (number % 4 == 0) {
		flyrec_log(trace, FLYREC_INFO, "%u %u %u %llu", cpu, context, number,
			   number * 0x100000001ULL);
	} else if (number % 4 == 1) {
		flyrec_log(trace, FLYREC_INFO, "%u %u %u %s", cpu, context, number,
			   letters + number % 26);
	} else if (number % 4 == 2) {
		flyrec_data(trace, FLYREC_INFO, words, count * sizeof(u32));
	} else {
		room = flyrec_reserve(trace, FLYREC_INFO, count * sizeof(u32), &reservation);
		if (!room)
			return;
		if (context < 3 && number % 256 == 3)
			wait_for_nmi(stormer);
		memcpy(room, words, count * sizeof(u32));
		flyrec_commit(&reservation);
	}
}

static int on_nmi(unsigned int type, struct pt_regs *registers)
{
	storm_event();
	return NMI_HANDLED;
}

static void on_tasklet(struct tasklet_struct *tasklet)
{
	storm_event();
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	storm_event();
	tasklet_schedule(&this_cpu_ptr(&stormers)->tasklet);
	send_nmi(cpumask_any_but(cpu_online_mask, smp_processor_id()));
	/* On a busy host the storm lasts longer, which must not give it more events. */
	if (this_cpu_ptr(&stormers)->numbers[2] > storm_events / 2 + 100)
		return HRTIMER_NORESTART;
	hrtimer_forward_now(timer, 300 * NSEC_PER_USEC);
	return HRTIMER_RESTART;
}

static void storm_on_cpu(struct work_struct *work)
{
	struct stormer *stormer = container_of(work, struct stormer, work);

	hrtimer_start(&stormer->timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
	while (stormer->numbers[0] < storm_events || READ_ONCE(stormer->numbers[1]) < 10) {
		storm_event();
		cond_resched();
	}
	hrtimer_cancel(&stormer->timer);
	tasklet_kill(&stormer->tasklet);
}

/* storm N: so many events of a task on each of two CPUs, with interrupts of all kinds. */
static int do_storm(const char *words)
{
	int error = kstrtouint(words, 10, &storm_events), cpu, context;

	error = error ?: register_nmi_handler(NMI_LOCAL, on_nmi, 0, "exerciser");
	if (error)
		return error;
	for_each_online_cpu(cpu) {
		struct stormer *stormer = per_cpu_ptr(&stormers, cpu);

		memset(stormer, 0, sizeof(*stormer));
		INIT_WORK(&stormer->work, storm_on_cpu);
		hrtimer_init(&stormer->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		stormer->timer.function = on_timer;
		tasklet_setup(&stormer->tasklet, on_tasklet);
	}
	for_each_online_cpu(cpu)
		queue_work_on(cpu, system_long_wq, &per_cpu_ptr(&stormers, cpu)->work);
	for_each_online_cpu(cpu)
		flush_work(&per_cpu_ptr(&stormers, cpu)->work);
	/* A CPU takes an NMI that is on its way before it answers this. */
	kick_all_cpus_sync();
	unregister_nmi_handler(NMI_LOCAL, "exerciser");
	written = 0;
	for_each_online_cpu(cpu)
		for (context = 0; context < CONTEXTS; context++)
			written += per_cpu_ptr(&stormers, cpu)->numbers[context];
	return 0;
}

static int obey(const char *line, const struct kernel_param *parameter)
{
	static const struct {
		const char *word;
		int (*run)(const char *words);
	} commands[] = {
		{ "register", do_register }, { "unregister", do_unregister },
		{ "level", do_level }, { "levels", do_levels }, { "count", do_count },
		{ "assert", do_assert }, { "freeze", do_freeze }, { "oops", do_oops },
		{ "formats", do_formats }, { "large", do_large }, { "nest", do_nest },
		{ "dti", do_dti }, { "storm", do_storm }, { "points", do_points },
		{ "symbol", do_symbol }, { "assert_locked", do_assert_locked },
		{ "stamp", do_stamp },
	};
	size_t length = strcspn(line, "\n "), i;

	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (strlen(commands[i].word) == length && !strncmp(line, commands[i].word, length))
			return commands[i].run(skip_spaces(line + length));
	return -ENOENT;
}

static const struct kernel_param_ops obey_ops = { .set = obey };
module_param_cb(do, &obey_ops, NULL, 0200);

static int __init exerciser_init(void)
{
	flyrec_log(fixed, FLYREC_NOTICE, "loaded");
	return 0;
}
module_init(exerciser_init);

static void __exit exerciser_exit(void)
{
	flyrec_unregister(trace);
	flyrec_log(fixed, FLYREC_NOTICE, "unloaded from %ps", exerciser_exit);
}
module_exit(exerciser_exit);

MODULE_DESCRIPTION("A test of flyrec");
MODULE_LICENSE("Dual MIT/GPL");
