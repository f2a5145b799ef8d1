//! The ways to cut a region that a recipe allows, and their estimated costs.

use std::ops::Range;

use super::Halo;
use super::candidate::{Candidate, Leaves};
use super::outline::{Outline, Outliner, PARTS};
use crate::bands::{Cut, Stage, StripCut, Turns};

/// What a recipe allows.
pub(super) trait Menu {
    /// Whether the turns of one group may stay whole.
    fn keeps(&self, _group: &Range<usize>) -> bool {
        true
    }

    /// Adds the candidates for the region that `outliners` have reached. `main` is the turn whose form its
    /// [`Arrival`](super::candidate::Arrival) speaks of.
    fn offer(&self, outliners: &[Outliner], main: Option<usize>, candidates: &mut Vec<Candidate>);
}

/// Thinner or more bands than these save next to nothing, and each costs nodes.
const MOST_BANDS: usize = 2048;
const FEWEST_BAND_BYTES: usize = 256;
/// This many bands are allowed however thin they are.
const BANDS_OF_ANY_SIZE: usize = 8;

/// About the most nodes that a model is cut into. Each takes some 20 microseconds to make, measure and write.
pub(super) const MOST_NODES: usize = 200_000;

/// A runtime's dislike of tall bands does not cut them below this many rows.
const FEWEST_ROWS_UNFORCED: usize = 16;

/// The numbers of strips that are tried along one direction, and along each of two.
const STRIP_COUNTS: [usize; 5] = [2, 3, 4, 6, 8];
const GRID_COUNTS: [usize; 3] = [2, 3, 4];

/// A finer cut is only offered if it saves 1/N of the peak.
const LEAST_SAVING: usize = 50;

/// Any group may stay whole, and a region may be cut in any way that the arithmetic allows.
pub(super) struct Anything<'a> {
    turns: &'a Turns<'a>,
    halo: Halo,
    /// Whether strips and recomputed halos are allowed.
    may_recompute: bool,
    /// How many multiply-adds they may add.
    spare_multiply_adds: u64,
    /// The most bands, in all strips and parts, that keep the whole model within [`MOST_NODES`].
    most_pieces: usize,
    /// For each direction and each other, how many of the turns before each boundary cannot be cut in both.
    uncrossable: Vec<Vec<Vec<usize>>>,
}

impl<'a> Anything<'a> {
    pub fn new(turns: &'a Turns<'a>, halo: Halo, may_recompute: bool, spare_multiply_adds: u64) -> Self {
        let directions = 0..turns.layers.directions.len();
        let count_uncrossable = |bands: usize, strips: usize| {
            let mut counts = vec![0];
            for turn in 0..turns.len() {
                counts.push(counts[turn] + usize::from(!turns.crosses(turn, bands, strips)));
            }
            counts
        };
        let for_bands = |bands| directions.clone().map(|strips| count_uncrossable(bands, strips)).collect();
        let uncrossable = directions.clone().map(for_bands).collect();
        Self { turns, halo, may_recompute, spare_multiply_adds, most_pieces: most_pieces(turns), uncrossable }
    }

    /// No strips; then more and more along one other direction; then along two.
    fn strip_choices(
        &self,
        outliners: &[Outliner],
        direction: usize,
        region: &Range<usize>,
    ) -> Vec<[Option<StripCut>; 2]> {
        let mut choices = vec![[None; 2]];
        let can_be_crossed =
            |&other: &usize| outliners[other].outline.is_some() && self.all_cross(region, direction, other);
        let sides: Vec<_> = (0..outliners.len()).filter(can_be_crossed).collect();
        // A strip has at least two rows.
        let strips = |direction: usize, count: usize| {
            let outline = outliners[direction].outline.as_ref()?;
            (2 * count <= outline.most_bands).then_some(StripCut { direction, count })
        };
        if let Some(&first) = sides.first() {
            for count in STRIP_COUNTS {
                if let Some(along_first) = strips(first, count) {
                    choices.push([Some(along_first), None]);
                }
            }
        }
        if let [first, second, ..] = sides[..]
            && self.all_cross(region, first, second)
        {
            for count in GRID_COUNTS {
                let grid = [strips(first, count), strips(second, count)];
                if grid.iter().all(Option::is_some) {
                    choices.push(grid);
                }
            }
        }
        choices
    }

    /// Whether every turn of `region` can be cut in both directions at once.
    fn all_cross(&self, region: &Range<usize>, direction: usize, other: usize) -> bool {
        let counts = &self.uncrossable[direction][other];
        counts[region.start] == counts[region.end]
    }

    /// Sets the range of bands of `cut`. `None` if no number of bands keeps within the arithmetic.
    fn candidate(&self, outliners: &[Outliner], main: Option<usize>, mut cut: Cut) -> Option<Candidate> {
        let outline = outliners[cut.direction].outline.as_ref()?;
        let pieces = cut.strip_count() * cut.parts;
        let worthwhile = (outline.largest / FEWEST_BAND_BYTES).max(BANDS_OF_ANY_SIZE);
        let within_nodes = (self.most_pieces / pieces).max(2);
        cut.bands = outline.most_bands.min(MOST_BANDS).min(worthwhile).min(within_nodes);
        let spare = self.spare_multiply_adds.checked_sub(multiply_adds_of_strips(outliners, &cut))?;
        if cut.halo == Halo::Recompute {
            let most_cuts = spare.checked_div(outline.multiply_adds_per_cut).unwrap_or(u64::MAX);
            cut.bands = cut.bands.min(usize::try_from(most_cuts).unwrap_or(usize::MAX).saturating_add(1));
        }
        let mut candidate = estimate(self.turns, outliners, main, cut)?;
        if cut.halo == Halo::Carry {
            let for_the_runtime = outline.largest.div_ceil(self.turns.layers.profile.most_band_bytes);
            candidate.fewest_bands =
                for_the_runtime.min(outline.first_rows / FEWEST_ROWS_UNFORCED).clamp(1, cut.bands);
        }
        Some(candidate)
    }
}

impl Menu for Anything<'_> {
    fn offer(&self, outliners: &[Outliner], main: Option<usize>, candidates: &mut Vec<Candidate>) {
        for (direction, outliner) in outliners.iter().enumerate() {
            let Some(outline) = &outliner.outline else { continue };
            // Rows that are streamed pass once and in order: in the first direction, and with nothing recomputed.
            if outline.is_streamed && direction > 0 {
                continue;
            }
            let may_recompute = self.may_recompute && !outline.is_streamed;
            let strip_choices = if may_recompute {
                self.strip_choices(outliners, direction, &outline.region)
            } else {
                vec![[None; 2]]
            };
            let part_choices = part_choices(outliner, outline);

            // For each number of parts, the lowest peak that has been offered.
            let mut lowest = [usize::MAX; PARTS.len()];
            for strips in strip_choices {
                for (index, &parts) in part_choices.iter().enumerate() {
                    let cut = Cut { halo: self.halo, strips, parts, ..Cut::new(direction, 1) };
                    let Some(candidate) = self.candidate(outliners, main, cut) else { continue };
                    // It has to beat every cut that has no more strips and no more parts.
                    let to_beat = lowest[..=index].iter().copied().min().unwrap_or(usize::MAX);
                    let peak = candidate.lowest_peak();
                    if peak < to_beat - to_beat / LEAST_SAVING {
                        lowest[index] = peak;
                        candidates.push(candidate);
                    }
                }
            }

            // Recomputed halos are offered too, where they take less memory than carried ones in one part.
            if may_recompute && self.halo == Halo::Carry && outline.bytes_per_cut > 0 {
                let cut = Cut { halo: Halo::Recompute, ..Cut::new(direction, 1) };
                if let Some(candidate) = self.candidate(outliners, main, cut)
                    && candidate.lowest_peak() < lowest[0]
                {
                    candidates.push(candidate);
                }
            }
        }
    }
}

/// The numbers of parts to try: more than one only if the region has expansions, and neither of its ends cuts one.
fn part_choices(outliner: &Outliner, outline: &Outline) -> &'static [usize] {
    let region = &outline.region;
    let sticks_out = |turn: usize| {
        let expansion = outliner.expansions[turn].as_ref();
        expansion.is_some_and(|expansion| expansion.start < region.start || expansion.end > region.end)
    };
    let has_expansions = outline.expansion_time > 0;
    if has_expansions && !sticks_out(region.start) && !sticks_out(region.end - 1) {
        &PARTS
    } else {
        &PARTS[..1]
    }
}

/// What the outlines say of `cut`.
///
/// The peak of a region is what rests between two rounds, plus the band that is being computed.
pub(super) fn estimate(
    turns: &Turns,
    outliners: &[Outliner],
    main: Option<usize>,
    cut: Cut,
) -> Option<Candidate> {
    let outline = outliners[cut.direction].outline.as_ref()?;
    let region = outline.region.clone();
    let strips = cut.strip_count();
    let extra_multiply_adds = multiply_adds_of_strips(outliners, &cut);
    // Strips are wider than their share by as much as they add to the arithmetic.
    let width = (1.0 + extra_multiply_adds as f64 / outline.multiply_adds.max(1) as f64) / strips as f64;
    let narrowed = |bytes: usize| (bytes as f64 * width) as usize;
    let is_carried = cut.halo == Halo::Carry;
    let parts_index = PARTS.iter().position(|&parts| parts == cut.parts)?;

    let before = turns.crossing[region.start];
    let after = turns.crossing[region.end];
    // What the region adds to the results is counted at rest already.
    let growth = after.max(outline.output_bytes).saturating_sub(before);
    let single_band = narrowed(outline.heaviest[parts_index].saturating_sub(growth));
    let thinnest_band = narrowed(outline.thinnest[parts_index]).max(single_band / cut.bands);
    let halo_bytes = if is_carried { 0 } else { narrowed(outline.bytes_per_cut) };
    let peak = |frees_operands: bool| {
        let carried_share = if is_carried { width } else { 0.0 };
        let running =
            outline.resting_bytes(turns, frees_operands, strips, carried_share) + halo_bytes + thinnest_band;
        // At the end, the bands of an output lie beside their join.
        running.max(before).max(after + outline.output_bytes)
    };

    // Operands in bands are freed as they are spent. One that must be joined first exists twice for a moment.
    let freeing = peak(true);
    let main = main.filter(|&main| turns.list[main].readers.iter().any(|reader| region.contains(reader)));
    let least_peak = match main {
        Some(main) => {
            let whole = peak(false);
            let in_own_direction = freeing.max(before + outline.whole_operand_bytes);
            let in_other_direction = whole.max(before + turns.layer(main).counted_bytes);
            [whole, in_own_direction, in_other_direction]
        }
        None => [freeing; 3],
    };
    Some(Candidate {
        stage: Stage { turns: region, cut: Some(cut) },
        fewest_bands: 1,
        least_peak,
        thinnest_band,
        single_band,
        extra_multiply_adds,
        multiply_adds_per_cut: if is_carried { 0 } else { outline.multiply_adds_per_cut },
        round_time: time_in_pieces(outline, &cut, outline.round_time),
        most_time: time_in_pieces(outline, &cut, outline.row_time),
        leaves: Leaves::AsFound,
    })
}

/// What the strips of `cut` add, by computing their shared columns twice.
fn multiply_adds_of_strips(outliners: &[Outliner], cut: &Cut) -> u64 {
    let per_cut = |strips: &StripCut| {
        outliners[strips.direction].outline.as_ref().map_or(0, |side| side.multiply_adds_per_cut)
    };
    cut.strips()
        .map(|strips| per_cut(&strips).saturating_mul(strips.count as u64 - 1))
        .fold(0, u64::saturating_add)
}

/// `time`, with the calls that strips and parts add.
fn time_in_pieces(outline: &Outline, cut: &Cut, time: u64) -> u64 {
    let in_expansions = outline.expansion_time as f64 / outline.round_time.max(1) as f64;
    (time as f64 * (1.0 + in_expansions * (cut.parts - 1) as f64) * cut.strip_count() as f64) as u64
}

/// The most bands for which all turns together stay within [`MOST_NODES`]. Layers with fewer rows have fewer.
fn most_pieces(turns: &Turns) -> usize {
    // For each layer that can be cut: its most bands, and the nodes of one.
    let mut layers = Vec::new();
    for turn in turns.first()..turns.len() {
        if let Some(access) = turns.access(turn, 0) {
            let layer = turns.layer(turn);
            layers.push((access.cuts.most_bands(), access.nodes_per_band(layer.nodes.len())));
        }
    }
    let nodes = |bands: usize| layers.iter().map(|&(rows, nodes)| rows.min(bands) * nodes).sum::<usize>();
    if nodes(MOST_BANDS) <= MOST_NODES {
        // What is left goes to strips and parts.
        let most_rows = layers.iter().map(|&(rows, _)| rows).max().unwrap_or(1);
        let times_over = MOST_NODES / nodes(MOST_BANDS).max(1);
        return MOST_BANDS.min(most_rows) * times_over;
    }
    let counts: Vec<_> = (1..MOST_BANDS).collect();
    counts.partition_point(|&bands| nodes(bands) <= MOST_NODES)
}
