// SPDX-License-Identifier: MIT
/* Colour and the pager, both only on a terminal. */
#pragma once

#include "tool/options/command.h"
#include "tool/output/printer.h"

#include <sys/types.h>

bool terminal_wants_colour(const struct invocation *invocation, int fd);

/* Writes a short text to standard output, and frees it. On failure, it prints the cause. */
bool print_and_free(struct text *text);

/* Like print_and_free(), but to standard error if the file `output` is standard output. */
bool print_beside(const char *output, struct text *text);

/* Standard output, through a pager if it is a terminal and the user has not declined one. */
struct screen {
    struct printer printer;
    pid_t pager; /* or 0 */
};

void screen_open(struct screen *screen, const struct invocation *invocation);

/* Waits for the pager. Returns false, having said why, if the output could not be written. */
bool screen_close(struct screen *screen);
