//! Gives the blocks of a program their offsets, such that rounds which compute the same also use the same addresses.

use std::collections::HashMap;

use super::lives::{Life, lives, parts, touches};
use super::roles::roles;
use crate::lower::options::Options;
use crate::lower::program::{Program, Step};
use crate::memory::{Block, Effort, place_shapes};

/// How many blocks of one role, size and length of life can be in use at once, and still take turns in slots.
const MOST_SLOTS: usize = 4;

/// Slots may waste one part in this many of the arena before narrower ones are tried. That is for C, where each byte counts.
const TOLERABLE_GAPS: usize = 32;

/// Lives are of about the same length if they lie between the same two powers of this.
const ROUGH_LENGTH_BASE: usize = 8;

/// How alike the lives of the blocks in one slot are.
#[derive(Clone, Copy)]
enum Likeness {
    /// Of about the same length. That makes the most rounds equal, and so the C's tables short.
    Rough,
    /// Of the very same length. The first and the last rounds are then placed on their own, which leaves fewer gaps.
    Exact,
}

impl Program {
    /// Sets the lives and the offsets of the blocks, and the size of the arena, from what the steps do.
    pub fn place(&mut self, options: &Options) {
        let lives = lives(&self.steps, self.blocks.len());
        let touches = touches(&self.steps, self.blocks.len());
        let in_arena = self.steps.iter().flat_map(Step::operands).filter(|operand| operand.block().is_some());
        let alignment =
            in_arena.map(|operand| operand.dtype.bytes_for(1)).fold(options.alignment, usize::max);
        let effort = if options.is_tight { Effort::Thorough } else { Effort::Quick };
        let place_slots = |slots: &[Vec<usize>]| {
            let shape = |slot: &Vec<usize>| slot.iter().flat_map(|&block| parts(&touches[block])).collect();
            place_shapes(&Vec::from_iter(slots.iter().map(shape)), alignment, effort)
        };

        let mut slots = self.slots(&lives, Likeness::Rough);
        let mut placement = place_slots(&slots);
        let gaps = placement.bytes.saturating_sub(placement.peak);
        if options.is_for_c() && gaps > placement.bytes / TOLERABLE_GAPS {
            let narrower = self.slots(&lives, Likeness::Exact);
            if narrower.len() > slots.len() {
                let other = place_slots(&narrower);
                if other.bytes < placement.bytes {
                    slots = narrower;
                    placement = other;
                }
            }
        }

        self.arena_bytes = placement.bytes;
        for (slot, offset) in slots.into_iter().zip(placement.offsets) {
            for block in slot {
                let Life { first, last, .. } = lives[block];
                self.blocks[block] = Block { offset, first, last, ..self.blocks[block] };
            }
        }
    }

    /// The bytes of the arena that are in use, with the steps during which they are. No two of them overlap in both.
    pub fn parts(&self) -> Vec<Block> {
        let mut all = Vec::new();
        for (block, touches) in self.blocks.iter().zip(touches(&self.steps, self.blocks.len())) {
            all.extend(
                parts(&touches).into_iter().map(|part| Block { offset: block.offset + part.offset, ..part }),
            );
        }
        all
    }

    /// The blocks that are in use, sorted into slots. Those of a slot are alike, and take turns at one offset.
    fn slots(&self, lives: &[Life], likeness: Likeness) -> Vec<Vec<usize>> {
        let roles = roles(&self.steps, self.blocks.len());
        let mut used: Vec<_> =
            (0..lives.len()).filter(|&block| lives[block].first <= lives[block].last).collect();
        used.sort_by_key(|&block| lives[block].first);

        let mut slots: Vec<Vec<usize>> = Vec::new();
        // For each role, size and length of life, the slots that a further block may join.
        let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
        for block in used {
            let life = lives[block];
            // A ring may have the role and the size of a band. In one slot with it, the band would seem to live as long.
            let steps = life.last - life.first + 1;
            let length = match likeness {
                Likeness::Rough => steps.ilog(ROUGH_LENGTH_BASE) as usize,
                Likeness::Exact => steps,
            };
            let open_slots = alike.entry((roles[block], self.blocks[block].bytes, length)).or_default();
            let is_free =
                |&&slot: &&usize| slots[slot].last().is_some_and(|&last| lives[last].last < life.first);
            if let Some(&slot) = open_slots.iter().find(is_free) {
                slots[slot].push(block);
                continue;
            }
            if open_slots.len() < MOST_SLOTS {
                open_slots.push(slots.len());
            }
            slots.push(vec![block]);
        }
        slots
    }
}
