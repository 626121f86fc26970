// SPDX-License-Identifier: MIT
/*
 * What the test programs share. A program prints, on standard output, the lines that it expects
 * flyrec to print for it; the test compares the two.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_SKIP 77

/* Each program defines these; the list ends with a NULL name. argv[1] chooses one. */
struct scenario {
    const char *name;
    void (*run)(void);
};

extern const struct scenario scenarios[];

/* argv[2] as a number, or 0. */
extern long parameter;

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(99)))
