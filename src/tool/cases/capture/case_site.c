// SPDX-License-Identifier: MIT
#include "tool/cases/capture/case_site.h"

#include "util/alloc.h"

#include <stdlib.h>

struct site *case_site_new(const char *text)
{
    struct site *site = xzalloc(sizeof *site);

    site->text = xstrdup(text);
    return site;
}

static char *copy_or_null(const char *string)
{
    return string ? xstrdup(string) : NULL;
}

void case_site_add_frame(struct site *site, const struct frame *frame)
{
    struct frame *copy = xzalloc(sizeof *copy);

    *copy = (struct frame){.function = copy_or_null(frame->function),
                           .file = copy_or_null(frame->file),
                           .line = frame->line,
                           .module = copy_or_null(frame->module),
                           .address = frame->address};
    frame_describe(copy);
    if (!site->frame && strcmp(copy->text, site->text) == 0)
        site->frame = copy;
    *APPEND(site->frames, site->frame_count) = copy;
}

struct site *case_site_copy(const struct site *site)
{
    struct site *copy = site ? case_site_new(site->text) : NULL;

    for (size_t i = 0; site && i < site->frame_count; i++)
        case_site_add_frame(copy, site->frames[i]);
    return copy;
}

void case_site_free(struct site *site)
{
    if (!site)
        return;
    for (size_t i = 0; i < site->frame_count; i++) {
        struct frame *frame = (struct frame *)site->frames[i];

        free((char *)frame->module);
        frame_free(frame);
        free(frame);
    }
    free(site->frames);
    free((char *)site->text);
    free(site);
}
