// SPDX-License-Identifier: MIT
/* A line of build options, a kernel's source, a NUL, and the header a.h. */
#include "fuzz.h"

#include "shared/code/kernels/facts.h"
#include "shared/code/source/points.h"
#include "shared/code/source/typedefs.h"

#include <stdlib.h>

#define UNUSED __attribute__((unused))

static void pass_include(UNUSED void *context, UNUSED const struct source_file *from,
                         UNUSED const struct include *include, UNUSED const char *name,
                         UNUSED struct source_file *file, UNUSED bool is_new)
{
}

static void run(struct span input)
{
    char *options = take_string(&input, '\n'), *source = take_string(&input, '\0');
    const struct given_header header = {"a.h", take_string(&input, '\0')};
    struct source_files *files = source_files_read(
        &(struct compilation){source, options, &header, 1}, 0, pass_include, NULL);
    struct typedefs typedefs = {0}, more = {0};

    source_points(files, describe_point, NULL);
    source_files_free(files);
    typedefs_scan(&typedefs, source, options);
    typedefs_scan(&more, header.text, options);
    typedefs_merge(&typedefs, &more);
    typedefs_resolve(&typedefs, "real");
    free(kernel_facts_read(&(struct compilation){
        .source = source, .options = options, .headers = &header, .header_count = 1}));
    free(typedefs.list);
    free(more.list);
    free(header.text);
    free(source);
    free(options);
}

const struct fuzz_target source_target = {"source", run};
