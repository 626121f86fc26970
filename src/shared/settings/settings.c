// SPDX-License-Identifier: MIT
#include "shared/settings/settings.h"

#include "shared/arena/region.h"
#include "shared/base/environment.h"
#include "shared/base/list.h"
#include "shared/events/events.h"
#include "shared/events/levels.h"
#include "shared/settings/selection.h"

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

static bool parse_switch(const char *text, bool *on, struct error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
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

    if (!choose_word(text, words, COUNT_OF(words), &choice))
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

static bool parse_device_times(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->device_times, error);
}

static bool parse_hash(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->hash, error);
}

static bool parse_nan(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->nan, error);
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

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither ordered nor fast", text);
    settings->ordered_clock = choice;
    return true;
}

static bool parse_on_full(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is not one of wait, drop, overwrite", text);
    settings->on_full = (enum on_full)choice;
    return true;
}

static bool parse_mode(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"TRACE", "CRIT"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither TRACE nor CRIT", text);
    settings->critical_only = choice;
    return true;
}

static bool parse_sub_mode(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"DBUF", "COMCH"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither DBUF nor COMCH", text);
    settings->transport = choice ? TRANSPORT_COMCH : TRANSPORT_DBUF;
    return true;
}

static bool parse_work_items(struct settings *settings, const char *text, struct error *error)
{
    return parse_items(text, settings->first_item, settings->last_item, error);
}

static bool parse_device(struct settings *settings, const char *text, struct error *error)
{
    (void)settings;
    return *text || fail(error, "the device's name is empty");
}

static bool parse_device_buffer(struct settings *settings, const char *text, struct error *error)
{
    return parse_size(text, &settings->region_bytes, error) &&
           ((settings->region_bytes >= PAGE_BYTES && settings->region_bytes <= REGION_MAX_BYTES) ||
            fail(error, "%s is not between 4K and 1G", text));
}

static bool parse_delay(struct settings *settings, const char *text, struct error *error)
{
    return parse_time(text, true, &settings->delay_ns, error);
}

static bool parse_window(struct settings *settings, const char *text, struct error *error)
{
    return parse_time(text, false, &settings->duration_ns, error);
}

static bool parse_hang(struct settings *settings, const char *text, struct error *error)
{
    return parse_time(text, false, &settings->hang_ns, error);
}

static bool parse_stacks(struct settings *settings, const char *text, struct error *error)
{
    return parse_switch(text, &settings->stacks, error);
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

static bool parse_buffer_size(struct settings *settings, const char *text, struct error *error)
{
    return parse_size(text, &settings->ring_bytes, error) &&
           ((settings->ring_bytes >= RING_MIN_BYTES && settings->ring_bytes <= RING_MAX_BYTES) ||
            fail(error, "%s is not between 8K and 1G", text));
}

static bool parse_arena_size(struct settings *settings, const char *text, struct error *error)
{
    return parse_size(text, &settings->arena_bytes, error) &&
           ((settings->arena_bytes >= ARENA_MIN_BYTES &&
             settings->arena_bytes <= 4ull * RING_MAX_BYTES) ||
            fail(error, "%s is not between 128K and 4G", text));
}

static bool parse_keep(struct settings *settings, const char *text, struct error *error)
{
    const char *end = text;
    uint64_t count;

    if (!take_number(&end, &count) || *end || count > MAX_KEPT_ARENAS)
        return fail(error, "'%s' is not a number from 0 to %d", text, MAX_KEPT_ARENAS);
    settings->kept.arenas = (uint32_t)count;
    return true;
}

static bool parse_keep_size(struct settings *settings, const char *text, struct error *error)
{
    return parse_size(text, &settings->kept.bytes, error);
}

static bool parse_at_exit(struct settings *settings, const char *text, struct error *error)
{
    static const char *const words[] = {"remove", "keep"};
    size_t choice;

    if (!choose_word(text, words, COUNT_OF(words), &choice))
        return fail(error, "'%s' is neither remove nor keep", text);
    settings->keep_at_exit = choice;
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
    [SETTING_LEVEL] = {"FLYREC_LEVEL", NULL, levels_check},
    [SETTING_ARENA_SIZE] = {"FLYREC_ARENA_SIZE", parse_arena_size, NULL},
    [SETTING_KEEP] = {"FLYREC_KEEP", parse_keep, NULL},
    [SETTING_KEEP_SIZE] = {"FLYREC_KEEP_SIZE", parse_keep_size, NULL},
    [SETTING_AT_EXIT] = {"FLYREC_AT_EXIT", parse_at_exit, NULL},
    [SETTING_DEVICE_TIMES] = {"FLYREC_DEVICE_TIMES", parse_device_times, NULL},
    [SETTING_HASH] = {"FLYREC_HASH", parse_hash, NULL},
    [SETTING_NAN] = {"FLYREC_NAN", parse_nan, NULL},
    [SETTING_MODE] = {"FLYREC_MODE", parse_mode, NULL},
    [SETTING_SUB_MODE] = {"FLYREC_SUB_MODE", parse_sub_mode, NULL},
    [SETTING_ITEMS] = {"FLYREC_ITEMS", parse_work_items, NULL},
    [SETTING_DEVICE] = {"FLYREC_DEVICE", parse_device, NULL},
    [SETTING_DEVICE_BUFFER] = {"FLYREC_DEVICE_BUFFER", parse_device_buffer, NULL},
    [SETTING_DELAY] = {"FLYREC_DELAY", parse_delay, NULL},
    [SETTING_DURATION] = {"FLYREC_DURATION", parse_window, NULL},
    [SETTING_HANG] = {"FLYREC_HANG", parse_hang, NULL},
    [SETTING_STACKS] = {"FLYREC_STACKS", parse_stacks, NULL},
    [SETTING_ON] = {"FLYREC_ON", parse_triggers, NULL},
};

const char *setting_variable(enum setting setting)
{
    return table[setting].variable;
}

bool setting_is_list(enum setting setting)
{
    return table[setting].check_list || setting == SETTING_ON;
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .moments = MOMENT_BEFORE | MOMENT_AFTER,
        .ordered_clock = true,
        .device_times = true,
        .transfer_type = element_named("", 0),
        .on_full = ON_FULL_WAIT,
        .ring_bytes = RING_DEFAULT_BYTES,
        .kept = {DEFAULT_KEPT_ARENAS, DEFAULT_KEPT_BYTES},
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
    if (setting_is_list(setting) && !list_fits(text, ","))
        return fail(error, "an item is longer than %d characters", LIST_ITEM_MAX);
    if (table[setting].check_list ? !table[setting].check_list(text, error)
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
        const char *text = environment_value(table[setting].variable);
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

    for (struct list list = {.rest = settings->text[SETTING_TYPE]}; list_next(&list, ",");) {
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
