//! What Microsoft's `libcmt.lib` gives a Rust program: entry points, thread-local storage and the
//! stack probe. There are no static constructors, and C's `argv` is empty.

#![no_std]

core::arch::global_asm!(
    r#"
    .section .text$main,"xr",one_only,mainCRTStartup
    .globl mainCRTStartup
mainCRTStartup:
    .seh_proc mainCRTStartup
    sub rsp, 40
    .seh_stackalloc 40
    .seh_endprologue
    xor ecx, ecx
    xor edx, edx
    call main
    mov ecx, eax
    call exit
    int3
    .seh_endproc

    .text
    .globl _DllMainCRTStartup, __chkstk, ___chkstk_ms, _tls_used, _tls_index, _fltused
    .globl "??_7type_info@@6B@"
    .weak main
_DllMainCRTStartup:
    mov eax, 1
    ret
__chkstk:
___chkstk_ms:
    push rax
    push rcx
    mov rcx, rsp
2:  sub rcx, 4096
    test [rcx], rcx
    sub rax, 4096
    ja 2b
    pop rcx
    pop rax
    ret

    .section .tls,"dw"
tls_start: .quad 0
    .section .tls$ZZZ,"dw"
tls_end: .quad 0
    .section .CRT$XLA,"dr"
    .p2align 3
tls_callbacks: .quad 0
    .section .CRT$XLZ,"dr"
    .p2align 3
    .quad 0
    .section .rdata,"dr"
    .p2align 3
_tls_used: .quad tls_start, tls_end, _tls_index, tls_callbacks + 8, 0
"??_7type_info@@6B@": .quad 0
    .data
_tls_index: .long 0
_fltused: .long 0
"#
);
