/* Walks groups of trees without branches, and tallies the votes of the leaves that each row reaches.
 * The operands are tallies, keys, groups, nodes and weights.
 *
 * A node is a cut of 32 bits, a slot and the first of two children; these have 16 bits each, or 32 if `is_wide`.
 * A leaf is its own child, and its slot has the key 0. In place of a cut it has its weight, if that is one
 * float to add, or else the place of its weights. A group starts with its roots. */
#include "trees.h"

enum tally { FLOAT_SUM, DOUBLE_SUM, LEAST, MOST };

struct tree_walk {
    uint32_t rows, keys, targets, groups;
    uint8_t is_first, is_wide, is_double, tally;
};

enum { GROUP_START, GROUP_DEPTH, GROUP_FIRST_TARGET, GROUP_TARGETS, GROUP_WORDS };

INLINED uint32_t word_at(const uint16_t *halves) { return halves[0] | (uint32_t)halves[1] << 16; }

INLINED void find_leaves(const uint16_t *nodes, const uint32_t *keys, uint32_t depth, int is_wide, uint32_t *leaves) {
    const size_t size = is_wide ? 6 : 4;
    size_t places[GROUP];
    UNROLLED for (int tree = 0; tree < GROUP; tree++) places[tree] = tree;
    for (; depth > 0; depth--) {
        UNROLLED for (int tree = 0; tree < GROUP; tree++) {
            const uint16_t *node = nodes + size * places[tree];
            const size_t slot = is_wide ? word_at(node + 2) : node[2], child = is_wide ? word_at(node + 4) : node[3];
            places[tree] = child + (keys[slot] > word_at(node));
        }
    }
    UNROLLED for (int tree = 0; tree < GROUP; tree++) leaves[tree] = word_at(nodes + size * places[tree]);
}

SEPARATE void narrow_leaves(const uint16_t *nodes, const uint32_t *keys, uint32_t depth, uint32_t *leaves) {
    find_leaves(nodes, keys, depth, 0, leaves);
}

SEPARATE void wide_leaves(const uint16_t *nodes, const uint32_t *keys, uint32_t depth, uint32_t *leaves) {
    find_leaves(nodes, keys, depth, 1, leaves);
}

static inline void add_floats(float *tallies, size_t count, const uint32_t *leaves, const float *weights) {
    for (size_t target = 0; target < count; target++) {
        float sum = tallies[target], weight;
        UNROLLED for (int tree = 0; tree < GROUP; tree++) {
            memcpy(&weight, count == 1 ? (const void *)&leaves[tree] : &weights[leaves[tree] + target], sizeof weight);
            sum += weight;
        }
        tallies[target] = sum;
    }
}

static inline double with_vote(enum tally kind, double tally, double vote) {
    if (!is_vote(tally) || !is_vote(vote)) return tally + vote;
    return kind == LEAST ? (vote < tally ? vote : tally) : kind == MOST ? (vote > tally ? vote : tally) : tally + vote;
}

static int tree_walk(const struct tree_walk *layer, const struct region *memory, const address *operands) {
    void *tallies = at(memory, operands[0]);
    const uint32_t *keys = at(memory, operands[1]), *group = at(memory, operands[2]);
    const uint16_t *nodes = at(memory, operands[3]);
    const void *weights = at(memory, operands[4]);
    const struct tree_walk shape = *layer;
    for (size_t place = 0; shape.is_first && place < (size_t)shape.rows * shape.targets; place++) {
        set_real(tallies, place, shape.is_double, NO_VOTE);
    }
    for (uint32_t left = shape.groups; left > 0; left--, group += GROUP_WORDS) {
        for (size_t row = 0; row < shape.rows; row++) {
            const size_t first = row * shape.targets + group[GROUP_FIRST_TARGET];
            uint32_t leaves[GROUP];
            (shape.is_wide ? wide_leaves : narrow_leaves)(nodes + group[GROUP_START], keys + row * shape.keys,
                                                          group[GROUP_DEPTH], leaves);
            if (shape.tally == FLOAT_SUM) {
                add_floats((float *)tallies + first, group[GROUP_TARGETS], leaves, weights);
                continue;
            }
            for (size_t target = 0; target < group[GROUP_TARGETS]; target++) {
                double tally = real_at(tallies, first + target, shape.is_double);
                for (int tree = 0; tree < GROUP; tree++) {
                    tally = with_vote(shape.tally, tally, real_at(weights, leaves[tree] + target, shape.is_double));
                }
                set_real(tallies, first + target, shape.is_double, tally);
            }
        }
    }
    return 0;
}
