// SPDX-License-Identifier: MIT
/* The page: page/page.html, with its styles, the items, the overview and its scripts put in. */
#include "tool/analysis/export/formats.h"

#include "tool/analysis/export/busy.h"
#include "tool/analysis/export/density.h"
#include "tool/analysis/export/output_stream.h"
#include "tool/analysis/export/overview.h"
#include "tool/analysis/export/packed_items.h"
#include "tool/output/json.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

/* Past either, items are only counted; except for some more of those that went wrong. */
#define MAX_ITEMS 2000000
#define MAX_ITEM_BYTES 128000000
#define MAX_LATE_TROUBLES 10000

#define STYLE_MARK "<!-- style -->"
#define DATA_MARK "<!-- data and scripts -->"

extern const char page_html[], page_style[], page_script[];

struct html {
    struct timeline timeline;
    struct output_stream output_stream;
    struct overview overview;
    struct packed_items items;
    uint64_t last_item;      /* the number of the record just given, or ABSENT */
    struct map busy;         /* by group */
    struct map densities;    /* by lane */
    uint64_t summarised_ns;  /* from when there are only densities */
    uint64_t left_out, late; /* items since then: not kept, and kept */
};

static void *zeroed_entry(struct map *map, uint64_t key, size_t size)
{
    void *entry = map_get(map, key);

    if (!entry)
        map_set(map, key, entry = xzalloc(size));
    return entry;
}

static void add_item(struct timeline *timeline, const struct item *item)
{
    struct html *html = (struct html *)timeline;
    bool is_full = html->items.count >= MAX_ITEMS || html->items.bytes >= MAX_ITEM_BYTES;
    bool is_trouble = item->outcome == OUTCOME_FAILED || item->outcome == OUTCOME_UNFINISHED;

    if (!is_full || (is_trouble && html->late < MAX_LATE_TROUBLES &&
                     html->items.bytes < MAX_ITEM_BYTES + MAX_ITEM_BYTES / 8)) {
        html->late += is_full;
        html->last_item = html->items.count;
        packed_items_add(&html->items, item);
        timeline->sink.has_failed = !output_stream_pause(&html->output_stream);
        return;
    }
    if (!html->left_out++)
        html->summarised_ns = item->start_ns;
    html->last_item = ABSENT;
    density_add(zeroed_entry(&html->densities, item->lane->index, sizeof(struct density)),
                html->summarised_ns, item);
}

static void add_call(struct sink *sink, const struct call_record *call)
{
    struct html *html = (struct html *)sink;

    timeline_add_call(sink, call);
    overview_add_call(&html->overview, call, html->last_item);
}

static void add_work(struct sink *sink, const struct work_record *work)
{
    struct html *html = (struct html *)sink;
    const struct group *group = timeline_group(&html->timeline, &work->actor);

    timeline_add_work(sink, work);
    overview_add_work(&html->overview, work, html->last_item);
    if (work->kind != WORK_OTHER && work->device_ns != ABSENT)
        busy_add(zeroed_entry(&html->busy, group->index, sizeof(struct busy)), work->start_ns,
                 work->device_ns);
}

static void add_note(struct sink *sink, const struct note_record *note)
{
    struct html *html = (struct html *)sink;

    timeline_add_note(sink, note);
    overview_add_note(&html->overview, note, html->last_item);
}

static void add_object(struct sink *sink, const struct object_record *object)
{
    overview_add_object(&((struct html *)sink)->overview, object);
}

static void add_memory(struct sink *sink, const struct memory_record *memory)
{
    struct overview *overview = &((struct html *)sink)->overview;

    timeline_add_memory(sink, memory);
    overview->peak_bytes = max_u64(overview->peak_bytes, memory->bytes);
}

static void add_lanes(struct text *out, struct html *html)
{
    const struct timeline *timeline = &html->timeline;

    json_open(out, "groups", '[');
    for (size_t i = 0; i < timeline->group_count; i++) {
        struct busy *busy = map_get(&html->busy, i);

        json_open(out, NULL, '{');
        json_string(out, "name", timeline->groups[i]->name);
        json_signed(out, "pid", timeline->groups[i]->real_pid);
        json_unsigned(out, "rank", timeline->groups[i]->origin->rank);
        json_signed(out, "busy_ns", busy ? (int64_t)busy_finish(busy) : -1);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_open(out, "lanes", '[');
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = timeline->lanes[i];
        const struct density *density = map_get(&html->densities, i);

        json_open(out, NULL, '{');
        json_string(out, "name", lane->name);
        json_unsigned(out, "group", lane->group->index);
        json_unsigned(out, "kind", lane->kind);
        if (density)
            density_add_json(out, density);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

/* A number in a browser has 53 bits, so times count from the first item. */
static void add_times(struct text *out, const struct html *html, const struct catalog *catalog)
{
    uint64_t base = html->items.count ? html->items.base_ns : catalog->last_time;

    json_key(out, "base_ns");
    text_printf(out, "\"%" PRIu64 "\"", base);
    json_signed(out, "first_ns", (int64_t)(min_u64(catalog->first_time, base) - base));
    json_signed(out, "last_ns", (int64_t)(max_u64(catalog->last_time, base) - base));
    json_signed(out, "summarised_ns", html->left_out ? (int64_t)(html->summarised_ns - base) : 0);
}

/* With no < in it, nothing can end its element. In JSON there is one only inside strings. */
static void add_escaped_json(struct text *out, const char *json)
{
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        text_add_bytes(out, json, (size_t)(bracket - json));
        text_add(out, "\\u003c");
    }
    text_add(out, json);
}

static void say_summarised(const struct html *html)
{
    struct text moment = {0};

    text_add_exact_moment(&moment, html->summarised_ns);
    say("the page has room for %" PRIu64 " items, and summarises the %" PRIu64
        " from %s on; --from and --to choose a range",
        html->items.count, html->left_out, text_string(&moment));
    text_free(&moment);
}

static void end(struct sink *sink, const struct source *source)
{
    struct html *html = (struct html *)sink;
    struct text *out = &html->output_stream.text, json = {0};

    packed_items_finish(&html->items);
    json_open(&json, NULL, '{');
    json_unsigned(&json, "version", EXPORT_VERSION);
    json_unsigned(&json, "items", html->items.count);
    json_unsigned(&json, "left_out", html->left_out);
    add_times(&json, html, source->catalog);
    add_lanes(&json, html);
    overview_add_json(&json, &html->overview, source);
    text_add_char(&json, '}');
    text_add(out, "</script>\n<script id=\"overview\" type=\"application/json\">");
    add_escaped_json(out, text_string(&json));
    text_printf(out, "</script>\n<script>\n%s</script>%s", page_script,
                strstr(page_html, DATA_MARK) + strlen(DATA_MARK));
    text_free(&json);
    if (html->left_out)
        say_summarised(html);
}

static bool close_html(struct sink *sink, struct error *error)
{
    struct html *html = (struct html *)sink;
    bool is_whole = output_stream_close(&html->output_stream, error);

    map_free(&html->busy, free);
    map_free(&html->densities, free);
    overview_free(&html->overview);
    timeline_free(&html->timeline);
    free(html);
    return is_whole;
}

struct sink *html_open(const char *path, bool gzip)
{
    static const struct sink_methods methods = {timeline_begin, add_call,   add_work, add_note,
                                                add_object,     add_memory, end,      close_html};
    const char *style = strstr(page_html, STYLE_MARK), *body = style + strlen(STYLE_MARK);
    struct html *html = xzalloc(sizeof *html);

    html->timeline = (struct timeline){{&methods}, .add_item = add_item};
    html->output_stream = (struct output_stream){path, gzip};
    text_printf(
        &html->output_stream.text,
        "%.*s<style>\n%s</style>%.*s<script id=\"items\" type=\"application/octet-stream\">",
        (int)(style - page_html), page_html, page_style, (int)(strstr(body, DATA_MARK) - body),
        body);
    packed_items_start(&html->items, &html->output_stream.text);
    return &html->timeline.sink;
}
