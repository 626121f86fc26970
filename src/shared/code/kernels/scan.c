// SPDX-License-Identifier: MIT
#include "shared/code/kernels/scan.h"

#include <stdlib.h>

#define BLOCK_BYTES (64u << 10)
#define MAX_ARENA_BYTES (64u << 20)

struct scan_block {
    struct scan_block *next;
    uint64_t bytes[];
};

void scan_abandon(struct source_scan *scan)
{
    longjmp(scan->abandon, 1);
}

void *scan_allocate(struct source_scan *scan, struct scan_arena *arena, size_t size)
{
    scan_spend(scan, size / 32);
    size = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    if (size > arena->left || !arena->at) {
        size_t bytes = max_u64(size, BLOCK_BYTES);
        struct scan_block *block =
            bytes <= MAX_ARENA_BYTES - arena->total ? malloc(sizeof *block + bytes) : NULL;

        if (!block)
            scan_abandon(scan);
        block->next = arena->blocks;
        *arena = (struct scan_arena){.blocks = block,
                                     .at = (char *)block->bytes,
                                     .left = bytes,
                                     .total = arena->total + bytes};
    }
    arena->left -= size;
    arena->at += size;
    return memset(arena->at - size, 0, size);
}

static void free_arena(struct scan_arena *arena)
{
    for (struct scan_block *block; (block = arena->blocks); free(block))
        arena->blocks = block->next;
    *arena = (struct scan_arena){0};
}

struct token_text *scan_spell(struct source_scan *scan, const char *text, size_t length)
{
    struct token_text **bucket =
        &scan->buckets[hash_slot(hash_bytes(HASH_START, text, length), SCAN_BUCKETS - 1)];

    for (struct token_text *each = *bucket; each; each = each->next) {
        scan_spend(scan, 1 + length / 64);
        if (each->length == length && memcmp(each->text, text, length) == 0)
            return each;
    }

    struct token_text *added = scan_allocate(scan, &scan->lasting, sizeof *added + length + 1);
    struct lexer lexer = {.at = text, .end = text + length};

    *added = (struct token_text){.text = memcpy(added + 1, text, length),
                                 .length = length,
                                 .kind = lexer_next(&lexer).kind,
                                 .next = *bucket};
    return *bucket = added;
}

bool spelled_among(const struct token_text *spelling, const char *words)
{
    for (const char *at = words; spelling && (at = strstr(at + 1, spelling->text));)
        if (at[-1] == ' ' && at[spelling->length] == ' ')
            return true;
    return false;
}

static void add_in(struct source_scan *scan, struct scan_arena *arena, struct lexemes *to,
                   struct lexeme lexeme)
{
    scan_spend(scan, 1);
    if (to->count >= to->capacity) {
        size_t capacity = max_u64(4, 2 * to->count);
        struct lexeme *list = scan_allocate(scan, arena, capacity * sizeof *list);

        if (to->count)
            memcpy(list, to->list, to->count * sizeof *list);
        to->list = list;
        to->capacity = capacity;
    }
    to->list[to->count++] = lexeme;
}

void lexemes_add(struct source_scan *scan, struct lexemes *to, struct lexeme lexeme)
{
    add_in(scan, &scan->pass, to, lexeme);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_alphanumeric(char c)
{
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* The lexer cuts "1.5e-3f", "->" and "+=" into pieces. Returns where the whole token ends. */
static const char *end_of_token(struct token token, const char *end)
{
    const char *at = token.text + token.length;
    char first = *token.text;

    if (at == end || token.kind == TOKEN_NAME)
        return at;
    if (token.kind == TOKEN_NUMBER || (first == '.' && is_digit(*at))) {
        while (at < end && (is_alphanumeric(*at) || *at == '.' ||
                            ((*at == '+' || *at == '-') && strchr("eEpP", at[-1]))))
            at++;
        return at;
    }
    if (first == '.' && end - at >= 2 && at[0] == '.' && at[1] == '.')
        return at + 2;
    if (token.length == 2)
        return at + (*at == '=' && (token_is(token, "<<") || token_is(token, ">>")));
    if (*at == '=')
        return at + (strchr("+-*/%&|^", first) != NULL);
    return at + ((first == '+' && *at == '+') || (first == '-' && (*at == '-' || *at == '>')));
}

/* Whether a backslash and a new line cut a word in two, which the lexer takes for two words. */
static bool is_cut(const char *at, const char *end)
{
    size_t gap = end - at > 3 && at[1] == '\r' ? 3 : 2;

    return end - at > 2 && *at == '\\' && is_alphanumeric(at[-1]) && is_alphanumeric(at[gap]);
}

struct lexemes scan_tokenise(struct source_scan *scan, struct lexer lexer)
{
    struct lexemes all = {0};

    for (;;) {
        const char *before = lexer.at;
        struct token token = lexer_next(&lexer);

        if (token.kind == TOKEN_END)
            return all;
        lexer.at = end_of_token(token, lexer.end);
        if (is_cut(lexer.at, lexer.end))
            scan_abandon(scan);
        add_in(scan, &scan->lasting, &all,
               (struct lexeme){.spelling =
                                   scan_spell(scan, token.text, (size_t)(lexer.at - token.text)),
                               .starts_line = token.starts_line,
                               .follows_space = token.text != before});
    }
}

void scan_start_pass(struct source_scan *scan)
{
    free_arena(&scan->pass);
    scan->changes_packing = false;
    for (size_t i = 0; i < SCAN_BUCKETS; i++)
        for (struct token_text *each = scan->buckets[i]; each; each = each->next)
            each->now = (struct meaning){0};
}

void scan_release(struct source_scan *scan)
{
    free_arena(&scan->pass);
    free_arena(&scan->lasting);
}
