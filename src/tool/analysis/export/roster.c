// SPDX-License-Identifier: MIT
#include "tool/analysis/export/roster.h"

#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_BYTES (256u << 20)

/* The numbers of a line, after `knows_job`. They are stored: never reorder. */
static const size_t columns[] = {
    offsetof(struct member, rank),    offsetof(struct member, size),
    offsetof(struct member, id),      offsetof(struct member, port),
    offsetof(struct member, context), offsetof(struct member, host),
    offsetof(struct member, command), offsetof(struct member, start),
    offsetof(struct member, end),     offsetof(struct member, written),
};

static uint64_t *column(const struct member *member, size_t index)
{
    return (uint64_t *)((const char *)member + columns[index]);
}

void roster_add_trace(struct roster *roster, const struct trace *trace,
                      const struct origins *origins)
{
    struct stat status = {0};
    struct member member;

    fstat(trace->file.fd, &status);

    uint64_t written =
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;

    if (origins->count > 1 || !member_from_metadata(&member, &trace->metadata, written))
        member = (struct member){
            .id = hash_bytes(HASH_START, trace->metadata.entries.data,
                             trace->metadata.entries.length),
            .knows_job = true,
        };
    for (size_t i = 0; i < origins->count; i++) {
        member.rank = origins->all[i].rank;
        if (origins->all[i].is_wanted && origins->all[i].has_rank)
            *APPEND(roster->members, roster->count) = member;
    }
}

struct roster roster_of_same_job(const struct roster *older, const struct roster *newer)
{
    struct roster all = {NULL, older->count + newer->count}, same = {0};
    struct map jobs = {0};

    if (!older->count || !newer->count)
        return same;
    all.members = xzalloc(all.count * sizeof *all.members);
    memcpy(all.members, older->members, older->count * sizeof *all.members);
    memcpy(all.members + older->count, newer->members, newer->count * sizeof *all.members);
    members_group(all.members, all.count);
    for (size_t i = older->count; i < all.count; i++)
        map_set(&jobs, all.members[i].job, &all);
    for (size_t i = 0; i < older->count; i++)
        if (map_get(&jobs, all.members[i].job))
            *APPEND(same.members, same.count) = older->members[i];
    map_free(&jobs, NULL);
    roster_free(&all);
    return same;
}

void roster_add_text(struct text *out, const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        text_add_unsigned(out, roster->members[i].knows_job);
        for (size_t k = 0; k < COUNT_OF(columns); k++)
            text_printf(out, " %" PRIu64, *column(&roster->members[i], k));
        text_add_char(out, '\n');
    }
}

struct roster roster_read(const char *path)
{
    struct roster roster = {0};
    struct text text = {0};

    read_file(path, MAX_BYTES, &text);
    for (char *at = (char *)text_string(&text); *at == '0' || *at == '1';) {
        struct member member = {.knows_job = *at++ == '1'};
        size_t count = 0;

        while (count < COUNT_OF(columns) && *at == ' ')
            *column(&member, count++) = strtoull(at, &at, 10);
        if (count < COUNT_OF(columns) || *at++ != '\n')
            break;
        *APPEND(roster.members, roster.count) = member;
    }
    text_free(&text);
    return roster;
}

void roster_free(struct roster *roster)
{
    free(roster->members);
}
