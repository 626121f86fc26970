// SPDX-License-Identifier: MIT
#include "tool/reader/site_store.h"

#include "util/io.h"

/* A record is a struct stored_site, and then the bytes of its spans. */
struct record_place {
    uint64_t offset, size;
};

#define SPANS_OF(event)                                                                       \
    {                                                                                         \
        &(event).module, &(event).build_id, &(event).function, &(event).file, &(event).frames \
    }

bool site_store_put(struct site_store *store, struct stored_site site)
{
    const struct span *spans[] = SPANS_OF(site.event);

    if ((!store->records && !(store->records = tmpfile())) ||
        (!store->index && !(store->index = tmpfile())))
        return false;
    store->scratch.length = 0;
    text_add_bytes(&store->scratch, &site, sizeof site);
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        text_add_bytes(&store->scratch, spans[i]->data, spans[i]->size);

    struct record_place place = {.offset = store->size, .size = store->scratch.length};

    store->size += place.size;
    return write_all_at(fileno(store->records), store->scratch.data, place.size, place.offset) &&
           write_all_at(fileno(store->index), &place, sizeof place, site.event.site * sizeof place);
}

bool site_store_get(struct site_store *store, uint32_t id, struct stored_site *site)
{
    struct span *spans[] = SPANS_OF(site->event);
    struct record_place place;

    if (!store->index ||
        !read_all_at(fileno(store->index), &place, sizeof place, id * sizeof place) || !place.size)
        return false;
    store->scratch.length = 0;

    char *bytes = text_extend(&store->scratch, place.size);

    if (!read_all_at(fileno(store->records), bytes, place.size, place.offset))
        return false;
    memcpy(site, bytes, sizeof *site);
    bytes += sizeof *site;
    for (size_t i = 0; i < COUNT_OF(spans); bytes += spans[i++]->size)
        spans[i]->data = bytes;
    return true;
}

void site_store_free(struct site_store *store)
{
    if (store->records)
        fclose(store->records);
    if (store->index)
        fclose(store->index);
    text_free(&store->scratch);
}
