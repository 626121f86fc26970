// SPDX-License-Identifier: MIT
#include "export/staging.h"

#include "collect/output.h"
#include "util/alloc.h"
#include "util/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct partition {
    char *folder;
    const char *extension;
    size_t parts;
};

static uint64_t identity(const struct stat *status)
{
    return hash_number(hash_number(HASH_START, status->st_dev), status->st_ino);
}

bool staging_protect(struct staging *staging, const char *input)
{
    struct stat status;
    size_t before = staging->inputs.count;

    if (stat(input, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    map_set(&staging->inputs, identity(&status), staging);
    return staging->inputs.count > before;
}

static bool is_input(const struct staging *staging, const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && map_get(&staging->inputs, identity(&status));
}

static bool refuse_input(const struct staging *staging, const char *path, struct error *error)
{
    return !is_input(staging, path) ||
           fail(error, "%s is an input, which is never overwritten; name another output", path);
}

/* Spark passes over names that begin with a dot. The time keeps hosts with one pid apart. */
static char *create_draft(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *draft = xasprintf("%.*s.flyrec-%d-%" PRIx64 ".new", (int)(name - path), path, getpid(),
                            hash_string(clock_ns(CLOCK_REALTIME), name));
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    if (fd >= 0 && close(fd) == 0)
        return draft;
    free(draft);
    return NULL;
}

static const char *add(struct staging *staging, const char *given, struct error *error)
{
    struct stat status;
    bool exists = stat(given, &status) == 0;

    if (!refuse_input(staging, given, error))
        return NULL;
    if (exists && S_ISDIR(status.st_mode)) {
        error_set(error, "cannot write %s: %s", given, strerror(EISDIR));
        return NULL;
    }

    bool is_device = exists && !S_ISREG(status.st_mode);
    char *path = is_device ? xstrdup(given) : output_absolute_path(given);
    char *draft = exists && access(path, W_OK) != 0 ? NULL : is_device ? path : create_draft(path);

    if (draft) {
        *APPEND(staging->files, staging->count) = (struct staged_file){path, draft};
    } else {
        error_set(error, "cannot write %s: %s", given, strerror(errno));
        free(path);
    }
    return draft;
}

const char *staging_add_file(struct staging *staging, const char *path, struct error *error)
{
    char *resolved = output_absolute_path(path), *old = xasprintf("%s.old", resolved);
    bool is_free = access(path, F_OK) != 0 || refuse_input(staging, old, error);

    free(resolved);
    free(old);
    staging->keeps_old = true;
    return is_free ? add(staging, path, error) : NULL;
}

/* Like make_folder(), but it notes what it makes. Other ranks may be making the same. */
static bool make_folders(struct staging *staging, const char *folder, struct error *error)
{
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');

        char *path = xasprintf("%.*s", (int)(end - folder), folder);

        if (mkdir(path, 0777) == 0) {
            *APPEND(staging->made_folders, staging->made_count) = path;
            continue;
        }

        int problem = errno == EEXIST ? ENOTDIR : errno;
        bool is_there = is_folder(path);

        if (!is_there)
            error_set(error, "cannot make the folder %s: %s", path, strerror(problem));
        free(path);
        if (!is_there)
            return false;
    }
    return true;
}

static char *member_path(const char *folder, const char *name, const char *extension, bool gzip)
{
    return xasprintf("%s/%s.%s%s", folder, name, extension, gzip ? ".gz" : "");
}

const char *staging_add_member(struct staging *staging, const char *folder, const char *name,
                               const char *extension, struct error *error)
{
    char *path = member_path(folder, name, extension, staging->gzip);
    const char *draft = make_folders(staging, folder, error) ? add(staging, path, error) : NULL;

    free(path);
    return draft;
}

struct part_name {
    char text[32];
};

static struct part_name part_name(size_t index)
{
    struct part_name name;

    snprintf(name.text, sizeof name.text, "part-%zu", index);
    return name;
}

const char *staging_add_part(struct staging *staging, const char *folder, uint64_t rank,
                             const char *extension, struct error *error)
{
    uint64_t key = hash_number(hash_string(HASH_START, folder), rank);
    struct partition *partition = map_get(&staging->partitions, key);

    if (!partition) {
        map_set(&staging->partitions, key, partition = xzalloc(sizeof *partition));
        partition->folder = xasprintf("%s/rank=%" PRIu64, folder, rank);
        partition->extension = extension;
    }
    return staging_add_member(staging, partition->folder, part_name(partition->parts++).text,
                              extension, error);
}

uint64_t staging_bytes(const struct staging *staging)
{
    uint64_t bytes = 0;
    struct stat status;

    for (size_t i = 0; i < staging->count; i++)
        if (stat(staging->files[i].draft, &status) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

static bool remove_part(const struct staging *staging, const struct partition *partition,
                        size_t index, bool gzip)
{
    char *path = member_path(partition->folder, part_name(index).text, partition->extension, gzip);
    bool removed = !is_input(staging, path) && unlink(path) == 0;

    free(path);
    return removed;
}

/* Their rows would be counted twice. */
static void remove_older_parts(const struct staging *staging, const struct partition *partition)
{
    for (size_t index = 0;; index++) {
        bool is_new = index < partition->parts;
        bool had_other = remove_part(staging, partition, index, !staging->gzip);

        if (!is_new && !remove_part(staging, partition, index, staging->gzip) && !had_other)
            return;
    }
}

static bool move_into_place(const struct staging *staging, const struct staged_file *file)
{
    char *old = xasprintf("%s.old", file->path);
    bool is_clear = !staging->keeps_old || rename(file->path, old) == 0 || errno == ENOENT;

    free(old);
    return is_clear && rename(file->draft, file->path) == 0;
}

bool staging_commit(struct staging *staging, struct error *error)
{
    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];

        if (file->draft != file->path && !move_into_place(staging, file))
            return fail(error, "cannot write %s: %s", file->path, strerror(errno));
    }
    map_for_each (slot, &staging->partitions)
        remove_older_parts(staging, slot->value);
    return true;
}

static void free_partition(void *data)
{
    free(((struct partition *)data)->folder);
    free(data);
}

void staging_free(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct staged_file *file = &staging->files[i];

        if (file->draft != file->path) {
            unlink(file->draft);
            free(file->draft);
        }
        free(file->path);
    }
    /* Those that hold anything stay. */
    while (staging->made_count) {
        rmdir(staging->made_folders[--staging->made_count]);
        free(staging->made_folders[staging->made_count]);
    }
    free(staging->files);
    free(staging->made_folders);
    map_free(&staging->inputs, NULL);
    map_free(&staging->partitions, free_partition);
}
