// SPDX-License-Identifier: MIT
/* The trace points of devices in a summary: how long work-items spend in each class of them. */
#include "tool/analysis/stat/statistics.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_NESTING 4
#define MAX_OPEN (1u << 20)
#define PARTNER_REACH 1024 /* how many ends of one request number are searched */

/* The start times of one work-item's nested intervals of one class. */
struct open_intervals {
    size_t depth;
    uint64_t begun[MAX_NESTING];
};

/*
 * A submission or a drain that waits for its partner. Those with one request number form a circular
 * list, and the map points to the newest.
 */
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

    totals = string_map_get(&statistics->kernels, name);
    if (!totals) {
        string_map_set(&statistics->kernels, name,
                       totals = xzalloc(sizeof *totals + strlen(name) + 1));
        memcpy(totals->kernel, name, strlen(name) + 1);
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
    struct open_intervals *open = map_get(&statistics->open, key);

    if (!open && statistics->open.count < MAX_OPEN)
        map_set(&statistics->open, key, open = xzalloc(sizeof *open));
    if (!open)
        return;
    if (open->depth == MAX_NESTING)
        memmove(open->begun, open->begun + 1, --open->depth * sizeof *open->begun);
    open->begun[open->depth++] = clock_ns;
}

static void end(struct device_statistics *statistics, struct class_totals *totals, uint64_t key,
                uint64_t clock_ns)
{
    struct open_intervals *open = map_get(&statistics->open, key);

    if (!open)
        return;
    add_duration(totals, open->begun[--open->depth], clock_ns);
    if (!open->depth) {
        map_set(&statistics->open, key, NULL);
        free(open);
    }
}

/*
 * Each work-item may number its requests from 0, so a partner from the same work-item is preferred.
 * Otherwise the oldest is taken.
 */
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
    /* A drain that is older than this submission belongs to a submission that was dropped. */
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

void devices_add_point(struct device_statistics *statistics, const struct catalog *catalog,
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
        add_request_end(statistics,
                        hash_number(of_stream, event_number(event, event->format->fields)),
                        (struct request_end){.item = item,
                                             .clock_ns = origin.clock_ns,
                                             .totals = &totals->classes[CLASS_OF_REQUESTS]},
                        kind == FLYREC_KIND_DRAIN_END);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct device_totals *const *)a)->kernel,
                  (*(struct device_totals *const *)b)->kernel);
}

static void free_totals(void *data)
{
    struct device_totals *totals = data;

    for (size_t i = 0; i < COUNT_OF(totals->classes); i++)
        distribution_free(&totals->classes[i].duration_ns);
    free(totals);
}

static void free_ends(void *data)
{
    struct request_end *newest = data, *each = newest->next;

    newest->next = NULL;
    for (struct request_end *next; each; each = next) {
        next = each->next;
        free(each);
    }
}

void devices_free(struct device_statistics *statistics)
{
    string_map_free(&statistics->kernels, free_totals);
    map_free(&statistics->by_signature, NULL);
    map_free(&statistics->open, free);
    map_free(&statistics->submitted, free_ends);
    map_free(&statistics->drained_early, free_ends);
}

static const char *class_name(size_t which)
{
    return which == CLASS_OF_REQUESTS ? "submit_to_drain" : device_class_name((unsigned)which);
}

static void add_class_row(struct table_text *table, struct device_totals *totals, size_t which)
{
    struct class_totals *of = &totals->classes[which];
    struct distribution *times = &of->duration_ns;

    text_add_kernel(table_cell(table), *totals->kernel ? totals->kernel : "-");
    text_add(table_cell(table), class_name(which));
    text_add_unsigned(table_cell(table), of->ended);
    add_time_cell(table, times->total, times->count);
    add_time_cell(table, mean_of(times), times->count);
    add_time_cell(table, distribution_percentile(times, 99), times->count);
    text_add_unsigned(table_cell(table), of->begun - of->ended);
}

void devices_print(struct printer *printer, const struct device_statistics *statistics)
{
    struct device_totals **kernels = string_map_sorted_values(&statistics->kernels, by_name);
    struct table_text table;

    table_start(&table, (const char *[]){"on the device", "trace points", "critical", NULL});
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        text_add_kernel(table_cell(&table), *kernels[i]->kernel ? kernels[i]->kernel : "-");
        text_add_unsigned(table_cell(&table), kernels[i]->points);
        text_add_unsigned(table_cell(&table), kernels[i]->critical);
    }
    table_print(&table, printer);
    table_start(&table, (const char *[]){"on the device", "class", "count", "total", "mean", "p99",
                                         "unfinished", NULL});
    table.left_columns = 2;
    for (size_t i = 0; i < statistics->kernels.count; i++)
        for (size_t which = 0; which <= CLASS_OF_REQUESTS; which++)
            if (kernels[i]->classes[which].begun)
                add_class_row(&table, kernels[i], which);
    table_print(&table, printer);
    free(kernels);
}

static void add_class(struct text *out, struct device_totals *totals, size_t which)
{
    struct class_totals *of = &totals->classes[which];

    json_open(out, NULL, '{');
    json_kernel(out, "kernel", *totals->kernel ? totals->kernel : NULL);
    json_string(out, "class", class_name(which));
    json_unsigned(out, "count", of->ended);
    json_unsigned(out, "timed", of->duration_ns.count);
    json_unsigned(out, "total_ns", of->duration_ns.total);
    json_unsigned(out, "mean_ns", mean_of(&of->duration_ns));
    json_unsigned(out, "p99_ns", distribution_percentile(&of->duration_ns, 99));
    json_unsigned(out, "unfinished", of->begun - of->ended);
    text_add_char(out, '}');
}

void devices_add_json(struct text *out, const struct device_statistics *statistics,
                      const struct catalog *catalog)
{
    struct device_totals **kernels = string_map_sorted_values(&statistics->kernels, by_name);
    uint64_t points = 0, critical = 0;

    json_open(out, "device", '{');
    json_open(out, "classes", '[');
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        points += kernels[i]->points;
        critical += kernels[i]->critical;
        for (size_t which = 0; which <= CLASS_OF_REQUESTS; which++)
            if (kernels[i]->classes[which].begun)
                add_class(out, kernels[i], which);
    }
    text_add_char(out, ']');
    json_unsigned(out, "points", points);
    json_unsigned(out, "critical", critical);
    json_unsigned(out, "lost", catalog->device_lost);
    text_add_char(out, '}');
    free(kernels);
}
