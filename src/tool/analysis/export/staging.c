// SPDX-License-Identifier: MIT
#include "tool/analysis/export/staging.h"

#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_TRIES 8

const char *staging_add_file(struct staging *staging, const char *name, unsigned flags,
                             bool must_seek, struct error *error)
{
    struct output prepared;

    if (!output_prepare(&prepared, name, staging->uses, flags | (staging->gzip ? OUTPUT_BINARY : 0),
                        error))
        return NULL;

    struct output *output = APPEND(staging->files, staging->count);

    *output = prepared;
    if (output->device >= 0 && !must_seek)
        return output->path;

    int fd = output_begin(output);

    if (fd >= 0 && close(fd) == 0)
        return output->draft;
    output_fail(output, error);
    output_free(output);
    staging->count--;
    return NULL;
}

/* Like make_folder(), but it notes what it makes. Other ranks may be making the same. */
static bool make_folders(struct staging *staging, const char *folder, struct error *error)
{
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');

        char *path = xasprintf("%.*s", (int)(end - folder), folder);

        if (mkdir(path, PRIVATE_FOLDER) == 0) {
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

static const char *add_member(struct staging *staging, const char *folder, const char *name,
                              struct error *error)
{
    char *path = xasprintf("%s/%s.%s%s", folder, name, staging->folder.extension,
                           staging->gzip ? ".gz" : "");
    const char *draft = NULL;

    /* Another rank's export removes the folders that it has emptied, and may remove this one. */
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        if (make_folders(staging, folder, error))
            draft = staging_add_file(staging, path, OUTPUT_MEMBER, false, error);
        if (draft || is_folder(folder))
            break;
    }
    free(path);
    return draft;
}

const char *staging_add_table(struct staging *staging, const char *table, struct error *error)
{
    return add_member(staging, staging->folder.path, table, error);
}

const char *staging_add_part(struct staging *staging, const char *table, uint64_t rank,
                             struct error *error)
{
    char *folder = xasprintf("%s/%s%s" PARTITION_PREFIX "%" PRIu64, staging->folder.path,
                             table ? table : "", table ? "/" : "", rank);
    size_t index = (size_t)string_map_get(&staging->parts, folder);
    char *name = xasprintf(PART_PREFIX "%zu", index);
    const char *draft = add_member(staging, folder, name, error);

    string_map_set(&staging->parts, folder, (void *)(index + 1));
    map_set(&staging->folder.ranks, rank, staging);
    free(name);
    free(folder);
    return draft;
}

uint64_t staging_bytes(const struct staging *staging)
{
    uint64_t bytes = 0;
    struct stat status;

    for (size_t i = 0; i < staging->count; i++)
        if (staging->files[i].draft && stat(staging->files[i].draft, &status) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

bool staging_commit(struct staging *staging, struct error *error)
{
    bool ok =
        !staging->folder.path || older_export_set_aside(&staging->folder, staging->uses, error);

    for (struct output *file = staging->files; ok && file < staging->files + staging->count; file++)
        ok = output_place(file) || output_fail(file, error);
    return ok;
}

void staging_free(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        output_free(&staging->files[i]);
    export_folder_free(&staging->folder);
    /* rmdir() fails on the folders that are not empty, which stay. */
    while (staging->made_count) {
        rmdir(staging->made_folders[--staging->made_count]);
        free(staging->made_folders[staging->made_count]);
    }
    free(staging->files);
    free(staging->made_folders);
    string_map_free(&staging->parts, NULL);
}
