/* A library that asks for branch protection. Only one of its two functions has a landing pad. */
    .globl padded, unpadded
    .type padded, %function
    .type unpadded, %function
padded:
    bti c
unpadded:
    mov w0, 7
    ret

    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, 1, 0
    .section .note.GNU-stack, "", %progbits
