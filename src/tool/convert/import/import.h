// SPDX-License-Identifier: MIT
/* From JSON lines or CSV to a trace. What is ambiguous is an error that names its line. */
#pragma once

#include "tool/convert/import/date.h"
#include "tool/convert/import/numeral.h"
#include "tracedat/writer.h"

/* What settles an ambiguity; 0, NULL or MARK_UNKNOWN where the user has not. */
struct import_options {
    const char *encoding;
    enum mark mark;
    uint64_t time_unit;
    enum date_order date_order;
    const char *clock;
    bool compressed;
    const char *beside; /* a path in the folder for scratch files */
};

struct import_result {
    uint64_t events, lost, duration_ns;
    struct error remarks[6]; /* on what was assumed or cut; "" for none */
};

/* `name` is for messages. Starts the writer and fills it; free that only after a success. */
bool import_text(struct writer *writer, int fd, const char *name,
                 const struct import_options *options, struct import_result *result,
                 struct error *error);
