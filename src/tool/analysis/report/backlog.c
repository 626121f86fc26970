// SPDX-License-Identifier: MIT
#include "tool/analysis/report/backlog.h"

#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>

#define MEMORY_BUDGET (16u << 20)
#define LEAST_SPILL (64u << 10)
#define PIECE_BYTES (64u << 10)

struct backlog_line {
    uint64_t clock_ns;
    uint32_t item[3];
    uint32_t start, length;
};

struct backlog {
    struct text text;
    struct backlog_line *lines;
    size_t count;
    struct spilled_part {
        uint64_t offset, bytes;
    } * parts;
    size_t part_count;
    bool lacks_a_time, is_released;
};

static size_t bytes_of(const struct backlog *backlog)
{
    return backlog->text.length + backlog->count * sizeof *backlog->lines;
}

static struct backlog *backlog_of(struct backlogs *backlogs, uint64_t command)
{
    struct backlog *backlog = map_get(&backlogs->by_command, command);

    if (!backlog)
        map_set(&backlogs->by_command, command, backlog = xzalloc(sizeof *backlog));
    return backlog;
}

static void empty(struct backlogs *backlogs, struct backlog *backlog)
{
    backlogs->bytes -= bytes_of(backlog);
    text_free(&backlog->text);
    free(backlog->lines);
    backlog->text = (struct text){0};
    backlog->lines = NULL;
    backlog->count = 0;
}

static bool spill(struct backlogs *backlogs, struct backlog *backlog)
{
    const struct text *text = &backlog->text;

    if ((!backlogs->spill && !(backlogs->spill = tmpfile())) ||
        !write_all_at(fileno(backlogs->spill), text->data, text->length, backlogs->spilled))
        return false;
    *APPEND(backlog->parts, backlog->part_count) =
        (struct spilled_part){backlogs->spilled, text->length};
    backlogs->spilled += text->length;
    empty(backlogs, backlog);
    return true;
}

bool backlogs_can_hold(struct backlogs *backlogs, uint64_t command)
{
    struct backlog *backlog = backlog_of(backlogs, command);

    return !backlog->is_released &&
           (backlogs->bytes < MEMORY_BUDGET ||
            backlog->text.length < (backlogs->bytes < 2 * MEMORY_BUDGET ? LEAST_SPILL : 1) ||
            spill(backlogs, backlog));
}

void backlogs_hold(struct backlogs *backlogs, const struct device_origin *origin,
                   const struct text *line)
{
    struct backlog *backlog = backlog_of(backlogs, origin->command);
    struct backlog_line *held = APPEND(backlog->lines, backlog->count);

    *held = (struct backlog_line){origin->clock_ns,
                                  {origin->item[0], origin->item[1], origin->item[2]},
                                  (uint32_t)backlog->text.length,
                                  (uint32_t)line->length};
    backlog->lacks_a_time |= !origin->clock_ns;
    text_add_bytes(&backlog->text, line->data, line->length);
    backlogs->bytes += line->length + sizeof *held;
}

static int compare_lines(const void *first, const void *second, void *backlog)
{
    const struct backlog_line *a = first, *b = second;
    int order = ((struct backlog *)backlog)->lacks_a_time
                    ? device_items_compare(a->item, b->item)
                    : (a->clock_ns > b->clock_ns) - (a->clock_ns < b->clock_ns);

    return order ? order : a->start < b->start ? -1 : 1;
}

static void print(const struct backlogs *backlogs, struct backlog *backlog, struct printer *printer)
{
    for (const struct spilled_part *part = backlog->parts;
         backlog->parts && part < backlog->parts + backlog->part_count; part++) {
        for (uint64_t at = 0; at < part->bytes && !printer->problem; at += PIECE_BYTES) {
            size_t size = min_u64(part->bytes - at, PIECE_BYTES);

            if (!read_all_at(fileno(backlogs->spill), text_extend(&printer->text, size), size,
                             part->offset + at))
                printer->problem = errno;
            printer_pause(printer);
        }
    }
    if (backlog->count && !backlog->parts)
        qsort_r(backlog->lines, backlog->count, sizeof *backlog->lines, compare_lines, backlog);
    for (size_t i = 0; i < backlog->count; i++) {
        text_add_bytes(&printer->text, backlog->text.data + backlog->lines[i].start,
                       backlog->lines[i].length);
        printer_pause(printer);
    }
}

void backlogs_release(struct backlogs *backlogs, uint64_t command, struct printer *printer,
                      bool is_over)
{
    struct backlog *backlog =
        is_over ? map_get(&backlogs->by_command, command) : backlog_of(backlogs, command);

    if (!backlog)
        return;
    if (printer)
        print(backlogs, backlog, printer);
    empty(backlogs, backlog);
    free(backlog->parts);
    *backlog = (struct backlog){.is_released = true};
    if (!is_over)
        return;
    map_set(&backlogs->by_command, command, NULL);
    free(backlog);
    backlogs->spilled = backlogs->by_command.count ? backlogs->spilled : 0;
}

static void free_backlog(void *data)
{
    struct backlog *backlog = data;

    text_free(&backlog->text);
    free(backlog->lines);
    free(backlog->parts);
    free(backlog);
}

void backlogs_free(struct backlogs *backlogs)
{
    map_free(&backlogs->by_command, free_backlog);
    if (backlogs->spill)
        fclose(backlogs->spill);
}
