// SPDX-License-Identifier: MIT
/* Under capture: records the code and the builds of OpenCL programs, through values/code.h. */
#pragma once
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/program.h"
#include "shared/code/source/files.h"

/* After a call that has created a program: records its source or binary, and returns the id. */
uint32_t program_record_code(const struct call *call);

/* The source, headers and options of a call that builds or compiles; also for trace points. */
struct compilation program_compilation(const struct call *call, cl_program program,
                                       const char *options);
void program_free_compilation(const struct compilation *compilation);

uint32_t program_record_link(const struct clLinkProgram_args *args);

/*
 * The id of the program's build. Records a build for a program that is used without one: built-in
 * kernels, a binary that is linked, and any binary on some runtimes.
 */
uint32_t program_build_id(const struct program *program);
