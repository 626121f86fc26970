// SPDX-License-Identifier: MIT
/* The C++ name of a symbol, on the heap; a copy of it if it is none. */
#pragma once

char *demangle(const char *symbol);
