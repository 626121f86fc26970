// SPDX-License-Identifier: MIT
/* The caches from which libraries load kernels as binaries, which have neither source nor trace
 * points. */
#pragma once

/* Turns off those that flyrec knows, for the programs that it starts, unless the user has chosen.
 */
void binary_caches_turn_off(void);
