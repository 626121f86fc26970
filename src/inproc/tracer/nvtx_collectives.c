// SPDX-License-Identifier: MIT
#include "inproc/tracer/nvtx_collectives.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/sites/sites.h"
#include "shared/events/collectives.h"
#include "shared/events/events.h"

#include <inttypes.h>
#include <stdlib.h>

#define SCHEMA_IS_STATIC 1
/* Bits of a schema's mask: its type, entries, count, size and id are set. */
#define SCHEMA_NEEDS (1 << 2 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 8)

/* NVTX's nvtxPayloadSchemaEntry_t. */
struct nvtx_entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t detail, offset;
    const void *unread[2];
};

/* The start of nvtxPayloadSchemaAttr_t. */
struct nvtx_schema {
    uint64_t mask;
    const char *name;
    uint64_t type, flags;
    const struct nvtx_entry *entries;
    size_t count, size, alignment;
    uint64_t id;
};

enum payload_item {
    COMM,
    BYTES,
    OPERATOR,
    ROOT,
    PEER,
    RANK,
    RANKS,
    DEVICES,
    ITEM_COUNT
};

static const struct {
    const char *name;
    enum payload_item item;
} entry_names[] = {{"NCCL communicator ID", COMM},
                   {"Message size [bytes]", BYTES},
                   {"Bytes", BYTES},
                   {"Reduction operation", OPERATOR},
                   {"Root", ROOT},
                   {"Peer rank", PEER},
                   {"Rank", RANK},
                   {"No. of ranks", RANKS},
                   {"No. of devices", DEVICES}};

/* For each item, its offset in a layout and its value in a payload. */
struct payload_items {
    bool has[ITEM_COUNT];
    uint64_t of[ITEM_COUNT];
};

static struct table layouts;

static size_t size_of(enum payload_item item)
{
    return item == COMM ? sizeof(uint64_t) : item == BYTES ? sizeof(size_t) : sizeof(int);
}

/* Two releases in one process have the same ids, but their sizes differ where their layouts do. */
static uint64_t layout_key(uint64_t id, size_t size)
{
    return hash_number(hash_number(HASH_START, id), size);
}

static bool is_nccl(const char *domain)
{
    return domain && strcmp(domain, COLLECTIVES_DOMAIN) == 0;
}

static void add_entry(struct payload_items *layout, const struct nvtx_entry *entry,
                      size_t payload_size)
{
    for (size_t i = 0; entry->name && !entry->flags && i < COUNT_OF(entry_names); i++) {
        enum payload_item item = entry_names[i].item;

        if (strcmp(entry->name, entry_names[i].name) == 0 && entry->offset <= payload_size &&
            size_of(item) <= payload_size - entry->offset) {
            layout->has[item] = true;
            layout->of[item] = entry->offset;
        }
    }
}

uint64_t collectives_register_schema(const char *domain, const struct nvtx_schema *schema)
{
    struct payload_items *layout = is_nccl(domain) && schema &&
                                           (schema->mask & SCHEMA_NEEDS) == SCHEMA_NEEDS &&
                                           schema->type == SCHEMA_IS_STATIC && schema->entries
                                       ? calloc(1, sizeof *layout)
                                       : NULL;

    if (!layout)
        return 0;
    /* Past the first entry, an offset of 0 is one that was not given. NCCL gives them all. */
    for (size_t i = 0; i < schema->count; i++)
        if (i == 0 || schema->entries[i].offset)
            add_entry(layout, &schema->entries[i], schema->size);
    return table_add(&layouts, layout_key(schema->id, schema->size), layout) ? schema->id : 0;
}

/* It has no items if the payload is not one of NCCL's. */
static struct payload_items read_payload(const char *domain, const struct nvtx_payload *payload)
{
    const struct payload_items *layout =
        payload && is_nccl(domain) && payload->data
            ? table_find(&layouts, layout_key(payload->schema, payload->size))
            : NULL;
    struct payload_items found = {0};

    for (enum payload_item item = 0; layout && item < ITEM_COUNT; item++) {
        found.has[item] = layout->has[item];
        if (found.has[item])
            found.of[item] =
                load_unsigned((const char *)payload->data + layout->of[item], size_of(item));
    }
    return found;
}

/* The number of an operator that the program has made differs from rank to rank. */
static const char *operator_name(uint64_t number)
{
    static const char *const names[] = {"sum", "prod", "max", "min", "avg"};

    return number < COUNT_OF(names) ? names[number] : "custom";
}

/* Counts from 1: a communicator's collectives, or its messages to one peer, or those from one. */
static uint64_t next_number(const char *kind, const struct payload_items *call)
{
    static struct table counts;
    uint64_t key =
        hash_string(hash_number(hash_number(HASH_START, call->of[COMM]), call->of[PEER]), kind);
    uint64_t *count = table_claim(&counts, key, sizeof *count);

    /* Relaxed: the program orders its calls on one communicator. */
    return count ? __atomic_add_fetch(count, 1, __ATOMIC_RELAXED) : 0;
}

#define BEGIN(kind, more, ...)                                                    \
    flyrec_span_begin(span, channel, NVTX_LEVEL,                                  \
                      kind " name=%s domain=%s comm=%#" PRIx64 " number=%" PRIu64 \
                           " bytes=%" PRIu64 more,                                \
                      name, domain, call.of[COMM], number, __VA_ARGS__)

bool collectives_begin(flyrec_span *span, flyrec_channel *channel, const char *domain,
                       const char *name, const struct nvtx_payload *payload, const void *caller)
{
    struct payload_items call = read_payload(domain, payload);

    if (!call.has[BYTES] || !name)
        return false;

    bool sends = strcmp(name, "ncclSend") == 0, receives = strcmp(name, "ncclRecv") == 0;

    /* Others with a peer are one-sided, so no rank has to match them. */
    if (call.has[PEER] != (sends || receives))
        return false;

    uint64_t bytes = call.of[BYTES], number = next_number(sends      ? POINT_SEND
                                                          : receives ? POINT_RECEIVE
                                                                     : POINT_COLLECTIVE,
                                                          &call);
    const char *op = operator_name(call.of[OPERATOR]);
    int root = (int)call.of[ROOT], peer = (int)call.of[PEER];

    if (sends)
        BEGIN(POINT_SEND, " peer=%d", bytes, peer);
    else if (receives)
        BEGIN(POINT_RECEIVE, " peer=%d", bytes, peer);
    else if (call.has[OPERATOR] && call.has[ROOT])
        BEGIN(POINT_COLLECTIVE, " op=%s root=%d", bytes, op, root);
    else if (call.has[OPERATOR])
        BEGIN(POINT_COLLECTIVE, " op=%s", bytes, op);
    else if (call.has[ROOT])
        BEGIN(POINT_COLLECTIVE, " root=%d", bytes, root);
    else
        BEGIN(POINT_COLLECTIVE, "", bytes);
    if (span->channel_) {
        struct caller_event event = {.site = site_of(caller)};

        record_event(&caller_schema, clock_now(), &event);
    }
    return true;
}

void collectives_note_communicator(flyrec_channel *channel, const char *domain,
                                   const struct nvtx_payload *payload)
{
    struct payload_items made = read_payload(domain, payload);

    /* A communicator that is set up in the background has no id yet. */
    if (made.of[COMM] && (made.has[DEVICES] || (made.has[RANK] && made.has[RANKS])))
        flyrec_event(channel, NVTX_LEVEL, POINT_COMMUNICATOR " comm=%#" PRIx64 " rank=%d ranks=%d",
                     made.of[COMM], made.has[DEVICES] ? ALL_RANKS : (int)made.of[RANK],
                     (int)made.of[made.has[DEVICES] ? DEVICES : RANKS]);
}
