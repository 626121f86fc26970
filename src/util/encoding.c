// SPDX-License-Identifier: MIT
#include "util/encoding.h"

#include "base/affix.h"

#include <iconv.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool convert(struct text *text, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);

    if (converter == (iconv_t)-1)
        return false;

    struct text converted = {0};
    size_t in_left = text->length, out_left = 2 * text->length;
    char *in = text->data, *out = text_reserve(&converted, out_left);
    bool sound = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;

    iconv_close(converter);
    text_claim(&converted, out);
    text_free(text);
    *text = converted;
    return sound;
}

/* NULL for anything else. */
static const char *kind_of_utf16(const struct text *text)
{
    const uint8_t *bytes = (const uint8_t *)text->data;

    if (text->length < 2)
        return NULL;
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || bytes[0] == 0)
        return "UTF-16BE";
    return (bytes[0] == 0xff && bytes[1] == 0xfe) || bytes[1] == 0 ? "UTF-16LE" : NULL;
}

bool text_decode(struct text *text)
{
    const char *encoding = kind_of_utf16(text);
    size_t mark = strlen(BYTE_ORDER_MARK);

    if (encoding && !convert(text, encoding))
        return false;
    if (starts_with(text_string(text), BYTE_ORDER_MARK))
        memmove(text->data, text->data + mark, text->length -= mark);
    return strlen(text_string(text)) == text->length;
}
