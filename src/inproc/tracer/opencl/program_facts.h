// SPDX-License-Identifier: MIT
/* What a program's source says of its kernels: see shared/code/kernels/facts.h. */
#pragma once

#include "inproc/tracer/opencl/program.h"

/* These take the session lock. The program takes over `facts`, which may be NULL. */
void program_set_facts(struct program *program, char *facts);

/* A copy on the heap, or NULL. */
char *program_copy_facts(const struct program *program);

/* Adds the facts of a part that was linked into `program`. */
void program_inherit_facts(struct program *program, const struct program *part);

/* Like kernel_facts_find(). `program` may be NULL. */
char *program_kernel_facts(const struct program *program, const char *kernel);
