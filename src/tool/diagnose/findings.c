// SPDX-License-Identifier: MIT
#include "tool/diagnose/findings.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_DETAIL 2048

const char *layer_name(enum layer layer)
{
    static const char *const names[LAYERS] = {
        "install",  "device binding", "image not instrumented", "capture window", "decode",
        "overhead", "version",        "below the runtime"};

    return names[layer];
}

static PRINTF_LIKE(2, 0) void add(struct text *detail, const char *format, va_list arguments)
{
    char words[MAX_DETAIL];

    vsnprintf(words, sizeof words, format, arguments);
    text_add(detail, detail->length ? "; " : "");
    text_add(detail, words);
    text_string(detail);
}

void findings_note(struct findings *findings, enum layer layer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!findings->layers[layer].remedy)
        add(&findings->layers[layer].detail, format, arguments);
    va_end(arguments);
}

void findings_blame(struct findings *findings, enum layer layer, const char *remedy,
                    const char *format, ...)
{
    struct finding *finding = &findings->layers[layer];
    va_list arguments;

    if (finding->remedy)
        return;
    finding->remedy = remedy;
    finding->detail.length = 0;
    va_start(arguments, format);
    add(&finding->detail, format, arguments);
    va_end(arguments);
}

enum layer findings_first_fault(const struct findings *findings)
{
    enum layer layer = 0;

    while (layer < LAYERS && !findings->layers[layer].remedy)
        layer++;
    return layer;
}

void findings_free(struct findings *findings)
{
    for (enum layer layer = 0; layer < LAYERS; layer++)
        text_free(&findings->layers[layer].detail);
}
