// SPDX-License-Identifier: MIT
/* Many threads that log numbered events, and fork children that do the same. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <pthread.h>
#include <sys/wait.h>

#define THREADS 64
#define CHILDREN_OF_A_THREAD 2

static FLYREC_DEFINE_CHANNEL(crowd, "crowd", 3, 0, 0);
static pthread_barrier_t all_started;

static void log_numbers(long first, long count)
{
    for (long i = first; i < first + count; i++)
        flyrec_event(crowd, 0, "step number=%ld", i);
}

static void *work(void *unused)
{
    pid_t children[CHILDREN_OF_A_THREAD];
    long share = parameter / CHILDREN_OF_A_THREAD;
    int status;

    pthread_barrier_wait(&all_started);
    for (int i = 0; i < CHILDREN_OF_A_THREAD; i++) {
        REQUIRE((children[i] = fork()) >= 0);
        if (children[i] == 0) {
            log_numbers(0, parameter);
            _exit(0);
        }
        log_numbers(i * share, share);
    }
    for (int i = 0; i < CHILDREN_OF_A_THREAD; i++)
        REQUIRE(waitpid(children[i], &status, 0) > 0 && status == 0);
    return unused;
}

/* Each thread and each child logs `parameter` events, which is to be even. */
static void forks(void)
{
    pthread_t threads[THREADS];

    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("done");
}

const struct scenario scenarios[] = {
    {"forks", forks},
    {NULL},
};
