/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the parts of flyrec.ko share. Include it after the kernel's headers. */
#ifndef FLYREC_INTERNAL_H
#define FLYREC_INTERNAL_H

#include <linux/flyrec.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <asm/local.h>

#include "rings.h"

#define FLYREC_SYMBOL_BITS 5

/* A cached result of %pS or %ps. */
struct flyrec_symbol {
	unsigned long address;
	unsigned int modules_gone;	/* the count of unloaded modules when it was cached */
	char letter;
	u8 length;
	char name[82];
};

struct flyrec_ring {
	struct ring_writer writer;
	struct ring shared;
	struct page_pool pool;
	struct page_owner owner;
	/* A message with strings is put together here, since its size is not known before. */
	u8 scratch[RECORD_PAYLOAD_MAX] __aligned(8);
	struct flyrec_symbol symbols[1 << FLYREC_SYMBOL_BITS];

	/* How far the file dataN has been read; under the state's read_lock. */
	u64 unread;		/* the sequence of the next page */
	u64 events_read;
};

struct flyrec_cpu {
	unsigned int depth;	/* of the writes in progress */
	local_t drops;		/* nested events dropped, not yet counted in the first ring */
	struct kernel_trace_label *label;
	struct flyrec_ring rings[KERNEL_RINGS_PER_CPU];
};

/* A registered trace. Open files keep it, and its pages, after it has been unregistered. */
struct flyrec_state {
	struct flyrec_cpu **cpus;	/* NULL for one that has not been online */
	struct flyrec_trace *handle;	/* NULL once it is KERNEL_TRACE_LEFT */
	const struct module *loading;	/* its module, while that one's init is running */
	bool is_doomed;			/* "destroy" has been written to its level */
	struct page *label_page;
	struct kernel_trace_label *label;
	u32 number;
	struct kref references;
	struct list_head link;
	struct hlist_node hotplug;
	struct dentry *folder;
	struct mutex read_lock;		/* for the readers of dataN */
};

/* load.c: the page that describes this load of the module */

extern struct page flyrec_load_page;
extern struct mutex flyrec_load_lock;	/* for its log_clock and folders_made */
#define flyrec_load ((struct kernel_load_label *)flyrec_load_page.data)

void flyrec_load_start(u64 id);
void flyrec_load_refresh(void);
void flyrec_load_erase(void);

/* @name is the trace's, and @trace its number; or "" and 0. */
struct page_trailer flyrec_trailer(enum kernel_page_kind kind, u32 ring, u32 trace,
				   const char *name);

/* log_clock.c: how the clock of the kernel's log relates to that of the events */

void flyrec_log_clock_start(void);
void flyrec_log_clock_stop(void);

/* The events' time that will be shown as the time of a line printed now. For any context. */
u64 flyrec_log_clock_now(void);

/* failures.c: assertions, oopses and panics */

extern struct notifier_block flyrec_die_notifier, flyrec_panic_notifier;

void flyrec_failures_stop(void);

/* early.c: logging before there is memory to allocate, or a clock */

#ifdef CONFIG_FLYREC_EARLY
u64 flyrec_clock(void);
u64 flyrec_early_cycles(void);

/*
 * The state that static traces share until they have rings; NULL once that phase is over. Each
 * event there is followed by the address of its trace.
 */
struct flyrec_state *flyrec_early_state(void);
void flyrec_early_start_clock(void);

/* With interrupts off: copies the events that the state's handle has had so far. */
void flyrec_early_replay(struct flyrec_state *state);
void flyrec_early_end(void);
#else
/* User space has this clock too, and it is safe in an NMI. */
#define flyrec_clock() ktime_get_raw_fast_ns()

static inline u64 flyrec_early_cycles(void) { return 0; }
static inline struct flyrec_state *flyrec_early_state(void) { return NULL; }
static inline void flyrec_early_start_clock(void) {}
static inline void flyrec_early_replay(struct flyrec_state *state) {}
static inline void flyrec_early_end(void) {}
#endif

/* format.c: the syntax of printk's formats */

enum flyrec_value {
	FLYREC_NO_VALUE,	/* %% */
	FLYREC_INT,
	FLYREC_LONG,
	FLYREC_STRING,
	FLYREC_POINTER,		/* formatted at once, and stored as a string */
	FLYREC_UNKNOWN,
};

#define FLYREC_MAX_CONVERSION 31

struct flyrec_conversion {
	const char *start, *end;
	enum flyrec_value value;
	unsigned int stars;	/* ints that come before the value */
	bool precision_is_star;
	int precision;		/* otherwise; negative for none */
};

const char *flyrec_skip_level(const char *format);

/* Finds the next conversion from @text on. */
bool flyrec_next_conversion(const char *text, struct flyrec_conversion *conversion);

/* snprintf() of one conversion. */
int flyrec_convert(char *out, size_t size, const struct flyrec_conversion *conversion,
		   const int *stars, u64 value);

/* points.c: the formats, in pages of their own */

/* How a site's events are laid out. A site holds it in one word, so it needs no barrier. */
union flyrec_plan {
	struct {
		u16 point;
		u8 fixed_size;	/* of the numbers */
		u8 strings;
		/* From the lowest up, whether each number has 64 bits; then a 1. */
		u32 widths;
	};
	u64 word;
};

#define FLYREC_MAX_ARGUMENTS 30
#define FLYREC_FORMAT_AT_ONCE 0	/* for widths: the point's format is "%s" */

void flyrec_points_start(void);
void flyrec_points_erase(void);

/* Stores the site's point if it is new. If the store is full, a generic "%s" point is used. */
union flyrec_plan flyrec_make_plan(struct flyrec_site *site, enum kernel_point_kind kind);

/* @id must be from an event. */
const struct kernel_point *flyrec_point(u16 id);

/* Counts stored points. After reading it, the caller can see all that it counts. */
unsigned int flyrec_points_generation(void);

/* NULL past the last that is in use. */
const struct page *flyrec_points_page(unsigned int index);

/* symbols.c: names that have been looked up */

/* snprintf() of %pS or %ps, for the writer that holds the ring with the @cache. */
int flyrec_convert_symbol(char *out, size_t size, struct flyrec_symbol *cache, char letter,
			  unsigned long address);

void flyrec_symbols_add(const struct module *module);

/* Forgets the text of a module; NULL stands for all modules. */
void flyrec_symbols_remove(const struct module *module);

/* tasks.c: the names of tasks */

#define FLYREC_TASK_PAGES 8

extern struct page flyrec_task_pages[FLYREC_TASK_PAGES];

void flyrec_tasks_start(void);
void flyrec_tasks_store(struct kernel_task *slot);

/* Like flyrec_points_generation(). */
unsigned int flyrec_tasks_generation(void);

static __always_inline void flyrec_note_task(void)
{
	unsigned int tid = current->pid;
	struct page *names = &flyrec_task_pages[tid / KERNEL_TASKS_PER_PAGE % FLYREC_TASK_PAGES];
	struct kernel_task *slot = (struct kernel_task *)names->data + tid % KERNEL_TASKS_PER_PAGE;
	u64 name[2];

	__builtin_memcpy(name, current->comm, sizeof(name));
	if (tid && (slot->tid != tid || slot->name[0] != name[0] || slot->name[1] != name[1]))
		flyrec_tasks_store(slot);
}

/* trace.c: registration, levels and freezing */

/* @pages are zeroed: kernel_cpu_pages() of the sub-buffers' pages. */
void flyrec_cpu_init(struct flyrec_cpu *cpu, unsigned int number, struct flyrec_state *state,
		     struct page *pages);
void flyrec_state_describe(struct flyrec_state *state, const struct flyrec_trace *wish);

int flyrec_traces_start(void);
void flyrec_traces_stop(void);
void flyrec_traces_show(void);

/* For a handle with its name, sizes and level filled in. @owner is NULL for built-in code. */
int flyrec_attach(struct flyrec_trace *trace, const struct module *owner);
void flyrec_detach(struct flyrec_trace *trace);

/* Does nothing if that has been called for the module before. */
void flyrec_traces_end_init(const struct module *module, bool has_failed);

/* Under the lock: gives up a state that has neither a handle nor files, and is in no list. */
void flyrec_erase(struct flyrec_state *state);
void flyrec_state_put(struct flyrec_state *state);

/* Returns false if it was frozen already. */
bool flyrec_freeze_for(struct flyrec_trace *trace, enum kernel_trace_state cause);

/* The traces that have a handle. Changed under the lock; an oops walks it under RCU. */
extern struct list_head flyrec_traces;
extern struct mutex flyrec_traces_lock;

int flyrec_parse_level(const char *text, int *level);

/* A CPU's rings, for a reader. */
static inline struct flyrec_ring *flyrec_ring_of(const struct flyrec_state *state,
						 unsigned int number)
{
	/* Pairs with the release in add_cpu(). */
	struct flyrec_cpu *cpu = smp_load_acquire(&state->cpus[number / KERNEL_RINGS_PER_CPU]);

	return cpu ? &cpu->rings[number % KERNEL_RINGS_PER_CPU] : NULL;
}

#define flyrec_ring_count() (nr_cpu_ids * KERNEL_RINGS_PER_CPU)

/* remains.c: what failed inits have left. All but the last two need flyrec_traces_lock. */

/* Like flyrec_erase(), but keeps the history if its module's init may yet fail. */
void flyrec_retire(struct flyrec_state *state);
void flyrec_remains_end_init(const struct module *module, bool has_failed);

/* Renames what has the @name to NAME.old. */
void flyrec_remains_yield_name(const char *name);

/* Does nothing if the state has gone already. */
void flyrec_remains_destroy(struct flyrec_state *state);
void flyrec_remains_stop(void);

/* write.c */

/* Reserves a record, and overwrites the oldest page if need be. */
static __always_inline void *flyrec_ring_reserve(struct flyrec_ring *ring, u64 time, u32 size)
{
	void *payload = ring_reserve(&ring->writer, time, size);

	if (likely(payload))
		return payload;
	ring_turn(&ring->writer, time, &ring->owner);
	return ring_reserve(&ring->writer, time, size);
}

/* Adds a marker record. Without one, no page would show a loss at the end of a ring. */
void flyrec_ring_mark_loss(struct flyrec_ring *ring);

void flyrec_write_assertion(struct flyrec_site *site, struct flyrec_trace *trace, ...);

/* Writes at @time, whatever the level. Unless it @may_overwrite, it does so only if there is room. */
void flyrec_write_crash(struct flyrec_site *site, struct flyrec_trace *trace, u64 time,
			bool may_overwrite, va_list *arguments);

/* files.c, export.c and merged.c: debugfs */

void flyrec_files_start(void);
void flyrec_files_stop(void);

/* Does nothing before flyrec_files_start(). */
void flyrec_files_add(struct flyrec_state *state);
void flyrec_files_remove(struct flyrec_state *state);

/* The state of a file that is being opened. The caller gets a reference. */
struct flyrec_state *flyrec_state_get(struct inode *inode);

/* The N in the name of a file that is being opened, such as dataN. */
int flyrec_cpu_of_file(const struct file *file, unsigned int *cpu);

struct flyrec_counts {
	u64 written, read, unread, lost;
};

/* Adds one ring's counts. The caller holds the state's read_lock; @copy is a scratch page. */
void flyrec_count(struct flyrec_ring *ring, struct flyrec_counts *counts, struct page *copy);

extern const struct file_operations flyrec_data_operations, flyrec_pages_operations,
	flyrec_formats_operations, flyrec_merged_operations, flyrec_dti_operations;

#endif
