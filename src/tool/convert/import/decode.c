// SPDX-License-Identifier: MIT
#include "tool/convert/import/decode.h"

#include "tracedat/container.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <unistd.h>

#define BLOCK_BYTES 65536
#define MARK "\xef\xbb\xbf"

struct decoding {
    struct scratch *text;
    const char *name, *encoding;
    uint64_t line;
    bool after_return, in_line;
};

/* Fills the block, unless the file ends. */
static bool read_block(int fd, char *block, size_t *size)
{
    for (ssize_t got = 1; got && *size < BLOCK_BYTES;) {
        got = read(fd, block + *size, BLOCK_BYTES - *size);
        if (got < 0 && errno != EINTR)
            return false;
        *size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool has_magic(struct span bytes, const char *start, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, start, size) == 0;
}

static const char *encoding_of(struct span start, const char *otherwise)
{
    if (has_magic(start, "\xff\xfe\0\0", 4) || has_magic(start, "\0\0\xfe\xff", 4))
        return "UTF-32";
    if (has_magic(start, "\xff\xfe", 2) || has_magic(start, "\xfe\xff", 2))
        return "UTF-16";
    return has_magic(start, MARK, 3) || !otherwise ? "UTF-8" : otherwise;
}

static const char *other_kind_of(struct span start)
{
    if (has_magic(start, TRACEDAT_MAGIC, strlen(TRACEDAT_MAGIC)))
        return "a trace.dat file already";
    if (has_magic(start, "PK\3\4", 4) || has_magic(start, "\xd0\xcf\x11\xe0", 4))
        return "a workbook or an archive; save it as CSV";
    if (has_magic(start, "\x1f\x8b", 2) || has_magic(start, "\x28\xb5\x2f\xfd", 4) ||
        has_magic(start, "\3757zXZ", 5) || has_magic(start, "BZh91AY&SY", 10))
        return "compressed; unpack it into a pipe, and give - for the file";
    return NULL;
}

static bool add_decoded(struct decoding *decoding, const char *at, const char *end,
                        struct error *error)
{
    struct text *out = &decoding->text->pending;
    char *next = text_extend(out, (size_t)(end - at));

    for (; at < end; at++) {
        /* Files that were joined have a mark each. */
        if (!decoding->in_line && has_magic((struct span){at, (size_t)(end - at)}, MARK, 3)) {
            at += 2;
            continue;
        }
        if (!*at)
            return fail(error,
                        "%s:%" PRIu64 ": a NUL is no text; for UTF-16 without a byte-order "
                        "mark, give --encoding UTF-16LE or UTF-16BE",
                        decoding->name, decoding->line);
        if (*at != '\n' || !decoding->after_return) {
            decoding->in_line = *at != '\n' && *at != '\r';
            decoding->line += !decoding->in_line;
            *next++ = decoding->in_line ? *at : '\n';
        }
        decoding->after_return = *at == '\r';
    }
    out->length = (size_t)(next - out->data);
    scratch_pause(decoding->text);
    return true;
}

/* Leaves the start of a character that is not yet whole in the block. */
static bool convert(struct decoding *decoding, iconv_t converter, char *block, size_t *size,
                    struct error *error)
{
    char decoded[BLOCK_BYTES], *in = block;
    bool is_last = *size < BLOCK_BYTES;
    int problem = E2BIG;

    while (problem == E2BIG) {
        char *out = decoded;
        size_t room = sizeof decoded;

        problem = iconv(converter, &in, size, &out, &room) == (size_t)-1 ? errno : 0;
        if (!add_decoded(decoding, decoded, out, error))
            return false;
    }
    if (problem == EILSEQ || (problem && is_last))
        return fail(error,
                    "%s:%" PRIu64 ": byte 0x%02x is not text in %s; name the file's encoding, "
                    "as in --encoding CP1252",
                    decoding->name, decoding->line, (uint8_t)*in, decoding->encoding);
    memmove(block, in, *size);
    return true;
}

bool decode_text(struct scratch *text, int fd, const char *name, const char *encoding,
                 struct error *error)
{
    char block[BLOCK_BYTES];
    size_t size = 0;
    bool sound =
        read_block(fd, block, &size) || fail(error, "cannot read %s: %s", name, strerror(errno));
    struct decoding decoding = {text, name, encoding_of((struct span){block, size}, encoding), 1};
    const char *kind = other_kind_of((struct span){block, size});

    if (!sound || kind)
        return sound && fail(error, "%s is %s", name, kind);

    iconv_t converter = iconv_open("UTF-8", decoding.encoding);

    if (converter == (iconv_t)-1)
        return fail(error, "--encoding: there is no '%s'; iconv -l lists them", decoding.encoding);
    for (bool is_last = false; sound && !is_last && !text->problem;) {
        is_last = size < BLOCK_BYTES;
        sound = convert(&decoding, converter, block, &size, error) &&
                (is_last || read_block(fd, block, &size) ||
                 fail(error, "cannot read %s: %s", name, strerror(errno)));
    }
    iconv_close(converter);
    return sound && scratch_map(text, error);
}
