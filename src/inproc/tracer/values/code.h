// SPDX-License-Identifier: MIT
/* Under capture: records what programs are built from, while the files are still there. */
#pragma once
#include "inproc/tracer/objects/definitions.h"
#include "shared/code/source/files.h"
#include "shared/events/events.h"

/*
 * Also without capture: records that there is such a program, once. It adds the size and digest.
 * The definition is held for the caller, and may be NULL.
 */
struct definition *code_define(struct program_event event, struct span code);

/* `event` lacks only its number and size. Returns the number. */
uint32_t code_record(struct code_event event);

/* Records a build, with each file that it may include, and returns its number. It takes NULL. */
uint32_t code_record_build(uint32_t code, const struct compilation *compilation);

/* The same for a link of earlier builds. */
uint32_t code_record_link(const char *options, const uint32_t *parts, size_t count);

/* Inside the call that has made that program, if the call is recorded. */
void code_record_fingerprint(int64_t program, uint64_t hash);
