// SPDX-License-Identifier: MIT
/* The formats, each of which is a sink. An error from one gives just the cause. */
#pragma once

#include "tool/analysis/export/records.h"
#include "tool/analysis/export/staging.h"

/* `path` is a file that is there and empty, and must outlive the sink. */
struct sink *html_open(const char *path, bool gzip);
struct sink *perfetto_open(const char *path, bool gzip);
struct sink *chrome_open(const char *path, bool gzip);
struct sink *sqlite_open(const char *path, bool gzip);

/* It adds its files as their traces come. */
struct sink *csv_open(struct staging *staging);
