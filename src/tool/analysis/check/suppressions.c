// SPDX-License-Identifier: MIT
#include "tool/analysis/check/suppressions.h"

#include "tool/analysis/check/wording.h"
#include "tool/format/site.h"
#include "tool/reader/names.h"
#include "tool/reader/sites.h"
#include "util/alloc.h"
#include "util/encoding.h"
#include "util/io.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#define HEADING                                                                              \
    "# Findings that flyrec check --suppress accepts, one on each line: WHAT: CALL | CALL\n" \
    "# A * stands for any text. Delete a line to have its finding reported again.\n"

enum strictness {
    WITH_LINES,
    WITHOUT_LINES,
};

/* The calls of a finding, or patterns for them, in each strictness. The second may be empty. */
struct calls {
    char *text[2][2];
};

struct suppression {
    char *what;
    struct calls calls;
    size_t line;
    bool is_used;
};

/* A copy with single spaces between its words. In a pattern, only `*` stays special. */
static char *normalised(const char *text, size_t length, enum strictness strictness,
                        bool is_pattern)
{
    struct text out = {0};

    for (const char *at = text, *end = text + length; at < end; at++) {
        if (strictness == WITHOUT_LINES && *at == ':' && isdigit((unsigned char)at[1])) {
            at += strspn(at + 1, "0123456789");
        } else if (strictness == WITHOUT_LINES && strncmp(at, "+0x", 3) == 0) {
            at += 2 + strspn(at + 3, "0123456789abcdef");
        } else if (!isspace((unsigned char)*at)) {
            if (out.length && isspace((unsigned char)at[-1]))
                text_add_char(&out, ' ');
            if (is_pattern && strchr("?[\\", *at))
                text_add_char(&out, '\\');
            text_add_char(&out, *at);
        }
    }
    text_string(&out);
    return out.data;
}

/* The bar between two calls, as against one in the name of an operator. */
static const char *find_bar(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at == '|' && (at - text < 8 || strncmp(at - 8, "operator", 8) != 0) &&
            (at == text || at[-1] != '|'))
            return at;
    return NULL;
}

static struct calls calls_of(const char *text, bool is_pattern)
{
    const char *bar = find_bar(text), *second = bar ? bar + 1 : "";
    struct calls calls;

    for (enum strictness strictness = WITH_LINES; strictness <= WITHOUT_LINES; strictness++) {
        calls.text[strictness][0] =
            normalised(text, bar ? (size_t)(bar - text) : strlen(text), strictness, is_pattern);
        calls.text[strictness][1] = normalised(second, strlen(second), strictness, is_pattern);
    }
    return calls;
}

static void calls_free(struct calls *calls)
{
    for (size_t i = 0; i < 4; i++)
        free(calls->text[i / 2][i % 2]);
}

static bool names(const char *what, enum cause cause)
{
    return strcmp(what, "*") == 0 || strcasecmp(what, cause_name(cause)) == 0 ||
           strcasecmp(what, flaw_kind_name(flaw_kind_of(&(struct flaw){.cause = cause}))) == 0;
}

static bool parse_line(struct suppressions *suppressions, char *line, size_t number)
{
    for (char *at = line; *at; at++)
        if (*at == '#' && (at == line || isspace((unsigned char)at[-1])))
            *at = '\0';

    const char *colon = strchr(line, ':');

    if (!colon)
        return !line[strspn(line, " \t")];

    struct suppression *added = APPEND(suppressions->list, suppressions->count);

    *added =
        (struct suppression){.what = normalised(line, (size_t)(colon - line), WITH_LINES, false),
                             .calls = calls_of(colon + 1, true),
                             .line = number};
    for (enum cause cause = 0; cause < CAUSES; cause++)
        if (names(added->what, cause))
            return *added->calls.text[WITH_LINES][0];
    return false;
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error)
{
    if (!read_file(path, SUPPRESSIONS_MAX_BYTES, &suppressions->file))
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    if (!text_decode(&suppressions->file, path, error))
        return false;

    char *copy = xstrdup(text_string(&suppressions->file)), *rest = copy;
    bool is_valid = true;

    for (size_t number = 1; rest && is_valid; number++) {
        char *line = strsep(&rest, "\n");

        is_valid = parse_line(suppressions, line, number) ||
                   fail(error,
                        "%s, line %zu: '%.60s' is not a kind of finding, a colon and a call, as in "
                        "'race: add(*'; begin a comment with #",
                        path, number, line);
    }
    free(copy);
    return is_valid;
}

/* `shortened` has a bit for each of the two commands whose kernel is to have its short name. */
static void add_calls(struct text *out, struct flaws *flaws, const struct flaw *flaw,
                      unsigned shortened)
{
    for (size_t i = !flaw->commands[0].function; i < 2; i++) {
        const struct mention *mention = &flaw->commands[i];
        const struct site *site = sites_resolve(flaws->sites, mention->site);

        text_add_name(out, !mention->kernel     ? mention->function
                           : shortened >> i & 1 ? kernel_short_name(mention->kernel)
                                                : mention->kernel);
        if (mention->argument) {
            text_add_char(out, '(');
            text_add_name(out, mention->argument);
            text_add_char(out, ')');
        }
        site_add_line(out, " at ", site);
        text_add(out, i ? "" : " | ");
    }
}

/* An empty pattern matches any call. A pattern without a place matches that call anywhere. */
static bool matches_call(const char *pattern, char *call)
{
    char *place = strstr(call, " at ");

    if (!*pattern || fnmatch(pattern, call, 0) == 0)
        return true;
    if (!place)
        return false;
    *place = '\0';

    bool matches = fnmatch(pattern, call, 0) == 0;

    *place = ' ';
    return matches;
}

/* Which of two racing commands is queued first may differ between runs. */
static bool matches(const struct suppression *suppression, enum cause cause,
                    const struct calls *calls, enum strictness strictness)
{
    char *const *patterns = suppression->calls.text[strictness];
    char *const *texts = calls->text[strictness];

    return names(suppression->what, cause) &&
           ((matches_call(patterns[0], texts[0]) && matches_call(patterns[1], texts[1])) ||
            (matches_call(patterns[0], texts[1]) && matches_call(patterns[1], texts[0])));
}

static void apply_to(struct suppressions *suppressions, struct flaws *flaws, struct flaw *flaw,
                     enum strictness strictness, unsigned shortened)
{
    struct text text = {0};

    add_calls(&text, flaws, flaw, shortened);

    struct calls calls = calls_of(text_string(&text), false);

    for (struct suppression *each = suppressions->list;
         each < suppressions->list + suppressions->count; each++)
        if ((strictness == WITH_LINES || (!each->is_used && !flaw->is_suppressed)) &&
            matches(each, flaw->cause, &calls, strictness))
            each->is_used = flaw->is_suppressed = true;
    calls_free(&calls);
    text_free(&text);
}

size_t suppressions_apply(struct suppressions *suppressions, struct flaws *flaws)
{
    size_t count = flaws->count;

    for (enum strictness strictness = WITH_LINES; strictness <= WITHOUT_LINES; strictness++)
        for (size_t i = 0; suppressions->count && i < count; i++)
            for (unsigned shortened = 0; shortened < 4; shortened++)
                apply_to(suppressions, flaws, flaws->list[i], strictness, shortened);
    flaws->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!flaws->list[i]->is_suppressed)
            flaws->list[flaws->count++] = flaws->list[i];
    for (size_t i = 0; i < suppressions->count; i++)
        if (!suppressions->list[i].is_used && suppressions->unused++ == 0)
            suppressions->first_unused = suppressions->list[i].line;
    return count - flaws->count;
}

void suppressions_write(const struct suppressions *suppressions, struct flaws *flaws,
                        struct text *out)
{
    if (suppressions->file.length)
        text_add_bytes(out, suppressions->file.data, suppressions->file.length);
    else
        text_add(out, HEADING);
    if (out->data[out->length - 1] != '\n')
        text_add_char(out, '\n');
    for (size_t i = 0; i < flaws->count; i++) {
        text_add(out, "\n# ");
        flaw_add_detail(out, flaws->list[i]);
        text_printf(out, "\n%s: ", cause_name(flaws->list[i]->cause));
        add_calls(out, flaws, flaws->list[i], 0);
        text_add_char(out, '\n');
    }
}

void suppressions_free(struct suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->count; i++) {
        free(suppressions->list[i].what);
        calls_free(&suppressions->list[i].calls);
    }
    free(suppressions->list);
    text_free(&suppressions->file);
}
