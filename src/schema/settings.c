// SPDX-License-Identifier: MIT
#include "schema/settings.h"

#include "schema/events.h"
#include "schema/list.h"
#include "schema/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* KERNEL:ARGUMENT=TYPE, cut up. */
struct type_rule {
    const char *kernel;
    const char *argument;
    struct element element;
};

static bool split_type_rule(char *item, struct type_rule *rule)
{
    char *type = strrchr(item, '=');

    if (!type)
        return false;
    *type++ = '\0';

    char *argument = strrchr(item, ':');

    if (!argument)
        return false;
    *argument++ = '\0';
    *rule = (struct type_rule){item, argument, element_named(type, strlen(type))};
    return *item && *argument;
}

static bool choose(const char *text, const char *const *choices, size_t count, size_t *choice)
{
    for (*choice = 0; *choice < count; ++*choice)
        if (strcasecmp(text, choices[*choice]) == 0)
            return true;
    return false;
}

static bool parse_switch(const char *text, bool *on, struct error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    size_t choice;

    if (!choose(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither 0 nor 1", text);
    *on = choice % 2;
    return true;
}

static bool parse_values(struct settings *settings, const char *text, struct error *error)
{
    const char *end = text;

    if (strcasecmp(text, "all") == 0)
        settings->values = ALL_VALUES;
    else if (!take_number(&end, &settings->values) || *end)
        return fail(error, "'%s' is neither a number nor 'all'", text);
    return true;
}

static bool parse_when(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"before", "after", "both"};
    static const unsigned moments[] = {MOMENT_BEFORE, MOMENT_AFTER, MOMENT_BEFORE | MOMENT_AFTER};
    size_t choice;

    if (!choose(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is not one of before, after, both", text);
    settings->moments = moments[choice];
    return true;
}

static bool parse_show_const(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->show_const, error);
}

static bool parse_sync(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->sync, error);
}

static bool parse_transfer_type(struct settings *settings, const char *text, struct error *error)
{
    settings->transfer_type = element_named(text, strlen(text));
    return settings->transfer_type.scalar != SCALAR_UNKNOWN ||
           fail(error, "unknown type '%s'; use " ELEMENT_NAMES ", or a vector like float4", text);
}

static bool parse_clock(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"fast", "ordered"};
    size_t choice;

    if (!choose(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither ordered nor fast", text);
    settings->ordered_clock = choice;
    return true;
}

static bool parse_on_full(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    size_t choice;

    if (!choose(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is not one of wait, drop, overwrite", text);
    settings->on_full = (enum on_full)choice;
    return true;
}

static bool parse_buffer_size(struct settings *settings, const char *text, struct error *error)
{
    static const char *const units[] = {"",  "B",  "B",   "K", "KB", "KiB",
                                        "M", "MB", "MiB", "G", "GB", "GiB"};
    const char *unit = text;
    uint64_t number;
    size_t choice;

    if (!take_number(&unit, &number) || !choose(unit, units, COUNT_OF(units), &choice))
        return fail(error, "'%s' is not a size like 64K or 8M", text);

    size_t shift = choice / 3 * 10;

    if (number > RING_MAX_BYTES >> shift || number << shift < RING_MIN_BYTES)
        return fail(error, "%s is not between 8K and 1G", text);
    settings->ring_bytes = number << shift;
    return true;
}

static bool check_types(const char *text, struct error *error)
{
    struct type_rule rule;

    for (struct list list = {.rest = text}; list_next(&list, ",");) {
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
        const char *end = list.item;
        uint64_t number;

        if (!take_number(&end, &number) || *end)
            return fail(error, "'%s' is not a buffer's number", list.item);
    }
    return true;
}

static bool check_globs(const char *text, struct error *error)
{
    struct list list = {.rest = text};

    return list_next(&list, ",") || fail(error, "the kernel's name is empty");
}

/* A setting is either parsed into a member, or a list that is checked now and read when needed. */
static const struct {
    const char *variable;
    bool (*parse)(struct settings *settings, const char *text, struct error *error);
    bool (*check_list)(const char *text, struct error *error);
} table[SETTING_COUNT] = {
    [SETTING_EVENTS] = {"FLYREC_EVENTS", NULL, selection_check_events},
    [SETTING_KERNEL] = {"FLYREC_KERNEL", NULL, check_globs},
    [SETTING_LAUNCH] = {"FLYREC_LAUNCH", NULL, selection_check_launches},
    [SETTING_KERNEL_FILTER] = {"LD_KERNEL_FILTER", NULL, selection_check_kernel_filter},
    [SETTING_VALUES] = {"FLYREC_VALUES", parse_values, NULL},
    [SETTING_WHEN] = {"FLYREC_WHEN", parse_when, NULL},
    [SETTING_SHOW_CONST] = {"FLYREC_SHOW_CONST", parse_show_const, NULL},
    [SETTING_TYPE] = {"FLYREC_TYPE", NULL, check_types},
    [SETTING_TRANSFER_TYPE] = {"FLYREC_TRANSFER_TYPE", parse_transfer_type, NULL},
    [SETTING_NULL_BUFFER] = {"FLYREC_NULL_BUFFER", NULL, check_buffer_numbers},
    [SETTING_SYNC] = {"FLYREC_SYNC", parse_sync, NULL},
    [SETTING_CLOCK] = {"FLYREC_CLOCK", parse_clock, NULL},
    [SETTING_ON_FULL] = {"FLYREC_ON_FULL", parse_on_full, NULL},
    [SETTING_BUFFER_SIZE] = {"FLYREC_BUFFER_SIZE", parse_buffer_size, NULL},
};

const char *setting_variable(enum setting setting)
{
    return table[setting].variable;
}

bool setting_is_list(enum setting setting)
{
    return table[setting].check_list != NULL;
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .moments = MOMENT_BEFORE | MOMENT_AFTER,
        .ordered_clock = true,
        .transfer_type = element_named("", 0),
        .on_full = ON_FULL_WAIT,
        .ring_bytes = RING_DEFAULT_BYTES,
    };
}

bool settings_set(struct settings *settings, enum setting setting, const char *text,
                  struct error *error)
{
    struct settings changed = *settings;

    if (strchr(text, '\n'))
        return fail(error, "the value holds a line break");
    if (setting_is_list(setting) && !list_fits(text, ","))
        return fail(error, "an item is longer than %d characters", LIST_ITEM_MAX);
    if (setting_is_list(setting) ? !table[setting].check_list(text, error)
                                 : !table[setting].parse(&changed, text, error))
        return false;
    changed.text[setting] = text;
    *settings = changed;
    return true;
}

bool settings_from_environment(struct settings *settings, struct error *error)
{
    bool sound = true;

    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *text = getenv(table[setting].variable);
        struct error cause;

        if (text && *text && !settings->text[setting] &&
            !settings_set(settings, setting, text, &cause))
            sound = fail(error, "%s: %s", table[setting].variable, cause.message);
    }
    return sound;
}

char *settings_to_text(const struct settings *settings)
{
    size_t size = 1;

    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            size += strlen(table[setting].variable) + strlen(settings->text[setting]) + 2;

    char *text = calloc(1, size);
    size_t length = 0;

    for (enum setting setting = 0; text && setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            length += (size_t)snprintf(text + length, size - length, "%s%s=%s", length ? "\n" : "",
                                       table[setting].variable, settings->text[setting]);
    return text;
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

    for (struct list list = {.rest = settings->text[SETTING_TYPE]}; list_next(&list, ",");) {
        if (!split_type_rule(list.item, &rule) || fnmatch(rule.kernel, kernel, 0) != 0)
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
