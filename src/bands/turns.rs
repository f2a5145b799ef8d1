//! The order in which layers run, in which a layer may have several turns.
//!
//! A turn reads the latest turn of each of its operands. So a large tensor need not be kept for a late reader:
//!
//! ```text
//! x  a  stats(a)  norm(a)  y          `a` is whole while its statistics are gathered
//! x  a  stats(a)  a  norm(a)  y       the first `a` dies band by band, and the second is computed anew from `x`
//! ```
//!
//! Boundary `k` lies before turn `k`.

use std::ops::Range;

use super::{Access, Layer, Layers, Task};
use crate::memory::usage;
use crate::tensor::Dim;

/// One computation of a layer's whole tensor.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub layer: usize,
    /// Whether it is not at the layer's own place in the graph.
    pub is_repeat: bool,
    /// The turn behind each of the layer's operands.
    pub sources: Vec<usize>,
    /// The turns that read it, in order, once for each read.
    pub readers: Vec<usize>,
    /// The last of them; itself if there is none; past the end if it is an output.
    pub last_read: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Turns<'a> {
    pub layers: &'a Layers<'a>,
    pub list: Vec<Turn>,
    /// For each boundary, the bytes that live across it.
    pub crossing: Vec<usize>,
}

impl<'a> Turns<'a> {
    /// Each layer once, in the graph's order.
    pub fn new(layers: &'a Layers<'a>) -> Self {
        Self::of(layers, (0..layers.list.len()).map(|layer| (layer, false)))
    }

    /// `order` has each turn's layer, and whether it is a repeat.
    pub fn of(layers: &'a Layers<'a>, order: impl Iterator<Item = (usize, bool)>) -> Self {
        let mut list: Vec<Turn> = Vec::new();
        // For each layer, its latest turn so far.
        let mut latest = vec![0; layers.list.len()];
        for (index, (layer, is_repeat)) in order.enumerate() {
            let sources: Vec<_> =
                layers.list[layer].operands.iter().map(|operand| latest[operand.layer]).collect();
            for &source in &sources {
                list[source].readers.push(index);
                list[source].last_read = index;
            }
            list.push(Turn { layer, is_repeat, sources, readers: Vec::new(), last_read: index });
            latest[layer] = index;
        }
        let count = list.len();
        for turn in &mut list {
            let layer = &layers.list[turn.layer];
            let is_idle_input = layer.task == Task::Input && turn.readers.is_empty();
            if is_idle_input || (layer.is_output(layers.graph()) && !turn.is_repeat) {
                turn.last_read = count;
            }
        }
        // A tensor crosses the boundaries from the one after its turn to the one before its last read.
        let lives = list.iter().enumerate().map(|(index, turn)| {
            let boundaries = index + 1..turn.last_read + 1;
            (boundaries, layers.list[turn.layer].counted_bytes)
        });
        Self { layers, crossing: usage(lives, count + 1), list }
    }

    /// These turns with a repeat of each of `lineage` before turn `place`, less those that nothing reads any more.
    /// Also gives the new number of each old boundary.
    pub fn repeating(&self, lineage: &[usize], place: usize) -> (Self, Vec<usize>) {
        // Each entry has its old turn, or none if it is new, then its layer and whether it is a repeat.
        let own = |turn: usize| (Some(turn), self.list[turn].layer, self.list[turn].is_repeat);
        let repeats = lineage.iter().map(|&turn| (None, self.list[turn].layer, true));
        let order: Vec<_> = (0..place).map(own).chain(repeats).chain((place..self.len()).map(own)).collect();
        let longer = Self::of(self.layers, order.iter().map(|&(_, layer, is_repeat)| (layer, is_repeat)));

        // A turn whose readers now all read its repeat is dropped, and so is what only it needed.
        let mut is_needed = vec![false; order.len()];
        for (index, turn) in longer.list.iter().enumerate().rev() {
            let old = order[index].0;
            let had_no_readers = old.is_some_and(|old| self.list[old].readers.is_empty());
            let is_input = index < self.first();
            let is_output = turn.last_read == order.len();
            is_needed[index] |= had_no_readers || is_input || is_output;
            if is_needed[index] {
                for &source in &turn.sources {
                    is_needed[source] = true;
                }
            }
        }
        let mut kept = Vec::new();
        // The boundary before `place` stays before the repeats.
        let mut boundaries = vec![0];
        for (&(old, layer, is_repeat), is_needed) in order.iter().zip(is_needed) {
            if is_needed {
                kept.push((layer, is_repeat));
            }
            if old.is_some() {
                boundaries.push(kept.len());
            }
        }
        (Self::of(self.layers, kept.into_iter()), boundaries)
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// The first turn that is no input.
    pub fn first(&self) -> usize {
        self.layers.input_count()
    }

    pub fn layer(&self, turn: usize) -> &'a Layer {
        &self.layers.list[self.list[turn].layer]
    }

    pub fn access(&self, turn: usize, direction: usize) -> Option<&'a Access> {
        self.layer(turn).access[direction].as_ref().ok()
    }

    /// Whether the tensor of `turn` is still needed at `boundary`.
    pub fn outlives(&self, turn: usize, boundary: usize) -> bool {
        self.list[turn].last_read >= boundary
    }

    pub fn multiply_adds(&self, turns: Range<usize>) -> u64 {
        turns.fold(0, |total, turn| total.saturating_add(self.layer(turn).multiply_adds))
    }

    /// The bytes of one row of a turn's tensor along `axis`.
    pub fn row_bytes(&self, turn: usize, axis: usize) -> usize {
        self.layer(turn).bytes.div_ceil(self.rows(turn, axis).max(1))
    }

    pub fn rows(&self, turn: usize, axis: usize) -> usize {
        self.dim(turn, axis).map_or(1, Dim::rows)
    }

    pub(super) fn dim(&self, turn: usize, axis: usize) -> Option<&'a Dim> {
        self.layers.graph()[self.layer(turn).tensor].fact().shape()?.get(axis)
    }

    /// Whether `reader` can take the tensor of `source` in the bands that it comes in, as it must within a region.
    pub fn flows(&self, source: usize, reader: usize, direction: usize) -> bool {
        match self.access(source, direction) {
            Some(given) if given.gives_bands() => self.reads_along(source, reader, direction, given.axis),
            _ => false,
        }
    }

    /// Whether `reader` reads the tensor of `source` only in bands along its `axis`.
    pub fn reads_along(&self, source: usize, reader: usize, direction: usize, axis: usize) -> bool {
        let Some(access) = self.access(reader, direction) else { return false };
        for (operand, &own_source) in self.layer(reader).operands.iter().zip(&self.list[reader].sources) {
            let first_read = operand.port.and_then(|port| access.reads_of(port).next());
            if own_source == source && first_read.is_none_or(|read| read.axis != axis) {
                return false;
            }
        }
        true
    }

    /// Whether a region that reaches from `start` up to `turn` can take that in too.
    pub fn extends_region(&self, start: usize, turn: usize, direction: usize) -> bool {
        let mut inside = self.list[turn].sources.iter().filter(|&&source| source >= start);
        self.access(turn, direction).is_some() && inside.all(|&source| self.flows(source, turn, direction))
    }

    /// Whether `turn` can be cut into bands in one direction and into strips in another.
    pub fn crosses(&self, turn: usize, band_direction: usize, strip_direction: usize) -> bool {
        let Some(bands) = self.access(turn, band_direction) else { return false };
        let Some(strips) = self.access(turn, strip_direction) else { return false };
        // An axis with an open batch folded into it can only be cut alone. The result of a reduction is not cut.
        let is_fixed = |axis: usize| self.dim(turn, axis).is_some_and(|dim| dim.fixed().is_some());
        bands.crosses(strips) && (!bands.gives_bands() || (is_fixed(bands.axis) && is_fixed(strips.axis)))
    }

    /// Whether regions in the first direction tend to end at `boundary`, as something there is needed whole.
    pub fn is_barrier(&self, boundary: usize) -> bool {
        if boundary <= self.first() || boundary >= self.len() {
            return true;
        }
        let gives_bands = |turn: usize| self.access(turn, 0).is_some_and(Access::gives_bands);
        let is_joined = |&source: &usize| gives_bands(source) && !self.flows(source, boundary, 0);
        !gives_bands(boundary - 1)
            || self.access(boundary, 0).is_none()
            || self.list[boundary].sources.iter().any(is_joined)
    }

    /// The turns of the group that starts at `turn`, if it can stay in the graph as it is.
    pub fn whole_group(&self, turn: usize) -> Option<Range<usize>> {
        let siblings = self.layer(turn).siblings.clone();
        if turn < self.first() {
            return None;
        }
        let own = turn..turn + siblings.len();
        for (turn, layer) in self.list.get(own.clone())?.iter().zip(siblings) {
            // A node that stays reads the tensors that it always did, and a repeat is a new one.
            let reads_a_repeat = turn.sources.iter().any(|&source| self.list[source].is_repeat);
            // A normalisation that stays as it is keeps its statistics to itself.
            let shares_statistics =
                self.layers.list[layer].task == Task::Statistics && turn.last_read >= own.end;
            if turn.layer != layer || turn.is_repeat || reads_a_repeat || shares_statistics {
                return None;
            }
        }
        Some(own)
    }
}
