// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/evidence.h"

#include "tool/reader/arguments.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

#define NO_END "the launch did not end, or its events were lost"

/* The launch whose evidence is being gathered. */
struct gathering {
    struct evidence *evidence;
    const struct operation *operation;
    const struct launch_event *launch;
    int32_t pid;
};

static struct argument_use *add_use(struct evidence *evidence, const struct parameter *parameter,
                                    size_t index)
{
    size_t next = evidence->sighting_count;

    if (evidence->use_count == evidence->use_capacity) {
        evidence->use_capacity = max_u64(16, 2 * evidence->use_count);
        evidence->uses = xrealloc(evidence->uses, evidence->use_capacity * sizeof *evidence->uses);
    }
    evidence->uses[evidence->use_count] =
        (struct argument_use){.parameter = *parameter,
                              .index = index,
                              .floats = parameter_floats(parameter),
                              .memory = OBJECT_UNKNOWN,
                              .reads = parameter_may_read(parameter),
                              .writes = parameter_may_write(parameter),
                              .before = next,
                              .after = next,
                              .end = next};
    return &evidence->uses[evidence->use_count++];
}

static void add_sighting(const struct gathering *gathering, struct argument_use *use,
                         const struct tally *tally)
{
    struct evidence *evidence = gathering->evidence;

    /* The tally comes from a file. */
    if (tally->class == VALUE_ORDINARY || tally->class >= VALUE_CLASSES ||
        tally->state >= TALLY_STATES || !scalar_is_real(tally->scalar))
        return;
    if (evidence->sighting_count == evidence->sighting_capacity) {
        evidence->sighting_capacity = max_u64(16, 2 * evidence->sighting_count);
        evidence->sightings = xrealloc(evidence->sightings,
                                       evidence->sighting_capacity * sizeof *evidence->sightings);
    }
    evidence->sightings[evidence->sighting_count++] =
        (struct sighting){.kernel = evidence->signature->name,
                          .argument = use->parameter.name,
                          .index = use->index,
                          .launch = gathering->launch->number,
                          .pid = gathering->pid,
                          .site = gathering->launch->site,
                          .is_value = use->memory == OBJECT_NONE,
                          .is_struct = !scalar_is_real(use->parameter.element.scalar),
                          .is_in_integers = use->floats == FLOATS_NONE,
                          .integer_bits = tally_integer_bits(tally, &use->parameter),
                          .tally = *tally,
                          .place = tally_place(tally, &use->parameter)};
    use->end = evidence->sighting_count;
}

/* A trace of version 0.1 has one count for a whole buffer, and the first value's place. */
static void add_older_digest(const struct gathering *gathering, struct argument_use *use,
                             const struct digest_event *digest, enum tally_state state)
{
    enum scalar_type scalar = use->parameter.element.scalar;

    if (digest->nonfinite)
        add_sighting(
            gathering, use,
            &(struct tally){.memory = use->memory,
                            .base = use->range.start,
                            .first = digest->first * scalar_size(scalar),
                            .last = use->range.end - use->range.start - scalar_size(scalar),
                            .count = digest->nonfinite,
                            .bits = digest->first_bits,
                            .class = (uint8_t)abnormal_class(scalar, digest->first_bits),
                            .state = (uint8_t)state,
                            .scalar = (uint8_t)scalar});
    if (digest->when == MOMENT_AFTER && state == TALLY_HELD)
        use->unread = "it had a NaN or an infinity already";
    else if (digest->when == MOMENT_AFTER && !digest->nonfinite &&
             (digest->flags & DIGEST_STRAY_NAN))
        use->unread = "its unwritten memory had the bits of a NaN";
}

/* Returns whether the argument was scanned at that moment. */
static bool add_digest(const struct gathering *gathering, struct argument_use *use,
                       enum moment when)
{
    struct digest_event digest;
    bool is_found = operation_digest(gathering->operation, gathering->launch->command, use->index,
                                     when, &digest);

    if (!is_found || !(digest.flags & (DIGEST_TALLIED | DIGEST_SCANNED))) {
        if (is_found && digest.result != SNAPSHOT_TAKEN)
            use->unread = unread_reason(digest.result);
        else if (use->floats == FLOATS_TYPED)
            use->unread = is_found ? "it was not scanned" : NO_END;
        return false;
    }
    use->had_type = digest.flags & DIGEST_SCANNED;
    use->magnitude = when == MOMENT_BEFORE ? digest.magnitude : use->magnitude;
    if (digest.flags & DIGEST_UNCOMPARED)
        use->unread = "it is large, and held too many NaNs or infinities to tell new from old";
    if (!(digest.flags & DIGEST_TALLIED))
        add_older_digest(gathering, use, &digest,
                         when == MOMENT_AFTER && use->before == use->after ? TALLY_NEW
                                                                           : TALLY_HELD);
    for (size_t i = 0; i < min_u64(digest.tallies.size / sizeof(struct tally), TALLIES_MAX); i++) {
        struct tally tally;

        memcpy(&tally, (const char *)digest.tallies.data + i * sizeof tally, sizeof tally);
        if (use->memory == OBJECT_UNKNOWN && tally.memory >= 0) {
            use->memory = tally.memory;
            use->range = (struct extent){tally.base, UINT64_MAX};
        }
        add_sighting(gathering, use, &tally);
    }
    return true;
}

static void add_digests(const struct gathering *gathering, struct argument_use *use)
{
    if (!(use->reads || use->writes))
        return;
    use->was_scanned = add_digest(gathering, use, MOMENT_BEFORE);
    use->after = use->end;
    if (use->was_scanned && use->writes && !add_digest(gathering, use, MOMENT_AFTER)) {
        use->was_scanned = false;
        use->unread = use->unread ? use->unread : NO_END;
    }
    /* Integers are scanned only in case they are floats, and need not be. */
    if (use->floats == FLOATS_NONE)
        use->unread = NULL;
}

/* A NaN or an infinity may also be passed by value. The first of each class has a sighting. */
static void add_value(const struct gathering *gathering, const struct launch_argument *argument,
                      struct tally tally, unsigned *classes)
{
    struct passed_values *values = &gathering->evidence->values;
    uint64_t infinity = scalar_exponent(tally.scalar), unit = infinity & -infinity;
    uint64_t magnitude = tally.bits & (scalar_sign(tally.scalar) - 1),
             one = infinity >> 1 & infinity;

    values->widest = max_u64(values->widest, scalar_size(tally.scalar));
    values->has_tiny |= magnitude && magnitude < one - 7 * unit;
    if (magnitude < scalar_nonfinite(tally.scalar)) {
        values->power = (unsigned)max_u64(values->power, scalar_power(tally.scalar, tally.bits));
        return;
    }
    values->has_infinity |= magnitude == infinity;
    tally.class = (uint8_t)abnormal_class(tally.scalar, tally.bits);
    if (*classes & 1u << tally.class)
        return;
    *classes |= 1u << tally.class;

    struct argument_use *use = add_use(gathering->evidence, &argument->parameter, argument->index);

    use->memory = OBJECT_NONE;
    use->reads = use->was_scanned = true;
    use->writes = false;
    add_sighting(gathering, use, &tally);
    use->after = use->end;
}

static void add_values(const struct gathering *gathering, const struct launch_argument *argument)
{
    const struct parameter *parameter = &argument->parameter;
    const struct struct_member whole = {.count = 1, .element = parameter->element};
    const struct struct_member *members =
        parameter->layout.count ? parameter->layout.members : &whole;
    unsigned classes = 0;

    gathering->evidence->values.is_unmeasured |=
        !parameter->layout.count && parameter->element.scalar == SCALAR_UNKNOWN;
    for (size_t i = 0; i < max_u64(parameter->layout.count, 1); i++) {
        struct element element = members[i].element;
        size_t width = scalar_size(element.scalar);
        uint64_t end = min_u64(argument->data.size, members[i].offset + (uint64_t)members[i].count *
                                                                            element_size(element));

        for (uint64_t at = members[i].offset, lane = 0;
             scalar_is_real(element.scalar) && at + width <= end; at += width, lane++)
            if (lane % element.stride < element.lanes)
                add_value(gathering, argument,
                          (struct tally){
                              .memory = OBJECT_NONE,
                              .first = at,
                              .last = at,
                              .count = 1,
                              .bits = load_unsigned((const char *)argument->data.data + at, width),
                              .scalar = (uint8_t)element.scalar},
                          &classes);
    }
}

static void add_integer(struct evidence *evidence, const struct launch_argument *argument)
{
    enum scalar_type scalar = argument->parameter.element.scalar;

    if (scalar != SCALAR_UNKNOWN && !scalar_is_real(scalar) &&
        argument->data.size == scalar_size(scalar) &&
        evidence->integer_count < COUNT_OF(evidence->integers))
        evidence->integers[evidence->integer_count++] = (struct passed_integer){
            .name = argument->parameter.name,
            .value = load_unsigned(argument->data.data, argument->data.size)};
}

static void add_argument(const struct gathering *gathering, const struct launch_argument *argument)
{
    const struct object_argument *object = &argument->object;

    if (argument->kind == ARGUMENT_BYTES) {
        add_values(gathering, argument);
        add_integer(gathering->evidence, argument);
    }
    if (argument->kind != ARGUMENT_MEMORY && argument->kind != ARGUMENT_POINTER)
        return;

    struct argument_use *use = add_use(gathering->evidence, &argument->parameter, argument->index);

    if (argument->kind == ARGUMENT_POINTER) {
        use->unread = use->floats == FLOATS_NONE ? NULL : stray_pointer_reason(gathering->launch);
        return;
    }
    /* An image's format is its type, and a normalised one cannot hold a NaN. */
    if (object->kind == MEMORY_IMAGE && use->floats != FLOATS_TYPED)
        use->floats = FLOATS_NONE;
    use->memory = object->object;
    use->range = (struct extent){object->offset, object->offset + object->bytes};
    add_digests(gathering, use);
}

/* The memory that the kernel reaches through pointers inside its arguments. */
static void add_indirect(const struct gathering *gathering, const struct settings *recorded)
{
    const struct kernel_signature *signature = gathering->evidence->signature;
    struct parameter parameter = {.role = ROLE_UNKNOWN, .type = "", .name = INDIRECT_NAME};
    struct digest_event digest;

    parameter_give_element(&parameter, settings_element(recorded, signature->name, INDIRECT_NAME,
                                                        SIZE_MAX, element_named("", 0)));
    for (const struct part *part = gathering->operation->parts; part; part = part->next) {
        if (!event_is(&part->event, &digest_schema) ||
            named_number(&part->event, "argument") < signature->count)
            continue;
        event_decode(&part->event, &digest);
        if (digest.launch != gathering->launch->command || digest.when != MOMENT_AFTER)
            continue;

        struct argument_use *use = add_use(gathering->evidence, &parameter, digest.argument);

        if (digest.result >= SNAPSHOT_IN_GRAPH)
            use->unread = unread_reason(digest.result);
        else
            add_digests(gathering, use);
    }
}

static bool is_from_cache(const struct catalog *catalog, const struct kernel_signature *signature)
{
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].access != ACCESS_UNKNOWN)
            return false;
    return !catalog->device_api->rules.is_precompiled &&
           map_get(&catalog->binaries, signature->code);
}

bool evidence_gather(struct evidence *evidence, const struct catalog *catalog,
                     const struct operation *operation, const struct event *event,
                     const struct launch_event *launch)
{
    struct display as_recorded = {.asked = &catalog->recorded, .catalog = catalog};
    struct gathering gathering = {
        .evidence = evidence, .operation = operation, .launch = launch, .pid = event->owner.pid};

    evidence->use_count = evidence->sighting_count = evidence->integer_count = 0;
    evidence->values = (struct passed_values){0};
    evidence->signature = catalog_signature(catalog, launch->signature);
    if (!evidence->signature)
        return false;
    evidence->is_from_cache = is_from_cache(catalog, evidence->signature);
    for (struct launch_argument argument = {0};
         launch_next_argument(&as_recorded, launch, &argument) &&
         argument.index < evidence->signature->count;)
        add_argument(&gathering, &argument);
    add_indirect(&gathering, &catalog->recorded);
    return true;
}

void evidence_free(struct evidence *evidence)
{
    free(evidence->uses);
    free(evidence->sightings);
}
