// SPDX-License-Identifier: MIT
/* Records a stack as `site` events: one for each frame that is new, and one that lists them. */
#pragma once

#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/sites/unwind.h"

/*
 * Returns the definition of this thread's stack, with a hold for the caller; NULL without memory.
 * The size of what was newly recorded is added to `bytes`.
 */
struct definition *stack_define(const struct native_stack *native, size_t *bytes);

/* 0 for NULL. */
uint32_t stack_site_number(const struct definition *definition);
