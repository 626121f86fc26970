// SPDX-License-Identifier: MIT
/* Reads a file's layout, from its header to its tables of streams. Private to tracedat/. */
#pragma once

#include "tracedat/file.h"

/* `options` is the offset of the first options section of a version 7 file. */
bool structure_read(struct dat_file *file, uint64_t options, struct error *error);

/* Reads the parts of a version 6 file, which follow each other from `offset`. */
bool structure_read_version6(struct dat_file *file, uint64_t offset, struct error *error);

/*
 * trace-cmd writes the table of streams last, so a file that was cut short has none. This finds the
 * streams in the section at `offset` by their structure, and numbers their CPUs in order.
 */
void structure_guess_streams(struct dat_file *file, uint64_t offset);

bool structure_take_option(struct dat_file *file, struct file_part part, struct cursor option,
                           struct error *error);

/* Takes the selected clock from a list such as "local [global] counter". */
void structure_take_clock(struct instance *instance, struct span list);

/* Allocates an instance's extents, unless `count` exceeds the limit. */
bool structure_expect_streams(struct dat_file *file, struct instance *instance, uint64_t count,
                              uint64_t offset, struct error *error);

void file_add_part(struct dat_file *file, struct file_part part);

bool file_read_section_header(const struct dat_file *file, uint64_t offset,
                              struct section_header *header, struct error *error);
bool file_read_section(struct dat_file *file, uint64_t offset, enum tracedat_id id,
                       struct section_header *header, struct text *body, struct error *error);
