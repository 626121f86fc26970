// SPDX-License-Identifier: MIT
#include "inproc/tracer/identity.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/session.h"
#include "shared/settings/selection.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct device_choice *choices; /* under the session lock; it grows only at the front */

/* No API gives the firmware's version, but NVIDIA's driver has it in /proc, and AMD's in /sys. */
static const char *find_firmware(const char *pci, char text[static 4 * IDENTITY_TEXT_MAX])
{
    static const char *const places[][3] = {
        {"/proc/driver/nvidia/gpus", "information", "Video BIOS:"},
        {"/sys/bus/pci/devices", "vbios_version", ""}};

    for (size_t i = 0; *pci && i < COUNT_OF(places); i++) {
        snprintf(text, IDENTITY_TEXT_MAX, "%s/%s/%s", places[i][0], pci, places[i][1]);

        int fd = open(text, O_RDONLY | O_CLOEXEC);
        ssize_t length = fd < 0 ? 0 : read(fd, text, 4 * IDENTITY_TEXT_MAX - 1);

        if (fd >= 0)
            close(fd);
        text[length > 0 ? length : 0] = '\0';

        char *value = length > 0 ? strstr(text, places[i][2]) : NULL;

        if (value) {
            value += strlen(places[i][2]);
            value[strcspn(value, "\n")] = '\0';
            return value + strspn(value, " \t");
        }
    }
    return NULL;
}

static void choose(struct device_choice *choice, struct device_event *event,
                   const struct settings *settings)
{
    if (settings->text[SETTING_DEVICE] && !event->ordinal && choice->find_ordinal)
        event->ordinal = choice->find_ordinal(choice);
    choice->is_wanted = selection_has_device(
        settings, &(struct device_identity){.index = (int)event->ordinal - 1,
                                            .name = span_string(event->name),
                                            .platform = span_string(event->platform),
                                            .pci = span_string(event->pci)});
    event->ignored = !choice->is_wanted;
}

void identity_record(struct device_event event, struct device_choice *choice)
{
    char text[4 * IDENTITY_TEXT_MAX];

    event.firmware = string_span(find_firmware(span_string(event.pci), text));
    choose(choice, &event, &session_settings);
    choice->event = define_permanently(&device_schema, &event);
    session_lock();
    if (choice->event) {
        choice->next = choices;
        choices = choice;
    }
    session_unlock();
}

void identities_select(const struct settings *settings)
{
    session_lock();

    struct device_choice *choice = choices;

    session_unlock();
    for (; choice; choice = choice->next)
        choose(choice, choice->event, settings);
}
