// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The files that export copies of pages: dataN, pages and formats. Readers never block writers. */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

/* How far a reader of "pages" has come in a ring. */
struct place {
	u64 sequence;
	u32 length;	/* of that page, when it was last exported */
};

enum {
	STEP_LOAD,
	STEP_TRACE,
	STEP_TASKS,
	STEP_FORMATS = STEP_TASKS + FLYREC_TASK_PAGES,
};

struct exporter {
	struct flyrec_state *state;
	bool (*next_page)(struct exporter *exporter);
	struct mutex lock;		/* for all that follows */
	struct page *copy;
	unsigned int left;		/* of its bytes, to be read */
	unsigned int cpu;		/* of dataN */

	/* A sweep exports the rings, and then the label, task and format pages. */
	unsigned int ring, step;
	u64 last_sequence;		/* of that ring in this sweep; 0 before it is entered */
	unsigned int tasks, formats;	/* the generations that were given out */
	bool owes_end;
	struct place places[];
};

/* The sequence of the page being written; 0 if there is none, or it is just being recycled. */
static u64 newest_sequence(const struct flyrec_ring *ring)
{
	const struct page *newest = &ring->pool.pages[READ_ONCE(ring->shared.page)];

	/* Pairs with the release in ring_turn(). */
	return smp_load_acquire(&newest->trailer.sequence);
}

/* Copies the oldest page from @sequence to @last that is still there, and moves @sequence to it. */
static bool copy_oldest(const struct flyrec_ring *ring, u64 *sequence, u64 last, struct page *copy)
{
	u32 count = ring->pool.count;

	if (last >= count)
		*sequence = max(*sequence, last - count + 1);
	for (; *sequence <= last; ++*sequence) {
		bool is_whole = ring_copy_page(&ring->pool.pages[*sequence % count], copy);

		WRITE_ONCE(copy->trailer.magic, KERNEL_COPY_MAGIC);
		if (is_whole && copy->trailer.sequence == *sequence) {
			page_seal(copy, copy->commit, 0);
			return true;
		}
	}
	return false;
}

static unsigned int events_in(const struct page *copy)
{
	struct page_cursor cursor;
	unsigned int events = 0;
	struct record record;

	for (page_cursor_start(&cursor, copy); page_cursor_next(&cursor, &record);)
		events += record_is_event(&record);
	return events;
}

void flyrec_count(struct flyrec_ring *ring, struct flyrec_counts *counts, struct page *copy)
{
	u64 last = newest_sequence(ring), written = ring->events_read, unread = 0, sequence;

	for (sequence = ring->unread; copy_oldest(ring, &sequence, last, copy); sequence++) {
		unsigned int events = events_in(copy);

		written = copy->trailer.first_event + events;
		unread += events;
		cond_resched();
	}
	/* No page is left only if the writer has wrapped around meanwhile. */
	if (!unread)
		written = max(written, READ_ONCE(ring->writer.offered));
	counts->written += written;
	counts->read += ring->events_read;
	counts->unread += unread;
	counts->lost += written - ring->events_read - unread;
}

static bool consume(struct flyrec_ring *ring, u32 sub_buffer_pages, struct page *copy)
{
	u64 newest = newest_sequence(ring);

	if (!newest ||
	    !copy_oldest(ring, &ring->unread, rounddown(newest - 1, sub_buffer_pages), copy))
		return false;
	ring->unread++;
	ring->events_read += events_in(copy);
	return true;
}

static bool next_of_data(struct exporter *exporter)
{
	struct flyrec_state *state = exporter->state;
	struct flyrec_ring *rings = flyrec_ring_of(state, exporter->cpu * KERNEL_RINGS_PER_CPU);
	bool found;

	mutex_lock(&state->read_lock);
	/* The second ring is small, so its sub-buffers are single pages. */
	found = rings && (consume(&rings[1], 1, exporter->copy) ||
			  consume(&rings[0], state->label->sub_buffer_pages, exporter->copy));
	mutex_unlock(&state->read_lock);
	return found;
}

/* The page that is being written is given out again whenever it has grown. */
static bool next_of_ring(struct exporter *exporter, const struct flyrec_ring *ring)
{
	struct place *place = &exporter->places[exporter->ring];
	struct page *copy = exporter->copy;
	u64 sequence = max(place->sequence, 1ULL);

	if (!exporter->last_sequence)
		exporter->last_sequence = newest_sequence(ring);
	else
		sequence++;
	for (; copy_oldest(ring, &sequence, exporter->last_sequence, copy); sequence++) {
		if (sequence == place->sequence && copy->commit == place->length)
			continue;
		*place = (struct place){ sequence, copy->commit };
		return true;
	}
	return false;
}

static bool next_of_events(struct exporter *exporter)
{
	for (; exporter->ring < flyrec_ring_count(); exporter->ring++) {
		const struct flyrec_ring *ring = flyrec_ring_of(exporter->state, exporter->ring);

		if (ring && next_of_ring(exporter, ring))
			return true;
		exporter->last_sequence = 0;
	}
	return false;
}

static bool is_new(unsigned int *known, unsigned int generation)
{
	bool differs = *known != generation;

	*known = generation;
	return differs;
}

/* NULL at the end of the sweep. Tasks and formats are left out unless there are new ones. */
static const struct page *next_description(struct exporter *exporter)
{
	unsigned int step = exporter->step++;

	if (step == STEP_LOAD) {
		flyrec_load_refresh();
		return &flyrec_load_page;
	}
	if (step == STEP_TRACE)
		return exporter->state->label_page;
	if (step == STEP_TASKS && !is_new(&exporter->tasks, flyrec_tasks_generation())) {
		step = STEP_FORMATS;
		exporter->step = step + 1;
	}
	if (step < STEP_FORMATS)
		return &flyrec_task_pages[step - STEP_TASKS];
	if (step == STEP_FORMATS && !is_new(&exporter->formats, flyrec_points_generation()))
		return NULL;
	return flyrec_points_page(step - STEP_FORMATS);
}

static bool next_of_formats(struct exporter *exporter)
{
	const struct page *description = next_description(exporter);

	if (!description) {
		exporter->ring = 0;
		exporter->step = 0;
		return false;
	}
	mutex_lock(&flyrec_load_lock);
	*exporter->copy = *description;
	mutex_unlock(&flyrec_load_lock);
	exporter->copy->trailer.magic = KERNEL_COPY_MAGIC;
	return true;
}

/* The formats come after the events, so that they include every exported event's format. */
static bool next_of_pages(struct exporter *exporter)
{
	return next_of_events(exporter) || next_of_formats(exporter);
}

static ssize_t copy_out(struct exporter *exporter, char __user *buffer, size_t size)
{
	size_t done = 0, part;

	if (exporter->owes_end) {
		exporter->owes_end = false;
		return 0;
	}
	for (; done < size; done += part) {
		if (!exporter->left) {
			if (!exporter->next_page(exporter)) {
				exporter->owes_end = done;
				break;
			}
			exporter->left = PAGE_BYTES;
		}
		part = min_t(size_t, size - done, exporter->left);
		if (copy_to_user(buffer + done, (u8 *)(exporter->copy + 1) - exporter->left, part))
			return done ?: -EFAULT;
		exporter->left -= part;
		cond_resched();
	}
	return done;
}

/* The end of the file is the end of what there is now; a later read goes on from there. */
static ssize_t export_read(struct file *file, char __user *buffer, size_t size, loff_t *offset)
{
	struct exporter *exporter = file->private_data;
	ssize_t result = mutex_lock_interruptible(&exporter->lock);

	if (result)
		return result;
	result = copy_out(exporter, buffer, size);
	mutex_unlock(&exporter->lock);
	return result;
}

static int export_open(struct inode *inode, struct file *file,
		       bool (*next_page)(struct exporter *exporter), unsigned int cpu)
{
	struct exporter *exporter = kvzalloc(struct_size(exporter, places, flyrec_ring_count()),
					     GFP_KERNEL);
	struct page *copy = kzalloc(PAGE_BYTES, GFP_KERNEL);

	if (!exporter || !copy) {
		kvfree(exporter);
		kfree(copy);
		return -ENOMEM;
	}
	exporter->state = flyrec_state_get(inode);
	exporter->next_page = next_page;
	exporter->copy = copy;
	exporter->cpu = cpu;
	mutex_init(&exporter->lock);
	file->private_data = exporter;
	return stream_open(inode, file);
}

static int export_release(struct inode *inode, struct file *file)
{
	struct exporter *exporter = file->private_data;

	flyrec_state_put(exporter->state);
	kfree(exporter->copy);
	kvfree(exporter);
	return 0;
}

static int data_open(struct inode *inode, struct file *file)
{
	unsigned int cpu;

	return flyrec_cpu_of_file(file, &cpu) ?: export_open(inode, file, next_of_data, cpu);
}

static int pages_open(struct inode *inode, struct file *file)
{
	return export_open(inode, file, next_of_pages, 0);
}

static int formats_open(struct inode *inode, struct file *file)
{
	return export_open(inode, file, next_of_formats, 0);
}

#define EXPORT_OPERATIONS(_open) \
	{ .owner = THIS_MODULE, .open = _open, .read = export_read, .release = export_release }

const struct file_operations flyrec_data_operations = EXPORT_OPERATIONS(data_open);
const struct file_operations flyrec_pages_operations = EXPORT_OPERATIONS(pages_open);
const struct file_operations flyrec_formats_operations = EXPORT_OPERATIONS(formats_open);
