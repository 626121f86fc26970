// SPDX-License-Identifier: MIT
#include "shared/arena/folder.h"

#include "shared/base/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_foreign(const struct stat *status)
{
    return status->st_uid != geteuid() && status->st_uid != 0;
}

/* Checks each component of the path for a symbolic link. `path` is changed, then restored. */
static bool check_links(char *path, bool strictly, struct error *error)
{
    for (char *end = path; *end;) {
        struct stat status;

        end += strspn(end, "/");
        end += strcspn(end, "/");

        char next = *end;

        *end = '\0';

        bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);

        *end = next;
        if (is_link && is_foreign(&status))
            return fail(error,
                        "FLYREC_DIR %s follows a link of another user; choose a folder of your own",
                        path);
        if (is_link && strictly && !end[strspn(end, "/.")])
            return fail(error, "FLYREC_DIR %s is a link, which is refused; name the folder itself",
                        path);
    }
    return true;
}

static bool check_chosen(const char *chosen, bool strictly, char path[static PATH_MAX],
                         struct error *error)
{
    struct stat status;

    *(char *)mempcpy(path, chosen, strnlen(chosen, PATH_MAX - 1)) = '\0';
    if (!check_links(path, strictly, error))
        return false;
    /* The path is made absolute, since the program may change its directory. */
    if ((mkdir(chosen, 0700) != 0 && errno != EEXIST) || !realpath(chosen, path) ||
        stat(path, &status) != 0)
        return fail(error, "cannot use FLYREC_DIR %s: %s", chosen, strerror(errno));
    return !is_foreign(&status) ||
           fail(error, "FLYREC_DIR %s is a folder of another user; choose a folder of your own",
                chosen);
}

static bool find(bool strictly, char path[static PATH_MAX], struct error *error)
{
    const char *chosen = environment_value("FLYREC_DIR");
    struct stat status;

    if (chosen)
        return check_chosen(chosen, strictly, path, error);
    snprintf(path, PATH_MAX, "/dev/shm/flyrec-%u", geteuid());
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return fail(error, "cannot make %s in shared memory: %s; set FLYREC_DIR to another folder",
                    path, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return fail(error, "%s is not a private folder of yours (%s); remove it or set FLYREC_DIR",
                    path,
                    S_ISLNK(status.st_mode)      ? "it is a link"
                    : !S_ISDIR(status.st_mode)   ? "it is a file"
                    : status.st_uid != geteuid() ? "it is another user's"
                                                 : "others may enter it");
    return true;
}

bool folder_find(char path[static PATH_MAX], struct error *error)
{
    return find(false, path, error);
}

bool folder_find_strictly(char path[static PATH_MAX], struct error *error)
{
    return find(true, path, error);
}
