// SPDX-License-Identifier: MIT
#include "tool/cases/replay/checked.h"

#include "tool/output/json.h"
#include "util/io.h"
#include "util/paths.h"

#include <inttypes.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static const char *const space_names[MEMORY_SPACES] = {[MEMORY_NONE] = "",
                                                       [MEMORY_PRIVATE] = "private",
                                                       [MEMORY_GLOBAL] = "global",
                                                       [MEMORY_CONSTANT] = "constant",
                                                       [MEMORY_LOCAL] = "local"};

static const struct {
    const char *key, *words;
} courses[COURSES] = {[COURSE_NEARS] = {"nears", "its end was drawing nearer"},
                      [COURSE_MISSES] = {"misses", "its counter misses the bound"},
                      [COURSE_REPEATS] = {"repeats", "its state repeats"},
                      [COURSE_WAITS] = {"waits", "it waits for memory that nothing has written"},
                      [COURSE_MEETS] = {"meets", "it may be waiting for other work-groups"}};

enum failure failure_of_defect(enum defect_kind kind)
{
    static const enum failure failures[DEFECT_KINDS] = {
        [DEFECT_ACCESS] = FAILURE_BAD_ACCESS, [DEFECT_DIVERGENCE] = FAILURE_DIVERGENCE,
        [DEFECT_RACE] = FAILURE_RACE,         [DEFECT_UNINITIALIZED] = FAILURE_UNINITIALIZED,
        [DEFECT_DIVISION] = FAILURE_DIVISION, [DEFECT_NAN] = FAILURE_NAN,
        [DEFECT_LOOP] = FAILURE_TIMEOUT};

    return failures[kind];
}

void defects_each_line(struct defects *defects,
                       void (*visit)(void *context, struct source_line *line), void *context)
{
    for (struct defect *defect = defects->list; defect < defects->list + defects->count; defect++) {
        for (uint32_t i = 0; i < defect->at.line_count; i++)
            visit(context, &defect->at.lines[i]);
        for (uint32_t i = 0; i < defect->other.line_count; i++)
            visit(context, &defect->other.lines[i]);
    }
}

static void mend_line(void *context, struct source_line *line)
{
    (void)context;
    TERMINATE(line->file);
    TERMINATE(line->text);
}

void defects_mend(struct defects *defects)
{
    defects->count = (uint32_t)min_u64(defects->count, DEFECT_KINDS);
    TERMINATE(defects->trouble);
    for (struct defect *defect = defects->list; defect < defects->list + defects->count; defect++) {
        defect->kind %= DEFECT_KINDS;
        defect->course %= COURSES;
        defect->memory.space %= MEMORY_SPACES;
        defect->at.line_count = (uint32_t)min_u64(defect->at.line_count, DEFECT_MAX_LINES);
        defect->other.line_count = (uint32_t)min_u64(defect->other.line_count, DEFECT_MAX_LINES);
        TERMINATE(defect->memory.name);
        TERMINATE(defect->operation);
        TERMINATE(defect->remark);
    }
    defects_each_line(defects, mend_line, NULL);
}

/*
 * The kinds are declared with causes before their effects. Two causes are found before their
 * effect, whatever their kinds: an undefined index, and whatever precedes a loop without end.
 */
const struct defect *checked_cause(const struct checked *checked)
{
    const struct defects *defects = &checked->defects;
    const struct defect *cause = NULL;

    for (const struct defect *defect = defects->list; defect < defects->list + defects->count;
         defect++) {
        /* A read that comes too early is uninitialised, so that is no cause of a race. */
        bool is_effect =
            cause && (cause->kind == DEFECT_DIVISION ||
                      (cause->kind == DEFECT_UNINITIALIZED && defect->kind == DEFECT_ACCESS));

        if (!cause || defect->kind == DEFECT_LOOP || (defect->kind < cause->kind && !is_effect))
            cause = defect;
    }
    return cause;
}

bool checked_all(const struct checked *checked)
{
    return !*checked->problem && checked->defects.groups_run >= checked->defects.groups;
}

static void add_memory(struct text *out, const struct defect_memory *memory, bool with_bounds)
{
    if (memory->size)
        text_printf(out, "%" PRIu64 " byte%s at ", memory->size, plural(memory->size));
    text_printf(out, "offset %" PRId64 " of ", memory->offset);
    if (!*memory->name)
        text_printf(out, "%s memory", space_names[memory->space]);
    else if (memory->space == MEMORY_GLOBAL)
        text_add(out, memory->name);
    else
        text_printf(out, "%s %s", space_names[memory->space], memory->name);
    if (with_bounds && memory->bytes)
        text_printf(out, ", which has %" PRIu64 " byte%s", memory->bytes, plural(memory->bytes));
}

static void add_headline(struct text *out, const struct defect *defect)
{
    const char *remark = defect->remark;

    if (defect->kind == DEFECT_ACCESS) {
        text_printf(out, "an invalid %s%s", defect->at.is_write ? "write" : "read",
                    defect->memory.space ? " of " : "");
    } else if (defect->kind == DEFECT_RACE) {
        text_add(out, "a race on ");
    } else if (defect->kind == DEFECT_UNINITIALIZED) {
        text_add(out, "an uninitialised read of ");
    } else if (defect->kind == DEFECT_NAN) {
        text_printf(out, "%s led to %s, stored in ", defect->operation, remark);
        remark = "";
    } else if (defect->kind == DEFECT_DIVISION) {
        text_printf(out, "an integer division by zero, %s", defect->operation);
    } else {
        text_add(out, defect->kind == DEFECT_DIVERGENCE ? "a divergent barrier"
                      : defect->is_endless              ? "a loop that never ends"
                                                        : "a loop that did not end");
    }
    if (defect->memory.space)
        add_memory(out, &defect->memory, defect->kind == DEFECT_ACCESS);
    text_printf(out, "%s%s", *remark ? ": " : "", remark);
    if (defect->course)
        text_printf(out, ", and %s", courses[defect->course].words);
}

static void add_place(struct text *out, const struct source_line *line)
{
    text_printf(out, "%s:%" PRIu32, path_name(line->file), line->line);
}

static void add_side(struct text *out, const struct checked *checked, const struct defect *defect,
                     const struct defect_side *side)
{
    text_add(out, "\n  ");
    if (defect->kind == DEFECT_RACE)
        text_add(out, side->is_write ? "written at " : "read at ");
    if (side->line_count)
        add_place(out, side->lines);
    else
        text_add(out, "a line that is not known");
    for (size_t i = 0; side->has_work_item && i < min_u64(checked->dimensions, 3); i++)
        text_printf(out, "%s%" PRIu64, i ? "," : ", work-item ", side->work_item[i]);
    if (side->line_count && *side->lines->text)
        text_printf(out, "\n      %s", side->lines->text);
    for (uint32_t i = 1; i < side->line_count; i++) {
        text_add(out, i == 1 ? "\n    called from " : " < ");
        add_place(out, &side->lines[i]);
    }
}

void checked_add_defects(struct text *out, const struct checked *checked)
{
    const struct defects *defects = &checked->defects;
    const struct defect *cause = checked_cause(checked);

    if (!cause)
        return;
    add_headline(out, cause);
    add_side(out, checked, cause, &cause->at);
    if (cause->kind == DEFECT_RACE)
        add_side(out, checked, cause, &cause->other);
    for (const struct defect *defect = defects->list; defect < defects->list + defects->count;
         defect++) {
        if (defect == cause)
            continue;
        text_add(out, defect->at.line_count ? "\nalso, at " : "\nalso");
        if (defect->at.line_count)
            add_place(out, defect->at.lines);
        text_add(out, ", ");
        add_headline(out, defect);
    }
}

void checked_add_caveat(struct text *out, const struct checked *checked)
{
    uint64_t run = checked->defects.groups_run;

    if (checked_cause(checked) || checked_all(checked))
        return;
    if (run)
        text_printf(out, "%s found nothing in %" PRIu64 " of %" PRIu64 " work-group%s; ",
                    checked->name, run, checked->defects.groups, plural(checked->defects.groups));
    else
        text_add(out, "not checked: ");
    text_add(out, *checked->problem ? checked->problem : "--budget gives it time for more");
}

static void add_json_line(struct text *out, const char *key, const struct source_line *line)
{
    json_open(out, key, '{');
    json_string(out, "file", line->file);
    json_unsigned(out, "line", line->line);
    json_unsigned(out, "column", line->column);
    json_string(out, "text", line->text);
    text_add_char(out, '}');
}

static void add_json_side(struct text *out, const struct defect_side *side)
{
    if (side->line_count)
        add_json_line(out, "source", side->lines);
    json_open(out, "callers", '[');
    for (uint32_t i = 1; i < side->line_count; i++)
        add_json_line(out, NULL, &side->lines[i]);
    text_add_char(out, ']');
    if (!side->has_work_item)
        return;
    json_open(out, "work_item", '[');
    for (size_t i = 0; i < 3; i++)
        json_unsigned(out, NULL, side->work_item[i]);
    text_add_char(out, ']');
}

static void add_json_defect(struct text *out, const struct defect *defect)
{
    const struct defect_memory *memory = &defect->memory;

    add_json_side(out, &defect->at);
    if (*defect->operation)
        json_string(out, "operation", defect->operation);
    if (defect->kind == DEFECT_LOOP) {
        json_bool(out, "endless", defect->is_endless);
        json_string(out, "course", courses[defect->course].key);
    }
    if (defect->kind == DEFECT_DIVISION)
        json_bool(out, "decisive", defect->is_decisive);
    if (memory->space) {
        json_open(out, "access", '{');
        json_string(out, "argument", memory->argument ? memory->name : NULL);
        json_string(out, "variable", !memory->argument && *memory->name ? memory->name : NULL);
        json_string(out, "space", space_names[memory->space]);
        json_bool(out, "write", defect->at.is_write);
        json_signed(out, "offset", memory->offset);
        json_unsigned(out, "width", memory->size);
        json_unsigned(out, "size", memory->bytes);
        text_add_char(out, '}');
    }
    if (defect->kind == DEFECT_RACE) {
        json_open(out, "other", '{');
        add_json_side(out, &defect->other);
        json_bool(out, "write", defect->other.is_write);
        text_add_char(out, '}');
    }
}

void checked_add_json(struct text *out, const struct checked *checked)
{
    const struct defects *defects = &checked->defects;
    const struct defect *cause = checked_cause(checked);

    if (cause) {
        add_json_defect(out, cause);
        json_open(out, "also", '[');
        for (uint32_t i = 0; i < defects->count; i++) {
            if (&defects->list[i] == cause)
                continue;
            json_open(out, NULL, '{');
            json_string(out, "failure", failure_name(failure_of_defect(defects->list[i].kind)));
            add_json_defect(out, &defects->list[i]);
            text_add_char(out, '}');
        }
        text_add_char(out, ']');
    }
    json_open(out, "checker", '{');
    json_string(out, "name", checked->name);
    json_unsigned(out, "work_groups_run", defects->groups_run);
    json_unsigned(out, "work_groups", checked->defects.groups);
    json_string(out, "problem", *checked->problem ? checked->problem : NULL);
    text_add_char(out, '}');
}
