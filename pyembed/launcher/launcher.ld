/* The last segment holds one placeholder byte. `packager` grows it, and its section, to hold the bundle.
   There is no .bss, which older kernels set up only for the last segment.
   It is linked high, which leaves the interpreter's own addresses free for its symbols. */
ENTRY(_start)

PHDRS {
  code PT_LOAD FILEHDR PHDRS FLAGS(5);
  data PT_LOAD FLAGS(6);
  bundle PT_LOAD FLAGS(4);
  dynamic PT_DYNAMIC FLAGS(6);
  stack 0x6474e551 FLAGS(6);
}

SECTIONS {
  . = 0x40000000 + SIZEOF_HEADERS;
  .dynsym : { *(.dynsym) } :code
  .gnu.hash : { *(.gnu.hash) }
  .hash : { *(.hash) }
  .dynstr : { *(.dynstr) }
  .rela.dyn : { HIDDEN(relocations_start = .); *(.rela .rela.*) }
  .rodata : { *(.rodata .rodata.*) }
  .text : { *(.text .text.*) }
  HIDDEN(relocations_end = ADDR(.rela.dyn) + SIZEOF(.rela.dyn));

  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .dynamic : { *(.dynamic) } :data :dynamic
  .got : { *(.got .got.plt) } :data
  .data : { *(.data .data.* .bss .bss.*) BYTE(0) }

  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .bundle : { KEEP(*(.bundle)) } :bundle

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .note.* .comment) }
}
