// SPDX-License-Identifier: MIT
/*
 * A process has one recorder, in libflyrec.so, and the preloaded tracer of the same release writes
 * through it. This exports a name to the tracer, under a prefix that no program's names collide
 * with.
 */
#pragma once

#define FOR_TRACER(name) __asm__("flyrec_private_" #name) __attribute__((visibility("default")))
