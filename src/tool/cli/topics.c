// SPDX-License-Identifier: MIT
#include "tool/cli/topics.h"

#include "shared/base/list.h"

#define COMMON 0
#define FEW_OPTIONS 10 /* so few are listed under one heading */

/*
 * Options are listed by name, so one means the same in every command, and one that is not listed is
 * common. COMMAND:NAME places a single command's option, and the first topic that has it wins.
 */
static const struct {
    const char *heading, *options;
} topics[] = {
    [COMMON] = {"Common options",
                "replay:source replay:device import:clock explain:hang report:nan "
                "capture:max-size record:duration"},
    {"Selecting", "trace mode items device level channel delay duration from to cpu rank dataset "
                  "report:pid stat:pid export:pid nan:pid"},
    {"Values", "no-values when show-const names-only type transfer-type null-buffer"},
    {"Call sites", "own stacks source"},
    {"Finding faults", "hash nan nan-above no-tensors max-buffer sync unroll-graphs on hang"},
    {"Tolerances", "rtol atol ulp itol"},
    {"Reducing and reproducing", "reduce search-time emit replay:layout replay:output"},
    {"The Linux kernel", "sched system-events record:kernel-trace"},
    {"Buffers and overhead", "on-full buffer-size arena-size max-size device-buffer sub-mode clock "
                             "device-times no-device-times no-nvtx"},
    {"Files", "output-file log-file parse-file config-file elf-file junit"},
    {"General", "color no-pager quiet json follow version help"},
};

static size_t topic_of(const struct command *command, const struct option_row *row)
{
    for (size_t topic = 0; topic < COUNT_OF(topics); topic++)
        for (struct list list = {.rest = topics[topic].options}; list_next(&list, " ");) {
            char *colon = strchr(list.item, ':');

            if (colon)
                *colon = '\0';
            if (strcmp(colon ? colon + 1 : list.item, row->name) == 0 &&
                (!colon || strcmp(list.item, command->name) == 0))
                return topic;
        }
    return COMMON;
}

static bool has_few_options(const struct command *command)
{
    size_t count = 0;

    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);)
        count++;
    return count <= FEW_OPTIONS;
}

const struct option_row *topic_next_option(struct topic_cursor *cursor)
{
    bool are_few = has_few_options(cursor->command), begins = !cursor->option.row;

    for (; cursor->topic < COUNT_OF(topics); cursor->topic++, begins = true) {
        if (begins)
            cursor->option = (struct option_cursor){.command = cursor->command};
        while (option_next(&cursor->option))
            if (cursor->topic ==
                (are_few ? COMMON : topic_of(cursor->command, cursor->option.row))) {
                cursor->heading = !begins   ? NULL
                                  : are_few ? "Options"
                                            : topics[cursor->topic].heading;
                return cursor->option.row;
            }
    }
    return NULL;
}
