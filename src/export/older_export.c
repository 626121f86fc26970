// SPDX-License-Identifier: MIT
#include "export/older_export.h"

#include "base/affix.h"
#include "export/tables.h"
#include "tracedat/reader.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define MAX_JOB_BYTES (1u << 20)

/* The files of an export that are in one folder. */
struct members {
    const struct export_folder *folder;
    const char *root;
    bool only_own_ranks;
    char **paths; /* from the root */
    size_t count;
};

void export_folder_add_trace(struct export_folder *folder, const struct trace *trace)
{
    const char *job = facts_find(&trace->facts, "job", NULL);

    if (!folder->job.length && facts_find(&trace->facts, "rank", NULL))
        text_printf(&folder->job, "%s\n", job ? job : "");
}

static bool is_same_job(const struct text *a, const struct text *b)
{
    return a->length && a->length == b->length && memcmp(a->data, b->data, a->length) == 0;
}

/* What follows PREFIX and a number, or NULL. */
static const char *after_number(const char *name, const char *prefix)
{
    size_t digits = starts_with(name, prefix) ? strspn(name + strlen(prefix), "0123456789") : 0;

    return digits ? name + strlen(prefix) + digits : NULL;
}

/* Adds STEM.EXTENSION and STEM.EXTENSION.gz, where they are. A pipe is written to, and stays. */
static void add_files(struct members *members, const char *stem)
{
    for (int gzip = 0; gzip < 2; gzip++) {
        char *name = xasprintf("%s.%s%s", stem, members->folder->extension, gzip ? ".gz" : "");
        char *path = xasprintf("%s/%s", members->root, name);
        struct stat status;

        if (lstat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
            *APPEND(members->paths, members->count) = name;
        else
            free(name);
        free(path);
    }
}

static char **list_within(const struct members *members, const char *relative)
{
    char *path = xasprintf("%s/%s", members->root, relative), **names = list_folder(path);

    free(path);
    return names;
}

static void add_parts(struct members *members, const char *partition)
{
    char **names = list_within(members, partition), *last = NULL;

    for (char **name = names; *name; name++) {
        const char *rest = after_number(*name, PART_PREFIX);
        char *stem = rest ? xasprintf("%s/%.*s", partition, (int)(rest - *name), *name) : NULL;

        if (stem && !(last && strcmp(last, stem) == 0))
            add_files(members, stem);
        free(last);
        last = stem;
    }
    free(last);
    free_names(names);
}

static void add_partitions(struct members *members, const char *table)
{
    char **names = list_within(members, table);

    for (char **name = names; *name; name++) {
        const char *rest = after_number(*name, PARTITION_PREFIX);

        if (!rest || *rest ||
            (members->only_own_ranks &&
             !map_get(&members->folder->ranks,
                      strtoull(*name + strlen(PARTITION_PREFIX), NULL, 10))))
            continue;

        char *partition = xasprintf("%s/%s", table, *name);

        add_parts(members, partition);
        free(partition);
    }
    free_names(names);
}

static struct members find_members(const struct export_folder *folder, const char *root,
                                   bool only_own_ranks)
{
    struct members members = {folder, root, only_own_ranks};

    if (!folder->has_tables)
        add_partitions(&members, ".");
    for (size_t i = 0; folder->has_tables && i < TABLE_COUNT; i++) {
        add_files(&members, tables[i].name);
        add_partitions(&members, tables[i].name);
    }
    return members;
}

static void free_members(struct members *members)
{
    while (members->count)
        free(members->paths[--members->count]);
    free(members->paths);
}

static bool spares_inputs(const struct members *members, const struct file_uses *uses,
                          struct error *error)
{
    bool spares = true;

    for (size_t i = 0; spares && i < members->count; i++) {
        char *path = xasprintf("%s/%s", members->root, members->paths[i]);

        spares = !file_uses_role(uses, path) ||
                 fail(error, "%s is an input, and would be replaced; name another output", path);
        free(path);
    }
    return spares;
}

/* To the same place under `target`; or if that is NULL, away. Folders that become empty go too. */
static bool move_members(const struct members *members, const char *target, struct error *error)
{
    bool moved = true;

    for (size_t i = 0; moved && i < members->count; i++) {
        char *from = xasprintf("%s/%s", members->root, members->paths[i]);
        char *to = target ? xasprintf("%s/%s", target, members->paths[i]) : NULL;
        char *parent = to ? path_folder(to) : NULL;

        moved = (to ? make_folder(parent) && rename(from, to) == 0 : unlink(from) == 0) ||
                fail(error, "cannot set the older %s aside: %s", from, strerror(errno));
        for (char *slash; (slash = strrchr(from, '/')) > from + strlen(members->root);) {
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

static char *job_path(const struct export_folder *folder, const char *root)
{
    return xasprintf("%s/.flyrec-%s-job", root, folder->extension);
}

/* The old folder holds one job too: `job`, which is that of the members. */
static bool keep(const struct members *members, const struct text *job,
                 const struct file_uses *uses, struct error *error)
{
    char *old = make_old_folder(members->folder->path), *path = job_path(members->folder, old);
    struct members oldest = {.root = old};
    struct text job_of_old = {0};

    if (!read_file(path, MAX_JOB_BYTES, &job_of_old) || !is_same_job(job, &job_of_old))
        oldest = find_members(members->folder, old, false);

    bool is_kept = spares_inputs(members, uses, error) && spares_inputs(&oldest, uses, error) &&
                   move_members(&oldest, NULL, error) && move_members(members, old, error);

    /* Without that file, the next export clears the old folder. */
    if (is_kept && !(job->length &&
                     write_file(path, string_span(NULL), (struct span){job->data, job->length})))
        unlink(path);
    free_members(&oldest);
    text_free(&job_of_old);
    free(path);
    free(old);
    return is_kept;
}

/* A file system without locks is no reason to fail. */
static bool lock_job(struct export_folder *folder, const char *path, struct error *error)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (folder->job.length ? O_CREAT : 0),
                  PRIVATE_FILE);

    folder->lock = fd + 1;
    return (fd >= 0 ? flock(fd, LOCK_EX) == 0 || errno != EINTR : errno == ENOENT) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
}

static bool write_job(const struct export_folder *folder, const char *path, struct error *error)
{
    const struct text *job = &folder->job;
    int fd = folder->lock - 1;

    return fd < 0 ||
           (job->length ? write_all_at(fd, job->data, job->length, 0) &&
                              ftruncate(fd, (off_t)job->length) == 0
                        : unlink(path) == 0) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error)
{
    char *path = job_path(folder, folder->path);
    bool is_clear = lock_job(folder, path, error);
    struct text job = {0};

    if (is_clear) {
        read_file(path, MAX_JOB_BYTES, &job);

        struct members older = find_members(folder, folder->path, is_same_job(&folder->job, &job));

        is_clear =
            (!older.count || keep(&older, &job, uses, error)) && write_job(folder, path, error);
        free_members(&older);
    }
    text_free(&job);
    free(path);
    return is_clear;
}

void export_folder_free(struct export_folder *folder)
{
    if (folder->lock)
        close(folder->lock - 1);
    text_free(&folder->job);
    map_free(&folder->ranks, NULL);
}
