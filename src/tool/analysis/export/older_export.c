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
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* The files of an export that are in one folder. */
struct found_files {
    const struct export_folder *folder;
    const char *root;
    const struct map *staying; /* the ranks whose partitions are left out */
    char **paths;              /* from the root */
    size_t count;
};

/* What follows PREFIX and a number, or NULL. */
static const char *after_number(const char *name, const char *prefix)
{
    size_t digits = starts_with(name, prefix) ? strspn(name + strlen(prefix), "0123456789") : 0;

    return digits ? name + strlen(prefix) + digits : NULL;
}

/* Adds STEM.EXTENSION and STEM.EXTENSION.gz, where they are. A pipe is written to, and stays. */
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
    struct found_files files = {folder, root, staying};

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

/*
 * Moves the files to the same paths under `target`, or deletes them if it is NULL. Emptied folders
 * are removed.
 */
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

static char *roster_path(const struct export_folder *folder, const char *root)
{
    return xasprintf("%s/.flyrec-%s-job", root, folder->extension);
}

/*
 * Moves the files, whose job `roster` describes, to the old folder. Another job's files there are
 * deleted.
 */
static bool keep(const struct found_files *files, const struct roster *roster,
                 const struct file_uses *uses, struct error *error)
{
    char *old = make_old_folder(files->folder->path), *path = roster_path(files->folder, old);
    struct roster there = roster_read(path), same = roster_of_same_job(&there, roster);
    struct found_files oldest =
        same.count ? (struct found_files){0} : find_files(files->folder, old, &(struct map){0});
    struct text text = {0};
    bool is_kept = spares_inputs(files, uses, error) && spares_inputs(&oldest, uses, error) &&
                   move_files(&oldest, NULL, error) && move_files(files, old, error);

    roster_add_text(&text, roster);
    /* Without a roster, the next export clears the old folder. */
    if (is_kept && !(text.length &&
                     write_file(path, string_span(NULL), (struct span){text.data, text.length})))
        unlink(path);
    text_free(&text);
    free_files(&oldest);
    roster_free(&same);
    roster_free(&there);
    free(path);
    free(old);
    return is_kept;
}

/* A file system without locks is no reason to fail. */
static bool lock_roster(struct export_folder *folder, const char *path, struct error *error)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (folder->roster.count ? O_CREAT : 0),
                  PRIVATE_FILE);

    folder->lock = fd + 1;
    return (fd >= 0 ? flock(fd, LOCK_EX) == 0 || errno != EINTR : errno == ENOENT) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
}

/* The roster is rewritten in place, since other exports may be waiting for its lock. */
static bool write_roster(const struct export_folder *folder, const char *path, struct error *error)
{
    struct text text = {0};
    int fd = folder->lock - 1;

    roster_add_text(&text, &folder->roster);

    bool written = fd < 0 ||
                   (text.length ? write_all_at(fd, text.data, text.length, 0) &&
                                      ftruncate(fd, (off_t)text.length) == 0
                                : unlink(path) == 0) ||
                   fail(error, "cannot write %s: %s", path, strerror(errno));

    text_free(&text);
    return written;
}

/* Takes the other ranks of its job into the new export's roster. */
static struct map adopt_ranks(struct export_folder *folder, const struct roster *older)
{
    struct roster same = roster_of_same_job(older, &folder->roster);
    struct map staying = {0};

    for (size_t i = 0; i < same.count; i++) {
        if (map_get(&folder->ranks, same.members[i].rank))
            continue;
        map_set(&staying, same.members[i].rank, folder);
        *APPEND(folder->roster.members, folder->roster.count) = same.members[i];
    }
    roster_free(&same);
    return staying;
}

bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error)
{
    char *path = roster_path(folder, folder->path);
    bool is_clear = lock_roster(folder, path, error);

    if (is_clear) {
        struct roster roster = roster_read(path);
        struct map staying = adopt_ranks(folder, &roster);
        struct found_files older = find_files(folder, folder->path, &staying);

        is_clear = (!older.count || keep(&older, &roster, uses, error)) &&
                   write_roster(folder, path, error);
        free_files(&older);
        map_free(&staying, NULL);
        roster_free(&roster);
    }
    free(path);
    return is_clear;
}

void export_folder_free(struct export_folder *folder)
{
    if (folder->lock)
        close(folder->lock - 1);
    roster_free(&folder->roster);
    map_free(&folder->ranks, NULL);
}
