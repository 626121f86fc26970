// SPDX-License-Identifier: MIT
#include "shared/base/preloading.h"

#include "shared/base/affix.h"

#include <elf.h>
#include <fcntl.h>
#include <features.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As in the kernel: it reads this much of a script, and follows this many of them. */
#define SCRIPT_HEAD_BYTES 256
#define MAX_SCRIPTS 4

#define LOADER_PATH_BYTES 512

bool preloading_is_tracer(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;

    return (size_t)(path + length - name) == strlen(TRACER_FILE_NAME) &&
           starts_with(name, TRACER_FILE_NAME);
}

/* These use raw system calls: libc's are cancellation points, and exec must not become one. */

static int open_regular_file(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, data, size, offset) == (long)size;
}

/* The highest number that follows `prefix` anywhere in the file: 0 if none does, -1 if unread. */
static int highest_number_after(const char *path, const char *prefix)
{
    struct stat status;
    int fd = open_regular_file(path, &status), highest = 0;

    if (fd < 0)
        return -1;

    char *start = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    syscall(SYS_close, fd);
    if (start == MAP_FAILED)
        return -1;
    for (const char *at = start, *end = start + status.st_size;
         (at = memmem(at, (size_t)(end - at), prefix, strlen(prefix)));) {
        int number = 0;

        for (at += strlen(prefix); at < end && *at >= '0' && *at <= '9' && number < 1000; at++)
            number = 10 * number + *at - '0';
        highest = number > highest ? number : highest;
    }
    munmap(start, (size_t)status.st_size);
    return highest;
}

/* glibc's loader names its release, and the tracer names the versions of symbols that it needs. */
static const char *loader_obstacle(const char *loader, const char *tracer)
{
    int release = highest_number_after(loader, "release version 2.");

    if (release < 0 || release >= __GLIBC_MINOR__)
        return NULL;
    if (release == 0)
        return "uses another C library than flyrec does";
    return release < highest_number_after(tracer, "GLIBC_2.")
               ? "uses an older glibc than flyrec needs"
               : NULL;
}

static const char *elf_obstacle(int fd, const char *path, const char *tracer)
{
    char loader[LOADER_PATH_BYTES] = "";
    const char *slash = strrchr(path, '/');
    Elf64_Ehdr file;
    Elf64_Phdr part;

    if (!read_exactly(fd, &file, sizeof file, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (file.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program";
    for (size_t i = 0; i < file.e_phnum; i++) {
        if (!read_exactly(fd, &part, sizeof part, file.e_phoff + i * sizeof part))
            return NULL;
        if (part.p_type == PT_INTERP)
            return part.p_filesz < sizeof loader &&
                           read_exactly(fd, loader, part.p_filesz, part.p_offset)
                       ? loader_obstacle(loader, tracer)
                       : NULL;
    }
    /* No interpreter: a bundled loader run as a command, or a static program, which is safe. */
    return file.e_type == ET_DYN && starts_with(slash ? slash + 1 : path, "ld-")
               ? loader_obstacle(path, tracer)
               : NULL;
}

const char *preloading_obstacle(const char *program, const char *tracer)
{
    char interpreter[SCRIPT_HEAD_BYTES + 1];

    /* The tracer may be out of reach in a chroot, or after a change of user. */
    if (strchr(tracer, '/') && !strchr(tracer, '$') && access(tracer, R_OK) != 0)
        return "cannot reach flyrec's folder";
    for (int scripts = 0; scripts <= MAX_SCRIPTS; scripts++) {
        struct stat status;
        char mark[2];
        int fd = open_regular_file(program, &status);

        if (fd < 0)
            return NULL;
        if (!read_exactly(fd, mark, sizeof mark, 0) || mark[0] != '#' || mark[1] != '!') {
            const char *obstacle = elf_obstacle(fd, program, tracer);

            syscall(SYS_close, fd);
            return obstacle;
        }

        long size = syscall(SYS_pread64, fd, interpreter, SCRIPT_HEAD_BYTES, sizeof mark);

        syscall(SYS_close, fd);
        interpreter[size > 0 ? size : 0] = '\0';

        char *name = interpreter + strspn(interpreter, " \t");

        name[strcspn(name, " \t\n")] = '\0';
        program = name;
    }
    return NULL;
}

bool preloading_remove_unloadable(const char *program, char *list)
{
    bool is_changed = false;

    for (char *item = list; *item;) {
        char *end = item + strcspn(item, PRELOAD_SEPARATORS), separator = *end;
        char *next = separator ? end + 1 : end;

        *end = '\0';

        bool must_go =
            preloading_is_tracer(item, (size_t)(end - item)) && preloading_obstacle(program, item);

        *end = separator;
        if (must_go)
            memmove(item, next, strlen(next) + 1);
        else
            item = next;
        is_changed |= must_go;
    }
    return is_changed;
}
