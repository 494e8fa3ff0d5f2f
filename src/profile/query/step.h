/* What a query does with one stored frame, wherever in a stack it stands. */
#ifndef STACKTOP_PROFILE_QUERY_STEP_H
#define STACKTOP_PROFILE_QUERY_STEP_H

#include "profile/query/stack_filter.h"

enum hiding {
    NOT_HIDDEN,
    HIDDEN_AS_KERNEL,
    HIDDEN_AS_USER,
    HIDDEN_AS_INLINED,
    LEFT_OUT,
};

struct step {
    uint32_t label;
    uint32_t focuses; /* bit n: the function is that of the nth FILTER_FOCUS */
    uint8_t clears;   /* traits */
    uint8_t sets;
    uint8_t hiding;
    bool is_known : 1;
    bool merges : 1;     /* with the frame before it, if that shows the same function */
    bool is_content : 1; /* a stack of nothing else would be a stack */
    bool is_code : 1;    /* decides whether a stack that ends here passes FILTER_MODULES */
    bool in_modules : 1;
};

/* Works out the step for a frame of a module, under the stack filter's query. */
struct step step_plan(struct stack_filter *stack_filter, struct site site, module_id in_module);

#endif
