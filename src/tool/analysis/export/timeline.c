// SPDX-License-Identifier: MIT
#include "tool/analysis/export/timeline.h"

#include "shared/api/api.h"
#include "util/alloc.h"

#include "shared/base/xxh3.h"
#include <inttypes.h>
#include <stdlib.h>

#define FIRST_MADE_UP_ID (1 << 22) /* Linux's pids end here */
#define NO_PROCESS (-1)
#define MAX_NAMES 65536

/* Viewers tell processes and threads apart by their ids alone. */
static int32_t unique_id(struct timeline *timeline, struct map *taken, int32_t id)
{
    if (id <= 0 || id >= FIRST_MADE_UP_ID || map_get(taken, (uint64_t)id))
        return FIRST_MADE_UP_ID + (int32_t)timeline->made_up_ids++;
    map_set(taken, (uint64_t)id, timeline);
    return id;
}

static char *group_name(const struct timeline *timeline, const struct thread_record *thread)
{
    const struct origin *origin = thread->origin;
    struct text name = {0};

    if (origin->has_rank)
        text_printf(&name, "rank %" PRIu64 ": ", origin->rank);
    text_add(&name, thread->pid == NO_PROCESS ? "kernel"
                    : *thread->name           ? thread->name
                                              : "process");
    if (*origin->host && (origin->has_rank || timeline->source->origins->count > 1))
        text_printf(&name, " on %s", origin->host);
    text_string(&name);
    return name.data;
}

const struct timeline_group *group_of(struct timeline *timeline, const struct thread_record *thread)
{
    uint64_t key = thread->origin->index << 32 | (uint32_t)thread->pid;
    struct timeline_group *group = map_get(&timeline->groups_by_key, key);

    if (group)
        return group;
    group = xzalloc(sizeof *group);
    *group = (struct timeline_group){.index = (uint32_t)timeline->group_count,
                                     .origin = thread->origin,
                                     .real_pid = thread->pid,
                                     .pid = unique_id(timeline, &timeline->pids, thread->pid),
                                     .name = group_name(timeline, thread)};
    map_set(&timeline->groups_by_key, key, group);
    *APPEND(timeline->groups, timeline->group_count) = group;
    if (timeline->add_group)
        timeline->add_group(timeline, group);
    return group;
}

static struct timeline_row *add_row(struct timeline *timeline, struct timeline_lane *lane,
                                    int32_t tid)
{
    struct timeline_row *row = APPEND(lane->rows, lane->row_count);

    *row = (struct timeline_row){.index = timeline->row_count++,
                                 .tid = unique_id(timeline, &timeline->tids, tid)};
    if (timeline->add_row)
        timeline->add_row(timeline, lane, row);
    return row;
}

/* What identifies a lane within its group. */
struct lane_key {
    enum lane_kind kind;
    unsigned flags;            /* of a queue: its COMMAND_STREAM_KINDS */
    int64_t number;            /* of a thread, a queue or a CPU */
    const char *system, *name; /* may be NULL */
};

static char *queue_name(const struct thread_record *thread, const struct lane_key *key)
{
    if (key->flags & COMMAND_PER_THREAD_STREAM)
        return xasprintf("stream of thread %d", thread->tid);
    if (key->flags & COMMAND_LEGACY_STREAM)
        return xstrdup("default stream");
    if (key->number < 0)
        return xstrdup("unknown queue");
    return xasprintf("%s #%" PRId64, api_of_command(key->flags)->nouns.queue, key->number);
}

static char *lane_name(const struct thread_record *thread, const struct lane_key *key)
{
    switch (key->kind) {
    case LANE_THREAD:
        return xasprintf("%s %d", *thread->name ? thread->name : "thread", thread->tid);
    case LANE_OFF_CPU:
        return xasprintf("%d off the CPU", thread->tid);
    case LANE_FUNCTIONS:
        return key->number < 0 ? xasprintf("idle CPU %" PRId64, ~key->number)
                               : xasprintf("%s %d", thread->name, thread->tid);
    case LANE_SPANS:
        return xasprintf("%s %d", key->system, thread->tid);
    case LANE_QUEUE:
        return queue_name(thread, key);
    case LANE_DEVICE:
        return xstrdup(key->number ? "untimed device events, when read" : "device events");
    case LANE_CPU:
        return xasprintf("CPU %" PRId64 "%s", key->number, key->name ? key->name : "");
    case LANE_MEMORY:
        return xstrdup("device memory");
    default:
        return xasprintf("%s %s", key->system, key->name);
    }
}

static uint64_t mix(uint64_t first, uint64_t second)
{
    return first * 0x9e3779b97f4a7c15ull + second;
}

/* Lanes and names are looked up by hash alone: with string_map, an export takes about 7% longer. */
static struct timeline_lane *lane_of(struct timeline *timeline, const struct thread_record *thread,
                                     struct lane_key key)
{
    const struct timeline_group *group = group_of(timeline, thread);
    uint64_t hash = mix(mix(group->index, key.kind + (key.flags << 8)), (uint64_t)key.number);

    hash = key.system ? hash_string(hash, key.system) : hash;
    hash = key.name ? hash_string(hash, key.name) : hash;

    struct timeline_lane *lane = map_get(&timeline->lanes_by_key, hash);

    if (lane)
        return lane;
    lane = xzalloc(sizeof *lane);
    *lane = (struct timeline_lane){.index = (uint32_t)timeline->lane_count,
                                   .group = group,
                                   .kind = key.kind,
                                   .name = lane_name(thread, &key)};
    map_set(&timeline->lanes_by_key, hash, lane);
    *APPEND(timeline->lanes, timeline->lane_count) = lane;
    add_row(timeline, lane, key.kind == LANE_THREAD ? thread->tid : 0);
    /* That row is kept for the slices that nest. */
    if (key.kind == LANE_FUNCTIONS)
        lane->rows->free_from = UINT64_MAX;
    return lane;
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

static uint64_t until_the_end(const struct timeline *timeline, const struct thread_record *thread,
                              uint64_t start)
{
    const struct export_source *source = timeline->source;
    uint64_t end = thread->origin->end_ns ? min_u64(thread->origin->end_ns, source->to_ns)
                                          : source->catalog->last_time;

    return max_u64(end, start) - start;
}

/* Puts the item in the first row that is free, and gives it to the format. */
static void place_item(struct timeline *timeline, struct timeline_lane *lane, struct item *item)
{
    size_t index = 0;

    if (item->duration_ns != ABSENT && !item->nests) {
        while (index < lane->row_count && lane->rows[index].free_from > item->start_ns)
            index++;
        if (index == LANE_MAX_ROWS) {
            item->duration_ns = ABSENT;
            index = 0;
        } else {
            struct timeline_row *row =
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
    timeline->sink.has_failed = !output_stream_pause(&timeline->stream);
}

void timeline_begin(struct sink *sink, const struct export_source *source)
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
        .duration_ns = call->outcome == OUTCOME_UNFINISHED
                           ? until_the_end(timeline, &call->thread, call->start_ns)
                           : call->duration_ns,
        .correlation = call->correlation,
        .flow = call->has_work ? FLOW_OUT : FLOW_NONE,
        .outcome = call->outcome,
        .site = call->site,
    };
    struct lane_key key = {.kind = LANE_THREAD, .number = call->thread.tid};

    add_outcome(timeline, call->outcome, call->error);
    add_text(timeline, "parameters", call->arguments);
    add_text(timeline, "results", call->results);
    add_text(timeline, "creates", call->memory);
    place_item(timeline, lane_of(timeline, &call->thread, key), &item);
}

static void add_arguments(struct timeline *timeline, const struct work_record *work)
{
    for (enum detail_section section = SECTION_ARGUMENTS; section < SECTIONS; section++) {
        for (size_t i = 0; i < work->argument_count; i++) {
            const struct argument_record *argument = &work->arguments[i];
            const char *text = section == SECTION_ARGUMENTS ? argument->value
                               : section == SECTION_AFTER
                                   ? argument->after
                                   : argument->digests[section == SECTION_DIGESTS_AFTER];

            if (text)
                add_detail(timeline, (struct detail){.section = section,
                                                     .name = argument->name,
                                                     .type = argument->type,
                                                     .text = text});
        }
    }
}

static void describe_work(struct timeline *timeline, const struct work_record *work)
{
    add_outcome(timeline, work->outcome, work->error);
    add_text(timeline, "part_of",
             work->flags & COMMAND_IN_BATCH ? api_of_command(work->flags)->nouns.batch_in_text
                                            : NULL);
    add_text(timeline, "ranges", work->range);
    if (work->kind == WORK_TRANSFER) {
        add_number(timeline, "bytes", work->bytes);
        add_text(timeline, "source", work->source);
        add_text(timeline, "target", work->target);
        add_text(timeline, "host_memory", work->host_memory);
        add_text(timeline, "contents", work->values);
    } else if (work->kind == WORK_LAUNCH) {
        add_number(timeline, "launch", work->number);
        add_text(timeline, "kernel", strcmp(work->kernel, work->name) != 0 ? work->kernel : NULL);
        add_number(timeline, "variant", work->variant > 1 ? work->variant : ABSENT);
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
    int64_t number = flags & COMMAND_PER_THREAD_STREAM ? work->thread.tid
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
        .site = work->site,
    };

    if (item.start_ns == ABSENT)
        item.start_ns = timeline->source->catalog->last_time;

    struct timeline_lane *lane =
        lane_of(timeline, &work->thread,
                (struct lane_key){.kind = LANE_QUEUE, .number = number, .flags = flags});

    /* Unfinished commands that wait for another cannot be running, so they stay instants. */
    if (work->outcome == OUTCOME_UNFINISHED && work->obstacle != OBSTACLE_COMMAND) {
        item.start_ns = max_u64(item.start_ns, lane->rows[0].free_from);
        item.duration_ns = until_the_end(timeline, &work->thread, item.start_ns);
    }
    describe_work(timeline, work);
    place_item(timeline, lane, &item);
}

static void add_value(struct timeline *timeline, struct timeline_lane *lane, uint64_t time,
                      int64_t value)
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

static struct timeline_lane *lane_of_note(struct timeline *timeline, const struct note_record *note)
{
    struct thread_record thread = note->thread;
    struct lane_key key = {.kind = LANE_THREAD, .number = thread.tid};

    if (note->cpu != ABSENT) {
        thread.pid = NO_PROCESS;
        key = (struct lane_key){.kind = LANE_CPU,
                                .number = (int64_t)note->cpu,
                                .name = note->kind == NOTE_INTERRUPT ? " interrupts" : NULL};
    }
    if (note->kind == NOTE_DEVICE || note->kind == NOTE_CRITICAL) {
        key = (struct lane_key){.kind = LANE_DEVICE, .number = note->is_untimed};
    } else if (note->kind == NOTE_COUNTER) {
        key = (struct lane_key){.kind = LANE_COUNTER, .system = note->system, .name = note->name};
    } else if (note->kind == NOTE_FUNCTION) {
        key = (struct lane_key){.kind = LANE_FUNCTIONS,
                                .number = thread.tid ? thread.tid : ~(int64_t)note->cpu};
    } else if (note->kind == NOTE_OFF_CPU) {
        key.kind = LANE_OFF_CPU;
    } else if (note->kind == NOTE_SPAN || note->kind == NOTE_OFFLOAD ||
               note->kind == NOTE_OPERATOR) {
        key = (struct lane_key){.kind = LANE_SPANS,
                                .number = thread.tid,
                                .system = note->kind == NOTE_SPAN ? note->system
                                                                  : note_kind_name(note->kind)};
    }
    return lane_of(timeline, &thread, key);
}

void timeline_add_note(struct sink *sink, const struct note_record *note)
{
    struct timeline *timeline = (struct timeline *)sink;
    struct timeline_lane *lane = lane_of_note(timeline, note);
    struct item item = {
        .kind = ITEM_NOTE,
        .category = note_kind_name(note->kind),
        .name = note->name,
        .start_ns = note->time_ns,
        .duration_ns = note->outcome == OUTCOME_UNFINISHED
                           ? until_the_end(timeline, &note->thread, note->time_ns)
                           : note->duration_ns,
        .correlation = note->correlation,
        .outcome = note_is_trouble(note) ? OUTCOME_FAILED : note->outcome,
        .site = note->site,
        .nests = note->nests,
    };

    if (note->kind == NOTE_COUNTER) {
        add_value(timeline, lane, note->time_ns, note->value);
        return;
    }
    add_outcome(timeline, note->outcome, NULL);
    add_text(timeline, "text", note->text);
    add_text(timeline, "time", note->is_untimed ? "not known; shown when flyrec read it" : NULL);
    add_text(timeline, "system", note->system);
    add_number(timeline, "level", note->level);
    add_number(timeline, "launch", note->kind == NOTE_OPERATOR ? (uint64_t)note->value : ABSENT);
    add_text(timeline, note->kind == NOTE_FUNCTION ? "retval" : "then", note->result);
    if (note->cpu != ABSENT) {
        add_text(timeline, "task", note->thread.name);
        add_number(timeline, "tid", (uint32_t)note->thread.tid);
    }
    place_item(timeline, lane, &item);
}

void timeline_add_memory(struct sink *sink, const struct memory_record *memory)
{
    struct timeline *timeline = (struct timeline *)sink;

    add_value(timeline, lane_of(timeline, &memory->thread, (struct lane_key){.kind = LANE_MEMORY}),
              memory->time_ns, (int64_t)memory->bytes);
}

uint64_t intern_name(struct map *names, const char *name, bool *is_new)
{
    uint64_t hash = XXH3_64bits(name, strlen(name));
    uintptr_t number = (uintptr_t)map_get(names, hash);

    *is_new = !number && names->count < MAX_NAMES;
    if (*is_new) {
        number = names->count + 1;
        map_set(names, hash, (void *)number);
    }
    return number;
}

void timeline_close(struct sink *sink)
{
    struct timeline *timeline = (struct timeline *)sink;

    sink->has_failed = !output_stream_close(&timeline->stream, &sink->error);
    for (size_t i = 0; i < timeline->group_count; i++)
        free(timeline->groups[i]->name);
    for (size_t i = 0; i < timeline->lane_count; i++) {
        free(timeline->lanes[i]->name);
        free(timeline->lanes[i]->rows);
    }
    map_free(&timeline->groups_by_key, free);
    map_free(&timeline->lanes_by_key, free);
    map_free(&timeline->pids, NULL);
    map_free(&timeline->tids, NULL);
    free(timeline->groups);
    free(timeline->lanes);
    free(timeline->details);
}
