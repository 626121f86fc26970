// SPDX-License-Identifier: MIT
#include "tool/analysis/timing/wording.h"

#include "tool/output/json.h"
#include "tool/output/table.h"
#include "tool/reader/names.h"
#include "util/io.h"

#include <math.h>

#define MAX_LOSSES 8 /* that are printed without --all */
#define MAX_GAINS 4

const char *change_cause_name(enum change_cause cause)
{
    static const char *const names[CHANGE_CAUSES] = {"kernel", "launches", "transfers", "build",
                                                     "host"};

    return names[cause];
}

const char *time_verdict_name(enum time_verdict verdict)
{
    return verdict == TIME_FOUND ? "found" : verdict == TIME_CLEAN ? "clean" : "unknown";
}

static uint64_t whole(double number)
{
    return number < 0x1p63 ? (uint64_t)(number + 0.5) : INT64_MAX;
}

void item_add_name(struct text *out, const struct profile_item *item)
{
    if (item->kind == SPENT_ON_KERNEL) {
        text_add_kernel(out, item->name);
        return;
    }
    text_add(out, item->kind == SPENT_ON_HOST ? "host code " : "");
    text_add_name(out, item->name);
}

void change_add_percent(struct text *out, double old, double new)
{
    if (old <= 0 || new <= 0)
        text_add(out, new > 0 ? "new" : old > 0 ? "gone" : "-");
    else if (new >= 3 * old)
        text_printf(out, new < 10 * old ? "%.1fx" : "%.0fx", new / old);
    else
        text_printf(out, "%+.0f%%", 100 * (new / old - 1));
}

static void add_pair(struct text *out, void (*add)(struct text *, uint64_t), double old, double new)
{
    add(out, whole(old));
    text_add(out, " -> ");
    add(out, whole(new));
}

void change_add_detail(struct text *out, const struct time_change *change)
{
    static const char *const nouns[SPENDINGS] = {
        [SPENT_ON_KERNEL] = "launches", [SPENT_ON_TRANSFER] = "transfers",
        [SPENT_ON_BUILD] = "builds",    [SPENT_ON_WAIT] = "waits",
        [SPENT_ON_HOST] = "times",      [SPENT_ON_SPAN] = "times"};
    const struct matched_item *item = change->item;
    const double *count = item->count, *size = item->size;
    enum spending kind = item->any->kind;

    if (change->is_of_amount) {
        add_pair(out, text_add_unsigned, count[SIDE_OLD], count[SIDE_NEW]);
        text_printf(out, " %s", nouns[kind]);
    } else if (change->is_of_outliers) {
        text_printf(out, "in a few of %.0f times", count[SIDE_NEW]);
    } else {
        add_pair(out, text_add_duration, change->ns[SIDE_OLD] / count[SIDE_NEW],
                 change->ns[SIDE_NEW] / count[SIDE_NEW]);
        text_printf(out, count[SIDE_NEW] > 1 ? " each, %.0f times" : ", once", count[SIDE_NEW]);
    }
    if (kind == SPENT_ON_TRANSFER && size[SIDE_OLD] != size[SIDE_NEW]) {
        text_add(out, ", ");
        add_pair(out, text_add_size, size[SIDE_OLD], size[SIDE_NEW]);
    } else if (kind == SPENT_ON_KERNEL && !change->is_of_amount &&
               fabs(size[SIDE_NEW] * count[SIDE_OLD] - size[SIDE_OLD] * count[SIDE_NEW]) >
                   0.02 * size[SIDE_OLD] * count[SIDE_NEW]) {
        text_add(out, ", ");
        add_pair(out, text_add_unsigned, size[SIDE_OLD] / count[SIDE_OLD],
                 size[SIDE_NEW] / count[SIDE_NEW]);
        text_add(out, " work-items");
    }
    if (item->former_name) {
        text_add(out, "; it was ");
        text_add_kernel(out, item->former_name);
    }
    if (change->excuse)
        text_add(out, change->excuse == EXCUSE_OFFSET ? "; in place of other work"
                                                      : "; while the device was busy");
}

static void add_worst(struct text *out, const struct time_change *change)
{
    const struct profile_item *item = change->item->any;

    item_add_name(out, item);
    if (item->kind != SPENT_ON_HOST && change->place && change->place->text) {
        text_add(out, " at ");
        text_add_name(out, change->place->text);
    }
    text_add(out, " takes ");
    text_add_duration(out, whole(change->ns[SIDE_NEW] - change->ns[SIDE_OLD]));
    text_add(out, " more (");
    change_add_percent(out, change->ns[SIDE_OLD], change->ns[SIDE_NEW]);
    text_add_char(out, ')');
}

/* Whether all kernels, or spans, have changed by the threshold. */
static bool has_common_change(const struct time_comparison *comparison)
{
    return fabs(comparison->common.ratio) > log1p(comparison->threshold);
}

static void add_common(struct text *out, const struct common_shift *common)
{
    text_printf(out, "all %s take about %.2f times as long",
                common->kind == SPENT_ON_KERNEL ? "kernels" : "spans", exp(common->ratio));
}

static void add_suspect(struct text *out, const struct time_comparison *comparison)
{
    item_add_name(out, comparison->suspect->any);
    text_printf(out, " seems %.0f%% slower, but that may be noise; more runs a side can tell",
                100 * expm1(comparison->suspect_shift));
}

/* Whether the first line says what is in doubt, in place of a remark. */
static bool is_noise_the_doubt(const struct time_comparison *comparison)
{
    return comparison->verdict == TIME_UNKNOWN && !comparison->doubted;
}

void comparison_add_verdict(struct text *out, const struct time_comparison *comparison)
{
    const struct common_shift *common = &comparison->common;
    size_t faster = comparison->change_count - comparison->slower;
    size_t hints = comparison->slower - comparison->findings;

    text_printf(out, "%s: ", time_verdict_name(comparison->verdict));
    if (comparison->findings) {
        add_worst(out, comparison->changes);
        if (comparison->findings > 1)
            text_printf(out, "; %zu more slower", comparison->findings - 1);
    } else if (is_noise_the_doubt(comparison) && comparison->suspect) {
        add_suspect(out, comparison);
    } else if (is_noise_the_doubt(comparison) && comparison->blurred) {
        text_add(out, "the times of ");
        item_add_name(out, comparison->blurred->any);
        text_printf(out, " vary too much to rule out %g%%; a quieter machine or more runs can tell",
                    100 * comparison->threshold);
    } else if (is_noise_the_doubt(comparison)) {
        add_common(out, common);
        text_add(out, ", but that may be the machine");
    } else {
        text_printf(out, "nothing is slower by more than %g%% and the noise",
                    100 * comparison->threshold);
        if (common->is_discounted && common->ratio > 0 && has_common_change(comparison))
            text_printf(out, ", if the machine was %.2f times as slow", exp(common->ratio));
    }
    if (comparison->verdict == TIME_UNKNOWN && comparison->doubted) {
        text_add(out, ", but ");
        text_add_name(out, comparison->doubted->path);
        text_printf(out, " %s", comparison->doubt);
    }
    if (hints)
        text_printf(out, "; %zu hint%s", hints, plural(hints));
    if (faster)
        text_printf(out, "; %zu faster", faster);
}

void comparison_add_remarks(struct text *out, const struct time_comparison *comparison)
{
    const struct profile *old = comparison->usual[SIDE_OLD], *new = comparison->usual[SIDE_NEW];
    const struct common_shift *common = &comparison->common;

    if (common->is_discounted && has_common_change(comparison)) {
        add_common(out, common);
        text_printf(out,
                    ", which a %s machine can explain, so it is left out; three runs a side, made "
                    "by turns, can tell\n",
                    common->ratio > 0 ? "busier" : "quieter");
    }
    if (comparison->suspect && !is_noise_the_doubt(comparison)) {
        add_suspect(out, comparison);
        text_add_char(out, '\n');
    }
    for (size_t i = 0; i < comparison->findings; i++)
        if (comparison->changes[i].cause == CHANGE_BUILD && !comparison->changes[i].is_of_amount) {
            text_add(out,
                     "a build also takes longer if the runtime's cache does not have it yet\n");
            break;
        }
    if (comparison->doubted && comparison->verdict == TIME_FOUND) {
        text_add_name(out, comparison->doubted->path);
        text_printf(out, " %s, so more may have changed\n", comparison->doubt);
    }
    if (strcmp(old->devices, new->devices) != 0 && *old->devices && *new->devices) {
        text_add(out, "the devices differ: ");
        text_add_name(out, old->devices);
        text_add(out, ", and ");
        text_add_name(out, new->devices);
        text_add_char(out, '\n');
    }
    if (strcmp(old->observer, new->observer) != 0)
        text_printf(out, "they were recorded with other options, which take time:%s, and%s\n",
                    *old->observer ? old->observer : " none",
                    *new->observer ? new->observer : " none");
}

static void print_changes(struct printer *printer, const struct time_comparison *comparison,
                          const char *heading, size_t first, size_t count, size_t most)
{
    struct table_text table;

    table_start(&table, (const char *[]){heading, "cause", "old", "new", "change", "how", NULL});
    table.left_columns = 2;
    table.ends_flush_left = true;
    for (size_t i = 0; i < min_u64(count, most); i++) {
        const struct time_change *change = listed_change(comparison, first + i);
        bool is_host_code = change->item->any->kind == SPENT_ON_HOST;
        struct text *cell = table_cell(&table);

        text_add(cell, change->excuse ? "hint: " : "");
        if (is_host_code)
            text_add(cell, "host code");
        else
            item_add_name(cell, change->item->any);
        text_add(table_cell(&table), change_cause_name(change->cause));
        text_add_duration(table_cell(&table), whole(change->ns[SIDE_OLD]));
        text_add_duration(table_cell(&table), whole(change->ns[SIDE_NEW]));
        change_add_percent(table_cell(&table), change->ns[SIDE_OLD], change->ns[SIDE_NEW]);
        change_add_detail(table_cell(&table), change);
        if (is_host_code || (change->place && change->place->text)) {
            text_add(cell = table_note(&table), is_host_code ? "    " : "    at ");
            text_add_name(cell, is_host_code ? change->item->any->name : change->place->text);
            text_add_char(cell, '\n');
        }
    }
    if (count > most)
        text_printf(table_note(&table), "and %zu more; --all shows them\n", count - most);
    table_print(&table, printer);
}

void comparison_print(struct printer *printer, const struct time_comparison *comparison,
                      bool shows_all)
{
    struct text *out = &printer->text;

    comparison_add_verdict(out, comparison);
    text_add(out, "\n\n");
    print_changes(printer, comparison, "slower", 0, comparison->slower,
                  shows_all ? SIZE_MAX : MAX_LOSSES);
    print_changes(printer, comparison, "faster", comparison->slower,
                  comparison->change_count - comparison->slower, shows_all ? SIZE_MAX : MAX_GAINS);
    for (enum side side = 0; side < SIDES; side++) {
        text_add(out, side == SIDE_OLD ? "old: " : "new: ");
        time_totals_print(out, &comparison->usual[side]->totals);
        if (comparison->sides[side].count > 1)
            text_printf(out, "; the median of %zu runs", comparison->sides[side].count);
        text_add_char(out, '\n');
    }
    comparison_add_remarks(out, comparison);
}

static void add_change_json(struct text *out, const struct time_change *change)
{
    const struct matched_item *item = change->item;
    const struct profile_place *place = change->place;
    struct text detail = {0};

    json_open(out, NULL, '{');
    if (item->any->kind == SPENT_ON_KERNEL)
        json_kernel(out, "name", item->any->name);
    else
        json_string(out, "name", item->any->name);
    if (item->former_name)
        json_string(out, "old_name", item->former_name);
    json_string(out, "cause", change_cause_name(change->cause));
    json_unsigned(out, "old_ns", whole(change->ns[SIDE_OLD]));
    json_unsigned(out, "new_ns", whole(change->ns[SIDE_NEW]));
    json_string(out, "site", place ? place->text : NULL);
    json_key(out, "frames");
    text_add(out, place && place->frames_json ? place->frames_json : "[]");
    json_bool(out, "hint", change->excuse);
    json_unsigned(out, "old_count", whole(item->count[SIDE_OLD]));
    json_unsigned(out, "new_count", whole(item->count[SIDE_NEW]));
    json_unsigned(out, "old_measured_ns", whole(item->total_ns[SIDE_OLD]));
    json_unsigned(out, "new_measured_ns", whole(item->total_ns[SIDE_NEW]));
    json_real(out, "noise", change->is_of_amount ? 0 : expm1(item->noise));
    change_add_detail(&detail, change);
    json_string(out, "detail", text_string(&detail));
    text_add_char(out, '}');
    text_free(&detail);
}

void comparison_add_json(struct text *out, const struct time_comparison *comparison)
{
    struct text remarks = {0};

    json_open(out, NULL, '{');
    json_string(out, "verdict", time_verdict_name(comparison->verdict));
    json_real(out, "threshold", comparison->threshold);
    json_open(out, "slower", '[');
    for (size_t i = 0; i < comparison->slower; i++)
        add_change_json(out, listed_change(comparison, i));
    text_add_char(out, ']');
    json_open(out, "faster", '[');
    for (size_t i = comparison->slower; i < comparison->change_count; i++)
        add_change_json(out, listed_change(comparison, i));
    text_add_char(out, ']');
    for (enum side side = 0; side < SIDES; side++) {
        json_open(out, side == SIDE_OLD ? "old" : "new", '{');
        json_open(out, "files", '[');
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            json_string(out, NULL, comparison->sides[side].runs[i].path);
        text_add_char(out, ']');
        time_totals_add_json(out, &comparison->usual[side]->totals);
        text_add_char(out, '}');
    }
    json_real(out, "machine", comparison->common.is_discounted ? exp(comparison->common.ratio) : 1);
    json_string(out, "doubt", comparison->doubt);
    json_string(out, "doubted_file", comparison->doubted ? comparison->doubted->path : NULL);
    comparison_add_remarks(&remarks, comparison);
    for (size_t i = 0; i < remarks.length; i++)
        if (remarks.data[i] == '\n')
            remarks.data[i] = '\0';
    json_strings(out, "remarks", text_span(&remarks));
    text_add(out, "}\n");
    text_free(&remarks);
}
