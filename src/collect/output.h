// SPDX-License-Identifier: MIT
/* The names of output files, and putting a finished trace in its place. */
#pragma once

#include "base/basics.h"

#include <sys/types.h>

/* Expands %p, %h, %r, %q{VARIABLE} and %%. On the heap; NULL on failure. */
char *output_expand(const char *pattern, pid_t pid, struct error *error);

/* The rank that a job's launcher gave this process, or NULL. */
const char *output_rank(void);

/* Whether it has a rank, and there are others. */
bool output_is_one_of_many(void);

/* On the heap, with links resolved as far as the path exists. */
char *output_absolute_path(const char *path);

/* Whether two paths, which need not exist, name one file. Devices and pipes never count. */
bool output_is_same_file(const char *a, const char *b);

struct output {
    char *path;    /* with links resolved */
    char *scratch; /* the start of the names of the files that are used on the way */
    int device;    /* open if the path is not a regular file's, and so must not be replaced */
};

/* Finds out now whether the path can be written. The error gives just the cause. */
bool output_prepare(struct output *output, const char *path, struct error *error);

/* A new file to write the trace to, or -1 with errno set. */
int output_begin(const struct output *output);

/*
 * Moves that file into place if it is `whole`, keeping an older one as .old. Closes it either
 * way.
 */
bool output_end(const struct output *output, int fd, bool whole);

void output_free(struct output *output);
