// SPDX-License-Identifier: MIT
#include "shared/code/kernels/guards.h"

#include "shared/base/affix.h"
#include "shared/code/kernels/parser.h"

static unsigned origins_of_token(const struct token_text *word)
{
    if (word->kind != TOKEN_NAME)
        return spelled(word, "[") ? FROM_MEMORY : 0;
    if (word->now.binding)
        return word->now.binding->node ? FROM_MEMORY : word->now.binding->origins;
    return starts_with(word->text, "get_") &&
                   spelled_among(word, " get_global_id get_local_id get_group_id "
                                       "get_global_linear_id get_local_linear_id ")
               ? FROM_ID
               : 0;
}

unsigned origins_of(struct lexemes tokens, size_t start, size_t end)
{
    unsigned origins = 0;

    for (size_t at = start; at < end && at < tokens.count; at++)
        origins |= origins_of_token(tokens.list[at].spelling);
    return origins;
}

/* A test for NULL is how an output is turned off. */
static bool tests_pointer(struct lexemes tokens, size_t start, size_t end)
{
    for (size_t at = start; at < end && at < tokens.count; at++) {
        const struct name_binding *binding = tokens.list[at].spelling->now.binding;
        const struct token_text *next = lexemes_at(tokens, at + 1);

        if (binding && binding->node && !spelled(next, "[") && !spelled(next, "->"))
            return true;
    }
    return false;
}

unsigned doubts_of_condition(struct lexemes tokens, size_t start, size_t end)
{
    unsigned doubts = 0;

    for (size_t at = start; at <= end; at++) {
        const struct token_text *word = lexemes_at(tokens, at);

        if (at < end && !spelled(word, "&&") && !spelled(word, "||"))
            continue;

        unsigned origins = origins_of(tokens, start, at) & (FROM_ID | FROM_MEMORY);

        doubts |= !origins || tests_pointer(tokens, start, at) ? GUARD_OPTION
                  : origins & FROM_MEMORY                      ? GUARD_DATA
                                                               : 0;
        start = at + 1;
    }
    return doubts;
}

unsigned doubts_of_loop(struct lexemes tokens, size_t start, size_t end)
{
    return (doubts_of_condition(tokens, start, end) & GUARD_DATA) |
           (origins_of(tokens, start, end) == FROM_ARGUMENT ? GUARD_COUNT : 0);
}

void guards_enter(struct source_scan *scan, struct guards *guards, unsigned doubts)
{
    struct guard *guard = SCAN_NEW(scan, struct guard);

    *guard = (struct guard){
        .outer = guards->innermost, .doubts = doubts | guards_doubts(guards), .end = UINT64_MAX};
    guards->innermost = guard;
}

void guards_leave(struct guards *guards, const struct guard *outer)
{
    for (; guards->innermost && guards->innermost != outer;
         guards->innermost = guards->innermost->outer)
        guards->innermost->end = guards->clock;
}
