// SPDX-License-Identifier: MIT
#include "tool/collect/kernel/folder.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool find_running(char path[static PATH_MAX], struct error *error)
{
    const char *given = getenv(KERNEL_FOLDER_VARIABLE);

    if (given && *given)
        return snprintf(path, PATH_MAX, "%s", given) < PATH_MAX ||
               fail(error, KERNEL_FOLDER_VARIABLE " is too long");

    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool is_mounted = false;

    for (const struct mntent *mount; !is_mounted && mounts && (mount = getmntent(mounts));)
        is_mounted = strcmp(mount->mnt_type, "debugfs") == 0 &&
                     snprintf(path, PATH_MAX, "%s/flyrec", mount->mnt_dir) < PATH_MAX;
    if (mounts)
        endmntent(mounts);
    if (!is_mounted)
        return fail(error, "the kernel's traces are in debugfs, which is not mounted; "
                           "try: mount -t debugfs none /sys/kernel/debug");
    if (access(path, F_OK) == 0)
        return true;
    return errno == ENOENT
               ? fail(error, "flyrec.ko is not loaded: there is no %s", path)
               : fail(error, "cannot read %s: %s; it is for root only", path, strerror(errno));
}

static bool is_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct stat status;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode);

    free(path);
    return found;
}

static bool is_trace_folder(const char *path)
{
    return is_file(path, "pages") || is_file(path, "formats") || is_file(path, "data0");
}

static void take_page(struct kernel_folder *folder, struct kernel_file *file,
                      const struct page *page)
{
    const struct page_trailer *trailer = &page->trailer;
    bool is_marked = kernel_page_is_marked(trailer, KERNEL_COPY_MAGIC);

    if (is_marked && trailer->version > KERNEL_PAGE_VERSION)
        folder->newer_version = trailer->version;
    if (!is_marked || trailer->version != KERNEL_PAGE_VERSION ||
        (folder->load.pages && trailer->arena != folder->load.id)) {
        folder->damaged_pages++;
        return;
    }
    folder->load.id = trailer->arena;

    struct kernel_trace *trace = kernel_load_add(&folder->load, page);

    file->trace = file->trace ? file->trace : trace;
}

/* In debugfs, end of file ends one sweep, and the next read starts another. */
static void read_to_end(struct kernel_folder *folder, struct kernel_file *file, int fd)
{
    size_t held = 0;
    ssize_t got;

    while ((got = read(fd, (char *)folder->batch + held, BATCH_PAGES * PAGE_BYTES - held)) != 0) {
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            break;
        held += (size_t)got;
        for (size_t i = 0; i < held / PAGE_BYTES; i++)
            take_page(folder, file, &folder->batch[i]);
        memmove(folder->batch, &folder->batch[held / PAGE_BYTES], held % PAGE_BYTES);
        held %= PAGE_BYTES;
    }
    folder->damaged_pages += held || got;
}

static bool open_file(const struct kernel_file *file, const char *name, int access, int *fd,
                      struct error *error)
{
    char *path = xasprintf("%s/%s", file->folder, name);

    *fd = open(path, access | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0)
        error_set(error, "cannot open %s: %s", path, strerror(errno));
    free(path);
    return *fd >= 0;
}

static bool read_if_there(struct kernel_folder *folder, struct kernel_file *file, const char *name,
                          struct error *error)
{
    int fd;

    if (!is_file(file->folder, name))
        return true;
    if (!open_file(file, name, O_RDONLY, &fd, error))
        return false;
    read_to_end(folder, file, fd);
    close(fd);
    return true;
}

/* What was saved from dataN may reach further back than the rings did when they were copied. */
static bool read_copy(struct kernel_folder *folder, struct kernel_file *file, struct error *error)
{
    char **names = list_folder(file->folder);
    bool read = read_if_there(folder, file, "pages", error) &&
                read_if_there(folder, file, "formats", error);

    for (char **name = names; read && *name; name++)
        if (fnmatch("data[0-9]*", *name, 0) == 0)
            read = read_if_there(folder, file, *name, error);
    free_names(names);
    return read;
}

static ino_t inode_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool add_trace(struct kernel_folder *folder, const char *path, enum kernel_reach reach,
                      struct error *error)
{
    struct kernel_file *file = APPEND(folder->files, folder->count);

    *file = (struct kernel_file){.folder = xstrdup(path), .inode = inode_of(path), .fd = -1};
    if (!folder->is_live)
        return read_copy(folder, file, error);
    if (!open_file(file, reach == KERNEL_EVENTS ? "pages" : "formats", O_RDONLY, &file->fd, error))
        return false;
    read_to_end(folder, file, file->fd);
    return true;
}

static bool is_named(const char *names, const char *name)
{
    for (struct list list = {.rest = names}; list_next(&list, ",");)
        if (channel_matches(list.item, name))
            return true;
    return !names;
}

static bool check_names(const char *names, char **entries, struct error *error)
{
    struct list list = {.rest = names};
    struct text known = {0};
    bool found = !names;

    while (list_next(&list, ",")) {
        found = false;
        for (size_t i = 0; entries[i]; i++)
            found |= channel_matches(list.item, entries[i]);
        if (!found)
            break;
    }
    for (size_t i = 0; !found && entries[i]; i++)
        text_printf(&known, "%s%s", i ? ", " : "", entries[i]);
    if (!found)
        error_set(error, "no kernel trace matches '%s'; those that are registered: %s", list.item,
                  *entries ? text_string(&known) : "none");
    text_free(&known);
    return found;
}

static bool is_known(const struct kernel_folder *folder, const char *path)
{
    ino_t inode = inode_of(path);

    for (size_t i = 0; i < folder->count; i++)
        if (folder->files[i].inode == inode)
            return true;
    return false;
}

/* A trace may go while it is being opened, which is no error here. */
static void add_new_traces(struct kernel_folder *folder)
{
    char **entries = list_folder(folder->path);
    struct error ignored;

    for (char **entry = entries; *entry; entry++) {
        char *below = xasprintf("%s/%s", folder->path, *entry);

        if (is_named(folder->names, *entry) && !is_known(folder, below))
            add_trace(folder, below, KERNEL_EVENTS, &ignored);
        free(below);
    }
    free_names(entries);
}

static bool add_traces(struct kernel_folder *folder, const char *path, const char *names,
                       enum kernel_reach reach, struct error *error)
{
    int fd = open_directory(path);

    if (fd < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    close(fd);

    char **entries = list_folder(path);
    bool added = check_names(names, entries, error);

    for (size_t i = 0; added && entries[i]; i++) {
        char *below = xasprintf("%s/%s", path, entries[i]);

        if (is_named(names, entries[i]) && is_trace_folder(below))
            added = add_trace(folder, below, reach, error);
        free(below);
    }
    free_names(entries);
    if (folder->is_live && reach == KERNEL_EVENTS) {
        folder->path = xstrdup(path);
        folder->names = names;
    }
    return added;
}

static bool check_contents(const struct kernel_folder *folder, const char *path,
                           struct error *error)
{
    if (folder->load.pages || (folder->is_live && !folder->count))
        return true;
    if (folder->newer_version)
        return fail(error, "%s has pages of version %u; this flyrec reads up to version %d", path,
                    folder->newer_version, KERNEL_PAGE_VERSION);
    if (!folder->count)
        return fail(error, "cannot read %s: it is a directory, and no copy of a kernel trace's",
                    path);
    return fail(error, "the files in %s %s", path,
                folder->damaged_pages
                    ? "hold no sound page of flyrec.ko's"
                    : "are empty; copy them with cp -r, since tar and rsync believe their sizes");
}

bool kernel_folder_open(struct kernel_folder *folder, const char *path, const char *names,
                        enum kernel_reach reach, struct error *error)
{
    char running[PATH_MAX];
    struct statfs system;

    if (!path && !find_running(running, error))
        return false;
    path = path ? path : running;
    *folder = (struct kernel_folder){
        .is_live = statfs(path, &system) == 0 && system.f_type == DEBUGFS_MAGIC,
        .batch = xzalloc(BATCH_PAGES * PAGE_BYTES),
    };
    if ((!names && is_trace_folder(path) ? add_trace(folder, path, reach, error)
                                         : add_traces(folder, path, names, reach, error)) &&
        check_contents(folder, path, error))
        return true;
    kernel_folder_close(folder);
    return false;
}

void kernel_folder_sweep(struct kernel_folder *folder)
{
    for (struct kernel_file *file = folder->files; file < folder->files + folder->count; file++) {
        bool had_ended = file->trace && kernel_trace_has_ended(file->trace);

        if (file->fd >= 0)
            read_to_end(folder, file, file->fd);
        /* An open file keeps its trace's memory. The first stays open, to tell of new traces. */
        if (had_ended && file != folder->files) {
            close_quietly(file->fd);
            file->fd = -1;
        }
    }
    if (folder->path && folder->folders_seen != folder->load.label.folders_made) {
        folder->folders_seen = folder->load.label.folders_made;
        add_new_traces(folder);
    }
}

bool kernel_file_set_level(const struct kernel_file *file, int level, struct error *error)
{
    const char *word = level_name(level);
    int fd;

    if (file->fd < 0)
        return fail(error, "%s is a copy, so its level cannot change", file->folder);
    if (file->trace->label.state == KERNEL_TRACE_LEFT)
        return fail(error,
                    "%s was left by a failed init, so its level cannot change; to remove it: echo "
                    "destroy >%s/level",
                    file->trace->label.name, file->folder);
    if (!open_file(file, "level", O_WRONLY, &fd, error))
        return false;

    bool set = write_all(fd, word, strlen(word)) ||
               fail(error, "cannot set the level of %s: %s", file->folder, strerror(errno));

    close(fd);
    return set;
}

void kernel_folder_close(struct kernel_folder *folder)
{
    for (size_t i = 0; i < folder->count; i++) {
        close_quietly(folder->files[i].fd);
        free(folder->files[i].folder);
    }
    free(folder->files);
    free(folder->batch);
    free(folder->path);
    kernel_load_free(&folder->load);
    *folder = (struct kernel_folder){0};
}
