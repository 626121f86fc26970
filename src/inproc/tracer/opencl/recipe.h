// SPDX-License-Identifier: MIT
/* Under capture: hands the calls that make and build programs to inproc/tracer/values/code.h. */
#pragma once
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/program.h"
#include "shared/code/source/files.h"

/* Each returns the number of its event. This one follows a call that has made a program. */
uint32_t recipe_record_code(const struct call *call);

/* What a call that builds or compiles `program` is about to work on; for trace points, too. */
struct compilation recipe_compilation(const struct call *call, cl_program program,
                                      const char *options);
void recipe_free_compilation(const struct compilation *compilation);

uint32_t recipe_record_link(const struct clLinkProgram_args *args);

/*
 * Its build's id. One is recorded for a program that is used unbuilt: built-in kernels, a binary
 * that is linked, and any binary on some runtimes.
 */
uint32_t recipe_build_of(const struct program *program);
