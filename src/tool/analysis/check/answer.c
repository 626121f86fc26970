// SPDX-License-Identifier: MIT
/* The verdict and the findings, as text and as JSON. */
#include "tool/analysis/check/check.h"
#include "tool/analysis/check/wording.h"
#include "tool/format/site.h"
#include "tool/output/json.h"
#include "tool/reader/names.h"
#include "util/io.h"

#include <inttypes.h>

/* Without --all, this many are shown in full, and as many more as fit a screen in one line each. */
#define MAX_IN_FULL 4
#define MAX_SHOWN 12

static const char *const verdicts[] = {
    [CHECK_CLEAN] = "clean", [CHECK_FOUND] = "found", [CHECK_UNKNOWN] = "unknown"};

/* "read" or "write"; NULL if the finding is not about what that command accesses. */
static const char *access_of(const struct flaw *flaw, size_t index)
{
    const struct mention *mention = &flaw->commands[index];

    bool is_access =
        flaw->cause == CAUSE_UNORDERED || (flaw->cause == CAUSE_FREED_IN_USE && !index) ||
        ((flaw->cause == CAUSE_UNWRITTEN || flaw->cause == CAUSE_STILL_MAPPED) && index);

    return !is_access ? NULL : mention->writes ? "write" : "read";
}

static void add_command(struct text *out, struct check *check, const struct flaw *flaw,
                        size_t index)
{
    const struct mention *mention = &flaw->commands[index];
    const struct site *site = sites_resolve(&check->reader->sites, mention->site);
    const char *access = access_of(flaw, index);

    text_add(out, "    ");
    mention_add_name(out, mention);
    if (access)
        text_printf(out, mention->argument ? " may %s " : " %ss", access);
    if (access && mention->argument)
        text_add_name(out, mention->argument);
    if (mention->queue >= 0 && (mention->flags & COMMAND_LEGACY_STREAM))
        text_add(out, " in the default stream");
    else if (mention->queue >= 0)
        text_printf(out, " in %s #%" PRId64, api_of_command(mention->flags)->nouns.queue,
                    mention->queue);
    site_add_line(out, " at ", site);
    if (mention->ranges) {
        text_add(out, ", inside ");
        text_add_name(out, mention->ranges);
    }
    if (check->reader->catalog.processes > 1)
        text_printf(out, " [pid %d]", mention->pid);
    text_add_char(out, '\n');
    site_add_stack(out, "        ", site);
}

static void add_verdict(struct text *out, const struct check *check)
{
    enum check_verdict verdict = check_verdict_of(check);
    size_t hints = 0;

    for (size_t i = 0; i < check->flaws.count; i++)
        hints += check->flaws.list[i]->is_hint && !check->is_strict;
    text_printf(out, "%s: ", verdicts[verdict]);
    if (verdict == CHECK_FOUND)
        text_printf(out, "%zu finding%s", check->flaws.count - hints,
                    plural(check->flaws.count - hints));
    else
        text_add(out, "no findings");
    text_printf(out, " in %" PRIu64 " command%s", check->commands, plural(check->commands));
    if (verdict == CHECK_UNKNOWN)
        text_printf(out, ", but %s", check_why_incomplete(check));
    if (hints)
        text_printf(out, "; %zu hint%s", hints, plural(hints));
    if (check->suppressed)
        text_printf(out, "; %zu suppressed", check->suppressed);
    text_add_char(out, '\n');
}

static void print_flaw(struct printer *printer, struct check *check, const struct flaw *flaw,
                       bool in_full)
{
    struct text *out = &printer->text;

    printer_colour(printer, flaw->is_hint ? COLOUR_WARNING : COLOUR_ERROR);
    text_printf(out, "%s%s%s: ", flaw->is_hint ? "hint: " : "", flaw->doubt ? "possible " : "",
                flaw_kind_name(flaw_kind_of(flaw)));
    printer_colour(printer, COLOUR_NONE);
    flaw_add_detail(out, flaw);
    text_add_char(out, '\n');
    if (!in_full)
        return;
    for (size_t i = 0; i < 2; i++)
        if (flaw->commands[i].function)
            add_command(out, check, flaw, i);
    if (flaw->doubt)
        text_printf(out, "    not certain: %s\n", doubt_text(flaw->doubt));
    text_add(out, "    remedy: ");
    flaw_add_remedy(out, flaw);
    text_add_char(out, '\n');
}

void check_print(void *state, struct reader *reader, struct printer *printer)
{
    struct check *check = state;
    struct text *out = &printer->text;
    size_t count = check->flaws.count, in_full = check->shows_all ? count : MAX_IN_FULL;
    size_t shown = check->shows_all ? count : min_u64(count, MAX_SHOWN);

    (void)reader;
    add_verdict(out, check);
    for (size_t i = 0; i < shown; i++) {
        text_add(out, i <= in_full ? "\n" : "");
        print_flaw(printer, check, check->flaws.list[i], i < in_full);
        printer_pause(printer);
    }
    if (count > shown)
        text_printf(out, "and %zu more; ", count - shown);
    if (count > in_full)
        text_add(out, "--all shows each in full\n");
    if (check->wants_hashes)
        text_printf(out,
                    "%sto see too whether the host changes memory that commands still need, "
                    "record with --hash\n",
                    count ? "\n" : "");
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
        json_kernel(out, "kernel", mention->kernel);
        json_unsigned(out, "launch", mention->number);
    }
    json_string(out, "argument", mention->argument);
    json_string(out, "access", access_of(flaw, index));
    json_unsigned(out, "ts", mention->time);
    json_signed(out, "pid", mention->pid);
    site_add_json(out, site);
    json_string(out, "ranges", mention->ranges);
    json_string(out, "file", site ? site->frame->file : NULL);
    json_signed(out, "line", site ? site->frame->line : 0);
    text_add_char(out, '}');
}

void check_add_json(void *state, struct reader *reader, struct text *out)
{
    struct check *check = state;
    struct text detail = {0};

    json_string(out, "verdict", verdicts[check_verdict_of(check)]);
    json_open(out, "findings", '[');
    for (size_t i = 0; i < check->flaws.count; i++) {
        const struct flaw *flaw = check->flaws.list[i];

        detail.length = 0;
        flaw_add_detail(&detail, flaw);
        json_open(out, NULL, '{');
        json_string(out, "kind", flaw_kind_name(flaw_kind_of(flaw)));
        json_string(out, "cause", cause_name(flaw->cause));
        json_bool(out, "hint", flaw->is_hint);
        json_bool(out, "certain", !flaw->doubt);
        json_open(out, "commands", '[');
        for (size_t j = 0; j < 2; j++)
            if (flaw->commands[j].function)
                add_command_json(out, check, flaw, j);
        text_add_char(out, ']');
        json_string(out, "detail", text_string(&detail));
        json_string(out, "doubt", doubt_text(flaw->doubt));
        detail.length = 0;
        flaw_add_remedy(&detail, flaw);
        json_string(out, "remedy", text_string(&detail));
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
    json_bool(out, "whole", !check->gaps.count);
    json_unsigned(out, "suppressed", check->suppressed);
    json_bool(out, "needs_hash", check->wants_hashes);
    text_free(&detail);
}
