// SPDX-License-Identifier: MIT
#include "util/encoding.h"

#include "shared/base/affix.h"

#include <iconv.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPLACEMENT "\xef\xbf\xbd"

static void convert(struct text *text, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);

    if (converter == (iconv_t)-1)
        return;

    struct text converted = {0};

    for (char *in = text->data, *end = in + text->length; in < end;) {
        size_t in_left = (size_t)(end - in), out_left = 2 * in_left;
        char *out = text_reserve(&converted, out_left);
        bool is_broken = iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1;

        text_claim(&converted, out);
        /* A last odd byte is a line end that another program has added. */
        if (is_broken && in_left > 1)
            text_add(&converted, REPLACEMENT);
        in += min_u64(in_left, 2);
    }
    iconv_close(converter);
    text_free(text);
    *text = converted;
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

void text_decode(struct text *text)
{
    const char *encoding = kind_of_utf16(text);
    size_t mark = strlen(BYTE_ORDER_MARK);

    if (encoding)
        convert(text, encoding);
    if (starts_with(text_string(text), BYTE_ORDER_MARK))
        memmove(text->data, text->data + mark, text->length -= mark);
}
