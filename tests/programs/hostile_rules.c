/* Spins in functions whose call frame information would exhaust a trusting unwinder. */
#include "spin.h"

/* DW_CFA_undefined of register 100,000,000 */
OWN_FRAME static void huge_register(void)
{
    __asm__ volatile(".cfi_escape 0x07, 0x80, 0xc2, 0xd7, 0x2f");
    SPIN(50);
}

/* DW_CFA_def_cfa_expression of a DW_OP_skip to itself */
OWN_FRAME static void endless_expression(void)
{
    __asm__ volatile(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
    SPIN(20);
}

int main(void)
{
    huge_register();
    endless_expression();
    return 0;
}
