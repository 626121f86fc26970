// SPDX-License-Identifier: MIT
#include "tool/collect/lookup.h"

#include "shared/arena/folder.h"
#include "shared/base/list.h"
#include "shared/ring/reader.h"
#include "tool/collect/spool.h"
#include "tracedat/advice.h"
#include "util/alloc.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct arena_search {
    pid_t pid;
    uint64_t arena; /* if not 0, the arena's id, which is used instead of `pid` */
    uint64_t newest;
    char *path;
};

pid_t lookup_pid(const char *word)
{
    uint64_t pid;

    return take_number(&word, &pid) && !*word && pid <= INT32_MAX ? (pid_t)pid : 0;
}

static int is_arena_name(const struct dirent *entry)
{
    return fnmatch("*" ARENA_SUFFIX, entry->d_name, 0) == 0;
}

bool lookup_all(arena_visitor *visit, void *context, struct error *error)
{
    char folder[PATH_MAX];
    struct dirent **entries;

    if (!folder_find(folder, error))
        return false;

    int count = scandir(folder, &entries, is_arena_name, versionsort);

    if (count < 0)
        return fail(error, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        struct error problem;
        struct arena arena;
        struct stat status;

        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
            /* The file has just been removed, or is not an arena. */
        } else if (arena_open(&arena, path, ARENA_PRIVATE, &problem)) {
            visit(context, &arena, NULL);
            arena_close(&arena);
        } else {
            visit(context, NULL, &problem);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool has_written_a_page(const struct arena *arena, pid_t pid)
{
    uint32_t *circle = xrealloc(NULL, arena->pool.count * sizeof *circle);
    bool found = false;

    for (uint32_t i = 0, rings = arena_rings_used(arena); i < rings && !found; i++) {
        const struct ring *ring = &arena->rings[i];

        for (size_t count = ring_is_ready(ring) ? ring_list_pages(ring, &arena->pool, circle) : 0;
             count > 0; count--)
            found |= pool_page(&arena->pool, circle[count - 1])->trailer.owner.pid == pid;
    }
    free(circle);
    return found;
}

static bool involves(const struct arena *arena, pid_t pid)
{
    if (arena->header->creator == (uint32_t)pid || arena->header->program == (uint32_t)pid)
        return true;
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++)
        if (owner_pid(arena->channels[i].owner) == pid)
            return true;
    return has_written_a_page(arena, pid);
}

static void consider(void *context, struct arena *arena, const struct error *problem)
{
    struct arena_search *search = context;

    if (problem || arena->header->created_realtime < search->newest ||
        !(search->arena ? arena->id == search->arena : involves(arena, search->pid)))
        return;
    search->newest = max_u64(arena->header->created_realtime, 1);
    snprintf(search->path, PATH_MAX, "%s", arena->path);
}

/* An arena with a damaged header can be found only by its file name. */
static bool find_by_name(pid_t pid, const char *folder, char path[static PATH_MAX])
{
    DIR *listing = opendir(folder);
    bool found = false;
    char pattern[32];

    snprintf(pattern, sizeof pattern, "%d-*" ARENA_SUFFIX, pid);
    for (const struct dirent *entry; !found && listing && (entry = readdir(listing));)
        found = entry->d_type != DT_LNK && fnmatch(pattern, entry->d_name, 0) == 0 &&
                snprintf(path, PATH_MAX, "%s/%s", folder, entry->d_name) < PATH_MAX;
    if (listing)
        closedir(listing);
    return found;
}

/* Uses /proc/PID/maps, which works for any FLYREC_DIR and for a process with another root. */
static bool find_mapped(pid_t pid, char path[static PATH_MAX])
{
    char name[32], line[PATH_MAX + 128];
    bool found = false;

    snprintf(name, sizeof name, "/proc/%d/maps", pid);

    FILE *maps = fopen(name, "re");

    while (!found && maps && fgets(line, sizeof line, maps)) {
        struct stat status;

        if (fnmatch("* rw-s */*" ARENA_SUFFIX "\n", line, 0) != 0)
            continue;
        *strchr(line, '\n') = '\0';
        snprintf(path, PATH_MAX, "%s", strchr(line, '/'));
        if (stat(path, &status) != 0)
            snprintf(path, PATH_MAX, "/proc/%d/root%s", pid, strchr(line, '/'));
        found = true;
    }
    if (maps)
        fclose(maps);
    return found;
}

bool lookup_process(pid_t pid, char path[static PATH_MAX], struct error *error)
{
    struct arena_search search = {.pid = pid, .path = path};
    char folder[PATH_MAX];

    if (find_mapped(pid, path))
        return true;
    if (!folder_find(folder, error) || !lookup_all(consider, &search, error))
        return false;
    if (search.newest || find_by_name(pid, folder, path))
        return true;
    if (kill(pid, 0) == 0)
        return fail(
            error,
            "process %d has no arena: it has recorded nothing yet; or it has FLYREC_RECORD=0, "
            "and flyrec -p %d wakes it; or its rings have no file, and then gcore and "
            "flyrec recover core.%d get them",
            pid, pid, pid);
    return fail(error,
                "process %d has no arena in %s: it recorded nothing, exited cleanly, is another "
                "user's, had another FLYREC_DIR, or it has made way for others (FLYREC_KEEP, "
                "FLYREC_KEEP_SIZE); flyrec list shows those that there are",
                pid, folder);
}

bool lookup_operand(const char *operand, char path[static PATH_MAX], struct error *error)
{
    if (lookup_pid(operand))
        return lookup_process(lookup_pid(operand), path, error);

    char *spool = access(operand, F_OK) != 0 ? newest_spool_of(operand) : NULL;
    bool fits = snprintf(path, PATH_MAX, "%s", spool ? spool : operand) < PATH_MAX;

    free(spool);
    if (!fits)
        return fail(error, "cannot open %s: %s", operand, strerror(ENAMETOOLONG));

    struct arena_search search = {.arena = spool_arena_of(path), .path = path};

    if (search.arena)
        lookup_all(consider, &search, &(struct error){0});
    return true;
}
