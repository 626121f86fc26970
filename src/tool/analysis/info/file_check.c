// SPDX-License-Identifier: MIT
#include "tool/analysis/info/file_check.h"

#include "tracedat/verify.h"

#include <inttypes.h>
#include <stdio.h>

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static void flaw_at(struct file_check *check, const char *place, const char *flaw)
{
    if (!check->flaw.message[0])
        error_set(&check->flaw, "%s has a flaw at %s: %s", check->trace->path, place, flaw);
}

static void flaw_in_file(struct file_check *check, uint64_t offset, const char *flaw)
{
    char place[32];

    snprintf(place, sizeof place, "offset %" PRIu64, offset);
    flaw_at(check, place, flaw);
}

static void flaw_in_page(struct file_check *check, const struct page_stream *stream,
                         uint32_t within, const char *flaw)
{
    char place[96];

    stream_describe_place(stream, within, place, sizeof place);
    flaw_at(check, place, flaw);
}

static bool has_nameless_task(const char *lines)
{
    for (const char *end; (end = strchr(lines, '\n')) && end[1]; lines = end + 1)
        if (end > lines && lines + strspn(lines, "0123456789 ") == end &&
            !memchr(lines, ' ', (size_t)(end - lines - 1)))
            return true;
    return false;
}

/* Loads the sections that an ordinary reading loads only when an event needs them. */
static void examine_metadata(struct file_check *check)
{
    struct dat_file *file = &check->trace->file;
    struct text body = {0};
    struct error error;

    for (enum tracedat_id id = ID_KALLSYMS; id <= ID_CMDLINES; id++) {
        if (!file_load_section(file, id, &body, &error))
            file_note(file, &error);
        else if (id == ID_CMDLINES && body.length > 8 && has_nameless_task(text_string(&body) + 8))
            flaw_in_file(check, file->sections[id].offset,
                         "a task has no name, so trace-cmd loses those of the tasks after it");
    }
    if (file->version >= 7 && !file->cpu_count && file->stream_count)
        flaw_in_file(check, file->instances[0].offset,
                     "the option cpucount is missing, so KernelShark finds no data");
    text_free(&body);
}

static void examine_event(struct file_check *check, const struct page_stream *stream,
                          const struct walk *walk, const struct walk_record *record,
                          const struct format *format)
{
    const struct foreign_format *foreign = format->foreign;

    check->events++;
    if (walk->time < check->last_time)
        flaw_in_page(check, stream, record->offset,
                     "time goes back within a CPU, and no reader sorts its events");
    check->last_time = walk->time;
    if (foreign && record->size < foreign->fixed_size)
        flaw_in_page(check, stream, record->offset, "a record is shorter than its format");
    if (foreign && !foreign->type_metadata && format->name[strspn(format->name, IDENTIFIER "-")])
        flaw_in_page(check, stream, record->offset,
                     "an event's name is no identifier, so trace-cmd does not know it");
}

static void examine_page(struct file_check *check, const struct page_stream *stream,
                         const uint8_t *page)
{
    struct walk walk = stream_walk(stream, page), ahead = walk;
    struct walk_record record;

    check->pages++;
    if (check->layout)
        layout_print_page(check->layout, stream, &walk);
    if (walk.has_loss && !(walk_next(&ahead, &record) && record.payload))
        flaw_in_page(
            check, stream, 0,
            "a page with a loss does not begin with an event, so trace-cmd hides the loss");
    while (!check->is_stopped && walk_next(&walk, &record)) {
        const struct format *format =
            record.payload ? trace_record_format(check->trace, stream, &record) : NULL;

        if (format)
            examine_event(check, stream, &walk, &record, format);
        if (check->layout) {
            layout_print_record(check->layout, stream, &walk, &record, format);
            check->is_stopped = check->layout->printer->problem;
        }
    }
    if (walk.damage)
        stream_blame(stream, walk.offset, walk.damage);
}

static void examine_stream(struct file_check *check, const struct instance *instance,
                           struct cpu_extent extent)
{
    struct page_stream stream;

    if (instance->page_size & (instance->page_size - 1))
        flaw_in_file(check, instance->offset,
                     "the size of a page is no power of two, so trace-cmd loses events");
    if (!instance->compressed && extent.size && extent.offset % instance->page_size)
        flaw_in_file(check, extent.offset,
                     "a CPU's data is not aligned to its pages, so trace-cmd loses events");
    stream_open(&stream, &check->trace->file, instance, extent);
    if (check->layout)
        layout_print_stream(check->layout, &stream);
    check->last_time = 0;
    for (const uint8_t *page; !check->is_stopped && (page = stream_next_page(&stream));)
        examine_page(check, &stream, page);
    stream_close(&stream);
}

void file_check_run(struct file_check *check)
{
    struct dat_file *file = &check->trace->file;

    check->has_checksums = file->has_checksums;
    examine_metadata(check);
    for (size_t i = 0; i < file->instance_count; i++)
        for (size_t k = 0; k < file->instances[i].extent_count; k++)
            examine_stream(check, &file->instances[i], file->instances[i].extents[k]);
    if (!check->is_stopped)
        verify_rest(file);
    trace_settle(check->trace);
}
