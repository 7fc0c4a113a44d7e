/* One block of code that runs at any address, with the landmarks first. */
OUTPUT_FORMAT(binary)
ENTRY(landmarks)
SECTIONS {
  .text 0 : { KEEP(*(.landmarks)) *(.text .text.* .rodata .rodata.*) }
  .data : { *(.data .data.* .bss .bss.* .got .got.*) }
  /DISCARD/ : { *(*) }
}
ASSERT(SIZEOF(.data) == 0, "the stub can have no variables")
ASSERT(SIZEOF(.text) <= 8192, "the stub is larger than stub::kCodeSize")
