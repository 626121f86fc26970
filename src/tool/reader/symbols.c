// SPDX-License-Identifier: MIT
#include "tool/reader/symbols.h"

#include "shared/base/demangle.h"
#include "util/alloc.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_SCOPES 128 /* inlined calls and blocks around one address */
#define MAX_NESTING 16 /* namespaces, classes and functions around a function's definition */

struct module {
    Dwfl *session;
    Dwfl_Module *file; /* NULL if it cannot be read */
    uint64_t modified_ns;
};

static const struct module *module_at(struct symbols *symbols, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct module *module = string_map_get(&symbols->modules, path);
    struct stat status;

    if (module)
        return module;
    module = xzalloc(sizeof *module);
    string_map_set(&symbols->modules, path, module);
    /* Otherwise elfutils would send the build ids to a server, and keep the user waiting. */
    unsetenv("DEBUGINFOD_URLS");
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (module->session = dwfl_begin(&callbacks))) {
        module->file = dwfl_report_elf(module->session, path, path, -1, 0, true);
        dwfl_report_end(module->session, NULL, NULL);
        module->modified_ns = ns_of(status.st_mtim);
    }
    return module;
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

static char *full_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

    return *file == '/' || !folder || *folder != '/' ? xstrdup(file)
                                                     : xasprintf("%s/%s", folder, file);
}

/* A lambda of C++ is a class that is declared in a function, and is named after that function. */
static char *name_of(Dwarf_Die *function)
{
    const char *name = dwarf_diename(function);
    Dwarf_Die declaration = *function, *scopes = NULL;
    Dwarf_Attribute attribute;
    char *lambda = NULL;

    if (!name || strncmp(name, "operator()", strlen("operator()")) != 0)
        return name ? xstrdup(name) : NULL;
    if (dwarf_attr(&declaration, DW_AT_abstract_origin, &attribute))
        dwarf_formref_die(&attribute, &declaration);
    if (dwarf_attr(&declaration, DW_AT_specification, &attribute))
        dwarf_formref_die(&attribute, &declaration);
    for (int i = 1, count = dwarf_getscopes_die(&declaration, &scopes); i < count && !lambda; i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram && dwarf_diename(&scopes[i]))
            lambda = xasprintf("%s::<lambda>", dwarf_diename(&scopes[i]));
    free(scopes);
    return lambda ? lambda : xstrdup(name);
}

/* The first entry below `parent` whose code holds the address. */
static bool find_scope(Dwarf_Die *parent, uint64_t address, unsigned depth, Dwarf_Die *scope)
{
    Dwarf_Die child;

    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    /* A function may be defined inside a namespace, a class or another function. */
    for (int end = depth ? dwarf_child(parent, &child) : 1; !end;
         end = dwarf_siblingof(&child, &child))
        if (find_scope(&child, address, depth - 1, scope))
            return true;
    return false;
}

/* Returns the number of frames, which is 0 if the address has no line. */
static size_t frames_from_dwarf(Dwarf_Die *unit, uint64_t address, struct frame call,
                                struct frame **frames)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    Dwarf_Die scopes[MAX_SCOPES], split = {0};
    size_t depth = 0, count = 0;

    if (!file || dwarf_lineno(row, &call.line) != 0)
        return 0;
    /* Under -gsplit-dwarf the unit has only lines, and the functions are in a file beside it. */
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);

    Dwarf_Die *top = split.addr ? &split : unit;

    while (depth < MAX_SCOPES && find_scope(depth ? &scopes[depth - 1] : top, address,
                                            depth ? 0 : MAX_NESTING, &scopes[depth]))
        depth++;
    while (file && depth-- > 0) {
        int tag = dwarf_tag(&scopes[depth]);

        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)
            continue;
        call.function = name_of(&scopes[depth]);
        call.file = full_path(unit, file);
        *APPEND(*frames, count) = call;
        file = call_location(unit, &scopes[depth], &call.line);
    }
    if (!count) {
        call.file = full_path(unit, file);
        *APPEND(*frames, count) = call;
    }
    return count;
}

struct frame *symbols_resolve(struct symbols *symbols, struct frame call, uint64_t modified_ns,
                              size_t *count, const char **problem)
{
    const struct module *loaded = module_at(symbols, call.module);
    Dwfl_Module *module = loaded->file;
    uint64_t address = call.address - 1; /* the return address may be on the next line */
    struct frame *frames = NULL;
    const char *symbol = NULL;
    Dwarf_Addr bias;

    *count = 0;
    *problem = NULL;
    if (module &&
        (modified_ns ? modified_ns == loaded->modified_ns : is_same_build(module, call.build_id))) {
        Dwarf_Die *unit = unit_at(module, address, &bias);

        symbol = dwfl_module_addrname(module, address);
        *count = unit ? frames_from_dwarf(unit, address - bias, call, &frames) : 0;
    } else if (*call.module) {
        *problem = module ? "has been built again since" : "cannot be read";
    }
    if (!*count)
        *APPEND(frames, *count) = call;

    struct frame *outermost = &frames[*count - 1];

    outermost->symbol = symbol;
    if (!outermost->function && symbol && !(outermost->function = demangled(symbol)))
        outermost->function = xstrdup(symbol);
    for (size_t i = 0; i < *count; i++)
        frame_describe(&frames[i]);
    return frames;
}

static void free_module(void *data)
{
    dwfl_end(((struct module *)data)->session);
    free(data);
}

void symbols_free(struct symbols *symbols)
{
    string_map_free(&symbols->modules, free_module);
}
