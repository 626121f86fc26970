// SPDX-License-Identifier: MIT
/* Sticky errors: after one, every call in its context fails, and the driver names no kernel. */
#pragma once

#include "inproc/tracer/cuda/context.h"

bool status_is_fault(int32_t status);

/* Call when a driver call, which may concern any context, has returned a sticky error. */
void fault_attribute(CUresult status);

/* Once for each context (or NULL): records the launches in flight as suspects, and ends them. */
void fault_record(struct context *context, CUresult status);
