// SPDX-License-Identifier: MIT
/*
 * The one way in which a command writes a file.
 *
 * It never replaces an input, a program or another output. It is written as a hidden draft that
 * only its owner can read, and an older file becomes NAME.old when the draft takes its place. If
 * another command is writing under that name, it takes another and says so. A device, a pipe or a
 * descriptor ("-" is standard output) is written to where it is.
 */
#pragma once

#include "util/file_uses.h"

enum output_flag {
    OUTPUT_TEXT = 0,
    OUTPUT_BINARY = 1 << 0, /* must not go to a terminal */
    OUTPUT_PUBLIC = 1 << 1, /* has no secrets, and follows the umask */
    OUTPUT_MEMBER =
        /*
         * A file that flyrec names inside an output folder: it is never renumbered, and no link is
         * followed.
         */
        1 << 2,
};

struct output {
    char *name;    /* as the user gave it, or the numbered name used instead */
    char *path;    /* with links resolved */
    char *scratch; /* the prefix for the names of temporary files */
    char *draft;   /* from output_begin() until it is in place */
    unsigned flags;
    int device;        /* the device, pipe or descriptor to write to; -1 for a regular file */
    int claim;         /* from name_claim(), or -1 */
    unsigned number;   /* in the numbered name; 0 if the given name is used */
    struct stat older; /* the file that had this name at the start; zero if none */
    bool drops_older;  /* set by the caller: delete the older file, instead of keeping it */
    /* Output_prepare() failed because the name is an input or another output. */
    bool names_a_used_file;
};

/*
 * Checks that `name` can be written. `uses` may be NULL. After a failure, do not call
 * output_free().
 */
bool output_prepare(struct output *output, const char *name, struct file_uses *uses, unsigned flags,
                    struct error *error);

/* The name for messages: "-" becomes "standard output". */
const char *output_title(const char *name);

/* Always false. The error names the output, and has errno's cause. */
bool output_fail(const struct output *output, struct error *error);

/* Whether a non-empty file has the output's name, or another command is writing one. */
bool output_meets_another(const struct output *output);

/* The next four set errno when they fail. */

/* Creates the draft, and returns a descriptor for reading and writing it; or -1. */
int output_begin(struct output *output);

/* Moves the draft into place, if there is one. It may still be open. */
bool output_place(struct output *output);

/* Closes the draft, and puts it in place if it is `whole`. */
bool output_end(struct output *output, int fd, bool whole);

/*
 * Replaces output_begin() for text that is read while it grows. The file gets its final name at
 * once, unless that would displace another file: then call output_place() later.
 */
int output_begin_text(struct output *output);

/* Removes a draft that is not in place. */
void output_free(struct output *output);

/* Writes a whole OUTPUT_MEMBER file from `head` and `body`. An identical file is left alone. */
bool output_put(const char *path, struct file_uses *uses, struct span head, struct span body,
                struct error *error);

/*
 * The two steps by themselves, for a file that needs none of the rules above: one that a library's
 * caller names, or one in a folder that flyrec manages. They print nothing, and set errno.
 */

/* Opens a new hidden file in the folder of `beside`, and stores its name, on the heap; or gives -1.
 */
int output_create_draft(const char *beside, mode_t mode, char **draft);

enum commit_flag {
    COMMIT_KEEP_EXISTING = 1 << 0, /* if `path` exists, drop the draft and succeed */
    COMMIT_SYNC = 1 << 1,          /* flush the draft and its new name to the disk */
};

/*
 * Closes `fd`, unless it is -1, and renames the draft to `path` if it `is_whole`. A draft that is
 * not renamed is removed, unless it is a folder.
 */
bool output_commit(const char *draft, int fd, bool is_whole, const char *path, unsigned flags);

/* Checks that `name` can be used as an output folder. */
bool output_check_folder(const char *name, struct error *error);
