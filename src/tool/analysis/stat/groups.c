// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/groups.h"

#include "util/alloc.h"

#include <stdlib.h>

static struct group *group_of(struct groups *groups, const struct launch_event *launch,
                              const char *range)
{
    uint64_t place =
        groups->by == BY_SITE ? sites_key(groups->sites, launch->site) : (uintptr_t)range;
    uint64_t key = hash_string(hash_number(HASH_START, place), span_string(launch->kernel));
    struct group *group = map_get(&groups->rows, key);

    if (!group) {
        map_set(&groups->rows, key, group = xzalloc(sizeof *group));
        *group = (struct group){launch->site, range, xstrdup(span_string(launch->kernel))};
    }
    return group;
}

void groups_add(struct groups *groups, const struct filter *filter,
                const struct operation *operation, const char *range)
{
    struct launch_event launch;

    for (const struct part *part = NULL;
         (part = filter_next_launch(filter, operation, part, &launch));) {
        struct group *group = group_of(groups, &launch, range);

        group->launches++;
        group->device_ns +=
            launch.flags & COMMAND_IN_BATCH ? 0 : operation_end(operation).device_ns;
    }
}

static int compare(const void *first, const void *second)
{
    const struct group *a = *(void *const *)first, *b = *(void *const *)second;

    if (a->device_ns != b->device_ns)
        return a->device_ns < b->device_ns ? 1 : -1;

    int order = strcmp(a->kernel, b->kernel);

    order = order ? order : (a->launches < b->launches) - (a->launches > b->launches);
    order = order ? order : strcmp(a->range ? a->range : "", b->range ? b->range : "");
    return order ? order : (a->site > b->site) - (a->site < b->site);
}

struct group **groups_sorted(const struct groups *groups)
{
    return map_sorted_values(&groups->rows, compare);
}

static void free_group(void *group)
{
    free(((struct group *)group)->kernel);
    free(group);
}

void groups_free(struct groups *groups)
{
    map_free(&groups->rows, free_group);
}
