// SPDX-License-Identifier: MIT
/* A trace as JSON lines: one for each stored event, and one for each gap. */
#pragma once

#include "tool/reader/analysis.h"

/* Without a selection, no event needs its operation, so the first is much faster. */
extern const struct analysis all_lines_analysis, selected_lines_analysis;
