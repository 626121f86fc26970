// SPDX-License-Identifier: MIT
/* A copy of an arena as it was at one moment, taken while its writers run on and never wait. */
#pragma once

#include "tool/collect/image.h"

/*
 * Each ring's part ends at the same time and has no hole in it. Returns false if some ring went
 * round too fast for that, and so ends a little later.
 */
bool snapshot_take(struct image *image, const struct arena *arena);
