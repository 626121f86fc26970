// SPDX-License-Identifier: MIT
/*
 * Included before each source of libflyrec.so and of the tracer. It renames the symbols of the
 * functions in entries.def, so that the public names can be defined separately as forwarders.
 */
#pragma once

#ifndef __ASSEMBLER__

#ifdef INSIDE_TRACER
#define ENTRY_PREFIX flyrec_tracer_
#else
#define ENTRY_PREFIX flyrec_own_
#endif

#define ENTRY_PRAGMA(text) _Pragma(#text)
#define ENTRY_RENAME(from, prefix, name) ENTRY_PRAGMA(redefine_extname from prefix##name)
#define ENTRY_EXPAND(from, prefix, name) ENTRY_RENAME(from, prefix, name)
#define ENTRY(name) ENTRY_EXPAND(flyrec_##name, ENTRY_PREFIX, name)
#include "inproc/recorder/entries.def"
#undef ENTRY

#endif
