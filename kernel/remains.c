// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The traces of modules whose init has failed. Their events refer to nothing of the module's, so
 * they can be read as before. An init unregisters its traces before it returns its error, so what it
 * unregisters waits here, without files, until its result is known.
 */
#define pr_fmt(fmt) "flyrec: " fmt

#include <linux/string.h>

#include "internal.h"

#define MAX_TRACES 32
#define MAX_PAGES (SZ_64M / PAGE_BYTES)
#define SUFFIX ".old"

static LIST_HEAD(remains);	/* the oldest first */

static void drop(struct flyrec_state *state)
{
	flyrec_files_remove(state);
	list_del(&state->link);
	flyrec_erase(state);
}

static struct flyrec_state *find(struct list_head *list, const char *name)
{
	struct flyrec_state *state;

	list_for_each_entry(state, list, link)
		if (!strcmp(state->label->name, name))
			return state;
	return NULL;
}

static bool has_events(const struct flyrec_state *state)
{
	unsigned int number;

	for (number = 0; number < flyrec_ring_count(); number++) {
		const struct flyrec_ring *ring = flyrec_ring_of(state, number);

		if (ring && ring->writer.offered)
			return true;
	}
	return false;
}

/* The newest stays whatever its size, since that memory was in use a moment ago. */
static void keep_within_bounds(void)
{
	struct flyrec_state *state, *older;
	size_t traces = 0, pages = 0;

	list_for_each_entry_safe_reverse(state, older, &remains, link) {
		if (traces && (traces == MAX_TRACES || pages + state->label->pages > MAX_PAGES)) {
			drop(state);
			continue;
		}
		traces++;
		pages += state->label->pages;
	}
}

void flyrec_retire(struct flyrec_state *state)
{
	if (!state->loading || !has_events(state)) {
		flyrec_erase(state);
		return;
	}
	WRITE_ONCE(state->label->state, KERNEL_TRACE_UNREGISTERED);
	list_add_tail(&state->link, &remains);
	keep_within_bounds();
}

void flyrec_remains_end_init(const struct module *module, bool has_failed)
{
	struct flyrec_state *state, *next;

	list_for_each_entry_safe(state, next, &remains, link) {
		if (state->loading != module)
			continue;
		if (!has_failed) {
			drop(state);
			continue;
		}
		state->loading = NULL;
		WRITE_ONCE(state->label->state, KERNEL_TRACE_LEFT);
		flyrec_files_add(state);
		pr_notice("\"%s\" is kept, since its module's init has failed\n", state->label->name);
	}
}

void flyrec_remains_yield_name(const char *name)
{
	struct flyrec_state *state = find(&remains, name), *older;
	char renamed[KERNEL_NAME_BYTES] = "";

	if (!state)
		return;
	snprintf(renamed, sizeof(renamed), "%.*s" SUFFIX, (int)(sizeof(renamed) - sizeof(SUFFIX)),
		 name);
	if (!strcmp(renamed, name) || find(&flyrec_traces, renamed)) {
		drop(state);
		return;
	}
	older = find(&remains, renamed);
	if (older)
		drop(older);
	flyrec_files_remove(state);
	memcpy(state->label->name, renamed, sizeof(renamed));
	if (!state->loading)
		flyrec_files_add(state);
}

void flyrec_remains_destroy(struct flyrec_state *state)
{
	mutex_lock(&flyrec_traces_lock);
	if (state->label->state == KERNEL_TRACE_LEFT)
		drop(state);
	mutex_unlock(&flyrec_traces_lock);
}

void flyrec_remains_stop(void)
{
	while (!list_empty(&remains))
		drop(list_first_entry(&remains, struct flyrec_state, link));
}
