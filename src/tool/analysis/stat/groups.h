// SPDX-License-Identifier: MIT
/* Launches summed up by where they come from: `flyrec stat --by`. */
#pragma once

#include "tool/reader/analysis.h"

/* The state of groups_analysis. */
struct groups {
    bool by_site; /* or else by range; set by whoever adds the analysis */
    struct map rows;
};

extern const struct analysis groups_analysis;
