// SPDX-License-Identifier: MIT
#include "tool/cases/capture/gputrace.h"

#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "util/alloc.h"
#include "util/encoding.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZES_FILE "problem_size"
#define LOCAL_SUFFIX ".local" /* flyrec's addition: the size of local memory, in decimal */
#define MAX_DEPTH 3
#define MAX_TEXT_BYTES 4096

static const char *const suffixes[] = {".in", ".out"};

/* Reads a small text file of a case, and removes its white space. */
static bool read_words(const struct case_folder *folder, const char *case_path, const char *name,
                       struct text *words, struct error *error)
{
    char *relative = xasprintf("%s/%s", case_path, name),
         *path = folder_resolve(folder, relative, error);
    bool read = path &&
                (read_file(path, MAX_TEXT_BYTES, words) ||
                 fail(error, "%s cannot be read: %s", name, strerror(errno))) &&
                text_decode(words, name, error);
    size_t kept = 0;

    for (size_t i = 0; i < words->length; i++)
        if ((unsigned char)words->data[i] > ' ')
            words->data[kept++] = words->data[i];
    words->length = kept;
    free(relative);
    free(path);
    return read;
}

/* Reads a tuple like "<1,32>". Returns how many numbers it has, or 0 if it is malformed. */
static size_t take_tuple(const char **text, uint64_t numbers[static 3])
{
    size_t count = 0;

    for (char before = '<'; **text == before && count < 3; before = ',') {
        ++*text;
        if (!take_number(text, &numbers[count]) || !numbers[count] || numbers[count++] > UINT32_MAX)
            return 0;
    }
    return **text == '>' && *(*text)++ ? count : 0;
}

static bool read_grid(const struct case_folder *folder, struct folder_case *entry,
                      struct error *error)
{
    struct grid *grid = &entry->test.grid;
    struct text words = {0};
    bool sound = read_words(folder, entry->path, SIZES_FILE, &words, error);
    const char *at = text_string(&words);

    grid->dimensions = take_tuple(&at, grid->local);
    if (sound && (!grid->dimensions || take_tuple(&at, grid->global) != grid->dimensions || *at))
        sound = fail(error, SIZES_FILE
                     " is not like <64,1><16,1>: the size of a group, and the number of groups");
    for (size_t i = 0; i < 3; i++)
        grid->global[i] *= grid->local[i];
    text_free(&words);
    return sound;
}

static struct case_argument *argument_named(struct test_case *test, const char *file)
{
    char *name = xasprintf("%.*s", (int)(strrchr(file, '.') - file), file);

    for (size_t i = 0; i < test->count; i++) {
        if (strcmp(test->arguments[i].name, name) == 0) {
            free(name);
            return &test->arguments[i];
        }
    }
    struct case_argument *added = APPEND(test->arguments, test->count);

    *added = (struct case_argument){.name = name,
                                    .type = NULL,
                                    .kind = CASE_BUFFER,
                                    .element = element_named("", 0),
                                    .memory = test->count};
    return added;
}

static bool read_argument(const struct case_folder *folder, struct folder_case *entry,
                          const char *name, struct error *error)
{
    struct text words = {0};
    struct stat status;
    bool sound = true;

    for (size_t when = 0; when < 2; when++) {
        if (!ends_with(name, suffixes[when]))
            continue;

        struct content *content = &argument_named(&entry->test, name)->at[when];
        char *path =
            folder_resolve(folder, content->file = xasprintf("%s/%s", entry->path, name), error);

        sound = path != NULL;
        content->bytes = sound && stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
        free(path);
    }
    if (ends_with(name, LOCAL_SUFFIX) &&
        (sound = read_words(folder, entry->path, name, &words, error))) {
        struct case_argument *argument = argument_named(&entry->test, name);
        const char *at = text_string(&words);

        argument->kind = CASE_LOCAL;
        sound = (take_number(&at, &argument->bytes) && !*at) ||
                fail(error, "%s does not hold a number of bytes", name);
    }
    text_free(&words);
    return sound;
}

/* `whole` is the case's full path, which ends in KERNEL/[PREFIX_]LAUNCH. */
static void add_case(struct case_folder *folder, const char *relative, const char *whole)
{
    const char *name = strrchr(whole, '/') + 1, *number = strrchr(name, '_'), *kernel = name - 1;
    struct folder_case *entry = APPEND(folder->cases, folder->count);
    char **files = list_folder(whole);
    struct error error;

    while (kernel > whole && kernel[-1] != '/')
        kernel--;
    *entry = (struct folder_case){
        .path = xstrdup(*relative ? relative : "."),
        .dataset =
            number ? xasprintf("%.*s", (int)(number - name), name) : xstrdup(DEFAULT_DATASET),
        .test = {.kernel = xasprintf("%.*s", (int)(name - 1 - kernel), kernel),
                 .launch = strtoull(number ? number + 1 : name, NULL, 10),
                 .api = DEFAULT_API,
                 .by_name = true},
    };

    bool sound = read_grid(folder, entry, &error);

    for (char **file = files; sound && *file; file++)
        sound = read_argument(folder, entry, *file, &error) &&
                (entry->test.count <= MANIFEST_MAX_ARGUMENTS ||
                 fail(&error, "it has too many arguments"));
    entry->status = sound ? MANIFEST_SOUND : MANIFEST_BAD;
    entry->problem = sound ? NULL : xstrdup(error.message);
    folder->is_gputrace = true;
    free_names(files);
}

static bool looks_like_case(char *const *names)
{
    for (; *names; names++)
        if (strcmp(*names, SIZES_FILE) == 0 || ends_with(*names, suffixes[0]))
            return true;
    return false;
}

static void search(struct case_folder *folder, const char *relative, unsigned depth)
{
    char *whole = xasprintf("%s%s%s", folder->root, *relative ? "/" : "", relative);
    char **names = list_folder(whole);
    size_t length = strlen(whole);

    if (is_link(whole)) {
        depth = MAX_DEPTH;
    } else if (whole[length - 1] >= '0' && whole[length - 1] <= '9' && looks_like_case(names)) {
        add_case(folder, relative, whole);
        depth = MAX_DEPTH;
    }
    for (char **name = names; *name && depth < MAX_DEPTH; name++) {
        char *inner = xasprintf("%s%s%s", relative, *relative ? "/" : "", *name);

        search(folder, inner, depth + 1);
        free(inner);
    }
    free_names(names);
    free(whole);
}

void gputrace_find_cases(struct case_folder *folder)
{
    search(folder, "", 0);
}

const char *gputrace_obstacle(const struct test_case *test)
{
    const struct grid *grid = &test->grid;

    if (test->api != DEFAULT_API)
        return "gpuTrace's layout is for OpenCL";
    for (size_t i = 0; i < grid->dimensions; i++)
        if (grid->offset[i] || !grid->global[i] ||
            (grid->local[i] && grid->global[i] % grid->local[i]))
            return "gpuTrace's layout has neither a global offset nor groups of uneven size";
    for (size_t i = 0; i < test->count; i++) {
        enum case_kind kind = test->arguments[i].kind;

        if (kind == CASE_IMAGE || kind == CASE_SAMPLER || kind == CASE_SHARED)
            return "gpuTrace's layout has no images, samplers or SVM";
        if (test->arguments[i].owner != i)
            return "gpuTrace's layout has no arguments that share memory";
    }
    return NULL;
}

static bool write_part(struct file_uses *files, const char *case_path, const char *name,
                       const char *suffix, struct span data, struct error *error)
{
    struct text path = {0};

    text_printf(&path, "%s/", case_path);
    add_safe_name(&path, name);
    text_add(&path, suffix);

    bool written = output_put(text_string(&path), files, string_span(NULL), data, error);

    text_free(&path);
    return written;
}

static bool write_argument(struct file_uses *files, const struct case_folder *folder,
                           const struct case_argument *argument, const char *path,
                           struct error *error)
{
    char size[24];
    bool written = true;

    if (argument->kind == CASE_LOCAL)
        return write_part(
            files, path, argument->name, LOCAL_SUFFIX,
            (struct span){size, (size_t)snprintf(size, sizeof size, "%" PRIu64, argument->bytes)},
            error);
    if (!case_is_memory(argument))
        return write_part(files, path, argument->name, suffixes[0],
                          (struct span){argument->value.data, argument->value.length}, error);
    size_t moments = argument->writable && content_exists(&argument->at[1]) ? 2 : 1;

    for (size_t when = 0; written && when < moments; when++) {
        uint8_t *data = folder_load(folder, &argument->at[when], error);

        written = data && write_part(files, path, argument->name, suffixes[when],
                                     (struct span){data, argument->bytes}, error);
        free(data);
    }
    return written;
}

/* If the runtime chose the work-group size, the kernel cannot depend on it, so 1 is written. */
static void add_sizes(struct text *out, const struct grid *grid)
{
    for (size_t groups = 0; groups < 2; groups++) {
        for (size_t i = 0; i < grid->dimensions; i++) {
            uint64_t local = max_u64(grid->local[i], 1);

            text_printf(out, "%c%" PRIu64, i ? ',' : '<', groups ? grid->global[i] / local : local);
        }
        text_add_char(out, '>');
    }
}

char *gputrace_write(const struct case_folder *folder, const struct folder_case *entry,
                     const char *target, struct file_uses *files, struct error *error)
{
    const struct test_case *test = &entry->test;
    struct text path = {0}, sizes = {0};

    text_printf(&path, "%s/", target);
    text_add(&path, ends_with(text_string(&path), GPUTRACE_FOLDER "/") ? "" : GPUTRACE_FOLDER "/");
    add_safe_name(&path, test->kernel);
    text_add_char(&path, '/');
    if (strcmp(entry->dataset, DEFAULT_DATASET) != 0)
        text_printf(&path, "%s_", entry->dataset);
    if (test->process > 1)
        text_printf(&path, "p%" PRIu64 "_", test->process);
    text_add_unsigned(&path, test->launch);
    add_sizes(&sizes, &test->grid);

    bool written = make_folder(text_string(&path)) ||
                   fail(error, "cannot write %s: %s", path.data, strerror(errno));

    for (size_t i = 0; written && i < test->count; i++)
        written = write_argument(files, folder, &test->arguments[i], text_string(&path), error);
    written = written && write_part(files, path.data, SIZES_FILE, "",
                                    (struct span){sizes.data, sizes.length}, error);
    text_free(&sizes);
    if (!written)
        text_free(&path);
    return path.data;
}
