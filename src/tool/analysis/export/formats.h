// SPDX-License-Identifier: MIT
/* The export formats. Each returns a sink on the heap, which reports any failure when closed. */
#pragma once

#include "tool/analysis/export/records.h"
#include "tool/analysis/export/staging.h"

/* `path` names an empty file that exists, and must outlive the sink. */
struct sink *html_open(const char *path, bool gzip);
struct sink *perfetto_open(const char *path, bool gzip);
struct sink *chrome_open(const char *path, bool gzip);
struct sink *sqlite_open(const char *path, bool gzip);

/* It adds files to `staging` for each trace that it is given. */
struct sink *csv_open(struct staging *staging);
