// SPDX-License-Identifier: MIT
/* Finds the formats of the trace points in OpenCL C, also where macros make them. */
#pragma once
#include "shared/code/source/files.h"
#include "shared/settings/device_points.h"

/* Visits the trace points in every branch of every #if. Some are visited more than once. */
void source_points(const struct source_files *files, device_point_visitor *visit, void *context);
