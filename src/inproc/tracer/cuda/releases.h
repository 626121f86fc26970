// SPDX-License-Identifier: MIT
/*
 * Keeps memory alive while flyrec's reads of it are pending. flyrec reads all that a launch could
 * reach, so a correct program may free memory that only flyrec still needs.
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

/* Before a call that reuses the range: makes the deferred calls for it. */
void releases_complete(const void *start, uint64_t bytes);

/* Call when the context is idle: makes the calls that were deferred for its reads. */
void releases_catch_up(const struct context *context);

/* After a failed allocation: tries to make deferred calls. True if it is worth a retry. */
bool releases_recover_memory(void);

/* Drops the deferred calls of a context that has been destroyed. */
void releases_forget(const struct context *context);
