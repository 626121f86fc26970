// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "rings.h"

#include "ring/page.c"
#include "ring/reader.c"
#include "ring/writer.c"
