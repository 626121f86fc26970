// SPDX-License-Identifier: MIT
#include "tool/reader/names.h"

#include "shared/base/affix.h"
#include "shared/base/short_name.h"
#include "tool/output/json.h"
#include "util/alloc.h"
#include "util/string_map.h"

#include <stdlib.h>

struct known_kernel {
    char *shown;
    char whole[];
};

static struct {
    struct string_map by_whole; /* owns the kernels */
    struct string_map by_shown;
    struct string_map by_words;    /* the first kernel that came to each text, without its tag */
    struct known_kernel **renamed; /* those that are shown by a short form */
    size_t renamed_count;
} names;

/* A kernel that comes to the words of an earlier one gains the word in which they differ. */
static struct short_name shorten(struct known_kernel *kernel)
{
    struct short_name name = short_name_of(kernel->whole, NULL);
    const struct known_kernel *rival =
        name.needs_tag ? string_map_get(&names.by_words, name.text) : NULL;

    /* That word may in turn be shared with others, which differ further on. */
    for (size_t tries = 0; rival && tries < 2; tries++) {
        free(name.readable);
        name = short_name_of(kernel->whole, rival->whole);
        rival = string_map_get(&names.by_words, name.text);
    }
    if (name.needs_tag && !rival)
        string_map_set(&names.by_words, name.text, kernel);
    free(name.readable);
    return name;
}

static struct known_kernel *meet(const char *whole)
{
    struct known_kernel *kernel = xzalloc(sizeof *kernel + strlen(whole) + 1);
    struct text shown = {0};

    memcpy(kernel->whole, whole, strlen(whole) + 1);

    struct short_name name = shorten(kernel);

    text_add(&shown, *name.text ? name.text : whole);
    if (name.needs_tag || string_map_get(&names.by_shown, text_string(&shown))) {
        text_add_char(&shown, '#');
        for (size_t i = 0; i < TAG_LENGTH || string_map_get(&names.by_shown, text_string(&shown));
             i++)
            text_add_char(&shown, name_tag_at(whole, i));
    }
    kernel->shown = xstrdup(text_string(&shown));
    text_free(&shown);
    string_map_set(&names.by_shown, kernel->shown, kernel);
    string_map_set(&names.by_whole, whole, kernel);
    if (*name.text)
        *APPEND(names.renamed, names.renamed_count) = kernel;
    return kernel;
}

const char *kernel_short_name(const char *whole)
{
    const struct known_kernel *kernel = string_map_get(&names.by_whole, whole);

    return (kernel ? kernel : meet(whole))->shown;
}

void text_add_kernel(struct text *out, const char *whole)
{
    text_add_name(out, kernel_short_name(whole));
}

/* The longest of the shortened kernels that `text` begins with, or NULL. */
static const struct known_kernel *kernel_at(const char *text)
{
    const struct known_kernel *longest = NULL;

    for (size_t i = 0; i < names.renamed_count; i++) {
        const struct known_kernel *kernel = names.renamed[i];

        if (*text == *kernel->whole && starts_with(text, kernel->whole) &&
            (!longest || strlen(kernel->whole) > strlen(longest->whole)))
            longest = kernel;
    }
    return longest;
}

/* The tracer names a kernel at the start of a word, or after a launch's number and its '@'. */
void text_add_with_kernels(struct text *out, const char *message)
{
    while (*message) {
        const struct known_kernel *kernel = kernel_at(message);

        if (kernel) {
            text_add_name(out, kernel->shown);
            message += strlen(kernel->whole);
        }

        size_t length = strcspn(message, "@ ");

        length += message[length] != '\0';
        text_add_safe(out, message, length);
        message += length;
    }
}

void json_short_name(struct text *out, const char *whole)
{
    const char *shown = whole ? kernel_short_name(whole) : NULL;

    if (shown && strcmp(shown, whole) != 0)
        json_string(out, "short_name", shown);
}

void json_kernel(struct text *out, const char *key, const char *whole)
{
    json_string(out, key, whole);
    json_short_name(out, whole);
}

static void free_kernel(void *kernel)
{
    free(((struct known_kernel *)kernel)->shown);
    free(kernel);
}

void names_forget(void)
{
    free(names.renamed);
    names.renamed = NULL;
    names.renamed_count = 0;
    string_map_free(&names.by_words, NULL);
    string_map_free(&names.by_shown, NULL);
    string_map_free(&names.by_whole, free_kernel);
}
