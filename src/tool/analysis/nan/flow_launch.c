// SPDX-License-Identifier: MIT
/* Decides, for each abnormal value that a launch wrote, whether it made it or passed it on. */
#include "tool/analysis/nan/probes.h"
#include "tool/analysis/nan/step.h"
#include "util/alloc.h"

static bool taint_covers(const struct taint *taint, const struct sighting *sighting)
{
    return sighting_severity(&taint->source) == sighting_severity(sighting) &&
           ranges_overlap(taint->range, tally_range(&sighting->tally));
}

bool step_explains(const struct step *step, const struct sighting *sighting)
{
    const struct tracked_memory *memory = step_memory(step, sighting->tally.memory);

    for (size_t i = 0; memory && i < memory->taint_count; i++)
        if (taint_covers(&memory->taints[i], sighting))
            return true;
    return false;
}

/* The sighting of old values, among the evidence's from `first` to `end`, that has this taint. */
static const struct sighting *find_tainted(const struct step *step, const struct taint *taint,
                                           size_t first, size_t end)
{
    const struct sighting *sightings = step->flow->evidence.sightings;

    for (size_t i = first; i < end; i++)
        if (sightings[i].tally.state != TALLY_NEW && taint_covers(taint, &sightings[i]))
            return &sightings[i];
    return NULL;
}

/* A scan without a type sees neither large values nor odd NaNs. */
static bool would_see(const struct argument_use *use, const struct taint *taint)
{
    enum value_class class = taint->source.tally.class;

    return use->was_scanned &&
           (use->floats == FLOATS_TYPED || (class != VALUE_LARGE && class != VALUE_ODD_NAN));
}

static void add_carrier(struct step *step, const struct taint *taint, const struct sighting *given)
{
    enum severity severity = sighting_severity(&taint->source);
    size_t *count = &step->carrier_count[severity];

    for (size_t i = 0; i < *count; i++)
        if (step->carriers[severity][i].taint.origin == taint->origin)
            return;
    if (*count < TAINTS_MAX)
        step->carriers[severity][(*count)++] = (struct carrier){.taint = *taint, .given = *given};
}

/* For an input that was not scanned, and that the trace says holds the taint. */
static struct sighting presumed_sighting(const struct step *step, const struct argument_use *use,
                                         const struct taint *taint)
{
    struct sighting given = taint->source;

    given.kernel = step->flow->evidence.signature->name;
    given.launch = step->launch->number;
    given.argument = use->parameter.name;
    given.index = use->index;
    given.is_value = false;
    given.tally.first = max_u64(taint->range.start, use->range.start) - use->range.start;
    given.place = tally_place(&given.tally, &use->parameter);
    return given;
}

static void look_before(struct step *step, const struct argument_use *use)
{
    struct nan_flow *flow = step->flow;
    struct tracked_memory *memory = step_memory(step, use->memory);
    bool has_unexplained = false;

    for (size_t i = use->before; i < use->after; i++) {
        const struct sighting *held = &flow->evidence.sightings[i];

        if (held->tally.is_guess || step_explains(step, held))
            continue;
        has_unexplained = true;
        if (step->is_selected && !flow->existing.kernel && use->reads && !held->is_value &&
            held->tally.state == TALLY_HELD && held->tally.class != VALUE_ODD_NAN)
            flow->existing = *held;
    }
    if (!memory)
        return;
    for (size_t i = 0; i < memory->taint_count; i++) {
        struct taint *taint = &memory->taints[i];
        const struct sighting *held = find_tainted(step, taint, use->before, use->after);
        struct sighting *first = &taint->origin->first.value;

        /* This launch's type confirms what was a guess when the value was written. */
        if (held && use->floats == FLOATS_TYPED &&
            sighting_severity(first) == sighting_severity(held))
            first->tally.is_guess = false;
        if (held && use->reads) {
            add_carrier(step, taint, held);
        } else if (!held && would_see(use, taint)) {
            if (range_contains(use->range, taint->range))
                memory_remove_taint(memory, i--);
        } else if (use->reads && use->floats != FLOATS_NONE &&
                   ranges_overlap(use->range, taint->range)) {
            struct sighting given = presumed_sighting(step, use, taint);

            add_carrier(step, taint, &given);
        }
    }
    if (use->floats == FLOATS_TYPED ? use->was_scanned && use->reads && !has_unexplained
                                    : use->floats == FLOATS_NONE && use->reads &&
                                          use->parameter.typing != TYPING_PLAIN_BYTES)
        memory_resolve_untyped(memory, use->range.start);
    else if (use->floats == FLOATS_TYPED || (use->floats == FLOATS_NONE && use->writes))
        memory_give_up_untyped(memory);
}

static unsigned preference(const struct sighting *sighting)
{
    return !sighting->tally.is_guess * 4u + !sighting->is_struct * 2u +
           (sighting->tally.class != VALUE_ODD_NAN);
}

/* The clearest of the launch's new values of that severity, or NULL. */
static const struct sighting *find_new(const struct evidence *evidence, enum severity severity)
{
    const struct sighting *best = NULL;

    for (const struct sighting *each = evidence->sightings;
         each < evidence->sightings + evidence->sighting_count; each++)
        if (each->tally.state == TALLY_NEW && sighting_severity(each) == severity &&
            (!best || preference(each) > preference(best)))
            best = each;
    return best;
}

/* Taints each new value of the source's severity. */
static void taint_outputs(const struct step *step, struct nan_origin *origin,
                          const struct sighting *source)
{
    struct nan_flow *flow = step->flow;
    enum severity severity = sighting_severity(source);

    for (size_t i = 0; i < flow->evidence.sighting_count; i++) {
        const struct sighting *each = &flow->evidence.sightings[i];

        if (each->tally.state != TALLY_NEW || sighting_severity(each) != severity)
            continue;
        memory_add_taint(memories_get(&flow->memories, step->event, each->tally.memory),
                         &(struct taint){.origin = origin,
                                         .source = *source,
                                         .range = tally_range(&each->tally)});
        origin->spread[severity].reached_host |= each->tally.in_host_memory != 0;
    }
}

static void pass_on(const struct step *step, const struct carrier *carrier,
                    const struct sighting *wrote)
{
    struct nan_origin *origin = carrier->taint.origin;
    struct origin_spread *spread = &origin->spread[sighting_severity(wrote)];

    if (step->is_selected && spread->last_order != step->flow->order) {
        spread->last_order = step->flow->order;
        if (spread->launches++ == 0) {
            spread->given = carrier->given;
            spread->wrote = *wrote;
        }
    }
    taint_outputs(step, origin, &carrier->taint.source);
}

/* Old bits and the host's masks are all about, so they excuse only values that are like them. */
static bool can_spread_to(const struct carrier *carrier, const struct sighting *wrote)
{
    enum origin_kind kind = carrier->taint.origin->first.kind;
    enum value_class given = carrier->given.tally.class;

    return kind == ORIGIN_LAUNCH || given == wrote->tally.class || given == VALUE_NAN;
}

static bool is_unseen(const struct step *step, const struct sighting *given)
{
    const struct tracked_memory *memory = step_memory(step, given->tally.memory);

    return !given->is_value && (step->flow->has_gaps || step->flow->memories.has_forgotten ||
                                (memory && memory->has_unseen_writer));
}

/* Whether the first new value is at an index where `given` may have one. */
static bool is_in_line(const struct sighting *given, const struct sighting *wrote)
{
    uint64_t index = wrote->tally.first / scalar_size(wrote->tally.scalar);
    size_t width = scalar_size(given->tally.scalar);

    return given->tally.first / width <= index && index <= given->tally.last / width;
}

/* Whether an input that no launch is known to have made is the likely source of the new value. */
static bool accounts_for(const struct step *step, const struct argument_use *use,
                         const struct sighting *given, const struct sighting *wrote)
{
    const struct tally *from = &given->tally, *to = &wrote->tally;
    bool is_elsewhere = from->memory != to->memory || from->base != to->base;

    if (from->class != to->class)
        return false;
    if (tally_has_payload(to) || is_unseen(step, given))
        return true;
    if (from->class == VALUE_LARGE)
        return is_elsewhere && from->bits == to->bits;
    if (from->class == VALUE_ODD_NAN || from->state == TALLY_UNWRITTEN)
        return is_elsewhere && !use->writes && is_in_line(given, wrote);
    return is_elsewhere;
}

/* Fills in the inputs that have no known origin, and returns one that accounts for the value. */
static const struct sighting *weigh_inputs(const struct step *step, struct occurrence *occurrence)
{
    const struct sighting *wrote = &occurrence->value;
    enum severity severity = sighting_severity(wrote);

    for_each_use(use, step->flow)
    {
        for (size_t i = use->before; use->reads && i < use->after; i++) {
            const struct sighting *given = &step->flow->evidence.sightings[i];
            bool is_old_bits =
                given->tally.class == VALUE_ODD_NAN || given->tally.state == TALLY_UNWRITTEN;

            if (given->tally.is_guess)
                continue;
            if (accounts_for(step, use, given, wrote))
                return given;
            if (is_old_bits && !is_in_line(given, wrote))
                continue;
            if (sighting_severity(given) == severity && !occurrence->doubt.kernel)
                occurrence->doubt = *given;
            else if (sighting_severity(given) < severity && !occurrence->cause.kernel)
                occurrence->cause = *given;
        }
    }
    return NULL;
}

struct occurrence step_occurrence_of_input(const struct step *step, const struct sighting *given)
{
    const struct tracked_memory *memory = step_memory(step, given->tally.memory);
    enum origin_kind kind =
        is_unseen(step, given) ? ORIGIN_UNSEEN
        : given->tally.class == VALUE_ODD_NAN || given->tally.state == TALLY_UNWRITTEN
            ? ORIGIN_OLD_BITS
            : ORIGIN_HOST;

    return (struct occurrence){.kind = kind,
                               .value = *given,
                               .site = kind == ORIGIN_HOST && memory && memory->host_site
                                           ? memory->host_site
                                           : given->site,
                               .order = step->flow->order,
                               .is_selected = step->is_selected};
}

static void blame_input(const struct step *step, const struct sighting *given,
                        const struct sighting *wrote)
{
    struct nan_flow *flow = step->flow;
    struct occurrence occurrence = step_occurrence_of_input(step, given);
    struct carrier carrier = {
        .taint = {.origin = nan_origins_add(&flow->origins, flow->evidence.signature->program,
                                            &occurrence),
                  .source = *given,
                  .range = tally_range(&given->tally)},
        .given = *given};

    if (!given->is_value)
        memory_add_taint(memories_get(&flow->memories, step->event, given->tally.memory),
                         &carrier.taint);
    pass_on(step, &carrier, wrote);
}

/* Returns the launch's origin if it made the value, or else NULL. */
static struct nan_origin *judge(const struct step *step, const struct sighting *wrote)
{
    struct nan_flow *flow = step->flow;
    enum severity severity = sighting_severity(wrote);
    struct occurrence made = {.kind = ORIGIN_LAUNCH,
                              .value = *wrote,
                              .site = wrote->site,
                              .order = flow->order,
                              .is_selected = step->is_selected};
    /* A launch that reads an infinity may well write a large value, as in a clamp. */
    bool is_passed_on = severity == SEVERITY_LARGE && step->carrier_count[SEVERITY_INFINITY];

    for (size_t i = 0; i < step->carrier_count[severity]; i++) {
        if (can_spread_to(&step->carriers[severity][i], wrote)) {
            pass_on(step, &step->carriers[severity][i], wrote);
            is_passed_on = true;
        }
    }
    if (is_passed_on)
        return NULL;

    const struct sighting *given = weigh_inputs(step, &made);

    if (given) {
        blame_input(step, given, wrote);
        return NULL;
    }
    for (enum severity lower = 0; lower < severity; lower++) {
        const struct carrier *carrier = step->carriers[lower];

        if (!step->carrier_count[lower])
            continue;
        made.cause = carrier->given;
        made.cause_maker = carrier->taint.origin->first.kind == ORIGIN_LAUNCH
                               ? carrier->taint.source
                               : (struct sighting){0};
    }

    struct nan_origin *origin =
        nan_origins_add(&flow->origins, flow->evidence.signature->program, &made);

    taint_outputs(step, origin, wrote);
    return origin;
}

/* Removes the taints of values that the launch has overwritten. */
static void look_after(const struct step *step, const struct argument_use *use)
{
    struct tracked_memory *memory = step_memory(step, use->memory);

    for (size_t i = 0; memory && i < memory->taint_count; i++)
        if (would_see(use, &memory->taints[i]) &&
            range_contains(use->range, memory->taints[i].range) &&
            !find_tainted(step, &memory->taints[i], use->after, use->end))
            memory_remove_taint(memory, i--);
}

void nan_flow_add_launch(struct nan_flow *flow, const struct event *event,
                         const struct launch_event *launch, bool is_selected)
{
    struct step *step = flow->step ? flow->step : (flow->step = xzalloc(sizeof *step));
    struct nan_origin *made = NULL;

    step->flow = flow;
    step->event = event;
    step->launch = launch;
    step->is_selected = is_selected;
    memset(step->carrier_count, 0, sizeof step->carrier_count);
    flow->order++;
    for_each_use(use, flow) look_before(step, use);
    for_each_use(use, flow) if (use->writes) look_after(step, use);
    for (enum severity severity = SEVERITY_COUNT; severity-- > 0;) {
        const struct sighting *wrote = find_new(&flow->evidence, severity);
        struct nan_origin *origin = wrote ? judge(step, wrote) : NULL;

        made = origin ? origin : made;
    }
    step_account_for_outputs(step);
    probes_add_launch(&flow->probes, event, &flow->evidence, made);
}
