#include "cli/command.h"

int main(void)
{
    return STATUS_USAGE;
}
