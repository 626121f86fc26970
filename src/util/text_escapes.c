// SPDX-License-Identifier: MIT
/* Other people's strings, made safe for a terminal, JSON or a shell. */
#include "util/text.h"

/* Returns the length of the UTF-8 sequence at `bytes`, or 0 if it is not a valid one. */
static size_t decode_utf8(const uint8_t *bytes, size_t available, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));

    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (length < 2 || length > 4 || length > available)
        return 0;
    *code &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return *code < least[length] || *code > 0x10ffff || (*code >> 11) == 0x1b ? 0 : length;
}

/* C0 and C1 controls, line separators, and the marks that reorder text. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Copies the printable ASCII that `string` starts with; if `quoted`, up to what needs escaping. */
static size_t add_plain(struct text *text, const char *string, size_t length, bool quoted)
{
    size_t plain = 0;

    while (plain < length && string[plain] >= ' ' && string[plain] <= '~' &&
           !(quoted && (string[plain] == '"' || string[plain] == '\\')))
        plain++;
    text_add_bytes(text, string, plain);
    return plain;
}

void text_add_safe(struct text *text, const char *string, size_t length)
{
    for (size_t i = 0; (i += add_plain(text, string + i, length - i, false)) < length;) {
        uint32_t code;
        size_t size = decode_utf8((const uint8_t *)string + i, length - i, &code);

        if (size && !is_control(code)) {
            text_add_bytes(text, string + i, size);
            i += size;
        } else {
            text_printf(text, "\\x%02x", (uint8_t)string[i++]);
        }
    }
}

void text_add_name(struct text *text, const char *string)
{
    text_add_safe(text, string, strlen(string));
}

__attribute__((noinline)) static void add_escaped_json(struct text *text, const char *string,
                                                       size_t length)
{
    text_add_char(text, '"');
    for (size_t i = 0; (i += add_plain(text, string + i, length - i, true)) < length;) {
        uint32_t code;
        size_t size = decode_utf8((const uint8_t *)string + i, length - i, &code);

        if (code == '"' || code == '\\' || code == '\n')
            text_printf(text, "\\%c", code == '\n' ? 'n' : (char)code);
        else if (!size || is_control(code))
            text_printf(text, "\\u%04x", size ? code : 0xfffd);
        else
            text_add_bytes(text, string + i, size);
        i += max_u64(size, 1);
    }
    text_add_char(text, '"');
}

void text_add_json(struct text *text, const char *string, size_t length)
{
    if (UNLIKELY(!is_plain_without(string, length, '"', '\\'))) {
        add_escaped_json(text, string, length);
        return;
    }

    char *at = text_extend(text, length + 2);

    at[0] = at[length + 1] = '"';
    memcpy(at + 1, string, length);
}

void text_add_shell_word(struct text *text, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";

    if (*word && word[strspn(word, plain)] == '\0') {
        text_add(text, word);
        return;
    }
    text_add_char(text, '\'');
    for (; *word; word++)
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_add_char(text, *word);
    text_add_char(text, '\'');
}

void text_add_shown_word(struct text *text, const char *word)
{
    struct text quoted = {0};

    text_add_shell_word(&quoted, word);
    text_add_safe(text, quoted.data, quoted.length);
    text_free(&quoted);
}
