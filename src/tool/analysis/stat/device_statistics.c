// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/device_statistics.h"

#include "util/alloc.h"

#include <stdlib.h>

#define MAX_NESTING 4
#define MAX_OPEN (1u << 20)
#define PARTNER_REACH 1024

struct stretch {
    size_t depth;
    uint64_t begun[MAX_NESTING];
};

/* One end of a request. The ends with one number form a circle, which the map has the newest of. */
struct request_end {
    struct request_end *next;
    uint64_t item, clock_ns;
    struct class_totals *totals;
};

static struct device_totals *totals_of(struct device_statistics *statistics,
                                       const struct catalog *catalog, uint32_t id)
{
    struct device_totals *totals = map_get(&statistics->by_signature, id);

    if (totals)
        return totals;

    const struct kernel_signature *signature = catalog_signature(catalog, id);
    const char *name = signature ? signature->name : "";

    totals = map_get(&statistics->kernels, hash_string(HASH_START, name));
    if (!totals) {
        totals = xzalloc(sizeof *totals);
        totals->kernel = xstrdup(name);
        map_set(&statistics->kernels, hash_string(HASH_START, name), totals);
    }
    if (signature || !id)
        map_set(&statistics->by_signature, id, totals);
    return totals;
}

static void add_duration(struct class_totals *totals, uint64_t from, uint64_t to)
{
    totals->ended++;
    if (from && to)
        distribution_add(&totals->duration_ns, to - min_u64(from, to));
}

static void begin(struct device_statistics *statistics, uint64_t key, uint64_t clock_ns)
{
    struct stretch *stretch = map_get(&statistics->open, key);

    if (!stretch && statistics->open.count < MAX_OPEN)
        map_set(&statistics->open, key, stretch = xzalloc(sizeof *stretch));
    if (!stretch)
        return;
    if (stretch->depth == MAX_NESTING)
        memmove(stretch->begun, stretch->begun + 1, --stretch->depth * sizeof *stretch->begun);
    stretch->begun[stretch->depth++] = clock_ns;
}

static void end(struct device_statistics *statistics, struct class_totals *totals, uint64_t key,
                uint64_t clock_ns)
{
    struct stretch *stretch = map_get(&statistics->open, key);

    if (!stretch)
        return;
    add_duration(totals, stretch->begun[--stretch->depth], clock_ns);
    if (!stretch->depth) {
        map_set(&statistics->open, key, NULL);
        free(stretch);
    }
}

/* Each work-item may count from 0, so its own is taken if that is near; else the oldest. */
static struct request_end *take_partner(struct map *ends, uint64_t request, uint64_t item)
{
    struct request_end *newest = map_get(ends, request), *before = newest, *each = newest;

    if (!newest)
        return NULL;
    for (size_t i = 0; i < PARTNER_REACH && (i == 0 || each != newest); i++, each = each->next) {
        if (each->next->item == item) {
            before = each;
            break;
        }
    }

    struct request_end *taken = before->next;

    before->next = taken->next;
    if (taken == newest)
        map_set(ends, request, before == taken ? NULL : before);
    return taken;
}

static void add_request_end(struct device_statistics *statistics, uint64_t request,
                            struct request_end own, bool is_drain)
{
    struct map *same = is_drain ? &statistics->drained_early : &statistics->submitted;
    struct map *others = is_drain ? &statistics->submitted : &statistics->drained_early;
    struct request_end *partner = take_partner(others, request, own.item);

    own.totals->begun += !is_drain;
    statistics->waiting -= partner != NULL;
    /* A drain that is older than the submission belongs to one that was dropped. */
    if (partner && (is_drain || partner->clock_ns >= own.clock_ns)) {
        const struct request_end *first = is_drain ? partner : &own,
                                 *last = is_drain ? &own : partner;

        add_duration(first->totals, first->clock_ns, last->clock_ns);
    } else if (statistics->waiting < MAX_OPEN) {
        struct request_end *kept = xzalloc(sizeof *kept), *newest = map_get(same, request);

        *kept = own;
        kept->next = newest ? newest->next : kept;
        if (newest)
            newest->next = kept;
        map_set(same, request, kept);
        statistics->waiting++;
    }
    free(partner);
}

void device_statistics_add(struct device_statistics *statistics, const struct catalog *catalog,
                           const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct device_totals *totals = totals_of(statistics, catalog, origin.signature);
    unsigned kind = event_device_kind(event);

    totals->points++;
    totals->critical += kind == FLYREC_KIND_CRIT;
    if (kind < FLYREC_KIND_KERNEL_BEGIN)
        return;

    struct class_totals *class = &totals->classes[DEVICE_CLASS_OF(kind)];
    uint64_t of_stream = hash_number(HASH_START, event->stream);
    uint64_t item =
        hash_bytes(hash_number(of_stream, origin.command), origin.item, sizeof origin.item);
    uint64_t key = hash_number(item, DEVICE_CLASS_OF(kind));

    class->begun += kind % 2 == 0;
    if (kind % 2 == 0)
        begin(statistics, key, origin.clock_ns);
    else
        end(statistics, class, key, origin.clock_ns);
    if ((kind == FLYREC_KIND_SUBMIT_END || kind == FLYREC_KIND_DRAIN_END) &&
        event->format->field_count > DEVICE_ORIGIN_FIELDS)
        add_request_end(
            statistics, hash_number(of_stream, event_number(event, event->format->fields)),
            (struct request_end){NULL, item, origin.clock_ns, &totals->classes[CLASS_OF_REQUESTS]},
            kind == FLYREC_KIND_DRAIN_END);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct device_totals *const *)a)->kernel,
                  (*(struct device_totals *const *)b)->kernel);
}

struct device_totals **device_statistics_sorted(const struct device_statistics *statistics)
{
    return map_sorted_values(&statistics->kernels, by_name);
}

static void free_totals(void *data)
{
    struct device_totals *totals = data;

    for (size_t i = 0; i < COUNT_OF(totals->classes); i++)
        distribution_free(&totals->classes[i].duration_ns);
    free(totals->kernel);
    free(totals);
}

static void free_circle(void *data)
{
    struct request_end *newest = data, *each = newest->next;

    newest->next = NULL;
    for (struct request_end *next; each; each = next) {
        next = each->next;
        free(each);
    }
}

void device_statistics_free(struct device_statistics *statistics)
{
    map_free(&statistics->kernels, free_totals);
    map_free(&statistics->by_signature, NULL);
    map_free(&statistics->open, free);
    map_free(&statistics->submitted, free_circle);
    map_free(&statistics->drained_early, free_circle);
}
