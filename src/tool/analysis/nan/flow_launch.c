// SPDX-License-Identifier: MIT
/* Decides, for each abnormal value that a launch wrote, whether it made it or passed it on. */
#include "tool/analysis/nan/infinities.h"
#include "tool/analysis/nan/probes.h"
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

    if (sighting_is_dormant(&taint->origin->first.value))
        return;
    for (size_t i = 0; i < *count; i++)
        if (step->carriers[severity][i].taint.origin == taint->origin)
            return;
    if (*count < TAINTS_MAX)
        step->carriers[severity][(*count)++] = (struct carrier){.taint = *taint, .given = *given};
}

/* The taint's part of the values, since others may come before it. */
static struct sighting tainted_part(const struct argument_use *use, const struct sighting *held,
                                    const struct taint *taint)
{
    struct sighting given = *held;

    if (taint->range.start > tally_range(&held->tally).start &&
        range_contains(tally_range(&held->tally), taint->range)) {
        given.tally.first = taint->range.start - held->tally.base;
        given.place = tally_place(&given.tally, &use->parameter);
    }
    return given;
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
    given.is_presumed = true;
    given.tally.first = max_u64(taint->range.start, use->range.start) - use->range.start;
    given.place = tally_place(&given.tally, &use->parameter);
    return given;
}

static void look_before(struct step *step, const struct argument_use *use)
{
    struct nan_flow *flow = step->flow;
    bool has_unexplained = false;

    for (size_t i = use->before; i < use->after; i++) {
        const struct sighting *held = &flow->evidence.sightings[i];

        if (held->tally.is_guess || step_explains(step, held) || step_adopt_returned(step, held))
            continue;
        has_unexplained = true;
        if (step->is_selected && !flow->existing.kernel && use->reads && !held->is_value &&
            !held->is_in_integers && held->tally.state == TALLY_HELD &&
            held->tally.class != VALUE_ODD_NAN)
            flow->existing = *held;
    }

    struct tracked_memory *memory = step_memory(step, use->memory);

    if (!memory)
        return;
    for (size_t i = 0; i < memory->taint_count; i++) {
        struct taint *taint = &memory->taints[i];
        const struct sighting *held = find_tainted(step, taint, use->before, use->after);
        struct sighting *first = &taint->origin->first.value;

        /* This launch's type confirms what was a guess when the value was written. */
        if (held && use->floats == FLOATS_TYPED && (use->reads || !first->is_in_integers) &&
            sighting_severity(first) == sighting_severity(held))
            first->tally.is_guess = false;
        if (held && use->reads) {
            struct sighting given = tainted_part(use, held, taint);

            add_carrier(step, taint, &given);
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
    return (INTEGERS_ONLY - sighting->integer_bits) * 8u + !sighting->tally.is_guess * 4u +
           !sighting->is_struct * 2u + (sighting->tally.class != VALUE_ODD_NAN);
}

/* The clearest of the launch's new values of that severity, or NULL. */
static const struct sighting *find_new(const struct evidence *evidence, enum severity severity)
{
    const struct sighting *best = NULL;

    for (const struct sighting *each = evidence->sightings;
         each < evidence->sightings + evidence->sighting_count; each++)
        if (each->tally.state == TALLY_NEW && sighting_severity(each) == severity &&
            !each->is_padding && (!best || preference(each) > preference(best)))
            best = each;
    return best;
}

/* Taints each new value of the source's severity. Infinities are judged one sighting at a time. */
static void taint_outputs(const struct step *step, struct nan_origin *origin,
                          const struct sighting *source, const struct sighting *wrote)
{
    struct nan_flow *flow = step->flow;
    enum severity severity = sighting_severity(source);

    for (size_t i = 0; i < flow->evidence.sighting_count; i++) {
        const struct sighting *each = &flow->evidence.sightings[i];

        if (each->tally.state != TALLY_NEW || sighting_severity(each) != severity ||
            (severity == SEVERITY_INFINITY && each != wrote))
            continue;
        memory_add_taint(memories_get(&flow->memories, step->event, each->tally.memory),
                         &(struct taint){.origin = origin,
                                         .source = *source,
                                         .range = tally_range(&each->tally),
                                         .base = each->tally.base});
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
    taint_outputs(step, origin, &carrier->taint.source, wrote);
}

/* Old bits excuse only values that are like them. Infinities that are meant are for infinities.h.
 */
static bool can_spread_to(const struct carrier *carrier, const struct sighting *wrote)
{
    enum origin_kind kind = carrier->taint.origin->first.kind;
    enum value_class given = carrier->given.tally.class;

    if (kind == ORIGIN_LAUNCH)
        return true;
    return sighting_severity(wrote) != SEVERITY_INFINITY &&
           (given == wrote->tally.class || given == VALUE_NAN);
}

static bool is_unseen(const struct step *step, const struct sighting *given)
{
    const struct tracked_memory *memory = step_memory(step, given->tally.memory);

    return !given->is_value &&
           (step->flow->has_gaps || step->flow->has_covered || step->flow->memories.has_forgotten ||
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

    if (from->class != to->class || sighting_severity(wrote) == SEVERITY_INFINITY)
        return false;
    if (given->is_padding && !is_in_line(given, wrote))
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
                  .range = tally_range(&given->tally),
                  .base = given->tally.base},
        .given = *given};

    if (!given->is_value)
        memory_add_taint(memories_get(&flow->memories, step->event, given->tally.memory),
                         &carrier.taint);
    pass_on(step, &carrier, wrote);
}

/* Passes the value on from each input that a launch made. Returns whether there was one. */
static bool blame_launches(const struct step *step, const struct sighting *wrote)
{
    enum severity severity = sighting_severity(wrote);
    bool is_passed_on = false;

    for (size_t i = 0; i < step->carrier_count[severity]; i++) {
        if (can_spread_to(&step->carriers[severity][i], wrote)) {
            pass_on(step, &step->carriers[severity][i], wrote);
            is_passed_on = true;
        }
    }
    return is_passed_on;
}

/* Makes the launch an origin, unless an input accounts for the value. Returns the origin, or NULL.
 */
static struct nan_origin *blame_launch(const struct step *step, const struct sighting *wrote,
                                       enum origin_kind kind, const struct sighting *doubt)
{
    struct nan_flow *flow = step->flow;
    enum severity severity = sighting_severity(wrote);
    struct occurrence made = {.kind = kind,
                              .value = *wrote,
                              .site = wrote->site,
                              .order = flow->order,
                              .is_selected = step->is_selected};
    const struct sighting *given = weigh_inputs(step, &made);

    if (given) {
        blame_input(step, given, wrote);
        return NULL;
    }
    if (severity == SEVERITY_INFINITY)
        made.doubt = doubt ? *doubt : (struct sighting){0};
    for (enum severity lower = 0; lower < severity; lower++) {
        const struct carrier *carrier = step->carriers[lower];

        if (!step->carrier_count[lower])
            continue;
        made.cause = carrier->given;
        made.cause_maker = origin_is_write(carrier->taint.origin->first.kind)
                               ? carrier->taint.source
                               : (struct sighting){0};
    }

    struct nan_origin *origin =
        nan_origins_add(&flow->origins, flow->evidence.signature->program, &made);

    taint_outputs(step, origin, wrote, wrote);
    return origin;
}

/* The carrier whose taint is on the given value, or NULL. */
static const struct carrier *carrier_of(const struct step *step, const struct sighting *given)
{
    const struct carrier *carriers = step->carriers[SEVERITY_INFINITY];
    const struct tracked_memory *memory =
        given->is_value ? NULL : step_memory(step, given->tally.memory);

    for (size_t i = 0; memory && i < memory->taint_count; i++)
        for (size_t k = 0; k < step->carrier_count[SEVERITY_INFINITY]; k++)
            if (carriers[k].taint.origin == memory->taints[i].origin &&
                taint_covers(&memory->taints[i], given))
                return &carriers[k];
    return NULL;
}

static struct nan_origin *judge_infinity(const struct step *step, const struct argument_use *use,
                                         const struct sighting *wrote)
{
    if (blame_launches(step, wrote)) {
        /* The host's own infinities go along with those. */
        for (const struct carrier *each = step->carriers[SEVERITY_INFINITY];
             each < step->carriers[SEVERITY_INFINITY] + step->carrier_count[SEVERITY_INFINITY];
             each++)
            if (each->taint.origin->first.kind == ORIGIN_HOST &&
                each->given.tally.class == wrote->tally.class)
                pass_on(step, each, wrote);
        return NULL;
    }

    struct infinity_judgement judgement = infinity_judge(step, use, wrote);
    const struct sighting *given = judgement.given;
    const struct carrier *carrier = given ? carrier_of(step, given) : NULL;

    /* An input that was not scanned has no sighting, but may be known to hold such an infinity. */
    for (size_t i = 0;
         judgement.cause == INFINITY_MADE && i < step->carrier_count[SEVERITY_INFINITY]; i++) {
        const struct carrier *each = &step->carriers[SEVERITY_INFINITY][i];

        if (each->given.is_presumed && each->given.tally.class == wrote->tally.class)
            return blame_launch(step, wrote, ORIGIN_UNCLEAR, &each->given);
    }
    if (judgement.cause == INFINITY_MADE || judgement.cause == INFINITY_CONSTANT)
        return blame_launch(
            step, wrote, judgement.cause == INFINITY_MADE ? ORIGIN_LAUNCH : ORIGIN_CONSTANT, NULL);
    /* A source that is in doubt itself already leaves the verdict open. */
    if (!given ||
        (judgement.cause == INFINITY_UNCLEAR &&
         !(carrier ? origin_hint(carrier->taint.origin) <= HINT_UNSEEN : is_unseen(step, given))))
        return blame_launch(step, wrote, ORIGIN_UNCLEAR, given);
    if (carrier)
        pass_on(step, carrier, wrote);
    else
        blame_input(step, given, wrote);
    return NULL;
}

/* A launch that reads an infinity may well write a large value, as in a clamp. */
static bool may_clamp_infinity(const struct step *step, const struct sighting *wrote)
{
    for (size_t i = 0; i < step->carrier_count[SEVERITY_INFINITY]; i++) {
        const struct carrier *carrier = &step->carriers[SEVERITY_INFINITY][i];

        if (carrier->taint.origin->first.kind == ORIGIN_LAUNCH ||
            wrote->tally.count % max_u64(carrier->given.tally.count, 1) == 0)
            return true;
    }
    return false;
}

/* Returns the launch's origin if it made a value of that severity, or else NULL. */
static struct nan_origin *judge(const struct step *step, enum severity severity)
{
    const struct evidence *evidence = &step->flow->evidence;
    const struct sighting *wrote = find_new(evidence, severity);
    struct nan_origin *made = NULL;

    if (!wrote)
        return NULL;
    if (severity != SEVERITY_INFINITY)
        return blame_launches(step, wrote) ||
                       (severity == SEVERITY_LARGE && may_clamp_infinity(step, wrote))
                   ? NULL
                   : blame_launch(step, wrote,
                                  wrote->integer_bits ? ORIGIN_INTEGERS : ORIGIN_LAUNCH, NULL);
    /* The clearest sighting comes first, since an origin keeps the first that it is given. */
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        for_each_use(use, step->flow)
        {
            for (size_t i = use->after; i < use->end; i++) {
                const struct sighting *each = &evidence->sightings[i];
                struct nan_origin *origin = each->tally.state == TALLY_NEW &&
                                                    sighting_severity(each) == severity &&
                                                    (each != wrote) == is_rest
                                                ? judge_infinity(step, use, each)
                                                : NULL;

                made = origin && origin->first.kind == ORIGIN_LAUNCH ? origin : made;
            }
        }
    }
    return made;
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
    step_leave_out_neighbours(step);
    step_mark_padding(step);
    for_each_use(use, flow) look_before(step, use);
    for_each_use(use, flow) if (use->writes) look_after(step, use);
    for (enum severity severity = SEVERITY_COUNT; severity-- > 0;) {
        struct nan_origin *origin = judge(step, severity);

        made = origin ? origin : made;
    }
    step_account_for_outputs(step);
    probes_add_launch(&flow->probes, event, &flow->evidence, made);
}
