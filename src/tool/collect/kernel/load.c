// SPDX-License-Identifier: MIT
#include "tool/collect/kernel/load.h"

#include "shared/events/levels.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_TASKS 65536

_Static_assert(KERNEL_MAX_CPUS <= ARENA_MAX_RINGS / KERNEL_RINGS_PER_CPU, "an image holds them");
_Static_assert(KERNEL_NAME_BYTES == CHANNEL_NAME_BYTES, "a trace passes for a channel");

bool kernel_page_is_marked(const struct page_trailer *trailer, uint64_t magic)
{
    return trailer->magic == magic && trailer->owner.tid == kernel_page_check(trailer);
}

/* Names go into descriptions and paths, so separators in a damaged name are replaced. */
static void copy_name(char *name, const char *stored, size_t size)
{
    size_t length = strnlen(stored, size - 1);

    memset(name, 0, KERNEL_NAME_BYTES);
    for (size_t i = 0; i < length; i++)
        name[i] = isalnum((uint8_t)stored[i]) || strchr("-.:+@", stored[i]) ? stored[i] : '_';
    if (!length)
        name[0] = '_';
}

static struct kernel_trace *trace_of(struct kernel_load *load, const struct page_owner *owner)
{
    struct kernel_trace *trace = map_get(&load->traces, owner->process);

    if (!trace) {
        trace = xzalloc(sizeof *trace);
        trace->number = owner->process;
        copy_name(trace->label.name, owner->name, sizeof owner->name);
        map_set(&load->traces, owner->process, trace);
    }
    return trace;
}

static void take_trace_label(struct kernel_trace *trace, const struct page *page)
{
    struct kernel_trace_label label;

    memcpy(&label, page->data, sizeof label);
    if (label.level < LEVEL_OFF || label.level > LEVEL_MAX || label.state >= KERNEL_TRACE_STATES ||
        label.cpus > KERNEL_MAX_CPUS || !label.name[0])
        return;
    trace->label = label;
    copy_name(trace->label.name, label.name, sizeof label.name);
    trace->is_labelled = true;
}

static bool is_sound_point(const struct kernel_point *point, size_t room)
{
    if (point->size <= sizeof *point || point->size > room || point->kind >= KERNEL_POINT_KINDS ||
        point->check != kernel_point_check(point))
        return false;

    size_t text = point->size - sizeof *point;

    return !point->text[text - 1] && strlen(point->text) + 1 < text;
}

static void take_points(struct kernel_load *load, const struct page *page)
{
    for (size_t unit = 0; unit < KERNEL_POINTS_PER_PAGE; unit++) {
        size_t offset = unit * KERNEL_POINT_UNIT;
        const struct kernel_point *point = (const void *)(page->data + offset);
        uint64_t id = (uint64_t)page->trailer.ring * KERNEL_POINTS_PER_PAGE + unit;

        if (id <= UINT16_MAX && !map_get(&load->points, id) &&
            is_sound_point(point, PAGE_DATA_BYTES - offset))
            map_set(&load->points, id, memcpy(xzalloc(point->size), point, point->size));
    }
}

static void take_tasks(struct kernel_load *load, const struct page *page)
{
    const struct kernel_task *task = (const void *)page->data;

    for (const struct kernel_task *end = task + KERNEL_TASKS_PER_PAGE; task < end; task++) {
        char *name = map_get(&load->tasks, (uint64_t)task->tid);

        if (task->tid <= 0 || task->tid > INT32_MAX || (!name && load->tasks.count == MAX_TASKS))
            continue;
        if (!name)
            map_set(&load->tasks, (uint64_t)task->tid, name = xzalloc(sizeof task->name));
        memcpy(name, task->name, sizeof task->name - 1);
    }
}

/* A dump may have caught the samples while they were being moved. */
static void keep_sound_samples(struct kernel_log_clock *clock)
{
    uint64_t stored = min_u64(clock->count, KERNEL_CLOCK_SAMPLES);

    clock->count = 0;
    for (size_t i = 0; i < stored; i++)
        if (!clock->count || clock->samples[i].time > clock->samples[clock->count - 1].time)
            clock->samples[clock->count++] = clock->samples[i];
}

struct kernel_trace *kernel_load_add(struct kernel_load *load, const struct page *page)
{
    const struct page_trailer *trailer = &page->trailer;
    struct kernel_trace *trace = NULL;

    load->pages++;
    load->latest_second = (uint32_t)max_u64(load->latest_second, (uint32_t)trailer->owner.pid);
    if (trailer->kind == KERNEL_PAGE_EVENTS) {
        trace = trace_of(load, &trailer->owner);
        *image_add_page(&trace->incoming) = *page;
    } else if (trailer->kind == KERNEL_PAGE_TRACE) {
        trace = trace_of(load, &trailer->owner);
        take_trace_label(trace, page);
    } else if (trailer->kind == KERNEL_PAGE_FORMATS) {
        take_points(load, page);
    } else if (trailer->kind == KERNEL_PAGE_TASKS) {
        take_tasks(load, page);
    } else if (trailer->kind == KERNEL_PAGE_LOAD) {
        memcpy(&load->label, page->data, sizeof load->label);
        load->label.host[KERNEL_NAME_BYTES - 1] = load->label.release[KERNEL_NAME_BYTES - 1] = '\0';
        keep_sound_samples(&load->label.log_clock);
        load->is_labelled = true;
    }
    return trace;
}

static int by_number(const void *first, const void *second)
{
    const struct kernel_trace *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->number > b->number) - (a->number < b->number);
}

struct kernel_trace **kernel_load_traces(const struct kernel_load *load)
{
    return map_sorted_values(&load->traces, by_number);
}

uint64_t kernel_load_realtime(const struct kernel_load *load)
{
    return load->label.realtime_offset ? load->label.loaded_at + load->label.realtime_offset : 0;
}

static void free_trace(void *trace)
{
    image_free(&((struct kernel_trace *)trace)->incoming);
    free(trace);
}

void kernel_load_free(struct kernel_load *load)
{
    map_free(&load->traces, free_trace);
    map_free(&load->points, free);
    map_free(&load->tasks, free);
}

struct arena_channel kernel_trace_as_channel(const struct kernel_trace *trace)
{
    const struct kernel_trace_label *label = &trace->label;
    struct arena_channel channel = {
        .state = CHANNEL_OPEN,
        .frozen = kernel_trace_is_frozen(trace),
        .sub_buffer_pages = label->sub_buffer_pages,
        .sub_buffer_count = label->sub_buffer_count,
        .limit = kernel_trace_is_frozen(trace) ? 0 : (uint32_t)(label->level + 1),
    };

    memcpy(channel.name, label->name, sizeof channel.name);
    return channel;
}
