// SPDX-License-Identifier: MIT
#include "double.h"

#include <ctype.h>
#include <elf.h>
#include <zstd.h>

#define AT(type, base, offset) (*(const type *)(const void *)((const char *)(base) + (offset)))

#define WRAPPER_MAGIC 0x466243b1
#define FATBIN_MAGIC 0xba55ed50
#define MEMBER_IS_PTX 1
#define MEMBER_IS_CUBIN 2
#define ARCHITECTURE 90

#define SYMBOL_IS_KERNEL 0x10 /* in st_other */
#define SECTION_OF_INFO SHT_LOPROC
#define RECORD_HAS_BODY 4
#define PARAMETER_INFO 0x17
#define LARGE_PARAMETER_INFO 0x45 /* where the parameters take over 4 KiB */

int LZ4_decompress_safe(const char *source, char *target, int bytes, int capacity);

static char *copy_of(const char *bytes, size_t size)
{
    char *copy = memcpy(must_allocate(size + 1), bytes, size);

    copy[size] = 0;
    return copy;
}

static struct image_kernel *add_kernel(struct image *image, const char *symbol, size_t length)
{
    struct image_kernel **end = &image->kernels;

    while (*end)
        end = &(*end)->next;
    image->kernel_count++;
    return *end = NEW(struct image_kernel, .symbol = copy_of(symbol, length));
}

static void add_variable(struct image *image, const char *symbol, size_t length, size_t bytes,
                         const char *initial)
{
    image->variables =
        NEW(struct image_variable, .next = image->variables, .symbol = copy_of(symbol, length),
            .bytes = bytes, .initial = initial ? copy_of(initial, bytes) : NULL);
}

static size_t *with_room(size_t *numbers, size_t count)
{
    size_t *grown = realloc(numbers, count * sizeof *numbers);

    if (!grown)
        abort();
    return grown;
}

static void set_parameter(struct image_kernel *kernel, size_t index, size_t offset, size_t size)
{
    if (index >= kernel->count) {
        kernel->count = index + 1;
        kernel->offsets = with_room(kernel->offsets, index + 1);
        kernel->sizes = with_room(kernel->sizes, index + 1);
    }
    kernel->offsets[index] = offset;
    kernel->sizes[index] = size;
}

static void read_info(struct image_kernel *kernel, const char *info, size_t size)
{
    for (size_t at = 0; at < size;
         at += 4 + (info[at] == RECORD_HAS_BODY ? AT(uint16_t, info, at + 2) : 0))
        if (info[at + 1] == PARAMETER_INFO || info[at + 1] == LARGE_PARAMETER_INFO)
            set_parameter(kernel, AT(uint16_t, info, at + 8), AT(uint16_t, info, at + 10),
                          info[at + 1] == PARAMETER_INFO ? AT(uint32_t, info, at + 12) >> 18
                                                         : AT(uint16_t, info, at + 12));
}

static void read_symbol(struct image *image, const char *cubin, const Elf64_Sym *symbol,
                        const char *name)
{
    const Elf64_Ehdr *header = (const void *)cubin;
    const Elf64_Shdr *sections = (const void *)(cubin + header->e_shoff);

    if (!symbol->st_shndx || symbol->st_shndx >= header->e_shnum)
        return;

    const Elf64_Shdr *home = &sections[symbol->st_shndx];

    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) {
        const char *place = cubin + sections[header->e_shstrndx].sh_offset + home->sh_name;
        bool is_zero = strcmp(place, ".nv.global") == 0;

        if (symbol->st_size && (is_zero || strcmp(place, ".nv.global.init") == 0 ||
                                strcmp(place, ".nv.constant3") == 0))
            add_variable(image, name, strlen(name), symbol->st_size,
                         is_zero ? NULL : cubin + home->sh_offset + symbol->st_value);
    } else if (symbol->st_other & SYMBOL_IS_KERNEL) {
        struct image_kernel *kernel = add_kernel(image, name, strlen(name));

        for (const Elf64_Shdr *info = sections; info < sections + header->e_shnum; info++)
            if (info->sh_type == SECTION_OF_INFO && info->sh_info == symbol->st_shndx)
                read_info(kernel, cubin + info->sh_offset, info->sh_size);
    }
}

static void read_cubin(struct image *image, const char *cubin)
{
    const Elf64_Ehdr *header = (const void *)cubin;
    const Elf64_Shdr *sections = (const void *)(cubin + header->e_shoff);

    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        for (size_t at = 0; table->sh_type == SHT_SYMTAB && at < table->sh_size;
             at += sizeof(Elf64_Sym)) {
            const Elf64_Sym *symbol = &AT(Elf64_Sym, cubin, table->sh_offset + at);

            read_symbol(image, cubin, symbol,
                        cubin + sections[table->sh_link].sh_offset + symbol->st_name);
        }
    }
}

/* A word of PTX, or one character of punctuation. It is empty at the end. */
struct token {
    const char *start;
    size_t length;
};

static void advance(struct token *token)
{
    const char *at = token->start + token->length;

    for (;;) {
        const char *end_of_comment = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;

        if (isspace((unsigned char)*at))
            at++;
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (end_of_comment)
            at = end_of_comment + 2;
        else
            break;
    }
    *token = (struct token){.start = at, .length = *at != 0};
    if (*at == '"')
        token->length += strcspn(at + 1, "\"\n") + (at[1 + strcspn(at + 1, "\"\n")] == '"');
    else if (*at && (isalnum((unsigned char)*at) || strchr("._$%", *at)))
        while (isalnum((unsigned char)at[token->length]) || at[token->length] == '_' ||
               at[token->length] == '$')
            token->length++;
}

static bool is(const struct token *token, const char *word)
{
    return token->length == strlen(word) && memcmp(token->start, word, token->length) == 0;
}

struct declaration {
    struct token name;
    size_t bytes, alignment;
};

/* Reads such as ".align 8 .b8 name[16]". An alignment after ".ptr" is that of the target. */
static struct declaration read_declaration(struct token *token)
{
    struct declaration found = {.bytes = 1};
    bool is_pointer = false;

    for (advance(token); *token->start == '.'; advance(token)) {
        is_pointer |= is(token, ".ptr");
        if (is(token, ".align")) {
            advance(token);
            found.alignment = is_pointer ? found.alignment : strtoul(token->start, NULL, 10);
        } else if (token->length > 2 && isdigit((unsigned char)token->start[2])) {
            found.bytes *= strtoul(token->start + 2, NULL, 10) / (token->start[1] == 'v' ? 1 : 8);
        }
    }
    found.alignment = found.alignment ? found.alignment : found.bytes;
    found.name = *token;
    for (advance(token); is(token, "["); advance(token)) {
        advance(token);
        found.bytes *= strtoul(token->start, NULL, 10);
        if (!is(token, "]"))
            advance(token);
    }
    return found;
}

static void read_entry(struct image *image, struct token *token)
{
    advance(token);

    struct image_kernel *kernel = add_kernel(image, token->start, token->length);
    size_t end = 0;

    advance(token);
    while (is(token, "(") || is(token, ",")) {
        advance(token);
        if (!is(token, ".param"))
            break;

        struct declaration parameter = read_declaration(token);
        size_t offset = (end + parameter.alignment - 1) & ~(parameter.alignment - 1);

        set_parameter(kernel, kernel->count, offset, parameter.bytes);
        end = offset + parameter.bytes;
    }
}

static bool read_ptx(struct image *image, const char *text)
{
    struct token token = {.start = text};
    int depth = 0;

    advance(&token);
    if (!is(&token, ".version"))
        return false;
    while (token.length) {
        if (!depth && is(&token, ".entry")) {
            read_entry(image, &token);
            if (is(&token, ")"))
                advance(&token);
        } else if (!depth && (is(&token, ".global") || is(&token, ".const"))) {
            struct declaration variable = read_declaration(&token);

            add_variable(image, variable.name.start, variable.name.length, variable.bytes, NULL);
        } else {
            depth += is(&token, "{") + is(&token, "(") - is(&token, "}") - is(&token, ")");
            advance(&token);
        }
    }
    return true;
}

/* Any cubin will do, since none is run. The device's own is best, and PTX is the last resort. */
static int worth_of(const char *member)
{
    if (AT(uint16_t, member, 0) == MEMBER_IS_CUBIN)
        return AT(uint32_t, member, 28) == ARCHITECTURE ? 3 : 2;
    return AT(uint16_t, member, 0) == MEMBER_IS_PTX;
}

static bool read_fatbin(struct image *image, const char *fatbin)
{
    const char *first = fatbin + AT(uint16_t, fatbin, 6), *best = first;

    for (const char *member = first; member < first + AT(uint64_t, fatbin, 8);
         member += AT(uint32_t, member, 4) + AT(uint64_t, member, 8))
        best = worth_of(member) > worth_of(best) ? member : best;

    const char *body = best + AT(uint32_t, best, 4);
    uint32_t packed = AT(uint32_t, best, 16);
    size_t size = AT(uint64_t, best, packed ? 56 : 8);
    char *plain = memset(must_allocate(size + 1), 0, size + 1);

    if (!packed)
        memcpy(plain, body, size);
    else if (AT(uint32_t, body, 0) == ZSTD_MAGICNUMBER)
        ZSTD_decompress(plain, size, body, packed);
    else
        LZ4_decompress_safe(body, plain, (int)packed, (int)size);

    bool is_read = image_read(plain, image);

    free(plain);
    return is_read;
}

bool image_read(const char *bytes, struct image *image)
{
    *image = (struct image){0};
    if (strncmp(bytes, ELFMAG, SELFMAG) == 0) {
        read_cubin(image, bytes);
        return true;
    }

    uint32_t magic = 0;

    memcpy(&magic, bytes, strnlen(bytes, sizeof magic));
    if (magic == WRAPPER_MAGIC)
        return image_read(AT(char *, bytes, 8), image);
    return magic == FATBIN_MAGIC ? read_fatbin(image, bytes) : read_ptx(image, bytes);
}
