// SPDX-License-Identifier: MIT
#include "collect/orphans.h"

#include "ring/reader.h"
#include "util/alloc.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static bool involves(const struct arena *arena, pid_t pid)
{
    if (arena->header->creator == (uint32_t)pid || arena->header->program == (uint32_t)pid)
        return true;
    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++)
        if (ring_is_ready(&arena->rings[i]) &&
            pool_page(&arena->pool, arena->rings[i].page)->trailer.owner.pid == pid)
            return true;
    return false;
}

bool orphans_find(pid_t pid, char path[static PATH_MAX], struct error *error)
{
    char directory[PATH_MAX];
    uint64_t newest = 0;

    if (!arena_directory(directory, error))
        return false;

    DIR *listing = opendir(directory);

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *candidate = xasprintf("%s/%s", directory, entry->d_name);
        struct arena arena;

        if (fnmatch("*" ARENA_SUFFIX, entry->d_name, 0) == 0 &&
            arena_open(&arena, candidate, ARENA_PRIVATE, error)) {
            if (involves(&arena, pid) && arena.header->created_realtime >= newest) {
                newest = max_u64(arena.header->created_realtime, 1);
                snprintf(path, PATH_MAX, "%s", candidate);
            }
            arena_close(&arena);
        }
        free(candidate);
    }
    if (listing)
        closedir(listing);
    return newest || fail(error,
                          "process %d has no arena in %s: it made no accelerator call, was not "
                          "traced, or had another FLYREC_DIR",
                          pid, directory);
}

pid_t arena_living_writer(const struct arena *arena)
{
    uint64_t self = arena_owner_self();

    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        /* Relaxed: only the number is used. */
        uint64_t owner = __atomic_load_n(&arena->rings[i].owner, __ATOMIC_RELAXED);

        if (ring_is_ready(&arena->rings[i]) && arena_owner_lives(owner, self))
            return (pid_t)(uint32_t)owner;
    }
    return 0;
}

bool orphans_in_use(const struct arena *arena)
{
    return arena_living_writer(arena) || arena_has_collector(arena);
}
