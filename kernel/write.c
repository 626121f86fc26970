// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Writing events. A write runs with interrupts off, in a ring of its own CPU, so it needs neither a
 * lock nor an atomic instruction. An NMI that interrupts it takes the CPU's second ring. Interrupts
 * being off also makes it a reader for the synchronize_rcu() in part_from_handle().
 */
#include <linux/export.h>
#include <linux/irqflags.h>
#include <linux/kernel.h>
#include <linux/preempt.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/string.h>

#include "internal.h"

/* Room is left for the address that follows an early event. */
#define MAX_PAYLOAD (RECORD_PAYLOAD_MAX - sizeof(void *))
#define LEAST_STRING 16	/* that each string of a message gets, however long the others are */

struct data_fields {
	u64 size;
	u32 location;
	u8 bytes[];
} __packed;

static_assert(sizeof(struct common_fields) + sizeof(struct data_fields) + FLYREC_MAX_DATA <=
	      MAX_PAYLOAD);

/* A write in progress. */
struct write {
	struct flyrec_reservation held;
	struct flyrec_trace *early;	/* the trace, if it has no rings yet */
	union flyrec_plan plan;
	int level;
};

void flyrec_ring_mark_loss(struct flyrec_ring *ring)
{
	struct common_fields *mark = flyrec_ring_reserve(ring, ring->writer.time, sizeof(*mark));

	*mark = (struct common_fields){ .flags = RECORD_IS_PART };
	ring_publish(&ring->writer);
}

static noinline void count_drops(struct flyrec_cpu *cpu)
{
	struct flyrec_ring *ring = &cpu->rings[0];
	long drops = local_xchg(&cpu->drops, 0);

	atomic64_add(drops, (atomic64_t *)&cpu->label->dropped);
	while (drops--)
		ring_drop(&ring->writer, ring->writer.time);
	flyrec_ring_mark_loss(ring);
}

static __always_inline union flyrec_plan plan_of(struct flyrec_site *site,
						 enum kernel_point_kind kind)
{
	/* Pairs with the release in flyrec_make_plan(). */
	union flyrec_plan plan = { .word = smp_load_acquire(&site->plan) };

	return likely(plan.word) ? plan : flyrec_make_plan(site, kind);
}

/* Takes a ring. Unless it returns false, flyrec_commit() must follow. */
static __always_inline bool begin(struct write *write, struct flyrec_site *site,
				  struct flyrec_trace *trace, int level,
				  enum kernel_point_kind kind)
{
	struct flyrec_state *state;
	struct flyrec_cpu *cpu;
	unsigned int depth;

	local_irq_save(write->held.irq_flags);
	/* Pairs with the release in flyrec_attach(). */
	state = smp_load_acquire(&trace->state);
	write->early = NULL;
	if (IS_ENABLED(CONFIG_FLYREC_EARLY) && unlikely(!state)) {
		state = flyrec_early_state();
		write->early = trace;
		trace->early_events++;
	}
	cpu = likely(state) ? state->cpus[raw_smp_processor_id()] : NULL;
	if (unlikely(!cpu))
		goto refuse;
	/* A nested write restores the depth before it returns. */
	depth = READ_ONCE(cpu->depth);
	if (unlikely(depth >= KERNEL_RINGS_PER_CPU)) {
		local_inc(&cpu->drops);
		goto refuse;
	}
	WRITE_ONCE(cpu->depth, depth + 1);
	barrier();
	write->held.cpu = cpu;
	write->held.ring = &cpu->rings[depth];
	write->plan = plan_of(site, kind);
	write->level = level;
	flyrec_note_task();
	return true;

refuse:
	local_irq_restore(write->held.irq_flags);
	return false;
}

/* Returns room for @size bytes of fields. */
static __always_inline void *reserve_at(struct write *write, u64 time, size_t size)
{
	size_t whole = round_up(sizeof(struct common_fields) + size, 4);
	bool is_early = IS_ENABLED(CONFIG_FLYREC_EARLY) && write->early;
	struct common_fields *common;

	common = flyrec_ring_reserve(write->held.ring, time,
				     whole + (is_early ? sizeof(write->early) : 0));
	((u32 *)common)[whole / 4 - 1] = 0;
	*common = (struct common_fields){
		.type = write->plan.point,
		.flags = interrupt_context_level(),
		.preempt_count = write->level,
		.tid = current->pid,
	};
	if (is_early)
		memcpy((void *)common + whole, &write->early, sizeof(write->early));
	return common + 1;
}

static __always_inline void *reserve(struct write *write, size_t size)
{
	bool is_early = IS_ENABLED(CONFIG_FLYREC_EARLY) && write->early;

	return reserve_at(write, is_early ? flyrec_early_cycles() : flyrec_clock(), size);
}

static __always_inline void release(struct flyrec_reservation *held)
{
	struct flyrec_cpu *cpu = held->cpu;

	if (unlikely(local_read(&cpu->drops)) && held->ring == cpu->rings)
		count_drops(cpu);
	barrier();
	WRITE_ONCE(cpu->depth, cpu->depth - 1);
	local_irq_restore(held->irq_flags);
}

static __always_inline void commit(struct flyrec_reservation *held)
{
	ring_commit(&held->ring->writer);
	release(held);
}

static __always_inline u8 *put_number(u8 *next, bool is_long, va_list *arguments)
{
	u64 number = is_long ? va_arg(*arguments, u64) : va_arg(*arguments, u32);

	if (is_long) {
		__builtin_memcpy(next, &number, sizeof(u64));
		return next + sizeof(u64);
	}
	__builtin_memcpy(next, &number, sizeof(u32));
	return next + sizeof(u32);
}

/* These return the length that the whole would have, and store at most @room bytes with a NUL. */

static size_t put_string(char *out, size_t room, const char *string, int precision)
{
	size_t length, most = min_t(size_t, precision, room);

	/* The same placeholders as in printk(). */
	if (!string)
		string = "(null)";
	else if ((unsigned long)string < PAGE_SIZE || IS_ERR(string))
		string = "(efault)";
	/* strscpy() returns a negative error if the string does not fit. */
	if (precision < 0)
		return min_t(size_t, strscpy(out, string, room), room);
	/* With a precision the string need not end in a NUL, so read no further. */
	for (length = 0; length < most && string[length]; length++)
		out[length] = string[length];
	out[min(length, room - 1)] = '\0';
	return length;
}

/* The fields of a message with strings, as shared/events/point.h lays them out. */
struct message {
	u8 *start, *next_number;
	u32 *next_location;
	char *next_string, *end;
	struct flyrec_symbol *symbols;
};

static struct message start_message(const struct write *write)
{
	u8 *start = write->held.ring->scratch;
	u32 *locations = (u32 *)(start + write->plan.fixed_size);

	return (struct message){
		.start = start,
		.next_number = start,
		.next_location = locations,
		.next_string = (char *)(locations + write->plan.strings),
		.end = start + MAX_PAYLOAD - sizeof(struct common_fields) -
		       write->plan.strings * LEAST_STRING,
		.symbols = write->held.ring->symbols,
	};
}

static size_t room_for_string(struct message *message)
{
	message->end += LEAST_STRING;
	return message->end - message->next_string;
}

/* A string that was cut short is known by its missing NUL. */
static void end_string(struct message *message, size_t length)
{
	size_t size = min_t(size_t, length + 1, message->end - message->next_string);
	size_t offset = sizeof(struct common_fields) + (u8 *)message->next_string - message->start;

	size -= size <= length;
	*message->next_location++ = size << 16 | offset;
	message->next_string += size;
}

static void add_pointer(struct message *message, const struct flyrec_conversion *conversion,
			const int *stars, unsigned long address)
{
	size_t room = room_for_string(message);
	char *out = message->next_string, letter = conversion->end[-1];

	if (conversion->end - conversion->start == strlen("%pS") && (letter == 'S' || letter == 's'))
		end_string(message,
			   flyrec_convert_symbol(out, room, message->symbols, letter, address));
	else
		end_string(message, flyrec_convert(out, room, conversion, stars, address));
}

static void add_argument(struct message *message, const struct flyrec_conversion *conversion,
			 va_list *arguments)
{
	int stars[2] = {}, precision = conversion->precision;
	char *out = message->next_string;
	unsigned int i;

	for (i = 0; i < conversion->stars; i++) {
		stars[i] = va_arg(*arguments, int);
		if (conversion->value == FLYREC_POINTER)
			continue;
		memcpy(message->next_number, &stars[i], sizeof(int));
		message->next_number += sizeof(int);
	}
	/* Unlike the C library, printk() takes a negative precision for 0. */
	if (conversion->precision_is_star)
		precision = max(stars[i - 1], 0);

	if (conversion->value == FLYREC_STRING)
		end_string(message, put_string(out, room_for_string(message),
					       va_arg(*arguments, const char *), precision));
	else if (conversion->value == FLYREC_POINTER)
		add_pointer(message, conversion, stars, (unsigned long)va_arg(*arguments, void *));
	else if (conversion->value != FLYREC_NO_VALUE)
		message->next_number = put_number(message->next_number,
						  conversion->value == FLYREC_LONG, arguments);
}

/* Returns the size of the fields, which it leaves in the ring's scratch. */
static noinline __printf(2, 0)
size_t gather(const struct write *write, const char *format, va_list *arguments)
{
	struct message message = start_message(write);
	struct flyrec_conversion conversion;

	if (write->plan.widths == FLYREC_FORMAT_AT_ONCE)
		end_string(&message, vsnprintf(message.next_string, room_for_string(&message),
					       flyrec_skip_level(format) ?: "(null)", *arguments));
	else
		for (; flyrec_next_conversion(format, &conversion); format = conversion.end)
			add_argument(&message, &conversion, arguments);
	return (u8 *)message.next_string - message.start;
}

static __always_inline bool write_message(struct flyrec_site *site, struct flyrec_trace *trace,
					  int level, enum kernel_point_kind kind,
					  const char *format, va_list *arguments)
{
	struct write write;

	if (!begin(&write, site, trace, level, kind))
		return false;
	if (likely(!write.plan.strings)) {
		u8 *next = reserve(&write, write.plan.fixed_size);
		u32 widths;

		for (widths = write.plan.widths; widths > 1; widths >>= 1)
			next = put_number(next, widths & 1, arguments);
	} else {
		size_t size = gather(&write, format, arguments);

		memcpy(reserve(&write, size), write.held.ring->scratch, size);
	}
	commit(&write.held);
	return true;
}

bool __flyrec_log(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		  const char *fmt, ...)
{
	va_list arguments;
	bool kept;

	va_start(arguments, fmt);
	kept = write_message(site, trace, level, KERNEL_POINT_LOG, fmt, &arguments);
	va_end(arguments);
	return kept;
}
EXPORT_SYMBOL_GPL(__flyrec_log);

void flyrec_write_assertion(struct flyrec_site *site, struct flyrec_trace *trace, ...)
{
	va_list arguments;

	va_start(arguments, trace);
	write_message(site, trace, FLYREC_EMERG, KERNEL_POINT_ASSERTION, site->format, &arguments);
	va_end(arguments);
}

static bool has_room(const struct flyrec_ring *ring, size_t size)
{
	/* With the longest header, a time extension and padding. */
	size_t record = sizeof(struct common_fields) + size + 5 * sizeof(u32);

	return ring->writer.sequence < ring->pool.count ||
	       ring->writer.used + record <= PAGE_DATA_BYTES;
}

void flyrec_write_crash(struct flyrec_site *site, struct flyrec_trace *trace, u64 time,
			bool may_overwrite, va_list *arguments)
{
	struct write write;
	size_t size;

	if (!begin(&write, site, trace, FLYREC_EMERG, KERNEL_POINT_CRASH))
		return;
	size = gather(&write, site->format, arguments);
	if (!may_overwrite && !has_room(write.held.ring, size)) {
		release(&write.held);
		return;
	}
	memcpy(reserve_at(&write, time, size), write.held.ring->scratch, size);
	commit(&write.held);
}

/* Returns room for @kept bytes, of the @size that there were. */
static __always_inline void *reserve_data(struct write *write, size_t size, size_t kept)
{
	struct data_fields *fields = reserve(write, sizeof(*fields) + kept);

	fields->size = size;
	fields->location = kept << 16 | (sizeof(struct common_fields) + sizeof(*fields));
	return fields->bytes;
}

bool __flyrec_data(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		   const void *bytes, size_t size)
{
	size_t kept = bytes ? min_t(size_t, size, FLYREC_MAX_DATA) : 0;
	struct write write;

	if (!begin(&write, site, trace, level, KERNEL_POINT_DATA))
		return false;
	memcpy(reserve_data(&write, size, kept), bytes ?: "", kept);
	commit(&write.held);
	return true;
}
EXPORT_SYMBOL_GPL(__flyrec_data);

void *__flyrec_reserve(struct flyrec_site *site, struct flyrec_trace *trace, int level,
		       size_t size, struct flyrec_reservation *reservation)
{
	struct write write;

	if (!begin(&write, site, trace, level, KERNEL_POINT_DATA))
		return NULL;
	if (size > FLYREC_MAX_DATA) {
		reserve_data(&write, size, 0);
		commit(&write.held);
		return NULL;
	}
	*reservation = write.held;
	return memset(reserve_data(&write, size, size), 0, size);
}
EXPORT_SYMBOL_GPL(__flyrec_reserve);

void flyrec_commit(struct flyrec_reservation *reservation)
{
	commit(reservation);
}
EXPORT_SYMBOL_GPL(flyrec_commit);
