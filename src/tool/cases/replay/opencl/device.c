// SPDX-License-Identifier: MIT
/* Chooses the device for a case, and lists the devices for `flyrec doctor`. */
#include "shared/base/list.h"
#include "tool/cases/replay/opencl/checking.h"
#include "tool/cases/replay/opencl/drivers.h"
#include "util/alloc.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_named(const struct opencl_device *candidate, size_t index, const char *wanted)
{
    const char *end = wanted;
    uint64_t number;

    if (take_number(&end, &number) && !*end)
        return number == index;
    return strcasestr(candidate->name, wanted) || strcasestr(candidate->platform, wanted) ||
           (strcasecmp(wanted, "pocl") == 0 &&
            strcmp(candidate->platform, "Portable Computing Language") == 0);
}

static bool same(const char *captured, const char *name)
{
    return captured && strcmp(captured, name) == 0;
}

/* Without --device, takes the captured device, or else one of its platform, or else the first. */
static const struct opencl_device *choose(const struct opencl_session *session,
                                          const struct opencl_device *list, size_t count)
{
    const char *wanted = session->options->device;
    const struct opencl_device *best = NULL;
    int best_score = -1;

    for (size_t i = 0; i < count; i++) {
        int score = same(session->test->platform, list[i].platform) +
                    2 * same(session->test->device, list[i].name);

        if ((!wanted || is_named(&list[i], i, wanted)) && score > best_score) {
            best = &list[i];
            best_score = score;
        }
    }
    return best;
}

static _Noreturn void conclude_without_device(const struct opencl_session *session,
                                              const struct opencl_device *list, size_t count)
{
    struct text names = {0}, problems = {0};

    opencl_explain_drivers(&problems);
    session->verdict->lacks_driver = !count || problems.length;
    if (!count)
        verdict_conclude(session->verdict, RESULT_NO_DEVICE, "there is no OpenCL device: %s",
                         problems.length ? text_string(&problems)
                                         : "install a driver (pocl-opencl-icd runs on the CPU), "
                                           "and check OCL_ICD_VENDORS");
    for (size_t i = 0; i < count; i++)
        text_printf(&names, "%s%zu: %s (%s)", i ? "; " : "", i, list[i].name, list[i].platform);
    verdict_conclude(session->verdict, RESULT_NO_DEVICE,
                     "no device matches --device '%s'; there are: %s%s%s", session->options->device,
                     text_string(&names), problems.length ? "; " : "", text_string(&problems));
}

/* The devices, and a queue for each that has been used, last as long as the replayer. */
static struct {
    struct opencl_device *list;
    size_t count;
    struct opened_device {
        cl_context context;
        cl_command_queue queue;
    } * opened;
} known;

static void open_queue(struct opencl_session *session, struct opened_device *opened)
{
    cl_int status;

    if (!opened->queue) {
        if (session->checks_bounds)
            checking_open_log();
        opened->context = cl.clCreateContext(NULL, 1, &session->device, NULL, NULL, &status);
        session_check(session, status, "create a context", "");
        opened->queue = cl.clCreateCommandQueue(opened->context, session->device,
                                                CL_QUEUE_PROFILING_ENABLE, &status);
        session_check(session, status, "create a queue", "");
    }
    session->context = opened->context;
    session->queue = opened->queue;
}

static uint64_t groups_at_once(cl_device_id device)
{
    const uint64_t most_in_a_unit = 128; /* of a GPU */
    cl_device_type type = 0;
    cl_uint units = 0;

    cl.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    cl.clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    return units * (type & CL_DEVICE_TYPE_CPU ? 1 : most_in_a_unit);
}

void session_open_device(struct opencl_session *session)
{
    if (!known.opened) {
        known.count = opencl_find_devices(&known.list);
        known.opened = xzalloc((known.count + 1) * sizeof *known.opened);
    }

    const struct opencl_device *chosen = choose(session, known.list, known.count);
    char version[OPENCL_NAME_BYTES] = "";

    if (!chosen)
        conclude_without_device(session, known.list, known.count);
    snprintf(session->verdict->device, sizeof session->verdict->device, "%s", chosen->name);
    session->device = chosen->handle;
    session->is_other_platform =
        session->test->platform && !same(session->test->platform, chosen->platform);
    session->is_other_device =
        session->is_other_platform ||
        (session->test->device && !same(session->test->device, chosen->name));
    session->verdict->is_other_device = session->is_other_device;
    session->verdict->groups_at_once = groups_at_once(session->device);
    session->checks_bounds = same(CHECKING_PLATFORM, chosen->platform);
    cl.clGetDeviceInfo(session->device, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    session->version =
        (unsigned)(10 * (version[7] - '0') + version[9] - '0'); /* "OpenCL 1.2 ..." */
    open_queue(session, &known.opened[chosen - known.list]);
}

static void add_pci_address(struct text *out, cl_device_id device)
{
    char extensions[16384] = "";
    cl_device_pci_bus_info_khr bus;

    cl.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions - 1, extensions, NULL);
    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        cl.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, NULL) ==
            CL_SUCCESS)
        text_printf(out, "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus, bus.pci_device,
                    bus.pci_function);
}

void opencl_list_devices(struct text *out)
{
    struct text problems = {0};
    struct opencl_device *devices;
    size_t count = opencl_find_devices(&devices);

    for (size_t i = 0; i < count; i++) {
        text_printf(out, "%zu\t%s\t%s\t", i, devices[i].name, devices[i].platform);
        add_pci_address(out, devices[i].handle);
        text_add_char(out, '\n');
    }
    opencl_explain_drivers(&problems);
    if (problems.length)
        text_printf(out, "%c%s\n", DEVICES_PROBLEM_MARK, text_string(&problems));
    text_free(&problems);
    free(devices);
}
