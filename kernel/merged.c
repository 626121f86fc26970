// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The files that give what rings held when they were opened, in time order: "merged" has all of a
 * trace's as text, and traceN has one CPU's as the records of IBM's Driver Tracing Infrastructure.
 */
#include <linux/math64.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "internal.h"

#define BYTES_IN_A_ROW 32

struct dti_header {
	u16 len;	/* with this header */
	u64 time;
} __packed;

struct source {
	struct ring_reader reader;
	struct page copy;
	struct page_cursor cursor;
	struct record record;	/* the next to be shown, if it has a payload */
	u64 lost;		/* events lost before that record */
	unsigned int cpu;
};

struct merger {
	struct flyrec_state *state;
	u64 opened_at;
	struct kernel_log_clock log_clock;
	loff_t position;	/* of the earliest source's record */
	char text[PAGE_BYTES], string[PAGE_BYTES];
	unsigned int count;
	struct source sources[];
};

static void advance(const struct merger *merger, struct source *source)
{
	source->lost = 0;
	while (!page_cursor_next(&source->cursor, &source->record)) {
		bool has_more = ring_read(&source->reader, RING_EVERYTHING, &source->copy);

		/* Clear the magic, so that a dump does not take the copy for a ring's page. */
		WRITE_ONCE(source->copy.trailer.magic, 0);
		if (!has_more) {
			source->record.payload = NULL;
			return;
		}
		page_cursor_start(&source->cursor, &source->copy);
		source->lost += page_lost(&source->copy);
	}
	/* Stop at the time of opening, or a fast writer would keep the reader here for ever. */
	if (source->record.time > merger->opened_at)
		source->record.payload = NULL;
}

static struct source *earliest(struct merger *merger)
{
	struct source *source, *first = NULL;

	for (source = merger->sources; source < merger->sources + merger->count; source++)
		if (source->record.payload && (!first || source->record.time < first->record.time))
			first = source;
	return first;
}

/* Loads a field, and moves past it. */
static u64 take(const u8 **field, size_t size)
{
	u64 value = 0;

	memcpy(&value, *field, size);
	*field += size;
	return value;
}

static void show_data(struct seq_file *out, const u8 *payload)
{
	const u8 *field = payload + sizeof(struct common_fields);
	u64 size = take(&field, sizeof(u64));
	unsigned int kept = take(&field, sizeof(u32)) >> 16, at;

	seq_printf(out, "%llu byte%s%s", size, size == 1 ? "" : "s", size ? ":" : "");
	for (at = 0; at < kept; at += BYTES_IN_A_ROW)
		seq_printf(out, " %*ph", (int)min_t(unsigned int, kept - at, BYTES_IN_A_ROW),
			   field + at);
	if (kept < size)
		seq_puts(out, kept ? " [truncated]" : " (null)");
}

static size_t size_of_numbers(const char *format)
{
	struct flyrec_conversion conversion;
	size_t words = 0;

	for (; flyrec_next_conversion(format, &conversion); format = conversion.end)
		words += conversion.stars + (conversion.value == FLYREC_INT) +
			 2 * (conversion.value == FLYREC_LONG);
	return words * sizeof(u32);
}

static void show_message(struct seq_file *out, struct merger *merger, const char *format,
			 const u8 *payload)
{
	const u8 *number = payload + sizeof(struct common_fields);
	const u8 *location = number + size_of_numbers(format);
	struct flyrec_conversion conversion;

	for (; flyrec_next_conversion(format, &conversion); format = conversion.end) {
		bool is_cut = false;
		int stars[2] = {};
		unsigned int i;
		u64 value = 0;

		for (i = 0; i < conversion.stars; i++)
			stars[i] = clamp((int)take(&number, sizeof(int)), -PAGE_BYTES, PAGE_BYTES);
		if (conversion.value == FLYREC_STRING) {
			u32 where = take(&location, sizeof(u32)), size = where >> 16;

			memcpy(merger->string, payload + (u16)where, size);
			merger->string[size] = '\0';
			is_cut = size && merger->string[size - 1];
			value = (unsigned long)merger->string;
		} else if (conversion.value != FLYREC_NO_VALUE) {
			value = take(&number, conversion.value == FLYREC_LONG ? 8 : 4);
		}
		flyrec_convert(merger->text, sizeof(merger->text), &conversion, stars, value);
		seq_write(out, format, conversion.start - format);
		seq_printf(out, "%s%s", merger->text, is_cut ? "[truncated]" : "");
	}
	seq_puts(out, format);
}

static int merged_show(struct seq_file *out, void *item)
{
	const struct source *source = item;
	const struct common_fields *common = (const void *)source->record.payload;
	const struct kernel_point *point = flyrec_point(common->type);
	struct merger *merger = out->private;
	s64 time = kernel_log_time(&merger->log_clock, source->record.time);
	u32 nanoseconds;
	u64 seconds = div_u64_rem(abs(time), NSEC_PER_SEC, &nanoseconds);

	if (source->lost)
		seq_printf(out, "--- cpu %u: %llu events were lost ---\n", source->cpu,
			   source->lost);
	if (!record_is_event(&source->record))
		return 0;
	seq_printf(out, time < 0 ? "[   -%llu" : "[%5llu", seconds);
	seq_printf(out, ".%06lu] cpu %u %s %d <%u> ", nanoseconds / NSEC_PER_USEC, source->cpu,
		   kernel_context_name(common->flags), common->tid, common->preempt_count);
	if (point->kind == KERNEL_POINT_DATA)
		show_data(out, source->record.payload);
	else
		show_message(out, merger, point->text + strlen(point->text) + 1,
			     source->record.payload);
	if (point->kind == KERNEL_POINT_ASSERTION && point->line)
		seq_printf(out, " (%s:%u)", point->text, point->line);
	if (seq_has_overflowed(out) || out->buf[out->count - 1] != '\n')
		seq_putc(out, '\n');
	return 0;
}

static int dti_show(struct seq_file *out, void *item)
{
	const struct record *record = &((const struct source *)item)->record;
	const struct common_fields *common = (const void *)record->payload;
	const struct kernel_point *point = flyrec_point(common->type);
	const u8 *field = record->payload + sizeof(*common) + sizeof(u64);
	struct merger *merger = out->private;
	s64 time = kernel_log_time(&merger->log_clock, record->time);
	struct dti_header header = { .time = max(time, 0LL) };
	size_t start = out->count;

	if (!record_is_event(record))
		return 0;
	seq_write(out, &header, sizeof(header));
	if (point->kind == KERNEL_POINT_DATA) {
		size_t kept = take(&field, sizeof(u32)) >> 16;

		seq_write(out, field, kept);
	} else {
		show_message(out, merger, point->text + strlen(point->text) + 1, record->payload);
	}
	/* seq_read() then asks for the record again, with more room. */
	if (seq_has_overflowed(out))
		return 0;
	header.len = min_t(size_t, out->count - start, U16_MAX);
	out->count = start + header.len;
	memcpy(out->buf + start, &header, sizeof(header));
	return 0;
}

static void *merged_start(struct seq_file *out, loff_t *position)
{
	struct merger *merger = out->private;

	/* The rings cannot be wound back. */
	return *position == merger->position ? earliest(merger) : ERR_PTR(-ESPIPE);
}

static void *merged_next(struct seq_file *out, void *item, loff_t *position)
{
	struct merger *merger = out->private;

	advance(merger, item);
	merger->position = ++*position;
	return earliest(merger);
}

static void merged_stop(struct seq_file *out, void *item)
{
}

static const struct seq_operations merged_operations = {
	.start = merged_start,
	.next = merged_next,
	.stop = merged_stop,
	.show = merged_show,
};

static const struct seq_operations dti_operations = {
	.start = merged_start,
	.next = merged_next,
	.stop = merged_stop,
	.show = dti_show,
};

static int open_cpus(struct inode *inode, struct file *file,
		     const struct seq_operations *operations, unsigned int first_cpu,
		     unsigned int cpus)
{
	const struct flyrec_state *state = inode->i_private;
	unsigned int first = first_cpu * KERNEL_RINGS_PER_CPU, rings = cpus * KERNEL_RINGS_PER_CPU;
	struct merger *merger = vzalloc(struct_size(merger, sources, rings));
	int error = merger ? seq_open(file, operations) : -ENOMEM;
	unsigned int number;

	if (error) {
		vfree(merger);
		return error;
	}
	((struct seq_file *)file->private_data)->private = merger;
	merger->state = flyrec_state_get(inode);
	merger->opened_at = flyrec_clock();
	mutex_lock(&flyrec_load_lock);
	merger->log_clock = flyrec_load->log_clock;
	mutex_unlock(&flyrec_load_lock);
	for (number = first; number < first + rings; number++) {
		struct flyrec_ring *ring = flyrec_ring_of(state, number);
		struct source *source = &merger->sources[merger->count];

		if (!ring)
			continue;
		merger->count++;
		source->cpu = number / KERNEL_RINGS_PER_CPU;
		ring_reader_start(&source->reader, &ring->shared, &ring->pool);
		advance(merger, source);
	}
	return nonseekable_open(inode, file);
}

static int merged_open(struct inode *inode, struct file *file)
{
	const struct flyrec_state *state = inode->i_private;

	return open_cpus(inode, file, &merged_operations, 0, READ_ONCE(state->label->cpus));
}

static int dti_open(struct inode *inode, struct file *file)
{
	unsigned int cpu;

	return flyrec_cpu_of_file(file, &cpu) ?: open_cpus(inode, file, &dti_operations, cpu, 1);
}

static int merged_release(struct inode *inode, struct file *file)
{
	struct merger *merger = ((struct seq_file *)file->private_data)->private;

	flyrec_state_put(merger->state);
	vfree(merger);
	return seq_release(inode, file);
}

const struct file_operations flyrec_merged_operations = {
	.owner = THIS_MODULE,
	.open = merged_open,
	.read = seq_read,
	.release = merged_release,
};

const struct file_operations flyrec_dti_operations = {
	.owner = THIS_MODULE,
	.open = dti_open,
	.read = seq_read,
	.release = merged_release,
};
