// SPDX-License-Identifier: MIT
/*
 * Which programs can have the tracer in LD_PRELOAD. One with musl or an older glibc would die in
 * its loader, and in others the loader would print an error.
 *
 * All of this is safe between vfork and exec. It may change errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TRACER_FILE_NAME "libflyrec-preload.so"
#define PRELOAD_PREFIX "LD_PRELOAD="
#define PRELOAD_SEPARATORS " :"

/* Whether the path, which need not end after `length` bytes, is that of any release's tracer. */
bool preloading_is_tracer(const char *path, size_t length);

/*
 * Why the tracer at the path `tracer` must not be preloaded into `program`, such as "is a 32-bit
 * program". NULL if it may be, or if the program cannot be read. A script counts as its
 * interpreter.
 */
const char *preloading_obstacle(const char *program, const char *tracer);

/* Removes each tracer with an obstacle from `list`, a value of LD_PRELOAD. True if any went. */
bool preloading_remove_unloadable(const char *program, char *list);
