// SPDX-License-Identifier: MIT
#include "tool/cases/replay/npy.h"

#include <inttypes.h>

#define ALIGNMENT 64
#define LENGTH_AT 8 /* behind the magic and the version */

void npy_add_header(struct text *out, const struct case_argument *argument)
{
    static const char letters[SCALAR_TYPES] = {
        [SCALAR_I8] = 'i',   [SCALAR_U8] = 'u',   [SCALAR_I16] = 'i',   [SCALAR_U16] = 'u',
        [SCALAR_I32] = 'i',  [SCALAR_U32] = 'u',  [SCALAR_I64] = 'i',   [SCALAR_U64] = 'u',
        [SCALAR_HALF] = 'f', [SCALAR_BF16] = 'u', [SCALAR_FLOAT] = 'f', [SCALAR_DOUBLE] = 'f',
        [SCALAR_E4M3] = 'u', [SCALAR_E5M2] = 'u'};
    struct element element = argument->element;
    const uint64_t *pixels = argument->pixels;

    if (element.scalar == SCALAR_UNKNOWN || argument->bytes % scalar_size(element.scalar))
        element = (struct element){SCALAR_U8, 1, 1};

    size_t size = scalar_size(element.scalar);
    uint64_t count = argument->bytes / size;

    text_add_bytes(out, "\x93NUMPY\x01\x00??", LENGTH_AT + 2);
    text_printf(out, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (",
                letters[element.scalar], size);
    if (argument->kind == CASE_IMAGE && count % (pixels[0] * pixels[1] * pixels[2]) == 0) {
        for (int axis = pixels[2] > 1 ? 2 : pixels[1] > 1; axis >= 0; axis--)
            text_printf(out, "%" PRIu64 ", ", pixels[axis]);
        text_add_unsigned(out, count / (pixels[0] * pixels[1] * pixels[2]));
    } else if (element.stride > 1 && count % element.stride == 0) {
        text_printf(out, "%" PRIu64 ", %u", count / element.stride, element.stride);
    } else {
        text_printf(out, "%" PRIu64 ",", count);
    }
    text_add(out, ")}");
    text_printf(out, "%*s\n", (int)(ALIGNMENT - 1 - out->length % ALIGNMENT), "");

    uint16_t length = (uint16_t)(out->length - LENGTH_AT - 2);

    memcpy(out->data + LENGTH_AT, &length, sizeof length);
}
