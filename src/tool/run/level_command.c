// SPDX-License-Identifier: MIT
#include "shared/arena/channel.h"
#include "shared/arena/liveness.h"
#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "tool/collect/kernel/folder.h"
#include "tool/collect/lookup.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/run/tuning.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

struct level_options {
    struct invocation invocation;
    const char *kernel_trace;
};

/* "dma 6", "dma=6" and "6" are rules; a name by itself asks for that channel alone. */
static bool read_rules(char **words, struct text *rules, const char **shown, struct error *error)
{
    int level;

    if (words[0] && !words[1] && !strchr(words[0], '=') && !strchr(words[0], ',') &&
        !strchr("-0123456789", words[0][0]) && !levels_check(words[0], error)) {
        *shown = words[0];
        return true;
    }
    for (; *words; words++) {
        bool is_name = words[1] && !strpbrk(*words, "=,") && !strchr(words[1], '=') &&
                       (!words[2] || level_parse(words[1], &level));

        text_add(rules, *words);
        text_add(rules, is_name ? "=" : ",");
    }
    return !rules->length ||
           ((list_fits(text_string(rules), ",") || fail(error, "a rule is too long")) &&
            levels_check(text_string(rules), error));
}

static void add_level(struct text *out, int level)
{
    if (level == LEVEL_OFF)
        text_add(out, "off");
    else
        text_printf(out, "%d (%s)", level, level_name(level));
}

static void add_line(struct text *out, const struct tuned_channel *channel)
{
    text_add_name(out, channel->name);
    text_add(out, ": ");
    if (arena_channel_is_frozen(channel->slot))
        text_add(out, "frozen; a level given for it by name thaws it");
    else
        add_level(out, channel->level);
    if (channel->level != channel->level_before) {
        text_add(out, ", was ");
        add_level(out, channel->level_before);
    }
    text_add_char(out, '\n');
}

static void add_object(struct text *out, const struct tuned_channel *channel)
{
    json_open(out, NULL, '{');
    json_string(out, "name", channel->name);
    json_signed(out, "pid", owner_pid(channel->slot->owner));
    json_signed(out, "level", channel->level);
    json_signed(out, "level_before", channel->level_before);
    json_bool(out, "frozen", arena_channel_is_frozen(channel->slot));
    text_add_char(out, '}');
}

static bool show(const struct invocation *invocation, const char *owner,
                 const struct tuning *tuning, const char *pattern)
{
    struct screen screen;
    size_t count = 0;

    for (size_t i = 0; i < tuning->count; i++)
        count += channel_matches(pattern, tuning->channels[i].name);
    if (!count) {
        say("%s has no open channel%s%s; flyrec list shows what there is", owner,
            tuning->count ? " named " : "", tuning->count ? pattern : "");
        return false;
    }
    screen_open(&screen, invocation);
    text_add(&screen.printer.text, invocation->json ? "{\"channels\": [" : "");
    for (size_t i = 0; i < tuning->count; i++)
        if (channel_matches(pattern, tuning->channels[i].name))
            (invocation->json ? add_object : add_line)(&screen.printer.text, &tuning->channels[i]);
    text_add(&screen.printer.text, invocation->json ? "]}\n" : "");
    return screen_close(&screen);
}

static bool tune_program(const struct level_options *options, const char *rules, const char *shown)
{
    const char *operand = options->invocation.operands[0];
    char path[PATH_MAX];
    struct tuning tuning;
    struct arena arena;
    struct error error;

    if (!lookup_operand(operand, path, &error) || !arena_open(&arena, path, ARENA_SHARED, &error))
        return say_error(&error);
    tuning_start(&tuning, &arena, lookup_pid(operand));

    bool tuned = (arena_has_writers(&arena) ||
                  fail(&error, "%s is not running, so its levels cannot change", operand)) &&
                 tuning_check(&tuning, rules, &error);

    if (tuned)
        tuning_apply(&tuning, rules);
    tuned = tuned ? show(&options->invocation, operand, &tuning, shown) : say_error(&error);
    tuning_free(&tuning);
    arena_close(&arena);
    return tuned;
}

/* --kernel-trace has named these traces, so even a rule without a name thaws them. */
static bool set_kernel_levels(const struct kernel_folder *folder, struct tuning *tuning,
                              const char *rules, struct error *error)
{
    struct tuned_channel *channel = tuning->channels;

    for (size_t i = 0; i < folder->count; i++) {
        if (!kernel_file_is_labelled(&folder->files[i]))
            continue;
        /* A pattern may also match what a failed init has left, which has no level to set. */
        if ((folder->count == 1 || folder->files[i].trace->label.state != KERNEL_TRACE_LEFT) &&
            levels_find(rules, channel->name, &channel->level)) {
            if (!kernel_file_set_level(&folder->files[i], channel->level, error))
                return false;
            channel->slot->frozen = false;
        }
        channel++;
    }
    return true;
}

static bool tune_kernel(const struct level_options *options, const char *rules, const char *shown)
{
    struct kernel_folder folder;
    struct tuning tuning = {0};
    struct error error;

    if (!kernel_folder_open(&folder, NULL, options->kernel_trace, KERNEL_LABELS, &error))
        return say_error(&error);

    struct arena_channel *slots = xzalloc((folder.count + 1) * sizeof *slots);

    for (size_t i = 0; i < folder.count; i++) {
        if (!kernel_file_is_labelled(&folder.files[i]))
            continue;
        slots[i] = kernel_trace_as_channel(folder.files[i].trace);
        tuning_add(&tuning, &slots[i]);
    }

    bool tuned =
        tuning_check(&tuning, rules, &error) && set_kernel_levels(&folder, &tuning, rules, &error);

    tuned = tuned ? show(&options->invocation, "the kernel", &tuning, shown) : say_error(&error);
    tuning_free(&tuning);
    free(slots);
    kernel_folder_close(&folder);
    return tuned;
}

static int run(void *given)
{
    struct level_options *options = given;
    bool of_kernel = options->kernel_trace;
    const char *shown = "*";
    struct text rules = {0};
    struct error error;
    bool tuned = false;

    if (!of_kernel && !options->invocation.operand_count)
        say("an operand is missing; usage: flyrec level [OPTIONS] %s",
            options->invocation.command->operands);
    else if (!read_rules(options->invocation.operands + !of_kernel, &rules, &shown, &error))
        say("%s", error.message);
    else
        tuned = (of_kernel ? tune_kernel : tune_program)(options, text_string(&rules), shown);
    text_free(&rules);
    return tuned ? 0 : EXIT_BAD_INPUT;
}

const struct command level_command = {
    .name = "level",
    .run = run,
    .takes_minus_one = true,
    .options_size = sizeof(struct level_options),
    .tables = {{pid_operand_option},
               {kernel_trace_option, offsetof(struct level_options, kernel_trace)}},
    .operands = "PID|ARENA [[CHANNEL] LEVEL] | --kernel-trace NAME [LEVEL]",
    .max_operands = INT_MAX,
    .purpose = "show or set the levels of a running program's channels, or a driver's",
    .details =
        "An event is kept when its level is at most the channel's. A level is 0 to 7, off, or\n"
        "one of emerg, alert, crit, err, warning, notice, info, debug. A channel's name may\n"
        "have * and ? in it. FLYREC_LEVEL sets levels from the start, in the form of the last\n"
        "example.",
    .examples = "  flyrec level 4242                          show them\n"
                "  flyrec level 4242 dma debug\n"
                "  flyrec level 4242 'dma=7,irq*=off,3'       3 for all others\n"
                "  flyrec level --kernel-trace dma debug      a kernel driver's\n",
};
