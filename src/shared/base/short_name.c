// SPDX-License-Identifier: MIT
#include "shared/base/short_name.h"

#include "shared/base/name_words.h"
#include "shared/base/type_symbol.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_WORD 40
#define LONGEST_HEAD SHORT_NAME_LENGTH
#define RECOGNISED_START 4 /* characters; even the narrowest table leaves a name so many */

/* Words are kept in this order, as long as they fit. Essential ones may take a longer line. */
enum word_rank {
    RANK_ESSENTIAL,
    RANK_OUTERMOST, /* the numbers and types that are the kernel's own arguments */
    RANK_LEAF,      /* a name without others among its arguments */
    RANK_WRAPPER,
    RANK_DETAIL, /* inner numbers and types, and repeats: kept only with what they are arguments of
                  */
    RANK_NEVER,
};

struct line {
    char text[SHORT_NAME_MAX + 1];
    size_t length; /* as if all had fitted */
};

static void add(struct line *line, const char *text, size_t length)
{
    if (line->length + length < sizeof line->text)
        *(char *)mempcpy(line->text + line->length, text, length) = '\0';
    line->length += length;
}

/* An argument such as "tanh_kernel_cuda" says as much without its endings. */
static size_t without_filler(const struct name_word *word)
{
    static const char *const endings[] = {"_impl", "_cuda", "_kernel", "_cuda", "CUDAKernelImpl"};
    size_t length = word->length;

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);

        if (length > size + 1 && memcmp(word->text + length - size, endings[i], size) == 0)
            length -= size;
    }
    return length;
}

static void add_word(struct line *line, const struct name_word *word)
{
    size_t length = word->depth ? min_u64(without_filler(word), LONGEST_WORD)
                                : min_u64(word->length, LONGEST_HEAD);

    while (length && length < word->length && (word->text[length] & 0xc0) == 0x80)
        length--;
    if (word->kind == WORD_LAMBDA)
        add(line, "lambda", strlen("lambda"));
    add(line, word->text, length);
}

/* A kept word becomes an argument of the nearest kept word around it. */
static struct line render(const struct name_words *words)
{
    const struct name_word *open[sizeof(struct line)]; /* each has taken a byte of the line */
    struct line line = {0};
    size_t count = 0;

    for (size_t i = 0; i < words->count && line.length < sizeof line.text; i++) {
        const struct name_word *word = &words->all[i];

        if (!word->is_kept)
            continue;
        for (; count > 1 && i < open[count - 2]->end ? word->depth <= open[count - 2]->depth
                                                     : count > 1;
             count--)
            add(&line, ">", 1);

        const struct name_word *last = count ? open[count - 1] : NULL;
        bool is_inside = last && i < last->end;

        if (!last || (is_inside && word->depth > last->depth))
            add(&line, "<", count++ != 0);
        else
            add(&line, is_inside ? "::" : ",", is_inside ? 2 : 1);
        open[count - 1] = word;
        add_word(&line, word);
    }
    for (; count > 1; count--)
        add(&line, ">", 1);
    return line;
}

/* The last name outside all brackets; NULL if there is none. */
static struct name_word *head_of(const struct name_words *words)
{
    for (size_t i = words->count; i--;)
        if (!words->all[i].depth && words->all[i].kind == WORD_NAME)
            return &words->all[i];
    return NULL;
}

/*
 * SYCL's library wraps a kernel whose range it has rounded up. This leaves only the words of the
 * wrapper's last argument, which is the user's kernel.
 */
static bool unwrap(struct name_words *words)
{
    const struct name_word *head = head_of(words);
    size_t first = 0;

    if (!head || !(starts_with(head->text, "__pf_kernel_wrapper<") ||
                   starts_with(head->text, "RoundedRangeKernel")))
        return false;
    while (first < words->count &&
           (words->all[first].depth != 1 || words->all[first].end != words->count))
        first++;
    if (first == words->count || head > &words->all[first])
        return false;
    words->count -= first;
    memmove(words->all, words->all + first, words->count * sizeof *words->all);
    for (struct name_word *word = words->all; word < words->all + words->count; word++) {
        word->depth--;
        word->end -= first;
    }
    return true;
}

static bool is_leaf(const struct name_words *words, size_t index)
{
    for (size_t i = index + 1; i < words->all[index].end; i++)
        if (words->all[i].kind == WORD_NAME)
            return false;
    return true;
}

static bool is_repeat(const struct name_words *words, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (words->all[i].rank != RANK_NEVER && words_are_equal(&words->all[i], &words->all[index]))
            return true;
    return false;
}

/* In SYCL a lambda is the kernel. In CUDA's libraries its number only counts a switch's cases. */
static enum word_rank rank_of(const struct name_words *words, size_t index, bool is_sycl)
{
    const struct name_word *word = &words->all[index];

    if (word->kind == WORD_LAMBDA)
        return is_sycl || !word->depth ? RANK_OUTERMOST : RANK_NEVER;
    if (word->kind == WORD_SCOPE || word->kind == WORD_NOISE)
        return RANK_NEVER;
    if (word->kind != WORD_NUMBER && is_repeat(words, index))
        return RANK_DETAIL;
    if (word->kind == WORD_NAME)
        return is_leaf(words, index) ? RANK_LEAF : RANK_WRAPPER;
    return word->depth == 1 ? RANK_OUTERMOST : RANK_DETAIL;
}

/* The first leaf is usually the operation, and the first type that of its elements. */
static void rank_words(struct name_words *words, bool is_sycl)
{
    struct name_word *leaf = NULL, *type = NULL;

    for (struct name_word *word = words->all; word < words->all + words->count; word++) {
        word->rank = rank_of(words, (size_t)(word - words->all), is_sycl);
        if (!leaf && word->rank == RANK_LEAF && word->depth)
            leaf = word;
        if (type ? type->kind == WORD_INTEGER && word->kind == WORD_REAL
                 : word->kind == WORD_INTEGER || word->kind == WORD_REAL)
            type = word;
    }
    if (leaf)
        leaf->rank = RANK_ESSENTIAL;
    if (type)
        type->rank = RANK_ESSENTIAL;
}

/* The first word that differs from the rival's and is worth showing; or else the first of all. */
static struct name_word *find_difference(const struct name_words *words, const char *rival)
{
    bool is_whole;
    char *readable = type_symbol_demangle(rival, &is_whole);
    struct name_words others = name_words_of(readable ? readable : rival);
    struct name_word *found = NULL;

    if (readable)
        unwrap(&others);
    for (size_t i = 0; i < words->count && (!found || found->rank == RANK_NEVER); i++)
        if ((i >= others.count || !words_are_equal(&words->all[i], &others.all[i])) &&
            (!found || words->all[i].rank != RANK_NEVER))
            found = &words->all[i];
    free(others.all);
    free(readable);
    return found;
}

static bool has_its_owner(const struct name_words *words, const struct name_word *word)
{
    const struct name_word *owner = word;

    while (owner > words->all && owner->depth >= word->depth)
        owner--;
    return owner->is_kept;
}

/* Keeps the word, and the outermost one around it, if the line is then no longer than `limit`. */
static bool try_word(const struct name_words *words, struct name_word *word, size_t limit)
{
    struct name_word *root = word;

    while (root > words->all && root->depth)
        root--;

    bool had_root = root->is_kept;

    word->is_kept = root->is_kept = true;
    if (!root->depth && render(words).length <= limit)
        return true;
    word->is_kept = false;
    root->is_kept = had_root;
    return false;
}

static void choose_words(const struct name_words *words)
{
    for (enum word_rank rank = RANK_ESSENTIAL; rank < RANK_NEVER; rank++) {
        size_t limit = rank == RANK_ESSENTIAL ? SHORT_NAME_MAX : SHORT_NAME_LENGTH;

        for (struct name_word *word = words->all; word < words->all + words->count; word++) {
            if (word->rank != rank || word->is_kept ||
                (rank == RANK_DETAIL && !has_its_owner(words, word)))
                continue;
            /* Numbers and types mean something by their place, so none is skipped. */
            if (!try_word(words, word, limit) && (rank == RANK_OUTERMOST || rank == RANK_DETAIL))
                break;
        }
    }
}

bool name_may_shorten(const char *whole)
{
    return is_type_symbol(whole) || (strlen(whole) > SHORT_NAME_LENGTH && strpbrk(whole, "<:"));
}

struct short_name short_name_of(const char *whole, const char *rival)
{
    struct short_name result = {0};
    bool is_whole;

    if (!name_may_shorten(whole))
        return result;
    result.readable = type_symbol_demangle(whole, &is_whole);

    const char *name = result.readable ? result.readable : whole;
    struct name_words words = name_words_of(name);
    bool is_unwrapped = result.readable && unwrap(&words);
    struct name_word *head = head_of(&words);

    if (head)
        result.head = (struct span){head->text, head->length};
    if ((is_whole || !result.readable) && !is_unwrapped && strlen(name) <= SHORT_NAME_LENGTH) {
        memcpy(result.text, name, strlen(name) + 1);
    } else if (head) {
        rank_words(&words, result.readable != NULL);
        head->is_kept = true;

        struct name_word *difference = rival ? find_difference(&words, rival) : NULL;

        if (difference && !difference->is_kept)
            try_word(&words, difference, SHORT_NAME_MAX);
        choose_words(&words);
        memcpy(result.text, render(&words).text, sizeof result.text);
        result.needs_tag = true;
    }
    free(words.all);
    return result;
}

char name_tag_at(const char *whole, size_t index)
{
    static const char digits[] =
        "0123456789abcdefghijkmnpqrstuvwxyz"; /* l and o are like 1 and 0 */
    uint64_t hash = hash_number(hash_string(HASH_START, whole), index);

    return digits[(hash_number(hash, hash >> 32) >> 24) % (sizeof digits - 1)];
}

static bool has_tag_of(const char *glob, const char *whole)
{
    const char *mark = strrchr(glob, '#');
    size_t length = 0;

    while (mark && mark[1 + length] == name_tag_at(whole, length))
        length++;
    return length >= TAG_LENGTH && !mark[1 + length];
}

static bool matches(const char *glob, const char *name)
{
    return name && *name && (strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0);
}

/* Whether the glob, which has the kernel's tag, also has the start of `head`. */
static bool has_start_of(const char *glob, struct span head)
{
    return memmem(glob, strlen(glob), head.data, min_u64(head.size, RECOGNISED_START));
}

bool short_name_matches(const char *glob, const char *whole)
{
    struct short_name name = short_name_of(whole, NULL);
    char head[SHORT_NAME_MAX + 1] = "", tagged[sizeof name.text + 1 + TAG_LENGTH] = "";

    if (name.head.size && name.head.size < sizeof head)
        memcpy(head, name.head.data, name.head.size);
    if (strchr(glob, '#')) {
        char *at = stpcpy(stpcpy(tagged, name.text), "#");

        for (size_t i = 0; i < TAG_LENGTH; i++)
            *at++ = name_tag_at(whole, i);
    }

    bool found =
        matches(glob, tagged) || matches(glob, name.text) || matches(glob, head) ||
        matches(glob, name.readable) ||
        (has_tag_of(glob, whole) &&
         has_start_of(glob, name.head.size ? name.head : (struct span){whole, strlen(whole)}));

    free(name.readable);
    return found;
}
