// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/nan_watch.h"

#include "tool/reader/addresses.h"
#include "tool/reader/arguments.h"

static void keep_earlier(struct nan_sighting *kept, const struct nan_sighting *other)
{
    if (other->kernel && (!kept->kernel || other->time < kept->time))
        *kept = *other;
}

static struct nan_sighting sighting_in(struct nan_sighting place, const struct digest_event *digest)
{
    place.first = digest->first;
    place.bits = digest->first_bits;
    place.count = digest->nonfinite;
    return digest->nonfinite && (digest->flags & DIGEST_SCANNED) ? place : (struct nan_sighting){0};
}

/* Returns why the buffer cannot be called clean, or NULL. */
static const char *check(const struct operation *operation, uint64_t launch, bool writable,
                         struct nan_sighting place, struct nan_sighting found[static 2])
{
    struct digest_event before, after;

    if (!operation_digest(operation, launch, place.index, MOMENT_BEFORE, &before))
        return "the launch did not end, or its events were lost";

    struct nan_sighting had = sighting_in(place, &before);

    keep_earlier(&found[0], &had);
    if (!writable)
        return NULL;
    if (had.kernel)
        return "it had a NaN or an infinity already";
    if (!operation_digest(operation, launch, place.index, MOMENT_AFTER, &after))
        return "the launch did not end, or its events were lost";
    if (before.result != SNAPSHOT_TAKEN || after.result != SNAPSHOT_TAKEN)
        return unread_reason(before.result != SNAPSHOT_TAKEN ? before.result : after.result);
    if (!(after.flags & DIGEST_SCANNED))
        return "it is large, and its unwritten memory had the bits of a NaN";

    struct nan_sighting wrote = sighting_in(place, &after);

    keep_earlier(&found[1], &wrote);
    return !wrote.kernel && (after.flags & DIGEST_STRAY_NAN)
               ? "it holds a NaN or an infinity that the launch did not change, and that no "
                 "transfer wrote; if the kernel reads it, clear the buffer first"
               : NULL;
}

/* The memory that only pointers lead to. `place` has no index yet. */
static void check_indirect(struct nan_watch *watch, const struct operation *operation,
                           const struct launch_event *launch, size_t arguments,
                           struct nan_sighting place, struct nan_sighting found[static 2])
{
    const char *reason = NULL;
    struct digest_event digest;

    for (const struct part *part = operation->parts; part; part = part->next) {
        if (!event_is(&part->event, &digest_schema))
            continue;
        event_decode(&part->event, &digest);
        if (digest.launch != launch->command || digest.argument < arguments ||
            digest.when != MOMENT_AFTER)
            continue;
        place.index = digest.argument;

        const char *doubt = digest.result >= SNAPSHOT_IN_GRAPH ? unread_reason(digest.result)
                            : scalar_is_real(place.element.scalar)
                                ? check(operation, launch->command, true, place, found)
                            : place.element.scalar == SCALAR_UNKNOWN
                                ? "memory that pointers lead to has no type; --type can name it"
                                : NULL;

        watch->checked += !doubt && scalar_is_real(place.element.scalar);
        reason = reason ? reason : doubt;
    }
    if (reason)
        caveats_add(&watch->unchecked, place.kernel, launch->number, INDIRECT_NAME, reason);
}

static void add_launch(struct nan_watch *watch, const struct catalog *catalog,
                       const struct operation *operation, const struct event *event,
                       const struct launch_event *launch)
{
    const struct kernel_signature *signature = catalog_signature(catalog, launch->signature);
    struct display as_recorded = {&catalog->recorded, catalog};
    struct nan_sighting found[2] = {0}; /* before and after */

    struct nan_sighting place = {signature ? signature->name : NULL,
                                 INDIRECT_NAME,
                                 0,
                                 launch->number,
                                 operation->complete
                                     ? operation->complete->time - operation_end(operation).age_ns
                                     : UINT64_MAX,
                                 event->owner.pid};

    watch->launches++;
    for (struct launch_argument argument = {0};
         signature && launch_next_argument(&as_recorded, launch, &argument) &&
         argument.index < signature->count;) {
        const struct parameter *parameter = &argument.parameter;
        bool writable = parameter->role != ROLE_INPUT;
        const char *reason = NULL;

        if (argument.kind != ARGUMENT_MEMORY && argument.kind != ARGUMENT_POINTER)
            continue;
        if (argument.kind == ARGUMENT_POINTER) {
            reason = stray_pointer_reason(launch);
        } else if (scalar_is_real(parameter->element.scalar)) {
            struct nan_sighting own = place;

            own.argument = parameter->name;
            own.index = argument.index;
            own.element = parameter->element;
            reason = check(operation, launch->command, writable, own, found);
            watch->checked += writable && !reason;
        } else if (parameter->element.scalar == SCALAR_UNKNOWN &&
                   argument.object.kind != MEMORY_IMAGE) {
            reason = "its type is unknown; --type can name it";
        }
        if (reason && writable)
            caveats_add(&watch->unchecked, signature->name, launch->number, parameter->name,
                        reason);
    }
    if (signature) {
        place.element = settings_element(&catalog->recorded, signature->name, INDIRECT_NAME,
                                         SIZE_MAX, element_named("", 0));
        check_indirect(watch, operation, launch, signature->count, place, found);
    }
    keep_earlier(&watch->existing, &found[0]);
    if (found[1].kernel && (!watch->first.kernel || found[1].time < watch->first.time)) {
        watch->first = found[1];
        watch->input = found[0];
    }
}

static void add_operation(void *watch, struct reader *reader, const struct operation *operation)
{
    struct launch_event launch;

    for (const struct part *part = NULL;
         reader->catalog.recorded.nan &&
         (part = filter_next_launch(&reader->filter, operation, part, &launch));)
        add_launch(watch, &reader->catalog, operation, &part->event, &launch);
}

/* -e selects the calls that are shown, and not the launches that are checked. */
static void add_unselected(void *watch, struct reader *reader, const struct operation *operation)
{
    if (scope_has(&reader->scope, &operation->parts->event))
        add_operation(watch, reader, operation);
}

static void free_watch(void *watch)
{
    caveats_free(&((struct nan_watch *)watch)->unchecked);
}

const struct analysis nan_analysis = {
    .state_size = sizeof(struct nan_watch),
    .operation = add_operation,
    .unselected = add_unselected,
    .print = nan_print,
    .json = nan_add_json,
    .free = free_watch,
};
