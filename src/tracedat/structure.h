// SPDX-License-Identifier: MIT
/* For file_open() and tracedat/verify.c alone: the steps from a file's header to the tables of its
 * streams. */
#pragma once

#include "tracedat/file.h"

/* `options` is the offset of version 7's first ones. */
bool structure_read(struct dat_file *file, uint64_t options, struct error *error);

/* Version 6 has its parts one behind the other, from `offset`. */
bool structure_read_sequence(struct dat_file *file, uint64_t offset, struct error *error);

/*
 * trace-cmd writes the table of streams last, so a file that was cut short has none. This finds the
 * streams in the section at `offset` by their looks, and numbers their CPUs in order.
 */
void structure_salvage(struct dat_file *file, uint64_t offset);

bool structure_take_option(struct dat_file *file, struct file_part part, struct cursor option,
                           struct error *error);

/* From a list of clocks, the one in brackets. */
void structure_take_clock(struct instance *instance, struct span list);

/* Makes room for an instance's extents, if the limits allow so many. */
bool structure_expect_streams(struct dat_file *file, struct instance *instance, uint64_t count,
                              uint64_t offset, struct error *error);

void file_add_part(struct dat_file *file, struct file_part part);

bool file_read_section_header(const struct dat_file *file, uint64_t offset,
                              struct section_header *header, struct error *error);
bool file_read_section(struct dat_file *file, uint64_t offset, enum tracedat_id id,
                       struct section_header *header, struct text *body, struct error *error);
