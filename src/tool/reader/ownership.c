// SPDX-License-Identifier: MIT
#include "tool/reader/ownership.h"

#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "util/alloc.h"
#include "util/paths.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

// clang-format off
/* Folders of installed sources and libraries. /usr/src and /opt are not, since containers put programs there. */
static const char *const installed_folders[] = {
    "/usr/include", "/usr/lib*", "/usr/share", "/lib", "/lib64", "/usr/local/include", "/usr/local/lib*",
    "/usr/local/cuda*", "/usr/local/src/conda", "/opt/cuda*", "/opt/intel", "/opt/nvidia", "/opt/rocm*", "/nix/store", "/rustc",
    "*/site-packages", "*/dist-packages", "*/lib/python3*", "*/Python-3.*", "*/include/c++", "*/include/CL",
    "*/include/sycl", "*/include/boost", "*/include/viennacl", "*/include/pybind11", "*/include/thrust",
    "*/include/cub", "*/targets/*-linux/include", "*/_deps", "*/third_party", "*/vcpkg_installed", "*/.conan2",
    "*/opt/spack", "*/.cargo/registry", "*/torchinductor_*", "*/.triton", NULL};

/* Runtimes, bindings and interpreters, wherever they lie. */
static const char *const runtime_files[] = {
    "libcuda*.so*", "libcublas*.so*", "libcudnn*.so*", "libcufft*.so*", "libcurand*.so*", "libcusolver*.so*",
    "libcusparse*.so*", "libnccl.so*", "libsycl*.so*", "libur_*.so*", "libpi_*.so*", "libOpenCL.so*",
    "libomptarget*.so*", "libtorch*.so*", "libc10*.so*", "libc.so*", "libstdc++.so*", "libffi.so*", "libpython*.so*",
    "python", "python[0-9]", "python[0-9].[0-9]*", "libflyrec*.so*", "opencl.hpp", "cl2.hpp", "cl.hpp", "cuda_runtime.h",
    "*.stub.c", NULL};

/* For what is linked into the user's program without debug information. */
static const char *const runtime_symbols[] = {
    "cuda[A-Z]*", "__cuda*", "libcudart_static_*", "*__device_stub_*", "_ZL[1-9][0-9]__cuda*", "_ZL[1-9][0-9]cuda[A-Z]*",
    "_Py*", "Py[A-Z_]*", NULL};
static const char *const runtime_namespaces[] = {
    "St*", "2cl*", "4sycl*", "8viennacl*", "5boost*", "6thrust*", "3cub*", "9__gnu_cxx*", "8pybind11*", NULL};

/* Where installers put scripts, other than beside the interpreter. */
static const char *const script_folders[] = {"/usr/local/bin/*", "*/.local/bin/*", NULL};

/* The names that Python gives code which has no file, and flyrec's own module. */
static const char *const typed_code[] = {"<stdin*>", "<console>", "<python-input-*>", "<ipython-input-*>", NULL};
static const char *const packaged_code[] = {"<frozen *>", "<pyopencl *>", "*lib/flyrec/python/*", NULL};
// clang-format on

static bool matches_any(const char *const *patterns, const char *text, int flags)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, flags) == 0)
            return true;
    return false;
}

/* Whether the path is below the lib or include folder of a conda environment. */
static bool is_in_environment(const char *path)
{
    bool found = false;

    for (const char *slash = strchr(path, '/'); slash && !found; slash = strchr(slash + 1, '/')) {
        if (!starts_with(slash, "/lib/") && !starts_with(slash, "/include/"))
            continue;

        char *mark = xasprintf("%.*s/conda-meta", (int)(slash - path), path);

        found = access(mark, F_OK) == 0;
        free(mark);
    }
    return found;
}

/* Compilers name headers by paths such as /usr/bin/../lib/gcc/../../include/c++. */
static bool is_installed(const char *path)
{
    char *plain = *path == '/' && strstr(path, "/../") ? path_resolve(path) : xstrdup(path);
    bool installed = matches_any(installed_folders, plain, FNM_LEADING_DIR) ||
                     matches_any(runtime_files, path_name(plain), 0) || is_in_environment(plain);

    free(plain);
    return installed;
}

/* Returns the rest of the path after the longest leading part that the item names, or NULL. */
static const char *rest_after(const char *item, const char *path)
{
    char *part = xstrdup(path), *pattern = xasprintf("%s%s", *item == '/' ? "" : "*/", item);
    char *resolved = path_resolve(item), *slash = NULL;
    const char *rest = NULL;

    while (ends_with(pattern, "/"))
        pattern[strlen(pattern) - 1] = '\0';
    do {
        if (slash)
            *slash = '\0';
        if (fnmatch(pattern, part, 0) == 0 || fnmatch(item, part, 0) == 0 ||
            strcmp(resolved, part) == 0)
            rest = path + strlen(part);
    } while (!rest && (slash = strrchr(part, '/')));
    free(part);
    free(pattern);
    free(resolved);
    return rest;
}

/* What --own says of a path: 1 for the user's, -1 for not, or 0. The last item that fits decides.
 */
static int said_of(const char *path, const char *own)
{
    int said = 0;

    for (struct list list = {.rest = path ? own : NULL}; list_next(&list, ",");) {
        bool excludes = *list.item == '!';
        const char *rest = rest_after(list.item + excludes, path);
        char *below = rest ? xasprintf(".%s", rest) : NULL;

        /* A project's folder often holds its virtual environment. */
        if (below && (excludes || !is_installed(below)))
            said = excludes ? -1 : 1;
        free(below);
    }
    return said;
}

static bool is_installed_module(const char *module)
{
    /* An application is its user's, even where it is installed. */
    return strstr(path_name(module), ".so") ? is_installed(module)
                                            : matches_any(runtime_files, path_name(module), 0);
}

bool module_may_be_own(const char *module, const char *own)
{
    /* The option may name sources, which only the module's debug information has. */
    return own || !is_installed_module(module);
}

static bool is_runtime_symbol(const char *symbol)
{
    if (matches_any(runtime_symbols, symbol, 0))
        return true;
    /* The outermost namespace follows the marks of a local, a nested and a const name. */
    return starts_with(symbol, "_Z") &&
           matches_any(runtime_namespaces, symbol + 2 + strspn(symbol + 2, "ZNK"), 0);
}

static bool has_no_file(const struct frame *frame)
{
    return !frame->module && frame->file && *frame->file == '<';
}

/* An installer writes a script such as bin/pytest beside the interpreter. It only calls a package.
 */
static bool is_entry_script(const char *file)
{
    const char *name = path_name(file);

    if (strchr(name, '.') || fnmatch("*/bin/*", file, 0) != 0)
        return false;

    char *python = xasprintf("%.*spython3", (int)(name - file), file);
    bool is_entry = matches_any(script_folders, file, 0) || access(python, F_OK) == 0;

    free(python);
    return is_entry;
}

static enum frame_owner ownership_of_python(const char *file)
{
    return matches_any(packaged_code, file, 0)           ? OWNED_BY_OTHERS
           : is_installed(file) || is_entry_script(file) ? OWNED_BY_PACKAGE
                                                         : OWNED_WITH_LINE;
}

enum frame_owner ownership_of(const struct frame *frame, const char *own)
{
    int said = said_of(frame->file, own);

    if (said > 0)
        return OWNED_BY_OPTION;
    if (!frame->module)
        return said || !frame->file ? OWNED_BY_OTHERS : ownership_of_python(frame->file);
    said = said ? said : said_of(frame->module, own);
    if (said < 0 || (!said && is_installed_module(frame->module)) ||
        (frame->file && is_installed(frame->file)) ||
        (frame->symbol && (!frame->file || strstr(frame->symbol, "__device_stub_")) &&
         is_runtime_symbol(frame->symbol)))
        return OWNED_BY_OTHERS;
    if (said)
        return frame->file ? OWNED_BY_OPTION : OWNED_BY_OPTION_WITHOUT_LINE;
    return frame->file ? OWNED_WITH_LINE : OWNED_WITHOUT_LINE;
}

/*
 * Code without a file is the user's if it was typed, or given to exec() or `python -c`. A function
 * that only a package calls is one that the package has generated.
 */
static bool is_generated(const struct frame *const *frames, const enum frame_owner *judged,
                         size_t index, size_t count)
{
    const struct frame *frame = frames[index];

    if (matches_any(typed_code, frame->file, 0) || index + 1 == count ||
        (frame->function && strcmp(frame->function, "<module>") == 0) ||
        judged[index + 1] >= OWNED_WITHOUT_LINE)
        return false;
    for (size_t outer = index + 1; outer < count; outer++)
        if (judged[outer] >= OWNED_WITH_LINE && has_no_file(frames[outer]) &&
            strcmp(frames[outer]->file, frame->file) == 0)
            return false;
    /* With no other line of the user's, as in a thread of `python -c`, this one is the best. */
    for (size_t outer = index + 1; outer < count; outer++)
        if (judged[outer] >= OWNED_WITH_LINE)
            return true;
    return false;
}

/* `name` is a mangled name's last part, and `stub` has the kernel's whole symbol. */
static bool is_overload(const char *symbol, const char *stub, const char *name)
{
    const char *ours = symbol ? strstr(symbol, name) : NULL, *kernels = strstr(stub, name);
    size_t length = ours ? strcspn(ours, ".") : 0;

    return ours && kernels &&
           (length != strcspn(kernels, "( .") || strncmp(ours, kernels, length) != 0);
}

/* For each kernel, nvcc writes a host function of its name and line, which only calls its stub. */
static bool is_kernel_entry(const struct frame *frame, const struct frame *callee)
{
    const char *stub = callee->function ? strstr(callee->function, "__device_stub_") : NULL;

    if (!stub || !frame->function)
        return false;

    /* Without debug information, the name has a return type, namespaces and parameters too. */
    const char *end = frame->function + strcspn(frame->function, "<("), *name = end;

    while (name > frame->function && name[-1] != ' ' && name[-1] != ':')
        name--;

    char *mangled = xasprintf("%d%.*s", (int)(end - name), (int)(end - name), name);
    bool is_entry = (starts_with(stub, "__device_stub__Z") && strstr(stub, mangled) &&
                     !is_overload(frame->symbol, stub, mangled)) ||
                    strstr(callee->function, "__wrapper__device_stub_");

    is_entry = is_entry && memmem(stub, strlen(stub), name, (size_t)(end - name));
    free(mangled);
    return is_entry;
}

void ownership_review_stack(const struct frame *const *frames, enum frame_owner *judged,
                            size_t count)
{
    for (size_t i = count; i-- > 0;)
        if ((judged[i] == OWNED_WITH_LINE && has_no_file(frames[i]) &&
             is_generated(frames, judged, i, count)) ||
            (i > 0 && is_kernel_entry(frames[i], frames[i - 1])))
            judged[i] = OWNED_BY_OTHERS;
}
