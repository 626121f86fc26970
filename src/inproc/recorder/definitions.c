// SPDX-License-Identifier: MIT
#include "inproc/recorder/definitions.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/formats.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/records.h"

struct defined_image {
    struct defined_image *next;
    struct program_event event;
    char bytes[]; /* its digest and its path */
};

static struct definitions {
    struct ring_writer writer;
    struct process_event process;
    struct defined_image *images;
    uint64_t begun_at;
    uint64_t needed_from;    /* the sequence of the first page that is needed, or 0 */
    uint64_t restated_pages; /* the pages that the last rewrite took */
} definitions;

void definitions_begin(const struct process_event *event, bool is_stored)
{
    definitions.process = *event;
    definitions.begun_at = clock_now();
    if (is_stored)
        definitions_write(&process_schema, event);
}

void definitions_describe_visit(struct span settings)
{
    definitions.process.settings = settings;
    /* A flight recorder still has older events, which the definitions must precede. */
    if (!arena_keeps_history(&process_arena))
        definitions.begun_at = clock_now();
}

void definitions_add_image(const struct program_event *event)
{
    struct defined_image *image = definitions.images;

    for (; image; image = image->next)
        if (image->event.hash == event->hash &&
            strcmp(span_string(image->event.path), span_string(event->path)) == 0)
            return;
    definitions_write(&program_schema, event);
    if (!(image = process_allocate(sizeof *image + event->sha256.size + event->path.size)))
        return;
    image->event = *event;
    image->event.sha256.data = memcpy(image->bytes, event->sha256.data, event->sha256.size);
    image->event.path.data =
        memcpy(image->bytes + event->sha256.size, event->path.data, event->path.size);
    image->next = definitions.images;
    definitions.images = image;
}

static bool is_time_to_restate(void)
{
    uint64_t kept = definitions.restated_pages;

    return definitions.writer.sequence - definitions.needed_from >
           kept + max_u64(kept / 2, rings_definition_pages(&process_arena));
}

bool definitions_write(struct event_type *type, const void *event)
{
    struct ring_writer *writer = &definitions.writer;
    const struct ring_group group = {
        .kind = RING_DEFINITIONS,
        .batch_pages = BATCH_PAGES,
        .needed_from = definitions.needed_from ? definitions.needed_from : UINT64_MAX};
    bool is_drained = rings_are_drained(&process_arena, RING_DEFINITIONS);
    uint64_t first_page = writer->sequence;

    if (!formats_register_type(&fragment_schema) || !formats_register_type(type)) {
        records_count_unplaced(&group);
        return false;
    }
    /* A rewritten definition must still be dated before every event that refers to it. */
    records_write_event((struct destination){writer, &group}, type,
                        is_drained ? clock_now() : definitions.begun_at,
                        event_fixed_part(type, event), event_spans(type, event));
    if (!definitions.needed_from)
        definitions.needed_from = first_page ? first_page : writer->sequence;

    return !is_drained && is_time_to_restate();
}

void definitions_restate(void (*restate)(void))
{
    uint64_t first_page = definitions.writer.sequence;

    definitions_write(&process_schema, &definitions.process);
    for (const struct defined_image *image = definitions.images; image; image = image->next)
        definitions_write(&program_schema, &image->event);
    restate();
    definitions.needed_from = first_page;
    definitions.restated_pages = definitions.writer.sequence - first_page;
}

/* Overwritten definitions count as lost events, which would spoil a flight recorder's history. */
void definitions_repeat(void (*restate)(void))
{
    uint64_t needed_from = definitions.needed_from;
    bool keeps_older = needed_from && arena_keeps_history(&process_arena) && !is_time_to_restate();

    definitions_restate(restate);
    if (keeps_older)
        definitions.needed_from = needed_from;
}

void definitions_forget_parent(void)
{
    definitions = (struct definitions){0};
}
