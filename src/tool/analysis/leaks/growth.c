// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/growth.h"

#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

struct process_counts {
    struct work_done progress;
    struct string_map kinds; /* of struct kind_count */
};

static struct process_counts *process_of(struct growth *growth, int32_t pid)
{
    struct process_counts *process = map_get(&growth->processes, (uint32_t)pid);

    if (!process)
        map_set(&growth->processes, (uint32_t)pid, process = xzalloc(sizeof *process));
    return process;
}

static struct kind_count *count_of_kind(struct string_map *kinds, const char *kind)
{
    struct kind_count *count = string_map_get(kinds, kind);

    if (!count) {
        string_map_set(kinds, kind, count = xzalloc(sizeof *count));
        count->kind = kind;
    }
    return count;
}

static struct pile *pile_of(struct growth *growth, const struct tracked_object *object)
{
    /* The tracker keeps one copy of each block's name. */
    const uint64_t id_words[] = {(uint64_t)(uint32_t)object->pid << 32 | object->site,
                                 (uint64_t)object->kind << 32 | object->memory_kind,
                                 (uintptr_t)object->name};
    struct span id_key = {id_words, sizeof id_words};
    struct pile *pile = string_map_get_bytes(&growth->piles_by_id, id_key);

    if (pile)
        return pile;

    /* Many stacks lead to one line. */
    const uint64_t words[] = {(uint32_t)object->pid, id_words[1], id_words[2],
                              growth->sites ? sites_key(growth->sites, object->site)
                                            : object->site};
    struct span key = {words, sizeof words};

    if (!(pile = string_map_get_bytes(&growth->piles, key))) {
        string_map_set_bytes(&growth->piles, key, pile = xzalloc(sizeof *pile));
        pile->first = *object;
        pile->process = process_of(growth, object->pid);
        pile->kind = count_of_kind(&pile->process->kinds, tracker_kind_name(object));
    }
    string_map_set_bytes(&growth->piles_by_id, id_key, pile);
    return pile;
}

static void note_high(struct pile *pile)
{
    struct climb *climb = &pile->current;
    struct work_done now = pile->process->progress;

    if (climb->most && now.rounds > climb->at_high.rounds &&
        now.novelties == climb->at_high.novelties) {
        if (!climb->steps++)
            climb->first_round = climb->at_high.rounds;
        climb->last_round = now.rounds;
    }
    climb->most = pile->live;
    climb->most_bytes = pile->bytes;
    climb->at_high = now;
}

void growth_add_object(void *growth, const struct tracked_object *object)
{
    struct pile *pile = pile_of(growth, object);

    if (2 * pile->live < pile->current.most) {
        if (pile->current.steps >= GROWTH_MIN_STEPS) {
            pile->ended = pile->current;
            pile->ended_count++;
        }
        pile->current = (struct climb){0};
    }
    pile->bytes += object->bytes;
    pile->kind->live++;
    pile->kind->most = max_u64(pile->kind->most, pile->kind->live);
    if (++pile->live > pile->current.most)
        note_high(pile);
}

void growth_remove_object(void *growth, const struct tracked_object *object, uint64_t time)
{
    struct pile *pile = pile_of(growth, object);

    (void)time;
    if (!pile->live)
        return;
    pile->live--;
    pile->kind->live--;
    pile->bytes -= min_u64(pile->bytes, object->bytes);
}

void growth_add_work(struct growth *growth, int32_t pid, uint32_t signature)
{
    struct work_done *progress = &process_of(growth, pid)->progress;

    if (!signature || map_get(&growth->launched, signature)) {
        progress->rounds++;
    } else {
        map_set(&growth->launched, signature, growth);
        progress->novelties++;
    }
}

void growth_feed(struct growth *growth, const struct event *event)
{
    if (event_is(event, &launch_schema)) {
        growth_add_work(growth, event->owner.pid, (uint32_t)named_number(event, "signature"));
    } else if (event_is(event, &transfer_schema)) {
        uint64_t direction = named_number(event, "direction");

        if (direction == DIRECTION_READ || direction == DIRECTION_MAP)
            growth_add_work(growth, event->owner.pid, 0);
    }
}

const struct climb *pile_growth(const struct pile *pile)
{
    bool is_climbing = pile->current.steps >= GROWTH_MIN_STEPS;
    const struct climb *climb = is_climbing ? &pile->current : &pile->ended;
    uint64_t rounds = pile->process->progress.rounds;

    return pile->ended_count + is_climbing == 1 &&
                   climb->last_round - climb->first_round >= rounds / 4 &&
                   rounds - climb->last_round <= rounds / 4
               ? climb
               : NULL;
}

static int highest_first(const void *first, const void *second)
{
    const struct kind_count *a = first, *b = second;

    return a->most != b->most ? (a->most < b->most ? 1 : -1) : strcmp(a->kind, b->kind);
}

struct kind_count *growth_peaks(const struct growth *growth, const struct catalog *catalog,
                                size_t *count)
{
    struct string_map kinds = {0};
    bool followed[KIND_COUNT];

    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
        followed[kind] = tracker_follows(catalog, kind);
    string_map_for_each (entry, &growth->piles) {
        const struct pile *pile = entry->value;

        if (!followed[pile->first.kind])
            continue;

        struct kind_count *peak = count_of_kind(&kinds, pile->kind->kind);

        peak->most = max_u64(peak->most, pile->kind->most);
    }

    struct kind_count *peaks = xzalloc((kinds.count + 1) * sizeof *peaks);

    *count = 0;
    string_map_for_each (entry, &kinds)
        peaks[(*count)++] = *(const struct kind_count *)entry->value;
    qsort(peaks, *count, sizeof *peaks, highest_first);
    string_map_free(&kinds, free);
    return peaks;
}

static void free_process(void *data)
{
    string_map_free(&((struct process_counts *)data)->kinds, free);
    free(data);
}

void growth_free(struct growth *growth)
{
    string_map_free(&growth->piles_by_id, NULL);
    string_map_free(&growth->piles, free);
    map_free(&growth->processes, free_process);
    map_free(&growth->launched, NULL);
}
