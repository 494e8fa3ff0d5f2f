#include "base/containers/trie.h"

enum {
    MOST_LISTED_CHILDREN = 4
};

void trie_reset(struct trie *trie)
{
    trie->nodes.count = 0;
    VEC_EXTEND(&trie->nodes, 1);
    map_clear(&trie->unlisted);
}

static inline uint32_t search(const struct trie *trie, uint32_t parent, uint32_t label,
                              unsigned *listed)
{
    const struct trie_node *nodes = trie->nodes.items;
    *listed = 0;
    for (uint32_t at = nodes[parent].listed_child; at != 0; at = nodes[at].listed_sibling) {
        if (nodes[at].label == label)
            return at;
        ++*listed;
    }
    return *listed < MOST_LISTED_CHILDREN ? 0 : map_get(&trie->unlisted, parent, label);
}

uint32_t trie_find(const struct trie *trie, uint32_t parent, uint32_t label)
{
    unsigned listed;
    return search(trie, parent, label, &listed);
}

uint32_t trie_other_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    unsigned listed;
    uint32_t child = search(trie, parent, label, &listed);
    if (child != 0)
        return child;
    if (trie->nodes.count >= UINT32_MAX)
        out_of_memory();
    child = (uint32_t)trie->nodes.count;
    struct trie_node node = {.parent = parent, .label = label};
    if (listed < MOST_LISTED_CHILDREN) {
        node.listed_sibling = trie->nodes.items[parent].listed_child;
        trie->nodes.items[parent].listed_child = child;
    } else {
        map_put(&trie->unlisted, parent, label, child);
    }
    VEC_PUSH(&trie->nodes, node);
    return child;
}

size_t trie_bytes(const struct trie *trie)
{
    return trie->nodes.capacity * sizeof *trie->nodes.items + map_bytes(&trie->unlisted);
}

void trie_free(struct trie *trie)
{
    VEC_FREE(&trie->nodes);
    map_free(&trie->unlisted);
}
