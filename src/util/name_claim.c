// SPDX-License-Identifier: MIT
#include "util/name_claim.h"

#include "shared/base/affix.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRIES 5
#define MAX_PAUSE_US 4000

char *name_with_number(const char *path, unsigned number)
{
    const char *name = path_name(path), *end = name + strlen(name);
    size_t length = (size_t)(end - name) - (ends_with(name, ".gz") ? strlen(".gz") : 0);
    const char *dot = memrchr(name, '.', length);

    dot = dot && dot != name ? dot : name + length;
    return xasprintf("%.*s.%u%s", (int)(dot - path), path, number, dot);
}

/* A folder can only be read-locked. So each process takes a lock, and then tests for another's. */
static bool try_to_lock(int folder, const char *path)
{
    off_t byte = (off_t)(hash_string(HASH_START, path_name(path)) >> 2);
    struct flock own = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1}, other = own;

    other.l_type = F_WRLCK;
    if (fcntl(folder, F_OFD_SETLK, &own) != 0 || fcntl(folder, F_OFD_GETLK, &other) != 0 ||
        other.l_type == F_UNLCK || other.l_len != own.l_len)
        return true;
    own.l_type = F_UNLCK;
    fcntl(folder, F_OFD_SETLK, &own);
    return false;
}

int name_claim_another(const char *path, unsigned *number)
{
    int folder = open_directory_of(path);
    struct stat status;

    for (bool is_claimed = false; !is_claimed;) {
        *number = *number ? *number + 1 : 2;

        char *other = name_with_number(path, *number);

        is_claimed = try_to_lock(folder, other) && lstat(other, &status) != 0;
        free(other);
    }
    return folder;
}

int name_claim(const char *path, unsigned *number)
{
    int folder = open_directory_of(path);

    *number = 0;
    /*
     * Two processes that lock at the same moment both give up, so they retry after a random pause.
     */
    for (int i = 0; i < TRIES; i++) {
        if (try_to_lock(folder, path))
            return folder;
        usleep((useconds_t)(hash_number(clock_ns(CLOCK_MONOTONIC), getpid()) % MAX_PAUSE_US));
    }
    close(folder);
    return name_claim_another(path, number);
}
