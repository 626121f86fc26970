// SPDX-License-Identifier: MIT
#include "shared/base/name_words.h"

#include "shared/base/affix.h"

#include <stdlib.h>

#define MAX_DEPTH 64 /* deeper brackets are only counted */
#define ANONYMOUS "(anonymous namespace)"

/* Each list begins and ends with a space. */
#define REALS \
    " float double half Half half_t __half BFloat16 bfloat16 bfloat16_t __nv_bfloat16 complex "
#define INTEGERS " void bool char short int long signed unsigned __int128 "
#define IGNORED " const volatile restrict operator auto "
#define PLUMBING " array id item nd_item range handler " /* of std and sycl */
/* PyTorch passes the first to nearly every kernel, and wraps its operations in the second. */
#define ATEN_PLUMBING                                                                            \
    " OffsetCalculator TrivialOffsetCalculator TensorListMetadata TensorListScalarListMetadata " \
    "LoadWithoutCast StoreWithoutCast "
#define ATEN_WRAPPERS " gpu_kernel_impl gpu_kernel_impl_nocast gpu_index_kernel "

struct level {
    size_t first; /* the first word of the qualified name that is being read */
    bool is_noise;
    bool is_of_lambda; /* its parameters, of which only the built-in types tell anything */
    size_t lambda;     /* the word whose number comes after them */
};

struct splitter {
    const char *name;
    struct name_words words;
    struct level levels[MAX_DEPTH];
    size_t depth, too_deep;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t word_length(const char *text)
{
    const char *at = text + (*text == '-' && is_digit(text[1]));

    while (is_digit(*at) || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') || *at == '_' ||
           *at == '$' || (*at & 0x80))
        at++;
    return (size_t)(at - text);
}

static bool is_among(const char *list, const char *word, size_t length)
{
    for (const char *at = list; length && (at = memmem(at, strlen(at), word, length)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static struct name_word *last_word(struct splitter *splitter)
{
    struct name_words *words = &splitter->words;

    return words->count > splitter->levels[splitter->depth].first ? &words->all[words->count - 1]
                                                                  : NULL;
}

static void end_qualified_name(struct splitter *splitter)
{
    struct level *level = &splitter->levels[splitter->depth];

    for (; level->first < splitter->words.count; level->first++)
        if (splitter->words.all[level->first].depth == splitter->depth)
            splitter->words.all[level->first].end = splitter->words.count;
}

static enum word_kind kind_of(const struct splitter *splitter, const char *word, size_t length)
{
    const struct level *level = &splitter->levels[splitter->depth];
    const char *after = word + length;
    size_t before = (size_t)(word - splitter->name);

    if (level->is_noise)
        return WORD_NOISE;
    if (before && word[-1] == '{' && starts_with(word, "lambda("))
        return level->is_of_lambda ? WORD_NOISE : WORD_LAMBDA;
    if (starts_with(after, "::") && after[2] != '{')
        return WORD_SCOPE;
    if (splitter->depth && is_among(ATEN_WRAPPERS, word, length))
        return WORD_SCOPE;
    if (splitter->depth && is_among(ATEN_PLUMBING, word, length))
        return WORD_NOISE;
    if (splitter->depth && is_among(REALS, word, length))
        return WORD_REAL;
    if (is_among(INTEGERS, word, length))
        return WORD_INTEGER;
    if (level->is_of_lambda || (splitter->depth && before > 5 && is_among(PLUMBING, word, length) &&
                                (starts_with(word - 5, "std::") || starts_with(word - 5, "_V1::"))))
        return WORD_NOISE;
    return is_digit(*word) || *word == '-' || is_among(" true false ", word, length) ? WORD_NUMBER
                                                                                     : WORD_NAME;
}

/* Returns the end of the word. */
static const char *add_word(struct splitter *splitter, const char *text)
{
    size_t length = word_length(text);
    enum word_kind kind = kind_of(splitter, text, length);

    /* "unsigned long long" is one word. */
    while (kind == WORD_INTEGER && text[length] == ' ' &&
           is_among(INTEGERS, text + length + 1, word_length(text + length + 1)))
        length += 1 + word_length(text + length + 1);
    if (!splitter->too_deep && !is_among(IGNORED, text, length))
        splitter->words.all[splitter->words.count++] = (struct name_word){
            .text = text,
            .length =
                kind == WORD_NUMBER && *text <= '9' ? 1 + strspn(text + 1, "0123456789") : length,
            .kind = kind,
            .depth = splitter->depth};
    return text + length;
}

static void open_bracket(struct splitter *splitter, char bracket)
{
    const struct level *outer = &splitter->levels[splitter->depth];
    const struct name_word *owner = last_word(splitter);
    bool is_of_lambda =
        bracket == '(' && owner && owner->kind == WORD_LAMBDA && starts_with(owner->text, "lambda");

    if (splitter->depth + 1 == MAX_DEPTH) {
        splitter->too_deep++;
        return;
    }
    splitter->levels[++splitter->depth] = (struct level){
        .first = splitter->words.count,
        .is_noise = outer->is_noise ||
                    (bracket == '<' ? owner && owner->kind == WORD_NOISE : !is_of_lambda),
        .is_of_lambda = is_of_lambda || outer->is_of_lambda,
        .lambda = is_of_lambda ? splitter->words.count - 1 : SIZE_MAX};
}

/* Returns what follows the bracket, and the lambda's number if there is one. */
static const char *close_bracket(struct splitter *splitter, const char *after)
{
    size_t lambda = splitter->levels[splitter->depth].lambda;

    if (splitter->too_deep) {
        splitter->too_deep--;
        return after;
    }
    if (!splitter->depth)
        return after;
    end_qualified_name(splitter);
    splitter->depth--;
    if (lambda == SIZE_MAX || *after != '#')
        return after;
    splitter->words.all[lambda].text = after + 1;
    splitter->words.all[lambda].length = strspn(after + 1, "0123456789");
    return after + 1 + splitter->words.all[lambda].length;
}

struct name_words name_words_of(const char *name)
{
    size_t capacity = min_u64(strlen(name) + 1, NAME_MAX_WORDS);
    struct splitter splitter = {.name = name,
                                .words.all = calloc(capacity, sizeof(struct name_word))};

    if (!splitter.words.all)
        return splitter.words;
    for (const char *at = name; *at && splitter.words.count < capacity;) {
        if (starts_with(at, ANONYMOUS) && !splitter.too_deep) {
            splitter.words.all[splitter.words.count++] =
                (struct name_word){.text = at + 1,
                                   .length = word_length(at + 1),
                                   .kind = WORD_SCOPE,
                                   .depth = splitter.depth};
            at += strlen(ANONYMOUS);
        } else if (word_length(at)) {
            at = add_word(&splitter, at);
        } else if (strchr(">)]", *at)) {
            at = close_bracket(&splitter, at + 1);
        } else {
            if (strchr("<([", *at))
                open_bracket(&splitter, *at);
            else if (*at == ',' && splitter.depth && !splitter.too_deep)
                end_qualified_name(&splitter);
            at++;
        }
    }
    for (end_qualified_name(&splitter); splitter.depth; end_qualified_name(&splitter))
        splitter.depth--;
    return splitter.words;
}
