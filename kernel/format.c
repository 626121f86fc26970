// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Follows a format as format_decode() in lib/vsprintf.c does. */
#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/printk.h>
#include <linux/string.h>

#include "internal.h"

/* A format that was printk()'s may still begin with KERN_ERR or the like. */
const char *flyrec_skip_level(const char *format)
{
	while (format && printk_get_level(format))
		format += 2;
	return format;
}

/* Returns a negative number for a star. */
static int take_amount(const char **at, struct flyrec_conversion *conversion)
{
	int amount = 0;

	if (**at == '*') {
		++*at;
		conversion->stars++;
		return -1;
	}
	for (; isdigit(**at); ++*at)
		amount = min(amount * 10 + **at - '0', S16_MAX + 0);
	return amount;
}

/* Returns whether an integer has 64 bits. */
static bool take_length(const char **at)
{
	char letter = **at;

	if (letter != 'h' && letter != 'l' && letter != 'L' && letter != 'z' && letter != 't')
		return false;
	*at += (letter == 'h' || letter == 'l') && (*at)[1] == letter ? 2 : 1;
	return letter != 'h';
}

static enum flyrec_value value_of(char letter, bool is_long)
{
	switch (letter) {
	case 'd':
	case 'i':
	case 'o':
	case 'u':
	case 'x':
	case 'X':
		return is_long ? FLYREC_LONG : FLYREC_INT;
	case 'c':
		return is_long ? FLYREC_UNKNOWN : FLYREC_INT;
	case 's':
		return is_long ? FLYREC_UNKNOWN : FLYREC_STRING;
	case 'p':
		return FLYREC_POINTER;
	case '%':
		return FLYREC_NO_VALUE;
	default:
		return FLYREC_UNKNOWN;
	}
}

bool flyrec_next_conversion(const char *text, struct flyrec_conversion *conversion)
{
	const char *at = text;
	bool is_long;

	while (*at && *at != '%')
		at++;
	if (!*at)
		return false;
	*conversion = (struct flyrec_conversion){ .start = at++, .precision = -1 };
	while (*at == '-' || *at == '+' || *at == ' ' || *at == '#' || *at == '0')
		at++;
	take_amount(&at, conversion);
	if (*at == '.') {
		at++;
		conversion->precision = take_amount(&at, conversion);
		conversion->precision_is_star = conversion->precision < 0;
	}
	is_long = take_length(&at);
	conversion->value = value_of(*at, is_long);
	if (*at)
		at++;
	while (conversion->value == FLYREC_POINTER && isalnum(*at))
		at++;
	conversion->end = at;
	if (at - conversion->start > FLYREC_MAX_CONVERSION)
		conversion->value = FLYREC_UNKNOWN;
	return true;
}

int flyrec_convert(char *out, size_t size, const struct flyrec_conversion *conversion,
		   const int *stars, u64 value)
{
	char format[FLYREC_MAX_CONVERSION + 1];
	size_t length = min_t(size_t, conversion->end - conversion->start, FLYREC_MAX_CONVERSION);

	memcpy(format, conversion->start, length);
	format[length] = '\0';
	/* Where longs and pointers have 64 bits, an int is passed as they are. */
	if (conversion->stars == 2)
		return snprintf(out, size, format, stars[0], stars[1], value);
	if (conversion->stars == 1)
		return snprintf(out, size, format, stars[0], value);
	return snprintf(out, size, format, value);
}
