// SPDX-License-Identifier: MIT
#include "tool/reader/device_decoder.h"

#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_FALLBACKS 65536

static struct format *add_owned(struct device_decoder *decoder, const struct point *point)
{
    return *APPEND(decoder->own, decoder->own_count) = format_of_point(point, 0);
}

void device_decoder_add_metadata(struct device_decoder *decoder, const struct metadata *metadata)
{
    metadata_for_each (entry, metadata, META_DEVICE_FORMAT) {
        char *description = xstrdup(entry);
        struct point point;

        if (point_parse(description, &point, &(uint16_t){0}))
            device_formats_add(&decoder->known, add_owned(decoder, &point));
        free(description);
    }
}

static void learn_stored_formats(struct device_decoder *decoder)
{
    for (size_t id = 0; decoder->stored && id <= decoder->stored->highest; id++) {
        struct format *format = decoder->stored->by_id[id];

        if (format && format_is_device_point(format) && !map_get(&decoder->taken, id)) {
            map_set(&decoder->taken, id, format);
            device_formats_add(&decoder->known, format);
        }
    }
}

/* For a record that fits no known format: shows the format's text or hash, then the values. */
static struct format *make_fallback(struct device_decoder *decoder,
                                    const struct slot_record *record)
{
    static const char *const conversions[8] = {"",      "%lld", "%llu", "%.9g",
                                               "%.17g", "%a",   "%a",   "%a"};
    const struct format *named = device_formats_named(&decoder->known, record);
    struct text text = {0};

    if (!named)
        text_printf(&text, "unknown format %08x", record->format);
    for (const char *at = named ? named->point.format : ""; *at; at++)
        text_add_bytes(&text, *at == '%' ? "%%" : at, *at == '%' ? 2 : *at != '\n' || at[1]);
    for (size_t i = 0; i < info_value_count(record->info); i++)
        text_printf(&text, "%s%s", i ? ", " : " [", conversions[info_type(record->info, i)]);
    text_add(&text, info_value_count(record->info) ? "]" : "");

    struct point point = device_point(info_kind(record->info), named ? named->point.file : "?",
                                      record->line, text_string(&text));
    struct format *format = add_owned(decoder, &point);

    text_free(&text);
    return format;
}

static const struct format *format_for(struct device_decoder *decoder, struct slot_record *record)
{
    const struct format *format = device_formats_suiting(&decoder->known, record);

    if (format)
        return format;
    /* Only a damaged trace needs so many. The rest share one format for each kind. */
    if (decoder->fallbacks.count >= MAX_FALLBACKS)
        *record = (struct slot_record){.info = info_kind(record->info)};

    uint64_t key = hash_number(hash_number(hash_number(HASH_START, record->info), record->format),
                               record->line);

    format = map_get(&decoder->fallbacks, key);
    if (!format) {
        learn_stored_formats(decoder);
        format = make_fallback(decoder, record);
        map_set(&decoder->fallbacks, key, (void *)format);
    }
    decoder->unknown += !device_formats_named(&decoder->known, record);
    return format;
}

const struct event *device_decoder_resolve(struct device_decoder *decoder,
                                           const struct event *event)
{
    struct device_record_event stored;
    struct device_origin origin;

    if (LIKELY(!event_is(event, &device_record_schema)))
        return event;
    event_decode(event, &stored);
    memcpy(&origin, &stored, sizeof origin);

    struct slot_record record = {.format = stored.format, .info = stored.info, .line = stored.line};

    if (info_kind(record.info) >= FLYREC_KINDS)
        return event;
    if (stored.values.size)
        memcpy(record.values, stored.values.data,
               min_u64(stored.values.size, sizeof record.values));
    decoder->event = *event;
    decoder->event.format = format_for(decoder, &record);
    decoder->event.payload = memcpy(decoder->payload, event->payload, sizeof(struct common_fields));
    decoder->event.size = decoder->event.format->min_size;
    decoder->event.reassembled = NULL;
    device_payload_fill(decoder->payload, decoder->event.format, &origin, &record);
    return &decoder->event;
}

void device_decoder_free(struct device_decoder *decoder)
{
    device_formats_free(&decoder->known);
    map_free(&decoder->taken, NULL);
    map_free(&decoder->fallbacks, NULL);
    for (size_t i = 0; i < decoder->own_count; i++)
        free(decoder->own[i]);
    free(decoder->own);
}
