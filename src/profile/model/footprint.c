#include "profile/model/footprint.h"

#include "profile/query/analysis.h"
#include "profile/query/stack_filter.h"

/* What goes with each stack, cell and path: in the profile, in a reduction, and in an analysis. */
static const size_t STACK_BYTES =
    sizeof(struct trie_node) + sizeof(cell_id) + 4 * sizeof(stack_id) + sizeof(struct shape);
static const size_t CELL_BYTES = sizeof(struct cell) + 3 * sizeof(cell_id) + sizeof(struct amount);
static const size_t PATH_BYTES =
    sizeof(struct trie_node) + sizeof(struct amount) + sizeof(struct tree_node) + sizeof(node_id);

static uint32_t pass_location(struct trie *paths, uint32_t path, const struct location_table *table,
                              location_id id)
{
    const struct location *location = &table->locations.items[id];
    /* Until it has a name, an address is a function of its own. */
    if (location->frame_count == 0)
        return trie_child(paths, path, ~id);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct stored_frame *frame = &table->frames.items[location->first_frame + i];
        path = trie_child(paths, path, label_of(frame->function, frame->inlined));
    }
    return path;
}

size_t path_counter_update(struct path_counter *counter, const struct detail *detail)
{
    if (counter->path_of_stack.count == 0) {
        trie_reset(&counter->paths);
        VEC_PUSH(&counter->path_of_stack, 0);
    }
    while (counter->path_of_stack.count < detail->stacks.nodes.count) {
        const struct trie_node *stack = &detail->stacks.nodes.items[counter->path_of_stack.count];
        uint32_t path = pass_location(&counter->paths, counter->path_of_stack.items[stack->parent],
                                      &detail->locations, stack->label);
        VEC_PUSH(&counter->path_of_stack, path);
    }
    return counter->paths.nodes.count;
}

void path_counter_free(struct path_counter *counter)
{
    trie_free(&counter->paths);
    VEC_FREE(&counter->path_of_stack);
}

size_t footprint_of_stacks(const struct detail *detail, size_t paths)
{
    return detail->stacks.nodes.count * STACK_BYTES + map_bytes(&detail->stacks.unlisted) +
           detail->cells.cells.count * CELL_BYTES + map_bytes(&detail->cells.others) +
           paths * PATH_BYTES;
}
