// SPDX-License-Identifier: MIT
#include "tool/cases/replay/opencl/drivers.h"

#include "shared/api/api.h"
#include "shared/base/affix.h"
#include "tool/cases/replay/opencl/library.h"
#include "util/alloc.h"
#include "util/io.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef void *find_function_fn(const char *name);
typedef cl_int list_platforms_fn(cl_uint room, cl_platform_id *platforms, cl_uint *count);

/* Starts a clause, and returns `out`. */
static struct text *clause(struct text *out)
{
    text_add(out, out->length ? "; " : "");
    return out;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static void explain_platform(struct text *out, const char *library, cl_platform_id platform)
{
    char name[OPENCL_NAME_BYTES] = "";
    cl_uint count = 0;
    cl_int status = cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);

    if (status == CL_SUCCESS && count)
        return;
    cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    text_printf(clause(out), "the driver %s loads, but its platform %s offers no device", library,
                name);
    if (status != CL_SUCCESS && status != CL_DEVICE_NOT_FOUND)
        text_printf(out, " (%s)", status_name(&opencl_api, status));
    else if (strcmp(name, "rusticl") == 0)
        text_add(out, " (RUSTICL_ENABLE names those that it may use, such as llvmpipe)");
}

/* Takes the steps that cl_khr_icd prescribes for a loader. */
static void explain_library(struct text *out, const char *library)
{
    void *driver = dlopen(library, RTLD_LAZY);

    if (!driver) {
        text_printf(clause(out), "the driver %s does not load: %s", library, dlerror());
        return;
    }

    find_function_fn *find = (find_function_fn *)dlsym(driver, "clGetExtensionFunctionAddress");
    list_platforms_fn *list = find ? (list_platforms_fn *)find("clIcdGetPlatformIDsKHR") : NULL;
    cl_platform_id platforms[OPENCL_MAX_PLATFORMS];
    cl_uint count = 0;

    if (!list) {
        text_printf(clause(out), "%s is not an OpenCL driver: it lacks clIcdGetPlatformIDsKHR",
                    library);
        return;
    }

    cl_int status = list(COUNT_OF(platforms), platforms, &count);

    if (status != CL_SUCCESS || !count) {
        text_printf(clause(out), "the driver %s loads, but offers no platform (status %d)", library,
                    status);
        return;
    }
    for (size_t i = 0; i < min_u64(count, COUNT_OF(platforms)); i++)
        explain_platform(out, library, platforms[i]);
}

/* The first line of such a file is the name of a library. */
static void explain_icd_file(struct text *out, const char *path)
{
    struct text contents = {0};
    bool is_read = read_file(path, PATH_MAX, &contents);
    int problem = errno;
    char *library = xstrdup(text_string(&contents));

    library[strcspn(library, "\n")] = '\0';
    if (!is_read)
        text_printf(clause(out), "cannot read %s: %s", path, strerror(problem));
    else if (!*library)
        text_printf(clause(out), "%s names no driver", path);
    else
        explain_library(out, library);
    free(library);
    text_free(&contents);
}

static void explain_folder(struct text *out, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);

        if (ends_with(path, ".icd"))
            explain_icd_file(out, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

/* To ocl-icd, OCL_ICD_VENDORS is a folder, an .icd file, or a library; see libOpenCL(7). */
static void explain_vendors(struct text *out)
{
    const char *chosen = variable("OCL_ICD_VENDORS"), *folder = variable("OPENCL_VENDOR_PATH");
    struct stat status;

    folder = folder ? folder : "/etc/OpenCL/vendors";
    if (!chosen || (stat(chosen, &status) == 0 && S_ISDIR(status.st_mode))) {
        explain_folder(out, chosen ? chosen : folder);
    } else if (ends_with(chosen, ".icd")) {
        char *in_folder = xasprintf("%s/%s", folder, chosen);

        explain_icd_file(out,
                         !strchr(chosen, '/') && access(in_folder, F_OK) == 0 ? in_folder : chosen);
        free(in_folder);
    } else {
        explain_library(out, chosen);
    }
}

void opencl_explain_drivers(struct text *out)
{
    if (opencl_loader_problem) {
        text_printf(clause(out), "the OpenCL loader cannot be used: %s", opencl_loader_problem);
        return;
    }
    if (opencl_is_preloaded)
        return;
    explain_vendors(out);

    /* Khronos's loader takes further libraries from this list. */
    char *list = xstrdup(variable("OCL_ICD_FILENAMES") ? variable("OCL_ICD_FILENAMES") : "");

    for (char *rest = list, *library; (library = strsep(&rest, ":"));)
        if (*library)
            explain_library(out, library);
    free(list);
}
