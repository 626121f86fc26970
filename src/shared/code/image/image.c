// SPDX-License-Identifier: MIT
/* NVIDIA does not document the fatbin, so one that is not as expected just has no declarations. */
#include "shared/code/image/image.h"

#include "shared/base/packing.h"
#include "shared/code/image/dwarf.h"
#include "shared/code/image/unpack.h"

#include <elf.h>
#include <stdlib.h>

#define WRAPPER_MAGIC 0x466243b1
#define FATBIN_MAGIC 0xba55ed50
#define MEMBER_PTX 1
#define MEMBER_CUBIN 2
#define MEMBER_DEBUG 0x2
#define MEMBER_LZ4 0x2000
#define MEMBER_ZSTD 0x8000
#define MAX_UNPACKED_BYTES (1u << 30)

struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
};

struct fatbin {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
};

struct fatbin_member {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t packed_bytes, unused1[5];
    uint64_t flags, unused2, unpacked_bytes;
};

static bool has_magic(struct span image, uint32_t magic)
{
    return image.size >= sizeof magic && load_unsigned(image.data, sizeof magic) == magic;
}

static bool is_cubin(struct span image)
{
    return has_magic(image, (uint32_t)load_unsigned(ELFMAG, SELFMAG));
}

bool image_is_binary(struct span image)
{
    return is_cubin(image) || has_magic(image, FATBIN_MAGIC);
}

/* The range of `whole`; empty if any of it is out of bounds. */
static struct span part_of(struct span whole, uint64_t offset, uint64_t bytes)
{
    bool inside = offset <= whole.size && bytes <= whole.size - offset;

    return inside ? (struct span){(const char *)whole.data + offset, bytes} : string_span(NULL);
}

/* Copies a range of `whole`. If any of it is out of bounds, gives zeros and returns false. */
static bool load(struct span whole, uint64_t offset, void *to, size_t size)
{
    struct span part = part_of(whole, offset, size);

    if (part.data)
        memcpy(to, part.data, size);
    else
        memset(to, 0, size);
    return part.data != NULL;
}

static bool load_section(struct span cubin, const Elf64_Ehdr *header, size_t index,
                         Elf64_Shdr *section)
{
    return load(cubin, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static size_t count_sections(struct span cubin, const Elf64_Ehdr *header)
{
    Elf64_Shdr first;

    return header->e_shnum || !load_section(cubin, header, 0, &first) ? header->e_shnum
                                                                      : first.sh_size;
}

static uint64_t cubin_bytes(struct span cubin)
{
    Elf64_Shdr section;
    Elf64_Ehdr header;

    load(cubin, 0, &header, sizeof header);

    size_t count = count_sections(cubin, &header);
    uint64_t end = max_u64(header.e_shoff + count * sizeof section,
                           header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));

    for (size_t i = 0; i < count && load_section(cubin, &header, i, &section); i++)
        if (section.sh_type == SHT_PROGBITS)
            end = max_u64(end, section.sh_offset + section.sh_size);
    return end;
}

struct span image_extent(const void *image)
{
    struct span open_ended = {image, SIZE_MAX};
    struct fatbin_wrapper wrapper;
    struct fatbin fatbin;

    if (strnlen(image, sizeof wrapper.magic) < sizeof wrapper.magic)
        return string_span(image);
    if (has_magic(open_ended, WRAPPER_MAGIC) && load(open_ended, 0, &wrapper, sizeof wrapper))
        return wrapper.fatbin ? image_extent(wrapper.fatbin) : string_span(NULL);
    if (has_magic(open_ended, FATBIN_MAGIC) && load(open_ended, 0, &fatbin, sizeof fatbin))
        return (struct span){image, fatbin.header_bytes + fatbin.bytes};
    return is_cubin(open_ended) ? (struct span){image, cubin_bytes(open_ended)}
                                : string_span(image);
}

static struct span section_named(struct span cubin, const char *name)
{
    Elf64_Shdr strings, section;
    Elf64_Ehdr header;

    load(cubin, 0, &header, sizeof header);
    load_section(cubin, &header, header.e_shstrndx, &strings);

    struct span names = part_of(cubin, strings.sh_offset, strings.sh_size);

    for (size_t i = 0, count = count_sections(cubin, &header);
         i < count && load_section(cubin, &header, i, &section); i++) {
        struct span found = part_of(names, section.sh_name, strlen(name) + 1);

        if (found.data && memcmp(found.data, name, found.size) == 0)
            return part_of(cubin, section.sh_offset, section.sh_size);
    }
    return string_span(NULL);
}

static void take_declarations(void *result, struct span cubin)
{
    struct span info = section_named(cubin, ".debug_info");

    if (info.size)
        *(char **)result = dwarf_declarations(info, section_named(cubin, ".debug_abbrev"));
}

static void visit_member(const struct fatbin_member *member, struct span body, image_visitor *visit,
                         void *context)
{
    size_t size = member->unpacked_bytes;
    bool is_packed = member->flags & (MEMBER_LZ4 | MEMBER_ZSTD);
    struct span packed = part_of(body, 0, member->packed_bytes);
    uint64_t ratio = member->flags & MEMBER_LZ4 ? LZ4_MAX_RATIO : ZSTD_MAX_RATIO;
    bool is_possible = size && size <= min_u64(MAX_UNPACKED_BYTES, packed.size * ratio);
    uint8_t *code = is_packed && is_possible ? malloc(size) : NULL;

    if (!is_packed)
        visit(context, body);
    else if (code && (member->flags & MEMBER_LZ4 ? unpack_lz4 : unpack_zstd)(packed, code, size))
        visit(context, (struct span){code, size});
    free(code);
}

/* Visits the first member of that kind with these flags; those for other devices are equivalent. */
static void visit_first(struct span image, uint16_t kind, uint64_t flags, image_visitor *visit,
                        void *context)
{
    struct fatbin fatbin;
    struct fatbin_member member;

    if (!has_magic(image, FATBIN_MAGIC) || !load(image, 0, &fatbin, sizeof fatbin))
        return;
    for (uint64_t at = fatbin.header_bytes; load(image, at, &member, sizeof member);
         at += member.header_bytes + member.bytes) {
        struct span body = part_of(image, at + member.header_bytes, member.bytes);

        if (!body.size)
            return;
        if (member.kind == kind && (member.flags & flags) == flags) {
            visit_member(&member, body, visit, context);
            return;
        }
    }
}

void image_visit_code(struct span image, image_visitor *visit, void *context)
{
    if (!has_magic(image, FATBIN_MAGIC))
        visit(context, image);
    visit_first(image, MEMBER_CUBIN, 0, visit, context);
    visit_first(image, MEMBER_PTX, 0, visit, context);
}

char *image_declarations(struct span image)
{
    char *declarations = NULL;

    if (is_cubin(image))
        take_declarations(&declarations, image);
    visit_first(image, MEMBER_CUBIN, MEMBER_DEBUG, take_declarations, &declarations);
    return declarations;
}

const char *image_compiler(struct span image, char text[static IMAGE_COMPILER_MAX])
{
    static const char mark[] = "Cuda compilation tools, ";
    const char *at = image.size ? memmem(image.data, image.size, mark, strlen(mark)) : NULL;
    size_t length = 0;

    if (!at)
        return NULL;
    for (at += strlen(mark); at < (const char *)image.data + image.size && *at >= ' ' &&
                             length + 1 < IMAGE_COMPILER_MAX;)
        text[length++] = *at++;
    text[length] = '\0';
    return text;
}
