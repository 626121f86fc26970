// SPDX-License-Identifier: MIT
/* Under capture: hands the calls that make and build programs to intercept/code.h. */
#pragma once
#include "intercept/opencl/call.h"

/* Each returns the number of its event. This one follows a call that has made a program. */
uint32_t recipe_record_code(const struct call *call);

/* Before a call that builds or compiles. */
uint32_t recipe_record_build(const struct call *call, cl_program program, uint32_t code,
                             const char *options);

uint32_t recipe_record_link(const struct clLinkProgram_args *args);
