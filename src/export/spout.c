// SPDX-License-Identifier: MIT
#include "export/spout.h"

#include <errno.h>
#include <zlib.h>

static void note_problem(struct spout *spout)
{
    if (!spout->problem)
        spout->problem = errno ? errno : EIO;
}

void spout_flush(struct spout *spout)
{
    struct text *text = &spout->text;

    errno = 0;
    /* The quickest level; T is for no compression. */
    if (text->length && !spout->file && !spout->problem)
        spout->file = gzopen(spout->path, spout->gzip ? "ae1" : "aeT");
    if (text->length && !spout->problem &&
        (!spout->file || gzfwrite(text->data, 1, text->length, spout->file) != text->length))
        note_problem(spout);
    text->length = 0;
}

void spout_rest(struct spout *spout)
{
    spout_flush(spout);
    if (spout->file && gzclose(spout->file) != Z_OK)
        note_problem(spout);
    spout->file = NULL;
}

bool spout_close(struct spout *spout, struct error *error)
{
    spout_rest(spout);
    text_free(&spout->text);
    return !spout->problem || fail(error, "%s", strerror(spout->problem));
}
