// SPDX-License-Identifier: MIT
#include "tool/analysis/report/held_points.h"

#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>

#define MEMORY_BUDGET (16u << 20)
#define LEAST_SPILL (64u << 10)
#define PIECE_BYTES (64u << 10)

struct point_line {
    uint64_t clock_ns;
    uint32_t item[3];
    uint32_t start, length;
};

struct launch_lines {
    struct text text;
    struct point_line *lines;
    size_t count;
    struct spilled_part {
        uint64_t offset, bytes;
    } * parts;
    size_t part_count;
    bool lacks_a_time, is_released;
};

static size_t bytes_of(const struct launch_lines *launch)
{
    return launch->text.length + launch->count * sizeof *launch->lines;
}

static struct launch_lines *lines_of(struct held_points *held, uint64_t command)
{
    struct launch_lines *launch = map_get(&held->by_command, command);

    if (!launch)
        map_set(&held->by_command, command, launch = xzalloc(sizeof *launch));
    return launch;
}

static void clear_memory(struct held_points *held, struct launch_lines *launch)
{
    held->bytes -= bytes_of(launch);
    text_free(&launch->text);
    free(launch->lines);
    launch->text = (struct text){0};
    launch->lines = NULL;
    launch->count = 0;
}

static bool spill(struct held_points *held, struct launch_lines *launch)
{
    const struct text *text = &launch->text;

    if ((!held->spill && !(held->spill = tmpfile())) ||
        !write_all_at(fileno(held->spill), text->data, text->length, held->spilled))
        return false;
    *APPEND(launch->parts, launch->part_count) = (struct spilled_part){held->spilled, text->length};
    held->spilled += text->length;
    clear_memory(held, launch);
    return true;
}

bool held_points_has_room(struct held_points *held, uint64_t command)
{
    struct launch_lines *launch = lines_of(held, command);

    return !launch->is_released &&
           (held->bytes < MEMORY_BUDGET ||
            launch->text.length < (held->bytes < 2 * MEMORY_BUDGET ? LEAST_SPILL : 1) ||
            spill(held, launch));
}

void held_points_add(struct held_points *held, const struct device_origin *origin,
                     const struct text *line)
{
    struct launch_lines *launch = lines_of(held, origin->command);
    struct point_line *added = APPEND(launch->lines, launch->count);

    *added = (struct point_line){.clock_ns = origin->clock_ns,
                                 .item = {origin->item[0], origin->item[1], origin->item[2]},
                                 .start = (uint32_t)launch->text.length,
                                 .length = (uint32_t)line->length};
    launch->lacks_a_time |= !origin->clock_ns;
    text_add_bytes(&launch->text, line->data, line->length);
    held->bytes += line->length + sizeof *added;
}

static int by_item(const void *first, const void *second)
{
    const struct point_line *a = first, *b = second;

    return device_items_compare(a->item, b->item) ?: a->start < b->start ? -1 : 1;
}

static int by_time(const void *first, const void *second)
{
    const struct point_line *a = first, *b = second;

    return (a->clock_ns > b->clock_ns) - (a->clock_ns < b->clock_ns) ?: by_item(a, b);
}

static void sort_lines(struct launch_lines *launch, bool shows_times)
{
    struct point_line *lines = launch->lines;

    if (launch->lacks_a_time)
        qsort(lines, launch->count, sizeof *lines, by_item);
    if (launch->lacks_a_time && !shows_times)
        return;
    for (size_t i = 1; i < launch->count; i++)
        if (!lines[i].clock_ns && device_items_compare(lines[i - 1].item, lines[i].item) == 0)
            lines[i].clock_ns = lines[i - 1].clock_ns;
    qsort(lines, launch->count, sizeof *lines, by_time);
}

static void print(const struct held_points *held, struct launch_lines *launch,
                  struct printer *printer)
{
    for (const struct spilled_part *part = launch->parts;
         launch->parts && part < launch->parts + launch->part_count; part++) {
        for (uint64_t at = 0; at < part->bytes && !printer->problem; at += PIECE_BYTES) {
            size_t size = min_u64(part->bytes - at, PIECE_BYTES);

            if (!read_all_at(fileno(held->spill), text_extend(&printer->text, size), size,
                             part->offset + at))
                printer->problem = errno;
            printer_pause(printer);
        }
    }
    if (launch->count && !launch->parts)
        sort_lines(launch, held->shows_times);
    for (size_t i = 0; i < launch->count; i++) {
        text_add_bytes(&printer->text, launch->text.data + launch->lines[i].start,
                       launch->lines[i].length);
        printer_pause(printer);
    }
}

void held_points_release(struct held_points *held, uint64_t command, struct printer *printer,
                         bool is_over)
{
    struct launch_lines *launch =
        is_over ? map_get(&held->by_command, command) : lines_of(held, command);

    if (!launch)
        return;
    print(held, launch, printer);
    clear_memory(held, launch);
    free(launch->parts);
    *launch = (struct launch_lines){.is_released = true};
    if (!is_over)
        return;
    map_set(&held->by_command, command, NULL);
    free(launch);
    held->spilled = held->by_command.count ? held->spilled : 0;
}

static void free_lines(void *data)
{
    struct launch_lines *launch = data;

    text_free(&launch->text);
    free(launch->lines);
    free(launch->parts);
    free(launch);
}

void held_points_free(struct held_points *held)
{
    map_free(&held->by_command, free_lines);
    if (held->spill)
        fclose(held->spill);
}
