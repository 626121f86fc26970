// SPDX-License-Identifier: MIT
/* dlsym(handle, name): jumps to hook_choose(handle, name), leaving the return address as it was. */

	.text
	.globl	dlsym
	.type	dlsym, %function
dlsym:
	.cfi_startproc
#if defined(__x86_64__)
	endbr64
	push	%rdi
	.cfi_adjust_cfa_offset 8
	push	%rsi
	.cfi_adjust_cfa_offset 8
	push	%rax		/* aligns the stack */
	.cfi_adjust_cfa_offset 8
	call	hook_choose
	pop	%rcx
	.cfi_adjust_cfa_offset -8
	pop	%rsi
	.cfi_adjust_cfa_offset -8
	pop	%rdi
	.cfi_adjust_cfa_offset -8
	jmp	*%rax
#elif defined(__aarch64__)
	hint	34		/* bti c */
	stp	x29, x30, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x30, 8
	stp	x0, x1, [sp, #16]
	bl	hook_choose
	mov	x16, x0
	ldp	x0, x1, [sp, #16]
	ldp	x29, x30, [sp], #32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x29
	.cfi_restore x30
	br	x16
#else
#error "flyrec's dlsym hook is written for x86-64 and arm64"
#endif
	.cfi_endproc
	.size	dlsym, . - dlsym

	.section .note.GNU-stack, "", %progbits
