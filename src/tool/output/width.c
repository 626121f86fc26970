// SPDX-License-Identifier: MIT
#include "tool/output/width.h"

#include <locale.h>
#include <wchar.h>

/* flyrec writes UTF-8 in any locale. A character that libc does not know is taken to be wide. */
static size_t width_of_code(uint32_t code)
{
    static locale_t utf8;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)code);

    uselocale(before);
    return width < 0 ? 2 : (size_t)width;
}

/* Returns the size of the first character or colour code, and adds its columns to `*width`. */
static size_t step(const char *text, size_t length, size_t *width)
{
    const uint8_t *bytes = (const uint8_t *)text;
    const char *code_end = *text == '\033' ? memchr(text, 'm', length) : NULL;
    size_t size = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc0 ? 2 : 1, found = 1;
    uint32_t code = *bytes & (0x7fu >> size);

    if (code_end)
        return (size_t)(code_end + 1 - text);
    for (; found < size && found < length && (bytes[found] & 0xc0) == 0x80; found++)
        code = code << 6 | (bytes[found] & 0x3f);
    *width += size > 1 && found == size ? width_of_code(code) : 1;
    return found;
}

size_t width_of(const char *text, size_t length)
{
    size_t width = 0;

    for (size_t at = 0; at < length;)
        at += step(text + at, length - at, &width);
    return width;
}

size_t width_take_start(const char *text, size_t length, size_t width)
{
    size_t at = 0;

    for (size_t used = 0; at < length;) {
        size_t size = step(text + at, length - at, &used);

        if (used > width)
            break;
        at += size;
    }
    return at;
}

size_t width_take_end(const char *text, size_t length, size_t width)
{
    size_t whole = width_of(text, length), at = 0;

    for (size_t skipped = 0; whole - skipped > width;)
        at += step(text + at, length - at, &skipped);
    return length - at;
}

static void fold_line(struct text *out, const char *line, size_t length, size_t width,
                      size_t indent)
{
    for (size_t room = width, fits; (fits = width_take_start(line, length, room)) < length;
         room = width - indent) {
        const char *space = memrchr(line, ' ', fits + 1);
        /* The spaces that pad a label are no place to fold. */
        bool at_space = space && (size_t)(space - line) > (room == width ? indent : 0);
        size_t taken = at_space ? (size_t)(space - line) : fits;

        text_add_bytes(out, line, taken);
        text_add_char(out, '\n');
        text_add_spaces(out, indent);
        line += taken + at_space;
        length -= taken + at_space;
    }
    text_add_bytes(out, line, length);
}

void width_fold(struct text *text, size_t start, size_t width, size_t indent)
{
    struct text folded = {0};

    width = max_u64(width, 4);
    for (const char *line = text_string(text) + start; *line;) {
        size_t length = strcspn(line, "\n");

        fold_line(&folded, line, length, width, min_u64(indent, width / 2));
        text_add(&folded, line[length] ? "\n" : "");
        line += length + (line[length] != '\0');
    }
    text->length = start;
    text_add_bytes(text, folded.data, folded.length);
    text_free(&folded);
}
