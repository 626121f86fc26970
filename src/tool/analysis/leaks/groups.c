// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/groups.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

static char *key_of(struct reader *reader, const struct tracked_object *object)
{
    const char *name = object->name;

    return xasprintf("%" PRIx64 " %d %s %s%s%s", sites_key(&reader->sites, object->site),
                     object->pid, object->created_by, tracker_kind_name(object), name ? ":" : "",
                     name ? name : "");
}

const struct object_group *groups_find(const struct object_groups *groups, struct reader *reader,
                                       const struct tracked_object *object)
{
    char *key = key_of(reader, object);
    const struct object_group *group = string_map_get(&groups->by_site, key);

    free(key);
    return group;
}

static struct object_group *group_for(struct object_groups *groups, struct reader *reader,
                                      const struct tracked_object *object)
{
    char *key = key_of(reader, object);
    struct object_group *group = string_map_get(&groups->by_site, key);

    if (!group) {
        string_map_set(&groups->by_site, key, group = xzalloc(sizeof *group));
        group->first = object;
    }
    free(key);
    return group;
}

static void add_objects(struct object_groups *groups, struct reader *reader)
{
    for (size_t i = 0; i < groups->object_count; i++) {
        const struct tracked_object *object = groups->objects[i];
        struct object_group *group = group_for(groups, reader, object);

        group->count++;
        group->bytes += object->bytes;
        group->device_bytes += tracker_device_bytes(object);
        group->retains += object->retains;
        group->releases += object->releases;
    }
}

static void add_growth(struct object_groups *groups, struct reader *reader,
                       const struct growth *growth)
{
    string_map_for_each (entry, &growth->piles) {
        const struct pile *pile = entry->value;
        const struct climb *climb = pile_growth(pile);

        if (!climb || !tracker_follows(&reader->catalog, pile->first.kind))
            continue;

        struct object_group *group = group_for(groups, reader, &pile->first);

        group->grew_to += climb->most;
        group->grew_to_bytes += climb->most_bytes;
    }
}

/* "PID PATH" on the heap if a shared library has created the object, or else NULL. */
static char *library_of(struct reader *reader, const struct tracked_object *object)
{
    const struct site *site = sites_resolve(&reader->sites, object->site);

    if (!site || !site->calling_module)
        return NULL;

    const char *suffix = strstr(basename(site->calling_module), ".so");

    while (suffix && suffix[strlen(".so")] && suffix[strlen(".so")] != '.')
        suffix = strstr(suffix + 1, ".so");
    return suffix ? xasprintf("%d %s", object->pid, site->calling_module) : NULL;
}

/*
 * Libraries cache programs, kernels and queues until exit. One that keeps its context has not shut
 * down, and may keep a pool of memory too. Memory that outlives its library's context is a leak,
 * but not memory that the library left to be destroyed with that context. A program that runs on
 * may yet release anything.
 */
static void judge(struct object_groups *groups, struct reader *reader)
{
    struct string_map with_context = {0};

    string_map_for_each (entry, &groups->by_site) {
        const struct object_group *group = entry->value;
        char *library = group->count && group->first->kind == KIND_CONTEXT
                            ? library_of(reader, group->first)
                            : NULL;

        if (library)
            string_map_set(&with_context, library, groups);
        free(library);
    }
    string_map_for_each (entry, &groups->by_site) {
        struct object_group *group = entry->value;
        bool is_for_work =
            (group->first->kind == KIND_MEMORY && !group->first->went_with_context) ||
            group->first->kind == KIND_EVENT;
        char *library = group->grew_to ? NULL : library_of(reader, group->first);

        if (!group->count)
            group->state = GROUP_PILED_UP;
        else if ((reader->lacks & LACKS_LIFETIMES) ||
                 (library && (!is_for_work || string_map_get(&with_context, library))))
            group->state = GROUP_HELD;
        free(library);
    }
    string_map_free(&with_context, NULL);
}

static int largest_first(const void *first, const void *second)
{
    const struct object_group *a = *(void *const *)first, *b = *(void *const *)second;
    const uint64_t of_a[] = {a->grew_to_bytes, a->grew_to, a->bytes, a->count, ~a->first->order},
                   of_b[] = {b->grew_to_bytes, b->grew_to, b->bytes, b->count, ~b->first->order};

    for (size_t i = 0; i < COUNT_OF(of_a); i++)
        if (of_a[i] != of_b[i])
            return of_a[i] < of_b[i] ? 1 : -1;
    return 0;
}

static void sort_and_sum(struct object_groups *groups)
{
    groups->groups = string_map_sorted_values(&groups->by_site, largest_first);
    groups->count = groups->by_site.count;
    for (size_t i = 0; i < groups->count; i++) {
        const struct object_group *group = groups->groups[i];
        struct group_totals *totals = &groups->totals[group->state];

        totals->groups++;
        totals->objects += group->count;
        totals->device_bytes += group->device_bytes;
    }
}

struct object_groups groups_at_end(const struct leaks *leaks, struct reader *reader)
{
    struct object_groups groups = {0};

    if (leaks_are_excused(leaks))
        return groups;
    groups.objects = tracker_leaks(&leaks->tracker, &reader->catalog, &groups.object_count);
    add_objects(&groups, reader);
    add_growth(&groups, reader, &leaks->growth);
    judge(&groups, reader);
    sort_and_sum(&groups);
    return groups;
}

struct object_groups groups_at_moment(const struct leaks *leaks, struct reader *reader)
{
    size_t count;
    struct object_groups groups = {.objects =
                                       tracker_live(&leaks->tracker, &reader->catalog, &count)};

    for (size_t i = 0; i < count; i++)
        if (!leaks->is_peak || groups.objects[i]->pid == leaks->tracker.peak_pid)
            groups.objects[groups.object_count++] = groups.objects[i];
    add_objects(&groups, reader);
    sort_and_sum(&groups);
    return groups;
}

void groups_free(struct object_groups *groups)
{
    free(groups->objects);
    free(groups->groups);
    string_map_free(&groups->by_site, free);
}
