/*
 * Paths of integer labels with shared prefixes. Node 0 is the empty path, and a parent's id is
 * always lower than its child's, so whole-tree passes are plain loops. Most nodes have very few
 * children, which a short list finds without the cache miss of a hash table.
 */
#ifndef STACKTOP_BASE_CONTAINERS_TRIE_H
#define STACKTOP_BASE_CONTAINERS_TRIE_H

#include "base/containers/map.h"
#include "base/containers/vec.h"

struct trie_node {
    uint32_t parent;
    uint32_t label;
    uint32_t listed_child; /* the first few children are listed; the rest are in the map */
    uint32_t listed_sibling;
};

/* Starts zeroed, and needs trie_reset() before its first use. */
struct trie {
    VEC(struct trie_node) nodes;
    struct map unlisted;
};

/* Leaves only node 0, and keeps the memory. */
void trie_reset(struct trie *trie);

/* The child of `parent` with this label, or 0. */
uint32_t trie_find(const struct trie *trie, uint32_t parent, uint32_t label);

/* For trie_child(): all but its commonest cases. */
uint32_t trie_other_child(struct trie *trie, uint32_t parent, uint32_t label);

/* The child of `parent` with this label, added if it is new. */
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    struct trie_node *nodes = trie->nodes.items;
    uint32_t first = nodes[parent].listed_child;
    if (first != 0 && nodes[first].label == label)
        return first;
    if (first != 0 || trie->nodes.count >= MIN(trie->nodes.capacity, UINT32_MAX))
        return trie_other_child(trie, parent, label);
    nodes[trie->nodes.count] = (struct trie_node){.parent = parent, .label = label};
    return nodes[parent].listed_child = (uint32_t)trie->nodes.count++;
}

/* Passes over large tries wait for memory, unless they fetch the parent this many nodes early. */
enum {
    TRIE_LOOKAHEAD = 48
};

/* The parent of the node that a rising pass reaches soon after `node`; 0 near the end. */
static inline uint32_t trie_parent_ahead(const struct trie *trie, size_t node)
{
    node += TRIE_LOOKAHEAD;
    return node < trie->nodes.count ? trie->nodes.items[node].parent : 0;
}

/* As trie_parent_ahead(), for a falling pass. */
static inline uint32_t trie_parent_behind(const struct trie *trie, size_t node)
{
    return node > TRIE_LOOKAHEAD ? trie->nodes.items[node - TRIE_LOOKAHEAD].parent : 0;
}

/* The memory that the trie holds. */
size_t trie_bytes(const struct trie *trie);

/* Releases the memory. */
void trie_free(struct trie *trie);

#endif
