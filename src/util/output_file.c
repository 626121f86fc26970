// SPDX-License-Identifier: MIT
#include "util/output_file.h"

#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/name_claim.h"
#include "util/paths.h"
#include "util/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *output_title(const char *name)
{
    return strcmp(name, "-") == 0 ? "standard output" : name;
}

bool output_fail(const struct output *output, struct error *error)
{
    return fail(error, "cannot write %s: %s", output_title(output->name), strerror(errno));
}

/* A program that a wrapper or a shell runs is an input, though the command line does not say so. */
static bool is_program(const char *path)
{
    struct stat status;
    char start[SELFMAG];
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_one = fd >= 0 && read_all_at(fd, start, sizeof start, 0) &&
                  (memcmp(start, ELFMAG, SELFMAG) == 0 ||
                   (memcmp(start, "#!", 2) == 0 && status.st_mode & S_IXUSR));

    close_quietly(fd);
    return is_one;
}

/* `path` is the output's, in a form that stat() takes. */
static bool check_uses(struct output *output, const char *path, struct file_uses *uses,
                       struct error *error)
{
    const char *title = output_title(output->name), *role = file_uses_role(uses, path);
    char *old = xasprintf("%s" OLD_SUFFIX, path);
    const char *role_of_old = output->older.st_size ? file_uses_role(uses, old) : NULL;
    bool is_member = output->flags & OUTPUT_MEMBER;

    /* A reproducer has the code of its kernel, which may be an ELF file. */
    if (!role && !is_member && is_program(path))
        role = "a program";
    output->names_a_used_file = true;
    if (role)
        error_set(error, "%s is %s, which is never overwritten; name another output", title, role);
    else if (role_of_old)
        error_set(error,
                  "%s" OLD_SUFFIX " is %s, and the older %s would replace it; name another output",
                  title, role_of_old, title);
    else if (!is_member && !file_uses_write(uses, path, output->flags & OUTPUT_BINARY))
        error_set(error, "%s is named for two outputs, or for one and the older file of the other",
                  title);
    else
        output->names_a_used_file = false;
    free(old);
    return !output->names_a_used_file;
}

/* The time tells apart equal thread ids on hosts that share a folder. */
static uint64_t unique_number(const char *name)
{
    return hash_string(hash_number(clock_ns(CLOCK_REALTIME), gettid()), name);
}

/* A descriptor is duplicated, not reopened, so that its offset is shared with its other writers. */
static bool prepare_device(struct output *output, int given, struct file_uses *uses,
                           struct error *error)
{
    const char *temporary = getenv("TMPDIR");

    /* A close-on-exec descriptor was opened by flyrec, like the arena's, and was not inherited. */
    errno = EBADF;
    if (given >= 0 && fcntl(given, F_GETFD) != 0)
        return output_fail(output, error);
    output->device = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                : open(output->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (output->device < 0)
        return output_fail(output, error);
    errno = EBADF;
    if ((fcntl(output->device, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return output_fail(output, error);
    if (output->flags & OUTPUT_BINARY && isatty(output->device))
        return fail(error,
                    "%s is a terminal, and this output is binary; name a file, or redirect it",
                    output_title(output->name));
    output->older = (struct stat){0};
    output->path = xasprintf("/dev/fd/%d", output->device);
    output->scratch =
        xasprintf("%s/flyrec.%08x", temporary && *temporary == '/' ? temporary : "/tmp",
                  (uint32_t)unique_number(output->name));
    return check_uses(output, output->path, uses, error);
}

static void take_numbered_name(struct output *output, const char *reason)
{
    char *path = name_with_number(output->path, output->number);
    char *name =
        is_link(output->name) ? xstrdup(path) : name_with_number(output->name, output->number);

    say("%s %s, so this goes to %s", output->name, reason, name);
    free(output->name);
    free(output->path);
    output->name = name;
    output->path = path;
    output->older = (struct stat){0};
}

static bool is_empty_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && !status->st_size;
}

static bool prepare_file(struct output *output, struct file_uses *uses, struct error *error)
{
    bool is_member = output->flags & OUTPUT_MEMBER;

    output->path = is_member ? xstrdup(output->name) : path_resolve(output->name);
    if (!check_uses(output, output->path, uses, error))
        return false;

    char *folder = path_folder(output->path);
    bool is_writable = (!S_ISREG(output->older.st_mode) || access(output->path, W_OK) == 0) &&
                       (is_empty_file(&output->older) || access(folder, W_OK) == 0);

    if (!is_writable)
        output_fail(output, error);
    free(folder);
    if (is_writable && !is_member)
        output->claim = name_claim(output->path, &output->number);
    if (output->number)
        take_numbered_name(output, "is being written by another flyrec");
    output->scratch = xasprintf("%s.%08x", output->path, (uint32_t)unique_number(output->name));
    return is_writable;
}

static int descriptor_of(const char *name)
{
    int named = path_descriptor(name);

    /* The shell may have redirected standard output or error to the same file. */
    for (int fd = STDOUT_FILENO; named < 0 && fd <= STDERR_FILENO; fd++)
        if (path_shares_stream(name, fd))
            named = fd;
    return named;
}

bool output_prepare(struct output *output, const char *name, struct file_uses *uses, unsigned flags,
                    struct error *error)
{
    *output = (struct output){.name = xstrdup(name), .flags = flags, .device = -1, .claim = -1};

    int descriptor = flags & OUTPUT_MEMBER ? -1 : descriptor_of(name);
    bool exists = (flags & OUTPUT_MEMBER ? lstat : stat)(name, &output->older) == 0, is_ready;

    if (descriptor >= 0 ||
        (exists && !S_ISREG(output->older.st_mode) && !S_ISLNK(output->older.st_mode)))
        is_ready = prepare_device(output, descriptor, uses, error);
    else if (!*name || (!exists && errno != ENOENT))
        is_ready = output_fail(output, error);
    else
        is_ready = prepare_file(output, uses, error);
    if (!is_ready)
        output_free(output);
    return is_ready;
}

bool output_meets_another(const struct output *output)
{
    struct stat status;

    return output->device < 0 &&
           (output->number || (lstat(output->path, &status) == 0 && !is_empty_file(&status)));
}

/* Spark ignores names that begin with a dot. */
int output_create_draft(const char *beside, mode_t mode, char **draft)
{
    char *name = xasprintf("%.*s.flyrec-%016" PRIx64 ".new", (int)(path_name(beside) - beside),
                           beside, unique_number(beside));
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd >= 0)
        *draft = name;
    else
        free(name);
    return fd;
}

int output_begin(struct output *output)
{
    return output_create_draft(
        output->scratch, output->flags & OUTPUT_PUBLIC && output->device < 0 ? 0666 : PRIVATE_FILE,
        &output->draft);
}

static bool copy_to_device(const char *path, int device)
{
    char buffer[1 << 16];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = -1;

    /* Unlink first, because SIGPIPE may end this process. */
    unlink(path);
    while (fd >= 0 && (size = read(fd, buffer, sizeof buffer)) > 0 &&
           write_all(device, buffer, (size_t)size))
        continue;

    close_quietly(fd);
    return size == 0;
}

static bool is_unchanged(const struct stat *now, const struct stat *before)
{
    return now->st_ino == before->st_ino && now->st_size == before->st_size &&
           now->st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

/* Fails with EEXIST if there is a file. */
static bool rename_to_new(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno == EEXIST)
        return false;
    /* NFS lacks that flag, and FAT lacks links. */
    if (link(from, to) == 0)
        return unlink(from) == 0;
    return errno != EEXIST && rename(from, to) == 0;
}

bool output_commit(const char *draft, int fd, bool is_whole, const char *path, unsigned flags)
{
    bool syncs = flags & COMMIT_SYNC;

    is_whole = (fd < 0 ? is_whole : close_written(fd, is_whole && (!syncs || fsync(fd) == 0)));
    if (!is_whole ||
        !(flags & COMMIT_KEEP_EXISTING ? rename_to_new(draft, path) : rename(draft, path) == 0)) {
        int problem = errno;

        unlink(draft);
        errno = problem;
        return is_whole && flags & COMMIT_KEEP_EXISTING && problem == EEXIST;
    }
    if (!syncs)
        return true;

    int folder = open_directory_of(path);

    return close_written(folder, folder >= 0 && fsync(folder) == 0);
}

/* Moves or deletes the file that has the output's name. Returns NULL, or why that failed. */
static const char *clear_the_name(const struct output *output)
{
    struct stat status;

    if (lstat(output->path, &status) != 0)
        return NULL;

    bool is_as_found = is_unchanged(&status, &output->older);

    if (is_empty_file(&status) || (is_as_found && output->drops_older))
        return unlink(output->path) == 0 ? NULL : "cannot be replaced";
    /* The writer may be the traced program, or a flyrec on a host that does not see the claim. */
    if (!is_as_found && !(output->flags & OUTPUT_MEMBER))
        return "has been written by another process meanwhile";

    char *old = xasprintf("%s" OLD_SUFFIX, output->path);
    bool is_kept = rename(output->path, old) == 0 || errno == ENOENT;

    free(old);
    return is_kept ? NULL : "cannot be kept as " OLD_SUFFIX;
}

static bool place_file(struct output *output)
{
    const char *obstacle = clear_the_name(output);

    if (output->flags & OUTPUT_MEMBER)
        return !obstacle && rename(output->draft, output->path) == 0;
    if (!obstacle && rename_to_new(output->draft, output->path))
        return true;
    if (!obstacle && errno != EEXIST)
        return false;
    for (bool is_placed = false; !is_placed;) {
        close_quietly(output->claim);
        output->claim = name_claim_another(output->path, &output->number);

        char *other = name_with_number(output->path, output->number);

        is_placed = rename_to_new(output->draft, other);
        free(other);
        if (!is_placed && errno != EEXIST)
            return false;
    }
    take_numbered_name(output, obstacle ? obstacle : "has just been written by another process");
    return true;
}

bool output_place(struct output *output)
{
    if (output->draft &&
        !(output->device >= 0 ? copy_to_device(output->draft, output->device) : place_file(output)))
        return false;
    free(output->draft);
    output->draft = NULL;
    return true;
}

bool output_end(struct output *output, int fd, bool whole)
{
    return close_written(fd, whole) && output_place(output);
}

/*
 * An existing empty file is reused: its creator may hold it open, or the folder may be read-only.
 */
static int open_empty_file(const struct output *output)
{
    int fd = open(output->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 || output->flags & OUTPUT_PUBLIC ||
        (output->older.st_uid == geteuid() && fchmod(fd, PRIVATE_FILE) == 0))
        return fd;
    close(fd);
    return -1;
}

int output_begin_text(struct output *output)
{
    if (output->device >= 0)
        return fcntl(output->device, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    int fd = is_empty_file(&output->older) ? open_empty_file(output) : -1;

    if (fd >= 0 || (fd = output_begin(output)) < 0 || output_meets_another(output) ||
        output_place(output))
        return fd;
    output_end(output, fd, false);
    return -1;
}

void output_free(struct output *output)
{
    if (output->draft)
        unlink(output->draft);
    close_quietly(output->device);
    close_quietly(output->claim);
    free(output->name);
    free(output->path);
    free(output->scratch);
    free(output->draft);
}

static bool has_contents(const char *path, struct span head, struct span body)
{
    struct stat status;
    struct text there = {0};
    bool is_same = lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   read_file(path, head.size + body.size, &there) &&
                   there.length == head.size + body.size &&
                   (!head.size || memcmp(there.data, head.data, head.size) == 0) &&
                   (!body.size || memcmp(there.data + head.size, body.data, body.size) == 0);

    text_free(&there);
    return is_same;
}

bool output_put(const char *path, struct file_uses *uses, struct span head, struct span body,
                struct error *error)
{
    struct output output;

    if (has_contents(path, head, body))
        return true;
    if (!output_prepare(&output, path, uses, OUTPUT_MEMBER, error))
        return false;

    int fd = output_begin(&output);
    bool written = (fd >= 0 && output_end(&output, fd,
                                          write_all(fd, head.data, head.size) &&
                                              write_all(fd, body.data, body.size))) ||
                   output_fail(&output, error);

    output_free(&output);
    return written;
}

bool output_check_folder(const char *name, struct error *error)
{
    struct stat status;

    if (strcmp(name, "-") == 0)
        return fail(error, "this output is a folder, which cannot go to standard output; name one");
    return stat(name, &status) != 0 || S_ISDIR(status.st_mode) ||
           fail(error, "%s is a file, and this output is a folder; name another", name);
}
