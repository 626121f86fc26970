// SPDX-License-Identifier: MIT
/*
 * Passes the signals that are sent to flyrec on to the program, unless the program has received
 * them too.
 *
 * The two share a process group, so that job control and the terminal work as without flyrec, and
 * the kernel does not say whether a signal was sent to one process or to its group. So a third
 * process, the witness, stays in that group. A signal that reaches the witness too was sent to the
 * group, or to every process in turn, and is not passed on. The witness is a program of its own,
 * since `pkill flyrec` and `pidof flyrec` must not find it.
 *
 * A process can forward to one program only.
 */
#pragma once

#include "shared/base/basics.h"

#include <sys/types.h>

/*
 * Call it after the program's fork, and before there is another thread: it blocks the signals that
 * it takes. `doorbell` is a futex, which is rung at each signal and when a child ends.
 */
void signals_start_forwarding(pid_t program, char **argv, uint32_t *doorbell, bool is_under_nohup);

/* Call it before any child is reaped, when its pid is still its own and may be sent a signal. */
void signals_forget_child(pid_t child);

/* Ends the witness. Call it before the doorbell is unmapped. The signals stay blocked. */
void signals_finish(void);

/* Whether a signal that asks a process to end has come since the last call. */
bool signals_take_stop_request(void);
