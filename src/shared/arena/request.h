// SPDX-License-Identifier: MIT
/*
 * `flyrec -p` asks a running program for a visit: to trace with other settings, for as long as
 * that collector lives. The request lies in the arena's spare page, and is one more override
 * (override.h), so it ends with its collector. The program looks for it at its own calls.
 */
#pragma once

#include "shared/arena/arena.h"

/* The library's file has this text too. Settings mean the same only within one version. */
#define REQUEST_TAKER "flyrec requests, version " FLYREC_VERSION ";"

struct arena_request {
    char taker[64];    /* REQUEST_TAKER, if the arena's processes look for requests */
    uint32_t visit;    /* the collector's generation; 0 if there is no request */
    uint32_t answered; /* the last visit that a process has begun */
    char settings[3840];
};

_Static_assert(sizeof(struct arena_request) <= offsetof(struct page, trailer), "no stray trailer");

static inline struct arena_request *arena_request(const struct arena *arena)
{
    return (struct arena_request *)(void *)(arena->pool.pages - 1);
}

/* For the program: says that it looks for requests. */
void request_offer(const struct arena *arena);

/* For the program: the visit that is wanted now, or 0. It makes no system call. */
uint32_t request_visit(const struct arena *arena);

/* For the program: copies the settings' text. False if that visit has ended meanwhile. */
bool request_read(const struct arena *arena, uint32_t visit, char *text, size_t size);

/* For the program, once the visit's settings hold. */
void request_answer(const struct arena *arena, uint32_t visit);

/* For the collector, after overrides_begin(). `text` is from settings_to_text(), and must fit. */
void request_post(const struct arena *arena, const char *text);

/* For the collector: whether any process has begun its visit. */
bool request_was_answered(const struct arena *arena);

void request_withdraw(const struct arena *arena);
