// SPDX-License-Identifier: MIT
#include "util/folders.h"

#include "util/alloc.h"
#include "util/io.h"
#include "util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_link(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

int open_directory(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int open_directory_of(const char *path)
{
    char *folder = path_folder(path);
    int fd = open_directory(folder);

    free(folder);
    return fd;
}

bool make_folder(const char *path)
{
    char part[PATH_MAX];
    struct stat status;

    for (size_t end = 1; end < sizeof part && path[end - 1]; end++) {
        if (path[end] && path[end] != '/')
            continue;
        memcpy(part, path, end);
        part[end] = '\0';
        if (stat(part, &status) != 0 && mkdir(part, PRIVATE_FOLDER) != 0 && errno != EEXIST)
            return false;
    }
    if (stat(path, &status) != 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

char **list_folder(const char *path)
{
    struct dirent **entries = NULL;
    int found = scandir(path, &entries, NULL, versionsort);
    char **names = NULL;
    size_t count = 0;

    for (int i = 0; i < found; i++) {
        if (entries[i]->d_name[0] != '.')
            *APPEND(names, count) = xstrdup(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    *APPEND(names, count) = NULL;
    return names;
}

void free_names(char **names)
{
    for (char **name = names; *name; name++)
        free(*name);
    free(names);
}
