// SPDX-License-Identifier: MIT
#include "tool/run/signals.h"

#include "shared/arena/futex.h"
#include "util/alloc.h"
#include "util/installation.h"
#include "util/io.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define WITNESS "signal-witness"

/*
 * A sender that goes through the processes one by one has this long to get from flyrec to the
 * witness. A signal to flyrec alone is late by as much.
 */
#define HOLD_NS (50 * NS_PER_MS)
/*
 * How long a signal that the witness reported can still be matched with one that flyrec receives.
 */
#define SIGHTING_LIFETIME_NS (250 * NS_PER_MS)
#define ANSWER_TIMEOUT_MS 1000
#define MAX_HELD 64

/*
 * The real-time signals are forwarded too. Job control signals act on flyrec itself, as a shell
 * expects.
 */
static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT,   SIGUSR1, SIGUSR2,
                                        SIGALRM, SIGTERM, SIGURG,  SIGVTALRM, SIGPROF, SIGWINCH,
                                        SIGIO,   SIGPWR,  SIGXCPU, SIGSTKFLT, SIGSYS,  SIGTRAP};

struct held_signal {
    struct signalfd_siginfo info;
    uint64_t due;
};

static struct {
    pthread_mutex_t lock; /* guards `program`, `doorbell` and `is_asked_to_stop` */
    pid_t program;        /* 0 once it has ended */
    uint32_t *doorbell;
    bool is_asked_to_stop;

    pid_t witness;
    bool is_under_nohup;

    /* Used only by the forwarding thread: */
    int signals, socket; /* `socket` is -1 without a witness */
    struct {
        unsigned count; /* reports of the witness that are not matched yet */
        uint64_t time;
    } sightings[NSIG];
    struct held_signal held[MAX_HELD]; /* the oldest first */
    size_t held_count;
} forwarder = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* For the handler of SIGCHLD. */
static uint32_t *volatile child_bell;

static void on_child(int signal)
{
    int saved_errno = errno;
    uint32_t *bell = child_bell;

    (void)signal;
    if (bell)
        futex_signal(bell);
    errno = saved_errno;
}

/*
 * The witness gets the program's arguments, so that a `pkill -f` for them hits all three processes.
 */
static void start_witness(char **argv)
{
    char path[PATH_MAX], name[] = WITNESS, **words = NULL, *no_variables[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    struct error ignored;
    size_t count = 0;
    sigset_t all;
    int ends[2];

    forwarder.socket = -1;
    if (!installation_find("flyrec/" WITNESS, path, &ignored) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    *APPEND(words, count) = name;
    do
        *APPEND(words, count) = *argv;
    while (*argv++);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (posix_spawn(&forwarder.witness, path, &actions, &attributes, words, no_variables) == 0) {
        forwarder.socket = ends[0];
    } else {
        forwarder.witness = 0;
        close(ends[0]);
    }
    close(ends[1]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(words);
}

static unsigned fresh_sightings(uint32_t signal)
{
    return clock_ns(CLOCK_MONOTONIC) - forwarder.sightings[signal].time < SIGHTING_LIFETIME_NS
               ? forwarder.sightings[signal].count
               : 0;
}

/* Reads one report from the witness. False at the end of its answer, or if the witness has gone. */
static bool take_report(void)
{
    uint8_t signal = 0;

    if (read(forwarder.socket, &signal, 1) != 1) {
        close(forwarder.socket);
        forwarder.socket = -1;
    } else if (signal && signal < NSIG) {
        forwarder.sightings[signal].count = fresh_sightings(signal) + 1;
        forwarder.sightings[signal].time = clock_ns(CLOCK_MONOTONIC);
    }
    return signal != 0;
}

/*
 * Whether the witness got the signal too. It is asked, since on a busy machine it may not have run
 * yet.
 */
static bool take_sighting(uint32_t signal)
{
    struct pollfd answer = {.fd = forwarder.socket, .events = POLLIN};

    if (!fresh_sightings(signal) && send(forwarder.socket, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
        while (poll(&answer, 1, ANSWER_TIMEOUT_MS) > 0 && take_report())
            continue;
    if (!fresh_sightings(signal))
        return false;
    forwarder.sightings[signal].count--;
    return true;
}

static void pass_on(const struct signalfd_siginfo *info)
{
    pthread_mutex_lock(&forwarder.lock);

    pid_t program = forwarder.program;
    /* What the program sends to its parent is not meant for itself. */
    bool is_wanted = program && (pid_t)info->ssi_pid != program;

    if (is_wanted && info->ssi_code == SI_QUEUE)
        sigqueue(program, (int)info->ssi_signo,
                 (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else if (is_wanted)
        kill(program, (int)info->ssi_signo);
    pthread_mutex_unlock(&forwarder.lock);
}

/*
 * Whether a signal to the group missed the program, which has left the group, and must be
 * forwarded. If flyrec leads the group, the untraced program would have led it and could not have
 * left. Otherwise the program left on purpose, and the terminal's signals are not forwarded.
 */
static bool has_missed_program(const struct signalfd_siginfo *info)
{
    pthread_mutex_lock(&forwarder.lock);

    bool has_left = forwarder.program && getpgid(forwarder.program) != getpgrp();

    pthread_mutex_unlock(&forwarder.lock);
    return has_left && (getpgrp() == getpid() || info->ssi_code != SI_KERNEL);
}

/* `timeout` signals its child and then the group, and means one signal by that. */
static void merge_repeats(uint32_t signal)
{
    size_t kept = 0;
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, (int)signal);
    sigtimedwait(&only, NULL, &(struct timespec){0});
    for (size_t i = 0; i < forwarder.held_count; i++)
        if (forwarder.held[i].info.ssi_signo != signal)
            forwarder.held[kept++] = forwarder.held[i];
    forwarder.held_count = kept;
}

/*
 * Handles a signal that was sent to the whole group. Returns false if it was sent to flyrec alone.
 */
static bool settle_if_shared(const struct signalfd_siginfo *info)
{
    /* The terminal signals whole groups, except that a session's leader is told of a hang-up. */
    bool is_from_terminal =
        info->ssi_code == SI_KERNEL && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());

    if (!take_sighting(info->ssi_signo) && !(forwarder.socket < 0 && is_from_terminal))
        return false;
    /* Real-time signals are queued, so each of them counts. */
    if ((int)info->ssi_signo < SIGRTMIN)
        merge_repeats(info->ssi_signo);
    if (has_missed_program(info))
        pass_on(info);
    return true;
}

static void release_oldest(void)
{
    struct signalfd_siginfo info = forwarder.held[0].info;

    memmove(forwarder.held, forwarder.held + 1, --forwarder.held_count * sizeof *forwarder.held);
    if (!settle_if_shared(&info))
        pass_on(&info);
}

static void take_signal(void)
{
    struct signalfd_siginfo info;

    if (read(forwarder.signals, &info, sizeof info) != sizeof info)
        return;

    uint32_t signal = info.ssi_signo;

    /* A SIGXCPU from the kernel is about flyrec's own CPU time. */
    if (signal == SIGXCPU && info.ssi_code == SI_KERNEL)
        return;
    pthread_mutex_lock(&forwarder.lock);
    forwarder.is_asked_to_stop |= signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
                                  (signal == SIGHUP && !forwarder.is_under_nohup);
    if (forwarder.doorbell)
        futex_signal(forwarder.doorbell);
    pthread_mutex_unlock(&forwarder.lock);
    if (settle_if_shared(&info))
        return;
    if (forwarder.held_count == MAX_HELD)
        release_oldest();
    forwarder.held[forwarder.held_count++] =
        (struct held_signal){.info = info, .due = clock_ns(CLOCK_MONOTONIC) + HOLD_NS};
}

static void *forward(void *unused)
{
    pthread_setname_np(pthread_self(), "forwarder");
    for (;;) {
        struct pollfd sources[] = {
            {.fd = forwarder.signals, .events = POLLIN},
            {.fd = forwarder.socket, .events = POLLIN},
        };
        uint64_t now = clock_ns(CLOCK_MONOTONIC), due = forwarder.held[0].due;

        if (forwarder.held_count && due <= now) {
            release_oldest();
            continue;
        }
        poll(sources, COUNT_OF(sources),
             forwarder.held_count ? (int)((due - now) / NS_PER_MS) + 1 : -1);
        if (sources[1].revents)
            take_report();
        if (sources[0].revents)
            take_signal();
    }
    return unused;
}

void signals_start_forwarding(pid_t program, char **argv, uint32_t *doorbell, bool is_under_nohup)
{
    sigset_t taken, child, before;
    pthread_t thread;

    forwarder.program = program;
    forwarder.doorbell = child_bell = doorbell;
    forwarder.is_under_nohup = is_under_nohup;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
    sigemptyset(&taken);
    for (size_t i = 0; i < COUNT_OF(forwarded_signals); i++)
        sigaddset(&taken, forwarded_signals[i]);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
        sigaddset(&taken, signal);
    /* The witness comes first, so that it misses no signal to the group which flyrec takes. */
    start_witness(argv);
    pthread_sigmask(SIG_BLOCK, &taken, &before);
    forwarder.signals = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, NULL);
    if (forwarder.signals >= 0 && pthread_create(&thread, NULL, forward, NULL) == 0) {
        pthread_detach(thread);
    } else {
        say("warning: there are no resources to pass signals on with; send them to process %d",
            program);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    pthread_sigmask(SIG_UNBLOCK, &child, NULL);
}

void signals_forget_child(pid_t child)
{
    pthread_mutex_lock(&forwarder.lock);
    if (forwarder.program == child)
        forwarder.program = 0;
    pthread_mutex_unlock(&forwarder.lock);
    if (forwarder.witness == child)
        forwarder.witness = 0;
}

void signals_finish(void)
{
    pthread_mutex_lock(&forwarder.lock);
    forwarder.doorbell = child_bell = NULL;
    pthread_mutex_unlock(&forwarder.lock);
    if (forwarder.witness) {
        kill(forwarder.witness, SIGKILL);
        waitpid(forwarder.witness, NULL, 0);
    }
    forwarder.witness = 0;
}

bool signals_take_stop_request(void)
{
    pthread_mutex_lock(&forwarder.lock);

    bool is_asked = forwarder.is_asked_to_stop;

    forwarder.is_asked_to_stop = false;
    pthread_mutex_unlock(&forwarder.lock);
    return is_asked;
}
