// SPDX-License-Identifier: MIT
/* The text of prelude.h, as a string. */
    .section .rodata
    .globl reproducer_prelude
    .hidden reproducer_prelude
reproducer_prelude:
    .incbin PRELUDE
    .byte 0

    .section .note.GNU-stack, "", %progbits
