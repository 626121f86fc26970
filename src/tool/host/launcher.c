// SPDX-License-Identifier: MIT
#include "tool/host/launcher.h"

#include "shared/base/list.h"
#include "shared/settings/job.h"

#include <inttypes.h>
#include <stdlib.h>

/* These may differ within one job, as where each host's ranks are a batch job of their own. */
#define CIRCUMSTANCES "SLURM_JOB_ID PBS_JOBID LSB_JOBID TORCHELASTIC_RESTART_COUNT"

const char *launcher_rank(void)
{
    return job_place_find(NULL).rank_text;
}

bool launcher_has_others(void)
{
    struct job_place place = job_place_find(NULL);

    return rank_has_others(place.rank, place.size);
}

/*
 * A hash of the variables, or 0 if none is set. Only the hash is stored, since Open MPI's key is
 * secret.
 */
static uint64_t digest_of(const char *variables)
{
    uint64_t digest = 0;

    for (struct list list = {.rest = variables}; list_next(&list, " ");) {
        const char *value = getenv(list.item);

        /* "none" is torchrun's id for a job that was given none. */
        if (value && *value && strcmp(value, "none") != 0)
            digest = hash_string(hash_string(digest ? digest : HASH_START, list.item), value);
    }
    return digest;
}

/* An outer launcher's id is used if it started the ranks directly, as equal job sizes show. */
static uint64_t find_id(struct job_place inner)
{
    uint64_t id = digest_of(inner.launcher->id);

    for (struct job_place outer = inner; !id && (outer = job_place_find(outer.launcher)).launcher;)
        if (outer.size == inner.size)
            id = digest_of(outer.launcher->id);
    return id;
}

static void add_digest(struct metadata *metadata, enum text_key key, uint64_t digest)
{
    if (digest)
        metadata_add(metadata, key, "%016" PRIx64, digest);
}

void launcher_add_metadata(struct metadata *metadata)
{
    struct job_place place = job_place_find(NULL);

    if (!place.launcher)
        return;
    metadata_add_number(metadata, META_RANK, place.rank);
    metadata_add_number(metadata, META_JOB_SIZE, place.size);
    add_digest(metadata, META_JOB, find_id(place));
    add_digest(metadata, META_JOB_PORT, digest_of(place.launcher->port));
    add_digest(metadata, META_JOB_CONTEXT, digest_of(CIRCUMSTANCES));
}
