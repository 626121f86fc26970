// SPDX-License-Identifier: MIT
#include "cli/reading.h"
#include "render/provenance.h"

static int run(struct request *request)
{
    return read_trace(request, VIEW_NOTHING,
                      request->json ? provenance_print_json : provenance_print);
}

const struct command info_command = {
    .name = "info",
    .bit = FOR_INFO,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "say where, when and how a trace was recorded, and what was lost",
    .details =
        "Reads all of FILE (" DEFAULT_TRACE "), so it also finds out whether the file is whole.",
    .examples = "  flyrec info\n"
                "  flyrec info --json bad.dat | jq .devices\n",
};
