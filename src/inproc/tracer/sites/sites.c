// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/sites.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/loader/segments.h"
#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/sites/stacks.h"
#include "shared/events/events.h"

#include <stdlib.h>
#include <unistd.h>

/* The limit on distinct stack frames. Sites are never freed, and more would fill the arena. */
#define MAX_FRAMES 16384

static struct table sites; /* by return address, hashed with the caller's site if it has one */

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

static int describe_if_inside(struct dl_phdr_info *module, size_t size, void *data)
{
    struct site_event *site = data;

    (void)size;
    if (!site->address || !segment_of(module, PT_LOAD, site->address))
        return 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++)
        if (part->p_type == PT_NOTE && !site->build_id.size)
            site->build_id = build_id_in((const char *)(module->dlpi_addr + part->p_vaddr),
                                         part->p_memsz, part->p_align == 8 ? 8 : 4);
    site->address -= module->dlpi_addr;
    site->module = string_span(module->dlpi_name);
    return 1;
}

static __attribute__((noinline)) uint32_t define_site(const void *return_address, uint32_t caller)
{
    struct site_event site = {
        .address = (uintptr_t)return_address,
        .site = (uint32_t)recorder_next(COUNTER_DEFINITION),
        .caller = caller,
        .module = string_span(""),
    };
    char *program = calloc(1, PATH_MAX); /* the thread may have a small stack */

    /* The program itself is the module without a name. */
    if (dl_iterate_phdr(describe_if_inside, &site) && site.module.size <= 1 && program &&
        readlink("/proc/self/exe", program, PATH_MAX - 1) > 0)
        site.module = string_span(program);
    define_permanently(&site_schema, &site);
    free(program);
    return site.site;
}

static uint32_t site_below(const void *return_address, uint32_t caller)
{
    uint64_t key =
        caller ? hash_number((uintptr_t)return_address, caller) : (uintptr_t)return_address;
    uint32_t *site = table_find(&sites, key);

    /* Relaxed: the limit need not be exact. */
    if (!site && caller && __atomic_load_n(&sites.used, __ATOMIC_RELAXED) >= MAX_FRAMES)
        return site_below(return_address, 0);
    if (!site) {
        site = malloc(sizeof *site);
        if (site)
            *site = define_site(return_address, caller);
        site = table_add(&sites, key, site);
    }
    return site ? *site : 0;
}

static __attribute__((noinline)) uint32_t find_site(const void *return_address)
{
    uint32_t site = session_settings.stacks ? stack_site(return_address, site_below) : 0;

    return site ? site : site_below(return_address, 0);
}

INLINE_ACROSS_FILES uint32_t site_of(const void *return_address)
{
    const uint32_t *known =
        UNLIKELY(session_settings.stacks) ? NULL : table_find(&sites, (uintptr_t)return_address);

    return LIKELY(known) ? *known : find_site(return_address);
}
