// SPDX-License-Identifier: MIT
/*
 * What the stages of kernel_facts_read() share: memory, a budget of steps, and interned tokens.
 * When memory or the budget runs out, the scan is abandoned with a longjmp, so no stage checks for
 * either, and none frees anything.
 */
#pragma once

#include "shared/code/source/tokens.h"

#include <setjmp.h>

#define SCAN_BUCKETS 4096

/*
 * A thread of the program's may have a small stack. So recursion ends at this depth, or sooner if
 * the compiler has made the frames so large that they take this many bytes.
 */
#define SCAN_MAX_DEPTH 64
#ifdef __SANITIZE_ADDRESS__
#define SCAN_MAX_STACK (192u << 10)
#else
#define SCAN_MAX_STACK (20u << 10)
#endif

/* The text of a token. Equal texts have one `struct token_text`. */
struct token_text {
    const char *text; /* with a NUL */
    size_t length;
    enum token_kind kind;
    unsigned keyword;              /* cached by declarations.c; 0 until then */
    struct token_text *next;       /* in its bucket */
    struct scanned_kernel *kernel; /* of this name, over all passes */
    /* What it means at this point of the pass: */
    struct meaning {
        const struct macro_definition *macro;
        bool was_undefined, is_expanding;
        const struct name_binding *binding;
        struct c_type *tag;
        const struct c_type *built_in;
        struct callee *callee;
    } now;
};

struct lexeme {
    struct token_text *spelling; /* NULL after the last one */
    bool starts_line, follows_space;
    bool is_final; /* it is never expanded as a macro */
};

struct lexemes {
    struct lexeme *list;
    size_t count, capacity;
};

struct scan_arena {
    struct scan_block *blocks;
    char *at;
    size_t left, total;
};

/* Starts zeroed, with `budget`, `abandon` and `first_frame` set. */
struct source_scan {
    jmp_buf abandon;
    uint64_t budget;
    uintptr_t first_frame;
    struct scan_arena lasting; /* freed by scan_release() */
    struct scan_arena pass;    /* freed by scan_start_pass() too */
    bool changes_packing;      /* this pass has met a `pack` pragma */
    struct token_text *buckets[SCAN_BUCKETS];
};

_Noreturn void scan_abandon(struct source_scan *scan);

static inline void scan_spend(struct source_scan *scan, uint64_t steps)
{
    if (UNLIKELY(steps > scan->budget))
        scan_abandon(scan);
    scan->budget -= steps;
}

static inline bool scan_is_too_deep(const struct source_scan *scan, unsigned depth)
{
    return depth > SCAN_MAX_DEPTH ||
           scan->first_frame - (uintptr_t)__builtin_frame_address(0) > SCAN_MAX_STACK;
}

/* Zeroed memory from one of the scan's two arenas. */
void *scan_allocate(struct source_scan *scan, struct scan_arena *arena, size_t size);

/* A new object that lasts for this pass. */
#define SCAN_NEW(scan, type) ((type *)scan_allocate(scan, &(scan)->pass, sizeof(type)))

struct token_text *scan_spell(struct source_scan *scan, const char *text, size_t length);

/* The tokens of C, with whole numbers and operators. They last for the whole scan. */
struct lexemes scan_tokenise(struct source_scan *scan, struct lexer lexer);

/* Appends to a list that lasts for this pass. */
void lexemes_add(struct source_scan *scan, struct lexemes *to, struct lexeme lexeme);

/* Forgets the last pass: its memory, and the meanings of all names. */
void scan_start_pass(struct source_scan *scan);

void scan_release(struct source_scan *scan);

/* False for NULL. */
static ALWAYS_INLINE bool spelled(const struct token_text *spelling, const char *text)
{
    return spelling && spelling->length == strlen(text) &&
           memcmp(spelling->text, text, strlen(text)) == 0;
}

/* Whether it is one of `words`, each of which has a space before and after it. */
bool spelled_among(const struct token_text *spelling, const char *words);

/* NULL beyond the end. */
static inline struct token_text *lexemes_at(struct lexemes lexemes, size_t index)
{
    return index < lexemes.count ? lexemes.list[index].spelling : NULL;
}

/* All but the first `count`. */
static inline struct lexemes lexemes_after(struct lexemes lexemes, size_t count)
{
    return count < lexemes.count
               ? (struct lexemes){.list = lexemes.list + count, .count = lexemes.count - count}
               : (struct lexemes){0};
}
