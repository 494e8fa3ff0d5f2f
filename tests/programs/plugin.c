/* A library whose one function is named by -DWORK=NAME, so that two builds have the same layout. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

void plugin_run(int milliseconds);

OWN_FRAME static void WORK(int milliseconds)
{
    SPIN(milliseconds);
}

void plugin_run(int milliseconds)
{
    WORK(milliseconds);
    NO_TAIL_CALL();
}
