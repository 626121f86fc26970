// SPDX-License-Identifier: MIT
#include "tool/host/processes.h"

#include "shared/arena/liveness.h"
#include "shared/base/affix.h"
#include "shared/ring/reader.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FILE_BYTES (64u << 20)
#define EXEC_LOOKS 20
#define EXEC_PAUSE_US 500

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_START_TIME = 22,
    STAT_VIRTUAL_BYTES = 23,
    STAT_ENVIRONMENT_END = 51,
    STAT_EXIT_CODE = 52,
};

/* Replaces `out` with the file of that name. It is left empty, and errno set, on failure. */
static PRINTF_LIKE(2, 3) bool load(struct text *out, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    out->length = 0;
    if (read_file(path, MAX_FILE_BYTES, out))
        return true;
    out->length = 0;
    return false;
}

/* Where the field begins; "" if it is not there. The second, a name, may have spaces in it. */
static const char *stat_field(struct text *stat, int number)
{
    const char *at = strrchr(text_string(stat), ')');

    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static uint64_t stat_number(struct text *stat, int number)
{
    return strtoull(stat_field(stat, number), NULL, 10);
}

/* The next entry that is a number, or 0 at the end. `folder` may be NULL. */
static pid_t next_pid(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0)
            return pid;
    }
    return 0;
}

static DIR *open_threads(pid_t pid)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return opendir(path);
}

static void close_folder(DIR *folder)
{
    if (folder)
        closedir(folder);
}

/*
 * A living thread of the process, or 0. The main thread may have exited, and then shows no
 * mappings.
 */
static pid_t living_thread(pid_t pid)
{
    DIR *threads = open_threads(pid);
    struct text stat = {0};
    pid_t thread;

    while ((thread = next_pid(threads)))
        if (load(&stat, "/proc/%d/task/%d/stat", pid, thread) &&
            stat_number(&stat, STAT_VIRTUAL_BYTES))
            break;
    close_folder(threads);
    text_free(&stat);
    return thread;
}

/* Only the process's own threads can wake a private futex, or that of pthread_join(). */
static bool waits_for_sibling(pid_t pid, pid_t thread, bool may_poll, struct text *scratch)
{
    enum {
        NUMBER,
        ADDRESS,
        OPERATION,
        VALUE,
        TIMEOUT,
        WORDS
    };
    uint64_t call[WORDS];

    if (!load(scratch, "/proc/%d/task/%d/syscall", pid, thread))
        return false;

    char *at = (char *)text_string(scratch);

    for (size_t i = 0; i < WORDS; i++)
        call[i] = strtoull(at, &at, 0);

    int command = (int)call[OPERATION] & FUTEX_CMD_MASK;

    return call[NUMBER] == SYS_futex && (may_poll || !call[TIMEOUT]) &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (call[OPERATION] & FUTEX_PRIVATE_FLAG ||
            load(scratch, "/proc/%d/task/%d/stat", pid, (pid_t)call[VALUE]));
}

bool processes_is_deadlocked(pid_t pid, pid_t poller)
{
    DIR *threads = open_threads(pid);
    struct text scratch = {0};
    bool all_wait = false;

    for (pid_t thread; (thread = next_pid(threads));)
        if (!(all_wait = waits_for_sibling(pid, thread, thread == poller, &scratch)))
            break;
    close_folder(threads);
    text_free(&scratch);
    return all_wait;
}

bool processes_has_sleeper(pid_t pid)
{
    DIR *threads = open_threads(pid);
    struct text call = {0};
    bool sleeps = false;

    for (pid_t thread; !sleeps && (thread = next_pid(threads));) {
        long number = load(&call, "/proc/%d/task/%d/syscall", pid, thread)
                          ? strtol(text_string(&call), NULL, 10)
                          : -1;

        sleeps = number == SYS_clock_nanosleep || number == SYS_nanosleep;
    }
    close_folder(threads);
    text_free(&call);
    return sleeps;
}

static bool is_writer(const struct arena *arena, pid_t pid)
{
    pid_t thread = pid == getpid() ? 0 : living_thread(pid);
    const char *name = strrchr(arena->path, '/');
    struct text maps = {0};
    bool writes = false;

    /* Match only the file name, since the process may have the folder mounted elsewhere. */
    if (thread && load(&maps, "/proc/%d/task/%d/maps", pid, thread))
        writes = strstr(text_string(&maps), name ? name : arena->path) != NULL;
    /* A process may hide its memory, as one does that has changed its user. */
    else if (thread && errno == EACCES)
        writes = arena_has_writers(arena);
    text_free(&maps);
    return writes;
}

/* The process's pid in its own namespace; 0 if that namespace is ours. */
static pid_t inner_pid(pid_t pid, struct text *status)
{
    const char *pids =
        load(status, "/proc/%d/status", pid) ? strstr(text_string(status), "\nNSpid:\t") : NULL;

    if (!pids)
        return 0;
    pids += strlen("\nNSpid:\t");

    const char *last = memrchr(pids, '\t', strcspn(pids, "\n"));

    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

pid_t processes_find_writer(const struct arena *arena, pid_t pid)
{
    struct text status = {0};
    pid_t found = 0;

    if (pid <= 0 || !arena_has_writers(arena))
        return 0;

    /* A pid from another namespace probably names an unrelated process here. */
    bool is_foreign = false;
    uint64_t space = arena_owner_self() >> 32;

    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        /* Relaxed: only the number is used. */
        uint64_t owner = __atomic_load_n(&arena->rings[i].owner, __ATOMIC_RELAXED);

        is_foreign |= (pid_t)(uint32_t)owner == pid && owner >> 32 != space;
    }
    if (!is_foreign)
        return is_writer(arena, pid) ? pid : 0;

    DIR *all = opendir("/proc");

    while ((found = next_pid(all)) &&
           !(inner_pid(found, &status) == pid && is_writer(arena, found)))
        continue;
    close_folder(all);
    text_free(&status);
    /* A process that cannot see /proc does not know its namespace, which may be ours after all. */
    return found ? found : is_writer(arena, pid) ? pid : 0;
}

pid_t processes_any_writer(const struct arena *arena)
{
    uint32_t count = arena_has_writers(arena) ? arena_rings_used(arena) : 0;
    pid_t found = 0;

    for (uint32_t i = 0; i < count && !found; i++) {
        /* Relaxed: only the number is used. */
        uint64_t owner = __atomic_load_n(&arena->rings[i].owner, __ATOMIC_RELAXED);

        if (ring_is_ready(&arena->rings[i]))
            found = processes_find_writer(arena, (pid_t)(uint32_t)owner);
    }
    return found;
}

/* A debugger may stop one thread and leave the others, and that may be the runtime's. */
static bool has_stopped_thread(pid_t pid, struct text *stat)
{
    DIR *threads = open_threads(pid);
    bool is_stopped = false;

    for (pid_t thread; !is_stopped && (thread = next_pid(threads));) {
        load(stat, "/proc/%d/task/%d/stat", pid, thread);

        char state = *stat_field(stat, STAT_STATE);

        is_stopped = state == 'T' || state == 't';
    }
    close_folder(threads);
    return is_stopped;
}

/* Frozen threads look as if they slept. Each line is ID:CONTROLLERS:PATH; see cgroups(7). */
static bool is_frozen(pid_t pid, struct text *state)
{
    struct text groups = {0};
    bool frozen = false;
    char *rest = NULL;

    load(&groups, "/proc/%d/cgroup", pid);

    char *lines = xstrdup(text_string(&groups));

    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *freezer = strstr(line, ":freezer:"), *unified = line + strlen("0::");

        if (freezer && load(state, "/sys/fs/cgroup/freezer%s/freezer.state", strchr(line, '/')))
            frozen |= !starts_with(text_string(state), "THAWED");
        if (starts_with(line, "0::") &&
            (load(state, "/sys/fs/cgroup%s/cgroup.events", unified) ||
             load(state, "/sys/fs/cgroup/unified%s/cgroup.events", unified)))
            frozen |= strstr(text_string(state), "frozen 1") != NULL;
    }
    free(lines);
    text_free(&groups);
    return frozen;
}

bool processes_is_paused(pid_t pid)
{
    struct text text = {0};
    bool is_paused =
        has_stopped_thread(pid, &text) || is_frozen(pid, &text) ||
        (load(&text, "/proc/%d/status", pid) && strstr(text_string(&text), "\nCoreDumping:\t1"));

    text_free(&text);
    return is_paused;
}

/* `wanted` is NAME=VALUE. A process that is older than `since` is passed over. */
static bool has_variable(pid_t pid, const char *wanted, uint64_t since, struct text *text)
{
    for (int look = 0; look < EXEC_LOOKS; look++) {
        if (!load(text, "/proc/%d/stat", pid) || stat_number(text, STAT_START_TIME) < since ||
            !stat_number(text, STAT_VIRTUAL_BYTES))
            return false;

        uint64_t end = stat_number(text, STAT_ENVIRONMENT_END);

        if (!load(text, "/proc/%d/environ", pid))
            return false;
        if (text->length)
            return memmem(text->data, text->length, wanted, strlen(wanted) + 1) != NULL;
        /* During an exec the environment is briefly empty. */
        if (end && load(text, "/proc/%d/stat", pid) &&
            stat_number(text, STAT_ENVIRONMENT_END) == end)
            return false;
        usleep(EXEC_PAUSE_US);
    }
    return true;
}

bool processes_may_join(const struct arena *arena)
{
    char *wanted = xasprintf(ARENA_VARIABLE "=%s", arena->path);
    struct text text = {0};
    DIR *all = opendir("/proc");
    pid_t pid;

    load(&text, "/proc/self/stat");

    uint64_t since = stat_number(&text, STAT_START_TIME);

    while ((pid = next_pid(all)) && (pid == getpid() || !has_variable(pid, wanted, since, &text)))
        continue;
    close_folder(all);
    text_free(&text);
    free(wanted);
    return pid != 0;
}

bool processes_zombie_status(pid_t pid, int *status)
{
    struct text stat = {0};
    bool is_known = load(&stat, "/proc/%d/stat", pid) && *stat_field(&stat, STAT_STATE) == 'Z' &&
                    *stat_field(&stat, STAT_EXIT_CODE);

    if (is_known)
        *status = (int)stat_number(&stat, STAT_EXIT_CODE);
    text_free(&stat);
    return is_known;
}
