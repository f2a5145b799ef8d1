//! What is cheap to know about a region without scheduling it.

use std::collections::HashSet;

use crate::bands::Layers;

/// Most groups in one region, which keeps a search linear in the graph.
/// Longer ones gain little: bands pass from one region to the next without a join.
const LONGEST_REGION: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outline {
    pub groups: usize,
    /// The rows of its first layer, and the most of any.
    pub first_rows: usize,
    pub rows: usize,
    /// The bytes of its largest tensor.
    pub largest: usize,
    /// The sum of its layers' halos, and the bytes of those that it must keep.
    pub halo_rows: usize,
    halo_bytes: usize,
    /// The most bytes that one layer reads and writes.
    heaviest: usize,
    /// The bytes that live across its two ends.
    ends: [usize; 2],
}

impl Outline {
    /// The regions that start at group `start`, from the shortest on.
    pub fn growing<'a>(layers: &'a Layers, start: usize) -> impl Iterator<Item = Self> + 'a {
        let mut outline = Self { ends: [layers.crossing[start]; 2], ..Self::default() };
        let mut haloed = HashSet::new();
        (start..start + LONGEST_REGION).take_while(move |&group| layers.extends(start, group)).map(
            move |group| {
                let is_in_place = layers.groups.is_in_place(&layers.groups.list[group]);
                for layer in layers.of(group) {
                    let (written, mut read) = (layers.groups.data_bytes(layer.output), 0);
                    for (value, source) in layers.scheduled_reads(layer) {
                        let halo = source.reach.halo();
                        // The rows of the region's inputs are there anyway.
                        if halo > 0 && layers.producer(value) >= Some(start) && haloed.insert(value) {
                            outline.halo_bytes += halo * layers.row_bytes(value, source.axis);
                        }
                        outline.halo_rows += halo;
                        read = read.max(layers.groups.data_bytes(value));
                    }
                    outline.rows = outline.rows.max(layer.cuts().size);
                    outline.largest = outline.largest.max(read).max(written);
                    outline.heaviest = outline.heaviest.max(written + if is_in_place { 0 } else { read });
                }
                if group == start {
                    outline.first_rows = outline.rows;
                }
                outline.groups += 1;
                outline.ends[1] = layers.crossing[group + 1];
                outline
            },
        )
    }

    /// A guess, seldom too high, at what the halos take; it only grows with the region. Not all are live at once.
    pub fn least_halos(&self) -> usize {
        self.halo_bytes * 3 / 4
    }

    /// A guess, seldom too high, at the peak in this many bands.
    pub fn least_peak(&self, bands: usize) -> usize {
        let [start, end] = self.ends;
        start.max(end).max(start.min(end) + self.least_halos() + self.heaviest / bands)
    }
}
