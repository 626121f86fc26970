// SPDX-License-Identifier: MIT
/* Writes jobs.dat, which KernelShark, trace-cmd report and flyrec report open. */
#include <flyrec/tracedat.h>
#include <stdio.h>

int main(void)
{
    const struct flyrec_dat_field fields[] = {{"id", FLYREC_DAT_U32}, {"queue", FLYREC_DAT_STRING}};
    flyrec_dat_writer *writer = flyrec_dat_create("jobs.dat", NULL);
    int job = flyrec_dat_define(writer, "demo", "job", fields, 2);
    int cpu = flyrec_dat_stream(writer, NULL, 0);

    flyrec_dat_name_task(writer, 42, "worker");
    for (uint64_t id = 1; id <= 3; id++) {
        const struct flyrec_dat_value values[] = {{.u = id}, {.s = "copy"}};

        flyrec_dat_append(writer, cpu, id * 100000000, 42, job, values);
    }
    if (flyrec_dat_close(writer) == 0)
        return 0;
    fprintf(stderr, "%s\n", flyrec_dat_error());
    return 1;
}
