// SPDX-License-Identifier: MIT
#include "shared/settings/selection.h"

#include "shared/api/api.h"
#include "shared/base/list.h"
#include "shared/settings/kernel_globs.h"
#include "shared/settings/quantities.h"

#include <fnmatch.h>
#include <stdlib.h>

#define ANY_LAUNCH 0

static const struct {
    const char *name;
    unsigned classes;
} class_names[] = {
    {"kernel", CLASS_KERNEL},     {"memory", CLASS_TRANSFER | CLASS_ALLOCATION},
    {"transfer", CLASS_TRANSFER}, {"allocation", CLASS_ALLOCATION},
    {"sync", CLASS_SYNC},         {"build", CLASS_BUILD},
    {"argument", CLASS_ARGUMENT}, {"query", CLASS_QUERY},
    {"setup", CLASS_SETUP},       {"log", CLASS_LOG},
    {"device", CLASS_DEVICE},     {"offload", CLASS_OFFLOAD},
};

static unsigned classes_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(class_names); i++)
        if (strcmp(name, class_names[i].name) == 0)
            return class_names[i].classes;
    return 0;
}

static bool names_a_function(const char *glob)
{
    for (size_t i = 0; i < API_COUNT; i++)
        for (size_t j = 0; j < apis[i]->function_count; j++)
            if (fnmatch(glob, apis[i]->functions[j].name, 0) == 0)
                return true;
    return false;
}

bool selection_check_events(const char *text, struct error *error)
{
    size_t terms = 0;

    for (struct list list = {.rest = text}; list_next(&list, ","); terms++) {
        const char *term = list.item + (list.item[0] == '!');

        if (strcmp(term, "all") != 0 && strcmp(term, "error") != 0 && !classes_named(term) &&
            !names_a_function(term))
            return fail(error,
                        "'%s' is neither a function nor a class (all, kernel, memory, transfer, "
                        "allocation, sync, build, argument, query, setup, log, device, offload, "
                        "error)",
                        term);
    }
    return terms || fail(error, "the list is empty");
}

static struct call_selection selection_of(const struct settings *settings, const char *function,
                                          enum function_class class)
{
    const char *events = settings->text[SETTING_EVENTS];
    bool start = !events || events[strspn(events, " ,")] == '!';
    struct call_selection selection = {start, start, start};

    for (struct list list = {.rest = events}; list_next(&list, ",");) {
        bool wanted = list.item[0] != '!';
        const char *term = list.item + !wanted;

        if (strcmp(term, "error") == 0)
            selection.failed = wanted;
        else if (strcmp(term, "all") == 0 || fnmatch(term, function, 0) == 0)
            selection = (struct call_selection){wanted, wanted, wanted};
        else if (classes_named(term) & class)
            selection.succeeded = selection.failed = wanted;
    }
    return selection;
}

struct call_selection selection_of_call(const struct settings *settings, const char *function)
{
    const struct api_function *row = api_function_named(function);
    struct call_selection selection = selection_of(settings, function, row->class);

    /* --hang shows the launches, and the waits for them. */
    selection.succeeded &=
        !settings->critical_only || (row->flags & CALL_LIFECYCLE) ||
        ((row->class & (CLASS_KERNEL | CLASS_SYNC)) && settings->text[SETTING_HANG]);
    return selection;
}

struct call_selection selection_to_record(const struct settings *settings, const char *function)
{
    const struct api_function *row = api_function_named(function);
    struct call_selection selection = selection_of_call(settings, function);
    unsigned watched =
        CLASS_KERNEL | CLASS_SYNC | CLASS_TRANSFER | (settings->triggers ? CLASS_ALLOCATION : 0);

    selection.succeeded |= (settings->hang_ns || settings->triggers) &&
                           ((row->class & watched) || (row->flags & CALL_QUEUES_FREE));
    selection.succeeded |=
        settings_watch_for_hangs(settings) && (row->flags & (CALL_FLUSHES | CALL_POLLS));
    selection.failed |= settings->triggers != 0;
    return selection;
}

struct call_selection selection_of_device_points(const struct settings *settings)
{
    struct call_selection selection = selection_of(settings, "", CLASS_KERNEL | CLASS_DEVICE);

    selection.succeeded &= !settings->critical_only;
    return selection;
}

bool selection_has_device(const struct settings *settings, const struct device_identity *device)
{
    const char *wanted = settings->text[SETTING_DEVICE], *end = wanted;
    uint64_t index;

    if (!wanted)
        return true;
    if (take_number(&end, &index) && !*end)
        return device->index >= 0 && index == (uint64_t)device->index;

    const char *bus = strchr(device->pci, ':'), *last = strrchr(wanted, ':');

    /* nvidia-smi gives the domain eight digits, and lspci none. */
    if (bus && last && last != strchr(wanted, ':'))
        return strtoul(wanted, NULL, 16) == strtoul(device->pci, NULL, 16) &&
               strcasecmp(strchr(wanted, ':'), bus) == 0;
    return (bus && strcasecmp(wanted, bus + 1) == 0) || strcasestr(device->name, wanted) ||
           strcasestr(device->platform, wanted);
}

struct call_selection selection_of_offloads(const struct settings *settings)
{
    struct call_selection selection = selection_of(settings, "", CLASS_OFFLOAD);

    selection.succeeded &= !settings->critical_only;
    return selection;
}

bool selection_has_logs(const struct settings *settings)
{
    return selection_of(settings, "", CLASS_LOG).succeeded;
}

bool selection_check_launches(const char *text, struct error *error)
{
    uint64_t first, last;
    size_t ranges = 0;

    for (struct list list = {.rest = text}; list_next(&list, ","); ranges++)
        if (!parse_range(list.item, &first, &last) || !first)
            return fail(error, "'%s' is not N, N-M or N-, with launches counted from 1", list.item);
    return ranges || fail(error, "the list is empty");
}

/*
 * LD_KERNEL_FILTER has two spellings: "name:3,other:1" and "name=3:other=1", which may end in ":*".
 * Puts the next kernel's name in `list->item`, and its launch in `number`: ANY_LAUNCH if the rule
 * has "*" or no number. `whole` is the entire filter. `sound` says whether the rule is valid.
 */
static bool next_filter_rule(struct list *list, const char *whole, uint64_t *number, bool *sound)
{
    bool with_equals = strchr(whole, '=') != NULL;

    do {
        if (!list_next(list, with_equals ? ":," : ","))
            return false;
    } while (strcmp(list->item, "*") == 0);

    char *separator = strrchr(list->item, with_equals ? '=' : ':');
    const char *digits = separator ? separator + 1 : "*";

    *number = ANY_LAUNCH;
    *sound = strcmp(digits, "*") == 0 || (take_number(&digits, number) && !*digits && *number);
    if (separator)
        *separator = '\0';
    return true;
}

bool selection_check_kernel_filter(const char *text, struct error *error)
{
    uint64_t number;
    bool sound;

    for (struct list list = {.rest = text}; next_filter_rule(&list, text, &number, &sound);)
        if (!sound)
            return fail(error, "'%s' is neither NAME:N,... nor NAME=N:..., with N from 1", text);
    return true;
}

static bool passes_filter(const char *filter, const char *kernel, uint64_t launch)
{
    uint64_t number;
    bool sound;

    for (struct list list = {.rest = filter}; next_filter_rule(&list, filter, &number, &sound);)
        if (strstr(kernel, list.item) &&
            (number == launch || number == ANY_LAUNCH || launch == ANY_LAUNCH))
            return true;
    return false;
}

static bool matches_glob(const char *globs, const char *kernel)
{
    bool has_inclusions = false, is_included = false;

    for (struct glob_list list = {.rest = globs}; glob_list_next(&list);) {
        bool excludes = glob_take_exclusion(&list.item);

        if (excludes && kernel_matches(list.item, kernel))
            return false;
        has_inclusions |= !excludes;
        is_included = is_included || (!excludes && kernel_matches(list.item, kernel));
    }
    return is_included || !has_inclusions;
}

bool selection_limits_launches(const struct settings *settings)
{
    return settings->text[SETTING_KERNEL] || settings->text[SETTING_LAUNCH] ||
           settings->text[SETTING_KERNEL_FILTER];
}

bool selection_leaves_calls_out(const struct settings *settings)
{
    const unsigned needed =
        CLASS_KERNEL | CLASS_TRANSFER | CLASS_ALLOCATION | CLASS_SYNC | CLASS_QUERY | CLASS_SETUP;

    for (size_t i = 0; i < API_COUNT; i++)
        for (size_t j = 0; j < apis[i]->function_count; j++)
            if ((apis[i]->functions[j].class & needed) &&
                !selection_to_record(settings, apis[i]->functions[j].name).succeeded)
                return true;
    return selection_limits_launches(settings) || settings->text[SETTING_DEVICE];
}

bool selection_has_kernel(const struct settings *settings, const char *kernel)
{
    return selection_has_launch(settings, kernel, ANY_LAUNCH);
}

bool selection_has_launch(const struct settings *settings, const char *kernel, uint64_t number)
{
    const char *globs = settings->text[SETTING_KERNEL];
    const char *ranges = settings->text[SETTING_LAUNCH];
    const char *filter = settings->text[SETTING_KERNEL_FILTER];

    return (!globs || matches_glob(globs, kernel)) &&
           (!ranges || number == ANY_LAUNCH || ranges_have(ranges, number)) &&
           (!filter || passes_filter(filter, kernel, number));
}
