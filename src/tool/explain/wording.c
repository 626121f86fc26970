// SPDX-License-Identifier: MIT
/* An explanation as text and as JSON. */
#include "tool/explain/following.h"
#include "tool/format/fields.h"
#include "tool/format/launch.h"
#include "tool/format/site.h"
#include "tool/output/json.h"

#include <inttypes.h>

#define SHOWN_INPUTS 14
#define SHOWN_FRAMES 4
#define SHOWN_TEXT 160 /* bytes of a line of source, which a macro can make very long */
#define GAP "    "

static const char *const symptom_names[] = {
    [SYMPTOM_NAN] = "nan",          [SYMPTOM_CRASH] = "crash",           [SYMPTOM_HANG] = "hang",
    [SYMPTOM_ERROR] = "error",      [SYMPTOM_BAD_ACCESS] = "bad-access", [SYMPTOM_RACE] = "race",
    [SYMPTOM_DIVISION] = "division"};

static const char *const transfer_names[DIRECTION_COUNT] = {
    [DIRECTION_WRITE] = "a write from the host",
    [DIRECTION_READ] = "a copy",
    [DIRECTION_COPY] = "a copy",
    [DIRECTION_FILL] = "a fill",
    [DIRECTION_MAP] = "the host, through a mapping",
    [DIRECTION_UNMAP] = "the host, through a mapping"};

static void add_memory_name(struct text *out, json_object *access)
{
    const char *argument = replayed_string(access, "argument"),
               *variable = replayed_string(access, "variable"),
               *space = replayed_string(access, "space");

    if (*argument || *variable) {
        text_add_name(out, *argument ? argument : variable);
    } else {
        text_add_name(out, *space ? space : "its");
        text_add(out, *space ? " memory" : " buffers");
    }
}

void finding_add_summary(struct text *out, json_object *finding)
{
    json_object *access = replayed_member(finding, "access");

    if (replayed_failure_is(finding, "bad-access")) {
        text_add(out, !access                            ? "went outside "
                      : replayed_number(access, "write") ? "wrote outside "
                                                         : "read outside ");
        add_memory_name(out, access);
    } else if (replayed_failure_is(finding, "race")) {
        text_add(out, "has a race between its work-items on ");
        add_memory_name(out, access);
    } else {
        text_add(out, replayed_failure_is(finding, "divergence")
                          ? "has a barrier that not all work-items reach"
                      : replayed_failure_is(finding, "division") ? "divided an integer by zero"
                      : replayed_failure_is(finding, "nan")      ? "made a NaN or an infinity"
                      : replayed_failure_is(finding, "timeout") ? "entered a loop that does not end"
                      : replayed_failure_is(finding, "crash")   ? "crashed"
                                                                : "read uninitialised memory");
    }
}

static const struct noted_input *input_named(const struct noted_launch *noted, const char *name)
{
    for (size_t i = 0; noted && i < noted->input_count; i++)
        if (noted->inputs[i].name && strcmp(noted->inputs[i].name, name) == 0)
            return &noted->inputs[i];
    return NULL;
}

/* "writes y[96], but y has 96 elements". A race has no bounds to break. */
static void add_access(struct text *out, const struct noted_launch *noted, json_object *access,
                       bool is_write, bool with_bounds)
{
    const struct noted_input *input = input_named(noted, replayed_string(access, "argument"));
    int64_t offset = replayed_number(access, "offset"), bytes = replayed_number(access, "size");
    int64_t element = input ? (int64_t)input->element_bytes : 0;

    bytes = bytes || !input ? bytes : (int64_t)input->bytes;
    text_add(out, is_write ? "writes " : "reads ");
    if (element > 1 && offset % element == 0 && bytes % element == 0 &&
        (!with_bounds || offset < 0 || offset >= bytes)) {
        add_memory_name(out, access);
        text_printf(out, "[%" PRId64 "]", offset / element);
        if (with_bounds && bytes)
            text_printf(out, ", of %" PRId64 " element%s: byte %" PRId64 " of %" PRId64,
                        bytes / element, plural((uint64_t)(bytes / element)), offset, bytes);
        return;
    }
    text_printf(out, "at byte %" PRId64 " of ", offset);
    add_memory_name(out, access);
    if (with_bounds && bytes)
        text_printf(out, ", which has %" PRId64 " bytes", bytes);
}

void finding_add_place(struct text *out, json_object *source)
{
    text_add_name(out, path_name(replayed_string(source, "file")));
    text_printf(out, ":%" PRId64, replayed_number(source, "line"));
}

void finding_add_line(struct text *out, json_object *finding)
{
    json_object *source = replayed_member(finding, "source");

    finding_add_summary(out, finding);
    if (source) {
        text_add(out, ", at ");
        finding_add_place(out, source);
    }
    text_add_char(out, '\n');
}

/* A place and its text, to which the caller adds a remark and a newline. */
static void add_side(struct text *out, const struct noted_launch *noted, json_object *side)
{
    json_object *source = replayed_member(side, "source"),
                *item = replayed_member(side, "work_item"),
                *callers = replayed_member(side, "callers");
    size_t dimensions = noted ? launch_grid(&noted->launch).dimensions : 3;
    const char *text = replayed_string(source, "text");

    finding_add_place(out, source);
    for (size_t i = 0; i < replayed_count(callers); i++) {
        text_add(out, " < ");
        finding_add_place(out, replayed_item(callers, i));
    }
    for (size_t i = 0; i < min_u64(replayed_count(item), dimensions); i++)
        text_printf(out, "%s%" PRId64, i ? "," : ", work-item ",
                    replayed_integer(replayed_item(item, i)));
    text_add(out, "\n      ");
    text += strspn(text, " \t");
    text_add_safe(out, text, min_u64(strlen(text), SHOWN_TEXT));
    text_add(out, strlen(text) > SHOWN_TEXT ? "..." : "");
}

/* An access's line at that depth of calls, where 0 is the kernel's own function; or NULL. */
static json_object *place_at_depth(json_object *side, size_t depth)
{
    json_object *callers = replayed_member(side, "callers");
    size_t count = replayed_count(callers);

    return depth < count    ? replayed_item(callers, count - 1 - depth)
           : depth == count ? replayed_member(side, "source")
                            : NULL;
}

static bool are_in_other_groups(const struct noted_launch *noted, json_object *a, json_object *b)
{
    struct grid grid = noted ? launch_grid(&noted->launch) : (struct grid){0};

    for (size_t i = 0; i < min_u64(grid.dimensions, COUNT_OF(grid.local)); i++) {
        uint64_t x = (uint64_t)replayed_integer(replayed_item(replayed_member(a, "work_item"), i)),
                 y = (uint64_t)replayed_integer(replayed_item(replayed_member(b, "work_item"), i));

        if (grid.local[i] &&
            (x - grid.offset[i]) / grid.local[i] != (y - grid.offset[i]) / grid.local[i])
            return true;
    }
    return false;
}

/* Says where a barrier would order a race: in the innermost function that has both accesses. */
static void add_remedy(struct text *out, const struct noted_launch *noted, json_object *race)
{
    json_object *other = replayed_member(race, "other"), *a, *b;
    size_t depth = 0;

    if (are_in_other_groups(noted, race, other)) {
        text_add(out, "  they are in different work-groups, which no barrier orders\n");
        return;
    }
    do {
        a = place_at_depth(race, depth);
        b = place_at_depth(other, depth++);
    } while (replayed_number(a, "line") == replayed_number(b, "line") &&
             place_at_depth(race, depth) && place_at_depth(other, depth));

    uint64_t x = (uint64_t)replayed_number(a, "line"), y = (uint64_t)replayed_number(b, "line");

    if (x == y && replayed_number(a, "column") == replayed_number(b, "column")) {
        text_printf(out,
                    "  if the index is right, line %" PRIu64
                    " needs an atomic, or a barrier in a loop around it\n",
                    x);
        return;
    }
    text_add(out, "  if both indices are right, a barrier is missing between ");
    if (x == y)
        text_printf(out, "the two accesses of line %" PRIu64, x);
    else
        text_printf(out, "lines %" PRIu64 " and %" PRIu64, min_u64(x, y), max_u64(x, y));
    text_add(out, ", or between the turns of a loop around them\n");
}

static void add_finding(struct text *out, const struct explanation *explanation)
{
    json_object *finding = explanation->finding, *access = replayed_member(finding, "access"),
                *other = replayed_member(finding, "other");
    const char *operation = replayed_string(finding, "operation");
    bool has_line = replayed_member(finding, "source");
    bool is_outside = access && replayed_failure_is(finding, "bad-access");
    bool has_access =
        is_outside || other || (access && replayed_failure_is(finding, "uninitialized"));

    if (!has_line && !is_outside)
        return;
    text_add(out, "  ");
    if (has_line)
        add_side(out, explanation->noted, finding);
    text_add(out, !has_line ? "it " : has_access || *operation ? GAP GAP : "");
    if (has_access)
        add_access(out, explanation->noted, access, replayed_number(access, "write"), is_outside);
    else
        text_add_name(out, operation);
    text_add(out,
             replayed_failure_is(finding, "uninitialized") ? ", which is uninitialised\n" : "\n");
    if (!replayed_member(other, "source"))
        return;
    text_add(out, "  ");
    add_side(out, explanation->noted, other);
    text_add(out, GAP GAP);
    add_access(out, explanation->noted, access, replayed_number(other, "write"), false);
    text_add_char(out, '\n');
    add_remedy(out, explanation->noted, finding);
}

static void add_site(struct text *out, const char *verb, const struct site *site)
{
    if (!site)
        return;
    text_printf(out, "  %s ", verb);
    text_add_name(out, site->text);
    for (size_t i = 1; !site->is_whole && i < min_u64(site->frame_count, SHOWN_FRAMES); i++) {
        text_add(out, " < ");
        text_add_name(out, site->frames[i]->text);
    }
    text_add_char(out, '\n');
    site_add_stack(out, "    ", site);
}

static void add_writer(struct text *out, const struct last_writer *writer)
{
    if (writer->kind == WRITER_LAUNCH)
        render_numbered(out, writer->number, writer->kernel);
    else if (writer->kind == WRITER_CREATION)
        text_add(out, "the host, when it was created");
    else
        text_add(out, transfer_names[writer->direction % DIRECTION_COUNT]);
}

static void add_input(struct text *out, const struct explanation *explanation,
                      const struct noted_input *input)
{
    text_printf(out, "      %s=<%s>", input->declaration, input->value);
    if (input->memory != OBJECT_NONE && input->is_read) {
        text_add(out, input->writer.kind ? GAP "last written by " : GAP "written by no command");
        if (input->writer.kind)
            add_writer(out, &input->writer);
        site_add_line(out, ", at ", site_of(explanation, input->writer.site));
    }
    text_add_char(out, '\n');
}

/* Numbers come first, and then memory. Past a screenful, those that the line names are kept. */
static void add_inputs(struct text *out, const struct explanation *explanation)
{
    const struct noted_launch *noted = explanation->noted;
    const char *line = replayed_string(replayed_member(explanation->finding, "source"), "text");
    size_t count = noted ? noted->input_count : 0, room[2] = {SHOWN_INPUTS / 2, SHOWN_INPUTS / 2};
    size_t left_out = 0;

    for (size_t i = 0; i < 2 * count; i++) {
        const struct noted_input *input = &noted->inputs[i < count ? i : i - count];
        bool is_memory = input->memory != OBJECT_NONE;

        if (!input->name || is_memory != (i >= count))
            continue;
        if (count > SHOWN_INPUTS && !room[is_memory] && !strstr(line, input->name)) {
            left_out++;
            continue;
        }
        room[is_memory] -= room[is_memory] != 0;
        add_input(out, explanation, input);
    }
    if (left_out)
        text_printf(out, "      and %zu more, which explanation.json has\n", left_out);
}

static const char *case_of(const struct explanation *explanation)
{
    return explanation->noted ? explanation->noted->path : NULL;
}

void explanation_print(const struct explanation *explanation, const char *folder,
                       struct printer *printer)
{
    struct text *out = &printer->text, body = {0};

    if (explanation->symptom)
        printer_colour(printer, COLOUR_ERROR);
    text_printf(out, "%s:", explanation_verdict(explanation));
    if (explanation->symptom)
        printer_colour(printer, COLOUR_NONE);
    text_add_char(out, ' ');
    text_add_bytes(out, explanation->headline.data, explanation->headline.length);
    text_add_char(out, '\n');
    add_finding(&body, explanation);
    add_site(&body, explanation->verb, site_of(explanation, explanation->site));
    add_inputs(&body, explanation);
    text_add_bytes(&body, explanation->details.data, explanation->details.length);
    text_printf(out, "%s%s", body.length ? "\n" : "", text_string(&body));
    text_add(out, explanation->notes.length || case_of(explanation) ? "\n" : "");
    text_add_bytes(out, explanation->notes.data, explanation->notes.length);
    if (case_of(explanation) && !explanation->noted->item->test.unsupported) {
        text_add(out, "to run it again: flyrec replay ");
        text_add(out, replayed_member(explanation->finding, "source") ? "--sanitize " : "");
        text_add_shown_word(out, folder);
        text_add_char(out, '\n');
    }
    text_free(&body);
}

static void add_input_json(struct text *out, const struct explanation *explanation,
                           const struct noted_input *input)
{
    const struct last_writer *writer = &input->writer;
    struct text command = {0};

    json_open(out, NULL, '{');
    json_string(out, "argument", input->name);
    json_string(out, "declaration", input->declaration);
    json_string(out, "value", input->value);
    if (input->memory != OBJECT_NONE) {
        json_signed(out, "buffer", input->memory);
        json_unsigned(out, "bytes", input->bytes);
    }
    if (writer->kind) {
        add_writer(&command, writer);
        json_open(out, "written_by", '{');
        json_string(out, "command", text_string(&command));
        json_kernel(out, "kernel", writer->kernel);
        if (writer->kernel)
            json_unsigned(out, "launch", writer->number);
        else
            json_string(out, "launch", NULL);
        site_add_json(out, site_of(explanation, writer->site));
        text_add_char(out, '}');
    } else {
        json_string(out, "written_by", NULL);
    }
    text_add_char(out, '}');
    text_free(&command);
}

static void add_call_json(struct text *out, const struct failed_call *call)
{
    struct text status = {0};

    if (!call) {
        json_string(out, "call", NULL);
        return;
    }
    render_status(&status, call->entry->format->api, call->status);
    json_open(out, "call", '{');
    json_string(out, "function", call->entry->format->function);
    json_string(out, "status", text_string(&status));
    json_string(out, "cause", call->cause);
    json_string(out, "build_log", call->log);
    text_add_char(out, '}');
    text_free(&status);
}

static void add_examined_json(struct text *out, const struct explanation *explanation)
{
    const struct fault_search *search = &explanation->search;
    const struct notebook *notebook = &search->run->notebook;

    json_open(out, "examined", '{');
    json_unsigned(out, "launches", notebook->launch_count);
    json_unsigned(out, "kernels", notebook->kernels.count);
    json_unsigned(out, "operators", notebook->flow->operators.calls);
    json_unsigned(out, "replayed", search->guarded.launches);
    json_unsigned(out, "checked", search->checked.launches);
    text_add_char(out, '}');
}

void explanation_add_json(const struct explanation *explanation, const char *page, struct text *out)
{
    static const char *const copied[] = {"source", "callers", "work_item", "operation",
                                         "access", "other",   "checker"};
    const struct noted_launch *noted = explanation->noted;
    struct span notes = text_span(&explanation->notes);

    json_open(out, NULL, '{');
    json_string(out, "verdict", explanation_verdict(explanation));
    json_string(out, "symptom", symptom_names[explanation->symptom]);
    json_chars(out, "summary", explanation->headline.data, explanation->headline.length);
    json_kernel(out, "kernel", explanation->kernel);
    if (explanation->kernel)
        json_unsigned(out, "launch", explanation->number);
    else
        json_string(out, "launch", NULL);
    site_add_json(out, site_of(explanation, explanation->site));
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        json_key(out, copied[i]);
        replayed_add_json(out, replayed_member(explanation->finding, copied[i]));
    }
    json_open(out, "inputs", '[');
    for (size_t i = 0; noted && i < noted->input_count && noted->inputs[i].name; i++)
        add_input_json(out, explanation, &noted->inputs[i]);
    text_add_char(out, ']');
    add_call_json(out, explanation->call);
    json_string(out, "case", case_of(explanation));
    json_string(out, "page", page);
    add_examined_json(out, explanation);
    json_open(out, "notes", '[');
    for (const char *at = notes.data, *end; notes.size && (end = memchr(at, '\n', notes.size));
         notes.size -= (size_t)(end + 1 - at), at = end + 1)
        json_chars(out, NULL, at, (size_t)(end - at));
    text_add(out, "]}\n");
}
