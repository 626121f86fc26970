// SPDX-License-Identifier: MIT
#include "tool/convert/import/headings.h"

#include "shared/base/list.h"
#include "shared/settings/quantities.h"
#include "tool/convert/import/number_text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define MAX_LISTED_BYTES 600

/* The names of the roles up to ROLE_TEXT are flyrec's own headings. */
static const char *const role_names[ROLES] = {[ROLE_TS] = "ts",
                                              [ROLE_EVENT] = "event",
                                              [ROLE_CPU] = "cpu",
                                              [ROLE_PID] = "pid",
                                              [ROLE_COMM] = "comm",
                                              [ROLE_TID] = "tid",
                                              [ROLE_SYSTEM] = "system",
                                              [ROLE_INSTANCE] = "instance",
                                              [ROLE_LOST] = "lost",
                                              [ROLE_TEXT] = "text",
                                              [ROLE_DURATION] = "duration",
                                              [ROLE_END] = "end",
                                              [ROLE_FLAGS] = "flags",
                                              [ROLE_PREEMPT_COUNT] = "preempt_count"};

/* Many tables have a `flags` that means something else, so these two go by ftrace's names. */
static const char *own_heading(enum role role)
{
    return role == ROLE_FLAGS           ? "common_flags"
           : role == ROLE_PREEMPT_COUNT ? "common_preempt_count"
                                        : role_names[role];
}

#define ROCPROF_TIMES                                            \
    [ROLE_TS] = "Start_Timestamp", [ROLE_END] = "End_Timestamp", \
    [ROLE_CORRELATION] = "Correlation_Id", [ROLE_TID] = "Thread_Id"
#define NSYS_TIMES [ROLE_TS] = "Start", [ROLE_DURATION] = "Duration", [ROLE_EVENT] = "Name"

// clang-format off
const struct layout layouts[] = {
    {.kind = SLICE_RANGE},
    /* nsys stats: cuda_gpu_trace, cuda_kern_exec_trace, cuda_api_trace, nvtx_pushpop_trace */
    {.kind = SLICE_LAUNCH, .sign = ROLE_QUEUE, .headings = {NSYS_TIMES,
        [ROLE_CORRELATION] = "CorrId", [ROLE_QUEUE] = "Strm", [ROLE_DEVICE] = "Device", [ROLE_BYTES] = "Bytes",
        [ROLE_SOURCE] = "SrcMemKd", [ROLE_TARGET] = "DstMemKd",
        [ROLE_GRID] = "GrdX", "GrdY", "GrdZ", [ROLE_BLOCK] = "BlkX", "BlkY", "BlkZ"}},
    {.kind = SLICE_LAUNCH, .sign = ROLE_EVENT, .headings = {
        [ROLE_TS] = "Kernel Start", [ROLE_DURATION] = "Kernel Dur", [ROLE_EVENT] = "Kernel Name",
        [ROLE_CALL] = "API Function", [ROLE_CALL_TS] = "API Start", [ROLE_CALL_DURATION] = "API Dur",
        [ROLE_PID] = "PID", [ROLE_TID] = "TID", [ROLE_DEVICE] = "DevId", [ROLE_GRID] = "GridXYZ", [ROLE_BLOCK] = "BlockXYZ"}},
    {.kind = SLICE_CALL, .sign = ROLE_CORRELATION, .headings = {NSYS_TIMES,
        [ROLE_CORRELATION] = "CorrID", [ROLE_PID] = "Pid", [ROLE_TID] = "Tid", [ROLE_COMM] = "Thread Name", [ROLE_STATUS] = "Result"}},
    {.kind = SLICE_RANGE, .sign = ROLE_TID, .headings = {NSYS_TIMES, [ROLE_END] = "End", [ROLE_PID] = "PID", [ROLE_TID] = "TID"}},
    /* rocprofv3: kernel_trace, memory_copy_trace, and the traces of APIs and markers */
    {.kind = SLICE_LAUNCH, .sign = ROLE_EVENT, .unit = "ns", .counts_work_items = true, .headings = {ROCPROF_TIMES,
        [ROLE_EVENT] = "Kernel_Name", [ROLE_QUEUE] = "Stream_Id|Queue_Id", [ROLE_DEVICE] = "Agent_Id",
        [ROLE_GRID] = "Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z",
        [ROLE_BLOCK] = "Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z"}},
    {.kind = SLICE_TRANSFER, .sign = ROLE_EVENT, .unit = "ns", .headings = {ROCPROF_TIMES,
        [ROLE_EVENT] = "Direction", [ROLE_QUEUE] = "Stream_Id", [ROLE_BYTES] = "Bytes",
        [ROLE_SOURCE] = "Source_Agent_Id", [ROLE_TARGET] = "Destination_Agent_Id"}},
    {.kind = SLICE_CALL, .sign = ROLE_SYSTEM, .unit = "ns", .headings = {ROCPROF_TIMES,
        [ROLE_EVENT] = "Function", [ROLE_SYSTEM] = "Domain", [ROLE_PID] = "Process_Id"}},
};
// clang-format on

bool choose_column(struct column_choices *choices, const char *text, struct error *error)
{
    static const enum role offered[] = {ROLE_TS,    ROLE_EVENT,        ROLE_DURATION, ROLE_END,
                                        ROLE_PID,   ROLE_TID,          ROLE_CPU,      ROLE_COMM,
                                        ROLE_FLAGS, ROLE_PREEMPT_COUNT};
    size_t length = strcspn(text, "=");

    for (size_t i = 0; text[length] && text[length + 1] && i < COUNT_OF(offered); i++) {
        const char *name = role_names[offered[i]];

        if (strlen(name) != length || strncasecmp(text, name, length) != 0)
            continue;
        for (enum role other = 0; other < ROLES; other++)
            if (choices->of[other] &&
                (other == offered[i] || strcasecmp(choices->of[other], text + length + 1) == 0))
                return fail(error, "--column: '%s' clashes with %s=%s", text, role_names[other],
                            choices->of[other]);
        choices->of[offered[i]] = text + length + 1;
        return choices->has_any = true;
    }
    return fail(error,
                "--column: '%s' is not ROLE=HEADING, with one of the roles ts, event, duration, "
                "end, pid, tid, cpu, comm, flags, preempt_count",
                text);
}

/* Finds the unit in "Start (ns)", "ts_us" or "Bytes (MB)", and returns the length of the rest. */
static size_t split_off_unit(const char *name, struct heading *heading)
{
    size_t end = strlen(name), start;
    char word[UNIT_NAME_BYTES], size[UNIT_NAME_BYTES + 1];
    uint64_t bytes;

    end -= end && strchr(")]", name[end - 1]);
    for (start = end; start && !strchr(" _([/", name[start - 1]);)
        start--;
    if (!start || start == end || end - start >= sizeof word)
        return strlen(name);
    *(char *)mempcpy(word, name + start, end - start) = '\0';
    snprintf(size, sizeof size, "1%s", word);
    heading->unit = time_unit_named(word);
    if (!heading->unit && (word[end - start - 1] != 'B' || !parse_fractional_size(size, &bytes)))
        return strlen(name);
    stpcpy(heading->suffix, word);
    while (start && strchr(" _([/", name[start - 1]))
        start--;
    return start;
}

static bool is_named(const char *name, size_t stem, const char *wanted)
{
    return strcasecmp(name, wanted) == 0 ||
           (strlen(wanted) == stem && strncasecmp(name, wanted, stem) == 0);
}

/* A spreadsheet may have "Common Flags" for common_flags. */
static bool is_spelled(const char *name, const char *wanted)
{
    for (; *name && (strchr(" -", *name) ? '_' : tolower((unsigned char)*name)) == *wanted; name++)
        wanted++;
    return !*name && !*wanted;
}

static enum role own_role(const struct column_choices *choices, const char *name, size_t stem,
                          struct heading *heading)
{
    for (enum role role = 0; role < ROLES; role++)
        if (choices->of[role] && is_named(name, stem, choices->of[role]))
            return role;
    for (enum role role = 0; role <= ROLE_TEXT; role++)
        if (!choices->of[role] &&
            (is_spelled(name, own_heading(role)) ||
             (role == ROLE_TS && heading->unit && is_named(name, stem, own_heading(role)))))
            return role;
    return ROLES;
}

struct heading heading_in(const struct layout *layout, const struct column_choices *choices,
                          const char *name)
{
    struct heading heading = {.role = ROLES};
    size_t stem = split_off_unit(name, &heading);

    if (layout == layouts) {
        heading.role = own_role(choices, name, stem, &heading);
        /* "ts" itself wins over "ts_us", which is then a field. */
        heading.rank =
            heading.role < ROLES &&
            strcasecmp(name, choices->of[heading.role] ?: own_heading(heading.role)) != 0;
    }
    for (enum role role = 0; role < ROLES; role++) {
        unsigned rank = 0;

        for (struct list list = {.rest = layout->headings[role]}; list_next(&list, "|"); rank++) {
            if (is_named(name, stem, list.item)) {
                heading.role = role;
                heading.rank = rank;
            }
        }
    }
    if (role_is_context(heading.role) && layout_has_slices(layout, choices))
        heading.role = ROLES;
    if (!role_is_time(heading.role))
        heading.unit = 0;
    if (!heading.unit && heading.role != ROLE_BYTES)
        stpcpy(heading.suffix, role_is_time(heading.role) && layout->unit ? layout->unit : "");
    return heading;
}

/* A bit for each role. */
static uint64_t roles_among(const struct layout *layout, const struct column_choices *choices,
                            char *const *names, size_t count)
{
    uint64_t roles = 0;

    for (size_t i = 0; i < count; i++)
        roles |= 1ull << heading_in(layout, choices, names[i]).role;
    return roles;
}

/* The first role that flyrec's own layout needs, and that the headings lack; or ROLES. */
static enum role missing_role(const struct column_choices *choices, char *const *names,
                              size_t count)
{
    uint64_t roles = roles_among(layouts, choices, names, count);

    for (int pass = 0; pass < 2; pass++)
        for (enum role role = 0; role < ROLES; role++)
            if ((pass ? role <= ROLE_EVENT : choices->of[role] != NULL) && !(roles >> role & 1))
                return role;
    return ROLES;
}

static bool fits(const struct layout *layout, const struct column_choices *choices,
                 char *const *names, size_t count)
{
    uint64_t roles = roles_among(layout, choices, names, count);
    uint64_t needed = 1ull << ROLE_TS | 1ull << ROLE_EVENT | 1ull << layout->sign;

    if ((roles & needed) != needed || !(roles & (1ull << ROLE_DURATION | 1ull << ROLE_END)))
        return false;
    for (enum role role = 0; role < ROLES; role++)
        if (choices->of[role] &&
            (heading_in(layout, choices, choices->of[role]).role != role || !(roles >> role & 1)))
            return false;
    /* A table of counters has several rows for each kernel. */
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], "Counter_Name") == 0)
            return false;
    return true;
}

const struct layout *layout_headed(const struct column_choices *choices, char *const *names,
                                   size_t count)
{
    bool is_own = missing_role(choices, names, count) == ROLES;

    for (size_t i = 1; (!is_own || choices->has_any) && i < COUNT_OF(layouts); i++)
        if (fits(&layouts[i], choices, names, count))
            return &layouts[i];
    return is_own ? layouts : NULL;
}

bool fail_for_headings(const struct row_store *rows, uint64_t line, char *const *names,
                       size_t count, struct error *error)
{
    enum role role = missing_role(rows->choices, names, count);
    const char *chosen = rows->choices->of[role];
    struct text list = {0};

    for (size_t i = 0; i < count && list.length < MAX_LISTED_BYTES; i++) {
        text_printf(&list, "%s'%.60s'", i ? ", " : "", names[i]);
        text_add(&list, list.length >= MAX_LISTED_BYTES && i + 1 < count ? " and more" : "");
    }
    if (chosen)
        remark_at(rows, line, error,
                  "--column %s: no column is headed '%.100s'; the headings are %s",
                  role_names[role], chosen, text_string(&list));
    else
        remark_at(rows, line, error,
                  "no column is headed %s; ts and event are needed, and --column %s=HEADING names "
                  "one of %s",
                  role_names[role], role_names[role], text_string(&list));
    text_free(&list);
    return false;
}

bool layout_has_slices(const struct layout *layout, const struct column_choices *choices)
{
    return layout != layouts || choices->of[ROLE_DURATION] || choices->of[ROLE_END];
}

void begin_row_in(struct row_store *rows, const struct layout *layout, uint64_t line)
{
    rows_begin(rows, line);
    if (rows->has_slices)
        rows_add(rows, ROLE_LAYOUT, FORM_STRING,
                 (struct span){&(char){(char)('0' + (layout - layouts))}, 1});
}

void add_role_cell(struct row_store *rows, const struct heading *heading, enum form form,
                   struct span text)
{
    const char *digits = text.data;
    char joined[NUMBER_TEXT_BYTES];

    if (rows->has_slices && text.size && text.size < sizeof joined - UNIT_NAME_BYTES &&
        isdigit((unsigned char)digits[text.size - 1]) && !memchr(digits, ':', text.size))
        text = (struct span){
            joined, (size_t)(stpcpy(mempcpy(joined, digits, text.size), heading->suffix) - joined)};
    rows_add(rows, heading->role, form, text);
}
