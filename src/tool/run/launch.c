// SPDX-License-Identifier: MIT
#include "tool/run/launch.h"

#include "shared/arena/flags.h"
#include "shared/arena/folder.h"
#include "shared/arena/futex.h"
#include "shared/arena/identity.h"
#include "shared/arena/liveness.h"
#include "tool/collect/damage.h"
#include "tool/host/executable.h"
#include "tool/host/processes.h"
#include "tool/run/signals.h"
#include "util/alloc.h"
#include "util/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* How long a process that outlives the program has to make its first accelerator call. */
#define ORPHAN_GRACE_NS (2 * NS_PER_SECOND)
#define ORPHAN_POLL_NS (50 * NS_PER_MS)

/* Whether SIGHUP is being ignored. Ask before it gets a handler. */
static bool is_under_nohup(void)
{
    struct sigaction action;

    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void launch_catch_stop_signals(void (*handler)(int signal))
{
    const struct sigaction stop = {.sa_handler = handler, .sa_flags = SA_RESTART};

    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (!is_under_nohup())
        sigaction(SIGHUP, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static _Noreturn void be_the_child(const struct launch *launch, int control,
                                   const struct environment *environment)
{
    char word;

    if (read(control, &word, 1) != 1)
        _exit(EXIT_FLYREC_FAILED);
    for (size_t i = 0; i < environment->count; i++)
        putenv(environment->assignments[i]);
    /* Unlike execv, this gives a script without "#!" to the shell. */
    execvp(launch->path, launch->argv);

    int problem = errno;

    write_all(control, &problem, sizeof problem);
    _exit(EXIT_CANNOT_RUN);
}

static bool start_child(struct launch *launch, const struct settings *settings, struct error *error)
{
    struct environment environment;
    int ends[2];

    if (!environment_build(&environment, settings, error))
        return false;
    environment_drop_preload(&environment, launch->path);
    environment_add(&environment, ARENA_VARIABLE, launch->arena.path);
    if (getenv("FLYREC_RECORD"))
        environment_add(&environment, "FLYREC_RECORD", "1");
    launch->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (launch->pid == 0) {
        close(ends[0]);
        be_the_child(launch, ends[1], &environment);
    }
    if (launch->pid < 0) {
        error_set(error, "cannot start a process: %s", strerror(errno));
    } else {
        close(ends[1]);
        launch->control = ends[0];
    }
    environment_free(&environment);
    return launch->pid > 0;
}

static bool needs_scoreboard(const struct settings *settings)
{
    return settings->triggers || settings->hang_ns;
}

static bool make_arena(struct launch *launch, const struct settings *settings, enum on_full on_full,
                       struct error *error)
{
    struct arena_plan plan = {.ring_bytes = settings->ring_bytes,
                              .on_full = on_full,
                              .collected = true,
                              .bytes = settings->arena_bytes};
    char folder[PATH_MAX];

    if (!folder_find(folder, error))
        return false;
    retention_make_room(folder, settings->kept,
                        needs_scoreboard(settings) ? scoreboard_file_bytes() : 0);
    if (!arena_create(&launch->arena, folder, &plan, error))
        return false;
    if (launch->path)
        identity_of_command(launch->arena.header, launch->path, launch->argv);
    return true;
}

static volatile sig_atomic_t is_told_to_stop;

static void note_stop_request(int signal)
{
    (void)signal;
    is_told_to_stop = 1;
}

static int prepare_without_program(struct launch *launch, char **argv,
                                   const struct settings *settings, enum on_full on_full)
{
    struct error error;

    *launch = (struct launch){.argv = argv};
    if (!make_arena(launch, settings, on_full, &error)) {
        say("%s", error.message);
        return EXIT_FLYREC_FAILED;
    }
    launch_catch_stop_signals(note_stop_request);
    return 0;
}

int launch_prepare(struct launch *launch, char **argv, const struct settings *settings,
                   enum on_full on_full)
{
    int status = EXIT_FLYREC_FAILED;
    struct error error;

    if (!argv[0])
        return prepare_without_program(launch, argv, settings, on_full);
    *launch = (struct launch){.argv = argv, .path = executable_find(argv[0], &status, &error)};
    if (!launch->path || !make_arena(launch, settings, on_full, &error)) {
        say("%s", error.message);
        free(launch->path);
        return status;
    }
    if ((needs_scoreboard(settings) &&
         !(launch->scoreboard = scoreboard_create(&launch->arena, &error))) ||
        !start_child(launch, settings, &error)) {
        say("%s", error.message);
        launch_close(launch, false);
        return EXIT_FLYREC_FAILED;
    }
    /* SCHED_BATCH gets the same share of the CPU, but its wake-ups do not preempt the program. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    /*
     * This comes after the fork, so that the program inherits flyrec's original dispositions and
     * mask.
     */
    signals_start_forwarding(launch->pid, argv, &launch->arena.header->doorbell, is_under_nohup());
    /* A closed pipe or a full quota is an error to report, while the program runs on. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return 0;
}

void launch_cancel(struct launch *launch)
{
    if (launch->pid) {
        signals_forget_child(launch->pid);
        close(launch->control);
        waitpid(launch->pid, NULL, 0);
    }
    launch_close(launch, false);
}

/* flyrec's own descriptors are close-on-exec, so any other one is shared with the program. */
static bool is_inherited_pipe(int fd)
{
    struct stat status;

    return fcntl(fd, F_GETFD) == 0 && fstat(fd, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/*
 * Drops flyrec's copies of inherited pipes, so that the other end notices when the program closes
 * one. flyrec's outputs have their own descriptors.
 */
static void let_go_of_pipes(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (const struct dirent *entry;
         descriptors && nothing >= 0 && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (entry->d_name[0] != '.' && fd != STDERR_FILENO && is_inherited_pipe(fd))
            dup2(nothing, fd);
    }
    if (descriptors)
        closedir(descriptors);
    close_quietly(nothing);
}

int launch_go(struct launch *launch)
{
    if (!launch->pid)
        return 0;

    const char *obstacle = executable_obstacle(launch->path);
    int problem = 0;

    if (obstacle)
        say("%s %s, so flyrec's library cannot be loaded into it; it runs untraced",
            launch->argv[0], obstacle);
    launch->obstacle = obstacle;
    launch->arena.header->program = (uint32_t)launch->pid;
    launch->as_launched = *launch->arena.header;
    let_go_of_pipes();
    if (!write_all(launch->control, "!", 1) ||
        read(launch->control, &problem, sizeof problem) <= 0) {
        close(launch->control);
        return 0;
    }
    say("cannot run %s: %s", launch->argv[0],
        problem == ENOENT ? "its interpreter does not exist" : strerror(problem));
    return EXIT_CANNOT_RUN;
}

/* flyrec has other children too: the witness, and all orphans if it is a container's init. */
static void reap(struct launch *launch)
{
    siginfo_t child;
    int status;

    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid) {
        signals_forget_child(child.si_pid);
        if (waitpid(child.si_pid, &status, 0) != launch->pid || launch->ended)
            continue;
        launch->status = status;
        launch->ended = true;
        launch->ended_at = clock_ns(CLOCK_MONOTONIC);
        launch->interrupted = signals_take_stop_request() || launch->was_ended;
        if (WIFSIGNALED(status))
            arena_set_flag(launch->arena.header, ARENA_CRASHED);
    }
}

/*
 * Whether to keep tracing processes that outlived the program. They are found in /proc: as a
 * subreaper, flyrec would hang a process that waits for init to become its parent.
 */
static bool follows_orphans(struct launch *launch)
{
    bool is_asked_to_stop = signals_take_stop_request();

    if (!arena_has_writers(&launch->arena) && !processes_may_join(&launch->arena))
        return false;
    if (!is_asked_to_stop && clock_ns(CLOCK_MONOTONIC) - launch->ended_at < ORPHAN_GRACE_NS)
        return true;

    pid_t writer =
        is_asked_to_stop || launch->interrupted ? 0 : processes_any_writer(&launch->arena);

    if (writer && !launch->said_waiting)
        say("%s has ended; still tracing process %d, which it left running (Ctrl-C stops)",
            launch->argv[0], writer);
    /* The last writer may have ended since the first look. */
    if (!writer && (arena_has_writers(&launch->arena) || processes_may_join(&launch->arena)))
        say("%s has left processes running, which are no longer traced", launch->argv[0]);
    launch->said_waiting = true;
    return writer != 0;
}

bool launch_wait(struct launch *launch, uint64_t timeout_ns)
{
    struct arena_header *header = launch->arena.header;

    /* Pairs with the acquire in futex_read(): a writer that sees this sees the round's answers. */
    __atomic_fetch_add(&header->rounds, 1, __ATOMIC_RELEASE);
    futex_sleep(&header->doorbell, launch->doorbell_seen,
                launch->ended ? min_u64(timeout_ns, ORPHAN_POLL_NS) : timeout_ns);
    launch->doorbell_seen = futex_read(&header->doorbell);
    arena_heartbeat(header);
    if (!launch->pid)
        return !is_told_to_stop;
    reap(launch);
    damage_mend_header(header, &launch->as_launched);
    return !launch->ended || follows_orphans(launch);
}

void launch_end(struct launch *launch, pid_t culprit, int signal)
{
    pid_t writer = processes_find_writer(&launch->arena, culprit);

    if (writer && (writer != launch->pid || launch->ended))
        kill(writer, signal);
    if (!launch->ended)
        kill(launch->pid, signal);
    launch->was_ended = true;
}

void launch_close(struct launch *launch, bool keep_arena)
{
    if (launch->argv[0])
        signals_finish();
    if (!keep_arena)
        unlink(launch->arena.path);
    scoreboard_close(launch->scoreboard);
    arena_close(&launch->arena);
    free(launch->path);
}

int launch_pass_on_status(const struct launch *launch)
{
    if (!WIFSIGNALED(launch->status))
        return WEXITSTATUS(launch->status);

    int fatal = WTERMSIG(launch->status);
    sigset_t only;

    /* A core of ours would be useless, and might replace the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    sigemptyset(&only);
    sigaddset(&only, fatal);
    signal(fatal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(fatal);
    return 128 + fatal;
}
