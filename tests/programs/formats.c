// SPDX-License-Identifier: MIT
/* Logs formats, and prints what the C library makes of each, a line for each. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <float.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <sys/mman.h>
#include <wchar.h>

/* These are made at run time, or wrong on purpose. */
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wformat-security"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wformat-overflow"
#endif

#define PICK(array) (array)[below(sizeof(array) / sizeof((array)[0]))]

#define BOTH(...)                            \
    do {                                     \
        flyrec_log(channel, 0, __VA_ARGS__); \
        printf(__VA_ARGS__);                 \
        putchar('\n');                       \
    } while (0)

#define MARKED(expected, ...)                \
    do {                                     \
        flyrec_log(channel, 0, __VA_ARGS__); \
        puts(expected);                      \
    } while (0)

static FLYREC_DEFINE_CHANNEL(channel, "formats", 0, 8192, 256);

static uint64_t seed;

static uint64_t bits(void)
{
    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return seed;
}

static size_t below(size_t limit)
{
    return bits() % limit;
}

static long any_integer(void)
{
    static const long edges[] = {0, 1, -1, 255, 65536, INT_MIN, INT_MAX, LONG_MIN, LONG_MAX};

    return below(4) ? (long)bits() >> below(64) : PICK(edges);
}

static double any_real(void)
{
    static const double edges[] = {0, -0.0, 0.5, 2.5, INFINITY, -INFINITY, NAN, DBL_MAX, 5e-324};

    return below(4) ? ldexp((double)any_integer(), (int)below(120) - 90) : PICK(edges);
}

static int any_amount(void)
{
    return (int)below(50) - 15;
}

static const char *any_string(void)
{
    static const char text[] = "a \"quoted\" 100%d text with \\ and %s, longer than any width";

    return text + below(sizeof text);
}

/* Appends conversions for three arguments: two ints, which may be its stars, and the value. */
static char *add_conversion(char *end, const char *length, const char *letters)
{
    static const char *const texts[] = {"", " ", "%%", "x=", "|\"", "{\\}"};
    size_t stars = below(4);
    bool star_width = stars & 1, star_precision = stars & 2;

    for (int unused = 2 - star_width - star_precision; unused > 0; unused--)
        end = stpcpy(end, "%d,");
    end = stpcpy(stpcpy(end, PICK(texts)), "%");
    for (size_t flags = below(4); flags > 0; flags--)
        *end++ = "-+ #0'"[below(6)];
    if (star_width || below(2))
        end += star_width ? sprintf(end, "*") : sprintf(end, "%zu", 1 + below(30));
    if (star_precision || below(2))
        end += star_precision ? sprintf(end, ".*") : sprintf(end, ".%.0zu", below(25));
    return end + sprintf(end, "%s%c", length, letters[below(strlen(letters))]);
}

#define STARS any_amount(), any_amount()

static void both(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    flyrec_vlog(channel, 0, format, arguments);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void random_formats(void)
{
    static const char *const narrow[] = {"", "h", "hh"}, *const wide[] = {"l", "ll", "z", "j", "t"};

    seed = 0x9e3779b97f4a7c15 * (uint64_t)parameter;
    for (int i = 0; i < 3000; i++) {
        char format[512], *end = format;

        end = add_conversion(end, PICK(narrow), "diouxX");
        end = add_conversion(end, "", "fFeEgGaA");
        end = add_conversion(end, "", "s");
        end = add_conversion(end, PICK(wide), "diouxX");
        end = add_conversion(end, "", "c");
        end = add_conversion(end, "L", "feEgGa");
        end = add_conversion(end, "", "p");
        add_conversion(end, "l", "s");
        both(format, STARS, (int)any_integer(), STARS, any_real(), STARS, any_string(), STARS,
             any_integer(), STARS, ' ' + (int)below(95), STARS, any_real() / 3.0L, STARS,
             (void *)any_integer(), STARS, &L"wide text"[below(10)]);
    }
}

/* A string that ends, without a NUL, where readable memory does. */
static const char *at_the_edge(void)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(mprotect(pages + page, page, PROT_NONE) == 0);
    return memset(pages + page - 4, 'e', 4);
}

static void rare_formats(void)
{
    static char long_text[8001];

    REQUIRE(setlocale(LC_CTYPE, "C.UTF-8"));
    memset(long_text, 'l', sizeof long_text - 1);
    BOTH("%2$s %1$d %2$.2s %3$*1$.*1$f", 6, "twice", 1.5);
    BOTH("%.4s|%.*s|%.0s", at_the_edge(), 4, at_the_edge(), at_the_edge() + 4);
    BOTH("%ls %lc %6ls|%.3ls|", L"größe €", L'€', L"é", L"éé");
    BOTH("%s", "grüße, 世界");
    BOTH("[%s]", long_text);
    BOTH("%qd %Zu %b %#B", -5ll, (size_t)5, 5, 5);
    BOTH("%p %s|", NULL, "");
    BOTH("%s", "");
}

static void marks(void)
{
    static char huge[100000];
    int written = 77;

    memset(huge, 'h', sizeof huge - 1);
    MARKED("a[%n ignored]b 5", "a%nb %d", &written, 5);
    MARKED("[%n ignored][%n ignored]", "%hhn%lln", (char *)1, (long long *)NULL);
    REQUIRE(written == 77);
    MARKED("(null) (null)   (null)|", "%s %.2s %8ls|", NULL, NULL, NULL);
    flyrec_data(channel, 0, NULL, 3);
    puts("3 bytes: (null)");
    flyrec_log(channel, 0, "%s then %d", huge, 9);
    flyrec_data(channel, 0, huge, sizeof huge);
    flyrec_log(channel, 0, "%*d", INT_MAX, 1);
    flyrec_log(channel, 0, "%d %y %s", 1, (char *)1);
    flyrec_log(channel, 0, "%d %", 1);
    flyrec_log(channel, 0, huge);
    flyrec_log(channel, 0, "%s", "\033[2J\a\nsecond line");
}

const struct scenario scenarios[] = {
    {"random", random_formats},
    {"rare", rare_formats},
    {"marks", marks},
    {NULL},
};
