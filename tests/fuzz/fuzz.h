// SPDX-License-Identifier: MIT
/* What the targets share. They run in a scratch folder, which run.py has prepared. */
#pragma once

#include "shared/events/point.h"
#include "tool/cli/commands.h"
#include "tool/options/parse.h"
#include "util/text.h"

/* For the linker's --wrap. */
#define IN_PLACE_OF(name) __asm__("__wrap_" #name)
#define ORIGINAL(name) __asm__("__real_" #name)

struct fuzz_target {
    const char *name;
    void (*run)(struct span input);
    bool has_offsets; /* to insert or remove a byte would spoil all that follows */
};

extern const struct fuzz_target arena_target, checker_target, config_target, dump_target,
    filters_target, formats_target, image_target, import_target, manifest_target, packing_target,
    source_target, trace_target;

/* Exits if there is none. */
const struct fuzz_target *target_named(const char *name);

/* Aborts if that takes too much of the processor's time. */
void target_run(const struct fuzz_target *target, struct span input);

/* The start of a random stretch that is not blank: most of a page is. */
size_t choose_busy_offset(struct span input, unsigned *seed);

#define REQUIRE(condition) ((condition) ? (void)0 : requirement_failed(#condition, __FILE__))
_Noreturn void requirement_failed(const char *condition, const char *file);

void put_file(const char *path, struct span contents);
void remove_tree(const char *path);

/* The bytes up to the next `separator`, as a string on the heap. Moves past it. */
char *take_string(struct span *input, char separator);

/* Runs a command in this process, and gives its exit status. */
#define FLYREC(command, ...) \
    command_run(&command##_command, (char *[]){#command, __VA_ARGS__, NULL})

/* Recovers a trace from the file, and reads that. */
void recover_and_report(char *path);

/* A device_point_visitor that reads all of the point. */
void describe_point(void *context, const struct point *point);
