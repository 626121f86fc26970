// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/triggers.h"

#include "tool/analysis/incident/excerpt.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A look reads several files of /proc, so a long limit is watched at a slower pace. */
#define LOOKS_IN_A_HANG 16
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

/* Sites that read the same are one, in whatever process. */
static bool is_armed_for(struct triggers *triggers, const struct firing *firing)
{
    const char *function = firing->event_count ? firing->events->format->function : NULL;
    uint64_t cause =
        hash_number(sites_key(&triggers->reader.sites, firing->site), (uint64_t)firing->status);
    size_t index = index_of(firing->trigger);
    bool fires = arming_fires(&triggers->armings[index],
                              hash_string(cause, function ? function : ""), firing->time);

    triggers->passed_over[index] += !fires;
    return fires;
}

static struct firing firing_of(const struct triggers *triggers,
                               const struct scoreboard_latch *latch,
                               struct event events[static MAX_CAUSE_EVENTS])
{
    size_t count = 0;

    for (size_t offset = 0;
         count < MAX_CAUSE_EVENTS &&
         excerpt_next(&latch->saved, triggers->evidence.formats, &offset, &events[count]);)
        count += !event_is(&events[count], &stale_schema);
    return (struct firing){.trigger = latch->trigger,
                           .time = count ? events[0].time : latch->time,
                           .site = latch->site,
                           .status = latch->status,
                           .nan = latch->nan,
                           .events = events,
                           .event_count = count,
                           .holdings = latch->holdings};
}

static void fire(struct triggers *triggers, const struct firing *firing)
{
    free(triggers->last_passed_over);
    triggers->last_passed_over = NULL;
    flights_consult(&triggers->hang.flights);
    triggers->fire(triggers->context, firing);
}

static void heed_latch(struct triggers *triggers, struct scoreboard_latch *shared)
{
    struct scoreboard_latch *latch = xrealloc(NULL, sizeof *latch);
    struct event events[MAX_CAUSE_EVENTS];

    scoreboard_take_latch(shared, latch);

    struct firing firing = firing_of(triggers, latch, events);
    /* The program may have written over it. */
    bool is_sound = __builtin_popcount(latch->trigger) == 1 &&
                    (latch->trigger & triggers->settings->triggers & ~(unsigned)TRIGGER_HANG);

    if (is_sound && !is_armed_for(triggers, &firing)) {
        free(triggers->last_passed_over);
        triggers->last_passed_over = latch;
        return;
    }
    if (is_sound)
        fire(triggers, &firing);
    free(latch);
}

/* Each fires when the events have come up to its time, so that what is in flight is right. */
static void fire_latches(struct triggers *triggers, uint64_t until)
{
    struct scoreboard *scoreboard = triggers->evidence.scoreboard;
    /* Pairs with the release in close_latch(). */
    uint64_t made = __atomic_load_n(&scoreboard->latches_made, __ATOMIC_ACQUIRE);
    struct scoreboard_latch *latch;

    if (made == triggers->latches_seen && until < triggers->next_latch_at)
        return;
    triggers->latches_seen = made;
    /* Bounded, since the program may go on latching at the end. */
    for (size_t left = SCOREBOARD_LATCHES;
         (latch = scoreboard_earliest_latch(scoreboard)) && latch->time <= until && left; left--)
        heed_latch(triggers, latch);
    triggers->next_latch_at = latch ? latch->time : UINT64_MAX;
}

static uint64_t interval_of_looks(const struct settings *settings)
{
    uint64_t limit = min_u64(settings->hang_ns ? settings->hang_ns : UINT64_MAX,
                             settings->on_hang_ns ? settings->on_hang_ns : UINT64_MAX);

    return min_u64(max_u64(limit / LOOKS_IN_A_HANG, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

/* Most events are of arguments, and need not be joined. */
static bool is_idle(struct reader *reader, const struct event *event)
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

    if (sites->by_id.count < triggers->sites_kept + RECENT_SITES || id < RECENT_SITES)
        return;
    sites_forget_orphans(sites, &triggers->hang.flights.processes, id - RECENT_SITES);
    triggers->sites_kept = sites->by_id.count;
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct triggers *triggers = reader->context;

    (void)state;
    if (event->lost && !event_is_from_device(event)) {
        triggers->lost += event->lost;
        flights_feed_loss(&triggers->hang.flights, event);
    }
    fire_latches(triggers, event->time - 1);
    if (event_is(event, &site_schema))
        forget_old_sites(triggers, event);
    flights_feed(&triggers->hang.flights, event);
}

void triggers_start(struct triggers *triggers)
{
    static const struct analysis watch = {.event = add_event, .needs_open_calls = true};

    reader_init(&triggers->reader, NULL, NULL);
    triggers->reader.keeps_no_history = true;
    triggers->reader.ignores = is_idle;
    triggers->reader.context = triggers;
    reader_add(&triggers->reader, &watch);
    reader_start(&triggers->reader, NULL);
    triggers->hang = (struct hang_watch){
        .flights = {.joiner = &triggers->reader.joiner,
                    .scoreboard = triggers->evidence.scoreboard,
                    .formats = triggers->evidence.formats,
                    .lacks_devices = triggers->settings->text[SETTING_DEVICE] != NULL},
        .evidence = &triggers->evidence,
        .interval_ns = interval_of_looks(triggers->settings)};
}

static struct firing firing_of_hang(const struct triggers *triggers, const struct flight *flight)
{
    return (struct firing){.trigger = TRIGGER_HANG,
                           .time = flight->command.time,
                           .site = (uint32_t)named_number(&flight->command, "site"),
                           .events = &flight->command,
                           .event_count = 1,
                           .holdings = triggers->evidence.scoreboard->holdings};
}

/* A launch that is passed over may still be hanging when its site is armed again. */
static void report_hang(struct triggers *triggers, struct flight *flight, uint64_t now)
{
    struct firing firing = firing_of_hang(triggers, flight), as_of_now = firing;
    uint64_t *passed_over = &triggers->passed_over[index_of(TRIGGER_HANG)];

    as_of_now.time = now;
    *passed_over -= flight->was_passed_over;
    flight->is_reported = is_armed_for(triggers, &as_of_now);
    flight->was_passed_over = !flight->is_reported;
    if (flight->is_reported)
        triggers->fire(triggers->context, &firing);
}

void triggers_keep_up(struct triggers *triggers, uint64_t now)
{
    const struct settings *settings = triggers->settings;

    flights_note_loss(&triggers->hang.flights,
                      triggers->evidence.last_drop(triggers->evidence.context));
    fire_latches(triggers, now);
    if (now > triggers->swept_at + SWEEP_EVERY_NS) {
        triggers->swept_at = now;
        scoreboard_sweep(triggers->evidence.scoreboard, 0);
    }

    struct stalls stalls = hang_watch_look(&triggers->hang, now);

    if (settings->on_hang_ns && stalls.unreported &&
        stalls.unreported->proven_ns >= settings->on_hang_ns)
        report_hang(triggers, stalls.unreported, now);
    if (settings->hang_ns && stalls.longest && stalls.longest->proven_ns >= settings->hang_ns &&
        !triggers->has_ended_program && hang_watch_is_certain(&triggers->hang)) {
        struct firing firing = firing_of_hang(triggers, stalls.longest);

        triggers->has_ended_program = firing.ends_program = true;
        triggers->fire(triggers->context, &firing);
    }
}

void triggers_finish(struct triggers *triggers, bool program_has_failed)
{
    struct event events[MAX_CAUSE_EVENTS];

    fire_latches(triggers, UINT64_MAX);
    if (program_has_failed && triggers->last_passed_over) {
        struct firing firing = firing_of(triggers, triggers->last_passed_over, events);

        triggers->passed_over[index_of(firing.trigger)]--;
        triggers->fire(triggers->context, &firing);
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
    flights_free(&triggers->hang.flights);
    reader_free(&triggers->reader);
    for (size_t i = 0; i < TRIGGER_COUNT; i++)
        arming_free(&triggers->armings[i]);
    free(triggers->last_passed_over);
}
