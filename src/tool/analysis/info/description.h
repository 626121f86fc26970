// SPDX-License-Identifier: MIT
/* Where, when and how a trace was recorded, as text or as JSON. */
#pragma once

#include "tool/reader/reader.h"

extern const struct analysis description_analysis;
