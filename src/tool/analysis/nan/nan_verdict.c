// SPDX-License-Identifier: MIT
/* What --nan has found, and what it could not check. */
#include "tool/analysis/nan/nan_watch.h"
#include "tool/format/caveats.h"
#include "tool/format/launch.h"
#include "tool/format/values.h"
#include "tool/output/json.h"
#include "util/io.h"

#include <inttypes.h>

static void add_launch(struct text *out, const struct nan_sighting *sighting,
                       const struct catalog *catalog)
{
    render_numbered(out, sighting->launch, sighting->kernel);
    if (catalog->processes > 1)
        text_printf(out, " [pid %d]", sighting->pid);
}

static void add_value(struct text *out, const struct nan_sighting *sighting,
                      const char *preposition)
{
    text_printf(out, "%s %s ", nonfinite_name(sighting->element.scalar, sighting->bits),
                preposition);
    render_element_name(out, sighting->argument, sighting->element, (int64_t)sighting->first);
    text_printf(out, " (argument %zu)", sighting->index);
}

void nan_print(void *state, struct reader *reader, struct printer *printer)
{
    const struct nan_watch *watch = state;
    const struct catalog *catalog = &reader->catalog;
    const struct nan_sighting *first = &watch->first;
    uint64_t lost = catalog_host_lost(catalog);
    struct text *out = &printer->text;

    if (!catalog->recorded.nan)
        return;
    if (first->kernel) {
        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "first NaN or infinity: ");
        printer_colour(printer, COLOUR_NONE);
        add_launch(out, first, catalog);
        text_add(out, " wrote ");
        add_value(out, first, "into");
        text_printf(out, "; %" PRIu64 " value%s not finite\n", first->count,
                    first->count == 1 ? " there is" : "s there are");
    } else {
        text_printf(out,
                    "no launch wrote a NaN or an infinity into the %" PRIu64
                    " floating-point buffer%s checked in %" PRIu64 " launch%s\n",
                    watch->checked, plural(watch->checked), watch->launches,
                    watch->launches == 1 ? "" : "es");
    }
    if (watch->input.kernel) {
        text_add(out, "    it was given ");
        add_value(out, &watch->input, "in");
        text_add(out, ", and may only have passed that on\n");
    } else if (watch->existing.kernel && (!first->kernel || watch->existing.time < first->time)) {
        text_add(out, "    but before ");
        add_launch(out, &watch->existing, catalog);
        text_add(out, " there was ");
        add_value(out, &watch->existing, "in");
        text_add(out, ", from the host or from a launch that was not checked\n");
    }
    render_caveats(out, "not checked", &watch->unchecked);
    if (lost)
        text_printf(out, "not checked: the launches among %" PRIu64 " lost event%s\n", lost,
                    plural(lost));
}

static void add_sighting(struct text *out, const char *key, const struct nan_sighting *sighting)
{
    if (!sighting->kernel) {
        json_string(out, key, NULL);
        return;
    }
    json_open(out, key, '{');
    json_string(out, "kernel", sighting->kernel);
    json_unsigned(out, "launch", sighting->launch);
    json_signed(out, "pid", sighting->pid);
    json_string(out, "argument", sighting->argument);
    json_unsigned(out, "index", sighting->first / sighting->element.stride);
    json_unsigned(out, "lane", sighting->first % sighting->element.stride);
    json_string(out, "value", nonfinite_name(sighting->element.scalar, sighting->bits));
    json_unsigned(out, "count", sighting->count);
    text_add_char(out, '}');
}

void nan_add_json(void *state, struct reader *reader, struct text *out)
{
    const struct nan_watch *watch = state;

    if (!reader->catalog.recorded.nan)
        return;
    json_open(out, "nan", '{');
    add_sighting(out, "first", &watch->first);
    add_sighting(out, "given", watch->first.kernel ? &watch->input : &watch->existing);
    json_unsigned(out, "launches", watch->launches);
    json_unsigned(out, "checked", watch->checked);
    caveats_add_json(out, "unchecked", &watch->unchecked);
    text_add_char(out, '}');
}
