// SPDX-License-Identifier: MIT
#include "tool/output/printer.h"

#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define BUFFER_BYTES (64u << 10)
#define RESET "\033[0m"
#define PIPE_WIDTH 120
#define MIN_WIDTH 21 /* of the widest number */

void printer_add_colour(struct printer *printer, enum colour colour)
{
    static const char *const codes[] = {
        [COLOUR_KERNEL] = "\033[1;36m", [COLOUR_ERROR] = "\033[1;31m",
        [COLOUR_WARNING] = "\033[33m",  [COLOUR_QUIET] = "\033[2m",
        [COLOUR_HEADING] = "\033[1m",   [COLOUR_NONE] = RESET,
    };

    text_add(&printer->text, codes[colour]);
}

size_t printer_width(const struct printer *printer)
{
    const char *variable = getenv("COLUMNS");
    size_t asked = variable ? strtoul(variable, NULL, 10) : 0, width = printer->width;
    struct winsize size;

    if (!width)
        width =
            ioctl(printer->fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : PIPE_WIDTH;
    return max_u64(asked ? min_u64(asked, width) : width, MIN_WIDTH);
}

static void tag_lines(struct printer *printer)
{
    struct text *out = &printer->text, lines = {0};
    size_t start = min_u64(printer->tagged, out->length);

    text_add_bytes(&lines, text_string(out) + start, out->length - start);
    out->length = start;
    for (const char *at = text_string(&lines), *end = at + lines.length, *next; at < end;
         at = next) {
        /* The end of a colour may follow the end of its line. */
        bool is_reset = strncmp(at, RESET, strlen(RESET)) == 0;

        next = is_reset ? at + strlen(RESET) : strchrnul(at, '\n');
        next += !is_reset && next < end;
        if (!is_reset && !printer->is_in_line && *at != '\n')
            text_printf(out, "[rank %" PRId64 "] ", printer_rank(printer));
        text_add_bytes(out, at, (size_t)(next - at));
        if (!is_reset)
            printer->is_in_line = next[-1] != '\n';
    }
    text_free(&lines);
}

void printer_set_rank(struct printer *printer, int64_t rank)
{
    if (rank == printer_rank(printer))
        return;
    if (printer->rank_plus_one)
        tag_lines(printer);
    printer->rank_plus_one = rank < 0 ? 0 : (uint64_t)rank + 1;
    printer->tagged = printer->text.length;
}

void printer_pause(struct printer *printer)
{
    if (printer->text.length >= BUFFER_BYTES)
        printer_flush(printer);
}

void printer_flush(struct printer *printer)
{
    bool writes = !printer->problem && !printer->is_closed;

    if (printer->rank_plus_one)
        tag_lines(printer);
    if (writes && !write_all(printer->fd, printer->text.data, printer->text.length))
        printer->problem = errno;
    else if (writes && printer->on_write)
        printer->on_write(printer->context, printer->text.length);
    printer->text.length = printer->tagged = 0;
}

void printer_wrap(struct printer *printer, size_t start)
{
    struct text *out = &printer->text;
    size_t width = printer_width(printer), column = 0;
    char *lines = xstrdup(text_string(out) + start);

    out->length = start;
    for (const char *word = lines; *word;) {
        size_t spaces = strspn(word, " "), length = spaces + strcspn(word + spaces, " \n");

        if (column && column + length > width) {
            text_add(out, "\n   ");
            column = 3;
        }
        column = word[length] == '\n' ? 0 : column + length;
        length += word[length] == '\n';
        text_add_bytes(out, word, length);
        word += length;
    }
    free(lines);
}
