// SPDX-License-Identifier: MIT
/* Programs that leave arenas behind, and programs that leave channels behind. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <pthread.h>
#include <sys/wait.h>

#define JOBS_OF_A_THREAD 200
#define HELPERS 48

static FLYREC_DEFINE_CHANNEL(lasting, "lasting", 3, 0, 0);

static void say_pid(void)
{
    printf("%d\n", getpid());
}

static void fill(flyrec_channel *channel, long events)
{
    for (long i = 0; i < events; i++)
        flyrec_event(channel, 3, "step number=%ld", i);
}

static void crashes(void)
{
    fill(lasting, parameter + 1);
    say_pid();
    abort();
}

static void exits(void)
{
    fill(lasting, 1);
    say_pid();
    exit((int)parameter);
}

static void leaves_abruptly(void)
{
    fill(lasting, 1);
    _exit(0);
}

static void in_a_child(void (*run)(void))
{
    if (fork() == 0)
        run();
    wait(NULL);
}

/* The parent never logs, so each worker has an arena of its own. */
static void workers(void)
{
    for (long i = 0; i < parameter; i++)
        in_a_child(leaves_abruptly);
}

static void worker_crashes(void)
{
    in_a_child(crashes);
}

static void has_last_words(void)
{
    if (!getenv("SILENT"))
        flyrec_log(lasting, FLYREC_CRIT_LEVEL, "last words");
    crashes();
}

static void first_worker_has_last_words(void)
{
    in_a_child(has_last_words);
    workers();
}

static void asserts(void)
{
    flyrec_assert(lasting, parameter < 0);
    crashes();
}

static void first_worker_asserts(void)
{
    in_a_child(asserts);
    workers();
}

static void daemon_crashes(void)
{
    REQUIRE(daemon(true, true) == 0);
    crashes();
}

/* The worker exits when its parent has crashed. */
static void is_outlived(void)
{
    int ends[2];

    fill(lasting, 1);
    REQUIRE(pipe(ends) == 0);
    if (fork() != 0)
        crashes();
    close(ends[1]);

    pid_t parent = getppid();

    REQUIRE(read(ends[0], &(char){0}, 1) == 0);
    for (int i = 0; i < 100 && getppid() == parent; i++)
        usleep(1000);
}

static struct flyrec_channel_options options = FLYREC_CHANNEL_OPTIONS_INIT;
static long names, events; /* that the jobs go through, and that each logs */

static flyrec_channel *open_job(long number)
{
    char name[32];

    snprintf(name, sizeof name, "job%ld", number % names);

    flyrec_channel *channel = flyrec_channel_open(name, &options);

    REQUIRE(channel);
    return channel;
}

static void *do_job(void *number)
{
    flyrec_channel *channel = open_job((long)number);

    fill(channel, events);
    flyrec_event(channel, 3, "done job=%ld", (long)number);
    flyrec_channel_close(channel);
    return NULL;
}

static void do_job_here(long number)
{
    do_job((void *)number);
}

static void do_job_in_a_thread(long number)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, do_job, (void *)number) == 0);
    pthread_join(thread, NULL);
}

static void do_job_in_a_child(long number)
{
    if (fork() == 0) {
        do_job_here(number);
        exit(0);
    }
    wait(NULL);
}

static long private_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = 0;

    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kib = strtol(line + 8, NULL, 10);
    REQUIRE(status && fclose(status) == 0);
    return kib;
}

/*
 * Does the jobs, and prints its pid and the memory that their second half took. Then it opens one
 * more channel, in which it logs each line of input at level 7.
 */
static void churn(void (*job)(long))
{
    char line[64];
    long halfway = 0;

    names = names ? names : parameter + 1;
    fill(lasting, 1);
    for (long number = 0; number < parameter; number++) {
        halfway = number == parameter / 2 ? private_kib() : halfway;
        job(number);
    }

    long growth = private_kib() - halfway;
    flyrec_channel *last = flyrec_channel_open("last", NULL);

    fill(last, 2000);
    flyrec_log(lasting, 3, "a point that is new");
    printf("%d %ld\n", getpid(), growth);
    while (fgets(line, sizeof line, stdin)) {
        flyrec_log(last, 7, "%s", line);
        puts("done");
    }
}

static void new_names(void)
{
    churn(do_job_here);
}

static void same_names(void)
{
    names = 200;
    churn(do_job_here);
}

static void in_threads(void)
{
    churn(do_job_in_a_thread);
}

static void *do_many_jobs(void *first)
{
    for (long i = 0; i < JOBS_OF_A_THREAD; i++)
        do_job_here((long)first + i);
    return NULL;
}

/* Ahead of the others, many threads do jobs at once. */
static void in_a_pool(void)
{
    pthread_t threads[32];

    names = 1000000;
    events = 50;
    for (long i = 0; i < 32; i++)
        REQUIRE(pthread_create(&threads[i], NULL, do_many_jobs,
                               (void *)(parameter + i * JOBS_OF_A_THREAD)) == 0);
    for (long i = 0; i < 32; i++)
        pthread_join(threads[i], NULL);
    churn(do_job_here);
}

static pthread_barrier_t handovers[HELPERS];
static flyrec_channel *handed;
static long handed_number;

static void *help(void *handover)
{
    for (;;) {
        pthread_barrier_wait(handover);
        flyrec_event(handed, 3, "done job=%ld", handed_number);
        pthread_barrier_wait(handover);
    }
    return NULL;
}

static void hand_job_over(long number)
{
    handed = open_job(handed_number = number);
    pthread_barrier_wait(&handovers[number % HELPERS]);
    pthread_barrier_wait(&handovers[number % HELPERS]);
    flyrec_channel_close(handed);
}

/* The thread that opens and closes a channel is not the one that logs. */
static void with_helpers(void)
{
    pthread_t thread;

    for (int i = 0; i < HELPERS; i++)
        REQUIRE(pthread_barrier_init(&handovers[i], NULL, 2) == 0 &&
                pthread_create(&thread, NULL, help, &handovers[i]) == 0);
    churn(hand_job_over);
}

static void in_children(void)
{
    churn(do_job_in_a_child);
}

static void chatty_with_sizes(void)
{
    options.sub_buffer_size = 64 << 10;
    options.sub_buffer_count = 4;
    events = 1500;
    churn(do_job_here);
}

/* A handle that was closed stays off when its slot has gone to another channel. */
static void stale_handle(void)
{
    names = 1000;

    flyrec_channel *stale = open_job(0), *frozen = flyrec_channel_open("frozen", NULL);

    flyrec_log(frozen, 3, "evidence");
    flyrec_channel_freeze(frozen);
    flyrec_channel_close(frozen);
    flyrec_channel_close(stale);
    events = 500;
    for (long number = 1; number < names; number++)
        do_job_here(number);
    REQUIRE(flyrec_channel_set_level(stale, 7) == 0 && flyrec_channel_level(stale) == FLYREC_OFF);
    flyrec_channel_close(stale);
    REQUIRE(open_job(0) == stale);
    flyrec_log(stale, 3, "open again");
}

const struct scenario scenarios[] = {
    {"crashes", crashes},
    {"exits", exits},
    {"leaves_abruptly", leaves_abruptly},
    {"workers", workers},
    {"has_last_words", has_last_words},
    {"worker_crashes", worker_crashes},
    {"first_worker_has_last_words", first_worker_has_last_words},
    {"first_worker_asserts", first_worker_asserts},
    {"daemon_crashes", daemon_crashes},
    {"is_outlived", is_outlived},
    {"new_names", new_names},
    {"same_names", same_names},
    {"in_threads", in_threads},
    {"in_a_pool", in_a_pool},
    {"with_helpers", with_helpers},
    {"in_children", in_children},
    {"chatty_with_sizes", chatty_with_sizes},
    {"stale_handle", stale_handle},
    {NULL},
};
