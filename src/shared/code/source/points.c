// SPDX-License-Identifier: MIT
#include "shared/code/source/points.h"

#include "shared/code/source/expansion.h"

#include <stdlib.h>
#include <strings.h>

#define OWN_PREFIX "FLYREC_"
#define TOKEN_BUDGET 20000000
#define MAX_COMBINATIONS 64

struct point_scan {
    struct macro_expansion expansion;
    const char *file;
    device_point_visitor *visit;
    void *context;
    size_t length;
    char format[POINT_MAX_FORMAT + 1];
};

static int digit_value(char digit)
{
    return digit >= '0' && digit <= '9'                     ? digit - '0'
           : (digit | 0x20) >= 'a' && (digit | 0x20) <= 'f' ? (digit | 0x20) - 'a' + 10
                                                            : 16;
}

static uint32_t take_digits(const char **at, int base, size_t most)
{
    uint32_t value = 0;

    for (; most && digit_value(**at) < base; most--)
        value = value * base + digit_value(*(*at)++);
    return value;
}

static void add_byte(struct point_scan *scan, uint32_t byte)
{
    if (scan->length < sizeof scan->format)
        scan->format[scan->length++] = (char)byte;
}

static void add_utf8(struct point_scan *scan, uint32_t code)
{
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    add_byte(scan, more ? 0xff80u >> more | code >> 6 * more : code);
    while (more--)
        add_byte(scan, 0x80 | (code >> 6 * more & 0x3f));
}

/* `at` is behind the backslash. The literal's closing quote ends any digits. */
static const char *add_escape(struct point_scan *scan, const char *at)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    char first = *at++;

    if (first == '\r' || first == '\n')
        return at + (first == '\r');
    if (first == 'x')
        add_byte(scan, take_digits(&at, 16, 8));
    else if (first == 'u' || first == 'U')
        add_utf8(scan, take_digits(&at, 16, first == 'u' ? 4 : 8));
    else if (digit_value(first) < 8 && at--)
        add_byte(scan, take_digits(&at, 8, 3));
    else
        add_byte(scan, strchr(letters, first) ? meanings[strchr(letters, first) - letters] : first);
    return at;
}

/* Joins the string literals up to a comma or a parenthesis. False if there is anything else. */
static bool take_format(struct point_scan *scan, struct lexer *lexer)
{
    struct token token;

    for (scan->length = 0; (token = lexer_next(lexer)).length >= 2 && token.text[0] == '"' &&
                           token.text[token.length - 1] == '"';) {
        for (const char *at = token.text + 1; at < token.text + token.length - 1;) {
            if (*at++ == '\\')
                at = add_escape(scan, at);
            else
                add_byte(scan, (uint8_t)at[-1]);
        }
    }
    add_byte(scan, 0);
    return (token_is(token, ",") || token_is(token, ")")) && !scan->format[scan->length - 1];
}

/* FLYREC_KINDS if no trace point begins here. Otherwise the lexer is left at its format. */
static unsigned take_kind(struct token name, struct lexer *lexer)
{
    bool begins = token_is(name, "FLYREC_BEGIN"), is_critical = token_is(name, "FLYREC_CRIT");
    bool has_class = begins || token_is(name, "FLYREC_END");

    if ((!has_class && !is_critical && !token_is(name, "FLYREC_TRACE")) ||
        !token_is(lexer_next(lexer), "("))
        return FLYREC_KINDS;
    if (!has_class)
        return is_critical ? FLYREC_KIND_CRIT : FLYREC_KIND_TRACE;

    struct token class = lexer_next(lexer);
    unsigned kind = FLYREC_KIND_KERNEL_BEGIN;

    for (; kind < FLYREC_KINDS; kind += 2) {
        const char *known = device_class_name(DEVICE_CLASS_OF(kind));

        if (class.length == strlen(known) && strncasecmp(class.text, known, class.length) == 0)
            break;
    }
    return kind < FLYREC_KINDS && token_is(lexer_next(lexer), ",") ? kind + !begins : FLYREC_KINDS;
}

static void visit_points(struct point_scan *scan, const struct words *words)
{
    struct lexer lexer = words_lexer(words);

    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        struct lexer ahead = lexer;
        unsigned kind = take_kind(token, &ahead);

        if (kind == FLYREC_KINDS || !take_format(scan, &ahead))
            continue;

        struct point point = device_point(kind, scan->file, scan->expansion.line, scan->format);

        scan->visit(scan->context, &point);
    }
}

static bool is_own(struct token name)
{
    return name.length > strlen(OWN_PREFIX) &&
           memcmp(name.text, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

/* Expands `name` and any argument list after it, except the class in FLYREC_BEGIN or FLYREC_END. */
static void expand_call(struct point_scan *scan, struct token name, struct lexer *rest,
                        struct words *out)
{
    size_t depth = 0,
           literal_tokens = token_is(name, "FLYREC_BEGIN") || token_is(name, "FLYREC_END") ? 2 : 0;
    const struct macros *macros = scan->expansion.macros;

    expansion_add(&scan->expansion, name, rest, out);
    for (struct lexer ahead = *rest; scan->expansion.budget; ahead = *rest) {
        struct token token = lexer_next(&ahead);

        if (token.kind == TOKEN_END || (!depth && !token_is(token, "(")))
            return;
        *rest = ahead;
        depth += token_is(token, "(");
        depth -= token_is(token, ")");
        scan->expansion.macros = literal_tokens && literal_tokens-- ? &(struct macros){0} : macros;
        expansion_add(
            &scan->expansion,
            (struct token){.kind = TOKEN_OTHER, .starts_line = false, .text = " ", .length = 1},
            rest, out);
        expansion_add(&scan->expansion, token, rest, out);
        scan->expansion.macros = macros;
        if (!depth)
            return;
    }
}

static void scan_call(struct point_scan *scan, struct token name, struct lexer *lexer)
{
    const struct lexer start = *lexer;
    struct words words = {0};
    size_t combinations = 0;

    scan->expansion.choice_count = 0;
    do {
        *lexer = start;
        words.length = 0;
        expand_call(scan, name, lexer, &words);
        visit_points(scan, &words);
    } while (++combinations < MAX_COMBINATIONS && expansion_next_choice(&scan->expansion));
    free(words.text);
}

static void scan_file(struct point_scan *scan, const struct source_file *file)
{
    struct lexer lexer = lexer_over(file->text, strlen(file->text));
    const char *counted = file->text;

    scan->file = *file->path ? file->path : "source";
    scan->expansion.line = 1;
    for (struct token token;
         scan->expansion.budget && (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        for (; counted < token.text; counted++)
            scan->expansion.line += *counted == '\n';
        if (token.starts_line && token_is(token, "#"))
            lexer_take_line(&lexer);
        else if (token.kind == TOKEN_NAME &&
                 (is_own(token) || macros_find(scan->expansion.macros, token)))
            scan_call(scan, token, &lexer);
    }
}

void source_points(const struct source_files *files, device_point_visitor *visit, void *context)
{
    struct point_scan *scan = malloc(sizeof *scan);
    struct macros users = {0};

    for (size_t i = 0; i < files->macros.count; i++)
        if (!is_own(files->macros.list[i].name))
            macros_add(&users, files->macros.list[i]);
    if (scan)
        *scan = (struct point_scan){.expansion = {.macros = &users, .budget = TOKEN_BUDGET},
                                    .file = NULL,
                                    .visit = visit,
                                    .context = context};
    for (size_t i = 0; scan && i < files->count; i++)
        scan_file(scan, &files->list[i]);
    free(users.list);
    free(scan);
}
