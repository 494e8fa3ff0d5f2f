/* What changed in the calls around one function. */
#ifndef STACKTOP_VIEW_VIEWS_EDGE_CHANGES_H
#define STACKTOP_VIEW_VIEWS_EDGE_CHANGES_H

#include "base/containers/vec.h"
#include "profile/query/compare.h"

/* Only a change that one call path makes alone has a known significance. */
struct edge_change {
    function_id function; /* the other one */
    uint32_t flags;
    struct change change;
};

typedef VEC(struct edge_change) edge_change_vec;

/* Starts zeroed, and can be filled again and again. */
struct edge_changes {
    struct cost_change cost; /* of the function itself */
    edge_change_vec callers; /* the largest change first */
    edge_change_vec callees;
};

/* Sums the calls to and from `function` in a tree that is not inverted, each once per stack. */
void edge_changes_find(struct edge_changes *out, struct compared_tree tree, function_id function);

/* Releases the lists and leaves them empty. */
void edge_changes_free(struct edge_changes *changes);

#endif
