// SPDX-License-Identifier: MIT
/*
 * Sticky errors: after one, every call in its context fails, and nothing says which kernel it was.
 */
#pragma once

#include "inproc/tracer/cuda/context.h"

bool status_is_fault(int32_t status);

/* For a call that has returned one, and that may have been about any context. */
void fault_attribute(CUresult status);

/* The first time for a context, which may be NULL: names what was in flight, and ends all that. */
void fault_record(struct context *context, CUresult status);
