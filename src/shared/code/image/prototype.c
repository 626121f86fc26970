// SPDX-License-Identifier: MIT
#include "shared/code/image/prototype.h"

#include "shared/base/basics.h"
#include "shared/base/demangle.h"
#include "shared/base/list.h"
#include "shared/events/parameters.h"

#include <stdio.h>
#include <stdlib.h>

#define TYPE_BYTES 96 /* a longer type is shown without its template's arguments */
#define NAME_BYTES 128

/* The parenthesis that opens the parameter list, or NULL. */
static const char *start_of_parameters(const char *prototype)
{
    const char *at = prototype + strlen(prototype);
    size_t depth = 0;

    while (at-- > prototype) {
        depth += *at == ')';
        if (*at == '(' && depth && --depth == 0)
            return at;
    }
    return NULL;
}

/* For a symbol that is too long for the demangler: its outermost name, and a hash for the rest. */
static char *abridge(const char *symbol)
{
    const char *at = symbol + strspn(symbol, "_ZNL");
    char name[4 * NAME_BYTES] = "", *whole;
    size_t used = 0;
    uint64_t length;

    for (; take_number(&at, &length) && length <= strlen(at) && used + length + 2 < sizeof name;
         at += length)
        used += (size_t)sprintf(name + used, "%s%.*s", used ? "::" : "", (int)length, at);
    if (!used || *at != 'I')
        return strdup(symbol);
    return asprintf(&whole, "%s<#%08x>", name, (uint32_t)hash_string(HASH_START, symbol)) < 0
               ? NULL
               : whole;
}

/*
 * The length up to the first of `ends` that is outside all brackets. A < behind a parenthesis is
 * the operator, since the demangler puts operands in parentheses.
 */
static size_t length_until(const char *text, const char *ends)
{
    size_t round = 0, angled = 0;
    const char *at = text;

    for (; *at && (round || angled || !strchr(ends, *at)); at++) {
        bool is_operator = at > text && (at[-1] == ')' || (at[-1] == '<' && *at == '<'));

        round += strchr("([{", *at) ? 1 : round && strchr(")]}", *at) ? -1 : 0;
        angled += round ? 0 : *at == '<' && !is_operator ? 1 : angled && *at == '>' ? -1 : 0;
    }
    return (size_t)(at - text);
}

char *prototype_name(const char *symbol)
{
    char *prototype = demangled(symbol);

    if (!prototype)
        return strncmp(symbol, "_Z", 2) == 0 ? abridge(symbol) : strdup(symbol);

    const char *name = prototype, *open = start_of_parameters(prototype);

    if (open)
        prototype[open - prototype] = '\0';
    /* Skip the return type, which a template's symbol includes. */
    while (name[length_until(name, " ")])
        name += length_until(name, " ") + 1;

    char *copy = strdup(name);

    free(prototype);
    return copy;
}

/* The length of the first type in a list that a parenthesis ends. */
static size_t type_length(const char *list)
{
    return length_until(list, ",)");
}

static const char *next_type(const char *list)
{
    list += type_length(list);
    return *list == ',' ? list + 1 + (list[1] == ' ') : NULL;
}

static size_t count_types(const char *list)
{
    size_t count = 0;

    for (; list && *list != ')'; list = next_type(list))
        count++;
    return count;
}

bool prototype_has_parameters(const char *symbol)
{
    char *prototype = demangled(symbol);
    const char *open = prototype ? start_of_parameters(prototype) : NULL;
    bool has_some = open && count_types(open + 1);

    free(prototype);
    return has_some;
}

/* The kernel's first line of parameters, if it has `count` of them. */
static const char *find_declaration(const char *declarations, const char *symbol, size_t count)
{
    size_t length = strlen(symbol);

    for (const char *at = declarations; at && (at = strchr(at, '\f')); at++) {
        if (strncmp(at + 1, symbol, length) != 0 || at[1 + length] != '\n')
            continue;

        const char *first = at + length + 2;
        size_t lines = 0;

        for (at = first; *at && *at != '\f'; at++)
            lines += *at == '\n';
        return lines == count ? first : NULL;
    }
    return NULL;
}

static bool cut_suffix(struct span *type, const char *suffix)
{
    size_t length = strlen(suffix);
    bool found = type->size > length &&
                 memcmp((const char *)type->data + type->size - length, suffix, length) == 0;

    type->size -= found ? length : 0;
    return found;
}

/* Cuts the trailing qualifiers off. Returns whether const was among them. */
static bool cut_qualifiers(struct span *type)
{
    cut_suffix(type, " restrict");
    cut_suffix(type, " volatile");
    return cut_suffix(type, " const");
}

/* CUDA's vectors of three have no fourth lane, so they are shown as scalars. */
const char *prototype_element(const char *type)
{
    static const char *const others[][2] = {{"bool", "uchar"},
                                            {"long long", "long"},
                                            {"unsigned long long", "ulong"},
                                            {"longlong2", "long2"},
                                            {"longlong4", "long4"},
                                            {"ulonglong2", "ulong2"},
                                            {"ulonglong4", "ulong4"},
                                            {"__half", "half"},
                                            {"__half2", "half2"},
                                            {"c10::Half", "half"},
                                            {"cutlass::half_t", "half"},
                                            {"Eigen::half", "half"},
                                            {"__nv_bfloat16", "bf16"},
                                            {"__nv_bfloat162", "bf162"},
                                            {"c10::BFloat16", "bf16"},
                                            {"cutlass::bfloat16_t", "bf16"},
                                            {"__nv_fp8_e4m3", "e4m3"},
                                            {"__nv_fp8x2_e4m3", "e4m32"},
                                            {"__nv_fp8x4_e4m3", "e4m34"},
                                            {"c10::Float8_e4m3fn", "e4m3"},
                                            {"cutlass::float_e4m3_t", "e4m3"},
                                            {"__nv_fp8_e5m2", "e5m2"},
                                            {"__nv_fp8x2_e5m2", "e5m22"},
                                            {"__nv_fp8x4_e5m2", "e5m24"},
                                            {"c10::Float8_e5m2", "e5m2"},
                                            {"cutlass::float_e5m2_t", "e5m2"},
                                            {"c10::complex<float>", "float2"},
                                            {"c10::complex<double>", "double2"},
                                            {"dim3", "uint"},
                                            {"char3", "char"},
                                            {"uchar3", "uchar"},
                                            {"short3", "short"},
                                            {"ushort3", "ushort"},
                                            {"int3", "int"},
                                            {"uint3", "uint"},
                                            {"long3", "long"},
                                            {"ulong3", "ulong"},
                                            {"float3", "float"},
                                            {"double3", "double"},
                                            {"double4_16a", "double4"},
                                            {"double4_32a", "double4"},
                                            {"long4_16a", "long4"},
                                            {"long4_32a", "long4"},
                                            {"ulong4_16a", "ulong4"},
                                            {"ulong4_32a", "ulong4"}};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(type, others[i][0]) == 0)
            return others[i][1];
    return element_named(type, strlen(type)).scalar == SCALAR_UNKNOWN ? "" : type;
}

/* `type` is like "float const*". */
static bool append_typed(char **text, struct span type, const char *name, const char *layout)
{
    char base[TYPE_BYTES + 8], shown[sizeof base + 16];

    cut_qualifiers(&type);

    const char *to_array = ((const char *)type.data)[type.size - 1] == ']'
                               ? memmem((const char *)type.data + 1, type.size - 1, " (*) [", 6)
                               : NULL;

    /* It is shown as a pointer to the array's elements, whose type is not empty. */
    type.size = to_array ? (size_t)(to_array - (const char *)type.data) : type.size;

    bool is_pointer = to_array || cut_suffix(&type, "*") || cut_suffix(&type, "&");
    bool is_const = is_pointer && cut_qualifiers(&type);
    int length =
        (int)min_u64(type.size > TYPE_BYTES ? strcspn(type.data, "<") : type.size, TYPE_BYTES);
    bool to_pointer = is_pointer && ((const char *)type.data)[type.size - 1] == '*';

    snprintf(base, sizeof base, "%.*s%s", length, (const char *)type.data,
             type.size > TYPE_BYTES ? "<...>" : "");
    snprintf(shown, sizeof shown, "%s%s%s%s", is_const && !to_pointer ? "const " : "", base,
             is_const && to_pointer ? " const" : "",
             !is_pointer               ? ""
             : to_pointer && !is_const ? "*"
                                       : " *");
    return parameters_append(text, &(struct parameter_parts){.role = !is_pointer ? ROLE_VALUE
                                                                     : is_const  ? ROLE_INPUT
                                                                                 : ROLE_OUTPUT,
                                                             .type = shown,
                                                             .element = prototype_element(base),
                                                             .name = name,
                                                             .layout = layout});
}

char *prototype_parameters(const char *symbol, const char *declarations, size_t count)
{
    char *prototype = demangled(symbol), *text = strdup("");
    const char *open = prototype ? start_of_parameters(prototype) : NULL;
    const char *types = open && count_types(open + 1) == count ? open + 1 : NULL;
    const char *line = find_declaration(declarations, symbol, count);

    for (size_t i = 0; text && i < count; i++) {
        struct span type = {types, types ? type_length(types) : 0};
        char name[NAME_BYTES] = "", *layout = NULL;

        if (line) {
            const char *tab = line + strcspn(line, "\t\n"), *end = tab + strcspn(tab, "\n");
            const char *start = tab + (tab < end), *after = start + strcspn(start, "\t\n");

            type = types ? type : (struct span){line, (size_t)(tab - line)};
            snprintf(name, sizeof name, "%.*s", (int)(after - start), start);
            layout = after < end ? strndup(after + 1, (size_t)(end - after - 1)) : NULL;
            line = end + 1;
        }
        if (!*name)
            snprintf(name, sizeof name, "arg%zu", i);
        if (!(type.size ? append_typed(&text, type, name, layout)
                        : parameters_append(&text, &(struct parameter_parts){.role = ROLE_UNKNOWN,
                                                                             .name = name}))) {
            free(text);
            text = NULL;
        }
        free(layout);
        types = types ? next_type(types) : NULL;
    }
    free(prototype);
    return text;
}
