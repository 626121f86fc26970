// SPDX-License-Identifier: MIT
#include "tool/analysis/export/packed_items.h"

#include "tool/analysis/export/protobuf.h"
#include "util/alloc.h"

#include "shared/base/xxh3.h"

#define PIECE_BYTES (64u << 10)
#define LEVEL 3 /* of zlib */

static void *allocate(void *context, unsigned count, unsigned size)
{
    (void)context;
    return xzalloc((size_t)count * size);
}

void packed_items_start(struct packed_items *items, struct text *out)
{
    items->out = out;
    items->deflater.zalloc = allocate;
    deflateInit(&items->deflater, LEVEL);
    base64_encode_init(&items->encoder);
}

static void compress_plain(struct packed_items *items, int flush)
{
    z_stream *deflater = &items->deflater;
    uint8_t packed[PIECE_BYTES / 4];
    char encoded[BASE64_ENCODE_LENGTH(sizeof packed)];

    deflater->next_in = (uint8_t *)items->plain.data;
    deflater->avail_in = (unsigned)items->plain.length;
    do {
        deflater->next_out = packed;
        deflater->avail_out = sizeof packed;
        deflate(deflater, flush);
        text_add_bytes(items->out, encoded,
                       base64_encode_update(&items->encoder, encoded,
                                            sizeof packed - deflater->avail_out, packed));
    } while (!deflater->avail_out);
    items->plain.length = 0;
}

/* Zigzag encoding, as in protocol buffers. */
static void add_signed(struct text *out, int64_t number)
{
    text_add_varint(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

static void add_string(struct text *out, const char *string)
{
    text_add_varint(out, strlen(string));
    text_add(out, string);
}

static void add_name(struct packed_items *items, const char *name)
{
    bool is_new;
    uint64_t number = intern_name(&items->names, name, &is_new);

    text_add_varint(&items->plain, is_new ? 0 : number);
    if (is_new || !number)
        add_string(&items->plain, name);
}

static void add_stack(struct packed_items *items, const struct site_record *site)
{
    struct text *out = &items->plain;
    bool is_new = false;

    text_add_varint(out, site ? intern_key(&items->stacks, site->key, &is_new) : 0);
    if (!is_new)
        return;
    text_add_varint(out, site->depth);
    text_add_varint(out, site->frame_count);
    for (size_t i = 0; i < site->frame_count; i++) {
        const struct frame_record *frame = site->frames[i];

        text_add_varint(out, intern_key(&items->frames, frame->key, &is_new));
        if (is_new) {
            add_string(out, frame->text);
            add_string(out, frame->file ? frame->file : frame->module ? frame->module : "");
        }
    }
}

static void add_details(struct packed_items *items, const struct item *item)
{
    struct text *text = &items->details;

    text->length = 0;
    for (size_t i = 0; i < item->detail_count; i++) {
        const struct detail *detail = &item->details[i];
        const char *type = detail->type ? detail->type : "";

        text_add_char(text, (char)('0' + detail->section));
        text_add(text, type);
        text_add(text, *type && type[strlen(type) - 1] != '*' ? " " : "");
        text_add(text, detail->name);
        text_add_char(text, '\x1f');
        if (detail->text)
            text_add(text, detail->text);
        else
            text_add_signed(text, detail->number);
        text_add_char(text, '\x1e');
    }

    uint64_t hash = XXH3_64bits(text->data, text->length);
    size_t slot = hash_slot(hash, REMEMBERED_DETAILS - 1);

    if (items->remembered[slot].hash == hash) {
        text_add_varint(&items->plain, 2 * (items->count - items->remembered[slot].item) + 1);
    } else {
        text_add_varint(&items->plain, 2 * text->length);
        text_add_bytes(&items->plain, text->data, text->length);
    }
    items->remembered[slot].hash = hash;
    items->remembered[slot].item = items->count;
}

void packed_items_add(struct packed_items *items, const struct item *item)
{
    struct text *out = &items->plain;
    bool has_duration = item->duration_ns != ABSENT;
    size_t before = out->length;

    if (!items->count)
        items->base_ns = items->last_ns = item->start_ns;
    text_add_char(out,
                  (char)(item->kind | item->outcome << 3 | item->flow << 5 | has_duration << 7));
    text_add_varint(out, item->lane->index);
    add_signed(out, (int64_t)(item->start_ns - items->last_ns));
    if (item->kind == ITEM_VALUE) {
        add_signed(out, item->value);
    } else {
        if (has_duration)
            text_add_varint(out, item->duration_ns);
        add_name(items, item->name);
        text_add_varint(out, item->correlation + 1);
        add_stack(items, item->site);
        add_details(items, item);
    }
    items->last_ns = item->start_ns;
    items->count++;
    items->bytes += out->length - before;
    if (out->length >= PIECE_BYTES)
        compress_plain(items, Z_NO_FLUSH);
}

void packed_items_finish(struct packed_items *items)
{
    char rest[BASE64_ENCODE_FINAL_LENGTH];

    compress_plain(items, Z_FINISH);
    text_add_bytes(items->out, rest, base64_encode_final(&items->encoder, rest));
    deflateEnd(&items->deflater);
    text_free(&items->plain);
    text_free(&items->details);
    map_free(&items->names, NULL);
    map_free(&items->stacks, NULL);
    map_free(&items->frames, NULL);
}
