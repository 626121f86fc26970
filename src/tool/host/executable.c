// SPDX-License-Identifier: MIT
#include "tool/host/executable.h"

#include "shared/base/preloading.h"
#include "util/alloc.h"
#include "util/installation.h"
#include "util/io.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* 0, or the errno that exec would give. */
static int check(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno == ENOTDIR ? ENOENT : errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static char *search_path(const char *name, int *problem)
{
    const char *path = getenv("PATH");

    *problem = ENOENT;
    for (const char *at = path ? path : "/bin:/usr/bin";; at += strcspn(at, ":") + 1) {
        int length = (int)strcspn(at, ":");
        char *candidate = xasprintf("%.*s/%s", length ? length : 1, length ? at : ".", name);
        int result = check(candidate);

        if (result == 0)
            return candidate;
        if (result == EACCES && access(candidate, F_OK) == 0)
            *problem = result;
        free(candidate);
        if (!at[length])
            return NULL;
    }
}

char *executable_find(const char *name, int *status, struct error *error)
{
    bool is_path = strchr(name, '/') != NULL;
    int problem = is_path ? check(name) : 0;
    char *path = !is_path ? search_path(name, &problem) : problem ? NULL : xstrdup(name);

    if (path)
        return path;
    *status = problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (problem != ENOENT || is_path)
        error_set(error, "cannot run %s: %s", name, strerror(problem));
    else if (*name && check(name) == 0)
        error_set(error, "cannot run %s: not found in PATH; did you mean ./%s?", name, name);
    else
        error_set(error, "cannot run %s: no such program, not found in PATH", name);
    return NULL;
}

static const char *elf_obstacle(int fd)
{
    Elf64_Ehdr file;
    Elf64_Phdr part;

    if (!read_all_at(fd, &file, sizeof file, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    for (size_t i = 0; i < file.e_phnum; i++)
        if (!read_all_at(fd, &part, sizeof part, file.e_phoff + i * sizeof part) ||
            part.p_type == PT_INTERP)
            return NULL;
    return "is statically linked";
}

const char *executable_obstacle(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";

    char tracer[PATH_MAX];
    struct error ignored;
    const char *obstacle = installation_find(TRACER_FILE_NAME, tracer, &ignored)
                               ? preloading_obstacle(path, tracer)
                               : NULL;
    int fd = obstacle ? -1 : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return obstacle;
    obstacle = elf_obstacle(fd);
    close(fd);
    return obstacle;
}
