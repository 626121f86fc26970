// SPDX-License-Identifier: MIT
/* Call sites, recorded once each as a module, its build id and an address in it. */
#pragma once

#include <stdint.h>

/* The run-wide number of the site that a call returns to; 0 without memory. */
uint32_t site_of(const void *return_address);
