// SPDX-License-Identifier: MIT
#pragma once

#include <link.h>
#include <stddef.h>

/* The module's first segment of that type that holds `address` (any, if that is 0); or NULL. */
static inline const Elf64_Phdr *segment_of(const struct dl_phdr_info *module, uint32_t type,
                                           uintptr_t address)
{
    for (const Elf64_Phdr *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
         each++)
        if (each->p_type == type &&
            (!address || address - module->dlpi_addr - each->p_vaddr < each->p_memsz))
            return each;
    return NULL;
}
