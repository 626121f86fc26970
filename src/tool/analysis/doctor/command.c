// SPDX-License-Identifier: MIT
#include "tool/analysis/doctor/of_machine.h"
#include "tool/diagnose/of_trace.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/output/width.h"
#include "tracedat/advice.h"

#include <errno.h>
#include <unistd.h>

struct doctor_options {
    struct invocation invocation;
    const char *elf_file;
};

static const char *status_of(const struct finding *finding)
{
    return finding->remedy ? "fault" : finding->detail.length ? "ok" : "unchecked";
}

static void print_as_json(struct text *out, const struct findings *findings, enum layer first)
{
    json_open(out, NULL, '{');
    json_string(out, "first", first < LAYERS ? layer_name(first) : NULL);
    json_open(out, "layers", '[');
    for (enum layer layer = 0; layer < LAYERS; layer++) {
        const struct finding *finding = &findings->layers[layer];

        json_open(out, NULL, '{');
        json_string(out, "layer", layer_name(layer));
        json_string(out, "status", status_of(finding));
        json_string(out, "detail", finding->detail.data);
        json_string(out, "remedy", finding->remedy);
        text_add_char(out, '}');
    }
    text_add(out, "]}\n");
}

/* Prints only up to the first fault, since that is often the cause of any others. */
static void print(struct printer *printer, const struct findings *findings, enum layer first)
{
    struct text *out = &printer->text;

    for (enum layer layer = 0; layer < first; layer++) {
        const struct finding *finding = &findings->layers[layer];

        text_printf(out, "%-6s%s: ", finding->detail.length ? "ok" : "-",
                    layer == LAYER_INSTRUMENTATION ? "image" : layer_name(layer));
        text_add_name(out, finding->detail.length ? finding->detail.data : "not checked");
        text_add_char(out, '\n');
    }
    width_fold(out, 0, printer_width(printer), strlen("FAULT "));
    if (first == LAYERS) {
        text_add(out, "no layer is at fault\n");
        return;
    }
    printer_colour(printer, COLOUR_ERROR);
    text_printf(out, "FAULT %s: ", layer_name(first));
    printer_colour(printer, COLOUR_NONE);
    text_add_name(out, findings->layers[first].detail.data);
    text_printf(out, "\n      remedy: %s\n", findings->layers[first].remedy);
}

static int run(void *given)
{
    struct doctor_options *options = given;
    const struct invocation *invocation = &options->invocation;
    const char *path = invocation->operand_count          ? invocation->operands[0]
                       : access(DEFAULT_TRACE, F_OK) == 0 ? DEFAULT_TRACE
                                                          : NULL;
    struct findings findings = {0};
    struct elf_formats image = {0};
    struct screen screen;
    struct error error;

    if (path && access(path, R_OK) != 0) {
        error_set(&error, "cannot read %s: %s", path, strerror(errno));
        advise_on_spool(path, &error);
        return bad_input("%s", error.message);
    }
    if (options->elf_file && !elf_formats_load(&image, options->elf_file, &error))
        return bad_input("%s", error.message);
    examine_installation(&findings);
    if (path && !invocation->operand_count)
        findings_note(&findings, LAYER_INSTALL, "looking at " DEFAULT_TRACE " too");
    /* A named trace that has events may come from another machine, so this one is not examined. */
    if (!path || !examine_file(&findings, path, options->elf_file ? &image : NULL) ||
        !invocation->operand_count || invocation->settings.text[SETTING_DEVICE])
        examine_machine(&findings, &invocation->settings);

    enum layer first = findings_first_fault(&findings);

    screen_open(&screen, invocation);
    if (invocation->json)
        print_as_json(&screen.printer.text, &findings, first);
    else
        print(&screen.printer, &findings, first);
    findings_free(&findings);
    metadata_free(&image.metadata);
    return !screen_close(&screen) ? EXIT_BAD_INPUT : first < LAYERS ? EXIT_FINDING : 0;
}

const struct command doctor_command = {
    .name = "doctor",
    .run = run,
    .options_size = sizeof(struct doctor_options),
    .tables = {{device_option},
               {input_file_option},
               {elf_file_option, offsetof(struct doctor_options, elf_file)},
               {colour_option}},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "say why nothing, or nonsense, was traced",
    .details =
        "Checks eight layers in order, and names the first at fault with its remedy: install,\n"
        "device binding, image not instrumented, capture window, decode, overhead, version, and\n"
        "below the runtime. Without FILE it looks at this machine, and at flyrec.dat if there\n"
        "is one. Exits with 1 if a layer is at fault.",
    .examples = "  flyrec doctor\n"
                "  flyrec doctor --device 0000:3b:00.0\n"
                "  flyrec doctor --elf-file firmware.elf empty.dat\n",
};
