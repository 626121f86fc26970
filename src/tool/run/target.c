// SPDX-License-Identifier: MIT
#include "tool/run/target.h"

#include "shared/arena/liveness.h"
#include "shared/arena/request.h"
#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "tool/collect/lookup.h"
#include "tool/host/environment.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACER_NAME "/libflyrec-preload.so"
#define STANDBY_LINK "/memfd:" ARENA_STANDBY_NAME " "
#define MAX_FILE_BYTES (256u << 20)
#define MAX_COMMAND_BYTES 200 /* in a message */
#define MAX_GENERATIONS 8     /* of descendants, in the search for one that can be visited */
#define LOOK_AGAIN_US 20000

/* What /proc shows of a process at one moment. */
struct target_view {
    char folder[64]; /* of a living thread; the main one may have ended. "" if there is none. */
    bool is_hidden;  /* its memory map may not be read */
    bool has_standby;
    char tracer[PATH_MAX]; /* the library's path, or "" */
};

static bool read_under(const char *folder, const char *name, struct text *out)
{
    char *path = xasprintf("%s/%s", folder, name);

    out->length = 0;

    bool is_read = read_file(path, MAX_FILE_BYTES, out);

    free(path);
    return is_read;
}

static void look_at(pid_t pid, struct target_view *seen)
{
    char path[32];
    struct text maps = {0};

    *seen = (struct target_view){0};
    snprintf(path, sizeof path, "/proc/%d/task", pid);

    DIR *threads = opendir(path);

    for (const struct dirent *entry; threads && !*seen->folder && (entry = readdir(threads));) {
        if (!lookup_pid(entry->d_name))
            continue;
        snprintf(seen->folder, sizeof seen->folder, "%s/%d", path, lookup_pid(entry->d_name));
        seen->is_hidden = !read_under(seen->folder, "maps", &maps) && errno == EACCES;
        if (!maps.length && !seen->is_hidden)
            *seen->folder = '\0';
    }
    if (threads)
        closedir(threads);

    const char *all = text_string(&maps), *line = strstr(all, TRACER_NAME);

    seen->has_standby = strstr(all, STANDBY_LINK);
    while (line && line > all && line[-1] != '\n')
        line--;
    if (line && (line = strchr(line, '/')))
        snprintf(seen->tracer, sizeof seen->tracer, "%.*s", (int)strcspn(line, "\n"), line);
    text_free(&maps);
}

/* Root may still record the trace points of another user's program, which changes no call. */
static bool check_owner(pid_t pid, const struct target_view *seen, struct error *error)
{
    struct text status = {0};
    const char *line =
        read_under(seen->folder, "status", &status) ? strstr(text_string(&status), "\nUid:") : NULL;
    char *rest = NULL;
    unsigned long real = line ? strtoul(line + strlen("\nUid:"), &rest, 10) : geteuid();
    unsigned long owner = line ? strtoul(rest, NULL, 10) : real;

    text_free(&status);
    return owner == geteuid() || (geteuid() == 0 && !*seen->tracer && !seen->is_hidden) ||
           fail(error,
                "process %d belongs to another user (uid %lu), and only its owner may trace it",
                pid, owner);
}

/* Opens it once, since /proc/PID ends with the process, and the last events are read after that. */
static bool open_standby(struct target *target, const struct target_view *seen, struct error *error)
{
    char *path = xasprintf("%s/fd", seen->folder);
    DIR *descriptors = opendir(path);
    int problem = descriptors ? 0 : errno;

    for (const struct dirent *entry;
         descriptors && target->standby < 0 && (entry = readdir(descriptors));) {
        char link[sizeof STANDBY_LINK] = "";

        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, STANDBY_LINK) == 0 &&
            (target->standby = openat(dirfd(descriptors), entry->d_name, O_RDWR | O_CLOEXEC)) < 0)
            problem = errno;
    }
    if (descriptors)
        closedir(descriptors);
    free(path);
    snprintf(target->arena, sizeof target->arena, "/proc/self/fd/%d", target->standby);
    if (target->standby < 0 && problem)
        return fail(error, "cannot open the shared memory of process %d: %s", target->pid,
                    strerror(problem));
    return target->standby >= 0 ||
           fail(error,
                "process %d has closed the descriptor by which flyrec reaches it; start it "
                "without FLYREC_RECORD=0, and it needs none",
                target->pid);
}

/* Whether the process has a named arena, in which something may still be written. */
static bool find_living_arena(struct target *target)
{
    struct error ignored;
    struct arena arena;

    if (!lookup_process(target->pid, target->arena, &ignored))
        return false;
    /* Whoever opens it next says what is wrong with it. */
    if (!arena_open(&arena, target->arena, ARENA_PRIVATE, &ignored))
        return true;

    bool lives = arena_has_writers(&arena) || arena_has_collector(&arena);

    arena_close(&arena);
    return lives;
}

/* The first descendant that has an arena, as under a script or a job launcher; or 0. */
static pid_t find_working_descendant(pid_t pid, unsigned generations)
{
    char folder[64];
    struct text children = {0};
    pid_t found = 0;

    snprintf(folder, sizeof folder, "/proc/%d/task/%d", pid, pid);
    if (generations)
        read_under(folder, "children", &children);
    for (struct list list = {.rest = text_string(&children)}; !found && list_next(&list, " ");) {
        struct target child = {.pid = lookup_pid(list.item)};
        struct target_view seen;

        look_at(child.pid, &seen);
        found = seen.has_standby || (*seen.tracer && find_living_arena(&child))
                    ? child.pid
                    : find_working_descendant(child.pid, generations - 1);
    }
    text_free(&children);
    return found;
}

static void suggest_descendant(pid_t pid)
{
    pid_t descendant = find_working_descendant(pid, MAX_GENERATIONS);

    if (descendant)
        say("process %d has started one that uses a device; for that, give -p %d", pid, descendant);
}

void target_read_command(pid_t pid, struct text *words)
{
    char folder[32];

    snprintf(folder, sizeof folder, "/proc/%d", pid);
    if (!read_under(folder, "cmdline", words))
        words->length = 0;
}

/* `cause` follows "process PID". */
static bool advise_restart(pid_t pid, const char *cause, struct error *error)
{
    struct text words = {0}, line = {0};
    char library[PATH_MAX];

    if (!environment_find_library(library, error))
        return false;
    text_add(&line, "FLYREC_RECORD=0 LD_PRELOAD=");
    text_add_shell_word(&line, library);
    target_read_command(pid, &words);
    if (!words.length || words.length > MAX_COMMAND_BYTES)
        text_add(&line, " PROGRAM...");
    else
        for (const char *all = text_string(&words), *word = all; word < all + words.length;
             word += strlen(word) + 1) {
            text_add_char(&line, ' ');
            text_add_shell_word(&line, word);
        }
    error_set(error, "process %d %s; start it with: %s", pid, cause, text_string(&line));
    text_free(&words);
    text_free(&line);
    return false;
}

bool target_refuse_version(const struct target *target, struct error *error)
{
    return advise_restart(
        target->pid, "has the library of another version of flyrec than this one, " FLYREC_VERSION,
        error);
}

/* If the file cannot be read, it has been replaced since; its arena will tell. */
static bool may_be_this_version(const struct target_view *seen)
{
    struct text library = {0};
    char *path = xasprintf("root%s", seen->tracer);
    bool may_be = !read_under(seen->folder, path, &library) ||
                  memmem(library.data, library.length, REQUEST_TAKER, strlen(REQUEST_TAKER));

    free(path);
    text_free(&library);
    return may_be;
}

static bool refuse_ended(struct target *target, struct error *error)
{
    struct error ignored;

    if (lookup_process(target->pid, target->arena, &ignored))
        return fail(error, "process %d is not running; for its last events, run: flyrec recover %d",
                    target->pid, target->pid);
    return fail(error, "no such process: %d is not running", target->pid);
}

bool target_find(struct target *target, pid_t pid, uint64_t patience_ns, bool is_quiet,
                 struct error *error)
{
    uint64_t since = clock_ns(CLOCK_MONOTONIC);
    struct target_view seen;

    *target = (struct target){.pid = pid, .standby = -1};
    for (bool is_first = true;; is_first = false, usleep(LOOK_AGAIN_US)) {
        look_at(pid, &seen);
        target->has_tracer = *seen.tracer;
        if (*seen.folder && !check_owner(pid, &seen, error))
            return false;
        if (seen.has_standby)
            return open_standby(target, &seen, error);
        if (find_living_arena(target))
            return true;
        if (!*seen.folder)
            return refuse_ended(target, error);
        if (seen.is_hidden)
            return fail(error,
                        "process %d hides its memory, as one does that is setuid or has changed "
                        "its user, so flyrec cannot reach it",
                        pid);
        if (is_first && !is_quiet)
            suggest_descendant(pid);
        if (!target->has_tracer)
            return advise_restart(
                pid,
                "does not have flyrec's library, libflyrec-preload.so, and it cannot be added now",
                error);
        if (is_first && !may_be_this_version(&seen))
            return target_refuse_version(target, error);
        if (patience_ns && clock_ns(CLOCK_MONOTONIC) - since > patience_ns)
            return fail(error,
                        "process %d has made no OpenCL or CUDA call, before or within --duration",
                        pid);
        if (is_first && !is_quiet)
            say("process %d has made no OpenCL or CUDA call yet, or could get no shared memory; "
                "waiting for its first",
                pid);
    }
}

void target_close(struct target *target)
{
    close_quietly(target->standby);
    target->standby = -1;
}
