// SPDX-License-Identifier: MIT
#include "shared/settings/kernel_globs.h"

#include "shared/base/list.h"
#include "shared/base/short_name.h"
#include "shared/base/type_symbol.h"

#include <fnmatch.h>
#include <stdlib.h>

#define REMEMBERED 1024

/* The bracket that closes the one at `open`, or `open` itself if none does. */
static const char *skip_brackets(const char *open)
{
    size_t depth = 0;

    for (const char *at = open; (at = strpbrk(at, "<(>)")); at++) {
        depth += *at == '<' || *at == '(' ? 1 : -1;
        if (!depth)
            return at;
    }
    return open;
}

bool glob_list_next(struct glob_list *list)
{
    while (list->rest && *list->rest) {
        const char *start = list->rest + strspn(list->rest, " "), *end = start;

        while (*(end += strcspn(end, ",<(")) && *end != ',')
            end = skip_brackets(end) + 1;
        list->rest = end + (*end != '\0');
        while (end > start && end[-1] == ' ')
            end--;
        list->item = (struct span){start, (size_t)(end - start)};
        if (end > start)
            return true;
    }
    return false;
}

bool glob_take_exclusion(struct span *glob)
{
    bool excludes = *(const char *)glob->data == '!';

    *glob = (struct span){(const char *)glob->data + excludes, glob->size - excludes};
    return excludes;
}

bool glob_list_fits(const char *text)
{
    for (struct glob_list list = {.rest = text}; glob_list_next(&list);) {
        glob_take_exclusion(&list.item);
        if (list.item.size > LIST_ITEM_MAX && !is_type_symbol(list.item.data) &&
            !memchr(list.item.data, '<', list.item.size))
            return false;
    }
    return true;
}

static bool matches_whole(const char *glob, const char *kernel)
{
    char stem[LIST_ITEM_MAX + 1];
    size_t length = strcspn(kernel, "<");

    if (fnmatch(glob, kernel, 0) == 0)
        return true;
    if (length > LIST_ITEM_MAX || !strpbrk(kernel, "<:"))
        return false;
    *(char *)mempcpy(stem, kernel, length) = '\0';

    const char *colon = strrchr(stem, ':');

    return strcmp(glob, kernel) == 0 || fnmatch(glob, stem, 0) == 0 ||
           (colon && fnmatch(glob, colon + 1, 0) == 0);
}

/* Shortening takes too long to be done at each launch, so the answers are remembered. */
static bool matches_any_form(struct span glob, const char *kernel)
{
    static uint64_t answers[REMEMBERED]; /* the question's hash, with the answer in bit 0 */
    uint64_t key = hash_bytes(hash_string(HASH_START, kernel), glob.data, glob.size);
    uint64_t *slot = &answers[hash_slot(key, REMEMBERED - 1)];
    /* Relaxed, like the store below: the word is all the data. */
    uint64_t known = __atomic_load_n(slot, __ATOMIC_RELAXED);

    if (known >> 1 == key >> 1)
        return known & 1;

    char *copy = strndup(glob.data, glob.size);

    if (!copy)
        return false;

    bool matches = strcmp(copy, kernel) == 0 || matches_whole(copy, kernel) ||
                   short_name_matches(copy, kernel);

    free(copy);
    __atomic_store_n(slot, (key & ~1ull) | matches, __ATOMIC_RELAXED);
    return matches;
}

bool kernel_matches(struct span glob, const char *kernel)
{
    char copy[LIST_ITEM_MAX + 1];

    if (glob.size > LIST_ITEM_MAX || name_may_shorten(kernel) || memchr(glob.data, '#', glob.size))
        return matches_any_form(glob, kernel);
    *(char *)mempcpy(copy, glob.data, glob.size) = '\0';
    return matches_whole(copy, kernel);
}
