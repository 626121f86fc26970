// SPDX-License-Identifier: MIT
/*
 * A bar on standard error, if that is a terminal, for work that has taken over a second. There is
 * one at a time, for one thread. say() clears it.
 */
#pragma once

#include "shared/base/basics.h"

/* `label` must last until progress_end(). */
void progress_begin(const char *label);

/*
 * Divides the work into `count` equal parts. Later reports describe part `index`. The default is
 * part 0 of 1.
 */
void progress_enter_part(size_t index, size_t count);

/* Cheap enough to call for each row or page. It does nothing unless a bar has begun. */
void progress_report(uint64_t done, uint64_t total);

/* Takes the bar off the screen until the next report. */
void progress_clear(void);

void progress_end(void);
