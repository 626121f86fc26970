// SPDX-License-Identifier: MIT
#include "tool/analysis/doctor/probe.h"

#include "tool/cases/replay/runner.h"
#include "util/io.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 30

/* Runs in the child, and writes its answer to `out`. Returns false if it could not. */
typedef bool probe_fn(int out, const char *argument);

static bool probe_in_child(probe_fn *probe, const char *argument, struct text *out,
                           struct error *error)
{
    int ends[2], status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char buffer[4096];

    if (child < 0)
        return fail(error, "could not be started: %s", strerror(errno));
    if (child == 0) {
        alarm(TIMEOUT_SECONDS);
        _exit(!probe(ends[1], argument));
    }
    close(ends[1]);
    for (ssize_t size; (size = read(ends[0], buffer, sizeof buffer)) > 0;)
        text_add_bytes(out, buffer, (size_t)size);
    close(ends[0]);
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return fail(error, "did not end within %d seconds", TIMEOUT_SECONDS);
    return status == 0 || fail(error, "has crashed");
}

static bool load_library(int out, const char *path)
{
    const char *problem = dlopen(path, RTLD_NOW) ? "" : dlerror();

    return write_all(out, problem, strlen(problem));
}

bool probe_library(const char *path, struct text *problem, struct error *error)
{
    return probe_in_child(load_library, path, problem, error);
}

static bool start_runner(int out, const char *argument)
{
    struct error error;

    dup2(out, STDOUT_FILENO);
    runner_exec((char *[]){RUNNER_NAME, (char *)argument, NULL}, &error);
    say("%s", error.message);
    return false;
}

bool probe_devices(struct text *lines, struct error *error)
{
    return probe_in_child(start_runner, RUNNER_LIST_DEVICES, lines, error);
}
