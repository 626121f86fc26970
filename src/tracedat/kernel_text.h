// SPDX-License-Identifier: MIT
/*
 * Events as libtraceevent and its plugins print them. Formats and symbols are loaded on first use:
 * a kernel has thousands of formats and symbols, and a trace uses a few.
 */
#pragma once

#include "tracedat/file.h"
#include "tracedat/foreign.h"

/*
 * A child process tries each format first (trial_parser.h). The command sets this, so that one
 * child serves all formats. In someone else's program, which may fork or wait for all its children,
 * no child outlives the call that started it.
 */
extern bool kernel_texts_keep_child;

/* The file must outlive it. */
struct kernel_texts *kernel_texts_create(struct dat_file *file);
void kernel_texts_destroy(struct kernel_texts *texts);

/* Writes a foreign event's text. False if libtraceevent cannot print it safely. */
bool kernel_texts_write(struct kernel_texts *texts, struct text *out, const struct event *event);

/* The kernel's function that has the address, or NULL. */
const char *kernel_texts_symbol(struct kernel_texts *texts, uint64_t address);

/* Whether the format's text may depend on the kernel's symbols or on its string table. */
bool kernel_text_needs_tables(const struct format *format);
