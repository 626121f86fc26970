// SPDX-License-Identifier: MIT
/*
 * With cl_ext_buffer_device_address, a program gives a kernel the address of a buffer in place of
 * its handle. It has to ask for that address first, and flyrec keeps the answer.
 */
#pragma once

#include "inproc/tracer/ranges.h"

/* Finds the buffer that holds the address, if the program still has a reference to it. */
bool device_addresses_find(const void *address, struct range *found);
