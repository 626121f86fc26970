// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* submit COUNT [stall]: the program above copy_engine.ko. With "stall", the last request does. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <flyrec/flyrec.h>

#include "copy_engine.h"

static FLYREC_DEFINE_CHANNEL(app, "app", FLYREC_INFO_LEVEL, 0, 0);

int main(int argc, char **argv)
{
	unsigned int count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
	int stalls = argc > 2 && !strcmp(argv[2], "stall");
	int engine = open("/dev/copy_engine", O_RDWR);
	struct copy_request request = { .bytes = 4096 };

	if (engine < 0) {
		perror("submit: /dev/copy_engine");
		return 1;
	}
	while (request.id++ < count) {
		request.flags = stalls && request.id == count ? COPY_STALL : 0;
		flyrec_log(app, FLYREC_INFO_LEVEL, "asking for id=%u", request.id);
		if (ioctl(engine, COPY_SUBMIT, &request)) {
			fprintf(stderr, "submit: request %u: %s\n", request.id, strerror(errno));
			return 1;
		}
		flyrec_log(app, FLYREC_INFO_LEVEL, "got id=%u", request.id);
	}
	return 0;
}
