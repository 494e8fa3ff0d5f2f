/* A library whose one function is named by -DWORK=NAME, so that two builds have the same layout. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

#define TEXT_OF(name) #name
#define NAME_OF(macro) TEXT_OF(macro)

/* Symbols do not go into a build id, so the name must be in the data for the ids to differ. */
const char plugin_name[16] = NAME_OF(WORK);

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
