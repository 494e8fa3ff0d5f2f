/* What the screen needs from the run behind it. Tests supply their own. */
#ifndef STACKTOP_VIEW_HOST_H
#define STACKTOP_VIEW_HOST_H

#include "pipeline/session.h"

/* Embed it in a larger struct. Each operation is the session_*() function of the same name. */
struct host {
    struct session_status (*status)(struct host *host);
    bool (*ask)(struct host *host, const struct sampler_request *request);
    int (*open_module)(struct host *host, const struct module_record *module);
};

#endif
