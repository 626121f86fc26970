// SPDX-License-Identifier: MIT
#include "shared/arena/channel.h"
#include "shared/events/levels.h"
#include "tool/collect/arena_status.h"
#include "tool/collect/kernel/folder.h"
#include "tool/collect/lookup.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/table.h"
#include "tool/output/terminal.h"
#include "util/folders.h"
#include "util/io.h"

#include <stdlib.h>

#define MAX_PROGRAM_NAME 40

static const char *const state_names[] = {
    [PROCESS_RUNNING] = "running", [PROCESS_DEAD] = "dead", [PROCESS_EXITED] = "exited"};

struct program_list {
    struct text *json; /* or NULL */
    struct text kernel_json;
    struct table_text table;
    size_t count;
};

static double fill_of(const struct channel_status *channel)
{
    return (double)channel->bytes / (double)max_u64(max_u64(channel->capacity, channel->bytes), 1);
}

static void add_level(struct text *out, const struct arena_channel *slot)
{
    if (!slot)
        text_add(out, "-");
    else if (arena_channel_is_frozen(slot))
        text_add(out, "frozen");
    else if (arena_channel_state(slot) == CHANNEL_CLOSED)
        text_add(out, "closed");
    else if (arena_channel_level(slot) == LEVEL_OFF)
        text_add(out, "off");
    else
        text_add_signed(out, arena_channel_level(slot));
}

static void add_cells(struct table_text *table, const struct channel_status *channel)
{
    text_add_name(table_cell(table), channel->name);
    add_level(table_cell(table), channel->slot);
    text_add_unsigned(table_cell(table), channel->rings);
    text_add_size(table_cell(table), channel->capacity);
    text_printf(table_cell(table), "%.0f%%", 100 * fill_of(channel));
    text_add_unsigned(table_cell(table), channel->events);
    text_add_unsigned(table_cell(table), channel->overwritten);
    text_add_unsigned(table_cell(table), channel->dropped);
}

static void add_row(struct table_text *table, struct process_status *process,
                    const struct channel_status *channel)
{
    const char *program = basename(text_string(&process->command));

    text_add_signed(table_cell(table), process->pid);
    text_add_safe(table_cell(table), *program ? program : "?",
                  max_u64(strnlen(program, MAX_PROGRAM_NAME), 1));
    text_add(table_cell(table), state_names[process->state]);
    add_cells(table, channel);
}

static void add_channel(struct text *out, const struct channel_status *channel)
{
    const struct arena_channel *slot = channel->slot;

    json_open(out, NULL, '{');
    json_string(out, "name", channel->name);
    if (slot)
        json_signed(out, "level", arena_channel_level(slot));
    else
        json_string(out, "level", NULL);
    json_bool(out, "frozen", slot && arena_channel_is_frozen(slot));
    json_bool(out, "closed", slot && arena_channel_state(slot) == CHANNEL_CLOSED);
    json_unsigned(out, "sub_buffer_size", channel->sub_buffer_bytes);
    json_unsigned(out, "sub_buffer_count", channel->sub_buffer_count);
    json_unsigned(out, "rings", channel->rings);
    json_unsigned(out, "bytes", channel->bytes);
    json_unsigned(out, "capacity", channel->capacity);
    json_real(out, "fill", fill_of(channel));
    json_unsigned(out, "events", channel->events);
    json_unsigned(out, "overwritten", channel->overwritten);
    json_unsigned(out, "dropped", channel->dropped);
    text_add_char(out, '}');
}

static void add_process(struct text *out, const struct process_status *process,
                        const struct arena *arena, bool collected)
{
    json_open(out, NULL, '{');
    json_signed(out, "pid", process->pid);
    json_strings(out, "command", (struct span){process->command.data, process->command.length});
    json_string(out, "state", state_names[process->state]);
    json_bool(out, "collected", collected);
    json_string(out, "arena", arena->path);
    json_unsigned(out, "start_realtime_ns", arena->header->created_realtime);
    json_open(out, "channels", '[');
    for (size_t i = 0; i < process->channel_count; i++)
        add_channel(out, &process->channels[i]);
    text_add(out, "]}");
}

static void list_arena(void *context, struct arena *arena, const struct error *problem)
{
    struct program_list *listed = context;
    struct arena_status survey;

    if (problem) {
        say("%s; flyrec recover may get something from it", problem->message);
        return;
    }
    arena_status_read(&survey, arena);
    for (size_t i = 0; i < survey.count; i++, listed->count++) {
        struct process_status *process = &survey.processes[i];

        if (listed->json)
            add_process(listed->json, process, arena, survey.collected);
        else if (!process->channel_count)
            add_row(&listed->table, process, &(struct channel_status){.name = "-"});
        for (size_t j = 0; !listed->json && j < process->channel_count; j++)
            add_row(&listed->table, process, &process->channels[j]);
    }
    arena_status_free(&survey);
}

/* `path` is as for kernel_folder_open(). */
static bool list_kernel(struct program_list *listed, const char *path, struct error *error)
{
    struct kernel_folder folder;
    struct channel_status channel;
    struct arena_channel slot;

    if (!kernel_folder_open(&folder, path, NULL, KERNEL_EVENTS, error))
        return false;

    struct kernel_trace **traces = kernel_load_traces(&folder.load);

    for (size_t i = 0; i < folder.load.traces.count; i++, listed->count++) {
        kernel_trace_status(&channel, &slot, traces[i]);
        if (listed->json) {
            add_channel(&listed->kernel_json, &channel);
            continue;
        }
        text_add(table_cell(&listed->table), "-");
        text_add(table_cell(&listed->table), "(kernel)");
        text_add(table_cell(&listed->table), folder.is_live ? "running" : "copied");
        add_cells(&listed->table, &channel);
    }
    free(traces);
    kernel_folder_close(&folder);
    return true;
}

static bool list_operand(struct program_list *listed, const char *operand, struct error *error)
{
    char path[PATH_MAX];
    struct arena arena;

    if (!lookup_pid(operand) && is_folder(operand))
        return list_kernel(listed, operand, error);
    if (!lookup_operand(operand, path, error) || !arena_open(&arena, path, ARENA_PRIVATE, error))
        return false;
    list_arena(listed, &arena, NULL);
    arena_close(&arena);
    return true;
}

static int run(void *given)
{
    struct invocation *invocation = given;
    struct text programs = {0};
    struct program_list listed = {.json = invocation->json ? &programs : NULL};
    struct screen screen;
    struct error error;

    table_start(&listed.table,
                (const char *[]){"pid", "program", "state", "channel", "level", "rings", "size",
                                 "fill", "events", "overwritten", "dropped", NULL});
    listed.table.left_columns = 4;

    bool found = invocation->operand_count ? list_operand(&listed, invocation->operands[0], &error)
                                           : lookup_all(list_arena, &listed, &error);

    /* Most machines have no flyrec.ko, and most users may not look. */
    if (found && !invocation->operand_count)
        list_kernel(&listed, NULL, &error);
    screen_open(&screen, invocation);
    if (found && invocation->json)
        text_printf(&screen.printer.text, "{\"programs\": [%s]%s%s%s}\n", text_string(&programs),
                    listed.kernel_json.length ? ", \"kernel_traces\": [" : "",
                    text_string(&listed.kernel_json), listed.kernel_json.length ? "]" : "");
    text_free(&listed.kernel_json);
    table_print(&listed.table, &screen.printer);
    if (!invocation->json && listed.count)
        screen.printer.text.length--; /* removes the empty line after the table */
    text_free(&programs);
    if (!found)
        say("%s", error.message);
    else if (!listed.count && !invocation->json)
        say("no program of yours has an arena, here; one with its own FLYREC_DIR is found by its "
            "pid");
    return screen_close(&screen) && found ? 0 : EXIT_BAD_INPUT;
}

const struct command list_command = {
    .name = "list",
    .run = run,
    .tables = {{pid_operand_option}, {colour_option}, {pager_option}},
    .operands = "[PID|ARENA|FOLDER]",
    .max_operands = 1,
    .purpose = "show the programs that have rings, running or dead",
    .details =
        "A line for each channel of your programs, with its level and how full it is. A channel\n"
        "has a ring for each thread that uses it. Root also sees the traces of kernel drivers;\n"
        "FOLDER is a copy of theirs in debugfs.\n"
        "The rings of accelerator calls are listed as " CALLS_CHANNEL ".",
    .examples = "  flyrec list\n"
                "  flyrec list --json | jq '.programs[] | select(.state == \"dead\").pid'\n",
};
