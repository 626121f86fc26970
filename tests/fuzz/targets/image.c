// SPDX-License-Identifier: MIT
/* A kernel's symbol, a NUL, and a fatbin, a cubin or PTX. */
#include "fuzz.h"

#include "shared/code/image/image.h"
#include "shared/code/image/prototype.h"
#include "shared/settings/device_points.h"

#include <stdlib.h>

#define MAX_PARAMETERS 4

static void find_points(void *context, struct span code)
{
    device_points_in(code, describe_point, context);
}

static void run(struct span input)
{
    char *symbol = take_string(&input, '\0'), *declarations = image_declarations(input);
    char compiler[IMAGE_COMPILER_MAX];

    image_compiler(input, compiler);
    image_visit_code(input, find_points, NULL);
    free(prototype_name(symbol));
    for (size_t count = 0; count <= MAX_PARAMETERS; count++)
        free(prototype_parameters(symbol, declarations, count));
    free(declarations);
    free(symbol);
}

const struct fuzz_target image_target = {"image", run, .has_offsets = true};
