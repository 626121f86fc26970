// SPDX-License-Identifier: MIT
/* The launch that the flow is judging. Its sightings are in the flow's evidence. */
#pragma once

#include "tool/analysis/nan/flow.h"

/* An abnormal value among a launch's inputs whose origin is known. */
struct carrier {
    struct taint taint;
    struct sighting given;
};

struct step {
    struct nan_flow *flow;
    const struct event *event;
    const struct launch_event *launch;
    bool is_selected;
    struct carrier carriers[SEVERITY_COUNT][TAINTS_MAX];
    size_t carrier_count[SEVERITY_COUNT];
};

#define for_each_use(use, flow)                            \
    for (struct argument_use *use = (flow)->evidence.uses; \
         (use) < (flow)->evidence.uses + (flow)->evidence.use_count; (use)++)

static inline struct tracked_memory *step_memory(const struct step *step, int64_t number)
{
    return memories_find(&step->flow->memories, step->event, number);
}

uint64_t step_work_items(const struct step *step);

/* Drops the sightings that are in other arrays of an argument's allocation. Call it first. */
void step_leave_out_neighbours(const struct step *step);

/* Sets `is_padding` in the sightings. Call it next. */
void step_mark_padding(const struct step *step);

/* Whether the origin of the values is known. */
bool step_explains(const struct step *step, const struct sighting *sighting);

/* Gives the values their origin, and returns true, if the host has read them and sent them back. */
bool step_adopt_returned(const struct step *step, const struct sighting *held);

/* An origin outside the checked launches, for a value that this one was given. */
struct occurrence step_occurrence_of_input(const struct step *step, const struct sighting *given);

/* Counts each writable argument as checked, or says why it was not. After the values are judged. */
void step_account_for_outputs(const struct step *step);
