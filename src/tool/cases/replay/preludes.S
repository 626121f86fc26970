// SPDX-License-Identifier: MIT
/* The text of each prelude.h, as a string. */
    .macro text name, file
    .globl \name
    .hidden \name
\name:
    .incbin "\file"
    .byte 0
    .endm

    .section .rodata
    text common_prelude, tool/cases/replay/prelude.h
    text opencl_prelude, tool/cases/replay/opencl/prelude.h
    text cuda_prelude, tool/cases/replay/cuda/prelude.h

    .section .note.GNU-stack, "", %progbits
