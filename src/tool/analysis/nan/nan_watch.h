// SPDX-License-Identifier: MIT
/* Finds the first launch that wrote a NaN or an infinity into a buffer that had none. */
#pragma once

#include "tool/reader/analysis.h"

/* It does nothing, and prints nothing, for a trace that was recorded without --nan. */
extern const struct analysis nan_analysis;
