// SPDX-License-Identifier: MIT
#include "tool/analysis/doctor/of_machine.h"

#include "shared/arena/folder.h"
#include "shared/settings/device_points.h"
#include "shared/settings/selection.h"
#include "tool/analysis/doctor/probe.h"
#include "tool/cases/replay/backend.h"
#include "tool/cases/replay/runner.h"
#include "tool/host/environment.h"
#include "util/alloc.h"
#include "util/installation.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#define REINSTALL "install flyrec again, whole: bin/flyrec needs lib/ and include/ beside bin/"

void examine_installation(struct findings *findings)
{
    char library[PATH_MAX], runner[PATH_MAX];
    struct text problem = {0};
    struct error error;

    if (!environment_find_library(library, &error) ||
        !installation_find(RUNNER_NAME, runner, &error)) {
        findings_blame(findings, LAYER_INSTALL, REINSTALL, "%s", error.message);
        return;
    }
    if (!probe_library(library, &problem, &error))
        text_add(&problem, error.message);
    if (problem.length)
        findings_blame(findings, LAYER_INSTALL, REINSTALL, "%s", problem.data);
    findings_note(findings, LAYER_INSTALL, "%s", library);
    findings_note(findings, LAYER_VERSION, "this is flyrec " FLYREC_VERSION);

    char *header = xasprintf("%s/../include/" DEVICE_HEADER, dirname(library));

    if (access(header, R_OK) != 0)
        findings_note(findings, LAYER_INSTALL,
                      "<" DEVICE_HEADER "> is not beside it, so kernels need -I for that");
    free(header);
    text_free(&problem);
}

static void examine_shared_memory(struct findings *findings)
{
    char folder[PATH_MAX];
    struct text size = {0};
    struct arena arena;
    struct error error;

    if (!folder_find(folder, &error) ||
        !arena_create(&arena, folder,
                      &(struct arena_plan){.ring_bytes = RING_DEFAULT_BYTES, .collected = true},
                      &error)) {
        findings_blame(findings, LAYER_BELOW_THE_RUNTIME,
                       "set FLYREC_DIR to a folder of your own on a tmpfs with room; a container "
                       "may need --shm-size",
                       "%s", error.message);
        return;
    }
    text_add_size(&size, arena.bytes);
    findings_note(findings, LAYER_BELOW_THE_RUNTIME, "%s has room for an arena of %s", folder,
                  text_string(&size));
    text_free(&size);
    unlink(arena.path);
    arena_close(&arena);
}

/* A device that may not be opened is just missing from a driver's list. */
static void examine_permissions(struct findings *findings, bool has_devices)
{
    glob_t nodes;

    if (glob("/dev/{nvidiactl,nvidia[0-9]*,nvidia-uvm,kfd,dri/renderD*}", GLOB_BRACE, NULL,
             &nodes) != 0)
        return;
    for (char **node = nodes.gl_pathv; *node; node++) {
        if (access(*node, R_OK | W_OK) == 0)
            continue;
        if (has_devices)
            findings_note(findings, LAYER_BELOW_THE_RUNTIME, "you may not open %s", *node);
        else
            findings_blame(findings, LAYER_BELOW_THE_RUNTIME,
                           "join the group that owns it, mostly render or video",
                           "you may not open %s", *node);
    }
    globfree(&nodes);
}

/* `lines` is the output of probe_devices(), and is split in place. */
static void examine_devices(struct findings *findings, const struct settings *settings, char *lines)
{
    struct text names = {0}, problems = {0};
    bool is_bound = false;

    for (char *line; (line = strsep(&lines, "\n")) && *line;) {
        if (*line == DEVICES_PROBLEM_MARK) {
            text_printf(&problems, "; %s", line + 1);
            continue;
        }

        struct device_identity device = {.index = (int)strtol(strsep(&line, "\t"), NULL, 10)};

        device.name = strsep(&line, "\t");
        device.platform = strsep(&line, "\t");
        if (!(device.pci = line))
            continue;
        is_bound |= selection_has_device(settings, &device);
        text_printf(&names, "%s%d: %s (%s)%s%s", names.length ? ", " : "", device.index,
                    device.name, device.platform, *device.pci ? " at " : "", device.pci);
    }
    examine_permissions(findings, names.length);
    /* A driver for hardware that the machine lacks is common, and no fault while another works. */
    if (problems.length)
        findings_note(findings, LAYER_BELOW_THE_RUNTIME, "%s",
                      text_string(&problems) + strlen("; "));
    if (!names.length)
        findings_blame(findings, LAYER_BELOW_THE_RUNTIME,
                       problems.length
                           ? "repair or configure that driver, or install another (pocl-opencl-icd "
                             "runs on the CPU)"
                           : "install a driver (pocl-opencl-icd runs on the CPU), and check "
                             "OCL_ICD_VENDORS, /etc/OpenCL/vendors and nvidia-smi",
                       "there is no OpenCL or CUDA device%s", text_string(&problems));
    else if (!is_bound)
        findings_blame(
            findings, LAYER_DEVICE_BINDING,
            "give --device the number, a part of the name or the PCI address of one of those",
            "--device '%s' is none of: %s%s", settings->text[SETTING_DEVICE], text_string(&names),
            text_string(&problems));
    else
        findings_note(findings, LAYER_DEVICE_BINDING, "this machine has %s", text_string(&names));
    text_free(&names);
    text_free(&problems);
}

void examine_machine(struct findings *findings, const struct settings *settings)
{
    struct text lines = {0};
    struct error error;

    examine_shared_memory(findings);
    if (probe_devices(&lines, &error))
        examine_devices(findings, settings, (char *)text_string(&lines));
    else
        findings_blame(findings, LAYER_BELOW_THE_RUNTIME,
                       "try each driver by itself, with OCL_ICD_VENDORS and clinfo, and read dmesg",
                       "the listing of devices %s", error.message);
    text_free(&lines);
}
