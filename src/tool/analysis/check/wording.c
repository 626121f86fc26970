// SPDX-License-Identifier: MIT
/* The findings as text and as JSON. */
#include "tool/analysis/check/check.h"
#include "tool/format/stack.h"
#include "tool/output/json.h"
#include "util/io.h"

#include <inttypes.h>

static const char *const kind_names[FLAW_KINDS] = {"race", "uninitialized", "hidden-wait",
                                                   "redundant"};

static const char *const doubts[] = {
    [DOUBT_EXTENT] = "a kernel does not say which bytes it touches",
    [DOUBT_DIRECTION] = "a kernel does not say which bytes it touches, or whether it writes them",
    [DOUBT_ROWS] = "the trace does not have the rows of that rectangle",
    [DOUBT_MAPPING] = "the host may not have read that part of the mapping",
    [DOUBT_POINTERS] = "a kernel may have written it through a pointer that it found in memory",
    [DOUBT_GATE] = "a command waited for something that the trace does not show",
    [DOUBT_TIMING] = "only the times show it, and a busy host can cause the same",
    [DOUBT_OBSERVER] = "--sync, --hash and --nan hold calls up themselves",
    [DOUBT_CONTEXT] = "each context needs a program of its own",
    [DOUBT_INCLUDES] = "a file that it includes may have changed",
    [DOUBT_HOST_BYTES] = "the host's bytes may have changed before the transfer ran",
    [DOUBT_GAP] = "the trace lacks a part of the run",
};

static const char *remedy_of(const struct flaw *flaw)
{
    const struct mention *first = &flaw->commands[0], *second = &flaw->commands[1];
    const struct api_advice *advice = &api_of_command(second->flags)->advice;

    switch (flaw->cause) {
    case CAUSE_UNORDERED:
        return first->queue == second->queue ? advice->order_in_one_queue
                                             : advice->order_across_queues;
    case CAUSE_UNWRITTEN:
        return "write or fill those bytes first, or read only what was written";
    case CAUSE_PAGEABLE_COPY:
        return advice->avoid_pageable_copy;
    case CAUSE_BLOCKED_COMMAND:
        return second->kernel ? advice->unblock_launch : advice->unblock_transfer;
    case CAUSE_BLOCKED_ALLOCATION:
        return "allocate once and use the memory again, or take it from a pool";
    case CAUSE_IDLE_DEVICE:
        return "queue the next work before waiting, or wait for an earlier event instead";
    case CAUSE_BUILT_AGAIN:
        return "keep the program, and use it again";
    default:
        return "send it once, or only when it has changed";
    }
}

static void add_name(struct text *out, const struct mention *mention)
{
    if (mention->kernel)
        text_printf(out, "%" PRIu64 "@", mention->number);
    text_add_name(out, mention->kernel ? mention->kernel : mention->function);
}

static void add_bytes(struct text *out, const struct flaw *flaw)
{
    if (flaw->memory == OBJECT_NONE)
        text_printf(out, "%" PRIu64 " bytes of host memory at %#" PRIx64,
                    flaw->bytes.end - flaw->bytes.start, flaw->bytes.start);
    else
        text_printf(out, "bytes %" PRIu64 "-%" PRIu64 " of buffer #%" PRId64, flaw->bytes.start,
                    flaw->bytes.end - 1, flaw->memory);
    if (flaw->block) {
        text_add(out, " (block ");
        text_add_name(out, flaw->block);
        text_add_char(out, ')');
    }
}

/* In a sentence, %1 and %2 are the commands, %b the bytes and %t the time lost. */
static void add_detail(struct text *out, const struct flaw *flaw)
{
    static const char *const sentences[] = {
        [CAUSE_UNORDERED] = "nothing orders %1 and %2 on %b",
        [CAUSE_UNWRITTEN] = "%2 reads %b, which nothing has written",
        [CAUSE_PAGEABLE_COPY] = "%2 blocked for %t, since its host memory is pageable",
        [CAUSE_BLOCKED_COMMAND] = "%2 blocked for %t, until its command had run",
        [CAUSE_BLOCKED_ALLOCATION] = "%2 blocked for %t, until the device was done with %1",
        [CAUSE_IDLE_DEVICE] = "%1 left the device idle for %t, until %2",
        [CAUSE_BUILT_AGAIN] = "%2 spent %t on a program that was built before",
        [CAUSE_SENT_AGAIN] = "%2 sends %b again, unchanged",
    };

    for (const char *at = sentences[flaw->cause]; *at; at++) {
        if (*at != '%')
            text_add_char(out, *at);
        else if (*++at == 'b')
            add_bytes(out, flaw);
        else if (*at == 't')
            text_add_duration(out, flaw->lost_ns);
        else
            add_name(out, &flaw->commands[*at == '2']);
    }
    if (flaw->count > 1)
        text_printf(out,
                    flaw->lost_ns ? " (summed over %" PRIu64 " times)" : " (%" PRIu64 " times)",
                    flaw->count);
}

/* "read" or "write"; NULL if the finding is not about what that command accesses. */
static const char *access_of(const struct flaw *flaw, size_t index)
{
    const struct mention *mention = &flaw->commands[index];

    if (flaw->cause != CAUSE_UNORDERED && !(flaw->cause == CAUSE_UNWRITTEN && index))
        return NULL;
    return mention->writes ? "write" : "read";
}

static void add_command(struct text *out, struct check *check, const struct flaw *flaw,
                        size_t index)
{
    const struct mention *mention = &flaw->commands[index];
    const struct site *site = sites_resolve(&check->reader->sites, mention->site);
    const char *access = access_of(flaw, index), *callers = NULL;

    text_add(out, "    ");
    add_name(out, mention);
    if (access)
        text_printf(out, mention->argument ? " may %s " : " %ss", access);
    if (access && mention->argument)
        text_add_name(out, mention->argument);
    if (mention->queue >= 0 && (mention->flags & COMMAND_LEGACY_STREAM))
        text_add(out, " in the default stream");
    else if (mention->queue >= 0)
        text_printf(out, " in %s #%" PRId64, api_of_command(mention->flags)->nouns.queue,
                    mention->queue);
    if (site) {
        text_add(out, " at ");
        callers = render_first_frame(out, site->text);
    }
    if (mention->ranges) {
        text_add(out, ", inside ");
        text_add_name(out, mention->ranges);
    }
    if (check->reader->catalog.processes > 1)
        text_printf(out, " [pid %d]", mention->pid);
    text_add_char(out, '\n');
    render_frames(out, "        from ", callers);
}

void check_print(void *state, struct reader *reader, struct printer *printer)
{
    struct check *check = state;
    struct text *out = &printer->text;
    size_t count = check->flaws.count, certain = 0;

    (void)reader;
    for (size_t i = 0; i < count; i++) {
        const struct flaw *flaw = check->flaws.list[i];
        enum flaw_kind kind = flaw_kind_of(flaw);

        certain += !flaw->doubt;
        printer_colour(printer, kind <= FLAW_UNINITIALIZED ? COLOUR_ERROR : COLOUR_WARNING);
        text_printf(out, "%s%s: ", flaw->doubt ? "possible " : "", kind_names[kind]);
        printer_colour(printer, COLOUR_NONE);
        add_detail(out, flaw);
        text_add_char(out, '\n');
        for (size_t j = 0; j < 2; j++)
            if (flaw->commands[j].function)
                add_command(out, check, flaw, j);
        if (flaw->doubt)
            text_printf(out, "    not certain: %s\n", doubts[flaw->doubt]);
        text_printf(out, "    remedy: %s\n\n", remedy_of(flaw));
        printer_pause(printer);
    }
    if (count)
        text_printf(out, "%zu finding%s, %zu certain,", count, plural(count), certain);
    else
        text_add(out, "no findings");
    text_printf(out, " in %" PRIu64 " command%s\n", check->commands, plural(check->commands));
}

static void add_command_json(struct text *out, struct check *check, const struct flaw *flaw,
                             size_t index)
{
    const struct mention *mention = &flaw->commands[index];
    const struct site *site = sites_resolve(&check->reader->sites, mention->site);

    json_open(out, NULL, '{');
    json_string(out, "function", mention->function);
    if (mention->id)
        json_unsigned(out, "command", mention->id);
    if (mention->queue >= 0)
        json_signed(out, "queue", mention->queue);
    if (mention->kernel) {
        json_string(out, "kernel", mention->kernel);
        json_unsigned(out, "launch", mention->number);
    }
    json_string(out, "argument", mention->argument);
    json_string(out, "access", access_of(flaw, index));
    json_unsigned(out, "ts", mention->time);
    json_signed(out, "pid", mention->pid);
    json_string(out, "site", site ? site->text : NULL);
    json_string(out, "ranges", mention->ranges);
    json_string(out, "file", site ? site->file : NULL);
    json_signed(out, "line", site ? site->line : 0);
    text_add_char(out, '}');
}

void check_add_json(void *state, struct reader *reader, struct text *out)
{
    struct check *check = state;
    struct text detail = {0};

    json_open(out, "findings", '[');
    for (size_t i = 0; i < check->flaws.count; i++) {
        const struct flaw *flaw = check->flaws.list[i];

        detail.length = 0;
        add_detail(&detail, flaw);
        json_open(out, NULL, '{');
        json_string(out, "kind", kind_names[flaw_kind_of(flaw)]);
        json_bool(out, "certain", !flaw->doubt);
        json_open(out, "commands", '[');
        for (size_t j = 0; j < 2; j++)
            if (flaw->commands[j].function)
                add_command_json(out, check, flaw, j);
        text_add_char(out, ']');
        json_string(out, "detail", text_string(&detail));
        json_string(out, "doubt", doubts[flaw->doubt]);
        json_string(out, "remedy", remedy_of(flaw));
        json_unsigned(out, "count", flaw->count);
        json_unsigned(out, "lost_ns", flaw->lost_ns);
        if (flaw->bytes.end) {
            json_signed(out, "memory", flaw->memory);
            json_unsigned(out, "offset", flaw->bytes.start);
            json_unsigned(out, "bytes", flaw->bytes.end - flaw->bytes.start);
        }
        if (flaw->block)
            json_string(out, "block", flaw->block);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_unsigned(out, "commands", check->commands);
    json_unsigned(out, "lost", reader->catalog.lost);
    json_bool(out, "whole", check->gap_from == UINT64_MAX);
    text_free(&detail);
}
