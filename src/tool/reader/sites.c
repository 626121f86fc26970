// SPDX-License-Identifier: MIT
#include "tool/reader/sites.h"

#include "shared/base/demangle.h"
#include "util/alloc.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_DEPTH 128
#define MAX_STACK_BYTES 16384

struct module {
    Dwfl *session;
    Dwfl_Module *file; /* NULL if it cannot be read */
};

void sites_add(struct sites *sites, const struct event *event)
{
    struct site_event defined;

    event_decode(event, &defined);
    if (map_get(&sites->by_id, defined.site))
        return;

    struct site *site = xzalloc(sizeof *site);

    site->module = xstrdup(span_string(defined.module));
    site->address = defined.address;
    site->process = event->owner.process;
    /* A caller's id must be lower, so that a damaged trace cannot make a loop. */
    site->caller = defined.caller < defined.site ? defined.caller : 0;
    text_add_bytes(&site->build_id, defined.build_id.data, defined.build_id.size);
    map_set(&sites->by_id, defined.site, site);
}

static Dwfl_Module *module_at(struct sites *sites, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct module *module = string_map_get(&sites->modules, path);
    struct stat status;

    if (module)
        return module->file;
    module = xzalloc(sizeof *module);
    string_map_set(&sites->modules, path, module);
    /* Otherwise elfutils would send the build ids to a server, and keep the user waiting. */
    unsetenv("DEBUGINFOD_URLS");
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (module->session = dwfl_begin(&callbacks))) {
        module->file = dwfl_report_elf(module->session, path, path, -1, 0, true);
        dwfl_report_end(module->session, NULL, NULL);
    }
    return module->file;
}

static bool is_same_build(Dwfl_Module *module, const struct text *build_id)
{
    const unsigned char *bits = NULL;
    GElf_Addr ignored;

    dwfl_module_getelf(module, &ignored);

    int length = dwfl_module_build_id(module, &bits, &ignored);

    return length > 0 ? (size_t)length == build_id->length &&
                            memcmp(bits, build_id->data, build_id->length) == 0
                      : !build_id->length;
}

/* Only gcc writes the table of address ranges that elfutils finds a unit by. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static void add_frame(struct text *out, const char *function, const char *file, int line)
{
    const char *slash = file ? strrchr(file, '/') : NULL;

    text_printf(out, "%s%s", out->length ? ", inlined in " : "", function ? function : "?");
    if (file)
        text_printf(out, " (%s:%d)", slash ? slash + 1 : file, line);
}

/* Where an inlined function was called. */
static const char *call_location(Dwarf_Die *unit, Dwarf_Die *inlined, int *line)
{
    Dwarf_Word file, number;
    Dwarf_Attribute attribute;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return NULL;
    *line = (int)number;
    return dwarf_filesrc(files, file, NULL, NULL);
}

/* Names the innermost function and, if that was inlined, the outermost one with its line too. */
static void describe_from_dwarf(struct site *site, Dwarf_Die *unit, uint64_t address,
                                const char *symbol, struct text *out)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL, *inner = NULL, *outer = NULL;
    Dwarf_Die *innermost = NULL, *scopes = NULL, *inlined = NULL;
    int count = dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;

    for (int i = 0; i < count && !outer; i++) {
        int tag = dwarf_tag(&scopes[i]);

        if (!inner && (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram))
            inner = dwarf_diename(&scopes[i]);
        if (tag == DW_TAG_inlined_subroutine)
            inlined = &scopes[i];
        if (tag == DW_TAG_subprogram)
            outer = dwarf_diename(&scopes[i]);
    }
    inner = inner ? inner : symbol;
    if (file && inner && dwarf_lineno(row, &site->line) == 0) {
        int line = 0;
        const char *caller = inlined ? call_location(unit, inlined, &line) : NULL;

        site->function = xstrdup(inner);
        site->file = xstrdup(file);
        add_frame(out, inner, file, site->line);
        if (caller)
            add_frame(out, outer ? outer : symbol, caller, line);
    }
    free(innermost);
    free(scopes);
}

static void add_callers(struct sites *sites, const struct site *site, struct text *out,
                        unsigned depth);

static void resolve(struct sites *sites, struct site *site, unsigned depth)
{
    Dwfl_Module *module = *site->module ? module_at(sites, site->module) : NULL;
    const char *slash = strrchr(site->module, '/');
    char *symbol = NULL;
    uint64_t call = site->address - 1; /* the return address may be on the next line */
    struct text out = {0};
    Dwarf_Addr bias;

    if (module && is_same_build(module, &site->build_id)) {
        Dwarf_Die *unit = unit_at(module, call, &bias);
        const char *name = dwfl_module_addrname(module, call);

        if (name && !(symbol = demangled(name)))
            symbol = xstrdup(name);
        if (unit)
            describe_from_dwarf(site, unit, call - bias, symbol, &out);
    } else if (*site->module) {
        site->problem = module ? "has been built again since" : "cannot be read";
    }
    if (!out.length) {
        site->function = symbol ? xstrdup(symbol) : NULL;
        text_printf(&out, "%s%s%s+0x%" PRIx64 "%s", symbol ? symbol : "", symbol ? " (" : "",
                    slash ? slash + 1 : site->module, site->address, symbol ? ")" : "");
    }
    add_callers(sites, site, &out, depth);
    site->text = xstrdup(text_string(&out));
    text_free(&out);
    free(symbol);
}

static void add_callers(struct sites *sites, const struct site *site, struct text *out,
                        unsigned depth)
{
    struct site *caller = map_get(&sites->by_id, site->caller);

    if (!site->caller || !caller || depth == MAX_DEPTH ||
        strstr(text_string(out), "inlined in main (") ||
        (site->function && strcmp(site->function, "main") == 0))
        return;
    if (!caller->text)
        resolve(sites, caller, depth + 1);
    text_printf(out, SITE_SEPARATOR "%.*s", MAX_STACK_BYTES, caller->text);
}

const struct site *sites_resolve(struct sites *sites, uint32_t id)
{
    struct site *site = map_get(&sites->by_id, id);

    if (site && !*site->module && !site->address)
        return NULL;
    if (site && !site->text)
        resolve(sites, site, 0);
    return site;
}

uint64_t sites_key(struct sites *sites, uint32_t id)
{
    struct site *site = map_get(&sites->by_id, id);

    if (!site)
        return hash_number(HASH_START, id);
    if (!site->key)
        site->key = sites_resolve(sites, id) && site->file
                        ? hash_string(hash_string(HASH_START, site->file), site->text)
                        : hash_number(HASH_START, id);
    return site->key;
}

static void free_site(void *data)
{
    struct site *site = data;

    free(site->module);
    free(site->text);
    free(site->function);
    free(site->file);
    text_free(&site->build_id);
    free(site);
}

void sites_forget_orphans(struct sites *sites, const struct map *processes, uint32_t older_than)
{
    struct map kept = {0};

    map_for_each (slot, &sites->by_id) {
        if (slot->key >= older_than || map_get(processes, ((struct site *)slot->value)->process))
            map_set(&kept, slot->key, slot->value);
        else
            free_site(slot->value);
    }
    map_free(&sites->by_id, NULL);
    sites->by_id = kept;
}

static void free_module(void *data)
{
    dwfl_end(((struct module *)data)->session);
    free(data);
}

void sites_free(struct sites *sites)
{
    map_free(&sites->by_id, free_site);
    string_map_free(&sites->modules, free_module);
}
