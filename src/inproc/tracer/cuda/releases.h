// SPDX-License-Identifier: MIT
/*
 * Keeps memory in place while flyrec's reads of it are pending. flyrec reads what a launch could
 * reach, so a correct program may give memory up that no pending command of its own will touch.
 */
#pragma once

#include "inproc/tracer/cuda/context.h"

/* Waits for flyrec's reads of the range, within limits. */
void reads_await(const void *start, uint64_t bytes);

/*
 * Makes a call, of at most two words, that gives the range up. If reads of it are stuck behind a
 * kernel that may be waiting for the program, the call seems to succeed and is made later.
 */
void release_after_reads(struct call *call, const void *start, uint64_t bytes);

/* Ahead of a call that gives the range a new use: makes the calls that were put off for it. */
void releases_complete(const void *start, uint64_t bytes);

/* The context is idle: makes the calls that were put off for its reads. */
void releases_catch_up(const struct context *context);

/* After an allocation has failed: returns whether calls that were put off have now been made. */
bool releases_recover_memory(void);

/* The context has been destroyed. */
void releases_forget(const struct context *context);
