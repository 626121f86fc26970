// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/native_module.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SMALLEST_PAGE 4096

uint64_t native_module_closes;

static struct span build_id_in(const char *notes, size_t size, size_t alignment)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t name = at + sizeof *note;
        size_t id = (name + note->n_namesz + alignment - 1) & ~(alignment - 1);

        if (id + note->n_descsz > size)
            break;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0)
            return (struct span){notes + id, note->n_descsz};
        at = (id + note->n_descsz + alignment - 1) & ~(alignment - 1);
    }
    return (struct span){NULL, 0};
}

/* Linkers put the file's header and the program headers on its first page, and only that is read.
 */
static struct span build_id_of(const struct native_module *module)
{
    const ElfW(Ehdr) *header = module->start;
    struct span id = {NULL, 0};

    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > SMALLEST_PAGE)
        return id;

    const ElfW(Phdr) *parts = (const void *)((const char *)header + header->e_phoff);

    for (const ElfW(Phdr) *part = parts; part < parts + header->e_phnum && !id.size; part++)
        if (part->p_type == PT_NOTE)
            id = build_id_in((const char *)(module->bias + part->p_vaddr), part->p_memsz,
                             part->p_align == 8 ? 8 : 4);
    return id;
}

bool native_module_at(const void *address, struct native_module *module)
{
    struct dl_find_object found;

    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *module = (struct native_module){.name = found.dlfo_link_map->l_name,
                                     .start = found.dlfo_map_start,
                                     .bias = found.dlfo_link_map->l_addr};
    /* A program whose segments are far apart has a start for each. */
    if (!*module->name && _dl_find_object((void *)getauxval(AT_PHDR), &found) == 0 &&
        !*found.dlfo_link_map->l_name)
        module->start = found.dlfo_map_start;
    module->build_id = build_id_of(module);
    return true;
}

/* The program may have changed its working directory since, so the kernel is asked. */
static bool find_mapped_file(const void *start, char *path)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t size = 0;
    bool found = false;

    while (maps && !found && getline(&line, &size, maps) > 0) {
        const char *file = strchr(line, '/');

        found = file && strtoull(line, NULL, 16) == (uintptr_t)start;
        if (found)
            snprintf(path, PATH_MAX, "%.*s", (int)strcspn(file, "\n"), file);
    }
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

const char *native_module_path(const struct native_module *module, char buffer[static PATH_MAX])
{
    if (*module->name)
        return *module->name != '/' && find_mapped_file(module->start, buffer) ? buffer
                                                                               : module->name;

    ssize_t length = readlink("/proc/self/exe", buffer, PATH_MAX - 1);

    buffer[length > 0 ? length : 0] = '\0';
    return buffer;
}
