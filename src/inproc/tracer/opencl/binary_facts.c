// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/binary_facts.h"

#include "shared/code/source/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Raise the number when the facts change in form or meaning. */
#define FOLDER "flyrec/binaries-2"

/* A hash picks one of this many files, so that the folder cannot grow without bound. */
#define MAX_FILES 4096

/* A file's first line ties its facts to the binary, and shows damage. */
#define SEAL_BYTES sizeof "0123456789abcdef"

static void make_seal(char seal[static SEAL_BYTES + 1], uint64_t hash, const char *facts)
{
    snprintf(seal, SEAL_BYTES + 1, "%016" PRIx64 "\n", hash_string(hash, facts));
}

/* On the heap, or NULL. */
static char *path_of(uint64_t hash)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool has_cache = cache && *cache == '/';
    char *path;

    if (!has_cache && !(home && *home == '/'))
        return NULL;
    if (asprintf(&path, "%s%s/" FOLDER "/%03" PRIx64, has_cache ? cache : home,
                 has_cache ? "" : "/.cache", hash % MAX_FILES) < 0)
        return NULL;
    return path;
}

/* Creates the cache folder and flyrec's two levels in it, but never the home folder. */
static void make_folders(char *path, unsigned levels)
{
    char *slash = strrchr(path, '/');

    if (!levels || !slash)
        return;
    *slash = '\0';
    make_folders(path, levels - 1);
    mkdir(path, 0700);
    *slash = '/';
}

void binary_facts_store(uint64_t hash, const char *facts)
{
    char *path = path_of(hash), *draft = NULL;
    size_t size = strlen(facts);
    struct rlimit limit;

    /* A write past the limit on a file's size would kill the program. */
    if (!path || getrlimit(RLIMIT_FSIZE, &limit) != 0 || SEAL_BYTES + size > limit.rlim_cur ||
        asprintf(&draft, "%s.XXXXXX", path) < 0) {
        free(path);
        return;
    }
    make_folders(path, 3);

    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd >= 0) {
        char seal[SEAL_BYTES + 1];

        make_seal(seal, hash, facts);

        bool is_written =
            write(fd, seal, SEAL_BYTES) == SEAL_BYTES && write(fd, facts, size) == (ssize_t)size;

        if (close(fd) != 0 || !is_written || rename(draft, path) != 0)
            unlink(draft);
    }
    free(draft);
    free(path);
}

char *binary_facts_load(uint64_t hash)
{
    char *path = path_of(hash), *facts = path ? source_read_text(path) : NULL;
    char seal[SEAL_BYTES + 1];

    free(path);
    if (facts && strlen(facts) >= SEAL_BYTES) {
        make_seal(seal, hash, facts + SEAL_BYTES);
        if (memcmp(facts, seal, SEAL_BYTES) == 0)
            return memmove(facts, facts + SEAL_BYTES, strlen(facts + SEAL_BYTES) + 1);
    }
    free(facts);
    return NULL;
}
