// SPDX-License-Identifier: MIT
#include "shared/events/parameters.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void parameter_give_element(struct parameter *parameter, struct element element)
{
    if (!element.lanes)
        return;
    parameter->element = element;
    parameter->typing = element.scalar == SCALAR_UNKNOWN ? TYPING_UNKNOWN : TYPING_GIVEN;
    parameter->layout = (struct struct_layout){0};
}

static uint64_t member_end(const struct struct_member *member)
{
    return member->offset + (uint64_t)member->count * element_size(member->element);
}

const struct struct_member *layout_member_at(const struct struct_layout *layout, uint64_t offset)
{
    size_t low = 0, high = layout->count;

    offset = layout->size ? offset % layout->size : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (offset < layout->members[middle].offset)
            high = middle;
        else if (offset >= member_end(&layout->members[middle]))
            low = middle + 1;
        else
            return &layout->members[middle];
    }
    return NULL;
}

bool layout_is_padding(const struct struct_layout *layout, uint64_t offset)
{
    const struct struct_member *member = layout_member_at(layout, offset);

    if (!member)
        return layout->count != 0;
    return (offset % layout->size - member->offset) % element_size(member->element) >=
           member->element.lanes * scalar_size(member->element.scalar);
}

void layout_text_start(struct layout_text *layout, uint64_t size)
{
    layout->length = (size_t)snprintf(layout->text, sizeof layout->text, "%" PRIu64, size);
    layout->has_failed = false;
}

static size_t extend_path(struct layout_text *layout, size_t path, const char *first,
                          const char *second)
{
    size_t length = path + strlen(first) + strnlen(second, sizeof layout->path);

    layout->has_failed |= length >= sizeof layout->path || strpbrk(second, ",:");
    if (layout->has_failed)
        return path;
    stpcpy(stpcpy(layout->path + path, first), second);
    return length;
}

size_t layout_text_name(struct layout_text *layout, size_t path, const char *name)
{
    return extend_path(layout, path, path ? "." : "", name);
}

size_t layout_text_index(struct layout_text *layout, size_t path, uint64_t index)
{
    char text[32];

    snprintf(text, sizeof text, "[%" PRIu64 "]", index);
    return extend_path(layout, path, "", text);
}

void layout_text_add(struct layout_text *layout, size_t path, uint64_t offset,
                     struct element element, uint64_t size)
{
    char name[ELEMENT_NAME_BYTES];
    size_t left = sizeof layout->text - layout->length;
    size_t length = (size_t)snprintf(
        layout->text + layout->length, left, ",%.*s:%" PRIu64 ":%s:%" PRIu64, (int)path,
        layout->path, offset, element_name(element, name), size / element_size(element));

    layout->has_failed |= length >= left;
    layout->length += length < left ? length : 0;
}

const char *layout_text_finish(struct layout_text *layout)
{
    layout->text[layout->has_failed ? strcspn(layout->text, ",") : layout->length] = '\0';
    return layout->text;
}

bool parameters_append(char **text, const struct parameter_parts *parts)
{
    const char role[] = {(char)parts->role, '\0'};
    char access[5] = {(char)parts->access};

    if (parts->access == ACCESS_READ_WRITE || parts->access == ACCESS_ATOMIC) {
        access[1] = (char)parts->habits.first_read;
        access[strlen(access)] = parts->habits.surely_writes ? SURELY_WRITES : '\0';
    }
    if (parts->access != ACCESS_UNKNOWN)
        access[strlen(access)] = (char)parts->habits.reads_if;

    char stores[sizeof "65535:65535:65535"] = "";
    const char *all[] = {role,   parts->type, parts->element, parts->name,
                         access, parts->cast, parts->layout,  stores};
    size_t length = *text ? strlen(*text) : 0, size = length + 1, count = COUNT_OF(all);

    if (parts->stores.traits)
        snprintf(stores, sizeof stores, "%hu:%hu:%hu", parts->stores.traits, parts->stores.degree,
                 parts->stores.exponent);
    while (count > 4 && !(all[count - 1] && *all[count - 1]))
        count--;
    for (size_t i = 0; i < count; i++)
        size += (all[i] ? strlen(all[i]) : 0) + 1;

    char *grown = realloc(*text, size);

    if (!grown)
        return false;
    *text = grown;
    for (size_t i = 0; i < count; i++) {
        for (const char *at = all[i]; at && *at; at++)
            grown[length++] = (char)(*at == '|' || *at == ';' ? '?' : *at);
        grown[length++] = i + 1 < count ? '|' : ';';
    }
    grown[length] = '\0';
    return true;
}

static size_t count_of(const char *text, char wanted)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == wanted;
    return count;
}

size_t parameters_count(const char *text)
{
    return count_of(text, ';');
}

size_t parameters_size(const char *text)
{
    return parameters_count(text) * sizeof(struct parameter) +
           count_of(text, ',') * sizeof(struct struct_member);
}

static const char *next_part(char **rest, const char *separator)
{
    return *rest ? strsep(rest, separator) : "";
}

static uint32_t next_number(char **rest, const char *separator)
{
    return (uint32_t)strtoul(next_part(rest, separator), NULL, 10);
}

static struct element next_element(char **rest, const char *separator)
{
    const char *name = next_part(rest, separator);

    return element_named(name, strlen(name));
}

static struct struct_layout parse_layout(char *text, struct struct_member *members)
{
    struct struct_layout layout = {.size = next_number(&text, ","), .members = members};

    for (uint64_t end = 0; text; layout.count++) {
        char *parts = strsep(&text, ",");
        struct struct_member *member = &members[layout.count];

        member->name = next_part(&parts, ":");
        member->offset = next_number(&parts, ":");
        member->element = next_element(&parts, ":");
        member->count = next_number(&parts, ":");
        if (member->element.scalar == SCALAR_UNKNOWN || !member->count || member->offset < end ||
            member_end(member) > layout.size)
            return (struct struct_layout){0};
        end = member_end(member);
    }
    return layout;
}

static void apply_cast(struct parameter *parameter, const char *cast)
{
    struct element *element = &parameter->element, cast_to = element_named(cast, strlen(cast));
    bool points_to_bytes = parameter->role != ROLE_VALUE && element->lanes == 1 &&
                           (element->scalar == SCALAR_I8 || element->scalar == SCALAR_U8);

    if (cast_to.scalar != SCALAR_UNKNOWN || parameter->layout.size) {
        parameter->typing = parameter->layout.size && !parameter->layout.count ? TYPING_UNKNOWN
                            : *cast                                            ? TYPING_CAST
                                                                               : TYPING_DECLARED;
        *element = parameter->layout.size ? element_named("", 0) : cast_to;
    } else if (points_to_bytes) {
        parameter->typing = strcmp(cast, CAST_PLAIN_BYTES) ? TYPING_UNKNOWN : TYPING_PLAIN_BYTES;
    } else {
        parameter->typing = element->scalar == SCALAR_UNKNOWN ? TYPING_UNKNOWN : TYPING_DECLARED;
    }
}

struct parameter_parts parameters_take(char **text)
{
    char *rest = strsep(text, ";");
    struct parameter_parts parts = {.role = (unsigned char)*next_part(&rest, "|")};

    parts.type = next_part(&rest, "|");
    parts.element = next_part(&rest, "|");
    parts.name = next_part(&rest, "|");

    const char *access = next_part(&rest, "|");

    parts.access = strchr("nrwba", *access) ? (unsigned char)*access : ACCESS_UNKNOWN;
    if (parts.access != ACCESS_UNKNOWN)
        parts.habits = (struct parameter_habits){
            .first_read = strchr("pus", access[1]) ? (unsigned char)access[1] : FIRST_READ_NONE,
            .reads_if = strchr(access, READS_IF_DATA)       ? READS_IF_DATA
                        : strchr(access, READS_IF_ARGUMENT) ? READS_IF_ARGUMENT
                                                            : READS_ANYWAY,
            .surely_writes = strchr(access, SURELY_WRITES) != NULL};
    parts.cast = next_part(&rest, "|");
    parts.layout = next_part(&rest, "|");
    parts.stores.traits = (uint16_t)next_number(&rest, ":");
    parts.stores.degree = (uint16_t)next_number(&rest, ":");
    parts.stores.exponent = (uint16_t)next_number(&rest, ":");
    return parts;
}

void parameters_parse(char *text, struct parameter *parameters)
{
    size_t count = parameters_count(text);
    struct struct_member *members = (struct struct_member *)(parameters + count);

    for (size_t i = 0; i < count; i++) {
        struct parameter_parts parts = parameters_take(&text);

        parameters[i] = (struct parameter){
            .role = parts.role,
            .access = parts.access,
            .habits = parts.habits,
            .type = parts.type,
            .stores = parts.stores,
            .name = parts.name,
            .element = element_named(parts.element, strlen(parts.element)),
            /* A layout that is not empty is a part of `text`, so it may be cut up too. */
            .layout = parse_layout(*parts.layout ? (char *)parts.layout : NULL, members)};
        members += parameters[i].layout.count;
        apply_cast(&parameters[i], parts.cast);
    }
}
