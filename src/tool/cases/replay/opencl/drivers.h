// SPDX-License-Identifier: MIT
/* The OpenCL loader passes over a driver that it cannot use in silence. This finds out why. */
#pragma once

#include "util/text.h"

/*
 * Adds a clause for each registered driver that does not load or gives no device, with "; " between
 * them. Call it after opencl_find_devices().
 */
void opencl_explain_drivers(struct text *out);
