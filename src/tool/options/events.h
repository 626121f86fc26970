// SPDX-License-Identifier: MIT
/*
 * The value of -e. It may have strace's forms, which are rewritten here into the plain list that
 * shared/settings/selection.h reads, so that a traced program needs no regular expressions.
 */
#pragma once

#include "util/text.h"

/* The classes, and the other words that are no function's name. */
#define EVENTS_CHOICES                                                                          \
    "all|kernel|memory|transfer|allocation|sync|build|argument|query|setup|log|device|offload|" \
    "error|none"

/*
 * Each adds the plain list for `value` to `list`. A "set" is what follows trace=, where a leading
 * '!' leaves out all of its terms. Those "of_trace" leave unknown terms and each /REGEX in the
 * list, since they may name the events of the trace that will be read.
 */
bool events_rewrite(const char *value, struct text *list, struct error *error);
bool events_rewrite_set(const char *value, struct text *list, struct error *error);
bool events_rewrite_of_trace(const char *value, struct text *list, struct error *error);
bool events_rewrite_set_of_trace(const char *value, struct text *list, struct error *error);

/* Fails, with a suggestion if there is one, unless the term selects a class or some function. */
bool events_check_term(const char *term, struct error *error);

/* Whether the term is a /REGEX that matches the name. */
bool events_regex_matches(const char *term, const char *name);

/* The names of all functions that are traced, sorted, in an array on the heap. */
const char **events_functions(size_t *count);
