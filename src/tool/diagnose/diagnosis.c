// SPDX-License-Identifier: MIT
#include "tool/diagnose/diagnosis.h"

#include "shared/base/list.h"
#include "shared/settings/kernel_globs.h"
#include "shared/settings/selection.h"
#include "tool/diagnose/of_trace.h"
#include "tool/format/launch.h"
#include "tool/reader/names.h"
#include "tracedat/history.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define SHOWN_EVENTS 120 /* a /REGEX in -e may have become hundreds of names */
#define UNTRACED_MAX_NAMED 4
#define MAX_NAMES_BYTES 3000

void diagnose_emptiness(const struct catalog *catalog, const char *program)
{
    if (catalog->events <= catalog->system_events && !catalog->calls && !catalog->messages)
        say("%s made no accelerator calls: no OpenCL or CUDA call was seen from it or its children "
            "(one that is static or setuid, or whose LD_PRELOAD was changed, cannot be traced; nor "
            "can CUDA without its driver, libcuda.so.1)",
            program);
    else if (catalog->not_started && !catalog->launches)
        say("%s could not start %s: %s; %s", program, catalog->not_started->name,
            status_name(catalog->not_started, catalog->start_status),
            catalog->not_started->advice.check_driver);
    else if (catalog->no_platform)
        say("%s found no %s platform: %s", program, catalog->no_platform->name,
            catalog->no_platform->advice.install_driver);
}

static void say_no_such_kernel(const struct catalog *catalog, const char *option,
                               const char *pattern)
{
    struct text names = {0};
    size_t listed = 0;

    for (; listed < catalog->kernel_count && names.length < MAX_NAMES_BYTES; listed++)
        text_printf(&names, "%s%s", listed ? ", " : "",
                    kernel_short_name(catalog->kernel_names[listed]));
    if (listed < catalog->kernel_count)
        text_printf(&names, " and %zu more", catalog->kernel_count - listed);
    say("no kernel matches %s '%s'; kernels seen: %s", option, pattern,
        listed ? text_string(&names) : "none");
    text_free(&names);
}

static bool any_kernel_matches(const struct catalog *catalog, struct span glob)
{
    for (size_t i = 0; i < catalog->kernel_count; i++)
        if (kernel_matches(glob, catalog->kernel_names[i]))
            return true;
    return false;
}

static bool any_kernel_is_selected(const struct catalog *catalog, const struct settings *settings)
{
    for (size_t i = 0; i < catalog->kernel_count; i++)
        if (selection_has_kernel(settings, catalog->kernel_names[i]))
            return true;
    return false;
}

static bool any_argument_matches(const struct catalog *catalog, const char *rule)
{
    struct settings only = {.text[SETTING_TYPE] = rule};

    map_for_each (slot, &catalog->signatures) {
        const struct kernel_signature *signature = slot->value;

        for (size_t i = 0; i <= signature->count; i++)
            if (settings_element(&only, signature->name,
                                 i < signature->count ? signature->parameters[i].name
                                                      : INDIRECT_NAME,
                                 i < signature->count ? i : SIZE_MAX, element_named("", 0))
                    .scalar != SCALAR_UNKNOWN)
                return true;
    }
    return false;
}

bool diagnose_selection(const struct catalog *catalog, const struct settings *settings,
                        uint64_t launches)
{
    const char *filter = settings->text[SETTING_KERNEL_FILTER];
    bool found = true;

    if (catalog->events == 0 || catalog->no_platform)
        return true;
    for (struct glob_list list = {.rest = settings->text[SETTING_TYPE]}; glob_list_next(&list);) {
        char *rule = xasprintf("%.*s", (int)list.item.size, (const char *)list.item.data);

        if (!any_argument_matches(catalog, rule))
            say("--type '%s' matches no argument of any kernel", rule);
        free(rule);
    }
    for (struct glob_list list = {.rest = settings->text[SETTING_KERNEL]}; glob_list_next(&list);) {
        char *term = xasprintf("%.*s", (int)list.item.size, (const char *)list.item.data);
        bool excludes = glob_take_exclusion(&list.item);

        /* An exclusion that matches nothing may be misspelt, but the answer is still whole. */
        if (!any_kernel_matches(catalog, list.item)) {
            say_no_such_kernel(catalog, "--kernel", term);
            found &= excludes;
        }
        free(term);
    }
    if (found && !filter && catalog->kernel_count && !any_kernel_is_selected(catalog, settings)) {
        say("--kernel '%s' leaves out every kernel", settings->text[SETTING_KERNEL]);
        return true;
    }
    if (found && filter && !any_kernel_is_selected(catalog, settings)) {
        say_no_such_kernel(catalog, "LD_KERNEL_FILTER", filter);
        found = false;
    }
    if (found && !launches && !catalog->recorded.critical_only &&
        selection_limits_launches(settings))
        say("no launch was selected; launches are counted for each kernel, from 1");
    return found;
}

void diagnose_recording(const struct catalog *catalog, const struct settings *settings,
                        uint64_t calls)
{
    const struct settings *recorded = &catalog->recorded;
    const char *events = recorded->text[SETTING_EVENTS], *asked = settings->text[SETTING_EVENTS];

    if (asked && catalog->events && !calls)
        say("no call in the trace matches -e '%.*s%s'%s%s", SHOWN_EVENTS, asked,
            strlen(asked) > SHOWN_EVENTS ? "..." : "", events ? "; it was recorded with -e " : "",
            events ? events : "");
    if (!catalog->launches)
        return;
    if (settings->values && !recorded->values)
        say("the trace holds no contents of buffers; record it again with --values");
    else if (settings->values > recorded->values)
        say("the trace was recorded with --values=%" PRIu64 ", so it may hold no more",
            recorded->values);
    if (settings->show_const && recorded->values && !recorded->show_const)
        say("the trace holds const buffers only before each launch; record it again with "
            "--show-const");
}

bool diagnose_mixture(const char *path, const struct filter *filter)
{
    const char *events = filter->settings->text[SETTING_EVENTS];

    if (!filter->catalog->events)
        say("%s has no events", path);
    else if (events && !filter->calls_passed && !filter->messages_passed)
        say("no event in the trace matches -e '%.*s%s'; flyrec stat lists those that occur",
            SHOWN_EVENTS, events, strlen(events) > SHOWN_EVENTS ? "..." : "");
    return diagnose_selection(filter->catalog, filter->settings, filter->launches_passed);
}

static const char *name_channels(struct text *names, const struct metadata *metadata)
{
    struct channel_history history;

    for (const char *cursor = NULL;
         names->length < MAX_NAMES_BYTES && history_next(metadata, &cursor, &history);) {
        text_printf(names, "%s%s", names->length ? ", " : "", history.channel);
        if (history.level != LEVEL_UNKNOWN)
            text_printf(names, history.level < 0 ? " (off)" : " (level %d)", history.level);
    }
    return text_string(names);
}

void diagnose_silence(const struct catalog *catalog, const struct metadata *metadata)
{
    struct text names = {0};

    if (!catalog->messages && !catalog->calls && !catalog->lost && !catalog->device_points &&
        !settings_have_window(&catalog->recorded) &&
        !metadata_number(metadata, META_DAMAGED_PAGES) && *name_channels(&names, metadata))
        say("no event was kept in %s; %s keeps those of all levels", names.data,
            metadata_has(metadata, META_KERNEL_TRACE) ? "flyrec level --kernel-trace NAME 7"
                                                      : "FLYREC_LEVEL=7 or --level 7");
    text_free(&names);
}

void diagnose_messages(const struct filter *filter, const struct metadata *metadata)
{
    struct text names = {0};

    if ((filter->messages.channels || filter->messages.levels) && !filter->messages_passed)
        say("no event of a channel was selected; channels in the trace: %s",
            *name_channels(&names, metadata) ? names.data : "none");
    text_free(&names);
}

void diagnose_retention(const struct catalog *catalog, const struct metadata *metadata, bool quiet)
{
    uint64_t overwritten = metadata_number(metadata, META_OVERWRITTEN);
    uint64_t damaged = metadata_number(metadata, META_DAMAGED_PAGES),
             others = catalog->lost - overwritten;

    if (overwritten && !quiet)
        say("%" PRIu64 " older event%s overwritten", overwritten, plural_was(overwritten));
    if (damaged)
        say("%" PRIu64 " page%s damaged or missing; the sound ones were read", damaged,
            plural_was(damaged));
    if (others)
        say("%" PRIu64 " event%s lost%s", others, plural_was(others),
            damaged ? ", at least" : " for want of room; a larger FLYREC_ARENA_SIZE keeps more");
}

void diagnose_whole_graphs(const struct catalog *catalog)
{
    if (catalog->whole_graphs > 1)
        say("%s; and likewise %" PRIu64 " more", catalog->whole_graph, catalog->whole_graphs - 1);
    else if (catalog->whole_graphs)
        say("%s", catalog->whole_graph);
}

void diagnose_fault(const struct catalog *catalog)
{
    struct text words = {0};

    if (!catalog->fault)
        return;
    render_fault(&words, catalog->fault);
    say("the device faulted: %s", text_string(&words));
    text_free(&words);
}

static bool has_outcome(const struct catalog *catalog, unsigned outcomes)
{
    struct instrumentation_event event;

    for (size_t i = 0; catalog_decode_next(catalog, &instrumentation_schema, &i, &event);)
        if (event.outcome < 32 && (outcomes >> event.outcome & 1))
            return true;
    return false;
}

bool diagnose_refusal(const struct catalog *catalog)
{
    return has_outcome(catalog, 1u << INSTRUMENTATION_REFUSED);
}

bool diagnose_capture(const struct catalog *catalog, const struct metadata *metadata)
{
    const struct settings *recorded = &catalog->recorded;
    struct findings findings = {0};

    examine_run(&findings, catalog, metadata);

    enum layer layer = findings_first_fault(&findings);
    bool is_stopped = metadata_has(metadata, META_STOPPED) || metadata_has(metadata, META_PAST_CAP);
    /* A size cap and an empty selection have messages of their own. */
    bool is_missed = is_stopped ? catalog_is_empty(catalog)
                                : catalog->launches || settings_have_window(recorded) ||
                                      !selection_limits_launches(recorded);
    bool is_said = has_outcome(catalog, ~(1u << INSTRUMENTED)) || layer == LAYER_DEVICE_BINDING ||
                   layer == LAYER_INSTRUMENTATION || (layer == LAYER_WINDOW && is_missed);

    if (is_said && layer < LAYERS)
        say("%s: %s; %s", layer_name(layer), findings.layers[layer].detail.data,
            findings.layers[layer].remedy);
    findings_free(&findings);
    return !is_said;
}

void diagnose_loss(const struct catalog *catalog, const struct metadata *metadata)
{
    uint64_t evicted = metadata_number(metadata, META_EVICTED),
             past_cap = metadata_number(metadata, META_PAST_CAP);
    uint64_t lost =
        catalog->lost -
        min_u64(catalog->lost, catalog->device_lost + catalog->system_lost + evicted + past_cap);

    if (evicted || past_cap)
        say("%" PRIu64 " %s event%s left out, for the size cap", evicted + past_cap,
            evicted ? "older" : "later", plural_was(evicted + past_cap));
    if (metadata_has(metadata, META_UNDETACHED))
        say(UNDETACHED_WORDS);
    if (catalog->device_lost)
        say("%" PRIu64
            " trace point%s dropped on the device; --items or a larger --device-buffer keeps more",
            catalog->device_lost, plural_was(catalog->device_lost));
    if (lost)
        say("%" PRIu64 " event%s lost; %s", lost, plural_was(lost),
            catalog->recorded.on_full == ON_FULL_WAIT
                ? "a larger --buffer-size, or with many threads --arena-size, keeps more"
                : "a larger --buffer-size keeps more, and --on-full wait keeps all");
}

bool diagnose_untraced(const struct catalog *catalog, const char *who, const char *consequence)
{
    struct text names = {0};
    struct untraced_event untraced;
    size_t others = 0;

    if (!catalog->untraced)
        return false;
    text_add_name(&names, catalog->untraced);
    for (size_t i = 0; catalog_decode_next(catalog, &untraced_schema, &i, &untraced);) {
        if (strcmp(span_string(untraced.function), catalog->untraced) == 0 ||
            ++others >= UNTRACED_MAX_NAMED)
            continue;
        text_add(&names, ", ");
        text_add_name(&names, span_string(untraced.function));
    }
    if (others >= UNTRACED_MAX_NAMED)
        text_printf(&names, " and %zu more", others + 1 - UNTRACED_MAX_NAMED);
    say("%s looked up %s, which %s not traced, so %s", who, text_string(&names),
        others ? "are" : "is", consequence);
    text_free(&names);
    return true;
}

void diagnose_sites(const struct catalog *catalog, const struct sites *sites)
{
    struct unread_python_event python;

    if (catalog_decode_next(catalog, &unread_python_schema, &(size_t){0}, &python))
        say("call sites have no Python frames: this is Python %s, and flyrec reads CPython 3.10 to "
            "3.14 "
            "with the GIL",
            span_string(python.version));
    string_map_for_each (problem, &sites->problems)
        say("%s %s, so its call sites are shown as addresses", problem->key,
            (const char *)problem->value);
}

const char *binary_cache_switch(const char *module)
{
    if (module && (strstr(module, "opencv") || strstr(module, "/cv2")))
        return "OPENCV_OPENCL_CACHE_ENABLE=0";
    if (module && strstr(module, "pyopencl"))
        return "PYOPENCL_NO_CACHE=1";
    return "its cache off (OPENCV_OPENCL_CACHE_ENABLE=0 for OpenCV, PYOPENCL_NO_CACHE=1 for "
           "PyOpenCL)";
}
