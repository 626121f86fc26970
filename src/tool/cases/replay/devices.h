// SPDX-License-Identifier: MIT
/* The devices of this machine, and what is wrong with the drivers that give none. */
#pragma once

#include "util/text.h"

#define DEVICES_PROBLEM_MARK '!'

/*
 * Adds a line "INDEX\tNAME\tPLATFORM\tPCI" for each device of OpenCL and of CUDA, and a line of
 * DEVICES_PROBLEM_MARK and a sentence for each API that has a problem. It opens every driver.
 */
void devices_list(struct text *out);
