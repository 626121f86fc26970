// SPDX-License-Identifier: MIT
#include "shared/code/source/includes.h"

#define MAX_EXPANSIONS 256
#define MAX_DEPTH 32

bool includes_next(struct lexer *source, struct macros *macros, struct include *include)
{
    for (struct token token; (token = lexer_next(source)).kind != TOKEN_END;) {
        if (!token.starts_line || !token_is(token, "#"))
            continue;

        struct lexer line = lexer_take_line(source);
        struct token directive = lexer_next(&line);

        if (macros && token_is(directive, "define"))
            macros_add(macros, macro_read(line));

        struct token first = lexer_next(&line);

        *include = (struct include){.start = token.text,
                                    .end = line.end,
                                    .is_pragma_once =
                                        token_is(directive, "pragma") && token_is(first, "once"),
                                    .spelling = {first.text, (size_t)(line.end - first.text)}};
        if (include->is_pragma_once || (token_is(directive, "include") && first.length))
            return true;
    }
    return false;
}

struct path_builder {
    char *path;
    size_t length;
    unsigned expansions;
};

static void spell(struct path_builder *to, const struct macros *macros, struct lexer words,
                  unsigned depth)
{
    for (struct token token; (token = lexer_next(&words)).kind != TOKEN_END;) {
        const struct macro *macro = token.kind == TOKEN_NAME ? macros_find(macros, token) : NULL;

        if (macro && !macro->takes_arguments && depth < MAX_DEPTH &&
            to->expansions++ < MAX_EXPANSIONS)
            spell(to, macros, macro->body, depth + 1);
        for (size_t i = 0; !macro && i < token.length && to->length + 1 < PATH_MAX; i++)
            if (!strchr("\"<>()\\", token.text[i]))
                to->path[to->length++] = token.text[i];
    }
}

bool include_path(const struct include *include, const struct macros *macros,
                  char path[static PATH_MAX])
{
    const char *text = include->spelling.data;
    size_t size = include->spelling.size;
    struct path_builder spelling = {.path = path};

    if (*text != '"' && *text != '<') {
        spell(&spelling, macros, lexer_over(text, size), 0);
    } else {
        const char *close = memchr(text + 1, *text == '<' ? '>' : '"', size - 1);

        spelling.length = close ? min_u64((size_t)(close - text) - 1, PATH_MAX - 1) : 0;
        memcpy(path, text + 1, spelling.length);
    }
    path[spelling.length] = '\0';
    return spelling.length != 0;
}

bool includes_next_folder(const char **options, char folder[static PATH_MAX])
{
    for (const char *at = *options; *(at += strspn(at, OPTION_SPACES));) {
        bool names_folder = strncmp(at, "-I", 2) == 0;
        const char *start = names_folder ? at + 2 + strspn(at + 2, OPTION_SPACES) : at;
        size_t length = 0;

        at = option_end(start);
        if (!names_folder)
            continue;
        for (; start < at && length + 1 < PATH_MAX; start++)
            if (*start != '"')
                folder[length++] = *start;
        folder[length] = '\0';
        *options = at;
        return true;
    }
    return false;
}
