// SPDX-License-Identifier: MIT
/* The engine reads only fixed widths, so a run-length source goes through a buffer. */
#include "library.h"

/* So many elements make whole lines of output, even at one bit each. */
#define LINE_ELEMENTS (OUTPUT_ALIGNMENT * 8)

dax_status_t unzip_next(struct unzipper *unzipper, struct vector *part)
{
    const struct vector *values = &unzipper->operands->source;
    const unsigned bytes = bytes_for(values->width);
    const uint64_t room = UNZIP_BYTES / bytes / LINE_ELEMENTS * LINE_ELEMENTS;

    *part = (struct vector){.data = unzipper->buffer, .width = bytes * 8};
    for (; unzipper->run < values->elements; unzipper->run++, unzipper->repeated = 0) {
        const element_t value = load(values, unzipper->run);
        const uint64_t length =
            load(&unzipper->operands->run_lengths, unzipper->run) + unzipper->operands->adds_one;

        if (!length)
            return DAX_EPARSE;
        for (; unzipper->repeated < length; unzipper->repeated++) {
            if (part->elements == room)
                return DAX_SUCCESS;
            store(part, part->elements++, value);
        }
    }
    return DAX_SUCCESS;
}
