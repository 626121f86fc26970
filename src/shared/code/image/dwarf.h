// SPDX-License-Identifier: MIT
/* As much of DWARF as nvcc writes for device code: versions 2 to 4, with strings in place. */
#pragma once

#include "shared/base/basics.h"

/* See image_declarations(). Types are spelled as the demangler spells them, without typedefs. */
char *dwarf_declarations(struct span info, struct span abbreviations);
