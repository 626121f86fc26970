// SPDX-License-Identifier: MIT
#include "tool/analysis/account/feed.h"

#include "shared/settings/ranks.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "tracedat/inputs.h"
#include "util/alloc.h"

#include <stdlib.h>

#define LONG_CALL_NS NS_PER_MS /* a shorter call without a site counts as host code */
#define ASK_TO_STOP_EVERY 1024 /* events */

enum event_use {
    READ_NOTHING, /* a trace point */
    READ_FOREIGN, /* of another tracer */
    READ_SWITCH,  /* the Linux kernel's sched_switch */
    READ_OFF_CPU,
    READ_TIME,       /* it shows only that the run went on */
    READ_DEFINITION, /* its time is that of its process's start */
    READ_ENTRY,
    READ_EXIT,
    READ_SITE,
    READ_COMMAND,
    READ_END,
    READ_CHAIN, /* the time of several launches that overlap */
};

enum planned_field {
    AT_COMMAND,
    AT_QUEUE,
    AT_SITE,
    AT_FLAGS,
    AT_KIND,
    AT_DEVICE_NS,
    AT_AGE_NS,
    AT_SIGNATURE,
    AT_TIMED,
    AT_LAUNCHES,
    PLANNED_FIELDS,
};

/* What to do with the events of one format. To decode them whole would take most of the time. */
struct reading_plan {
    enum event_use reading;
    enum idle_cause cause; /* of a call */
    bool is_rare;          /* see take_rare() */
    struct {
        uint16_t offset, size;
    } fields[PLANNED_FIELDS];
    const struct field *waits;
};

/* A stream mostly has the events of one thread. */
struct followed_stream {
    struct followed_run *run;
    uint64_t last_time;
    uint64_t key;                 /* of the last */
    struct ledger_thread *thread; /* NULL if it has to be looked up */
    uint64_t settlings;           /* as in the feed, when it was */
    bool has_calls;               /* or ends of commands, and not a channel's trace points */
    bool lacks_start;             /* it lost events before any of those */
};

static enum idle_cause cause_of_call(const struct format *format)
{
    enum function_class class = format->row->class;

    if (class == CLASS_BUILD && (format_has_flag(format, CALL_BUILDS | CALL_LOADS) ||
                                 format_field(format, "input_programs")))
        return IDLE_BUILD;
    return class == CLASS_KERNEL     ? IDLE_LAUNCH
           : class == CLASS_TRANSFER ? IDLE_TRANSFER
                                     : IDLE_CALL;
}

static enum event_use reading_of(const struct format *format)
{
    const struct event_type *schema = format->schema;

    if (format->role == FORMAT_FOREIGN)
        return !strcmp(format->system, "sched") && !strcmp(format->name, "sched_switch")
                   ? READ_SWITCH
                   : READ_FOREIGN;
    if (schema == &off_cpu_schema)
        return READ_OFF_CPU;
    if (format->role != FORMAT_OTHER)
        return format->role == FORMAT_CALL_ENTRY  ? READ_ENTRY
               : format->role == FORMAT_CALL_EXIT ? READ_EXIT
                                                  : READ_NOTHING;
    if (schema == &launch_schema || schema == &transfer_schema || schema == &command_schema)
        return READ_COMMAND;
    if (schema == &caller_schema || schema == &allocate_schema || schema == &release_schema)
        return READ_SITE;
    if (schema == &process_schema || schema == &device_schema || schema == &program_schema ||
        schema == &signature_schema || schema == &site_schema || schema == &queue_schema)
        return READ_DEFINITION;
    if (schema == &chain_schema)
        return READ_CHAIN;
    return schema == &complete_schema ? READ_END : READ_TIME;
}

static struct reading_plan *make_plan(const struct format *format)
{
    static const char *const names[PLANNED_FIELDS] = {"command", "queue",     "site",   "flags",
                                                      "kind",    "device_ns", "age_ns", "signature",
                                                      "timed",   "launches"};
    struct reading_plan *plan = xzalloc(sizeof *plan);

    plan->reading = reading_of(format);
    if (plan->reading < READ_TIME)
        return plan;
    plan->cause = format->row ? cause_of_call(format) : IDLE_CALL;
    plan->is_rare = placement_wants(format) ||
                    format_has_flag(format, CALL_CREATES_USER_EVENT | CALL_SETS_USER_EVENT);
    plan->waits = format_field(format, "waits");
    for (size_t i = 0; i < PLANNED_FIELDS; i++) {
        const struct field *field = format_field(format, names[i]);

        if (field && field->span < 0) {
            plan->fields[i].offset = field->offset;
            plan->fields[i].size = field->size;
        }
    }
    return plan;
}

static ALWAYS_INLINE uint64_t planned(const struct reading_plan *plan, const struct event *event,
                                      enum planned_field field)
{
    return load_unsigned(event->payload + plan->fields[field].offset, plan->fields[field].size);
}

static void start_run(const struct time_account *account, struct followed_run *run,
                      const struct reader *reader, const char *rank, const char *host)
{
    bool has_rank = rank && *rank;

    flight_init(&run->flight);
    run->host = xstrdup(host);
    run->flight.ledger.from = reader->scope.from;
    run->flight.ledger.to = reader->scope.to;
    run->result.input = (size_t)(run - account->feed->runs);
    run->result.rank = has_rank ? (int64_t)min_u64(strtoull(rank, NULL, 10), INT64_MAX) : -1;
    run->is_wanted = ranks_have(account->ranks, has_rank ? rank : NULL);
}

/* Whether the trace is of one run, and says when that began. */
static bool is_whole_run(const struct reader *reader)
{
    const struct trace *trace = reader->trace;

    return trace && metadata_has(&trace->metadata, META_START_NS) &&
           (trace_is_recording(trace) || metadata_has(&trace->metadata, META_IMPORTED_FROM));
}

void account_start(void *state, struct reader *reader)
{
    struct time_account *account = state;
    const struct metadata none = {{0}},
                          *metadata = reader->trace ? &reader->trace->metadata : &none;
    struct account_feed *feed = account->feed = xzalloc(sizeof *feed);
    struct merged_input input;
    size_t inputs = 0;

    for (const char *place = NULL; merged_input_next(metadata, &place, &input);)
        inputs++;
    feed->is_import = metadata_has(metadata, META_IMPORTED_FROM);
    feed->runs = xzalloc(max_u64(inputs, 1) * sizeof *feed->runs);
    for (const char *place = NULL; merged_input_next(metadata, &place, &input); feed->run_count++) {
        start_run(account, &feed->runs[feed->run_count], reader, input.rank, input.host);
        if (input.ending.end_ns)
            feed->runs[feed->run_count].end_time = input.ending.end_ns + (uint64_t)input.offset_ns;
        feed->runs[feed->run_count].has_start = input.ending.start_ns;
        feed->runs[feed->run_count].start_time = input.ending.start_ns + (uint64_t)input.offset_ns;
        string_map_set(&feed->labels, input.label, &feed->runs[feed->run_count]);
    }
    if (!inputs)
        start_run(account, &feed->runs[feed->run_count++], reader,
                  metadata_next(metadata, META_RANK, NULL), "");
    if (is_whole_run(reader)) {
        feed->runs->start_time = metadata_number(metadata, META_START_NS);
        feed->runs->end_time = metadata_number(metadata, META_END_NS);
        feed->runs->has_start = true;
    }
}

/* At the run's first event that is no definition, by when its settings are known. */
static void begin_run(struct followed_run *run, const struct reader *reader,
                      const struct event *event, bool follows_loss)
{
    const struct settings *own = catalog_settings_of(&reader->catalog, event);
    const struct settings *recorded = run->recorded = own ? own : &reader->catalog.recorded;
    struct ledger *ledger = &run->flight.ledger;
    uint64_t began = run->first_time ? run->first_time : event->time;

    if (run->has_start)
        began = min_u64(began, run->start_time);
    run->has_begun = true;
    /* What was queued before the first event that was kept may still be running. */
    ledger->starts_with_work = recorded->delay_ns || follows_loss;
    ledger->from = max_u64(ledger->from, ledger->starts_with_work ? event->time : began);
    if (recorded->duration_ns)
        ledger->to = min_u64(ledger->to, began + recorded->delay_ns + recorded->duration_ns);
}

static struct followed_stream *find_stream(struct account_feed *feed, const struct event *event)
{
    struct followed_stream *stream = map_get(&feed->streams, event->stream);

    if (!stream) {
        map_set(&feed->streams, event->stream, stream = xzalloc(sizeof *stream));
        stream->run = merged_input_lookup(&feed->labels, event_instance_name(event));
        stream->run = stream->run ? stream->run : feed->runs;
    }
    feed->stream_id = event->stream;
    return feed->stream = stream;
}

static struct ledger_thread *thread_of(struct account_feed *feed, struct followed_stream *stream,
                                       const struct event *event)
{
    if (UNLIKELY(!stream->thread || stream->key != thread_key(event) ||
                 stream->settlings != feed->settlings)) {
        stream->key = thread_key(event);
        stream->settlings = feed->settlings;
        stream->thread = ledger_thread(&stream->run->flight.ledger, stream->key, event->time);
        scheduling_meet_thread(&feed->scheduling, event->owner.tid, &stream->run->flight.ledger,
                               stream->run->host);
    }
    return stream->thread;
}

static void end_call(const struct time_account *account, struct followed_stream *stream,
                     uint64_t now)
{
    struct flight *flight = &stream->run->flight;
    struct stretch *call = &stream->thread->call;

    call->end = max_u64(now, call->start);
    if (call->activity.site || call->activity.cause != IDLE_CALL ||
        call->end - call->start >= LONG_CALL_NS) {
        struct stretch before = ledger_add_call(&flight->ledger, stream->key, stream->thread);

        if (UNLIKELY(account->on_stretch)) {
            before.start = min_u64(max_u64(before.start, flight->ledger.from), before.end);
            account->on_stretch(account->context, &before);
            account->on_stretch(account->context, call);
        }
    }
    call->activity.function = NULL;
    stream->thread->command = 0;
    if (stream->thread->blocks)
        flight_note_wait(flight, now);
    stream->thread->blocks = false;
}

static void take_command(const struct time_account *account, struct followed_stream *stream,
                         const struct reading_plan *plan, const struct event *event)
{
    uint16_t flags = (uint16_t)planned(plan, event, AT_FLAGS);

    if (flags & COMMAND_IN_BATCH)
        return;

    struct flight *flight = &stream->run->flight;
    struct ledger_thread *thread = thread_of(account->feed, stream, event);
    struct activity *call = &thread->call.activity;
    bool has_call = call->function, is_plain = event_is(event, &command_schema);
    enum command_kind kind =
        is_plain ? (enum command_kind)planned(plan, event, AT_KIND) : COMMAND_OTHER;
    uint32_t site = (uint32_t)planned(plan, event, AT_SITE);
    bool moves =
        is_plain ? has_call && call->cause == IDLE_TRANSFER : event_is(event, &transfer_schema);

    /* Without its call, it is still a place between two stretches of host code. */
    if (!has_call)
        thread->call = (struct stretch){.start = event->time,
                                        .activity = {.cause = IDLE_CALL, .function = ""}};
    else if (!is_plain) /* an imported call has no class */
        call->cause = call->cause != IDLE_CALL ? call->cause : moves ? IDLE_TRANSFER : IDLE_LAUNCH;
    call->site = call->site ? call->site : site;
    stream->thread->blocks |= kind == COMMAND_HOST_WAIT || (flags & COMMAND_BLOCKING);
    if (kind == COMMAND_HOST_WAIT) {
        call->cause = IDLE_WAIT;
    } else if (!(flags & COMMAND_INTO_GRAPH)) {
        int64_t queue = (int64_t)planned(plan, event, AT_QUEUE);

        stream->thread->command = planned(plan, event, AT_COMMAND);
        flight_queue(
            flight,
            &(struct flying_command){.id = stream->thread->command,
                                     .thread = stream->key,
                                     .queued = event->time,
                                     .site = site,
                                     .flags = flags,
                                     .is_work = !is_plain || kind == COMMAND_BATCH ||
                                                (kind == COMMAND_OTHER && call->cause != IDLE_CALL),
                                     .kind = moves ? SPAN_TRANSFER : SPAN_KERNEL,
                                     .queue = placement_queue(&flight->placement, event, queue)},
            plan->waits && flight->gates.count ? event_bytes(event, plan->waits)
                                               : (struct span){0});
    }
    if (!has_call)
        end_call(account, stream, event->time);
}

static void take_exit(const struct time_account *account, struct followed_stream *stream,
                      const struct event *event)
{
    const char *open = thread_of(account->feed, stream, event)->call.activity.function;

    if (stream->thread->command && exit_status(event->format, event->payload))
        flight_cancel(&stream->run->flight, stream->thread->command);
    stream->thread->command = 0;
    /* A callback's calls, inside the open one, are a part of that. */
    if (open && event->format->function_hash == stream->thread->function_hash)
        end_call(account, stream, event->time);
}

static void take_rare(struct flight *flight, const struct event *event)
{
    const struct format *format = event->format;

    if (format_has_flag(format, CALL_CREATES_USER_EVENT)) {
        if (format->role == FORMAT_CALL_EXIT && !exit_status(format, event->payload))
            flight_add_gate(flight, named_number(event, "result"));
    } else if (format_has_flag(format, CALL_SETS_USER_EVENT)) {
        if (format->role == FORMAT_CALL_ENTRY)
            flight_open_gate(flight, named_number(event, "event"), event->time);
    } else {
        placement_feed(&flight->placement, event);
    }
}

static void take_loss(const struct time_account *account, struct followed_stream *stream,
                      const struct reading_plan *plan, const struct event *event)
{
    if (event_is_from_device(event))
        return;
    /* Only a later event can show that the stream is one of calls, and so that its loss matters. */
    if (plan->reading < READ_ENTRY && !stream->has_calls) {
        stream->lacks_start = true;
        return;
    }
    flight_note_loss(&stream->run->flight, stream->lacks_start ? 0 : stream->last_time,
                     event->time);
    stream->lacks_start = false;
    /* The exit of its open call may be among the lost. */
    if (stream->thread && stream->key == thread_key(event) &&
        thread_of(account->feed, stream, event)->call.activity.function)
        end_call(account, stream, stream->last_time);
}

static void settle_if_due(struct account_feed *feed, struct followed_run *run, uint64_t now)
{
    if (UNLIKELY(run->flight.ledger.backlog >= run->flight.settle_at)) {
        flight_settle(&run->flight, now);
        feed->settlings++;
    }
}

static void take_scheduling(struct account_feed *feed, const struct reading_plan *plan,
                            const struct event *event)
{
    if (plan->reading != READ_OFF_CPU &&
        (!feed->scheduling.threads.count || (plan->reading != READ_SWITCH && !event->lost)))
        return;

    struct followed_run *run = find_stream(feed, event)->run;

    if (plan->reading != READ_OFF_CPU)
        scheduling_take_foreign(&feed->scheduling, event, plan->reading == READ_SWITCH, run->host);
    else if (run->is_wanted)
        scheduling_take_off_cpu(&feed->scheduling, &run->flight.ledger, event);
    if (run->has_begun)
        settle_if_due(feed, run, event->time);
}

void account_take_event(void *state, struct reader *reader, const struct event *event)
{
    struct time_account *account = state;
    struct account_feed *feed = account->feed;
    const struct reading_plan *plan = feed->plans[event->format->id];

    if (UNLIKELY(!plan))
        plan = feed->plans[event->format->id] = make_plan(event->format);
    if (plan->reading < READ_TIME) {
        if (plan->reading != READ_NOTHING)
            take_scheduling(feed, plan, event);
        return;
    }

    struct followed_stream *stream =
        feed->stream && feed->stream_id == event->stream ? feed->stream : find_stream(feed, event);
    struct followed_run *run = stream->run;
    struct ledger_thread *thread;
    bool follows_loss = event->lost || stream->lacks_start;

    if (UNLIKELY(!run->has_begun)) {
        if (!run->is_wanted)
            return;
        scheduling_meet_thread(&feed->scheduling, event->owner.pid, &run->flight.ledger, run->host);
        if (plan->reading >= READ_ENTRY)
            begin_run(run, reader, event, follows_loss);
        else if (!run->first_time && !feed->is_import)
            run->first_time = event->time;
    }
    if (UNLIKELY(follows_loss))
        take_loss(account, stream, plan, event);
    if (UNLIKELY(plan->is_rare))
        take_rare(&run->flight, event);
    stream->last_time = event->time;
    stream->has_calls |= plan->reading >= READ_ENTRY;
    run->last_time = max_u64(run->last_time, event->time);
    switch (plan->reading) {
    case READ_ENTRY:
        thread = thread_of(feed, stream, event);
        if (thread->call.activity.function)
            return;
        stream->thread->function_hash = event->format->function_hash;
        thread->call = (struct stretch){
            .start = event->time,
            .activity = {.cause = plan->cause, .function = event->format->function}};
        return;
    case READ_EXIT:
        take_exit(account, stream, event);
        break;
    case READ_SITE:
        thread = thread_of(feed, stream, event);
        if (!thread->call.activity.site)
            thread->call.activity.site = (uint32_t)planned(plan, event, AT_SITE);
        return;
    case READ_COMMAND:
        take_command(account, stream, plan, event);
        break;
    case READ_CHAIN:
        flight_add_chain(&run->flight, planned(plan, event, AT_COMMAND),
                         planned(plan, event, AT_LAUNCHES),
                         event->time - min_u64(event->time, planned(plan, event, AT_AGE_NS)),
                         planned(plan, event, AT_DEVICE_NS));
        return;
    case READ_END:
        flight_end(
            &run->flight, event,
            &(struct complete_event){.command = planned(plan, event, AT_COMMAND),
                                     .device_ns = planned(plan, event, AT_DEVICE_NS),
                                     .age_ns = planned(plan, event, AT_AGE_NS),
                                     .signature = (uint32_t)planned(plan, event, AT_SIGNATURE),
                                     .timed = (uint8_t)planned(plan, event, AT_TIMED)});
        break;
    default:
        return;
    }
    settle_if_due(feed, run, event->time);
}

void account_take_outside(void *state, struct reader *reader, const struct event *event)
{
    struct time_account *account = state;
    struct account_feed *feed = account->feed;
    uint64_t to = reader->scope.to;

    account_take_event(state, reader, event);
    /* A period off the CPU that begins in the scope is stored only at its end. */
    if (!account->may_stop || event->time <= to || feed->scheduling.is_known)
        return;

    uint64_t count = ++feed->events_after_scope;

    /* At each power of two, since the question takes a look at all that is in flight. */
    if (count < ASK_TO_STOP_EVERY || (count & (count - 1)) || joiner_has_begun(&reader->joiner, to))
        return;
    for (size_t i = 0; i < feed->run_count; i++)
        if (flight_reaches_before(&feed->runs[i].flight, to))
            return;
    reader->should_stop = true;
}

void account_feed_free(struct account_feed *feed)
{
    for (size_t i = 0; i < feed->run_count; i++) {
        flight_free(&feed->runs[i].flight);
        free(feed->runs[i].result.devices);
        free(feed->runs[i].host);
    }
    for (size_t i = 0; i < COUNT_OF(feed->plans); i++)
        if (feed->plans[i])
            free(feed->plans[i]);
    scheduling_free(&feed->scheduling);
    string_map_free(&feed->labels, NULL);
    map_free(&feed->streams, free);
    free(feed->runs);
    free(feed);
}
