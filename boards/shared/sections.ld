/* For any chip that runs from flash. The Makefile defines the four memory symbols. */
MEMORY
{
    flash (rx) : ORIGIN = FLASH_ORIGIN, LENGTH = FLASH_BYTES
    ram (rw) : ORIGIN = RAM_ORIGIN, LENGTH = RAM_BYTES
}

ENTRY(reset)

SECTIONS
{
    .text : {
        KEEP(*(.boot))
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(4);
    } > flash

    .data : {
        data_start = .;
        *(.data .data.* .sdata .sdata.*)
        . = ALIGN(4);
        data_end = .;
    } > ram AT > flash
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : {
        *(.bss .bss.* .sbss .sbss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > ram AT > ram

    stack_top = ORIGIN(ram) + LENGTH(ram);

    /DISCARD/ : { *(.ARM.exidx* .eh_frame .note.*) }
}
