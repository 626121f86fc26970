// SPDX-License-Identifier: MIT
/*
 * The command buffer functions changed their parameters, but not their names, while provisional. So
 * some have two rows in functions.def, and the extension's version says which is right.
 */
#pragma once

#include "inproc/tracer/opencl/routes.h"

/*
 * The row for the platform's function of that name. FUNCTION_COUNT if there is none, or if there
 * are two and the extension's version is unknown. `platform` may be NULL.
 */
enum function_index function_revision(const struct route *route, cl_platform_id platform,
                                      const char *name);
