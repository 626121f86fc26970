// SPDX-License-Identifier: MIT
/* The answer of flyrec leaks as JSON. */
#include "tool/output/json.h"
#include "tool/analysis/leaks/groups.h"
#include "tool/format/site.h"

#include <stdlib.h>

static const char *const state_names[GROUP_STATES] = {
    [GROUP_LEAKED] = "leaked", [GROUP_HELD] = "held", [GROUP_PILED_UP] = "piled-up"};

static void add_site_json(struct text *out, const char *key, const char *frames_key,
                          struct reader *reader, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);

    json_string(out, key, site ? site->text : NULL);
    site_add_frames_json(out, frames_key, site);
}

static void add_site_parts(struct text *out, struct reader *reader, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);
    struct text build_id = {0};

    site_add_json(out, site);
    if (!site)
        return;

    const struct frame *frame = site->frame;

    if (frame->build_id)
        text_add_hex(&build_id, (struct span){frame->build_id->data, frame->build_id->length}, "");
    json_string(out, "function", frame->function);
    json_string(out, "file", frame->file);
    json_signed(out, "line", frame->line);
    json_string(out, "module", frame->module);
    json_unsigned(out, "address", frame->address);
    json_string(out, "build_id", text_string(&build_id));
    text_free(&build_id);
}

static void open_object(struct text *out, const struct tracked_object *object)
{
    json_open(out, NULL, '{');
    json_string(out, "kind", tracker_kind_name(object));
    json_signed(out, "id", object->id);
    if (object->name)
        json_string(out, "name", object->name);
    json_signed(out, "pid", object->pid);
    json_unsigned(out, "bytes", object->bytes);
    json_string(out, "created_by", object->created_by);
}

static void add_objects(struct text *out, struct reader *reader, const struct object_groups *groups,
                        bool is_judged)
{
    json_open(out, "leaks", '[');
    for (size_t i = 0; i < groups->object_count; i++) {
        const struct tracked_object *object = groups->objects[i];

        open_object(out, object);
        json_unsigned(out, "retains", object->retains);
        json_unsigned(out, "releases", object->releases);
        if (is_judged)
            json_bool(out, "hint", groups_find(groups, reader, object)->state != GROUP_LEAKED);
        add_site_parts(out, reader, object->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_groups(struct text *out, struct reader *reader, const struct object_groups *groups,
                       bool is_judged)
{
    json_open(out, "sites", '[');
    for (size_t i = 0; i < groups->count; i++) {
        const struct object_group *group = groups->groups[i];

        json_open(out, NULL, '{');
        json_string(out, "kind", tracker_kind_name(group->first));
        if (group->first->name)
            json_string(out, "name", group->first->name);
        json_signed(out, "pid", group->first->pid);
        json_string(out, "created_by", group->first->created_by);
        json_unsigned(out, "count", group->count);
        json_unsigned(out, "bytes", group->bytes);
        if (is_judged) {
            json_string(out, "state", state_names[group->state]);
            json_bool(out, "hint", group->state != GROUP_LEAKED);
            json_unsigned(out, "grew_to", group->grew_to);
            json_unsigned(out, "grew_to_bytes", group->grew_to_bytes);
        }
        add_site_parts(out, reader, group->first->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_misuses(struct text *out, struct reader *reader, const struct tracker *tracker)
{
    json_open(out, "used_after_release", '[');
    for (size_t i = 0; i < tracker->misuse_count; i++) {
        const struct misuse *misuse = tracker->misuses[i];

        open_object(out, &misuse->object);
        json_string(out, "used_by", misuse->function);
        json_unsigned(out, "count", misuse->count);
        add_site_json(out, "created_at", "created_frames", reader, misuse->object.site);
        add_site_json(out, "released_at", "released_frames", reader, misuse->object.release_site);
        add_site_parts(out, reader, misuse->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_peaks(struct text *out, struct reader *reader, const struct leaks *leaks)
{
    size_t count;
    struct kind_count *peaks = growth_peaks(&leaks->growth, &reader->catalog, &count);

    json_unsigned(out, "peak_bytes", leaks->tracker.peak_bytes);
    json_open(out, "peak_counts", '{');
    for (size_t i = 0; i < count; i++)
        json_unsigned(out, peaks[i].kind, peaks[i].most);
    text_add_char(out, '}');
    free(peaks);
}

void leaks_add_json(void *state, struct reader *reader, struct text *out)
{
    const struct leaks *leaks = state;
    struct object_groups groups = (leaks->at ? groups_at_moment : groups_at_end)(leaks, reader);

    add_objects(out, reader, &groups, !leaks->at);
    add_groups(out, reader, &groups, !leaks->at);
    if (leaks->at) {
        json_unsigned(out, "at_ns", leaks->time);
        json_unsigned(out, "live_bytes", groups.totals[GROUP_LEAKED].device_bytes);
    } else {
        add_misuses(out, reader, &leaks->tracker);
        add_peaks(out, reader, leaks);
    }
    if (leaks->signal)
        json_signed(out, "signal", leaks->signal);
    if (leaks->has_hung)
        json_bool(out, "hung", true);
    /* In the live view, the summary in the same JSON object has this key. */
    if (reader->trace)
        json_unsigned(out, "lost", reader->catalog.lost);
    groups_free(&groups);
}
