// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A copy of each trace point's format, so that no event refers to a driver's memory. A point is
 * stored at its first event, which may be in an NMI: hence a fixed store, and no lock. Points are
 * found again by their contents, so loading a driver again takes no more room.
 */
#include <linux/atomic.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "internal.h"

#define STORE_PAGES 128
#define STORE_UNITS (STORE_PAGES * KERNEL_POINTS_PER_PAGE)
#define TABLE_SLOTS 16384
#define MAX_PROBES 64
#define MAX_FILE 255
#define MAX_FORMAT 2000

static_assert(STORE_UNITS <= U16_MAX);

static struct page store[STORE_PAGES] __aligned(PAGE_BYTES);
static atomic_t units_taken = ATOMIC_INIT(1);	/* no point has the id 0 */
static atomic_t generation;
static u32 table[TABLE_SLOTS];			/* of ids */
static u16 general_points[KERNEL_POINT_KINDS];

/* A point that is to be found or stored. */
struct wish {
	enum kernel_point_kind kind;
	unsigned int line;
	const char *file, *format;
};

const struct kernel_point *flyrec_point(u16 id)
{
	return (void *)&store[id / KERNEL_POINTS_PER_PAGE]
		.data[id % KERNEL_POINTS_PER_PAGE * KERNEL_POINT_UNIT];
}

unsigned int flyrec_points_generation(void)
{
	/* Pairs with the increment in store_point(). */
	return atomic_read_acquire(&generation);
}

const struct page *flyrec_points_page(unsigned int index)
{
	return index * KERNEL_POINTS_PER_PAGE < atomic_read(&units_taken) ? &store[index] : NULL;
}

/*
 * Goes through the format as it is stored, which has "%s" for each form of %p. Copies it to @out,
 * or compares it with @other. Returns its size, or 0 if they differ.
 */
static size_t stored_format(const char *format, char *out, const char *other)
{
	struct flyrec_conversion conversion;
	bool has_more = flyrec_next_conversion(format, &conversion);
	size_t size = 0;
	char next;

	do {
		next = *format++;
		if (has_more && format == conversion.start + 2) {
			if (conversion.value == FLYREC_POINTER) {
				next = 's';
				format = conversion.end;
			}
			has_more = flyrec_next_conversion(conversion.end, &conversion);
		}
		if (out)
			out[size] = next;
		if (other && other[size] != next)
			return 0;
		size++;
	} while (next);
	return size;
}

static bool is_stored_as(const struct wish *wish, u16 id)
{
	const struct kernel_point *point = flyrec_point(id);

	return point->kind == wish->kind && point->line == wish->line &&
	       !strcmp(point->text, wish->file) &&
	       stored_format(wish->format, NULL, point->text + strlen(point->text) + 1);
}

/* Returns 0 if the store is full. A point does not cross from one page to the next. */
static u16 take_room(size_t size)
{
	int units = DIV_ROUND_UP(size, KERNEL_POINT_UNIT);
	int taken = atomic_read(&units_taken), first;

	do {
		first = taken;
		if (first % KERNEL_POINTS_PER_PAGE + units > KERNEL_POINTS_PER_PAGE)
			first = roundup(first, KERNEL_POINTS_PER_PAGE);
		if (first + units > STORE_UNITS)
			return 0;
	} while (!atomic_try_cmpxchg(&units_taken, &taken, first + units));
	return first;
}

static u16 store_point(const struct wish *wish)
{
	size_t file_size = strlen(wish->file) + 1;
	size_t size = sizeof(struct kernel_point) + file_size +
		      stored_format(wish->format, NULL, NULL);
	u16 id = take_room(size);
	struct kernel_point *point = (struct kernel_point *)flyrec_point(id);

	if (!id)
		return 0;
	point->size = size;
	point->kind = wish->kind;
	point->line = wish->line;
	memcpy(point->text, wish->file, file_size);
	stored_format(wish->format, point->text + file_size, NULL);
	point->check = kernel_point_check(point);
	/* Fully ordered; pairs with the acquire in flyrec_points_generation(). */
	atomic_inc_return(&generation);
	return id;
}

/* Two CPUs may store the same point at once, which only wastes a little room. */
static u16 intern(const struct wish *wish)
{
	u32 hash = kernel_hash(wish->format, strlen(wish->format)) + wish->line * 0x9e3779b1;
	unsigned int probe;
	u16 id;

	for (probe = 0; probe < MAX_PROBES; probe++) {
		u32 *slot = &table[(hash + probe) % TABLE_SLOTS];

		/* Pairs with the cmpxchg() below. */
		id = smp_load_acquire(slot);
		if (id && is_stored_as(wish, id))
			return id;
		if (!id) {
			id = store_point(wish);
			cmpxchg(slot, 0, id);
			return id;
		}
	}
	return store_point(wish);
}

/* Returns false if the format can only be followed by the kernel's own printf. */
static bool lay_out(const char *format, union flyrec_plan *plan)
{
	struct flyrec_conversion conversion;
	unsigned int numbers = 0;

	if (!format || strnlen(format, MAX_FORMAT) == MAX_FORMAT)
		return false;
	for (; flyrec_next_conversion(format, &conversion); format = conversion.end) {
		enum flyrec_value value = conversion.value;

		if (value == FLYREC_UNKNOWN || (value == FLYREC_NO_VALUE && conversion.stars))
			return false;
		if (value != FLYREC_POINTER)
			numbers += conversion.stars;
		numbers += value == FLYREC_INT || value == FLYREC_LONG;
		plan->strings += value == FLYREC_STRING || value == FLYREC_POINTER;
		if (numbers + plan->strings > FLYREC_MAX_ARGUMENTS)
			return false;
		if (value == FLYREC_LONG)
			plan->widths |= BIT(numbers - 1);
	}
	plan->fixed_size = (numbers + hweight32(plan->widths)) * sizeof(u32);
	plan->widths |= BIT(numbers);
	return true;
}

union flyrec_plan flyrec_make_plan(struct flyrec_site *site, enum kernel_point_kind kind)
{
	static const union flyrec_plan at_once = { .strings = 1, .widths = FLYREC_FORMAT_AT_ONCE };
	size_t file_length = strlen(site->file);
	struct wish wish = {
		.kind = kind,
		.line = site->line,
		.file = site->file + file_length - min_t(size_t, file_length, MAX_FILE),
		.format = kind == KERNEL_POINT_DATA ? "" : flyrec_skip_level(site->format),
	};
	union flyrec_plan plan = {};

	if (!lay_out(wish.format, &plan)) {
		plan = at_once;
		wish.format = "%s";
	}
	plan.point = intern(&wish);
	if (!plan.point) {
		plan = at_once;
		plan.point = general_points[kind];
	}
	/* Pairs with the acquire in plan_of(): whoever sees an event can see its point. */
	smp_store_release(&site->plan, plan.word);
	return plan;
}

void flyrec_points_start(void)
{
	unsigned int i;

	for (i = 0; i < STORE_PAGES; i++)
		store[i].trailer = flyrec_trailer(KERNEL_PAGE_FORMATS, i, 0, "");
	for (i = 0; i < ARRAY_SIZE(general_points); i++)
		general_points[i] = store_point(&(struct wish){
			.kind = i, .file = "", .format = i == KERNEL_POINT_DATA ? "" : "%s",
		});
}

void flyrec_points_erase(void)
{
	memzero_explicit(store, sizeof(store));
}
