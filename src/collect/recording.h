// SPDX-License-Identifier: MIT
/* From an arena's rings, through a spool, to a finished trace. */
#pragma once

#include "collect/drain.h"
#include "collect/output.h"
#include "collect/spool.h"

/*
 * Writers call when they have a batch; this is for the pages of those that never get one together.
 */
#define HOUSEKEEPING_NS NS_PER_SECOND

struct recording {
    struct drain *drain;
    struct output output;
    struct spool spool;
    struct map tasks; /* names by tid */
    struct page *batch;
    uint64_t last_housekeeping;
    int problem;    /* the errno of the first write that failed; nothing is written after it */
    uint64_t bytes; /* of the finished trace */
};

bool recording_start(struct recording *recording, struct arena *arena, const char *path,
                     struct error *error);

/* Spools the full pages of the rings that have asked for it; or of all, now and then or if told. */
void recording_collect(struct recording *recording, bool all);

/* Spools the full pages that all rings hold now, however many there are. */
void recording_catch_up(struct recording *recording);

/*
 * Takes in what an earlier collector spooled from the same arena. False if that is not to be
 * found.
 */
bool recording_resume(struct recording *recording, const char *spool_path);

/*
 * Takes the rest, and writes the trace with these facts and the arena's. False if it has a
 * `problem`.
 */
bool recording_finish(struct recording *recording, struct text *facts);

void recording_close(struct recording *recording, bool keep_spool);
