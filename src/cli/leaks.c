// SPDX-License-Identifier: MIT
#include "render/leaks.h"

#include "cli/diagnosis.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/provenance.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

static void say_unresolved(const struct sites *sites)
{
    struct map said = {0};

    map_for_each (slot, &sites->by_id) {
        const struct site *site = slot->value;

        if (site->problem && !map_get(&said, hash_string(HASH_START, site->module))) {
            map_set(&said, hash_string(HASH_START, site->module), slot->value);
            say("%s %s, so its call sites are shown as addresses", site->module, site->problem);
        }
    }
    map_free(&said, NULL);
}

/* Returns whether the trace has the whole history. */
static bool say_what_lacks(const struct trace *trace, const struct catalog *catalog)
{
    struct text words = {0};
    bool whole = !trace->problem.message[0] && !catalog_lacks_history(catalog) &&
                 !facts_find(&trace->facts, "stopped", NULL);

    diagnose_emptiness(catalog, "the recorded program");
    if (trace->problem.message[0])
        say("%s; an object may have been released in the part that is missing",
            trace->problem.message);
    else if (settings_have_window(&catalog->recorded) || facts_find(&trace->facts, "stopped", NULL))
        say("the trace has only a part of the run, so leaks may be missing or false");
    else if (catalog_lacks_history(catalog))
        say("%" PRIu64 " event%s lost or overwritten, so leaks may be missing or false; record "
            "with --on-full wait",
            catalog->lost, catalog->lost == 1 ? " was" : "s were");
    for (enum object_kind kind = KIND_CONTEXT; kind < KIND_COUNT; kind++)
        if (!ledger_follows(catalog, kind))
            text_printf(&words, "%s%s", words.length ? ", " : "",
                        ledger_kind_name(&(struct ledger_object){.kind = kind}));
    if (words.length && catalog->recorded.critical_only)
        say("--mode CRIT left out the calls that release these, so they were not checked: %s",
            text_string(&words));
    else if (words.length)
        say("-e '%s' left out the calls that release these, so they were not checked: %s",
            catalog->recorded.text[SETTING_EVENTS], text_string(&words));
    whole &= !words.length;
    words.length = 0;
    if (facts_find(&trace->facts, "signal", NULL)) {
        render_program_end(&words, &trace->facts);
        say("the program %s, so these are the objects that it held then", text_string(&words));
    }
    text_free(&words);
    return whole;
}

static int run(struct request *request)
{
    struct error error;
    struct trace *trace =
        trace_open(request->operand_count ? request->operands[0] : DEFAULT_TRACE, &error);
    struct ledger ledger = {0};
    struct catalog catalog;
    struct screen screen;
    size_t count;

    if (!trace) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    catalog_init(&catalog);
    for (const struct event *event; (event = trace_next(trace));) {
        catalog_feed(&catalog, event);
        ledger_feed(&ledger, event);
    }
    screen_open(&screen, request);
    if (request->json) {
        text_add_char(&screen.printer.text, '{');
        leaks_add_json(&screen.printer.text, &ledger, &catalog);
        json_unsigned(&screen.printer.text, "lost", catalog.lost);
        text_add(&screen.printer.text, "}\n");
    } else {
        leaks_print(&screen.printer, &ledger, &catalog);
    }
    free(ledger_leaks(&ledger, &catalog, &count));

    bool shown = screen_close(&screen), whole = say_what_lacks(trace, &catalog);
    int status = !shown                         ? EXIT_BAD_INPUT
                 : count || ledger.misuse_count ? EXIT_FINDING
                 : whole                        ? 0
                                                : EXIT_BAD_INPUT;

    say_unresolved(&ledger.sites);
    ledger_free(&ledger);
    catalog_free(&catalog);
    trace_close(trace);
    return status;
}

const struct command leaks_command = {
    .name = "leaks",
    .bit = FOR_LEAKS,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "list the objects that a program never released",
    .details = "Gives each object of FILE (" DEFAULT_TRACE
               ") with the call and the line that made it; each use\n"
               "after a release; and the peak of device memory. Lines need the program's debug\n"
               "information (-g). Exits with 1 if it finds anything.",
    .examples = "  flyrec record ./app && flyrec leaks\n"
                "  flyrec leaks --json | jq '.leaks[] | select(.kind == \"buffer\").site'\n",
};
