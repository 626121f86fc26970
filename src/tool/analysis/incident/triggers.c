// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/triggers.h"

#include "tool/analysis/incident/saved_events.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A scan reads several files of /proc, so a long limit is watched at a slower pace. */
#define SCANS_IN_A_HANG 16
#define SHORTEST_INTERVAL_NS (40 * NS_PER_MS)
#define LONGEST_INTERVAL_NS NS_PER_SECOND
#define SWEEP_EVERY_NS NS_PER_SECOND
#define MAX_CAUSE_EVENTS 8
#define RECENT_SITES 8192

static size_t index_of(enum trigger trigger)
{
    return (size_t)__builtin_ctz(trigger);
}

const char *trigger_name(enum trigger trigger)
{
    return (const char *[]){"nan", "error", "oom", "hang"}[index_of(trigger)];
}

/* A cause is a call site, a status and a function. Equal sites of any process are one cause. */
static bool may_fire(struct triggers *triggers, const struct trigger_hit *hit)
{
    const char *function = hit->event_count ? hit->events->format->function : NULL;
    uint64_t cause =
        hash_number(sites_key(&triggers->reader.sites, hit->site), (uint64_t)hit->status);
    size_t index = index_of(hit->trigger);
    bool fires = rate_limit_allows(&triggers->rate_limits[index],
                                   hash_string(cause, function ? function : ""), hit->time);

    triggers->passed_over[index] += !fires;
    return fires;
}

static struct trigger_hit hit_of_latch(const struct triggers *triggers,
                                       const struct scoreboard_latch *latch,
                                       struct event events[static MAX_CAUSE_EVENTS])
{
    size_t count = 0;

    for (size_t offset = 0;
         count < MAX_CAUSE_EVENTS &&
         saved_events_next(&latch->saved, triggers->evidence.formats, &offset, &events[count]);)
        count += !event_is(&events[count], &stale_schema);
    return (struct trigger_hit){.trigger = latch->trigger,
                                .time = count ? events[0].time : latch->time,
                                .site = latch->site,
                                .status = latch->status,
                                .nan = latch->nan,
                                .events = events,
                                .event_count = count,
                                .allocation_totals = latch->holdings};
}

static void fire(struct triggers *triggers, const struct trigger_hit *hit)
{
    free(triggers->last_passed_over);
    triggers->last_passed_over = NULL;
    pending_read_scoreboard(&triggers->hang.pending);
    triggers->fire(triggers->context, hit);
}

static void handle_latch(struct triggers *triggers, struct scoreboard_latch *shared)
{
    struct scoreboard_latch *latch = xrealloc(NULL, sizeof *latch);
    struct event events[MAX_CAUSE_EVENTS];

    scoreboard_take_latch(shared, latch);

    struct trigger_hit hit = hit_of_latch(triggers, latch, events);
    /* The latch is in shared memory, which the program may have overwritten. */
    bool is_sound = __builtin_popcount(latch->trigger) == 1 &&
                    (latch->trigger & triggers->settings->triggers & ~(unsigned)TRIGGER_HANG);

    if (is_sound && !may_fire(triggers, &hit)) {
        free(triggers->last_passed_over);
        triggers->last_passed_over = latch;
        return;
    }
    if (is_sound)
        fire(triggers, &hit);
    free(latch);
}

/* Each latch fires once the events have reached its time, so the commands in flight are right. */
static void fire_latches(struct triggers *triggers, uint64_t until)
{
    struct scoreboard *scoreboard = triggers->evidence.scoreboard;
    /* Pairs with the release in close_latch(). */
    uint64_t made = __atomic_load_n(&scoreboard->latches_made, __ATOMIC_ACQUIRE);
    struct scoreboard_latch *latch;

    if (made == triggers->latches_seen && until < triggers->next_latch_at)
        return;
    triggers->latches_seen = made;
    /* The loop is bounded, since the program may keep filling latches. */
    for (size_t left = SCOREBOARD_LATCHES;
         (latch = scoreboard_earliest_latch(scoreboard)) && latch->time <= until && left; left--)
        handle_latch(triggers, latch);
    triggers->next_latch_at = latch ? latch->time : UINT64_MAX;
}

static uint64_t scan_interval(const struct settings *settings)
{
    uint64_t limit = min_u64(settings->hang_ns ? settings->hang_ns : UINT64_MAX,
                             settings->on_hang_ns ? settings->on_hang_ns : UINT64_MAX);

    return min_u64(max_u64(limit / SCANS_IN_A_HANG, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

/* Most events set kernel arguments, or are trace points; the triggers need neither. */
static bool is_irrelevant(struct reader *reader, const struct event *event)
{
    const struct format *format = event->format;

    (void)reader;
    if (event->lost || !format->function)
        return !event->lost && (format->role == FORMAT_POINT || event_is_foreign(event));
    return format->row->class == CLASS_ARGUMENT;
}

/* Each process defines sites of its own, and a service may start processes for ever. */
static void forget_old_sites(struct triggers *triggers, const struct event *event)
{
    struct sites *sites = &triggers->reader.sites;
    uint32_t id = (uint32_t)named_number(event, "site");

    triggers->sites_kept = min_u64(triggers->sites_kept, sites->by_id.count);
    if (sites->by_id.count < triggers->sites_kept + RECENT_SITES || id < RECENT_SITES)
        return;
    sites_forget_orphans(sites, &triggers->hang.pending.processes, id - RECENT_SITES);
    triggers->sites_kept = sites->by_id.count;
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct triggers *triggers = reader->context;

    (void)state;
    if (event->lost && !event_is_from_device(event)) {
        triggers->lost += event->lost;
        pending_feed_loss(&triggers->hang.pending, event);
    }
    fire_latches(triggers, event->time - 1);
    if (event_is(event, &site_schema))
        forget_old_sites(triggers, event);
    pending_feed(&triggers->hang.pending, event);
}

void triggers_start(struct triggers *triggers)
{
    static const struct analysis watch = {.event = add_event, .needs_open_calls = true};

    reader_init(&triggers->reader, NULL, NULL);
    triggers->reader.sites.given = triggers->settings;
    triggers->reader.keeps_no_history = true;
    triggers->reader.ignores = is_irrelevant;
    triggers->reader.context = triggers;
    reader_add(&triggers->reader, &watch);
    reader_start(&triggers->reader, NULL);
    triggers->hang = (struct hang_watch){
        .pending = {.joiner = &triggers->reader.joiner,
                    .scoreboard = triggers->evidence.scoreboard,
                    .formats = triggers->evidence.formats,
                    .lacks_devices = triggers->settings->text[SETTING_DEVICE] != NULL},
        .evidence = &triggers->evidence,
        .interval_ns = scan_interval(triggers->settings)};
}

static struct trigger_hit hit_of_hang(const struct triggers *triggers,
                                      const struct pending_command *command)
{
    return (struct trigger_hit){.trigger = TRIGGER_HANG,
                                .time = command->event.time,
                                .site = (uint32_t)named_number(&command->event, "site"),
                                .events = &command->event,
                                .event_count = 1,
                                .allocation_totals = triggers->evidence.scoreboard->holdings};
}

/* A launch that the rate limit holds back is reported later, if it is still hanging then. */
static void report_hang(struct triggers *triggers, struct pending_command *command, uint64_t now)
{
    struct trigger_hit hit = hit_of_hang(triggers, command), as_of_now = hit;
    uint64_t *passed_over = &triggers->passed_over[index_of(TRIGGER_HANG)];

    as_of_now.time = now;
    *passed_over -= command->was_passed_over;
    command->is_reported = may_fire(triggers, &as_of_now);
    command->was_passed_over = !command->is_reported;
    if (command->is_reported)
        triggers->fire(triggers->context, &hit);
}

void triggers_keep_up(struct triggers *triggers, uint64_t now)
{
    const struct settings *settings = triggers->settings;

    pending_note_loss(&triggers->hang.pending,
                      triggers->evidence.last_drop(triggers->evidence.context));
    fire_latches(triggers, now);
    if (now > triggers->swept_at + SWEEP_EVERY_NS) {
        triggers->swept_at = now;
        scoreboard_sweep(triggers->evidence.scoreboard, 0);
    }

    struct stalls stalls = hang_watch_scan(&triggers->hang, now);

    if (settings->on_hang_ns && stalls.unreported &&
        stalls.unreported->proven_ns >= settings->on_hang_ns)
        report_hang(triggers, stalls.unreported, now);
    if (settings->hang_ns && stalls.longest && stalls.longest->proven_ns >= settings->hang_ns &&
        !triggers->has_ended_program && hang_watch_is_certain(&triggers->hang)) {
        struct trigger_hit hit = hit_of_hang(triggers, stalls.longest);

        triggers->has_ended_program = hit.ends_program = true;
        triggers->fire(triggers->context, &hit);
    }
}

void triggers_finish(struct triggers *triggers, bool program_has_failed)
{
    struct event events[MAX_CAUSE_EVENTS];

    fire_latches(triggers, UINT64_MAX);
    if (program_has_failed && triggers->last_passed_over) {
        struct trigger_hit hit = hit_of_latch(triggers, triggers->last_passed_over, events);

        triggers->passed_over[index_of(hit.trigger)]--;
        triggers->fire(triggers->context, &hit);
    }
    reader_finish(&triggers->reader);
}

uint64_t triggers_passed_over(const struct triggers *triggers, enum trigger trigger)
{
    size_t index = index_of(trigger);

    /* Relaxed, as in open_latch(). */
    return triggers->passed_over[index] +
           __atomic_load_n(&triggers->evidence.scoreboard->passed_over[index], __ATOMIC_RELAXED);
}

void triggers_free(struct triggers *triggers)
{
    pending_free(&triggers->hang.pending);
    reader_free(&triggers->reader);
    for (size_t i = 0; i < TRIGGER_COUNT; i++)
        rate_limit_free(&triggers->rate_limits[i]);
    free(triggers->last_passed_over);
}
