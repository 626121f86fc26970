// SPDX-License-Identifier: MIT
#include "tool/analysis/export/timeline.h"

#include "shared/api/api.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_MADE_UP_ID (1 << 22) /* Linux's pids end here */
#define NO_PROCESS (-1)

static uint64_t key_of(uint64_t first, uint64_t second)
{
    return first * 0x9e3779b97f4a7c15ull + second;
}

/* Viewers tell processes and threads apart by their ids alone. */
static int32_t unique_id(struct timeline *timeline, struct map *taken, int32_t id)
{
    if (id <= 0 || id >= FIRST_MADE_UP_ID || map_get(taken, (uint64_t)id))
        return FIRST_MADE_UP_ID + (int32_t)timeline->made_up_ids++;
    map_set(taken, (uint64_t)id, timeline);
    return id;
}

static char *group_name(const struct timeline *timeline, const struct actor *actor)
{
    const struct origin *origin = actor->origin;
    struct text name = {0};

    if (origin->has_rank)
        text_printf(&name, "rank %" PRIu64 ": ", origin->rank);
    text_add(&name, actor->pid == NO_PROCESS ? "kernel" : *actor->name ? actor->name : "process");
    if (*origin->host && (origin->has_rank || timeline->source->origins->count > 1))
        text_printf(&name, " on %s", origin->host);
    text_string(&name);
    return name.data;
}

const struct group *timeline_group(struct timeline *timeline, const struct actor *actor)
{
    uint64_t key = actor->origin->index << 32 | (uint32_t)actor->pid;
    struct group *group = map_get(&timeline->groups_met, key);

    if (group)
        return group;
    group = xzalloc(sizeof *group);
    *group = (struct group){(uint32_t)timeline->group_count, actor->origin, actor->pid,
                            unique_id(timeline, &timeline->pids, actor->pid),
                            group_name(timeline, actor)};
    map_set(&timeline->groups_met, key, group);
    *APPEND(timeline->groups, timeline->group_count) = group;
    if (timeline->add_group)
        timeline->add_group(timeline, group);
    return group;
}

static struct row *add_row(struct timeline *timeline, struct lane *lane, int32_t tid)
{
    struct row *row = APPEND(lane->rows, lane->row_count);

    *row = (struct row){timeline->row_count++, unique_id(timeline, &timeline->tids, tid)};
    if (timeline->add_row)
        timeline->add_row(timeline, lane, row);
    return row;
}

/* What tells a lane from the others of its kind in the group, and what to call it. */
struct lane_key {
    enum lane_kind kind;
    int64_t number;
    const char *system, *name; /* may be NULL */
    unsigned flags;            /* of a queue's command */
};

static char *queue_name(const struct actor *actor, const struct lane_key *key)
{
    if (key->flags & COMMAND_PER_THREAD_STREAM)
        return xasprintf("stream of thread %d", actor->tid);
    if (key->flags & COMMAND_LEGACY_STREAM)
        return xstrdup("default stream");
    if (key->number < 0)
        return xstrdup("unknown queue");
    return xasprintf("%s #%" PRId64, api_of_command(key->flags)->nouns.queue, key->number);
}

static char *lane_name(const struct actor *actor, const struct lane_key *key)
{
    switch (key->kind) {
    case LANE_THREAD:
        return xasprintf("%s %d", *actor->name ? actor->name : "thread", actor->tid);
    case LANE_SPANS:
        return xasprintf("%s %d", key->system, actor->tid);
    case LANE_QUEUE:
        return queue_name(actor, key);
    case LANE_DEVICE:
        return xstrdup("device events");
    case LANE_CPU:
        return xasprintf("CPU %" PRId64, key->number);
    case LANE_MEMORY:
        return xstrdup("device memory");
    default:
        return xasprintf("%s %s", key->system, key->name);
    }
}

static struct lane *lane_of(struct timeline *timeline, const struct actor *actor,
                            struct lane_key key)
{
    const struct group *group = timeline_group(timeline, actor);
    uint64_t hash = key_of(key_of(group->index, key.kind + (key.flags << 8)), (uint64_t)key.number);

    hash = key.system ? hash_string(hash, key.system) : hash;
    hash = key.name ? hash_string(hash, key.name) : hash;

    struct lane *lane = map_get(&timeline->lanes_met, hash);

    if (lane)
        return lane;
    lane = xzalloc(sizeof *lane);
    *lane = (struct lane){(uint32_t)timeline->lane_count, group, key.kind, lane_name(actor, &key)};
    map_set(&timeline->lanes_met, hash, lane);
    *APPEND(timeline->lanes, timeline->lane_count) = lane;
    add_row(timeline, lane, key.kind == LANE_THREAD ? actor->tid : 0);
    return lane;
}

static struct lane *thread_lane(struct timeline *timeline, const struct actor *actor)
{
    return lane_of(timeline, actor, (struct lane_key){LANE_THREAD, actor->tid});
}

static void add_detail(struct timeline *timeline, struct detail detail)
{
    if (timeline->detail_count == timeline->detail_capacity) {
        timeline->detail_capacity = max_u64(16, 2 * timeline->detail_capacity);
        timeline->details = xrealloc(timeline->details, timeline->detail_capacity * sizeof detail);
    }
    timeline->details[timeline->detail_count++] = detail;
}

static void add_text(struct timeline *timeline, const char *name, const char *text)
{
    if (text && *text)
        add_detail(timeline, (struct detail){.name = name, .text = text});
}

static void add_number(struct timeline *timeline, const char *name, uint64_t number)
{
    if (number != ABSENT)
        add_detail(timeline, (struct detail){.name = name, .number = (int64_t)number});
}

static void add_outcome(struct timeline *timeline, enum outcome outcome, const char *error)
{
    add_text(timeline, "outcome", outcome == OUTCOME_FINISHED ? NULL : outcome_name(outcome));
    add_text(timeline, "error", error);
}

static uint64_t until_the_end(const struct timeline *timeline, uint64_t start)
{
    const struct source *source = timeline->source;

    return max_u64(max_u64(source->catalog->last_time, source->watched_until), start) - start;
}

static void place_item(struct timeline *timeline, struct lane *lane, struct item *item)
{
    size_t index = 0;

    if (item->duration_ns != ABSENT) {
        while (index < lane->row_count && lane->rows[index].free_from > item->start_ns)
            index++;
        if (index == LANE_MAX_ROWS) {
            item->duration_ns = ABSENT;
            index = 0;
        } else {
            struct row *row =
                index < lane->row_count ? &lane->rows[index] : add_row(timeline, lane, 0);

            item->duration_ns = min_u64(item->duration_ns, ABSENT - 1 - item->start_ns);
            row->free_from = item->start_ns + item->duration_ns;
        }
    }
    item->lane = lane;
    item->row = &lane->rows[index];
    item->details = timeline->details;
    item->detail_count = timeline->detail_count;
    timeline->add_item(timeline, item);
    timeline->detail_count = 0;
}

void timeline_begin(struct sink *sink, const struct source *source)
{
    ((struct timeline *)sink)->source = source;
}

void timeline_add_call(struct sink *sink, const struct call_record *call)
{
    struct timeline *timeline = (struct timeline *)sink;
    struct item item = {
        .kind = ITEM_CALL,
        .category = call->api,
        .name = call->name,
        .start_ns = call->start_ns,
        .duration_ns = call->outcome == OUTCOME_UNFINISHED ? until_the_end(timeline, call->start_ns)
                                                           : call->duration_ns,
        .correlation = call->correlation,
        .flow = call->has_work ? FLOW_OUT : FLOW_NONE,
        .outcome = call->outcome,
    };

    add_outcome(timeline, call->outcome, call->error);
    add_text(timeline, "parameters", call->arguments);
    add_text(timeline, "results", call->results);
    place_item(timeline, thread_lane(timeline, &call->actor), &item);
}

static void add_arguments(struct timeline *timeline, const struct work_record *work)
{
    for (enum detail_section section = SECTION_ARGUMENTS; section <= SECTION_AFTER; section++) {
        for (size_t i = 0; i < work->argument_count; i++) {
            const struct argument_record *argument = &work->arguments[i];
            const char *text = section == SECTION_AFTER ? argument->after : argument->value;

            if (text)
                add_detail(timeline,
                           (struct detail){section, argument->name, argument->type, text});
        }
    }
}

static void describe_work(struct timeline *timeline, const struct work_record *work)
{
    add_outcome(timeline, work->outcome, work->error);
    add_text(timeline, "part_of",
             work->flags & COMMAND_IN_BATCH ? api_of_command(work->flags)->nouns.batch_in_text
                                            : NULL);
    add_text(timeline, "site", work->site);
    add_text(timeline, "ranges", work->range);
    if (work->kind == WORK_TRANSFER) {
        add_number(timeline, "bytes", work->bytes);
        add_text(timeline, "source", work->source);
        add_text(timeline, "target", work->target);
        add_text(timeline, "host_memory", work->host_memory);
        add_text(timeline, "contents", work->values);
    } else if (work->kind == WORK_LAUNCH) {
        add_number(timeline, "launch", work->number);
        add_text(timeline, "grid", work->grid);
        add_arguments(timeline, work);
    }
}

void timeline_add_work(struct sink *sink, const struct work_record *work)
{
    static const char *const categories[] = {"kernel", "transfer", "batch", "command"};
    static const enum item_kind kinds[] = {ITEM_LAUNCH, ITEM_TRANSFER, ITEM_LAUNCH, ITEM_COMMAND};
    struct timeline *timeline = (struct timeline *)sink;
    unsigned flags = work->flags & COMMAND_STREAM_KINDS;
    int64_t number = flags & COMMAND_PER_THREAD_STREAM ? work->actor.tid
                     : flags & COMMAND_LEGACY_STREAM   ? 0
                                                       : work->queue;
    struct item item = {
        .kind = kinds[work->kind],
        .category = categories[work->kind],
        .name = work->name,
        .start_ns = work->start_ns != ABSENT ? work->start_ns : work->queued_ns,
        .duration_ns = work->device_ns,
        .correlation = work->correlation,
        .flow = work->has_call ? FLOW_IN : FLOW_NONE,
        .outcome = work->outcome,
    };

    if (item.start_ns == ABSENT)
        item.start_ns = timeline->source->catalog->last_time;

    struct lane *lane =
        lane_of(timeline, &work->actor, (struct lane_key){LANE_QUEUE, number, .flags = flags});

    /* Only the first may be running. Those behind it are marked where they were queued. */
    if (work->outcome == OUTCOME_UNFINISHED && !lane->is_stuck) {
        lane->is_stuck = true;
        item.start_ns = max_u64(item.start_ns, lane->rows[0].free_from);
        item.duration_ns = until_the_end(timeline, item.start_ns);
    }
    describe_work(timeline, work);
    place_item(timeline, lane, &item);
}

static void add_value(struct timeline *timeline, struct lane *lane, uint64_t time, int64_t value)
{
    struct item item = {.kind = ITEM_VALUE,
                        .category = "counter",
                        .name = lane->name,
                        .start_ns = time,
                        .duration_ns = ABSENT,
                        .correlation = ABSENT,
                        .value = value};

    place_item(timeline, lane, &item);
}

static struct lane *lane_of_note(struct timeline *timeline, const struct note_record *note)
{
    const struct actor *actor = &note->actor;

    if (note->cpu != ABSENT)
        return lane_of(timeline, &(struct actor){actor->origin, NO_PROCESS, 0, ""},
                       (struct lane_key){LANE_CPU, (int64_t)note->cpu});
    if (note->kind == NOTE_DEVICE || note->kind == NOTE_CRITICAL)
        return lane_of(timeline, actor, (struct lane_key){LANE_DEVICE});
    if (note->kind == NOTE_COUNTER)
        return lane_of(timeline, actor,
                       (struct lane_key){LANE_COUNTER, 0, note->system, note->name});
    if (note->kind == NOTE_SPAN || note->kind == NOTE_OFFLOAD)
        return lane_of(timeline, actor,
                       (struct lane_key){LANE_SPANS, actor->tid,
                                         note->kind == NOTE_SPAN ? note->system : "offload"});
    return thread_lane(timeline, actor);
}

void timeline_add_note(struct sink *sink, const struct note_record *note)
{
    struct timeline *timeline = (struct timeline *)sink;
    struct lane *lane = lane_of_note(timeline, note);
    struct item item = {
        .kind = ITEM_NOTE,
        .category = note_kind_name(note->kind),
        .name = note->name,
        .start_ns = note->time_ns,
        .duration_ns = note->outcome == OUTCOME_UNFINISHED ? until_the_end(timeline, note->time_ns)
                                                           : note->duration_ns,
        .correlation = note->correlation,
        .outcome = note_is_trouble(note) ? OUTCOME_FAILED : note->outcome,
    };

    if (note->kind == NOTE_COUNTER) {
        add_value(timeline, lane, note->time_ns, note->value);
        return;
    }
    add_outcome(timeline, note->outcome, NULL);
    add_text(timeline, "text", note->text);
    add_text(timeline, "system", note->system);
    add_number(timeline, "level", note->level);
    if (note->cpu != ABSENT) {
        add_text(timeline, "task", note->actor.name);
        add_number(timeline, "tid", (uint32_t)note->actor.tid);
    }
    place_item(timeline, lane, &item);
}

void timeline_add_memory(struct sink *sink, const struct memory_record *memory)
{
    struct timeline *timeline = (struct timeline *)sink;

    add_value(timeline, lane_of(timeline, &memory->actor, (struct lane_key){LANE_MEMORY}),
              memory->time_ns, (int64_t)memory->bytes);
}

const char *section_name(enum detail_section section)
{
    return section == SECTION_AFTER ? "after" : "arguments";
}

void timeline_free(struct timeline *timeline)
{
    struct map *maps[] = {&timeline->groups_met, &timeline->lanes_met, &timeline->pids,
                          &timeline->tids};

    for (size_t i = 0; i < timeline->group_count; i++) {
        free(timeline->groups[i]->name);
        free(timeline->groups[i]);
    }
    for (size_t i = 0; i < timeline->lane_count; i++) {
        free(timeline->lanes[i]->name);
        free(timeline->lanes[i]->rows);
        free(timeline->lanes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i], NULL);
    free(timeline->groups);
    free(timeline->lanes);
    free(timeline->details);
}
