// SPDX-License-Identifier: MIT
#include "collect/launch.h"

#include "arena/folder.h"
#include "arena/futex.h"
#include "arena/presence.h"
#include "collect/damage.h"
#include "collect/executable.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* How long a process that outlives the program has to make its first accelerator call. */
#define ORPHAN_GRACE_NS (2 * NS_PER_SECOND)
#define MAX_GENERATIONS 64
#define ORPHAN_POLL_NS (50 * NS_PER_MS)

static const int passed_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

/* For the signal handler. */
static uint32_t *volatile doorbell;
static volatile sig_atomic_t running_pid;
static volatile sig_atomic_t asked_to_stop;
static volatile sig_atomic_t under_nohup;

static uint32_t doorbell_seen;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    pid_t pid = running_pid;

    (void)context;
    /* What the terminal sends reaches the program by itself, except the hang-up of a session. */
    bool shared = info->si_code == SI_KERNEL && !(signal == SIGHUP && getsid(0) == getpid());

    if (signal != SIGCHLD && pid && !shared && info->si_pid != pid)
        kill(pid, signal);
    if (signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
        (signal == SIGHUP && !under_nohup))
        asked_to_stop = 1;
    if (doorbell)
        futex_signal(doorbell);
    errno = saved_errno;
}

bool launch_is_under_nohup(void)
{
    struct sigaction action;

    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void handle_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigset_t handled;

    under_nohup = launch_is_under_nohup();
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaction(SIGCHLD, &action, NULL);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaction(passed_signals[i], &action, NULL);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    /* A closed pipe or a full quota is an error to report, while the program runs on. */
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
    environment_add(&environment, ARENA_VARIABLE, launch->arena.path);
    if (getenv("FLYREC_RECORD"))
        environment_add(&environment, "FLYREC_RECORD", "1");
    /* Orphans come to us, so that we know when the last process of the run has ended. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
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

int launch_prepare(struct launch *launch, char **argv, const struct settings *settings,
                   enum on_full on_full)
{
    struct arena_plan plan = {settings->ring_bytes, on_full, .collected = true,
                              .bytes = settings->arena_bytes};
    char folder[PATH_MAX];
    int status = EXIT_FLYREC_FAILED;
    struct error error;

    *launch = (struct launch){.argv = argv, .path = executable_find(argv[0], &status, &error)};
    if (!launch->path || !folder_find(folder, &error) ||
        !arena_create(&launch->arena, folder, &plan, &error)) {
        say("%s", error.message);
        free(launch->path);
        return status;
    }
    if (!start_child(launch, settings, &error)) {
        say("%s", error.message);
        launch_close(launch, false);
        return EXIT_FLYREC_FAILED;
    }
    /* After the fork, so that the program inherits the dispositions that we did. */
    doorbell = &launch->arena.header->doorbell;
    running_pid = launch->pid;
    /* The same share of the processor, but a wake-up does not preempt the program's threads. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    handle_signals();
    return 0;
}

void launch_cancel(struct launch *launch)
{
    running_pid = 0;
    close(launch->control);
    waitpid(launch->pid, NULL, 0);
    launch_close(launch, false);
}

int launch_go(struct launch *launch)
{
    const char *obstacle = executable_obstacle(launch->path);
    int problem = 0;

    if (obstacle)
        say("%s %s, so flyrec's library cannot be loaded into it; it runs untraced",
            launch->argv[0], obstacle);
    launch->obstacle = obstacle;
    launch->arena.header->program = (uint32_t)launch->pid;
    launch->as_launched = *launch->arena.header;
    if (!write_all(launch->control, "!", 1) ||
        read(launch->control, &problem, sizeof problem) <= 0) {
        close(launch->control);
        return 0;
    }
    say("cannot run %s: %s", launch->argv[0],
        problem == ENOENT ? "its interpreter does not exist" : strerror(problem));
    return EXIT_CANNOT_RUN;
}

/* Returns whether any child is left. */
static bool reap(struct launch *launch)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != launch->pid)
            continue;
        running_pid = 0;
        launch->ended = true;
        launch->ended_at = clock_ns(CLOCK_MONOTONIC);
        launch->status = status;
        launch->interrupted = asked_to_stop || launch->was_ended;
        asked_to_stop = 0;
    }
    return pid == 0;
}

static bool follows_orphans(struct launch *launch)
{
    if (!asked_to_stop && clock_ns(CLOCK_MONOTONIC) - launch->ended_at < ORPHAN_GRACE_NS)
        return true;

    pid_t writer = asked_to_stop || launch->interrupted ? 0 : arena_living_writer(&launch->arena);

    if (!writer)
        say("%s has left processes running, which are no longer traced", launch->argv[0]);
    else if (!launch->said_waiting)
        say("%s has ended; still tracing process %d, which it left running (Ctrl-C stops)",
            launch->argv[0], writer);
    launch->said_waiting = true;
    return writer != 0;
}

bool launch_wait(struct launch *launch, uint64_t timeout_ns)
{
    /* Pairs with the acquire in futex_read(): a writer that sees this sees the round's answers. */
    __atomic_fetch_add(&launch->arena.header->rounds, 1, __ATOMIC_RELEASE);
    futex_sleep(doorbell, doorbell_seen,
                launch->ended ? min_u64(timeout_ns, ORPHAN_POLL_NS) : timeout_ns);
    doorbell_seen = futex_read(doorbell);

    bool has_children = reap(launch);

    damage_mend_header(launch->arena.header, &launch->as_launched);
    return has_children && (!launch->ended || follows_orphans(launch));
}

/* The pid is from shared memory, or from another namespace, so it may be anybody's. */
static bool is_descendant(pid_t pid)
{
    struct text status = {0};

    for (size_t steps = 0; pid > 1 && pid != getpid() && steps < MAX_GENERATIONS; steps++) {
        char *path = xasprintf("/proc/%d/status", pid);
        const char *parent;

        status.length = 0;
        parent =
            read_file(path, 1u << 16, &status) ? strstr(text_string(&status), "\nPPid:") : NULL;
        pid = parent ? (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10) : 0;
        free(path);
    }
    text_free(&status);
    return pid == getpid();
}

void launch_end(struct launch *launch, pid_t culprit, int signal)
{
    if (culprit != launch->pid && culprit != getpid() && is_descendant(culprit))
        kill(culprit, signal);
    if (!launch->ended)
        kill(launch->pid, signal);
    launch->was_ended = true;
}

void launch_close(struct launch *launch, bool keep_arena)
{
    doorbell = NULL;
    if (!keep_arena)
        unlink(launch->arena.path);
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
