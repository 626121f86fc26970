// SPDX-License-Identifier: MIT
#include "tool/analysis/membership.h"

#include "util/alloc.h"
#include "util/map.h"

#include <stdlib.h>

/* Without a job id, two runs are of different jobs if the pause between them is longer than: */
#define PAUSE_NS (60 * NS_PER_SECOND)
#define SHORT_PAUSE_NS NS_PER_SECOND                /* if other evidence suggests two jobs */
#define PAUSE_ACROSS_HOSTS_NS (600 * NS_PER_SECOND) /* since their clocks may disagree */

/* Added to the cost of a link whose pause is likely to be the boundary between two jobs. */
#define LIKELY_END_NS (250 * NS_PER_MS)

#define COPYING_NS (500 * NS_PER_MS) /* mtimes this close may come from copying the files */
#define NEIGHBOURS 16                /* each member is linked with so many, in each sort order */

static uint64_t digest_named(const struct metadata *metadata, enum text_key key)
{
    const char *digits = metadata_next(metadata, key, NULL);

    return digits ? strtoull(digits, NULL, 16) : 0;
}

static uint64_t digest_of_all(const struct metadata *metadata, unsigned key)
{
    uint64_t digest = HASH_START;

    metadata_for_each (value, metadata, key)
        digest = hash_string(digest, value);
    return digest;
}

bool member_from_metadata(struct member *member, const struct metadata *metadata,
                          const struct stat *status)
{
    *member = (struct member){
        .rank = metadata_number(metadata, META_RANK),
        .size = metadata_number(metadata, META_JOB_SIZE),
        .id = digest_named(metadata, META_JOB),
        .port = digest_named(metadata, META_JOB_PORT),
        .context = digest_named(metadata, META_JOB_CONTEXT),
        /* A redacted trace names no host, so it is treated as having a host of its own. */
        .host = digest_of_all(metadata, metadata_has(metadata, META_HOST) ? (unsigned)META_HOST
                                                                          : META_START_NS),
        .command = digest_of_all(metadata, META_ARGUMENT),
        .start = metadata_number(metadata, META_START_REALTIME_NS),
        .written = ns_of(status->st_mtim),
        .knows_job = metadata_has(metadata, META_JOB_SIZE),
    };
    member->end = max_u64(member->start, metadata_number(metadata, META_END_REALTIME_NS));
    return metadata_has(metadata, META_RANK);
}

/* A set in a union-find forest. A member's `job` is its parent, and the root's index is the set's.
 */
struct member_set {
    struct map by_rank;
    const struct member *known; /* any member with `knows_job`, or NULL */
    uint64_t highest_rank;
    bool has_overlap; /* two of its ranks ran at the same time */
};

/* Two members that may be of one job. */
struct link {
    struct member *a, *b;
    uint64_t pause; /* between their runs, by the clock that makes it shortest */
    uint64_t cost;  /* the cheapest link is joined first; the members below break ties */
    bool contexts_differ;
    uint64_t distance; /* between their starts */
};

struct job_search {
    struct member *members;
    size_t count;
    struct member_set *groups;
    bool is_rerun; /* every trace has a NAME.old, as when a job is run again */
    struct link *links;
    size_t link_count;
};

/* a - b, or 0 if b is greater. */
static uint64_t excess(uint64_t a, uint64_t b)
{
    return a - min_u64(a, b);
}

uint64_t member_start_by_file(const struct member *member)
{
    return excess(member->written, member->end - member->start);
}

static void add_link(struct job_search *search, struct member *a, struct member *b)
{
    uint64_t by_clock = max_u64(excess(a->start, b->end), excess(b->start, a->end));
    uint64_t by_file = max_u64(excess(member_start_by_file(a), b->written),
                               excess(member_start_by_file(b), a->written));
    bool on_one_host = a->host == b->host;
    bool a_is_first = on_one_host ? a->start < b->start : a->written < b->written;
    uint64_t cost = on_one_host ? by_clock : by_file;

    /* Jobs likely end between an old and a new trace, or where the rank numbers go back. */
    if (cost &&
        (search->is_rerun ? a->is_replaced != b->is_replaced : a_is_first != (a->rank < b->rank)))
        cost += LIKELY_END_NS;
    *APPEND(search->links, search->link_count) = (struct link){
        .a = a,
        .b = b,
        .pause = on_one_host ? by_clock : min_u64(by_clock, by_file),
        .cost = cost,
        .contexts_differ = a->context && b->context && a->context != b->context,
        .distance = max_u64(a->start, b->start) - min_u64(a->start, b->start),
    };
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_start(const void *first, const void *second)
{
    const struct member *a = *(void *const *)first, *b = *(void *const *)second;

    return compare(a->start, b->start);
}

static int by_id(const void *first, const void *second)
{
    const struct member *a = *(void *const *)first, *b = *(void *const *)second;
    int order = compare(a->id ^ a->port ^ a->size, b->id ^ b->port ^ b->size);

    return order ? order : by_start(first, second);
}

static int by_writing(const void *first, const void *second)
{
    const struct member *a = *(void *const *)first, *b = *(void *const *)second;

    return compare(a->written, b->written);
}

/* Comparing all pairs would take too long for thousands of ranks. */
static void link_neighbours(struct job_search *search, int (*order)(const void *, const void *))
{
    struct member **sorted = xzalloc(search->count * sizeof *sorted);

    for (size_t i = 0; i < search->count; i++)
        sorted[i] = &search->members[i];
    qsort(sorted, search->count, sizeof *sorted, order);
    for (size_t i = 1, last_to_end = 0; i < search->count; i++) {
        add_link(search, sorted[last_to_end], sorted[i]);
        for (size_t k = excess(i, NEIGHBOURS); k < i; k++)
            add_link(search, sorted[k], sorted[i]);
        last_to_end = sorted[i]->end > sorted[last_to_end]->end ? i : last_to_end;
    }
    free(sorted);
}

static int by_cost(const void *first, const void *second)
{
    const struct link *a = first, *b = second;

    return a->cost != b->cost ? compare(a->cost, b->cost)
           : a->contexts_differ != b->contexts_differ
               ? compare(a->contexts_differ, b->contexts_differ)
               : compare(a->distance, b->distance);
}

static bool launchers_agree(const struct member_set *a, const struct member_set *b)
{
    if (a->known && b->known)
        return a->known->size == b->known->size && a->known->id == b->known->id &&
               a->known->port == b->known->port;

    const struct member *known = a->known ? a->known : b->known;

    return !known || !known->size || max_u64(a->highest_rank, b->highest_rank) < known->size;
}

static bool are_close(const struct link *link, bool has_overlap)
{
    const struct member *a = link->a, *b = link->b;

    if (!link->pause)
        return true;
    if (link->contexts_differ || a->knows_job != b->knows_job)
        return false;
    if (a->id)
        return true;
    if (a->host != b->host)
        return link->pause <= PAUSE_ACROSS_HOSTS_NS;

    /* The ranks of one job may have different commands, but 0.1.0 stored nothing better. */
    bool suggests_two_jobs = has_overlap || (!a->knows_job && a->command != b->command);

    return link->pause <= (suggests_two_jobs ? SHORT_PAUSE_NS : PAUSE_NS);
}

/* Two traces with the same rank and start are one run: a copy, or an incident's snapshot. */
static bool share_a_rank(const struct member_set *small, const struct member_set *large)
{
    map_for_each (slot, &small->by_rank) {
        const struct member *own = slot->value, *other = map_get(&large->by_rank, slot->key);

        if (other && other->start != own->start)
            return true;
    }
    return false;
}

static size_t job_of(struct member *members, const struct member *member)
{
    size_t job = member->job;

    while (members[job].job != job)
        job = members[job].job;
    return job;
}

static void try_to_join(struct job_search *search, const struct link *link)
{
    struct member_set *a = &search->groups[job_of(search->members, link->a)];
    struct member_set *b = &search->groups[job_of(search->members, link->b)];
    struct member_set *small = a->by_rank.count < b->by_rank.count ? a : b,
                      *large = small == a ? b : a;
    bool has_overlap = a->has_overlap || b->has_overlap;

    if (a == b || !launchers_agree(a, b) || !are_close(link, has_overlap) ||
        share_a_rank(small, large))
        return;
    map_for_each (slot, &small->by_rank)
        map_set(&large->by_rank, slot->key, slot->value);
    map_free(&small->by_rank, NULL);
    large->known = large->known ? large->known : small->known;
    large->highest_rank = max_u64(a->highest_rank, b->highest_rank);
    large->has_overlap = has_overlap || (!link->pause && link->a->rank != link->b->rank);
    search->members[small - search->groups].job = (size_t)(large - search->groups);
    small->by_rank = (struct map){0};
}

static bool ended_later(const struct member *a, const struct member *b)
{
    bool by_file = a->host != b->host &&
                   max_u64(a->written, b->written) - min_u64(a->written, b->written) > COPYING_NS;

    return by_file ? a->written > b->written : a->end > b->end;
}

size_t members_group(struct member *members, size_t count)
{
    struct job_search search = {
        .members = members, .count = count, .groups = xzalloc(count * sizeof *search.groups)};
    const struct member *last = members;
    size_t replaced = 0;

    for (size_t i = 0; i < count; i++) {
        members[i].job = i;
        search.groups[i] = (struct member_set){.known = members[i].knows_job ? &members[i] : NULL,
                                               .highest_rank = members[i].rank};
        map_set(&search.groups[i].by_rank, members[i].rank, &members[i]);
        replaced += members[i].is_replaced;
    }
    search.is_rerun = 2 * replaced == count;
    link_neighbours(&search, by_start);
    link_neighbours(&search, by_id);
    link_neighbours(&search, by_writing);
    if (search.links) {
        qsort(search.links, search.link_count, sizeof *search.links, by_cost);
        for (size_t i = 0; i < search.link_count; i++)
            try_to_join(&search, &search.links[i]);
    }
    for (size_t i = 0; i < count; i++) {
        members[i].job = job_of(members, &members[i]);
        if (!members[i].is_replaced && (last->is_replaced || ended_later(&members[i], last)))
            last = &members[i];
        map_free(&search.groups[i].by_rank, NULL);
    }
    free(search.groups);
    free(search.links);
    return last->job;
}
