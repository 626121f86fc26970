// SPDX-License-Identifier: MIT
/* Prints, for each launch that has not ended, the last trace point of each work-item. */
#pragma once

#include "tool/reader/analysis.h"

extern const struct analysis last_points_analysis;
