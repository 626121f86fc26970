// SPDX-License-Identifier: MIT
#include "shared/base/type_symbol.h"

#include "shared/base/demangle.h"
#include "shared/base/list.h"

#include <setjmp.h>
#include <stdlib.h>

#define PREFIX "_ZTS"
#define PREAMBLE "typeinfo name for "
#define TYPE_BYTES 32768 /* a short symbol can stand for an exponentially long type */

/*
 * Most of a symbol is identifiers. So one that is too long for the demangler is given to it with an
 * alias of two bytes for each: ALIAS_MARK or the next control character, and a byte above 127.
 */
#define ALIAS_MARK 1
#define MAX_ALIASES 256

struct demangling {
    char type[TYPE_BYTES];
    size_t length;
    jmp_buf when_full;
    char abridged[DEMANGLE_MAX_SYMBOL + 1];
    struct span aliased[MAX_ALIASES];
    size_t alias_count;
    unsigned mark; /* the first byte of an alias, until the second comes; or 0 */
};

static bool is_in(char c, char first, char last)
{
    return c >= first && c <= last;
}

/* Whether digits before `after` are a number or an index, and not an identifier's length. */
static bool ends_number(const char *after)
{
    if (*after == '_')
        return after[1] != '_' && !starts_with(after, "_GLOBAL_") && !starts_with(after, "_V1");
    return *after == 'E' && !(is_in(after[1], 'a', 'z') && is_in(after[2], 'a', 'z'));
}

/*
 * Finds the next identifier, and sets `*digits` to where its length is written. This does not parse
 * the symbol, so it can be wrong; the demangler then nearly always refuses the abridged symbol.
 */
static bool next_identifier(const char **at, const char **digits, struct span *identifier)
{
    for (uint64_t length; **at;) {
        size_t index =
            strchr("ST", **at) ? strspn(*at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") : SIZE_MAX;

        *digits = *at;
        if (index <= 2 && (*at)[1 + index] == '_') {
            *at += index + 2;
        } else if (!is_in(**at, '1', '9')) {
            ++*at;
        } else if (take_number(at, &length) && !ends_number(*at) &&
                   strnlen(*at, min_u64(length, TYPE_BYTES)) == length) {
            *identifier = (struct span){*at, length};
            *at += length;
            return true;
        }
    }
    return false;
}

static bool append(char *buffer, size_t size, size_t *length, struct span more)
{
    if (more.size >= size - *length)
        return false;
    *(char *)mempcpy(buffer + *length, more.data, more.size) = '\0';
    *length += more.size;
    return true;
}

static bool add(struct demangling *work, struct span more)
{
    return append(work->type, sizeof work->type, &work->length, more);
}

static bool abridge(struct demangling *work, const char *symbol)
{
    const char *at = symbol + strlen(PREFIX), *copied = symbol, *digits;
    size_t length = 0, size = sizeof work->abridged;

    for (struct span identifier; next_identifier(&at, &digits, &identifier);) {
        size_t index = work->alias_count;
        const char alias[] = {'2', (char)(ALIAS_MARK + index / 128), (char)(128 + index % 128)};

        if (identifier.size <= 2 || starts_with(identifier.data, "_GLOBAL_"))
            continue;
        if (index == MAX_ALIASES ||
            !append(work->abridged, size, &length,
                    (struct span){copied, (size_t)(digits - copied)}) ||
            !append(work->abridged, size, &length, (struct span){alias, sizeof alias}))
            return false;
        work->aliased[work->alias_count++] = identifier;
        copied = at;
    }
    return append(work->abridged, size, &length, (struct span){copied, strlen(copied)});
}

/* The demangler has nothing on the heap, so it can be left with a jump. */
static void take_piece(const char *piece, size_t size, void *context)
{
    struct demangling *work = context;

    for (const char *at = piece; at < piece + size; at++) {
        size_t index = (size_t)(work->mark - ALIAS_MARK) * 128 + (*at & 127);
        bool ends_alias = work->mark && index < work->alias_count;
        bool begins_alias = work->alias_count && is_in(*at, ALIAS_MARK, ALIAS_MARK + 1);

        work->mark = begins_alias ? (unsigned)*at : 0;
        if (!begins_alias && !add(work, ends_alias ? work->aliased[index] : (struct span){at, 1}))
            longjmp(work->when_full, 1);
    }
}

static bool demangle(struct demangling *work, const char *symbol, bool *is_whole)
{
    if (setjmp(work->when_full))
        return true;
    *is_whole = demangle_in_pieces(symbol, take_piece, work) == 0;
    return *is_whole;
}

/* Writes "outer::name<all, other, identifiers>". */
static bool list_identifiers(struct demangling *work, const char *symbol)
{
    const char *at = symbol + strlen(PREFIX), *last_end = NULL, *digits;
    bool is_open = false;

    work->length = 0;
    add(work, (struct span){PREAMBLE, strlen(PREAMBLE)});
    for (struct span identifier; next_identifier(&at, &digits, &identifier); last_end = at) {
        const char *separator = !last_end ? "" : digits == last_end ? "::" : is_open ? ", " : "<";

        is_open |= *separator == '<';
        if (!add(work, (struct span){separator, strlen(separator)}) || !add(work, identifier))
            break;
    }
    add(work, (struct span){">", is_open});
    return last_end;
}

char *type_symbol_demangle(const char *symbol, bool *is_whole)
{
    struct demangling *work = is_type_symbol(symbol) ? calloc(1, sizeof *work) : NULL;
    bool fits = strlen(symbol) <= DEMANGLE_MAX_SYMBOL;
    char *type = NULL;

    *is_whole = false;
    if (!work)
        return NULL;

    bool is_demangled = (fits || abridge(work, symbol)) &&
                        demangle(work, fits ? symbol : work->abridged, is_whole) &&
                        starts_with(work->type, PREAMBLE);

    *is_whole &= is_demangled;
    if (is_demangled || list_identifiers(work, symbol))
        type = strdup(work->type + strlen(PREAMBLE));
    free(work);
    return type;
}
