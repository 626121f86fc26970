// SPDX-License-Identifier: MIT
#include "tool/analysis/report/site_members.h"

#include "tool/format/site.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_CACHED_BYTES (16u << 20)
#define MAX_HELD_BYTES (64u << 20)

struct blank {
    size_t offset;
    uint32_t site;
};

static bool has_site(const struct event *event)
{
    return event_is(event, &launch_schema) || event_is(event, &transfer_schema) ||
           event_is(event, &command_schema) || event_is(event, &allocate_schema) ||
           event_is(event, &release_schema) || event_is(event, &create_schema) ||
           event_is(event, &stale_schema) || event_is(event, &caller_schema) ||
           event_is(event, &operator_schema);
}

static void add_members(struct site_members *members, struct text *out, uint32_t id)
{
    const char *known = map_get(&members->cache, id);

    if (known) {
        text_add(out, known);
        return;
    }

    const struct site *site = sites_resolve(members->sites, id);
    size_t start = out->length;

    site_add_json(out, site);
    if (members->cached_bytes > MAX_CACHED_BYTES) {
        map_free(&members->cache, free);
        members->cached_bytes = 0;
    }
    if (site) {
        map_set(&members->cache, id, xstrdup(text_string(out) + start));
        members->cached_bytes += out->length - start;
    }
}

void site_members_flush(struct site_members *members)
{
    struct text *out = &members->printer->text;
    const char *held = text_string(&members->held);
    size_t done = 0;

    for (size_t i = 0; i < members->blank_count; done = members->blanks[i++].offset) {
        text_add_bytes(out, held + done, members->blanks[i].offset - done);
        add_members(members, out, members->blanks[i].site);
    }
    text_add_bytes(out, held + done, members->held.length - done);
    members->held.length = 0;
    free(members->blanks);
    members->blanks = NULL;
    members->blank_count = 0;
    map_free(&members->awaited, NULL);
}

static bool is_defined(const struct site_members *members, uint64_t id)
{
    return !id || sites_has(members->sites, (uint32_t)id);
}

static bool lacks_any(const struct site_members *members)
{
    map_for_each (slot, &members->awaited)
        if (!is_defined(members, (uintptr_t)slot->value))
            return true;
    return false;
}

struct text *site_members_begin_line(struct site_members *members, const struct event *event)
{
    if (members->awaited.count) {
        if (event->format->role == FORMAT_CALL_EXIT)
            map_set(&members->awaited, thread_key(event), NULL);
        if (!lacks_any(members) || members->held.length > MAX_HELD_BYTES)
            site_members_flush(members);
    }

    uint32_t id = has_site(event) ? (uint32_t)named_number(event, "site") : 0;

    if (!is_defined(members, id))
        map_set(&members->awaited, thread_key(event), (void *)(uintptr_t)id);
    return members->awaited.count ? &members->held : &members->printer->text;
}

void site_members_add(struct site_members *members, struct text *out, const struct event *event)
{
    if (!has_site(event))
        return;

    uint32_t id = (uint32_t)named_number(event, "site");

    if (out == &members->held)
        *APPEND(members->blanks, members->blank_count) =
            (struct blank){.offset = out->length, .site = id};
    else
        add_members(members, out, id);
}

void site_members_free(struct site_members *members)
{
    map_free(&members->cache, free);
    map_free(&members->awaited, NULL);
    text_free(&members->held);
    free(members->blanks);
}
