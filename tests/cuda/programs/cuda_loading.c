// SPDX-License-Identifier: MIT
/* Calls CUDA from two threads while one is in the constructor of the library that LIBRARY names. */
#include "cuda_scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

__attribute__((visibility("default"))) void (*in_constructor)(void);

static sem_t is_inside;

static void *load(void *unused)
{
    REQUIRE(dlopen(getenv("LIBRARY"), RTLD_NOW));
    return unused;
}

/* The other thread gets a head start. */
static void call_second(void)
{
    sem_post(&is_inside);
    usleep(200000);
    CHECK(cuInit(0));
}

/* The process's first call, through a pointer as the runtime makes it. */
static void race(void)
{
    CUresult (*init)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    pthread_t thread;

    sem_init(&is_inside, 0, 0);
    in_constructor = call_second;
    REQUIRE(pthread_create(&thread, NULL, load, NULL) == 0);
    sem_wait(&is_inside);
    CHECK(init(0));
    pthread_join(thread, NULL);
    puts("ended");
}

static void *count_devices(void *count)
{
    CHECK(cuDeviceGetCount(count));
    return NULL;
}

static void wait_for_a_worker(void)
{
    pthread_t thread;
    int count = 0;

    CHECK(cuInit(0));
    REQUIRE(pthread_create(&thread, NULL, count_devices, &count) == 0);
    pthread_join(thread, NULL);
    REQUIRE(count > 0);
}

/* The constructor waits for a thread that calls a function for the first time. */
static void worker(void)
{
    in_constructor = wait_for_a_worker;
    load(NULL);
    puts("ended");
}

const struct scenario scenarios[] = {{"race", race}, {"worker", worker}, {NULL}};
