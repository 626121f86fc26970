// SPDX-License-Identifier: MIT
#include "tool/convert/merge/transfer.h"

#include "shared/ring/kernel_pages.h"
#include "tool/convert/conversion.h"
#include "tracedat/context.h"
#include "tracedat/foreign_text.h"
#include "tracedat/kernel_text.h"
#include "tracedat/typed_values.h"
#include "tracedat/written_type.h"
#include "util/alloc.h"

#include <stdlib.h>

/* In place of an id: the format's events are written anew, with their values and their text. */
#define REENCODED (UINT16_MAX + 1)

struct merge_copy {
    struct writer *writer;
    struct trace *trace;
    const struct merged_input *input;
    const struct numbers *base;
    struct error *error;

    uint32_t *instances; /* maps the trace's instances to the writer's */
    int32_t *ids;        /* maps the trace's format ids to the writer's; 0 until first used */
    bool has_its_tables; /* the writer's symbols and strings are this kernel's */
    struct renumberer renumberer;
    struct map reencoded_types;
    struct typed_values typed;
    struct text text;
};

static bool past_limits(const struct merge_copy *copy, const char *what)
{
    return fail(copy->error, "with %s, the merged file would have too many %s", copy->trace->path,
                what);
}

static bool add_instances(struct merge_copy *copy)
{
    const struct dat_file *file = &copy->trace->file;
    struct writer *writer = copy->writer;

    for (const struct instance *instance = file->instances;
         instance < file->instances + file->instance_count; instance++) {
        if (!instance->extent_count)
            continue;

        size_t before = writer->instance_count;
        char *name =
            xasprintf("%s%s%.150s", copy->input->label, instance->index ? ":" : "", instance->name);
        int index = writer_instance(writer, name);

        free(name);
        if (index < 0 || writer->instance_count == before)
            return past_limits(copy, index < 0 ? "instances: the limit is 4,095"
                                               : "instances of one name");
        copy->instances[instance->index] = (uint32_t)index;
        if (instance->recorded)
            metadata_add(&writer->metadata, META_RECORDED, "%d", index);
    }
    return true;
}

/* A file has one table of symbols and one of strings. The first kernel that has any gets them. */
static void take_tables(struct merge_copy *copy)
{
    struct text *kept[] = {&copy->writer->symbols, &copy->writer->strings}, own[2] = {0};
    struct dat_file *file = &copy->trace->file;
    bool are_free = !kept[0]->length && !kept[1]->length;
    struct error error;

    copy->has_its_tables = !file->big_endian && file->long_size == 8;
    for (size_t i = 0; i < COUNT_OF(own) && copy->has_its_tables; i++) {
        if (!file_load_section(file, i ? ID_PRINTK : ID_KALLSYMS, &own[i], &error))
            file_note(file, &error);

        struct cursor cursor = file_cursor(file, &own[i]);
        struct span table = take_sized(&cursor, 4);

        if (are_free)
            text_add_bytes(kept[i], table.data, table.size);
        copy->has_its_tables = table.size == kept[i]->length &&
                               (!table.size || !memcmp(table.data, kept[i]->data, table.size));
        text_free(&own[i]);
    }
}

static int add_foreign_format(struct merge_copy *copy, const struct format *format)
{
    const struct foreign_format *foreign = format->foreign;
    const struct dat_file *file = &copy->trace->file;

    if (file->big_endian || file->long_size != 8 ||
        (!copy->has_its_tables && kernel_text_needs_tables(format)))
        return REENCODED;
    return writer_add_format(copy->writer, foreign->stored_system, foreign->text,
                             (struct format_metadata){META_TYPE, foreign->type_metadata},
                             strcmp(foreign->stored_system, "ftrace") == 0 ? format->id : 0);
}

/* The format's id in the merged file. Negative, with the error set, if there are too many. */
static int32_t id_for(struct merge_copy *copy, const struct format *format)
{
    int32_t *id = &copy->ids[format->id];

    if (!*id)
        *id = format->foreign ? add_foreign_format(copy, format)
                              : conversion_add_own_format(copy->writer, format);
    if (*id < 0)
        past_limits(copy, "types of events: the limit is 65,280");
    return *id;
}

static struct writer_stream *stream_for(struct merge_copy *copy, const struct instance *instance,
                                        uint32_t cpu)
{
    struct writer_stream *stream =
        writer_stream(copy->writer, copy->instances[instance->index], cpu);

    if (!stream)
        past_limits(copy, "streams: the limit is 65,536");
    return stream;
}

static bool name_task(struct merge_copy *copy, const struct event *event,
                      const struct writer_stream *stream, int32_t pid)
{
    return tasks_name(&copy->writer->tasks, stream->instance + 1, event->owner.tid, pid,
                      event->time + (uint64_t)copy->input->offset_ns, event_comm(event)) ||
           past_limits(copy, "names of tasks");
}

/* A page that is damaged ends at its last sound record. */
static bool transfer_page(struct merge_copy *copy, const struct page *source,
                          const struct instance *instance, struct writer_stream *stream)
{
    struct page *page = memcpy(writer_add_page(copy->writer, stream), source, sizeof *page);
    struct event event = {.owner = page->trailer.owner, .instance = instance};
    struct page_cursor cursor;
    struct record record;
    uint32_t length = 0;

    event.owner.name[sizeof event.owner.name - 1] = '\0';
    for (page_cursor_start(&cursor, page);
         page_cursor_next(&cursor, &record) &&
         (event.format = record_format(&copy->trace->formats, &record));
         length = cursor.offset) {
        int32_t id = id_for(copy, event.format);
        bool is_new_thread = !length || event.owner.tid != record_tid(&record);

        event.time = record.time;
        event.payload = record.payload;
        event.size = record.size;
        event.owner.tid = record_tid(&record);
        /* flyrec takes a thread's name from its page, and other readers need just one. */
        if (id < 0 ||
            (is_new_thread &&
             !tasks_find(&copy->writer->tasks, stream->instance + 1, event.owner.tid, 0) &&
             !name_task(copy, &event, stream, event.owner.tid)))
            return false;
        renumberer_move(&copy->renumberer, &event, copy->base, copy->input->offset_ns);
        memcpy((uint8_t *)record.payload, &(uint16_t){(uint16_t)id}, sizeof(uint16_t));
    }
    page_seal(page, length, page_lost(source));
    page->timestamp += (uint64_t)copy->input->offset_ns;
    if (page->trailer.owner.process != KERNEL_PROCESS)
        page->trailer.owner.process += (uint32_t)copy->base->of[SERIES_PROCESS];
    return true;
}

static bool transfer_recorded(struct merge_copy *copy, const struct instance *instance)
{
    bool sound = true;

    for (size_t i = 0; sound && i < instance->extent_count; i++) {
        struct writer_stream *stream = stream_for(copy, instance, instance->extents[i].cpu);
        struct page_stream pages;

        sound = stream;
        stream_open(&pages, &copy->trace->file, instance, instance->extents[i]);
        for (const uint8_t *page; sound && (page = stream_next_page(&pages));)
            sound = transfer_page(copy, (const struct page *)page, instance, stream);
        stream_close(&pages);
        if (sound)
            writer_flush_stream(copy->writer, stream);
    }
    return sound;
}

/* For an event of a Linux kernel whose byte order, long or symbols are not the merged file's. */
static bool reencode(struct merge_copy *copy, const struct event *event,
                     struct writer_stream *stream, uint64_t time)
{
    struct typed_values *typed = &copy->typed;
    uint64_t key = event->format->id;
    size_t count = 0;
    struct error cause;

    typed_values_take(typed, event);
    for (size_t i = 0; i < typed->count; i++) {
        if (!typed->fields[i].type)
            continue;
        key = hash_number(key, i);
        typed->fields[count] = typed->fields[i];
        typed->values[count++] = typed->values[i];
    }
    copy->text.length = 0;
    foreign_write_text(&copy->text, event);
    typed->fields[count] = (struct flyrec_dat_field){.name = "flyrec_text", .type = WRITTEN_TEXT};
    typed->values[count++].s = text_string(&copy->text);

    struct written_type *type = map_get(&copy->reencoded_types, key);
    struct common_fields *record = NULL;

    if (type || (type = written_type_define(copy->writer, event->format->system,
                                            event->format->name, typed->fields, count, &cause))) {
        map_set(&copy->reencoded_types, key, type);
        record = written_type_append(type, copy->writer, stream, time, event->owner.tid,
                                     typed->values, &cause);
    }
    if (!record)
        return fail(copy->error, "cannot convert an event of %s: %.900s", copy->trace->path,
                    cause.message);
    context_store(record, context_of(event));
    return true;
}

static bool transfer_foreign(struct merge_copy *copy, const struct event *event)
{
    struct writer_stream *stream = stream_for(copy, event->instance, event_cpu(event));
    uint64_t time = event->time + (uint64_t)copy->input->offset_ns;
    int32_t id = id_for(copy, event->format);

    if (!stream || id < 0 || !name_task(copy, event, stream, event->owner.pid))
        return false;
    if (event->lost)
        writer_lose(stream, 0, event->lost_uncounted && event->lost == 1 ? 0 : event->lost);
    if (id == REENCODED)
        return reencode(copy, event, stream, time);
    if (event->size > WRITER_MAX_PAGE - PAGE_OVERHEAD)
        return fail(copy->error, "%s has an event of over 1 MiB", copy->trace->path);

    uint8_t *payload = memcpy(writer_reserve(copy->writer, stream, time, event->size),
                              event->payload, event->size);

    memcpy(payload, &(uint16_t){(uint16_t)id}, sizeof(uint16_t));
    return true;
}

/* trace-cmd prints function_graph entries only if it has the exit format, under the kernel's id. */
static bool add_ftrace_formats(struct merge_copy *copy)
{
    const struct formats *formats = &copy->trace->formats;

    for (size_t id = 0; copy->has_its_tables && id <= formats->highest; id++)
        if (formats->by_id[id] && formats->by_id[id]->foreign &&
            strcmp(formats->by_id[id]->foreign->stored_system, "ftrace") == 0 &&
            id_for(copy, formats->by_id[id]) < 0)
            return false;
    return true;
}

static bool transfer_events(struct merge_copy *copy)
{
    const struct dat_file *file = &copy->trace->file;
    struct writer *writer = copy->writer;
    size_t first_stream = writer->stream_count;
    bool has_foreign = false, sound = true;

    for (const struct instance *instance = file->instances;
         sound && instance < file->instances + file->instance_count; instance++) {
        has_foreign |= !instance->recorded && instance->extent_count;
        sound = !instance->recorded || transfer_recorded(copy, instance);
    }
    if (!sound || !has_foreign)
        return sound;
    take_tables(copy);
    sound = add_ftrace_formats(copy);
    for (const struct event *event; sound && !writer->problem && (event = trace_next(copy->trace));)
        sound = !event_is_foreign(event) || transfer_foreign(copy, event);
    for (size_t i = first_stream; i < writer->stream_count; i++)
        writer_flush_stream(writer, writer->streams[i]);
    return sound;
}

bool transfer_trace(struct writer *writer, struct trace *trace, const struct merged_input *input,
                    const struct numbers *base, struct error *error)
{
    struct merge_copy copy = {.writer = writer,
                              .trace = trace,
                              .input = input,
                              .base = base,
                              .error = error,
                              .instances =
                                  xzalloc(trace->file.instance_count * sizeof *copy.instances),
                              .ids = xzalloc((UINT16_MAX + 1) * sizeof *copy.ids)};
    bool sound = add_instances(&copy) && transfer_events(&copy);

    free(copy.instances);
    free(copy.ids);
    renumberer_free(&copy.renumberer);
    map_free(&copy.reencoded_types, free);
    typed_values_free(&copy.typed);
    text_free(&copy.text);
    return sound;
}
