// SPDX-License-Identifier: MIT
#include "util/file_uses.h"

#include "util/alloc.h"
#include "util/paths.h"

#include <stdlib.h>

static struct file_id id_of(const struct stat *status)
{
    return (struct file_id){.device = status->st_dev, .inode = status->st_ino};
}

static const char *role_of(const struct file_uses *uses, const struct stat *status)
{
    struct file_id id = id_of(status);

    return string_map_get_bytes(&uses->roles, (struct span){.data = &id, .size = sizeof id});
}

static bool note(struct file_uses *uses, const char *path, const char *role, bool takes_folder)
{
    struct stat status;

    if (!uses || stat(path, &status) != 0 ||
        !(S_ISREG(status.st_mode) || (takes_folder && S_ISDIR(status.st_mode))))
        return true;
    if (role_of(uses, &status))
        return false;

    struct file_id id = id_of(&status);

    string_map_set_bytes(&uses->roles, (struct span){.data = &id, .size = sizeof id}, (void *)role);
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

    const char *role = role_of(uses, &status);
    char *folder = path_folder(path);

    if (!role && stat(folder, &status) == 0)
        role = role_of(uses, &status);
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
    /* Several text outputs may share a pipe. */
    return a->id.inode && a->id.inode == b->id.inode && a->id.device == b->id.device &&
           (a->path || a->is_binary || b->is_binary);
}

bool file_uses_write(struct file_uses *uses, const char *path, bool is_binary)
{
    struct stat status;
    bool exists = stat(path, &status) == 0, is_free = true;

    if (!uses || (exists && S_ISCHR(status.st_mode)))
        return true;

    struct written_file file = {!exists || S_ISREG(status.st_mode) ? path_resolve(path) : NULL,
                                exists ? id_of(&status) : (struct file_id){0}, is_binary};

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
    string_map_free(&uses->roles, NULL);
}
