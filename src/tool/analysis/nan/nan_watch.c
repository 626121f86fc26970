// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/nan_watch.h"

#include "tool/format/caveats.h"
#include "tool/format/launch.h"
#include "tool/format/values.h"
#include "tool/output/json.h"
#include "tool/reader/reader.h"
#include "util/io.h"

#include <inttypes.h>

/* A NaN or an infinity in a launch's buffer. The names point into the catalog. */
struct nonfinite {
    const char *kernel; /* NULL if no such value was found */
    const char *argument;
    size_t index; /* of the argument */
    uint64_t launch, time;
    int32_t pid;
    struct element element;
    uint64_t first, bits, count; /* as in the digest */
};

struct nan_watch {
    struct nonfinite first;
    struct nonfinite input;     /* one that was in an input of the launch of `first` */
    struct nonfinite existing;  /* the first that was in a buffer before a launch */
    uint64_t launches, checked; /* `checked` counts buffers */
    struct caveats unchecked;
};

static void keep_earlier(struct nonfinite *kept, const struct nonfinite *other)
{
    if (other->kernel && (!kept->kernel || other->time < kept->time))
        *kept = *other;
}

static struct nonfinite nonfinite_in(struct nonfinite where, const struct digest_event *digest)
{
    where.first = digest->first;
    where.bits = digest->first_bits;
    where.count = digest->nonfinite;
    return digest->nonfinite && (digest->flags & DIGEST_SCANNED) ? where : (struct nonfinite){0};
}

/*
 * Keeps in `found` what the buffer held before and after the launch. Returns why the buffer cannot
 * be called clean, or NULL.
 */
static const char *check_buffer(const struct operation *operation, uint64_t launch, bool writable,
                                struct nonfinite where, struct nonfinite found[static 2])
{
    struct digest_event before, after;

    if (!operation_digest(operation, launch, where.index, MOMENT_BEFORE, &before))
        return "the launch did not end, or its events were lost";

    struct nonfinite had = nonfinite_in(where, &before);

    keep_earlier(&found[0], &had);
    if (!writable)
        return NULL;
    if (had.kernel)
        return "it had a NaN or an infinity already";
    if (!operation_digest(operation, launch, where.index, MOMENT_AFTER, &after))
        return "the launch did not end, or its events were lost";
    if (before.result != SNAPSHOT_TAKEN || after.result != SNAPSHOT_TAKEN)
        return unread_reason(before.result != SNAPSHOT_TAKEN ? before.result : after.result);
    if (!(after.flags & DIGEST_SCANNED))
        return "it is large, and its unwritten memory had the bits of a NaN";

    struct nonfinite wrote = nonfinite_in(where, &after);

    keep_earlier(&found[1], &wrote);
    return !wrote.kernel && (after.flags & DIGEST_STRAY_NAN)
               ? "it holds a NaN or an infinity that the launch did not change, and that no "
                 "transfer wrote; if the kernel reads it, clear the buffer first"
               : NULL;
}

/* Checks the memory that the kernel reaches through pointers inside its arguments. */
static void check_indirect(struct nan_watch *watch, const struct operation *operation,
                           const struct launch_event *launch, size_t arguments,
                           struct nonfinite where, struct nonfinite found[static 2])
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
        where.index = digest.argument;

        const char *doubt = digest.result >= SNAPSHOT_IN_GRAPH ? unread_reason(digest.result)
                            : scalar_is_real(where.element.scalar)
                                ? check_buffer(operation, launch->command, true, where, found)
                            : where.element.scalar == SCALAR_UNKNOWN
                                ? "memory that pointers lead to has no type; --type can name it"
                                : NULL;

        watch->checked += !doubt && scalar_is_real(where.element.scalar);
        reason = reason ? reason : doubt;
    }
    if (reason)
        caveats_add(&watch->unchecked, where.kernel, launch->number, INDIRECT_NAME, reason);
}

static void add_launch(struct nan_watch *watch, const struct catalog *catalog,
                       const struct operation *operation, const struct event *event,
                       const struct launch_event *launch)
{
    const struct kernel_signature *signature = catalog_signature(catalog, launch->signature);
    struct display as_recorded = {.asked = &catalog->recorded, .catalog = catalog};
    struct nonfinite found[2] = {0}; /* before and after */
    struct nonfinite where = {.argument = INDIRECT_NAME,
                              .launch = launch->number,
                              .time = operation->complete ? operation->complete->time -
                                                                operation_end(operation).age_ns
                                                          : UINT64_MAX,
                              .pid = event->owner.pid};

    watch->launches++;
    if (!signature)
        return;
    where.kernel = signature->name;
    for (struct launch_argument argument = {0};
         launch_next_argument(&as_recorded, launch, &argument) &&
         argument.index < signature->count;) {
        const struct parameter *parameter = &argument.parameter;
        bool writable = parameter->role != ROLE_INPUT;
        const char *reason = NULL;

        if (argument.kind != ARGUMENT_MEMORY && argument.kind != ARGUMENT_POINTER)
            continue;
        if (argument.kind == ARGUMENT_POINTER) {
            reason = stray_pointer_reason(launch);
        } else if (scalar_is_real(parameter->element.scalar)) {
            struct nonfinite own = where;

            own.argument = parameter->name;
            own.index = argument.index;
            own.element = parameter->element;
            reason = check_buffer(operation, launch->command, writable, own, found);
            watch->checked += writable && !reason;
        } else if (parameter->element.scalar == SCALAR_UNKNOWN &&
                   argument.object.kind != MEMORY_IMAGE) {
            reason = "its type is unknown; --type can name it";
        }
        if (reason && writable)
            caveats_add(&watch->unchecked, signature->name, launch->number, parameter->name,
                        reason);
    }
    where.element = settings_element(&catalog->recorded, signature->name, INDIRECT_NAME, SIZE_MAX,
                                     element_named("", 0));
    check_indirect(watch, operation, launch, signature->count, where, found);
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

static void add_launch_name(struct text *out, const struct nonfinite *value,
                            const struct catalog *catalog)
{
    render_numbered(out, value->launch, value->kernel);
    if (catalog->processes > 1)
        text_printf(out, " [pid %d]", value->pid);
}

static void add_value(struct text *out, const struct nonfinite *value, const char *preposition)
{
    text_printf(out, "%s %s ", nonfinite_name(value->element.scalar, value->bits), preposition);
    render_element_name(out, value->argument, value->element, (int64_t)value->first);
    text_printf(out, " (argument %zu)", value->index);
}

static void print(void *state, struct reader *reader, struct printer *printer)
{
    const struct nan_watch *watch = state;
    const struct catalog *catalog = &reader->catalog;
    const struct nonfinite *first = &watch->first;
    uint64_t lost = catalog_host_lost(catalog);
    struct text *out = &printer->text;

    if (!catalog->recorded.nan)
        return;
    if (first->kernel) {
        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "first NaN or infinity: ");
        printer_colour(printer, COLOUR_NONE);
        add_launch_name(out, first, catalog);
        text_add(out, " wrote ");
        add_value(out, first, "into");
        text_printf(out, "; %" PRIu64 " value%s not finite\n", first->count,
                    first->count == 1 ? " there is" : "s there are");
    } else {
        text_printf(out,
                    "no launch wrote a NaN or an infinity into the %" PRIu64
                    " floating-point buffer%s checked in %" PRIu64 " launch%s\n",
                    watch->checked, plural(watch->checked), watch->launches,
                    watch->launches == 1 ? "" : "es");
    }
    if (watch->input.kernel) {
        text_add(out, "    it was given ");
        add_value(out, &watch->input, "in");
        text_add(out, ", and may only have passed that on\n");
    } else if (watch->existing.kernel && (!first->kernel || watch->existing.time < first->time)) {
        text_add(out, "    but before ");
        add_launch_name(out, &watch->existing, catalog);
        text_add(out, " there was ");
        add_value(out, &watch->existing, "in");
        text_add(out, ", from the host or from a launch that was not checked\n");
    }
    render_caveats(out, "not checked", &watch->unchecked);
    if (lost)
        text_printf(out, "not checked: the launches among %" PRIu64 " lost event%s\n", lost,
                    plural(lost));
}

static void add_value_json(struct text *out, const char *key, const struct nonfinite *value)
{
    if (!value->kernel) {
        json_string(out, key, NULL);
        return;
    }
    json_open(out, key, '{');
    json_string(out, "kernel", value->kernel);
    json_unsigned(out, "launch", value->launch);
    json_signed(out, "pid", value->pid);
    json_string(out, "argument", value->argument);
    json_unsigned(out, "index", value->first / value->element.stride);
    json_unsigned(out, "lane", value->first % value->element.stride);
    json_string(out, "value", nonfinite_name(value->element.scalar, value->bits));
    json_unsigned(out, "count", value->count);
    text_add_char(out, '}');
}

static void add_json(void *state, struct reader *reader, struct text *out)
{
    const struct nan_watch *watch = state;

    if (!reader->catalog.recorded.nan)
        return;
    json_open(out, "nan", '{');
    add_value_json(out, "first", &watch->first);
    add_value_json(out, "given", watch->first.kernel ? &watch->input : &watch->existing);
    json_unsigned(out, "launches", watch->launches);
    json_unsigned(out, "checked", watch->checked);
    caveats_add_json(out, "unchecked", &watch->unchecked);
    text_add_char(out, '}');
}

static void free_watch(void *watch)
{
    caveats_free(&((struct nan_watch *)watch)->unchecked);
}

const struct analysis nan_analysis = {
    .state_size = sizeof(struct nan_watch),
    .operation = add_operation,
    .unselected = add_unselected,
    .print = print,
    .json = add_json,
    .free = free_watch,
};
