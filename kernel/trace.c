// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The life of a trace: its memory, its level, and freezing. */
#define pr_fmt(fmt) "flyrec: " fmt

#include <linux/cpuhotplug.h>
#include <linux/ctype.h>
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "internal.h"

#define MAX_RING_BYTES SZ_1G

LIST_HEAD(flyrec_traces);
DEFINE_MUTEX(flyrec_traces_lock);
static u32 last_number;
static int hotplug_state;	/* 0 until the module is ready */

static unsigned int main_pages(const struct kernel_trace_label *label)
{
	return label->sub_buffer_pages * label->sub_buffer_count;
}

void flyrec_cpu_init(struct flyrec_cpu *cpu, unsigned int number, struct flyrec_state *state,
		     struct page *pages)
{
	struct kernel_trace_label *label = state->label;
	unsigned int depth, count = main_pages(label);

	cpu->label = label;
	for (depth = 0; depth < KERNEL_RINGS_PER_CPU; depth++) {
		struct flyrec_ring *ring = &cpu->rings[depth];
		struct page_trailer trailer = flyrec_trailer(KERNEL_PAGE_EVENTS,
							     number * KERNEL_RINGS_PER_CPU + depth,
							     state->number, label->name);

		ring->pool = (struct page_pool){ pages, count };
		ring->owner = trailer.owner;
		ring->unread = 1;
		ring_create_whole(&ring->shared, &ring->pool, &trailer);
		ring_adopt(&ring->writer, &ring->shared, &ring->pool);
		label->pages += count;
		pages += count;
		count = kernel_nested_pages(count);
	}
	label->cpus = max(label->cpus, number + 1);
}

void flyrec_state_describe(struct flyrec_state *state, const struct flyrec_trace *wish)
{
	struct kernel_trace_label *label = (void *)state->label_page->data;

	strscpy_pad(label->name, wish->name, sizeof(label->name));
	label->sub_buffer_pages = wish->sub_buffer_size / PAGE_BYTES;
	label->sub_buffer_count = wish->sub_buffer_count;
	label->level = wish->level;
	label->state = wish->frozen_early;
	state->label = label;
	state->label_page->trailer = flyrec_trailer(KERNEL_PAGE_TRACE, 0, state->number,
						    label->name);
}

/* Called before the CPU runs. An offline CPU keeps its rings, so its history stays. */
static int add_cpu(unsigned int number, struct hlist_node *node)
{
	struct flyrec_state *state = hlist_entry(node, struct flyrec_state, hotplug);
	const gfp_t flags = GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
	struct flyrec_cpu *cpu;
	struct page *pages;

	if (state->cpus[number])
		return 0;
	cpu = kvmalloc_node(sizeof(*cpu), flags, cpu_to_node(number));
	pages = __vmalloc(kernel_cpu_pages(main_pages(state->label)) * sizeof(*pages), flags);
	if (!cpu || !pages) {
		kvfree(cpu);
		vfree(pages);
		return -ENOMEM;
	}
	flyrec_cpu_init(cpu, number, state, pages);
	/* Pairs with the acquire in flyrec_ring_of(). */
	smp_store_release(&state->cpus[number], cpu);
	return 0;
}

/* Memory is not cleared when it is freed, and a later dump must not show these pages. */
static void disown_pages(struct flyrec_state *state)
{
	unsigned int number, i;

	WRITE_ONCE(state->label_page->trailer.magic, 0);
	for (number = 0; number < flyrec_ring_count(); number++) {
		struct flyrec_ring *ring = flyrec_ring_of(state, number);

		for (i = 0; ring && i < ring->pool.count; i++)
			WRITE_ONCE(ring->pool.pages[i].trailer.magic, 0);
	}
}

static void free_state(struct kref *references)
{
	struct flyrec_state *state = container_of(references, struct flyrec_state, references);
	unsigned int number;

	for (number = 0; state->cpus && number < nr_cpu_ids; number++) {
		if (state->cpus[number])
			vfree(state->cpus[number]->rings[0].pool.pages);
		kvfree(state->cpus[number]);
	}
	vfree(state->label_page);
	kfree(state->cpus);
	kfree(state);
}

void flyrec_state_put(struct flyrec_state *state)
{
	kref_put(&state->references, free_state);
}

void flyrec_erase(struct flyrec_state *state)
{
	flyrec_load->traces--;
	WRITE_ONCE(state->label->state, KERNEL_TRACE_UNREGISTERED);
	disown_pages(state);
	flyrec_state_put(state);
}

static bool is_level(int level)
{
	return level >= FLYREC_OFF && level <= FLYREC_DEBUG;
}

static bool is_name(const char *name)
{
	size_t length = name ? strnlen(name, KERNEL_NAME_BYTES) : 0;

	if (!length || length == KERNEL_NAME_BYTES || *name == '.' || *name == '-')
		return false;
	for (; *name; name++)
		if (!isascii(*name) || (!isalnum(*name) && !strchr("_-.:+@", *name)))
			return false;
	return true;
}

static int refuse(const struct flyrec_trace *wish, int error, const char *reason)
{
	pr_notice("cannot register \"%.*s\": %s\n", KERNEL_NAME_BYTES, wish->name ?: "", reason);
	return error;
}

static int check(const struct flyrec_trace *wish)
{
	size_t size = wish->sub_buffer_size, count = wish->sub_buffer_count;
	struct flyrec_state *other;

	if (!is_name(wish->name))
		return refuse(wish, -EINVAL,
			      "a name is 1 to 63 letters, digits and _-.:+@, with no . or - first");
	if (!size || size % PAGE_BYTES)
		return refuse(wish, -EINVAL, "the size of a sub-buffer must be a multiple of 4096");
	if (count < 2)
		return refuse(wish, -EINVAL, "there must be at least 2 sub-buffers");
	if (size > MAX_RING_BYTES / count)
		return refuse(wish, -EINVAL, "a CPU's sub-buffers may take at most 1 GiB");
	if (!is_level(wish->level))
		return refuse(wish, -EINVAL, "a level is -1 to 7");
	if (size * count * num_online_cpus() > totalram_pages() * PAGE_SIZE / 2)
		return refuse(wish, -ENOMEM, "its rings would take over half of the memory");
	if (!hotplug_state)
		return refuse(wish, -EAGAIN, "flyrec has not started");
	list_for_each_entry(other, &flyrec_traces, link)
		if (!strcmp(other->label->name, wish->name))
			return refuse(wish, -EEXIST, "another trace has that name");
	return 0;
}

static struct flyrec_state *make_state(struct flyrec_trace *trace)
{
	struct flyrec_state *state = kzalloc(sizeof(*state), GFP_KERNEL);

	if (!state)
		return NULL;
	kref_init(&state->references);
	mutex_init(&state->read_lock);
	state->handle = trace;
	state->number = ++last_number;
	state->cpus = kcalloc(nr_cpu_ids, sizeof(*state->cpus), GFP_KERNEL);
	state->label_page = vzalloc(PAGE_BYTES);
	if (state->cpus && state->label_page) {
		flyrec_state_describe(state, trace);
		if (!cpuhp_state_add_instance(hotplug_state, &state->hotplug))
			return state;
		disown_pages(state);
	}
	flyrec_state_put(state);
	return NULL;
}

int flyrec_attach(struct flyrec_trace *trace, const struct module *owner)
{
	struct flyrec_state *state;
	unsigned long irq_flags;
	int error;

	mutex_lock(&flyrec_traces_lock);
	error = check(trace);
	state = error ? NULL : make_state(trace);
	if (!state) {
		WRITE_ONCE(trace->limit, 0);
		mutex_unlock(&flyrec_traces_lock);
		return error ?: refuse(trace, -ENOMEM, "there is no memory for its rings");
	}
#ifdef CONFIG_MODULES
	if (owner && READ_ONCE(owner->state) == MODULE_STATE_COMING)
		state->loading = owner;
#endif
	flyrec_remains_yield_name(state->label->name);
	local_irq_save(irq_flags);
	flyrec_early_replay(state);
	/* Pairs with the acquires in begin() and label_of(). */
	smp_store_release(&trace->state, state);
	local_irq_restore(irq_flags);

	list_add_tail_rcu(&state->link, &flyrec_traces);
	flyrec_load->traces++;
	flyrec_load_refresh();
	flyrec_files_add(state);
	mutex_unlock(&flyrec_traces_lock);
	return 0;
}

/* The rings stay, but nothing writes to them any more. */
static void part_from_handle(struct flyrec_state *state)
{
	struct flyrec_trace *trace = state->handle;

	/* This waits for any task that is setting the level through debugfs. */
	flyrec_files_remove(state);
	list_del_rcu(&state->link);
	WRITE_ONCE(trace->limit, 0);
	WRITE_ONCE(trace->state, NULL);
	synchronize_rcu();
	cpuhp_state_remove_instance_nocalls(hotplug_state, &state->hotplug);
	state->handle = NULL;
}

void flyrec_detach(struct flyrec_trace *trace)
{
	struct flyrec_state *state = trace->state;

	if (!state)
		return;
	mutex_lock(&flyrec_traces_lock);
	part_from_handle(state);
	flyrec_retire(state);
	mutex_unlock(&flyrec_traces_lock);
}

void flyrec_traces_end_init(const struct module *module, bool has_failed)
{
	struct flyrec_state *state, *next;

	mutex_lock(&flyrec_traces_lock);
	list_for_each_entry_safe(state, next, &flyrec_traces, link) {
		struct flyrec_trace *trace = state->handle;

		if (state->loading != module)
			continue;
		if (!has_failed) {
			state->loading = NULL;
			continue;
		}
		part_from_handle(state);
		flyrec_retire(state);
		/* Nobody is left to unregister one that is not static. */
		if (!trace->name)
			kfree(trace);
	}
	flyrec_remains_end_init(module, has_failed);
	mutex_unlock(&flyrec_traces_lock);
}

struct flyrec_trace *__flyrec_register(struct module *owner, const char *name,
				       size_t sub_buffer_size, unsigned int sub_buffer_count,
				       int level)
{
	struct flyrec_trace *trace = kmalloc(sizeof(*trace), GFP_KERNEL);
	int error;

	if (!trace)
		return ERR_PTR(-ENOMEM);
	*trace = (struct flyrec_trace){
		.limit = level + 1U,
		.name = name,
		.sub_buffer_size = sub_buffer_size,
		.sub_buffer_count = sub_buffer_count,
		.level = level,
	};
	error = flyrec_attach(trace, owner);
	if (error) {
		kfree(trace);
		return ERR_PTR(error);
	}
	/* The name was the caller's; and only a static trace keeps one. */
	trace->name = NULL;
	return trace;
}
EXPORT_SYMBOL_GPL(__flyrec_register);

void flyrec_unregister(struct flyrec_trace *trace)
{
	if (IS_ERR_OR_NULL(trace) || trace->name)
		return;
	flyrec_detach(trace);
	kfree(trace);
}
EXPORT_SYMBOL_GPL(flyrec_unregister);

/* With preemption off. NULL for a static trace that has no rings yet. */
static struct kernel_trace_label *label_of(struct flyrec_trace *trace)
{
	/* Pairs with the release in flyrec_attach(). */
	struct flyrec_state *state = smp_load_acquire(&trace->state);

	return state ? state->label : NULL;
}

int flyrec_set_level(struct flyrec_trace *trace, int level)
{
	struct kernel_trace_label *label;
	u32 *state;

	if (IS_ERR_OR_NULL(trace) || !is_level(level))
		return -EINVAL;
	preempt_disable();
	label = label_of(trace);
	state = label ? &label->state : &trace->frozen_early;
	WRITE_ONCE(*(label ? &label->level : &trace->level), level);
	WRITE_ONCE(*state, KERNEL_TRACE_RUNNING);
	WRITE_ONCE(trace->limit, level + 1);
	/* Pairs with the cmpxchg() in flyrec_freeze_for(): a freeze in between must hold. */
	smp_mb();
	if (READ_ONCE(*state) != KERNEL_TRACE_RUNNING)
		WRITE_ONCE(trace->limit, 0);
	preempt_enable();
	return 0;
}
EXPORT_SYMBOL_GPL(flyrec_set_level);

bool flyrec_freeze_for(struct flyrec_trace *trace, enum kernel_trace_state cause)
{
	struct kernel_trace_label *label;
	bool is_first;

	preempt_disable();
	label = label_of(trace);
	is_first = !cmpxchg(label ? &label->state : &trace->frozen_early, KERNEL_TRACE_RUNNING,
			    cause);
	WRITE_ONCE(trace->limit, 0);
	preempt_enable();
	return is_first;
}

void flyrec_freeze(struct flyrec_trace *trace)
{
	if (!IS_ERR_OR_NULL(trace))
		flyrec_freeze_for(trace, KERNEL_TRACE_FROZEN);
}
EXPORT_SYMBOL_GPL(flyrec_freeze);

int flyrec_parse_level(const char *text, int *level)
{
	static const char *const names[] = {
		"off", "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug",
	};
	int index = sysfs_match_string(names, text);

	*level = index + FLYREC_OFF;
	return index >= 0 || (!kstrtoint(text, 10, level) && is_level(*level)) ? 0 : -EINVAL;
}

int flyrec_traces_start(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "flyrec:prepare", add_cpu, NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

/* Creates the files of the traces that were registered before debugfs existed. */
void flyrec_traces_show(void)
{
	struct flyrec_state *state;

	mutex_lock(&flyrec_traces_lock);
	flyrec_files_start();
	list_for_each_entry(state, &flyrec_traces, link)
		flyrec_files_add(state);
	mutex_unlock(&flyrec_traces_lock);
}

/* No driver is left, so any trace is one that its driver forgot. */
void flyrec_traces_stop(void)
{
	struct flyrec_state *state, *next;

	list_for_each_entry_safe(state, next, &flyrec_traces, link) {
		pr_notice("\"%s\" was never unregistered\n", state->label->name);
		flyrec_unregister(state->handle);
	}
	flyrec_remains_stop();
	cpuhp_remove_multi_state(hotplug_state);
	flyrec_files_stop();
}
