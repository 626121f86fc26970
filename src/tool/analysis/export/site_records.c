// SPDX-License-Identifier: MIT
#include "tool/analysis/export/site_records.h"

#include "tool/analysis/export/records.h"
#include "util/alloc.h"

#include <stdlib.h>

static char *clean_or_null(const char *string)
{
    return string ? clean_copy(string) : NULL;
}

static const struct frame_record *frame_record_of(struct map *frames, const struct frame *frame)
{
    uint64_t key = frame_key(frame);
    struct frame_record *record = map_get(frames, key);

    if (record)
        return record;
    record = xzalloc(sizeof *record);
    *record = (struct frame_record){.key = key,
                                    .text = clean_copy(frame->text),
                                    .function = clean_or_null(frame->function),
                                    .file = clean_or_null(frame->file),
                                    .module = clean_or_null(frame->module),
                                    .line = frame->line,
                                    .address = frame->address};
    map_set(frames, key, record);
    return record;
}

const struct site_record *site_record_of(struct site_records *records, struct sites *sites,
                                         uint32_t id)
{
    struct site_record *record = id ? map_get(&records->sites, id) : NULL;
    const struct site *site = id && !record ? sites_resolve(sites, id) : NULL;

    if (!site)
        return record;
    record = xzalloc(sizeof *record + site->frame_count * sizeof(struct frame_record *));
    record->frame_count = site->frame_count;
    /* Under recursion the site's frame comes several times, and the innermost is meant. */
    for (size_t i = site->frame_count; i-- > 0;) {
        record->frames[i] = frame_record_of(&records->frames, site->frames[i]);
        if (site->frames[i] == site->frame)
            record->depth = i;
    }
    record->key = hash_number(site->stack_key, record->depth);
    record->text = record->frames[record->depth]->text;
    map_set(&records->sites, id, record);
    return record;
}

static void free_frame(void *data)
{
    struct frame_record *frame = data;

    free(frame->text);
    free(frame->function);
    free(frame->file);
    free(frame->module);
    free(frame);
}

void site_records_free(struct site_records *records)
{
    map_free(&records->sites, free);
    map_free(&records->frames, free_frame);
}

uint64_t intern_key(struct map *numbers, uint64_t key, bool *is_new)
{
    uintptr_t number = (uintptr_t)map_get(numbers, key);

    *is_new = !number;
    if (*is_new) {
        number = numbers->count + 1;
        map_set(numbers, key, (void *)number);
    }
    return number;
}
