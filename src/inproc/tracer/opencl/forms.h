// SPDX-License-Identifier: MIT
/*
 * The functions of command buffers changed their parameters while the extensions were provisional,
 * and kept their names. So some have two rows, and the extension's version says which is right.
 */
#pragma once

#include "inproc/tracer/opencl/routes.h"

/*
 * The row for the platform's function of that name. FUNCTION_COUNT if it has none, or if it has two
 * and the version cannot be learnt. `platform` may be NULL.
 */
enum function_index form_of(const struct route *route, cl_platform_id platform, const char *name);
