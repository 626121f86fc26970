// SPDX-License-Identifier: MIT
/*
 * Children inherit LD_PRELOAD, and some programs cannot start with the tracer in it (see
 * shared/base/preloading.h). These wrappers of libc's functions remove the tracer for such
 * programs, and pass other calls on unchanged. They may run between vfork and exec, so they must
 * not use the heap.
 */
#include "inproc/tracer/loader/hook.h"
#include "shared/base/affix.h"
#include "shared/base/preloading.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* execl, execle and execlp are missing here because they are forwarded to the execv family. */
#define NEXT_FUNCTIONS(X) \
    X(execv) X(execve) X(execvp) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp)

enum exec_function {
#define INDEX(name) EXEC_##name,
    NEXT_FUNCTIONS(INDEX)
#undef INDEX
    EXEC_FUNCTION_COUNT
};

/* The arguments of any of those functions. Each function uses only some of the members. */
struct exec_call {
    enum exec_function function;
    const char *path;
    char *const *argv;
    int fd;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static void *next_function(enum exec_function function)
{
#define NAME(name) #name,
    static const char *const names[] = {NEXT_FUNCTIONS(NAME)};
#undef NAME
    static void *next[EXEC_FUNCTION_COUNT];

    return wrapped_function(names[function], &next[function]);
}

/* Look them all up at load time: dlsym is not safe after a fork, nor in a signal handler. */
static __attribute__((constructor)) void find_next_functions(void)
{
    int saved_errno = errno;

    for (enum exec_function function = 0; function < EXEC_FUNCTION_COUNT; function++)
        next_function(function);
    errno = saved_errno;
}

static int pass_on(const struct exec_call *call, char *const envp[])
{
    void *next = next_function(call->function);

    switch (call->function) {
    case EXEC_fexecve:
        return ((__typeof__(fexecve) *)next)(call->fd, call->argv, envp);
    case EXEC_execv:
    case EXEC_execvp:
        if (envp == environ)
            return ((__typeof__(execv) *)next)(call->path, call->argv);
        next = next_function(call->function == EXEC_execv ? EXEC_execve : EXEC_execvpe);
        return ((__typeof__(execve) *)next)(call->path, call->argv, envp);
    case EXEC_posix_spawn:
    case EXEC_posix_spawnp:
        return ((__typeof__(posix_spawn) *)next)(call->pid, call->path, call->actions,
                                                 call->attributes, call->argv, envp);
    default:
        return ((__typeof__(execve) *)next)(call->path, call->argv, envp);
    }
}

/* Leaves `found` empty if there is no such program. */
static void search_path(const char *name, char found[static PATH_MAX])
{
    const char *path = getenv("PATH");

    for (const char *at = path ? path : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");

        if (length + strlen(name) + sizeof "/" <= PATH_MAX) {
            stpcpy(stpcpy(mempcpy(found, at, length), length ? "/" : ""), name);
            if (access(found, X_OK) == 0)
                return;
        }
        at += length;
        if (!*at)
            break;
    }
    found[0] = '\0';
}

/* Not inlined, so that the large path buffer is off the stack by the time that libc runs. */
static __attribute__((noinline)) bool spare_program(const struct exec_call *call, char *list)
{
    char program[PATH_MAX];
    bool searches = call->function == EXEC_execvp || call->function == EXEC_execvpe ||
                    call->function == EXEC_posix_spawnp;

    if (call->function == EXEC_fexecve)
        snprintf(program, sizeof program, "/proc/self/fd/%d", call->fd);
    else if (searches && !strchr(call->path, '/'))
        search_path(call->path, program);
    else
        return preloading_remove_unloadable(call->path, list);
    return preloading_remove_unloadable(program, list);
}

static int start_program(const struct exec_call *call, char *const envp[])
{
    size_t count = 0;
    char *const *preload = NULL;

    for (; envp && envp[count]; count++)
        if (starts_with(envp[count], PRELOAD_PREFIX))
            preload = &envp[count];
    if (!preload)
        return pass_on(call, envp);

    int saved_errno = errno;
    size_t size = strlen(*preload) + 1;
    char *assignment = memcpy(alloca(size), *preload, size);
    bool is_changed = spare_program(call, assignment + strlen(PRELOAD_PREFIX));

    errno = saved_errno;
    if (!is_changed)
        return pass_on(call, envp);

    char **copy = memcpy(alloca((count + 1) * sizeof *copy), envp, (count + 1) * sizeof *copy);

    copy[preload - envp] = assignment;
    return pass_on(call, copy);
}

static int start_with_array(enum exec_function function, const char *path, char *const argv[],
                            char *const envp[])
{
    return start_program(&(struct exec_call){.function = function, .path = path, .argv = argv},
                         envp);
}

/* `rest` has the further arguments and a NULL; and after those the environment, if `has_envp`. */
static int start_with_list(enum exec_function function, const char *path, const char *first,
                           va_list rest, bool has_envp)
{
    size_t count = 1;
    va_list counting;

    va_copy(counting, rest);
    while (va_arg(counting, char *))
        count++;
    va_end(counting);

    char **argv = alloca((count + 1) * sizeof *argv);

    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return start_with_array(function, path, argv, has_envp ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_FORM(name, function, has_envp)                           \
    EXPORTED int name(const char *path, const char *first, ...)              \
    {                                                                        \
        va_list rest;                                                        \
                                                                             \
        va_start(rest, first);                                               \
        int result = start_with_list(function, path, first, rest, has_envp); \
        va_end(rest);                                                        \
        return result;                                                       \
    }

#define DEFINE_SPAWN(name)                                                                         \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) \
    {                                                                                              \
        return start_program(&(struct exec_call){.function = EXEC_##name,                          \
                                                 .path = path,                                     \
                                                 .argv = argv,                                     \
                                                 .pid = pid,                                       \
                                                 .actions = actions,                               \
                                                 .attributes = attributes},                        \
                             envp);                                                                \
    }

DEFINE_LIST_FORM(execl, EXEC_execv, false)
DEFINE_LIST_FORM(execle, EXEC_execve, true)
DEFINE_LIST_FORM(execlp, EXEC_execvp, false)
DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)

EXPORTED int execv(const char *path, char *const argv[])
{
    return start_with_array(EXEC_execv, path, argv, environ);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return start_with_array(EXEC_execve, path, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return start_with_array(EXEC_execvp, file, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return start_with_array(EXEC_execvpe, file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return start_program(&(struct exec_call){.function = EXEC_fexecve, .argv = argv, .fd = fd},
                         envp);
}
