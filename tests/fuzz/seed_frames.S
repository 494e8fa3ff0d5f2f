/* A seed for fuzzing: x86-64 frames with the rules that compilers seldom write. */
    .text
realigned:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .cfi_remember_state
    push %rbx
    sub $24, %rsp
    call computed
    .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06 /* CFA = *(rbp - 8) */
    .cfi_escape 0x10, 6, 2, 0x76, 0       /* rbp is at rbp + 0 */
    call *%rax
    .cfi_restore_state
    leave
    ret
    .cfi_endproc

computed:
    .cfi_startproc
    /* As in a PLT: CFA = rsp + 8 + ((rip & 15) >= 11) * 8 */
    .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
    .cfi_register %rbx, %rax
    .cfi_val_offset %r12, -32
    call realigned
    /* rsp + 16 by way of dup, over, rot, swap, drop, bra and skip */
    .cfi_escape 0x0f, 14, 0x77, 16, 0x12, 0x14, 0x17, 0x16, 0x13, 0x28, 0, 0, 0x2f, 0, 0, 0x96
    .cfi_escape 0x16, 16, 3, 0x77, 0, 0x06 /* the return address is the value *rsp */
    call *8(%rax)
    /* rbx = 1 - ((1 == 2) <= 3), and its copy by pick */
    .cfi_escape 0x16, 3, 9, 0x31, 0x31, 0x32, 0x29, 0x33, 0x2c, 0x1c, 0x15, 0
    call *%r11
    .cfi_escape 0x0f, 3, 0x77, 0x78, 0x06 /* the CFA is kept in the red zone */
    call realigned
    ret
    .cfi_endproc

handler:
    .cfi_startproc
    .cfi_signal_frame
    .cfi_def_cfa %rsp, 40
    call computed
    .cfi_undefined %rip
    call computed
    .cfi_endproc

signal_return:
    mov $15, %rax
    syscall
    endbr64
    push %rbp
    mov %rsp, %rbp
    call handler
    pop %rbp
    ret

    .section .note.GNU-stack, "", @progbits
