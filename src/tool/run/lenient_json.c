// SPDX-License-Identifier: MIT
#include "tool/run/lenient_json.h"

#include "shared/base/affix.h"
#include "util/encoding.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
    const char *at, *end;
    unsigned line;
    struct json_member member;
    member_visitor *visit;
    void *context;
    struct error cause;
};

static bool accept(struct parser *parser, const char *text)
{
    bool found = starts_with(parser->at, text);

    parser->at += found ? strlen(text) : 0;
    return found;
}

static void advance(struct parser *parser)
{
    parser->line += *parser->at == '\n' || (*parser->at == '\r' && parser->at[1] != '\n');
    parser->at++;
}

static bool skip_space(struct parser *parser)
{
    for (;;) {
        if (accept(parser, "//") || accept(parser, "#")) {
            parser->at += strcspn(parser->at, "\r\n");
        } else if (accept(parser, "/*")) {
            const char *close = strstr(parser->at, "*/");

            if (!close)
                return fail(&parser->cause, "this comment is never closed");
            while (parser->at < close + 2)
                advance(parser);
        } else if (isspace((unsigned char)*parser->at) || *parser->at == '\x1a') {
            advance(parser);
        } else if (!accept(parser, NO_BREAK_SPACE) && !accept(parser, BYTE_ORDER_MARK)) {
            return true;
        }
    }
}

static bool expected(struct parser *parser, const char *what)
{
    if (parser->at == parser->end)
        return fail(&parser->cause, "the file ends where %s should be", what);
    if (starts_with(parser->at, "\xe2\x80") && ((uint8_t)parser->at[2] & 0xf8) == 0x98)
        return fail(&parser->cause, "there is a curly quotation mark; use \"");
    if (!isprint((unsigned char)*parser->at))
        return fail(&parser->cause, "there is a byte 0x%02x where %s should be",
                    (uint8_t)*parser->at, what);
    return fail(&parser->cause, "there is '%.*s' where %s should be",
                (int)min_u64(strcspn(parser->at, "\r\n"), 24), parser->at, what);
}

static bool take_scalar(struct parser *parser, struct text *out, const char *what)
{
    char quote = *parser->at;

    if (quote != '"' && quote != '\'') {
        while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_+-.$", *parser->at)))
            text_add_char(out, *parser->at++);
        return out->length || expected(parser, what);
    }
    for (parser->at++; *parser->at != quote; parser->at++) {
        if (!*parser->at || *parser->at == '\n' || *parser->at == '\r')
            return fail(&parser->cause, "a quotation mark is never closed");
        parser->at += *parser->at == '\\' && parser->at[1] && strchr("\\\"'/", parser->at[1]);
        text_add_char(out, *parser->at);
    }
    parser->at++;
    return true;
}

static bool take_value(struct parser *parser, size_t nesting, bool is_visited);

static bool take_member(struct parser *parser, size_t nesting, bool is_visited)
{
    struct json_member *member = &parser->member;
    struct text key = {0};
    bool taken = take_scalar(parser, &key, "a key or }");

    member->keys[member->depth++] = text_string(&key);
    member->line = parser->line;
    taken = taken && skip_space(parser) && (accept(parser, ":") || expected(parser, "a colon")) &&
            take_value(parser, nesting, is_visited);
    member->depth--;
    text_free(&key);
    return taken;
}

static bool take_items(struct parser *parser, const char *close, size_t nesting, bool is_visited)
{
    if (nesting >= JSON_MAX_DEPTH)
        return fail(&parser->cause, "it is nested more than %d deep", JSON_MAX_DEPTH);
    while (skip_space(parser)) {
        if (accept(parser, close))
            return true;
        if (!(*close == '}' ? take_member(parser, nesting + 1, is_visited)
                            : take_value(parser, nesting + 1, false)) ||
            !skip_space(parser))
            return false;
        if (!accept(parser, ",") && *parser->at != *close)
            return expected(parser, *close == '}' ? "a comma or }" : "a comma or ]");
    }
    return false;
}

static bool visit(struct parser *parser, enum member_kind kind, const char *value)
{
    parser->member.kind = kind;
    parser->member.value = value;
    if (parser->visit(parser->context, &parser->member, &parser->cause))
        return true;
    parser->line = parser->member.line;
    return false;
}

static bool take_value(struct parser *parser, size_t nesting, bool is_visited)
{
    struct text value = {0};

    if (!skip_space(parser))
        return false;
    if (accept(parser, "{"))
        return (!is_visited || visit(parser, MEMBER_OBJECT, NULL)) &&
               take_items(parser, "}", nesting, is_visited);
    if (accept(parser, "["))
        return (!is_visited || visit(parser, MEMBER_LIST, NULL)) &&
               take_items(parser, "]", nesting, false);

    bool taken = take_scalar(parser, &value, "a value") &&
                 (!is_visited || visit(parser, MEMBER_SCALAR, text_string(&value)));

    text_free(&value);
    return taken;
}

bool lenient_json_read(struct span file, member_visitor *visitor, void *context,
                       struct error *error)
{
    struct text text = {0};

    text_add_bytes(&text, file.data, file.size);
    text_decode(&text);

    const char *start = text_string(&text);
    struct parser parser = {start, start + text.length, 1, .visit = visitor, .context = context};
    bool sound = skip_space(&parser) && (accept(&parser, "{") || expected(&parser, "{")) &&
                 take_items(&parser, "}", 0, true) && skip_space(&parser) &&
                 (parser.at == parser.end || expected(&parser, "the end of the file"));

    text_free(&text);
    return sound || fail(error, "line %u: %s", parser.line, parser.cause.message);
}
