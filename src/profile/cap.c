#include "profile/model.h"

void cap_enforce(struct profile *profile)
{
    (void)profile;
}
