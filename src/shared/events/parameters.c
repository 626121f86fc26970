// SPDX-License-Identifier: MIT
#include "shared/events/parameters.h"

#include <stdlib.h>

static char *append_part(char *to, const char *part, char separator)
{
    for (; *part; part++)
        *to++ = (char)(*part == '|' || *part == ';' ? '?' : *part);
    *to++ = separator;
    return to;
}

bool parameters_append(char **text, enum parameter_role role, const char *type, const char *element,
                       const char *name)
{
    size_t length = *text ? strlen(*text) : 0;
    char *grown =
        realloc(*text, length + strlen(type) + strlen(element) + strlen(name) + sizeof "r|||;");

    if (!grown)
        return false;
    *text = grown;

    char *end = append_part(grown + length, (char[]){(char)role, '\0'}, '|');

    end = append_part(end, type, '|');
    end = append_part(end, element, '|');
    *append_part(end, name, ';') = '\0';
    return true;
}

size_t parameters_count(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == ';';
    return count;
}

static const char *next_part(char **rest)
{
    return *rest ? strsep(rest, "|") : "";
}

void parameters_parse(char *text, struct parameter *parameters)
{
    for (char *end; (end = strchr(text, ';')); text = end + 1, parameters++) {
        *end = '\0';
        parameters->role = (unsigned char)*next_part(&text);
        parameters->type = next_part(&text);

        const char *element = next_part(&text);

        parameters->element = element_named(element, strlen(element));
        parameters->name = next_part(&text);
    }
}
