// SPDX-License-Identifier: MIT
#include "shared/settings/settings.h"

#include "shared/arena/region.h"
#include "shared/base/environment.h"
#include "shared/base/list.h"
#include "shared/events/events.h"
#include "shared/events/levels.h"
#include "shared/settings/kernel_globs.h"
#include "shared/settings/selection.h"

#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* The parts of one item of --type, KERNEL:ARGUMENT=TYPE. */
struct type_rule {
    struct span kernel;
    char argument[LIST_ITEM_MAX + 1];
    struct element element;
};

static bool split_type_rule(struct span item, struct type_rule *rule)
{
    const char *start = item.data, *equals = memrchr(start, '=', item.size);
    const char *colon = equals ? memrchr(start, ':', (size_t)(equals - start)) : NULL;

    if (!colon || colon == start || colon + 1 == equals || equals - colon > LIST_ITEM_MAX)
        return false;
    rule->kernel = (struct span){start, (size_t)(colon - start)};
    *(char *)mempcpy(rule->argument, colon + 1, (size_t)(equals - colon - 1)) = '\0';
    rule->element = element_named(equals + 1, (size_t)(start + item.size - equals - 1));
    return true;
}

static bool parse_switch(const char *text, bool *on, struct error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither 0 nor 1", text);
    *on = choice % 2;
    return true;
}

static bool is_word(const char *text, const char *word)
{
    return strcasecmp(text, word) == 0;
}

static bool check_either(const char *text, const char *one, const char *other, struct error *error)
{
    return is_word(text, one) || is_word(text, other) ||
           fail(error, "'%s' is neither %s nor %s", text, one, other);
}

/* `limits` has `least` and `most` in words, for the error. */
static bool parse_size_within(const char *text, uint64_t least, uint64_t most, const char *limits,
                              uint64_t *bytes, struct error *error)
{
    return parse_size(text, bytes, error) && ((*bytes >= least && *bytes <= most) ||
                                              fail(error, "%s is not between %s", text, limits));
}

static bool parse_triggers(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"nan", "error", "oom"};
    size_t choice;

    for (struct list list = {.rest = text}; list_next(&list, ",");) {
        if (choose_word(list.item, words, COUNT_OF(words), &choice))
            settings->triggers |= 1u << choice;
        else if (strncasecmp(list.item, "hang=", strlen("hang=")) != 0)
            return fail(error, "'%s' is not one of nan, error, oom, hang=TIME", list.item);
        else if (parse_time(list.item + strlen("hang="), false, &settings->on_hang_ns, error))
            settings->triggers |= TRIGGER_HANG;
        else
            return false;
    }
    settings->nan |= settings->triggers & TRIGGER_NAN;
    return settings->triggers || fail(error, "the list is empty");
}

/* The traced program may have any locale. */
static bool parse_nan_limit(struct settings *settings, const char *text, struct error *error)
{
    int saved_errno = errno;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    double limit = plain ? strtod_l(text, &end, plain) : 0;

    if (plain)
        freelocale(plain);
    errno = saved_errno;
    memcpy(&settings->nan_above, &limit, sizeof limit);
    settings->nan = true;
    return (end && !*end && settings->nan_above &&
            settings->nan_above < scalar_exponent(SCALAR_DOUBLE)) ||
           fail(error, "'%s' is not a positive number, like 1e6", text);
}

static bool check_types(const char *text, struct error *error)
{
    struct type_rule rule;

    for (struct glob_list list = {.rest = text}; glob_list_next(&list);) {
        if (!split_type_rule(list.item, &rule))
            return fail(error, "'%s' is not of the form KERNEL:ARGUMENT=TYPE", text);
        if (rule.element.scalar == SCALAR_UNKNOWN)
            return fail(error,
                        "unknown type in '%s'; use " ELEMENT_NAMES ", or a vector like float4",
                        text);
    }
    return true;
}

static bool check_buffer_numbers(const char *text, struct error *error)
{
    for (struct list list = {.rest = text}; list_next(&list, ",");) {
        uint64_t number;

        if (!parse_whole_number(list.item, 0, &number, error))
            return fail(error, "'%s' is not a buffer's number", list.item);
    }
    return true;
}

static bool check_globs(const char *text, struct error *error)
{
    struct list list = {.rest = text};

    return list_next(&list, ",") || fail(error, "the kernel's name is empty");
}

static bool check_paths(const char *text, struct error *error)
{
    size_t count = 0;

    for (struct list list = {.rest = text}; list_next(&list, ","); count++)
        if (strcmp(list.item, "!") == 0)
            return fail(error, "there is no path after the '!'");
    return count || fail(error, "the path is empty");
}

/* Where a setting that is only on or off is kept; NULL for any other. */
static bool *switch_of(struct settings *settings, enum setting setting)
{
    bool *const switches[SETTING_COUNT] = {
        [SETTING_SHOW_CONST] = &settings->show_const,
        [SETTING_SYNC] = &settings->sync,
        [SETTING_UNROLL_GRAPHS] = &settings->unroll_graphs,
        [SETTING_DEVICE_TIMES] = &settings->device_times,
        [SETTING_NVTX] = &settings->nvtx,
        [SETTING_HASH] = &settings->hash,
        [SETTING_NAN] = &settings->nan,
        [SETTING_STACKS] = &settings->stacks,
        [SETTING_ATTACHED] = &settings->attached,
    };

    return switches[setting];
}

/* Parses a setting that is not a list. A failure may leave `settings` changed. */
static bool parse_setting(struct settings *settings, enum setting setting, const char *text,
                          struct error *error)
{
    static const char *const policies[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    uint64_t count;
    size_t choice;

    if (switch_of(settings, setting))
        return parse_switch(text, switch_of(settings, setting), error);
    switch (setting) {
    case SETTING_VALUES:
        settings->values = ALL_VALUES;
        return is_word(text, "all") || parse_whole_number(text, 0, &settings->values, error) ||
               fail(error, "'%s' is neither a number nor 'all'", text);
    case SETTING_WHEN:
        settings->moments = is_word(text, "before")  ? MOMENT_BEFORE
                            : is_word(text, "after") ? MOMENT_AFTER
                            : is_word(text, "both")  ? MOMENT_BEFORE | MOMENT_AFTER
                                                     : 0;
        return settings->moments || fail(error, "'%s' is not one of before, after, both", text);
    case SETTING_MAX_BUFFER:
        return parse_size(text, &settings->max_buffer_bytes, error);
    case SETTING_NAN_ABOVE:
        return parse_nan_limit(settings, text, error);
    case SETTING_TENSORS:
        /* The Python module reads this word itself. */
        settings->tensors = is_word(text, "any");
        return settings->tensors || parse_switch(text, &settings->tensors, error);
    case SETTING_TRANSFER_TYPE:
        settings->transfer_type = element_named(text, strlen(text));
        return settings->transfer_type.scalar != SCALAR_UNKNOWN ||
               fail(error, "unknown type '%s'; use " ELEMENT_NAMES ", or a vector like float4",
                    text);
    case SETTING_CLOCK:
        settings->ordered_clock = is_word(text, "ordered");
        return check_either(text, "ordered", "fast", error);
    case SETTING_MODE:
        settings->critical_only = is_word(text, "CRIT");
        return check_either(text, "TRACE", "CRIT", error);
    case SETTING_SUB_MODE:
        settings->transport = is_word(text, "COMCH") ? TRANSPORT_COMCH : TRANSPORT_DBUF;
        return check_either(text, "DBUF", "COMCH", error);
    case SETTING_AT_EXIT:
        settings->keep_at_exit = is_word(text, "keep");
        return check_either(text, "remove", "keep", error);
    case SETTING_ON_FULL:
        if (!choose_word(text, policies, COUNT_OF(policies), &choice))
            return fail(error, "'%s' is not one of wait, drop, overwrite", text);
        settings->on_full = (enum on_full)choice;
        return true;
    case SETTING_BUFFER_SIZE:
        return parse_size_within(text, RING_MIN_BYTES, RING_MAX_BYTES, "8K and 1G",
                                 &settings->ring_bytes, error);
    case SETTING_ARENA_SIZE:
        return parse_size_within(text, ARENA_MIN_BYTES, 4ull * RING_MAX_BYTES, "128K and 4G",
                                 &settings->arena_bytes, error);
    case SETTING_DEVICE_BUFFER:
        return parse_size_within(text, PAGE_BYTES, REGION_MAX_BYTES, "4K and 1G",
                                 &settings->region_bytes, error);
    case SETTING_KEEP:
        if (!parse_whole_number(text, 0, &count, error) || count > MAX_KEPT_ARENAS)
            return fail(error, "'%s' is not a number from 0 to %d", text, MAX_KEPT_ARENAS);
        settings->kept.arenas = (uint32_t)count;
        return true;
    case SETTING_KEEP_SIZE:
        return parse_size(text, &settings->kept.bytes, error);
    case SETTING_ITEMS:
        return parse_items(text, settings->first_item, settings->last_item, error);
    case SETTING_DEVICE:
        return *text || fail(error, "the device's name is empty");
    case SETTING_DELAY:
        return parse_time(text, true, &settings->delay_ns, error);
    case SETTING_DURATION:
        return parse_time(text, false, &settings->duration_ns, error);
    case SETTING_HANG:
        return parse_time(text, false, &settings->hang_ns, error);
    case SETTING_ON:
        return parse_triggers(settings, text, error);
    default:
        return fail(error, "this setting has no parser");
    }
}

/* A list is only checked when it is set, and is read from its text whenever it is needed. */
static const struct {
    const char *variable;
    bool (*check_list)(const char *text, struct error *error);
} table[SETTING_COUNT] = {
    [SETTING_EVENTS] = {.variable = "FLYREC_EVENTS", .check_list = selection_check_events},
    [SETTING_KERNEL] = {.variable = "FLYREC_KERNEL", .check_list = check_globs},
    [SETTING_LAUNCH] = {.variable = "FLYREC_LAUNCH", .check_list = selection_check_launches},
    [SETTING_KERNEL_FILTER] = {.variable = "LD_KERNEL_FILTER",
                               .check_list = selection_check_kernel_filter},
    [SETTING_VALUES] = {.variable = "FLYREC_VALUES"},
    [SETTING_WHEN] = {.variable = "FLYREC_WHEN"},
    [SETTING_SHOW_CONST] = {.variable = "FLYREC_SHOW_CONST"},
    [SETTING_TYPE] = {.variable = "FLYREC_TYPE", .check_list = check_types},
    [SETTING_TRANSFER_TYPE] = {.variable = "FLYREC_TRANSFER_TYPE"},
    [SETTING_NULL_BUFFER] = {.variable = "FLYREC_NULL_BUFFER", .check_list = check_buffer_numbers},
    [SETTING_SYNC] = {.variable = "FLYREC_SYNC"},
    [SETTING_UNROLL_GRAPHS] = {.variable = "FLYREC_UNROLL_GRAPHS"},
    [SETTING_CLOCK] = {.variable = "FLYREC_CLOCK"},
    [SETTING_ON_FULL] = {.variable = "FLYREC_ON_FULL"},
    [SETTING_BUFFER_SIZE] = {.variable = "FLYREC_BUFFER_SIZE"},
    [SETTING_LEVEL] = {.variable = "FLYREC_LEVEL", .check_list = levels_check},
    [SETTING_ARENA_SIZE] = {.variable = "FLYREC_ARENA_SIZE"},
    [SETTING_KEEP] = {.variable = "FLYREC_KEEP"},
    [SETTING_KEEP_SIZE] = {.variable = "FLYREC_KEEP_SIZE"},
    [SETTING_AT_EXIT] = {.variable = "FLYREC_AT_EXIT"},
    [SETTING_DEVICE_TIMES] = {.variable = "FLYREC_DEVICE_TIMES"},
    [SETTING_MAX_BUFFER] = {.variable = "FLYREC_MAX_BUFFER"},
    [SETTING_NVTX] = {.variable = "FLYREC_NVTX"},
    [SETTING_HASH] = {.variable = "FLYREC_HASH"},
    [SETTING_NAN] = {.variable = "FLYREC_NAN"},
    [SETTING_NAN_ABOVE] = {.variable = "FLYREC_NAN_ABOVE"},
    [SETTING_MODE] = {.variable = "FLYREC_MODE"},
    [SETTING_SUB_MODE] = {.variable = "FLYREC_SUB_MODE"},
    [SETTING_ITEMS] = {.variable = "FLYREC_ITEMS"},
    [SETTING_DEVICE] = {.variable = "FLYREC_DEVICE"},
    [SETTING_DEVICE_BUFFER] = {.variable = "FLYREC_DEVICE_BUFFER"},
    [SETTING_DELAY] = {.variable = "FLYREC_DELAY"},
    [SETTING_DURATION] = {.variable = "FLYREC_DURATION"},
    [SETTING_HANG] = {.variable = "FLYREC_HANG"},
    [SETTING_STACKS] = {.variable = "FLYREC_STACKS"},
    [SETTING_ON] = {.variable = "FLYREC_ON"},
    [SETTING_OWN] = {.variable = "FLYREC_OWN", .check_list = check_paths},
    [SETTING_TENSORS] = {.variable = "FLYREC_TENSORS"},
    [SETTING_ATTACHED] = {.variable = "attached"},
};

const char *setting_variable(enum setting setting)
{
    return table[setting].variable;
}

bool setting_is_list(enum setting setting)
{
    return table[setting].check_list || setting == SETTING_ON;
}

bool setting_is_fixed_at_start(enum setting setting)
{
    static const bool is_fixed[SETTING_COUNT] = {
        [SETTING_TYPE] = true,         [SETTING_UNROLL_GRAPHS] = true,
        [SETTING_CLOCK] = true,        [SETTING_BUFFER_SIZE] = true,
        [SETTING_ARENA_SIZE] = true,   [SETTING_KEEP] = true,
        [SETTING_KEEP_SIZE] = true,    [SETTING_AT_EXIT] = true,
        [SETTING_DEVICE_TIMES] = true, [SETTING_NVTX] = true,
        [SETTING_SUB_MODE] = true,     [SETTING_DEVICE_BUFFER] = true,
        [SETTING_HANG] = true,         [SETTING_ON] = true,
        [SETTING_TENSORS] = true,
    };

    return is_fixed[setting];
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .moments = MOMENT_BEFORE | MOMENT_AFTER,
        .ordered_clock = true,
        .device_times = true,
        .max_buffer_bytes = DEFAULT_MAX_BUFFER_BYTES,
        .nvtx = true,
        .transfer_type = element_named("", 0),
        .on_full = ON_FULL_WAIT,
        .ring_bytes = RING_DEFAULT_BYTES,
        .kept = {.arenas = DEFAULT_KEPT_ARENAS, .bytes = DEFAULT_KEPT_BYTES},
        .last_item = {UINT32_MAX, UINT32_MAX, UINT32_MAX},
        .region_bytes = REGION_DEFAULT_BYTES,
    };
}

bool settings_set(struct settings *settings, enum setting setting, const char *text,
                  struct error *error)
{
    struct settings changed = *settings;

    if (strchr(text, '\n'))
        return fail(error, "the value holds a line break");
    if (setting == SETTING_KERNEL || setting == SETTING_TYPE
            ? !glob_list_fits(text)
            : setting_is_list(setting) && !list_fits(text, ","))
        return fail(error, "an item is longer than %d characters", LIST_ITEM_MAX);
    if (table[setting].check_list ? !table[setting].check_list(text, error)
                                  : !parse_setting(&changed, setting, text, error))
        return false;
    changed.text[setting] = text;
    *settings = changed;
    return true;
}

bool settings_from_environment(struct settings *settings, struct error *error)
{
    bool sound = true;

    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *text =
            setting == SETTING_ATTACHED ? NULL : environment_value(table[setting].variable);
        struct error cause;

        if (text && !settings->text[setting] && !settings_set(settings, setting, text, &cause))
            sound = fail(error, "%s: %s", table[setting].variable, cause.message);
    }
    return sound;
}

size_t settings_to_text(const struct settings *settings, char *text, size_t size)
{
    size_t length = 0;

    if (size)
        *text = '\0';
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            length += (size_t)snprintf(
                length < size ? text + length : NULL, length < size ? size - length : 0, "%s%s=%s",
                length ? "\n" : "", table[setting].variable, settings->text[setting]);
    return length + 1;
}

void settings_from_text(struct settings *settings, char *text)
{
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *variable = strsep(&value, "=");
        struct error ignored;

        for (enum setting setting = 0; value && setting < SETTING_COUNT; setting++)
            if (!settings->text[setting] && strcmp(variable, table[setting].variable) == 0)
                settings_set(settings, setting, value, &ignored);
    }
}

struct element settings_element(const struct settings *settings, const char *kernel,
                                const char *parameter, size_t index, struct element declared)
{
    struct type_rule rule;

    for (struct glob_list list = {.rest = settings->text[SETTING_TYPE]}; glob_list_next(&list);) {
        if (!split_type_rule(list.item, &rule) || !kernel_matches(rule.kernel, kernel))
            continue;

        const char *end = rule.argument;
        uint64_t number;

        if (take_number(&end, &number) ? number == index
                                       : fnmatch(rule.argument, parameter, 0) == 0)
            declared = rule.element;
    }
    return declared;
}

bool settings_is_null_buffer(const struct settings *settings, int64_t buffer)
{
    if (!settings->text[SETTING_NULL_BUFFER])
        return false;
    for (struct list list = {.rest = settings->text[SETTING_NULL_BUFFER]}; list_next(&list, ",");)
        if (strtoll(list.item, NULL, 10) == buffer)
            return true;
    return false;
}
