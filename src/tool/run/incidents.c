// SPDX-License-Identifier: MIT
#include "tool/run/incidents.h"

#include "shared/base/affix.h"
#include "tool/analysis/incident/incident.h"
#include "tool/host/kernel_log.h"
#include "tool/run/run_metadata.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const file_names[] = {"incident.txt", "incident.json", "trace.dat"};

struct saved_incident {
    char *path;
    enum trigger trigger;
    uint64_t bytes;
};

static bool write_trace(const struct incidents *incidents, const struct trigger_hit *firing,
                        const char *folder, int fd)
{
    char *scratch = xasprintf("%s/spool", folder);
    struct metadata metadata = {0};

    run_metadata_add(&metadata, incidents->launch, NULL, NULL);
    metadata_add(&metadata, META_STOPPED, "an incident");

    bool written =
        recent_pages_write(&incidents->tail, incidents->drain,
                           &(struct recent_pages_output){.cause = firing->events,
                                                         .cause_count = firing->event_count,
                                                         .metadata = &metadata,
                                                         .scratch = scratch,
                                                         .fd = fd});

    metadata_free(&metadata);
    free(scratch);
    return written;
}

static bool write_files(const struct incidents *incidents, const struct incident *incident,
                        const char *folder, int at)
{
    struct text texts[2] = {0};
    bool written = true;

    incident_add_text(&texts[0], incident);
    incident_add_json(&texts[1], incident);
    for (size_t i = 0; written && i < COUNT_OF(file_names); i++) {
        int fd = openat(at, file_names[i], O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, PRIVATE_FILE);

        written = close_written(fd, fd >= 0 &&
                                        (i < COUNT_OF(texts)
                                             ? write_all(fd, texts[i].data, texts[i].length)
                                             : write_trace(incidents, incident->hit, folder, fd)) &&
                                        fsync(fd) == 0);
    }
    text_free(&texts[0]);
    text_free(&texts[1]);
    return written;
}

/* A case is many files in several folders, so the whole file system is synced. */
static bool sync_cases(const char *folder)
{
    int fd = folder ? open_directory(folder) : -1;

    return !folder || close_written(fd, fd >= 0 && syncfs(fd) == 0);
}

/* Removes only flyrec's files. If the user has added others, the folder stays. */
static void remove_folder(const char *path)
{
    int at = open_directory(path);

    if (at < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(file_names); i++)
        unlinkat(at, file_names[i], 0);
    close(at);
    rmdir(path);
}

static uint64_t bytes_in(const char *path)
{
    int at = open_directory(path);
    uint64_t bytes = 0;
    struct stat status;

    for (size_t i = 0; at >= 0 && i < COUNT_OF(file_names); i++)
        if (fstatat(at, file_names[i], &status, 0) == 0)
            bytes += (uint64_t)status.st_size;
    close_quietly(at);
    return bytes;
}

/* A storm of one kind must not push out the only incident of another. */
static void keep_within_budget(struct incidents *incidents)
{
    while (incidents->saved_count > 1) {
        struct saved_incident *saved = incidents->saved, *oldest = saved;
        size_t counts[1 << TRIGGER_COUNT] = {0};
        uint64_t bytes = 0;

        for (size_t i = 0; i < incidents->saved_count; i++) {
            counts[saved[i].trigger]++;
            bytes += saved[i].bytes;
        }
        if (incidents->saved_count <= INCIDENTS_KEPT && bytes <= INCIDENTS_KEPT_BYTES)
            return;
        for (size_t i = 1; i < incidents->saved_count; i++)
            if (counts[saved[i].trigger] > counts[oldest->trigger])
                oldest = &saved[i];
        remove_folder(oldest->path);
        free(oldest->path);
        memmove(oldest, oldest + 1,
                (size_t)(saved + --incidents->saved_count - oldest) * sizeof *saved);
        incidents->removed++;
    }
}

/* Returns 0 or an errno. */
static int write_folder(const struct incidents *incidents, const struct incident *incident,
                        const char *path)
{
    char *partial = xasprintf("%s.partial", path);
    int at = mkdir(partial, PRIVATE_FOLDER) == 0 ? open_directory(partial) : -1;
    bool is_whole =
        at >= 0 && write_files(incidents, incident, partial, at) && sync_cases(incidents->cases);
    int problem = at >= 0 && output_commit(partial, at, is_whole, path, COMMIT_SYNC) ? 0 : errno;

    if (at >= 0 && problem)
        remove_folder(partial);
    free(partial);
    return problem;
}

void incidents_save(struct incidents *incidents, struct triggers *triggers,
                    const struct trigger_hit *firing)
{
    const char *beside =
        incidents->beside && !starts_with(incidents->beside, "/dev/") ? incidents->beside : "";
    const char *slash = strrchr(beside, '/');
    char *parent = xasprintf("%.*s", slash ? (int)(slash - beside) + 1 : 0, beside), *path = NULL;
    struct incident incident = {.triggers = triggers, .hit = firing, .cases = incidents->cases};
    struct text cause = {0};

    /* Another run may have had the same pid. */
    while (!path || access(path, F_OK) == 0) {
        free(path);
        path = xasprintf("%sflyrec.incident.%d.%u", parent, incidents->launch->pid,
                         ++incidents->count);
    }
    incident.kernel_log_problem = kernel_log_read(KERNEL_LOG, &incident.kernel_log);
    incident_add_cause(&cause, triggers, firing);

    int problem = write_folder(incidents, &incident, path);

    if (problem)
        say("%s: %s; cannot save %s: %s", trigger_name(firing->trigger), text_string(&cause), path,
            strerror(problem));
    else
        say("%s: %s; saved in %s", trigger_name(firing->trigger), text_string(&cause), path);
    if (!problem) {
        *APPEND(incidents->saved, incidents->saved_count) =
            (struct saved_incident){xstrdup(path), firing->trigger, bytes_in(path)};
        keep_within_budget(incidents);
    }
    text_free(&incident.kernel_log);
    text_free(&cause);
    free(parent);
    free(path);
}

void incidents_conclude(const struct incidents *incidents, const struct triggers *triggers)
{
    for (unsigned trigger = 1; trigger < 1u << TRIGGER_COUNT; trigger <<= 1) {
        uint64_t count = triggers_passed_over(triggers, trigger);

        if (count)
            say("--on %s passed over %" PRIu64 " cause%s that came too soon after an incident",
                trigger_name(trigger), count, plural(count));
    }
    if (incidents->removed)
        say("removed %u older incident%s, since a run keeps %d, in at most %u MiB",
            incidents->removed, plural(incidents->removed), INCIDENTS_KEPT,
            INCIDENTS_KEPT_BYTES >> 20);
}

void incidents_free(struct incidents *incidents)
{
    for (size_t i = 0; i < incidents->saved_count; i++)
        free(incidents->saved[i].path);
    free(incidents->saved);
    recent_pages_free(&incidents->tail);
}
