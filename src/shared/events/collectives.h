// SPDX-License-Identifier: MIT
/*
 * How NCCL's calls appear in the channel "nvtx": as spans and events with these names, in place of
 * plain ranges. docs/mpi-jobs.md lists their fields.
 */
#pragma once

#define COLLECTIVES_DOMAIN "NCCL" /* of these, and of the library's other ranges */

#define POINT_COLLECTIVE "collective"
#define POINT_SEND "send"
#define POINT_RECEIVE "receive"
#define POINT_COMMUNICATOR "communicator" /* an event: the process's place in one */

/* The `rank` of a communicator all of whose ranks are in one process. */
#define ALL_RANKS (-1)
