// SPDX-License-Identifier: MIT
/* Where the recorder meets loading, fork and exit. Nothing has to wait for the constructor. */
#include "inproc/recorder/lifecycle.h"

#include "inproc/recorder/channel.h"
#include "inproc/recorder/notice.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

static void prepare_fork(void)
{
    channels_note_levels();
    thread_prepare_fork();
}

static void become_child(void)
{
    int saved_errno = errno;

    process_forget_parent();
    channels_detach();
    errno = saved_errno;
}

static void register_fork_handlers(void)
{
    pthread_atfork(prepare_fork, NULL, become_child);
}

void lifecycle_watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_fork_handlers);
}

static __attribute__((constructor)) void at_load(void)
{
    int saved_errno = errno;

    /* These may allocate, so they are not left to a first event in a signal handler. */
    threads_prepare();
    lifecycle_watch_forks();
    process_note_environment();
    notice_remember_stderr();
    errno = saved_errno;
}

static void leave(int status, void *unused)
{
    struct suspended suspended;

    (void)unused;
    process_lock(&suspended);
    channels_leave();
    process_leave(status != 0);
    process_unlock(&suspended);
}

/* A handler registered this late runs after all destructors, so a crash in one keeps the arena. */
static __attribute__((destructor)) void at_unload(void)
{
    if (on_exit(leave, NULL) != 0)
        leave(0, NULL);
}
