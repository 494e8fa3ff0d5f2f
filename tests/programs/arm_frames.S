/* aarch64 frames of each kind. It is never run: the tests make up its registers and its stack. */
    .text
    .macro function name
    .globl \name
    .type \name, %function
\name:
    .endm

function _start
    .cfi_startproc
    .cfi_undefined x30
    bl signs_its_return
after_signs:
    nop
    .cfi_endproc
    .size _start, . - _start

/* 32 bytes, with the frame record at the bottom and a signed return address. */
function signs_its_return
    .cfi_startproc
    hint #25 /* paciasp */
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    bl has_no_rules
after_no_rules:
    nop
    .cfi_endproc
    .size signs_its_return, . - signs_its_return

/* 48 bytes, of which only the frame pointer tells. */
function has_no_rules
    stp x29, x30, [sp, #-48]!
    mov x29, sp
    bl leaf
after_leaf:
    nop
    .size has_no_rules, . - has_no_rules

function leaf
    .cfi_startproc
    nop
in_leaf:
    ret
    .cfi_endproc
    .size leaf, . - leaf

/* What the vdso has, where a signal's handler returns to. */
    nop
function signal_return
    mov x8, #139
    svc #0
    .size signal_return, . - signal_return
