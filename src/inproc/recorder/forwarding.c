// SPDX-License-Identifier: MIT
/*
 * The exported symbols of libflyrec.so. Each leads to the tracer's function if the process has the
 * tracer, and otherwise to the library's own; entries.def says why. They are indirect functions, so
 * the loader chooses once and a call costs nothing more.
 */
#include <flyrec/flyrec.h>

#define ENTRY(name)                                                             \
    extern __typeof__(flyrec_##name) flyrec_tracer_##name                       \
        __attribute__((weak, visibility("default")));                           \
    static __attribute__((used)) __typeof__(flyrec_##name) *choose_##name(void) \
    {                                                                           \
        return flyrec_tracer_##name ? flyrec_tracer_##name : flyrec_##name;     \
    }                                                                           \
    __typeof__(flyrec_##name) exported_##name __asm__("flyrec_" #name)          \
        __attribute__((ifunc("choose_" #name), visibility("default")));
#include "inproc/recorder/entries.def"
