// SPDX-License-Identifier: MIT
#include "tool/cases/capture/folder.h"

#include "shared/base/affix.h"
#include "shared/settings/kernel_globs.h"
#include "shared/settings/selection.h"
#include "tool/cases/capture/gputrace.h"
#include "tool/reader/names.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *folder_resolve(const struct case_folder *folder, const char *relative, struct error *error)
{
    char *joined = xasprintf("%s/%s", folder->root, relative), *path = realpath(joined, NULL);
    size_t length = strlen(folder->root);
    struct stat status;
    bool sound = false;

    if (!path || stat(path, &status) != 0)
        error_set(error, "%s %s%s", relative, errno == ENOENT ? "is missing" : "cannot be read: ",
                  errno == ENOENT ? "" : strerror(errno));
    else if (length > 1 && (strncmp(path, folder->root, length) != 0 || path[length] != '/'))
        error_set(error, "%s is a link that leaves the folder", relative);
    else
        sound = S_ISREG(status.st_mode) || fail(error, "%s is not a regular file", relative);
    free(joined);
    if (!sound)
        free(path);
    return sound ? path : NULL;
}

static void add_manifest(struct case_folder *folder, const char *dataset, const char *name)
{
    struct folder_case *added = APPEND(folder->cases, folder->count);
    struct text text = {0};
    struct error error;

    *added = (struct folder_case){.path = xasprintf(CASES_FOLDER "/%s/%s", dataset, name),
                                  .dataset = xstrdup(dataset),
                                  .status = MANIFEST_BAD};

    char *path = folder_resolve(folder, added->path, &error);

    if (path && read_file(path, MANIFEST_MAX_BYTES, &text))
        added->status = manifest_read((struct span){text.data, text.length}, &added->test, &error);
    else if (path)
        error_set(&error, "it cannot be read: %s",
                  errno == EFBIG ? "a manifest has at most 16 MiB" : strerror(errno));
    if (added->status != MANIFEST_SOUND) {
        const char *kernel = name + strcspn(name, "@") + (strchr(name, '@') != NULL);

        case_free(&added->test);
        added->problem = xstrdup(error.message);
        added->test.kernel = xasprintf("%.*s", (int)strcspn(kernel, "."), *kernel ? kernel : name);
        added->test.launch = strtoull(name, NULL, 10);
    }
    free(path);
    text_free(&text);
}

static int by_launch(const void *first, const void *second)
{
    const struct folder_case *a = first, *b = second;

    return a->test.command != b->test.command ? (a->test.command < b->test.command ? -1 : 1)
                                              : strverscmp(a->path, b->path);
}

static void add_dataset(struct case_folder *folder, const char *dataset)
{
    char *path = xasprintf("%s/" CASES_FOLDER "/%s", folder->root, dataset);
    char **names = list_folder(path);
    size_t first = folder->count;

    for (char **name = names; *name; name++)
        if (ends_with(*name, MANIFEST_SUFFIX))
            add_manifest(folder, dataset, *name);
    if (folder->count > first)
        qsort(folder->cases + first, folder->count - first, sizeof *folder->cases, by_launch);
    free_names(names);
    free(path);
}

static void add_datasets(struct case_folder *folder)
{
    char *path = xasprintf("%s/" CASES_FOLDER, folder->root);
    char **names = list_folder(path);

    for (char **name = names; *name; name++)
        if (!ends_with(*name, OLD_SUFFIX))
            add_dataset(folder, *name);
    free_names(names);
    free(path);
}

/* Cuts the last name off an absolute path, and returns it. */
static const char *cut_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    return slash ? slash + 1 : "";
}

/* Tries the path as the root, then as the cases folder, a dataset, and a single manifest. */
static void find_cases(struct case_folder *folder, const char *whole)
{
    const char *names[3] = {0};

    folder->root = xstrdup(whole);
    add_datasets(folder);
    for (size_t level = 0; level < 3 && !folder->count; level++) {
        names[level] = cut_name(folder->root);
        if (strcmp(names[level], CASES_FOLDER) != 0)
            continue;
        if (level == 0)
            add_datasets(folder);
        else if (level == 1)
            add_dataset(folder, names[0]);
        else if (!is_folder(whole))
            add_manifest(folder, names[1], names[0]);
    }
}

bool folder_open(struct case_folder *folder, const char *path, struct error *error)
{
    char *whole = realpath(path, NULL);

    *folder = (struct case_folder){0};
    if (!whole || access(whole, R_OK) != 0) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        free(whole);
        return false;
    }
    find_cases(folder, whole);
    free(folder->count ? whole : folder->root);
    if (!folder->count) {
        folder->root = whole;
        gputrace_find_cases(folder);
    }
    return folder->count || fail(error,
                                 "%s holds no cases: it is neither what flyrec capture -o writes, "
                                 "nor gpuTrace's kernel_test_data",
                                 path);
}

static void free_case(struct folder_case *entry)
{
    free(entry->path);
    free(entry->dataset);
    free(entry->problem);
    case_free(&entry->test);
}

static bool has_argument_for(const struct case_folder *folder, const char *rule)
{
    struct settings only = {.text[SETTING_TYPE] = rule};

    for (const struct folder_case *entry = folder->cases; entry < folder->cases + folder->count;
         entry++)
        for (size_t i = 0; i < entry->test.count; i++)
            if (settings_element(&only, entry->test.kernel, entry->test.arguments[i].name, i,
                                 element_named("", 0))
                    .scalar)
                return true;
    return false;
}

void folder_select(struct case_folder *folder, const struct settings *settings, const char *dataset)
{
    struct text wanted = {0};
    size_t kept = 0;

    for (struct glob_list list = {.rest = settings->text[SETTING_TYPE]}; glob_list_next(&list);) {
        char *rule = xasprintf("%.*s", (int)list.item.size, (const char *)list.item.data);

        if (!has_argument_for(folder, rule))
            say("--type '%s' matches no argument of any kernel", rule);
        free(rule);
    }
    add_safe_name(&wanted, dataset ? dataset : "");
    for (size_t i = 0; i < folder->count; i++) {
        struct folder_case *entry = &folder->cases[i];

        kernel_short_name(entry->test.kernel); /* so that no name depends on the selection */
        case_set_types(&entry->test, settings);
        if ((!dataset || strcmp(entry->dataset, text_string(&wanted)) == 0 ||
             strcmp(entry->dataset, dataset) == 0) &&
            selection_has_launch(settings, entry->test.kernel, entry->test.launch))
            folder->cases[kept++] = *entry;
        else
            free_case(entry);
    }
    folder->count = kept;
    text_free(&wanted);
}

void folder_close(struct case_folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free_case(&folder->cases[i]);
    free(folder->cases);
    free(folder->root);
}
