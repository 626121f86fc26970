// SPDX-License-Identifier: MIT
/* Finds and reads each file that a build may include, as the compiler would find it. */
#pragma once
#include "shared/code/source/includes.h"

#define SOURCE_MAX_FILES 4096

/* A header that the program gave to the compiler itself. */
struct given_header {
    const char *name;
    char *text;
};

struct compilation {
    const char *source; /* may be NULL */
    const char *options;
    const struct given_header *headers;
    size_t header_count;
};

struct source_file {
    char *path; /* without links; or a given header's name; "" for the source itself */
    char *text;
    uint32_t mark; /* for the include_visitor's own use */
};

/* Called for each #include before it is followed. `file` is NULL if it was not found. */
typedef void include_visitor(void *context, const struct source_file *from,
                             const struct include *include, const char *name,
                             struct source_file *file, bool is_new);

struct source_files {
    struct macros macros; /* every definition, in the options and the files, which it points into */
    struct source_file list[SOURCE_MAX_FILES]; /* the source first */
    size_t count;
};

/* `mark` becomes the mark of the source itself. NULL without memory or without a source. */
struct source_files *source_files_read(const struct compilation *compilation, uint32_t mark,
                                       include_visitor *visit, void *context);

void source_files_free(struct source_files *files);

/* A file's contents with a NUL, on the heap. NULL if it is huge or cannot be read at once. */
char *source_read_text(const char *path);
