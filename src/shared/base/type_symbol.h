// SPDX-License-Identifier: MIT
/* SYCL names a kernel after a C++ type, by the symbol of that type's name: _ZTSZ4mainE5Saxpy. */
#pragma once

#include "shared/base/affix.h"

static inline bool is_type_symbol(const char *name)
{
    return starts_with(name, "_ZTS");
}

/*
 * The type, on the heap: "main::Saxpy". NULL without memory, or if `symbol` names none. Where the
 * demangler fails or would write without end, the result has only the identifiers or the start of
 * the type, and `*is_whole` is false.
 */
char *type_symbol_demangle(const char *symbol, bool *is_whole);
