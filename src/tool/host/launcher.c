// SPDX-License-Identifier: MIT
#include "tool/host/launcher.h"

#include "shared/base/list.h"

#include <inttypes.h>
#include <stdlib.h>

#define SLURM_STEP "SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT"

/* These may differ within one job, as where each host's ranks are a batch job of their own. */
#define CIRCUMSTANCES "SLURM_JOB_ID PBS_JOBID LSB_JOBID TORCHELASTIC_RESTART_COUNT"

/* The innermost launcher first: torchrun and mpirun both run under Slurm. */
static const struct launcher {
    const char *rank, *size;
    const char *id;   /* variables that name the job, and are the same on all of its hosts */
    const char *port; /* also the same on all hosts, but likely to be reused by the next job */
} launchers[] = {
    {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "MASTER_PORT"},
    /*
     * Open MPI's namespace comes from a pid, which repeats in containers. Version 4 adds a random
     * key.
     */
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid OMPI_MCA_orte_precondition_transports"},
    {"PMI_RANK", "PMI_SIZE", "PMI_JOBID PMI_KVSNAME"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "PMIX_NAMESPACE"},
    /* A batch script itself has a rank, but no step. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", SLURM_STEP},
};

static const char *number_named(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value && value[strspn(value, "0123456789")] == '\0' ? value : NULL;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (number_named(launchers[i].rank))
            return &launchers[i];
    return NULL;
}

const char *launcher_rank(void)
{
    const struct launcher *launcher = find_launcher();

    return launcher ? number_named(launcher->rank) : NULL;
}

/* The number of ranks; 0 if the launcher does not give it. */
static uint64_t size_of(const struct launcher *launcher)
{
    const char *size = number_named(launcher->size);

    return size ? strtoull(size, NULL, 10) : 0;
}

bool launcher_has_others(void)
{
    const struct launcher *launcher = find_launcher();

    return launcher && (strtoull(launcher_rank(), NULL, 10) > 0 || size_of(launcher) > 1);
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
static uint64_t find_id(const struct launcher *inner)
{
    uint64_t id = digest_of(inner->id);

    for (const struct launcher *outer = inner + 1; !id && outer < launchers + COUNT_OF(launchers);
         outer++)
        if (number_named(outer->rank) && size_of(outer) == size_of(inner))
            id = digest_of(outer->id);
    return id;
}

static void add_digest(struct metadata *metadata, enum text_key key, uint64_t digest)
{
    if (digest)
        metadata_add(metadata, key, "%016" PRIx64, digest);
}

void launcher_add_metadata(struct metadata *metadata)
{
    const struct launcher *launcher = find_launcher();

    if (!launcher)
        return;
    metadata_add_number(metadata, META_RANK, strtoull(launcher_rank(), NULL, 10));
    metadata_add_number(metadata, META_JOB_SIZE, size_of(launcher));
    add_digest(metadata, META_JOB, find_id(launcher));
    add_digest(metadata, META_JOB_PORT, digest_of(launcher->port));
    add_digest(metadata, META_JOB_CONTEXT, digest_of(CIRCUMSTANCES));
}
