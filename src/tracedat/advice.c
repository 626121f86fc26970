// SPDX-License-Identifier: MIT
#include "tracedat/advice.h"

#include "base/affix.h"
#include "util/folders.h"
#include "util/paths.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>

#define OF_A_DUMP "; it is a kernel's dump: try flyrec recover"

static bool is_core(const char *bytes, size_t size)
{
    /* The type is in either byte order, and its other byte is 0. */
    return size >= EI_NIDENT + 2 && memcmp(bytes, ELFMAG, SELFMAG) == 0 &&
           bytes[EI_NIDENT + (bytes[EI_DATA] == ELFDATA2MSB)] == ET_CORE;
}

const char *advice_on_start(const char *bytes, size_t size)
{
    static const struct {
        const char *magic, *advice;
    } kinds[] = {
        {"FLYARENA", "; try flyrec recover"},
        {"FLYSPOOL", "; it is a spool: try flyrec recover with the name of its trace"},
        {"KDUMP   ", OF_A_DUMP},
        {"makedumpfile", OF_A_DUMP},
        {ELFMAG, ""},
        {"\x1f\x8b", "; unpack it with gzip -d"},
        {"\xfd\x37zXZ", "; unpack it with xz -d"},
        {"\x28\xb5\x2f\xfd",
         "; unpack it with zstd -d, or try flyrec recover if it is a core file"},
        {"{\"", "; flyrec import makes one from JSON lines"},
    };

    if (is_core(bytes, size))
        return "; it is a core file: try flyrec recover";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (size >= strlen(kinds[i].magic) &&
            !memcmp(bytes, kinds[i].magic, strlen(kinds[i].magic)))
            return kinds[i].advice;
    return memchr(bytes, '\0', size) ? "; if it is an image of memory, try flyrec recover" : "";
}

static bool has_spool(const char *path)
{
    char *whole = path_resolve(path), *folder = path_folder(whole), **names = list_folder(folder);
    const char *own = path_name(whole);
    bool found = false;

    for (char **name = names; *name && !found; name++)
        found = starts_with(*name, own) && ends_with(*name, ".spool") &&
                strlen(*name) == strlen(own) + strlen(".01234567.spool");
    free_names(names);
    free(folder);
    free(whole);
    return found;
}

void advise_on_spool(const char *path, struct error *error)
{
    int problem = errno;

    if (problem == ENOENT && has_spool(path))
        error_set(
            error,
            "%s is not there, only its spool: the recording is still running, or was cut off; "
            "flyrec recover %s -o FILE saves what it has",
            path, path);
    errno = problem;
}
