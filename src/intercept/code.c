// SPDX-License-Identifier: MIT
#include "intercept/code.h"

#include "intercept/table.h"
#include "recorder/recorder.h"
#include "source/includes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILES 4096
#define MAX_FILE_BYTES (64u << 20)

struct file {
    char *path; /* without links; or a given header's name */
    char *text; /* macros point into it */
    uint32_t code;
};

/* On the heap, since a thread of the program's may have a small stack. */
struct search {
    const struct compilation *compilation;
    uint32_t build;
    struct macros macros;
    struct file files[MAX_FILES];
    size_t count;
    char name[PATH_MAX], folder[PATH_MAX];
};

void code_define(uint64_t hash, uint64_t bytes, const char *origin)
{
    static struct table defined;

    if (!table_find(&defined, hash) && table_add(&defined, hash, malloc(1)))
        record_definition(
            &program_schema,
            &(struct program_event){.hash = hash, .bytes = bytes, .origin = string_span(origin)});
}

uint32_t code_record(struct code_event event)
{
    event.code = event.code ? event.code : (uint32_t)recorder_next(COUNTER_DEFINITION);
    event.bytes = event.data.size;
    record_event(&code_schema, clock_now(), &event);
    return event.code;
}

static char *read_text(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    char *text = NULL;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && status.st_size <= MAX_FILE_BYTES)
        text = calloc(1, (size_t)status.st_size + 1);
    if (text && read(fd, text, (size_t)status.st_size) != status.st_size) {
        free(text);
        text = NULL;
    }
    close(fd);
    return text;
}

/* On the heap; NULL unless it is a regular file. */
static char *file_in(const char *folder, size_t length, const char *name)
{
    struct stat status;
    char *joined, *path = NULL;

    if (asprintf(&joined, "%.*s/%s", *name == '/' ? 0 : (int)length, folder, name) < 0)
        return NULL;
    if (stat(joined, &status) == 0 && S_ISREG(status.st_mode))
        path = joined;
    else
        free(joined);
    return path;
}

/* Beside the file that includes it, in the folders of -I, and in the working folder. */
static char *locate(struct search *search, const char *includer, bool quoted)
{
    const char *slash = quoted && includer ? strrchr(includer, '/') : NULL;
    const char *options = search->compilation->options;
    char *path = slash ? file_in(includer, (size_t)(slash - includer), search->name) : NULL;

    while (!path && options && includes_next_folder(&options, search->folder))
        path = file_in(search->folder, strlen(search->folder), search->name);
    return path ? path : file_in(".", 1, search->name);
}

static const char *given_text(const struct search *search)
{
    const struct compilation *compilation = search->compilation;

    for (size_t i = 0; i < compilation->header_count; i++)
        if (compilation->headers[i].text && strcmp(compilation->headers[i].name, search->name) == 0)
            return compilation->headers[i].text;
    return NULL;
}

static void follow(struct search *search, const char *text, uint32_t code, const char *path,
                   unsigned depth);

/* A file's text goes with the first event that names it, and later ones have only its number. */
static void add_include(struct search *search, const struct include *include, uint32_t from,
                        const char *includer, unsigned depth)
{
    const char *given = given_text(search);
    char *found =
        given ? NULL : locate(search, includer, *(const char *)include->spelling.data != '<');
    char *path = given ? strdup(search->name) : found ? realpath(found, NULL) : NULL;
    char *spelling = strndup(include->spelling.data, include->spelling.size);
    struct code_event event = {
        .kind = CODE_INCLUDE, .of = search->build, .from = from, .name = string_span(spelling)};
    char *text = NULL;

    for (size_t i = 0; path && i < search->count && !event.code; i++)
        if (strcmp(search->files[i].path, path) == 0)
            event.code = search->files[i].code;
    if (event.code)
        code_record(event);
    else if (path && search->count < MAX_FILES)
        text = given ? strdup(given) : read_text(path);
    if (text) {
        event.data = (struct span){text, strlen(text)};
        event.code = code_record(event);
        search->files[search->count++] = (struct file){path, text, event.code};
        follow(search, text, event.code, found, depth + 1);
    } else {
        free(path);
    }
    free(found);
    free(spelling);
}

static void follow(struct search *search, const char *text, uint32_t code, const char *path,
                   unsigned depth)
{
    struct lexer source = lexer_over(text, strlen(text));
    struct include include;

    while (depth < INCLUDE_MAX_DEPTH && includes_next(&source, &search->macros, &include))
        if (!include.is_pragma_once && include_path(&include, &search->macros, search->name))
            add_include(search, &include, code, path, depth);
}

static uint32_t record_build(uint32_t code, const char *options, struct span parts)
{
    struct build_event event = {.build = (uint32_t)recorder_next(COUNTER_DEFINITION),
                                .code = code,
                                .options = string_span(options),
                                .parts = parts};

    record_event(&build_schema, clock_now(), &event);
    return event.build;
}

uint32_t code_record_build(const struct compilation *compilation)
{
    uint32_t build = record_build(compilation->code, compilation->options, string_span(NULL));
    struct search *search = compilation->source ? calloc(1, sizeof *search) : NULL;

    if (!search)
        return build;
    search->compilation = compilation;
    search->build = build;
    macros_add_options(&search->macros, compilation->options ? compilation->options : "");
    follow(search, compilation->source, compilation->code, NULL, 0);
    for (size_t i = 0; i < search->count; i++) {
        free(search->files[i].path);
        free(search->files[i].text);
    }
    free(search->macros.list);
    free(search);
    return build;
}

uint32_t code_record_link(const char *options, const uint32_t *parts, size_t count)
{
    return record_build(0, options, (struct span){parts, count * sizeof *parts});
}
