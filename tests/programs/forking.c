// SPDX-License-Identifier: MIT
/* Programs that log, and fork in every way. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static FLYREC_DEFINE_CHANNEL(host, "host", 3, 0, 0);

static void log_numbers(const char *who, long count)
{
    for (long i = 0; i < count; i++)
        flyrec_event(host, 0, "step who=%s number=%ld", who, i);
}

static void wait_for_success(void)
{
    int status;

    REQUIRE(wait(&status) > 0 && status == 0);
}

static void *open_and_close(void *stop)
{
    /* Relaxed: it guards nothing. */
    while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
        flyrec_channel_close(flyrec_channel_open("busy", NULL));
    return NULL;
}

/* While another thread keeps taking the library's lock. */
static void forks(void)
{
    pthread_t thread;
    bool stop = false;

    flyrec_channel_set_level(host, 5);
    log_numbers("before", 100);
    REQUIRE(pthread_create(&thread, NULL, open_and_close, &stop) == 0);
    for (long i = 0; i < parameter; i++) {
        if (fork() == 0) {
            REQUIRE(flyrec_channel_level(host) == 5);
            log_numbers("child", 100);
            exit(0);
        }
        log_numbers("parent", 100);
        wait_for_success();
    }
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
    printf("%d\n", getpid());
}

/* The parent exits cleanly, and then the child crashes. */
static void child_crashes(void)
{
    pid_t parent = getpid();

    log_numbers("parent", 1);
    if (fork() != 0)
        return;
    while (getppid() == parent)
        usleep(1000);
    log_numbers("child", 1);
    printf("%d\n", getpid());
    abort();
}

static void run_workers(long count, void (*end)(int))
{
    for (; count > 0; count--) {
        if (fork() == 0) {
            log_numbers("worker", 1);
            end(0);
        }
        wait_for_success();
    }
}

/* Its workers end as most forked children do. */
static void workers(void)
{
    log_numbers("first", 1);
    run_workers(parameter, _exit);
    log_numbers("last", 20000);
}

static void one_worker_is_killed(void)
{
    log_numbers("first", 1);
    if (fork() == 0) {
        log_numbers("killed", 5);
        printf("%d\n", getpid());
        raise(SIGKILL);
    }
    wait(NULL);
    run_workers(parameter, exit);
}

static void without_handlers(void)
{
    log_numbers("first", 1);

    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    log_numbers(child ? "parent" : "child", 20000);
    if (!child)
        _exit(0);
    wait_for_success();
}

static volatile sig_atomic_t in_child, forked;

static void fork_now(int signal)
{
    (void)signal;
    in_child = fork() == 0;
    forked = true;
}

/* The child returns into the write that the signal interrupted. */
static void from_a_handler(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_now}, NULL);
    for (int round = 0; round < 20; round++) {
        forked = false;
        log_numbers("parent", 1);
        ualarm(100, 0);
        while (!forked)
            flyrec_counter(host, 0, "round", round);
        if (in_child) {
            log_numbers("child", 1);
            exit(0);
        }
        wait_for_success();
    }
}

static void *open_one_by_one(void *unused)
{
    char name[16];

    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof name, "%d", i);
        flyrec_channel_open(name, NULL);
        forked = i;
        usleep(20);
    }
    return unused;
}

/* The child opens the channel that another thread may have been opening. */
static void while_opening(void)
{
    pthread_t thread;
    char name[16];

    log_numbers("first", 1);
    REQUIRE(pthread_create(&thread, NULL, open_one_by_one, NULL) == 0);
    while (forked < 990) {
        if (fork() == 0) {
            for (int i = forked > 3 ? forked - 3 : 0; i <= forked + 1; i++) {
                snprintf(name, sizeof name, "%d", i);
                REQUIRE(flyrec_channel_level(flyrec_channel_open(name, NULL)) == 3);
            }
            _exit(0);
        }
        wait_for_success();
    }
    pthread_join(thread, NULL);
}

const struct scenario scenarios[] = {
    {"forks", forks},
    {"child_crashes", child_crashes},
    {"workers", workers},
    {"one_worker_is_killed", one_worker_is_killed},
    {"without_handlers", without_handlers},
    {"from_a_handler", from_a_handler},
    {"while_opening", while_opening},
    {NULL},
};
