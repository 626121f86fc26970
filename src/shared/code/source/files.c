// SPDX-License-Identifier: MIT
#include "shared/code/source/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES (64u << 20)

/* On the heap, since a thread of the program's may have a small stack. */
struct include_search {
    struct source_files files; /* first: source_files_free() frees the whole through it */
    const struct compilation *compilation;
    include_visitor *visit;
    void *context;
    char name[PATH_MAX], folder[PATH_MAX];
};

char *source_read_text(const char *path)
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

/* The path of `name` in the folder, which the caller frees; NULL unless it is a regular file. */
static char *file_in(const char *folder, size_t length, const char *name)
{
    struct stat status;
    char *path;

    if (asprintf(&path, "%.*s/%s", *name == '/' ? 0 : (int)length, folder, name) < 0)
        return NULL;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return path;
    free(path);
    return NULL;
}

/* Searches the including file's folder, then the folders of -I, then the working folder. */
static char *locate(struct include_search *search, const char *includer, bool quoted)
{
    const char *slash = quoted && includer ? strrchr(includer, '/') : NULL;
    const char *options = search->compilation->options;
    char *path = slash ? file_in(includer, (size_t)(slash - includer), search->name) : NULL;

    while (!path && options && includes_next_folder(&options, search->folder))
        path = file_in(search->folder, strlen(search->folder), search->name);
    return path ? path : file_in(".", 1, search->name);
}

static const char *given_text(const struct include_search *search)
{
    const struct compilation *compilation = search->compilation;

    for (size_t i = 0; i < compilation->header_count; i++)
        if (compilation->headers[i].text && strcmp(compilation->headers[i].name, search->name) == 0)
            return compilation->headers[i].text;
    return NULL;
}

static void follow(struct include_search *search, const struct source_file *file, const char *path,
                   unsigned depth);

static void add_include(struct include_search *search, const struct include *include,
                        const struct source_file *from, const char *includer, unsigned depth)
{
    struct source_files *files = &search->files;
    const char *given = given_text(search);
    char *found =
        given ? NULL : locate(search, includer, *(const char *)include->spelling.data != '<');
    char *path = given ? strdup(search->name) : found ? realpath(found, NULL) : NULL;
    struct source_file *file = NULL;
    char *text = NULL;

    for (size_t i = 1; path && i < files->count && !file; i++)
        if (strcmp(files->list[i].path, path) == 0)
            file = &files->list[i];
    if (!file && path && files->count < SOURCE_MAX_FILES)
        text = given ? strdup(given) : source_read_text(path);
    if (text)
        *(file = &files->list[files->count++]) = (struct source_file){.path = path, .text = text};
    else
        free(path);
    search->visit(search->context, from, include, search->name, file, text != NULL);
    if (text)
        follow(search, file, found, depth + 1);
    free(found);
}

static void follow(struct include_search *search, const struct source_file *file, const char *path,
                   unsigned depth)
{
    struct lexer source = lexer_over(file->text, strlen(file->text));
    struct macros *macros = &search->files.macros;
    struct include include;

    while (depth < INCLUDE_MAX_DEPTH && includes_next(&source, macros, &include))
        if (!include.is_pragma_once && include_path(&include, macros, search->name))
            add_include(search, &include, file, path, depth);
}

struct source_files *source_files_read(const struct compilation *compilation, uint32_t mark,
                                       include_visitor *visit, void *context)
{
    struct include_search *search = compilation->source ? calloc(1, sizeof *search) : NULL;

    if (!search)
        return NULL;
    search->compilation = compilation;
    search->visit = visit;
    search->context = context;
    search->files.list[search->files.count++] =
        (struct source_file){"", (char *)compilation->source, mark};
    macros_add_options(&search->files.macros, compilation->options ? compilation->options : "");
    follow(search, search->files.list, NULL, 0);
    return &search->files;
}

void source_files_free(struct source_files *files)
{
    for (size_t i = 1; files && i < files->count; i++) {
        free(files->list[i].path);
        free(files->list[i].text);
    }
    if (files)
        free(files->macros.list);
    free(files);
}
