/* The emulator loads each section where it runs. Literals must lie below the code that reads them. */
ENTRY(reset)

SECTIONS
{
    .text 0x40380000 : { *(.literal .literal.*) *(.text .text.* .rodata .rodata.*) }
    . = 0x3FC90000;
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
    stack_top = 0x3FCB0000;
}
