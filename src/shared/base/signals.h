// SPDX-License-Identifier: MIT
/* Keeps signal handlers off the calling thread for a while. */
#pragma once

#include <signal.h>

static inline void signals_block(sigset_t *before)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, before);
}

static inline void signals_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
