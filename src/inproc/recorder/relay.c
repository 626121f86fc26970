// SPDX-License-Identifier: MIT
#include "inproc/recorder/relay.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "shared/base/signals.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define BUSY_US 100
#define IDLE_US 1000

struct relay {
    struct device_buffer *buffer;
    struct device_region from;
    struct region_progress progress;
    bool windowed, stopping;
    pid_t process; /* a forked child has no such thread */
    pthread_mutex_t lock;
    pthread_t thread;
};

/* Needs the lock. */
static bool forward(struct relay *relay, enum forwarding how)
{
    return device_buffer_forward(
        relay->buffer, &relay->from, &relay->progress,
        relay->windowed && !recorder_window_is_open(&process_settings) ? FORWARD_NOTHING : how);
}

static void *run(void *argument)
{
    struct relay *relay = argument;

    pthread_setname_np(pthread_self(), "flyrec-relay");
    pthread_mutex_lock(&relay->lock);
    while (!relay->stopping) {
        bool moved = forward(relay, FORWARD_WHAT_FITS);

        pthread_mutex_unlock(&relay->lock);
        usleep(moved ? BUSY_US : IDLE_US);
        pthread_mutex_lock(&relay->lock);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

struct relay *relay_start(struct device_buffer *buffer, struct device_region from, bool windowed)
{
    struct relay *relay = malloc(sizeof *relay);
    sigset_t signals;

    if (!relay)
        return NULL;
    *relay = (struct relay){.buffer = buffer,
                            .from = from,
                            .windowed = windowed,
                            .process = getpid(),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    signals_block(&signals);

    bool started = pthread_create(&relay->thread, NULL, run, relay) == 0;

    signals_restore(&signals);
    if (!started)
        free(relay);
    return started ? relay : NULL;
}

void relay_flush(struct relay *relay)
{
    if (relay->process != getpid())
        return;
    pthread_mutex_lock(&relay->lock);
    forward(relay, FORWARD_ALL);
    pthread_mutex_unlock(&relay->lock);
}

void relay_stop(struct relay *relay)
{
    if (relay->process == getpid()) {
        pthread_mutex_lock(&relay->lock);
        relay->stopping = true;
        forward(relay, FORWARD_AND_CLOSE);
        pthread_mutex_unlock(&relay->lock);
        pthread_join(relay->thread, NULL);
    }
    free(relay);
}
