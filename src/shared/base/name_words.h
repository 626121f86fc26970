// SPDX-License-Identifier: MIT
/* Splits a demangled C++ name into its words, and notes how they nest. Any text is accepted. */
#pragma once

#include "shared/base/basics.h"

enum word_kind {
    WORD_NAME,    /* of a class, a function or a value */
    WORD_REAL,    /* a floating-point type */
    WORD_INTEGER, /* any other built-in type */
    WORD_NUMBER,  /* also true and false */
    WORD_LAMBDA,  /* its text is the lambda's number */
    WORD_SCOPE,   /* a namespace or class before "::", or a wrapper of which only the arguments tell
                   */
    WORD_NOISE,   /* in a function's parameters, a cast, or a type that says nothing of a kernel */
};

struct name_word {
    const char *text;
    size_t length;
    enum word_kind kind;
    size_t depth; /* the brackets around it */
    size_t end;   /* the index of the first word after its qualified name and all the arguments */
    /* For the caller: */
    unsigned rank;
    bool is_kept;
};

#define NAME_MAX_WORDS 2048 /* any more are left out */

struct name_words {
    struct name_word *all; /* on the heap */
    size_t count;
};

/* The words point into `name`. There are none without memory. */
struct name_words name_words_of(const char *name);

static inline bool words_are_equal(const struct name_word *a, const struct name_word *b)
{
    return a->length == b->length && (a->kind == WORD_LAMBDA) == (b->kind == WORD_LAMBDA) &&
           memcmp(a->text, b->text, a->length) == 0;
}
