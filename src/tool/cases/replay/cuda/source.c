// SPDX-License-Identifier: MIT
/* What --source means for CUDA. */
#include "shared/base/affix.h"
#include "shared/code/image/image.h"
#include "tool/cases/replay/cuda/session.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#define IMAGE_MAX_BYTES (1u << 30)

/* All of nvcc's output goes to standard error. */
static bool run_nvcc(const char *path, const char *options, const char *output, struct error *error)
{
    const char *const first[] = {"nvcc", "-fatbin", "-x", "cu", "-o", output, path};
    wordexp_t words = {.we_offs = COUNT_OF(first)};
    posix_spawn_file_actions_t actions;
    int status = 0;
    pid_t child;

    if (wordexp(options ? options : "", &words, WRDE_DOOFFS | WRDE_NOCMD) != 0)
        return fail(error,
                    "--build-options: '%s' is not a list of words; quote what a shell would act on",
                    options);
    memcpy(words.we_wordv, first, sizeof first);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    signal(SIGCHLD, SIG_DFL);

    int problem = posix_spawnp(&child, "nvcc", &actions, NULL, words.we_wordv, environ);

    posix_spawn_file_actions_destroy(&actions);
    wordfree(&words);
    if (problem)
        return fail(error, "cannot run nvcc to compile %s: %s; a fatbin, a cubin or PTX needs none",
                    path, strerror(problem));
    return (waitpid(child, &status, 0) == child && status == 0) ||
           fail(error, "nvcc could not compile %s", path);
}

static bool compile(const char *path, const char *options, struct text *image, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *output = xasprintf("%s/flyrec-XXXXXX", folder && *folder ? folder : "/tmp");
    char *input = xasprintf("%s%s", *path == '-' ? "./" : "", path);
    int fd = mkstemp(output);
    /* nvcc hands its arguments to a shell, in double quotes. */
    bool compiled = (!strpbrk(path, "\"`$\\") ||
                     fail(error, "nvcc cannot be given a name with any of \"`$\\: %s", path)) &&
                    (fd >= 0 || fail(error, "cannot write %s: %s", output, strerror(errno))) &&
                    run_nvcc(input, options, output, error) &&
                    (read_file(output, IMAGE_MAX_BYTES, image) ||
                     fail(error, "cannot read %s: %s", output, strerror(errno)));

    if (fd >= 0) {
        close(fd);
        unlink(output);
    }
    free(output);
    free(input);
    return compiled;
}

bool cuda_image_from(const char *path, const char *options, struct text *image, struct error *error)
{
    if (!read_file(path, IMAGE_MAX_BYTES, image))
        return fail(error, "cannot read %s: %s", path, strerror(errno));

    bool is_binary = image_is_binary((struct span){image->data, image->length});

    if (!is_binary)
        image->length = 0;
    if (!is_binary && !ends_with(path, ".ptx"))
        return compile(path, options, image, error);
    if (options)
        return fail(error, "--build-options are for nvcc, and %s is compiled already", path);
    return is_binary || read_source(path, image, error);
}
