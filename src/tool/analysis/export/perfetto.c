// SPDX-License-Identifier: MIT
/* Perfetto's own format: TrackEvent packets on one sequence. The numbers are from its .proto files.
 */
#include "tool/analysis/export/formats.h"

#include "tool/analysis/export/protobuf.h"
#include "tool/analysis/export/timeline.h"
#include "util/alloc.h"

// clang-format off
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
       PACKET_FLAGS = 13, PACKET_TRACK = 60 };
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5,
       TRACK_COUNTER = 8 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6, PROCESS_LABELS = 8 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { COUNTER_UNIT = 3, UNIT_BYTES = 3 };
enum { EVENT_CATEGORY_IID = 3, EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_IID = 10,
       EVENT_TRACK = 11, EVENT_CATEGORY = 22, EVENT_NAME = 23, EVENT_VALUE = 30, EVENT_FLOW = 47,
       EVENT_FLOW_END = 48, EVENT_CALLSTACK_IID = 56 };
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { ANNOTATION_NAME_IID = 1, ANNOTATION_INTEGER = 4, ANNOTATION_STRING = 6,
       ANNOTATION_NAME = 10, ANNOTATION_ENTRY = 11 };
enum interned { INTERNED_CATEGORY = 1, INTERNED_EVENT = 2, INTERNED_ANNOTATION = 3, INTERNED_END };
enum { INTERNED_FUNCTION = 5, INTERNED_FRAME = 6, INTERNED_CALLSTACK = 7 };
enum { ENTRY_IID = 1, ENTRY_NAME = 2, FRAME_FUNCTION = 2, CALLSTACK_FRAME = 2 };
// clang-format on

#define SEQUENCE_ID 1

struct perfetto {
    struct timeline timeline;
    struct map names[INTERNED_END]; /* for intern_name(); its number is Perfetto's "iid" */
    struct map constants;      /* address of a string literal -> its iid as an annotation's name */
    struct map frames, stacks; /* for intern_key() */
    struct text interned;      /* the names and stacks that the present packet introduces */
};

static uint64_t group_uuid(const struct timeline_group *group)
{
    return 2 * (uint64_t)group->index + 1;
}

static uint64_t row_uuid(const struct timeline_row *row)
{
    return 2 * (uint64_t)row->index + 2;
}

static ALWAYS_INLINE size_t open_packet(struct text *out, unsigned flags)
{
    size_t packet = proto_open(out, TRACE_PACKET);

    proto_number(out, PACKET_SEQUENCE, SEQUENCE_ID);
    if (flags)
        proto_number(out, PACKET_FLAGS, flags);
    return packet;
}

static void add_group(struct timeline *timeline, const struct timeline_group *group)
{
    struct text *out = &timeline->stream.text, label = {0};
    size_t packet = open_packet(out, 0), track = proto_open(out, PACKET_TRACK);

    proto_number(out, TRACK_UUID, group_uuid(group));

    size_t process = proto_open(out, TRACK_PROCESS);

    text_printf(&label, "flyrec export %d", EXPORT_VERSION);
    proto_number(out, PROCESS_PID, (uint64_t)group->pid);
    proto_string(out, PROCESS_NAME, group->name);
    proto_string(out, PROCESS_LABELS, text_string(&label));
    proto_close(out, process);
    proto_close(out, track);
    proto_close(out, packet);
    text_free(&label);
}

/* Each row is a track. Perfetto merges sibling tracks with the same name, which gives the lane. */
static void add_row(struct timeline *timeline, const struct timeline_lane *lane,
                    const struct timeline_row *row)
{
    struct text *out = &timeline->stream.text;
    size_t packet = open_packet(out, 0), track = proto_open(out, PACKET_TRACK);

    proto_number(out, TRACK_UUID, row_uuid(row));
    if (lane->kind == LANE_THREAD && row == lane->rows) {
        size_t thread = proto_open(out, TRACK_THREAD);

        proto_number(out, THREAD_PID, (uint64_t)lane->group->pid);
        proto_number(out, THREAD_TID, (uint64_t)row->tid);
        /* Without the tid at the end of the lane's name, since Perfetto adds that itself. */
        proto_bytes(out, THREAD_NAME, lane->name, (size_t)(strrchr(lane->name, ' ') - lane->name));
        proto_close(out, thread);
    } else {
        proto_string(out, TRACK_NAME, lane->name);
        proto_number(out, TRACK_PARENT, group_uuid(lane->group));
    }
    if (lane->kind == LANE_MEMORY || lane->kind == LANE_COUNTER) {
        size_t counter = proto_open(out, TRACK_COUNTER);

        if (lane->kind == LANE_MEMORY)
            proto_number(out, COUNTER_UNIT, UNIT_BYTES);
        proto_close(out, counter);
    }
    proto_close(out, track);
    proto_close(out, packet);
}

static void add_interned_name(struct text *interned, unsigned table, uint64_t iid, const char *name)
{
    size_t entry = proto_open(interned, table);

    proto_number(interned, ENTRY_IID, iid);
    proto_string(interned, ENTRY_NAME, name);
    proto_close(interned, entry);
}

/* Writes the name as its iid; or in full, returning 0, if the table has no space left. */
static uint64_t add_name(struct perfetto *perfetto, enum interned table, const char *name,
                         unsigned iid_field, unsigned plain_field)
{
    struct text *out = &perfetto->timeline.stream.text, *interned = &perfetto->interned;
    bool is_new;
    uint64_t iid = intern_name(&perfetto->names[table], name, &is_new);

    if (is_new)
        add_interned_name(interned, table, iid, name);
    if (iid)
        proto_number(out, iid_field, iid);
    else
        proto_string(out, plain_field, name);
    return iid;
}

static ALWAYS_INLINE size_t open_annotation(struct perfetto *perfetto, unsigned field,
                                            const char *name, bool is_constant)
{
    size_t annotation = proto_open(&perfetto->timeline.stream.text, field);
    uintptr_t iid = is_constant ? (uintptr_t)map_get(&perfetto->constants, (uintptr_t)name) : 0;

    if (iid) {
        proto_number(&perfetto->timeline.stream.text, ANNOTATION_NAME_IID, iid);
        return annotation;
    }
    iid = add_name(perfetto, INTERNED_ANNOTATION, name, ANNOTATION_NAME_IID, ANNOTATION_NAME);
    if (is_constant)
        map_set(&perfetto->constants, (uintptr_t)name, (void *)iid);
    return annotation;
}

static ALWAYS_INLINE void add_detail(struct perfetto *perfetto, unsigned field,
                                     const struct detail *detail)
{
    struct text *out = &perfetto->timeline.stream.text;
    size_t annotation =
        open_annotation(perfetto, field, detail->name, detail->section == SECTION_GENERAL);

    if (detail->text)
        proto_string(out, ANNOTATION_STRING, detail->text);
    else
        proto_number(out, ANNOTATION_INTEGER, (uint64_t)detail->number);
    proto_close(out, annotation);
}

/* A frame's name has its file and line too, so that a flame graph tells the lines apart. */
static uint64_t intern_frame(struct perfetto *perfetto, const struct frame_record *frame)
{
    struct text *interned = &perfetto->interned;
    bool is_new;
    uint64_t iid = intern_key(&perfetto->frames, frame->key, &is_new);

    if (!is_new)
        return iid;
    add_interned_name(interned, INTERNED_FUNCTION, iid, frame->text);

    size_t entry = proto_open(interned, INTERNED_FRAME);

    proto_number(interned, ENTRY_IID, iid);
    proto_number(interned, FRAME_FUNCTION, iid);
    proto_close(interned, entry);
    return iid;
}

static uint64_t intern_stack(struct perfetto *perfetto, const struct site_record *site)
{
    struct text entry = {0};
    bool is_new;
    uint64_t iid = intern_key(&perfetto->stacks, site->key, &is_new);

    if (!is_new)
        return iid;
    proto_number(&entry, ENTRY_IID, iid);
    for (size_t i = site->frame_count; i-- > 0;)
        proto_number(&entry, CALLSTACK_FRAME, intern_frame(perfetto, site->frames[i]));
    proto_bytes(&perfetto->interned, INTERNED_CALLSTACK, entry.data, entry.length);
    text_free(&entry);
    return iid;
}

static void describe(struct perfetto *perfetto, const struct item *item)
{
    const struct detail *detail = item->details, *end = detail + item->detail_count;
    struct text *out = &perfetto->timeline.stream.text;

    add_name(perfetto, INTERNED_CATEGORY, item->category, EVENT_CATEGORY_IID, EVENT_CATEGORY);
    add_name(perfetto, INTERNED_EVENT, item->name, EVENT_NAME_IID, EVENT_NAME);
    if (item->flow)
        proto_fixed64(out, item->flow == FLOW_OUT ? EVENT_FLOW : EVENT_FLOW_END, item->correlation);
    if (item->correlation != ABSENT)
        add_detail(perfetto, EVENT_ANNOTATION,
                   &(struct detail){.name = "correlation", .number = (int64_t)item->correlation});
    if (item->site) {
        proto_number(out, EVENT_CALLSTACK_IID, intern_stack(perfetto, item->site));
        add_detail(perfetto, EVENT_ANNOTATION,
                   &(struct detail){.name = "site", .text = item->site->text});
    }
    for (; detail < end && detail->section == SECTION_GENERAL; detail++)
        add_detail(perfetto, EVENT_ANNOTATION, detail);
    while (detail < end) {
        enum detail_section section = detail->section;
        size_t dictionary =
            open_annotation(perfetto, EVENT_ANNOTATION, section_name(section), true);

        for (; detail < end && detail->section == section; detail++)
            add_detail(perfetto, ANNOTATION_ENTRY, detail);
        proto_close(out, dictionary);
    }
}

static void add_event(struct perfetto *perfetto, const struct item *item, unsigned type,
                      uint64_t time)
{
    struct text *out = &perfetto->timeline.stream.text, *interned = &perfetto->interned;
    size_t packet = open_packet(out, NEEDS_STATE);

    proto_number(out, PACKET_TIMESTAMP, time);

    size_t event = proto_open(out, PACKET_EVENT);

    proto_number(out, EVENT_TYPE, type);
    proto_number(out, EVENT_TRACK, row_uuid(item->row));
    if (type == TYPE_COUNTER)
        proto_number(out, EVENT_VALUE, (uint64_t)item->value);
    else if (type != TYPE_END)
        describe(perfetto, item);
    proto_close(out, event);
    if (interned->length)
        proto_bytes(out, PACKET_INTERNED, interned->data, interned->length);
    interned->length = 0;
    proto_close(out, packet);
}

static void add_item(struct timeline *timeline, const struct item *item)
{
    struct perfetto *perfetto = (struct perfetto *)timeline;
    unsigned type = item->kind == ITEM_VALUE      ? TYPE_COUNTER
                    : item->duration_ns == ABSENT ? TYPE_INSTANT
                                                  : TYPE_BEGIN;

    add_event(perfetto, item, type, item->start_ns);
    if (type == TYPE_BEGIN)
        add_event(perfetto, item, TYPE_END, item->start_ns + item->duration_ns);
}

static void close_perfetto(struct sink *sink)
{
    struct perfetto *perfetto = (struct perfetto *)sink;

    for (size_t i = 0; i < INTERNED_END; i++)
        map_free(&perfetto->names[i], NULL);
    map_free(&perfetto->constants, NULL);
    map_free(&perfetto->frames, NULL);
    map_free(&perfetto->stacks, NULL);
    text_free(&perfetto->interned);
    timeline_close(sink);
}

struct sink *perfetto_open(const char *path, bool gzip)
{
    static const struct sink_methods methods = {TIMELINE_RECORD_METHODS, .begin = timeline_begin,
                                                .close = close_perfetto};
    struct timeline *timeline = xzalloc(sizeof(struct perfetto));
    struct text *out = &timeline->stream.text;

    *timeline = (struct timeline){.sink.methods = &methods,
                                  .stream = {.path = path, .gzip = gzip},
                                  .add_group = add_group,
                                  .add_row = add_row,
                                  .add_item = add_item};
    proto_close(out, open_packet(out, STATE_CLEARED | NEEDS_STATE));
    return &timeline->sink;
}
