// SPDX-License-Identifier: MIT
#include "tool/analysis/job_traces.h"

#include "tool/analysis/membership.h"
#include "tracedat/file.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_NAMED 3 /* the most paths that a remark lists */

enum trace_kind {
    UNREADABLE,
    OF_NO_RANK,
    OF_A_RANK,
};

struct job_trace {
    enum trace_kind kind;
    struct member member;
    bool is_other; /* it is a rank of an earlier job */
};

static enum trace_kind read_member(struct member *member, const char *path)
{
    struct stat status;
    struct dat_file file;
    struct error ignored;

    /* A pipe can be opened only once. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return UNREADABLE;

    enum trace_kind kind = !file_open(&file, path, &ignored)                       ? UNREADABLE
                           : member_from_metadata(member, &file.metadata, &status) ? OF_A_RANK
                                                                                   : OF_NO_RANK;

    file_close(&file);
    return kind;
}

/* Reads PATH.old. A rank without a job size was set by hand, and may have been run again alone. */
static bool read_replaced(struct member *member, const char *path)
{
    char *old = xasprintf("%s.old", path);
    bool counts = read_member(member, old) == OF_A_RANK && (member->size || !member->knows_job);

    member->is_replaced = true;
    free(old);
    return counts;
}

static void mark_other_ranks(struct job_trace *candidates, char *const *paths, size_t count)
{
    struct member *members = xzalloc(2 * count * sizeof *members);
    size_t all = 0;
    bool has_two_ranks = false;

    for (size_t i = 0; i < count; i++) {
        if (candidates[i].kind == OF_A_RANK) {
            members[all] = candidates[i].member;
            has_two_ranks |= members[all++].rank != members->rank;
        }
    }
    /* Traces that all have the same rank are repeated runs, and are not mistaken for a job. */
    if (has_two_ranks) {
        for (size_t i = 0; i < count; i++)
            all += candidates[i].kind == OF_A_RANK && read_replaced(&members[all], paths[i]);

        size_t latest = members_group(members, all);

        for (size_t i = 0, k = 0; i < count; i++)
            candidates[i].is_other = candidates[i].kind == OF_A_RANK && members[k++].job != latest;
    }
    free(members);
}

/* Returns the index of the job's rank that started first, or `count` if there is none. */
static size_t first_of_job(const struct job_trace *candidates, size_t count)
{
    size_t first = count;

    for (size_t i = 0; i < count; i++)
        if (candidates[i].kind == OF_A_RANK && !candidates[i].is_other &&
            (first == count || member_start_by_file(&candidates[i].member) <
                                   member_start_by_file(&candidates[first].member)))
            first = i;
    return first;
}

static void describe(struct error *remark, char *const *others, size_t count, const char *example)
{
    struct text names = {0};

    for (size_t i = 0; i < min_u64(count, MAX_NAMED); i++)
        text_printf(&names, "%s%.150s", !i ? "" : i + 1 < count ? ", " : " and ", others[i]);
    if (count > MAX_NAMED)
        text_printf(&names, " and %zu more", count - MAX_NAMED);
    error_set(remark, "%s %s not of the same job as %.150s", text_string(&names),
              count == 1 ? "is" : "are", example);
    text_free(&names);
}

size_t gather_latest_job(char **paths, size_t count, bool were_found, struct error *remark)
{
    struct job_trace *candidates = xzalloc(count * sizeof *candidates);
    char **others = xzalloc(count * sizeof *others);
    size_t kept = 0, other_count = 0;

    for (size_t i = 0; count > 1 && i < count; i++)
        candidates[i].kind = read_member(&candidates[i].member, paths[i]);
    mark_other_ranks(candidates, paths, count);

    size_t first = first_of_job(candidates, count);
    const char *example = first < count ? paths[first] : NULL;
    uint64_t start = example && were_found ? member_start_by_file(&candidates[first].member) : 0;

    for (size_t i = 0; i < count; i++) {
        if (candidates[i].is_other ||
            (candidates[i].kind == OF_NO_RANK && candidates[i].member.written < start))
            others[other_count++] = paths[i];
        else
            paths[kept++] = paths[i];
    }
    memcpy(paths + kept, others, other_count * sizeof *others);
    if (example && other_count)
        describe(remark, others, other_count, example);
    free(others);
    free(candidates);
    return kept;
}

bool check_one_job(char *const *paths, size_t count, const char *advice, struct error *error)
{
    char **copy = memcpy(xzalloc(count * sizeof *copy), paths, count * sizeof *copy);
    struct error remark;
    bool is_one = gather_latest_job(copy, count, false, &remark) == count;

    free(copy);
    return is_one || fail(error, "%.700s; %s", remark.message, advice);
}

size_t job_find_traces(const struct invocation *invocation, glob_t *found)
{
    struct error remark;

    if (invocation->operand_count || access(DEFAULT_TRACE, F_OK) == 0 ||
        glob(JOB_TRACES, 0, NULL, found) != 0)
        return 0;

    size_t count = gather_latest_job(found->gl_pathv, found->gl_pathc, true, &remark);

    if (count < found->gl_pathc)
        say("%s; " ONLY_THE_LATEST_JOB, remark.message);
    return count;
}
