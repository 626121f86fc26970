// SPDX-License-Identifier: MIT
#include "tool/analysis/export/older_export.h"

#include "shared/base/affix.h"
#include "tool/analysis/export/tables.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_RANK_LIST_BYTES (256u << 20)

/* A line of the hidden file has `knows_job`, then these numbers. They are stored: never reorder. */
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

void export_folder_add_trace(struct export_folder *folder, const struct trace *trace,
                             const struct origins *origins)
{
    struct stat status = {0};
    struct member member;

    fstat(trace->file.fd, &status);
    if (origins->count > 1 || !member_from_metadata(&member, &trace->metadata, &status))
        member = (struct member){
            .id = hash_bytes(HASH_START, trace->metadata.entries.data,
                             trace->metadata.entries.length),
            .knows_job = true,
        };
    for (size_t i = 0; i < origins->count; i++) {
        member.rank = origins->all[i].rank;
        if (origins->all[i].is_wanted && origins->all[i].has_rank)
            *APPEND(folder->job_ranks.members, folder->job_ranks.count) = member;
    }
}

/* The ranks in `older` that are of the same job as any rank in `newer`. */
static struct rank_list rank_list_of_same_job(const struct rank_list *older,
                                              const struct rank_list *newer)
{
    struct rank_list all = {.count = older->count + newer->count}, same = {0};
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
    free(all.members);
    return same;
}

static void rank_list_add_text(struct text *out, const struct rank_list *job_ranks)
{
    for (size_t i = 0; i < job_ranks->count; i++) {
        text_add_unsigned(out, job_ranks->members[i].knows_job);
        for (size_t k = 0; k < COUNT_OF(columns); k++)
            text_printf(out, " %" PRIu64, *column(&job_ranks->members[i], k));
        text_add_char(out, '\n');
    }
}

/* Reading stops at a malformed line. A missing file gives an empty list. */
static struct rank_list rank_list_read(const char *path)
{
    struct rank_list job_ranks = {0};
    struct text text = {0};

    read_file(path, MAX_RANK_LIST_BYTES, &text);
    for (char *at = (char *)text_string(&text); *at == '0' || *at == '1';) {
        struct member member = {.knows_job = *at++ == '1'};
        size_t count = 0;

        while (count < COUNT_OF(columns) && *at == ' ')
            *column(&member, count++) = strtoull(at, &at, 10);
        if (count < COUNT_OF(columns) || *at++ != '\n')
            break;
        *APPEND(job_ranks.members, job_ranks.count) = member;
    }
    text_free(&text);
    return job_ranks;
}

/* The files of an export that are in one folder. */
struct found_files {
    const struct export_folder *folder;
    const char *root;
    const struct map *staying; /* the ranks whose partitions are not listed */
    char **paths;              /* relative to `root` */
    size_t count;
};

/* What follows PREFIX and a number, or NULL. */
static const char *after_number(const char *name, const char *prefix)
{
    size_t digits = starts_with(name, prefix) ? strspn(name + strlen(prefix), "0123456789") : 0;

    return digits ? name + strlen(prefix) + digits : NULL;
}

/* Adds STEM.EXTENSION and STEM.EXTENSION.gz if they exist, but not a pipe, which is reused. */
static void add_files(struct found_files *files, const char *stem)
{
    for (int gzip = 0; gzip < 2; gzip++) {
        char *name = xasprintf("%s.%s%s", stem, files->folder->extension, gzip ? ".gz" : "");
        char *path = xasprintf("%s/%s", files->root, name);
        struct stat status;

        if (lstat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
            *APPEND(files->paths, files->count) = name;
        else
            free(name);
        free(path);
    }
}

static char **list_within(const struct found_files *files, const char *relative)
{
    char *path = xasprintf("%s/%s", files->root, relative), **names = list_folder(path);

    free(path);
    return names;
}

static void add_parts(struct found_files *files, const char *partition)
{
    char **names = list_within(files, partition), *last = NULL;

    for (char **name = names; *name; name++) {
        const char *rest = after_number(*name, PART_PREFIX);
        char *stem = rest ? xasprintf("%s/%.*s", partition, (int)(rest - *name), *name) : NULL;

        if (stem && !(last && strcmp(last, stem) == 0))
            add_files(files, stem);
        free(last);
        last = stem;
    }
    free(last);
    free_names(names);
}

static void add_partitions(struct found_files *files, const char *table)
{
    char **names = list_within(files, table);

    for (char **name = names; *name; name++) {
        const char *rest = after_number(*name, PARTITION_PREFIX);

        if (!rest || *rest ||
            map_get(files->staying, strtoull(*name + strlen(PARTITION_PREFIX), NULL, 10)))
            continue;

        char *partition = xasprintf("%s/%s", table, *name);

        add_parts(files, partition);
        free(partition);
    }
    free_names(names);
}

static struct found_files find_files(const struct export_folder *folder, const char *root,
                                     const struct map *staying)
{
    struct found_files files = {.folder = folder, .root = root, .staying = staying};

    if (!folder->has_tables)
        add_partitions(&files, ".");
    for (size_t i = 0; folder->has_tables && i < TABLE_COUNT; i++) {
        add_files(&files, tables[i].name);
        add_partitions(&files, tables[i].name);
    }
    return files;
}

static void free_files(struct found_files *files)
{
    while (files->count)
        free(files->paths[--files->count]);
    free(files->paths);
}

static bool spares_inputs(const struct found_files *files, const struct file_uses *uses,
                          struct error *error)
{
    bool spares = true;

    for (size_t i = 0; spares && i < files->count; i++) {
        char *path = xasprintf("%s/%s", files->root, files->paths[i]);

        spares = !file_uses_role(uses, path) ||
                 fail(error, "%s is an input, and would be replaced; name another output", path);
        free(path);
    }
    return spares;
}

/* Moves the files under `target`, or deletes them if that is NULL. Removes emptied folders. */
static bool move_files(const struct found_files *files, const char *target, struct error *error)
{
    bool moved = true;

    for (size_t i = 0; moved && i < files->count; i++) {
        char *from = xasprintf("%s/%s", files->root, files->paths[i]);
        char *to = target ? xasprintf("%s/%s", target, files->paths[i]) : NULL;
        char *parent = to ? path_folder(to) : NULL;

        moved = (to ? make_folder(parent) && rename(from, to) == 0 : unlink(from) == 0) ||
                fail(error, "cannot set the older %s aside: %s", from, strerror(errno));
        for (char *slash; (slash = strrchr(from, '/')) > from + strlen(files->root);) {
            *slash = '\0';
            rmdir(from);
        }
        free(parent);
        free(to);
        free(from);
    }
    return moved;
}

/* FOLDER.old; or FOLDER/.old for ".", and where files cannot be moved out of the folder. */
static char *make_old_folder(const char *path)
{
    char *whole = path_resolve(path), *old = xasprintf("%s" OLD_SUFFIX, whole);
    char *parent = path_folder(whole);
    struct stat own, above;
    bool is_beside = strcmp(path, ".") != 0 && strcmp(path, "./") != 0 && stat(whole, &own) == 0 &&
                     stat(parent, &above) == 0 && own.st_dev == above.st_dev && !is_link(old) &&
                     make_folder(old) && access(old, W_OK) == 0;

    if (!is_beside) {
        free(old);
        old = xasprintf("%s/" OLD_SUFFIX, whole);
        make_folder(old);
    }
    free(parent);
    free(whole);
    return old;
}

static char *rank_list_path(const struct export_folder *folder, const char *root)
{
    return xasprintf("%s/.flyrec-%s-job", root, folder->extension);
}

/* Moves the files of `job_ranks` to the old folder, after deleting any other job from there. */
static bool keep(const struct found_files *files, const struct rank_list *job_ranks,
                 const struct file_uses *uses, struct error *error)
{
    char *old = make_old_folder(files->folder->path), *path = rank_list_path(files->folder, old);
    struct rank_list there = rank_list_read(path), same = rank_list_of_same_job(&there, job_ranks);
    struct found_files oldest =
        same.count ? (struct found_files){0} : find_files(files->folder, old, &(struct map){0});
    struct text text = {0};
    bool is_kept = spares_inputs(files, uses, error) && spares_inputs(&oldest, uses, error) &&
                   move_files(&oldest, NULL, error) && move_files(files, old, error);

    rank_list_add_text(&text, job_ranks);
    /* Without a list of ranks, the next export clears the old folder. */
    if (is_kept && !(text.length &&
                     write_file(path, string_span(NULL), (struct span){text.data, text.length})))
        unlink(path);
    text_free(&text);
    free_files(&oldest);
    free(same.members);
    free(there.members);
    free(path);
    free(old);
    return is_kept;
}

/* A file system without locks is no reason to fail. */
static bool lock_rank_list(struct export_folder *folder, const char *path, struct error *error)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (folder->job_ranks.count ? O_CREAT : 0),
                  PRIVATE_FILE);

    folder->lock = fd + 1;
    return (fd >= 0 ? flock(fd, LOCK_EX) == 0 || errno != EINTR : errno == ENOENT) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
}

/* The list is rewritten in place, since other exports may be waiting for its lock. */
static bool write_rank_list(const struct export_folder *folder, const char *path,
                            struct error *error)
{
    struct text text = {0};
    int fd = folder->lock - 1;

    rank_list_add_text(&text, &folder->job_ranks);

    bool written = fd < 0 ||
                   (text.length ? write_all_at(fd, text.data, text.length, 0) &&
                                      ftruncate(fd, (off_t)text.length) == 0
                                : unlink(path) == 0) ||
                   fail(error, "cannot write %s: %s", path, strerror(errno));

    text_free(&text);
    return written;
}

/* Adds the same job's other ranks to the new export's list, and returns their numbers. */
static struct map adopt_ranks(struct export_folder *folder, const struct rank_list *older)
{
    struct rank_list same = rank_list_of_same_job(older, &folder->job_ranks);
    struct map staying = {0};

    for (size_t i = 0; i < same.count; i++) {
        if (map_get(&folder->ranks, same.members[i].rank))
            continue;
        map_set(&staying, same.members[i].rank, folder);
        *APPEND(folder->job_ranks.members, folder->job_ranks.count) = same.members[i];
    }
    free(same.members);
    return staying;
}

bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error)
{
    char *path = rank_list_path(folder, folder->path);
    bool is_clear = lock_rank_list(folder, path, error);

    if (is_clear) {
        struct rank_list job_ranks = rank_list_read(path);
        struct map staying = adopt_ranks(folder, &job_ranks);
        struct found_files older = find_files(folder, folder->path, &staying);

        is_clear = (!older.count || keep(&older, &job_ranks, uses, error)) &&
                   write_rank_list(folder, path, error);
        free_files(&older);
        map_free(&staying, NULL);
        free(job_ranks.members);
    }
    free(path);
    return is_clear;
}

void export_folder_free(struct export_folder *folder)
{
    if (folder->lock)
        close(folder->lock - 1);
    free(folder->job_ranks.members);
    map_free(&folder->ranks, NULL);
}
