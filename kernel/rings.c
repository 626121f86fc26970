// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "rings.h"

#include "shared/ring/page.c"
#include "shared/ring/reader.c"
#include "shared/ring/writer.c"
