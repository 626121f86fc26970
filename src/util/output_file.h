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
    OUTPUT_BINARY = 1 << 0, /* is not for a terminal */
    OUTPUT_PUBLIC = 1 << 1, /* has no secrets, and follows the umask */
    OUTPUT_MEMBER =
        1 << 2, /* flyrec chose its name in a folder: it keeps that, and follows no link */
};

struct output {
    char *name;    /* as given, unless it has had to take another */
    char *path;    /* with links resolved */
    char *scratch; /* the start of the names of the files that are used on the way */
    char *draft;   /* from output_begin() until it is in place */
    unsigned flags;
    int device;             /* open if the path is not to be replaced */
    int claim;              /* on the name */
    unsigned number;        /* in the other name; 0 while it has its own */
    struct stat older;      /* what was there at first; zero if nothing */
    bool drops_older;       /* for the caller to set, if that is not worth keeping */
    bool names_a_used_file; /* why output_prepare() failed, if it did */
};

/* Finds out now whether it can be written. `uses` may be NULL. If it fails, do not free it. */
bool output_prepare(struct output *output, const char *name, struct file_uses *uses, unsigned flags,
                    struct error *error);

/* A name as messages give it. */
const char *output_title(const char *name);

/* Always false. The error names the output, and has errno's cause. */
bool output_fail(const struct output *output, struct error *error);

/* Whether there is a file with anything in it under its name, or another command is making one. */
bool output_meets_another(const struct output *output);

/* The next four set errno when they fail. */

/* Creates the draft, and returns a descriptor for reading and writing it; or -1. */
int output_begin(struct output *output);

/* Moves the draft into place, if there is one. It may still be open. */
bool output_place(struct output *output);

/* Closes the draft, and puts it in place if it is `whole`. */
bool output_end(struct output *output, int fd, bool whole);

/*
 * In place of output_begin(), for a text that is read while it grows. It is in place at once,
 * unless that would displace a file: call output_place() when it is worth that.
 */
int output_begin_text(struct output *output);

/* Removes a draft that is not in place. */
void output_free(struct output *output);

/* All of that for a member with `head` and `body`. A file that has just those is left alone. */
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

/* Whether that can be the name of a folder to write to. */
bool output_check_folder(const char *name, struct error *error);
