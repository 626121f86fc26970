// SPDX-License-Identifier: MIT
#include "shared/settings/job.h"

#include "shared/base/environment.h"
#include "shared/settings/quantities.h"

/* The innermost launcher first: torchrun and mpirun both run under Slurm. */
static const struct job_launcher launchers[] = {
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
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT"},
};

/* Returns the variable's text, or NULL unless that is a number. */
static const char *number_named(const char *variable, uint64_t *number)
{
    const char *text = environment_value(variable);
    struct error ignored;

    if (text && parse_whole_number(text, 0, number, &ignored))
        return text;
    *number = 0;
    return NULL;
}

struct job_place job_place_find(const struct job_launcher *inner)
{
    for (struct job_place place = {.launcher = inner ? inner + 1 : launchers};
         place.launcher < launchers + COUNT_OF(launchers); place.launcher++) {
        if ((place.rank_text = number_named(place.launcher->rank, &place.rank))) {
            number_named(place.launcher->size, &place.size);
            return place;
        }
    }
    return (struct job_place){0};
}
