// SPDX-License-Identifier: MIT
#include "tool/options/events.h"

#include "shared/api/api.h"
#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "shared/settings/selection.h"
#include "util/alloc.h"
#include "util/spelling.h"

#include <regex.h>
#include <stdlib.h>

#define REGEX_FLAGS (REG_EXTENDED | REG_NOSUB) /* as in strace */
#define LEAST_FOR_A_GLOB 3

struct rewriting {
    struct text *list;
    bool is_of_trace, is_set;
    bool excludes; /* the current term */
};

static int by_name(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

const char **events_functions(size_t *count)
{
    const char **names = NULL;
    size_t rows = 0;

    for (size_t i = 0; i < API_COUNT; i++)
        for (size_t j = 0; j < apis[i]->function_count; j++)
            *APPEND(names, rows) = apis[i]->functions[j].name;
    if (names)
        qsort(names, rows, sizeof *names, by_name);
    /* A function may have a row for each of its versions. */
    *count = 0;
    for (size_t i = 0; i < rows; i++)
        if (!i || strcmp(names[i], names[*count - 1]) != 0)
            names[(*count)++] = names[i];
    return names;
}

bool events_regex_matches(const char *term, const char *name)
{
    regex_t regex;

    if (*term != '/' || regcomp(&regex, term + 1, REGEX_FLAGS) != 0)
        return false;

    bool matches = regexec(&regex, name, 0, NULL, 0) == 0;

    regfree(&regex);
    return matches;
}

static bool is_choice(const char *word)
{
    for (struct list list = {.rest = EVENTS_CHOICES}; list_next(&list, "|");)
        if (strcmp(list.item, word) == 0)
            return true;
    return false;
}

/* Adds what the term was probably meant to be, if anything. */
static void suggest(const char *term, bool is_class, struct text *out)
{
    char choices[] = EVENTS_CHOICES, *rest = choices;
    struct spelling spelling = {.word = term, .length = strlen(term)};
    const char *recased = NULL, *holder = NULL; /* a name that has the term in it */
    size_t count = 0, holders = 0;
    const char **names = is_class ? NULL : events_functions(&count);

    for (const char *name; (name = strsep(&rest, "|"));) {
        spelling_consider(&spelling, name);
        recased = strcasecmp(term, name) == 0 ? name : recased;
    }
    for (size_t i = 0; i < count; i++) {
        spelling_consider(&spelling, names[i]);
        recased = strcasecmp(term, names[i]) == 0 ? names[i] : recased;
        if (spelling.length > 2 && strstr(names[i], term)) {
            holder = names[i];
            holders++;
        }
    }
    if (recased)
        text_add(out, recased);
    else if (spelling.nearest && (holders < 2 || is_choice(spelling.nearest)))
        text_add(out, spelling.nearest);
    else if (holders == 1)
        text_add(out, holder);
    else if (holders)
        text_printf(out, "'%s%s*'", starts_with(holder, term) ? "" : "*", term);
    free(names);
}

static bool refuse(const char *term, bool is_class, struct error *error)
{
    const char *what = is_class ? "not a class" : "neither a function nor a class";
    struct text words = {0};

    suggest(term + is_class, is_class, &words);
    if (words.length) {
        fail(error, "'%s' is %s; did you mean %s?", term, what, text_string(&words));
    } else if (strchr(term, ':')) {
        fail(error, "'%s' is %s; flyrec record --system-events takes the Linux kernel's events",
             term, what);
    } else {
        for (struct list list = {.rest = EVENTS_CHOICES}; list_next(&list, "|");)
            text_printf(&words, "%s%s", words.length ? ", " : "", list.item);
        fail(error, "'%s' is %s (%s)", term, what, text_string(&words));
    }
    text_free(&words);
    return false;
}

static void add_term(const struct rewriting *rewriting, bool excludes, const char *term)
{
    text_printf(rewriting->list, "%s%s%s", rewriting->list->length ? "," : "", excludes ? "!" : "",
                term);
}

static size_t shared_length(const char *one, const char *other)
{
    size_t length = 0;

    while (one[length] && one[length] == other[length])
        length++;
    return length;
}

/*
 * Adds sorted names, from `first` up to `end`, whose two neighbours are not wanted. A traced
 * program tests each of its functions against each term, so names that begin alike become one glob.
 */
static void add_run(const struct rewriting *rewriting, const char **names, size_t count,
                    size_t first, size_t end)
{
    for (size_t i = first, next; i < end; i = next) {
        size_t stem = 1 + max_u64(first ? shared_length(names[i], names[first - 1]) : 0,
                                  end < count ? shared_length(names[i], names[end]) : 0);

        for (next = i + 1; next < end && shared_length(names[i], names[next]) >= stem;)
            next++;
        /* A glob could match the events of an imported trace that the expression does not. */
        if (rewriting->is_of_trace || next - i < LEAST_FOR_A_GLOB)
            next = i + 1;
        add_term(rewriting, rewriting->excludes, names[i]);
        if (next > i + 1) {
            rewriting->list->length -= strlen(names[i]) - shared_length(names[i], names[next - 1]);
            text_add_char(rewriting->list, '*');
        }
    }
}

/* Adds the functions that a /REGEX matches, which may be none. */
static bool add_matches(const struct rewriting *rewriting, const char *term, struct error *error)
{
    regex_t regex;
    int problem = regcomp(&regex, term + 1, REGEX_FLAGS);
    char cause[128];
    size_t count;

    if (problem) {
        regerror(problem, &regex, cause, sizeof cause);
        return fail(error, "'%s' is not a regular expression: %s", term + 1, cause);
    }

    const char **names = events_functions(&count);

    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && regexec(&regex, names[end], 0, NULL, 0) == 0;)
            end++;
        add_run(rewriting, names, count, first, end);
    }
    free(names);
    regfree(&regex);
    return true;
}

bool events_check_term(const char *term, struct error *error)
{
    struct text matches = {0};

    if (*term != '/')
        return selection_check_events(term, error) || refuse(term, false, error);

    bool sound = add_matches(&(struct rewriting){.list = &matches}, term, error) &&
                 (matches.length || fail(error, "'%s' matches no function", term));

    text_free(&matches);
    return sound;
}

static bool rewrite_term(const struct rewriting *rewriting, const char *term, struct error *error)
{
    /* In a set, strace's '?' drops a term that names no function or class. Elsewhere it begins a
     * glob. */
    bool is_optional = rewriting->is_set && *term == '?';

    term += is_optional;
    if (*term == '%' && !is_choice(term + 1))
        return is_optional || refuse(term, true, error);
    term += *term == '%';
    if (strcmp(term, "none") == 0) {
        add_term(rewriting, !rewriting->excludes, "all");
        return true;
    }
    if ((is_optional || !rewriting->is_of_trace) && !events_check_term(term, error))
        return is_optional;
    if (*term == '/' && !add_matches(rewriting, term, error))
        return false;
    if (*term != '/' || rewriting->is_of_trace)
        add_term(rewriting, rewriting->excludes, term);
    return true;
}

static bool rewrite_terms(struct rewriting rewriting, const char *terms, struct error *error)
{
    bool is_negated = rewriting.is_set && *terms == '!';

    terms += is_negated;
    if (!list_fits(terms, ","))
        return fail(error, "an item is longer than %d characters", LIST_ITEM_MAX);
    if (!terms[strspn(terms, " ,")])
        return fail(error, "the list is empty");
    for (struct list list = {.rest = terms}; list_next(&list, ",");) {
        const char *term = list.item + (*list.item == '!');

        if (!*term || *term == '!')
            return fail(error, "'%s' is not of the form TERM or !TERM", list.item);
        rewriting.excludes = is_negated || term != list.item;
        if (!rewrite_term(&rewriting, term, error))
            return false;
    }
    /* Every term was forgiven. */
    if (!rewriting.list->length)
        add_term(&rewriting, !is_negated, "all");
    return true;
}

/* `value` may begin with one of strace's qualifiers, as in trace=SET. */
static bool rewrite_qualified(struct rewriting rewriting, const char *value, struct error *error)
{
    size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz-");

    if (value[length] != '=')
        return rewrite_terms(rewriting, value, error);
    if (strcmp(value, "status=failed") == 0)
        return rewrite_terms(rewriting, "error", error);
    if (starts_with(value, "read=") || starts_with(value, "write="))
        return fail(error, "%.*s= is strace's; --values=N shows the contents of transfers",
                    (int)length, value);
    if (!starts_with(value, "trace=") && !starts_with(value, "t="))
        return fail(error, "'%.*s=' is not known; use trace=SET, or status=failed", (int)length,
                    value);
    rewriting.is_set = true;
    return rewrite_terms(rewriting, value + length + 1, error);
}

bool events_rewrite(const char *value, struct text *list, struct error *error)
{
    return rewrite_qualified((struct rewriting){.list = list}, value, error);
}

bool events_rewrite_set(const char *value, struct text *list, struct error *error)
{
    return rewrite_terms((struct rewriting){.list = list, .is_set = true}, value, error);
}

bool events_rewrite_of_trace(const char *value, struct text *list, struct error *error)
{
    return rewrite_qualified((struct rewriting){.list = list, .is_of_trace = true}, value, error);
}

bool events_rewrite_set_of_trace(const char *value, struct text *list, struct error *error)
{
    return rewrite_terms((struct rewriting){.list = list, .is_of_trace = true, .is_set = true},
                         value, error);
}
