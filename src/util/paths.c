// SPDX-License-Identifier: MIT
#include "util/paths.h"

#include "shared/base/affix.h"
#include "util/alloc.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    return xasprintf("%.*s.", (int)(path_name(path) - path), path);
}

/* Resolves only the folder, for a file that may not exist. */
static char *in_resolved_folder(const char *path)
{
    const char *name = path_name(path);
    char *given = path_folder(path), folder[PATH_MAX];
    char *resolved =
        realpath(given, folder) ? xasprintf("%s/%s", folder[1] ? folder : "", name) : xstrdup(path);

    free(given);
    return resolved;
}

char *path_resolve(const char *path)
{
    char target[PATH_MAX];
    ssize_t length;

    if (realpath(path, target))
        return xstrdup(target);

    char *resolved = in_resolved_folder(path);

    /* A link may lead to a file that is yet to be made. */
    while (*resolved == '/' && access(resolved, F_OK) != 0 && errno == ENOENT &&
           (length = readlink(resolved, target, sizeof target)) > 0) {
        int folder = *target == '/' ? 0 : (int)(strrchr(resolved, '/') + 1 - resolved);
        char *next = xasprintf("%.*s%.*s", folder, resolved, (int)length, target);

        free(resolved);
        resolved = in_resolved_folder(next);
        free(next);
    }
    return resolved;
}

bool path_is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;

    char *paths[] = {path_resolve(a), path_resolve(b)};
    bool same = strcmp(paths[0], paths[1]) == 0;

    free(paths[0]);
    free(paths[1]);
    return same;
}

int path_descriptor(const char *path)
{
    const char *name = path_name(path);
    size_t digits = strspn(name, "0123456789");

    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if (!digits || digits > 9 || name[digits])
        return -1;
    return (starts_with(path, "/dev/fd/") && name == path + strlen("/dev/fd/")) ||
                   (starts_with(path, "/proc/self/fd/") && name == path + strlen("/proc/self/fd/"))
               ? (int)strtol(name, NULL, 10)
               : -1;
}

bool path_shares_stream(const char *path, int fd)
{
    int descriptor = path_descriptor(path);
    struct stat named, given;

    return (descriptor >= 0 ? fstat(descriptor, &named) : stat(path, &named)) == 0 &&
           fstat(fd, &given) == 0 && !S_ISCHR(named.st_mode) && named.st_dev == given.st_dev &&
           named.st_ino == given.st_ino;
}
