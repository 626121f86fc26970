// SPDX-License-Identifier: MIT
#include "tool/cli/candidates.h"

#include "shared/base/affix.h"
#include "shared/events/events.h"
#include "shared/settings/kernel_globs.h"
#include "tool/collect/arena_status.h"
#include "tool/collect/lookup.h"
#include "tool/options/events.h"
#include "tool/reader/names.h"
#include "tracedat/reader.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/string_map.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PROC_FILE (16u << 20)
#define MAX_DESCRIPTION 60

void candidates_offer(const struct candidates *candidates, const char *name,
                      const char *description)
{
    if (!starts_with(name, candidates->item))
        return;
    text_add_bytes(candidates->out, candidates->word,
                   (size_t)(candidates->item - candidates->word));
    text_printf(candidates->out, "%s\t", name);
    text_add_safe(candidates->out, description, strcspn(description, "\n"));
    text_add_char(candidates->out, '\n');
}

void candidates_of_functions(const struct candidates *candidates)
{
    size_t count;
    const char **names = events_functions(&count);

    for (size_t i = 0; i < count; i++)
        candidates_offer(candidates, names[i], "");
    free(names);
}

/* Positioned after its last event, so that only definitions follow. NULL for any other file. */
static struct trace *open_definitions(const char *path)
{
    struct stat file;
    struct error ignored;
    struct trace *trace =
        stat(path, &file) == 0 && S_ISREG(file.st_mode) ? trace_open_timed(path, &ignored) : NULL;

    if (trace)
        trace_seek(trace, UINT64_MAX);
    return trace;
}

/* Whether --kernel takes the name as one item, which selects the kernel. */
static bool selects(const char *name, const char *whole)
{
    struct glob_list list = {.rest = name};

    return glob_list_next(&list) && !glob_take_exclusion(&list.item) &&
           list.item.size == strlen(name) && kernel_matches(list.item, whole);
}

/* What a terminal, a list or a glob would take for something else is offered as a wildcard. */
static void offer_kernel(const struct candidates *candidates, const char *whole)
{
    char *name = xstrdup(kernel_short_name(whole));
    bool is_literal = selects(name, whole);

    for (char *c = name; *c; c++)
        if ((uint8_t)*c < ' ' || (uint8_t)*c > '~' || (!is_literal && strchr("[\\,! ", *c)))
            *c = '?';
    if (*name)
        candidates_offer(candidates, name, "");
    free(name);
}

void candidates_of_kernels(const struct candidates *candidates, const char *path)
{
    struct trace *trace = open_definitions(path);
    struct string_map offered = {0};
    struct signature_event signature;

    if (!trace)
        return;
    for (const struct event *event; (event = trace_next(trace));) {
        if (!event_is(event, &signature_schema))
            continue;
        event_decode(event, &signature);

        const char *whole = span_string(signature.kernel);

        if (!string_map_get(&offered, whole)) {
            string_map_set(&offered, whole, &offered);
            offer_kernel(candidates, whole);
        }
    }
    string_map_free(&offered, NULL);
    trace_close(trace);
}

/* `command` has a NUL after each word. */
static void offer_pid(const struct candidates *candidates, pid_t pid, struct span command)
{
    char name[16], description[MAX_DESCRIPTION + 1] = "";

    for (size_t i = 0; i + 1 < command.size && i < MAX_DESCRIPTION; i++)
        description[i] = ((const char *)command.data)[i] ? ((const char *)command.data)[i] : ' ';
    snprintf(name, sizeof name, "%d", pid);
    candidates_offer(candidates, name, description);
}

void candidates_of_traced_pids(const struct candidates *candidates, const char *path)
{
    struct trace *trace = open_definitions(path);
    struct process_event process;

    if (!trace)
        return;
    for (const struct event *event; (event = trace_next(trace));)
        if (event_is(event, &process_schema)) {
            event_decode(event, &process);
            offer_pid(candidates, event->owner.pid, process.command);
        }
    trace_close(trace);
}

/* Empty if it cannot be read. */
static const char *read_of_process(pid_t pid, const char *name, struct text *contents)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    contents->length = 0;
    if (!read_file(path, MAX_PROC_FILE, contents))
        contents->length = 0;
    return text_string(contents);
}

static void offer_processes(const struct candidates *candidates, bool needs_library)
{
    DIR *folder = opendir("/proc");
    struct text contents = {0};
    struct stat file;

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = lookup_pid(entry->d_name);

        if (!pid || pid == getpid() || !starts_with(entry->d_name, candidates->item) ||
            fstatat(dirfd(folder), entry->d_name, &file, 0) != 0 || file.st_uid != geteuid())
            continue;
        if (needs_library && !strstr(read_of_process(pid, "maps", &contents), "/libflyrec.so") &&
            !strstr(contents.data, "/libflyrec-preload.so"))
            continue;
        /* The kernel's threads and zombies have no command line. */
        if (*read_of_process(pid, "cmdline", &contents))
            offer_pid(candidates, pid, text_span(&contents));
    }
    text_free(&contents);
    closedir(folder);
}

void candidates_of_running_pids(const struct candidates *candidates)
{
    size_t length = candidates->out->length;

    offer_processes(candidates, true);
    if (candidates->out->length == length)
        offer_processes(candidates, false);
}

static void offer_arena(void *candidates, struct arena *arena, const struct error *problem)
{
    struct arena_status status;

    if (problem)
        return;
    arena_status_read(&status, arena);
    for (size_t i = 0; i < status.count; i++)
        offer_pid(candidates, status.processes[i].pid, text_span(&status.processes[i].command));
    arena_status_free(&status);
}

void candidates_of_arena_pids(const struct candidates *candidates)
{
    struct error ignored;

    lookup_all(offer_arena, (void *)candidates, &ignored);
}
