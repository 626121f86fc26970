// SPDX-License-Identifier: MIT
#include "util/credentials.h"

#include "shared/base/affix.h"

#define BLANKS " \t\r\n"
#define BETWEEN_ADDRESSES BLANKS ",;|"
#define NOT_IN_A_NAME BETWEEN_ADDRESSES ":/=?\"'()<>[]{}"

/* Whether the text after a colon is a port number, so that `at_sign` does not end a password. */
static bool is_port(const char *text, const char *at_sign)
{
    const char *end = text + strspn(text, "0123456789");

    return end > text && end - text <= 5 &&
           (*end == '/' ||
            (strchr(BETWEEN_ADDRESSES, *end) && memchr(end, ':', (size_t)(at_sign - end))));
}

/* The first `@` before a blank or another scheme; NULL if there is none. */
static const char *find_at_sign(const char *text)
{
    for (; *text && !strchr(BLANKS, *text) && !starts_with(text, "://"); text++)
        if (*text == '@')
            return text;
    return NULL;
}

/* Returns the start of the host if credentials begin at `text`, and otherwise `text`. */
static const char *past_credentials(const char *text, bool has_scheme)
{
    const char *end = text + strcspn(text, has_scheme ? BETWEEN_ADDRESSES ":/" : NOT_IN_A_NAME);
    const char *at_sign = *end == ':' ? find_at_sign(end) : NULL;

    /* Without a scheme, a colon and a slash are in a list of paths, and a quote is JSON's. */
    if (at_sign && (is_port(end + 1, at_sign) || (!has_scheme && strchr("/\"", end[1]))))
        at_sign = NULL;
    if (!at_sign && has_scheme)
        at_sign = memchr(text, '@', strcspn(text, BETWEEN_ADDRESSES ":/"));
    if (!at_sign)
        return text;

    /* People do not always escape an `@` in a password. */
    const char *last = memrchr(at_sign, '@', strcspn(at_sign, BETWEEN_ADDRESSES "/"));

    return last + 1;
}

void text_add_without_credentials(struct text *out, const char *value)
{
    const char *last = strrchr(value, '@');

    for (const char *at = value; *at;) {
        bool has_scheme = at - value >= 3 && starts_with(at - 3, "://");
        bool begins_name = at == value || strchr(NOT_IN_A_NAME, at[-1]);

        at = begins_name && last && at <= last ? past_credentials(at, has_scheme) : at;
        if (*at)
            text_add_char(out, *at++);
    }
}
