// SPDX-License-Identifier: MIT
#include "util/file_uses.h"

#include "util/alloc.h"
#include "util/paths.h"

#include <stdlib.h>

static uint64_t identity(const struct stat *status)
{
    return hash_number(hash_number(HASH_START, status->st_dev), status->st_ino);
}

static bool note(struct file_uses *uses, const char *path, const char *role, bool takes_folder)
{
    struct stat status;

    if (!uses || stat(path, &status) != 0 ||
        !(S_ISREG(status.st_mode) || (takes_folder && S_ISDIR(status.st_mode))))
        return true;
    if (map_get(&uses->roles, identity(&status)))
        return false;
    map_set(&uses->roles, identity(&status), (void *)role);
    return true;
}

bool file_uses_read(struct file_uses *uses, const char *path, const char *role)
{
    return note(uses, path, role, false);
}

void file_uses_read_all(struct file_uses *uses, const char *path, const char *role)
{
    note(uses, path, role, true);
}

const char *file_uses_role(const struct file_uses *uses, const char *path)
{
    struct stat status;

    if (!uses || stat(path, &status) != 0)
        return NULL;

    const char *role = map_get(&uses->roles, identity(&status));
    char *folder = path_folder(path);

    if (!role && stat(folder, &status) == 0)
        role = map_get(&uses->roles, identity(&status));
    free(folder);
    return role;
}

static bool is_kept_as(const char *path, const char *other)
{
    size_t length = strlen(path);

    return strncmp(path, other, length) == 0 && strcmp(other + length, OLD_SUFFIX) == 0;
}

static bool clash(const struct written_file *a, const struct written_file *b)
{
    if (a->path && b->path &&
        (strcmp(a->path, b->path) == 0 || is_kept_as(a->path, b->path) ||
         is_kept_as(b->path, a->path)))
        return true;
    /* Texts can take turns on a pipe. */
    return a->identity && a->identity == b->identity && (a->path || a->is_binary || b->is_binary);
}

bool file_uses_write(struct file_uses *uses, const char *path, bool is_binary)
{
    struct stat status;
    bool exists = stat(path, &status) == 0, is_free = true;

    if (!uses || (exists && S_ISCHR(status.st_mode)))
        return true;

    struct written_file file = {!exists || S_ISREG(status.st_mode) ? path_resolve(path) : NULL,
                                exists ? identity(&status) : 0, is_binary};

    for (size_t i = 0; i < uses->output_count; i++)
        is_free &= !clash(&file, &uses->outputs[i]);
    *APPEND(uses->outputs, uses->output_count) = file;
    return is_free;
}

void file_uses_free(struct file_uses *uses)
{
    if (!uses)
        return;
    for (size_t i = 0; i < uses->output_count; i++)
        free(uses->outputs[i].path);
    free(uses->outputs);
    map_free(&uses->roles, NULL);
}
