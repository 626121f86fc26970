// SPDX-License-Identifier: MIT
#include "collect/output.h"

#include "util/alloc.h"
#include "util/io.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The innermost launcher first: torchrun and mpirun both run under Slurm. */
static const struct launcher {
    const char *rank, *size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, /* a batch script itself has a rank, but no step */
};

static const char *number_named(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value && value[strspn(value, "0123456789")] == '\0' ? value : NULL;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (number_named(launchers[i].rank))
            return &launchers[i];
    return NULL;
}

const char *output_rank(void)
{
    const struct launcher *launcher = find_launcher();

    return launcher ? number_named(launcher->rank) : NULL;
}

bool output_is_one_of_many(void)
{
    const struct launcher *launcher = find_launcher();
    const char *rank = output_rank(), *size = launcher ? number_named(launcher->size) : NULL;

    return (rank && strtoull(rank, NULL, 10) > 0) || (size && strtoull(size, NULL, 10) > 1);
}

/* `*form` is at the letter behind a %, and is left at the form's last character. */
static bool expand_form(struct text *name, const char **form, pid_t pid, struct error *error)
{
    const char *close = strchr(*form, '}');
    char host[HOST_NAME_MAX + 1] = "";

    if (**form == '%') {
        text_add_char(name, '%');
    } else if (**form == 'p') {
        text_add_signed(name, pid);
    } else if (**form == 'h') {
        gethostname(host, sizeof host - 1);
        text_add(name, host);
    } else if (**form == 'r') {
        const char *rank = output_rank();

        text_add(name, rank ? rank : "0");
    } else if (strncmp(*form, "q{", 2) == 0 && close) {
        char *variable = xasprintf("%.*s", (int)(close - *form - 2), *form + 2);
        const char *value = getenv(variable);

        if (value)
            text_add(name, value);
        else
            error_set(error, "the output's name uses the variable %s, which is not set", variable);
        free(variable);
        *form = close;
        return value != NULL;
    } else {
        return fail(error, "'%%%.1s' in the output's name is none of %%p, %%h, %%r, %%q{VAR}, %%%%",
                    *form);
    }
    return true;
}

char *output_expand(const char *pattern, pid_t pid, struct error *error)
{
    struct text name = {0};

    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            text_add_char(&name, *at);
            continue;
        }
        at++;
        if (!expand_form(&name, &at, pid, error)) {
            text_free(&name);
            return NULL;
        }
    }
    text_string(&name);
    return name.data;
}

/* For a file that may not be there. */
static char *in_resolved_folder(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *given = xasprintf("%.*s.", (int)(name - path), path), *folder = realpath(given, NULL);
    char *resolved = folder ? xasprintf("%s/%s", folder[1] ? folder : "", name) : xstrdup(path);

    free(folder);
    free(given);
    return resolved;
}

char *output_absolute_path(const char *path)
{
    char *resolved = realpath(path, NULL), target[PATH_MAX];
    ssize_t length;

    if (resolved)
        return resolved;
    resolved = in_resolved_folder(path);
    /* A link may lead to a file that is yet to be made. */
    while (*resolved == '/' && access(resolved, F_OK) != 0 && errno == ENOENT &&
           (length = readlink(resolved, target, sizeof target)) > 0) {
        int folder = *target == '/' ? 0 : (int)(strrchr(resolved, '/') + 1 - resolved);
        char *next = xasprintf("%.*s%.*s", folder, resolved, (int)length, target);

        free(resolved);
        resolved = in_resolved_folder(next);
        free(next);
    }
    return resolved;
}

bool output_is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;

    char *paths[] = {output_absolute_path(a), output_absolute_path(b)};
    bool same = strcmp(paths[0], paths[1]) == 0;

    free(paths[0]);
    free(paths[1]);
    return same;
}

bool output_prepare(struct output *output, const char *path, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    const char *temporary = getenv("TMPDIR");
    uint32_t unique =
        (uint32_t)hash_slot(clock_ns(CLOCK_REALTIME), UINT32_MAX) ^ (uint32_t)getpid();

    *output = (struct output){.device = -1};
    if (!*path || (!exists && errno != ENOENT) || (exists && access(path, W_OK) != 0))
        return fail(error, "%s", strerror(*path ? errno : ENOENT));
    if (exists && !S_ISREG(status.st_mode)) {
        output->device = open(path, O_WRONLY | O_CLOEXEC);
        if (output->device < 0)
            return fail(error, "%s", strerror(errno));
    }
    output->path = output_absolute_path(path);
    if (output->device >= 0)
        output->scratch = xasprintf("%s/flyrec.%08x",
                                    temporary && *temporary == '/' ? temporary : "/tmp", unique);
    else
        output->scratch = xasprintf("%s.%08x", output->path, unique);
    return true;
}

int output_begin(const struct output *output)
{
    char *name = xasprintf("%s.new", output->scratch);
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    free(name);
    return fd;
}

static bool copy_to_device(int from, int device)
{
    char buffer[1 << 16];
    ssize_t size;

    while ((size = read(from, buffer, sizeof buffer)) > 0)
        if (!write_all(device, buffer, (size_t)size))
            return false;
    return size == 0;
}

bool output_end(const struct output *output, int fd, bool whole)
{
    char *name = xasprintf("%s.new", output->scratch), *old = xasprintf("%s.old", output->path);
    int problem = whole ? 0 : errno;

    if (!problem && output->device >= 0 && !copy_to_device(fd, output->device))
        problem = errno;
    if (close(fd) != 0 && !problem)
        problem = errno;
    if (!problem && output->device < 0 &&
        ((rename(output->path, old) != 0 && errno != ENOENT) || rename(name, output->path) != 0))
        problem = errno;
    unlink(name);
    free(name);
    free(old);
    errno = problem;
    return whole && !problem;
}

void output_free(struct output *output)
{
    if (output->device >= 0)
        close(output->device);
    free(output->path);
    free(output->scratch);
}
