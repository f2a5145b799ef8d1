//! Estimates the memory of a region without scheduling it.
//!
//! A region's last layer sets the pace. When it has done half of its rows, each earlier layer has done half and its
//! halo, and holds the rows from the first that a reader still needs to the last that it has done. That follows
//! backwards from the reaches alone, so a region can grow at its start in constant time. The outline follows a dozen
//! such moments, and takes the fullest.
//!
//! For `a = Conv(x)` and `y = Conv(a)`, both 3 by 3 and padded, on 100 rows, at the moment 0.5:
//!
//! | Tensor | Rows needed | Rows spent | In memory |
//! |---|---|---|---|
//! | `y` | 50 | | 50 rows of *results* |
//! | `a` | 51 | 49 | 2 rows that are *carried* |
//! | `x` | 52 | 50 | All, less 50 rows that are *freed* if it came in bands |
//!
//! The estimate leaves out small things, so it is usually a little too low. The search corrects that.

use std::ops::Range;

use crate::bands::{Access, Task, Turns};
use crate::graph::storage;
use crate::ops::{Reach, Read};

/// The shares of its rows that the last layer has done. Before zero, earlier layers are filling their halos.
const MOMENTS: [f64; 12] = [-1.0, -0.6, -0.3, -0.12, 0.0, 0.12, 0.3, 0.5, 0.65, 0.8, 0.9, 1.0];

/// The moment at which a cut between independent bands is measured.
const MIDDLE: usize = 7;

/// The numbers of parts that expansions are tried in.
pub(super) const PARTS: [usize; 3] = [1, 2, 4];

/// The time of starting a kernel, in multiply-adds.
const CALL_TIME: u64 = 20_000;
/// The time of loading a weight once more.
const WEIGHT_TIME: u64 = 4;

/// A figure for each of [`MOMENTS`].
type AtMoments = [i64; MOMENTS.len()];
/// Bytes for each of [`PARTS`].
type ByParts = [usize; PARTS.len()];

/// What the region's layers ask of one tensor.
#[derive(Clone, Copy)]
struct Demand {
    /// The rows that they need by each moment; below zero before they need any.
    needed: AtMoments,
    /// The rows that they are done with.
    spent: AtMoments,
    /// The first row that an independent band from the middle on needs.
    recomputed_from: usize,
    /// The most new rows that the thinnest band of a reader takes.
    thinnest: usize,
    /// The bytes that are in use beside those rows: the reader's result, or its copy of a window.
    beside: ByParts,
    /// The bytes of a row, if the tensor comes from an earlier region whose bands are freed as they are spent.
    freed_per_row: i64,
}

/// What is cheap to know about a region that ends at one boundary, in one direction.
#[derive(Clone, Default)]
pub(super) struct Outline {
    pub region: Range<usize>,
    /// The bytes of earlier regions' bands that are spent.
    freed: AtMoments,
    /// The bytes so far of the tensors that later stages need.
    results: AtMoments,
    /// The bytes of the rows and accumulators that are carried to the next round.
    carried: AtMoments,
    /// What `results` comes to in the end.
    result_bytes: usize,
    /// The most bytes that one layer reads and writes in its thinnest band.
    pub thinnest: ByParts,
    /// The same in a single band.
    pub heaviest: ByParts,
    /// The most that a cut between independent bands adds to the bytes of one layer.
    pub bytes_per_cut: usize,
    /// What such a cut adds to the multiply-adds of all layers.
    pub multiply_adds_per_cut: u64,
    pub multiply_adds: u64,
    /// The time of a round beyond its multiply-adds.
    pub round_time: u64,
    /// How much of that is spent starting the kernels of expansions, which each further part does again.
    pub expansion_time: u64,
    /// The time of all rounds beyond their multiply-adds, if every layer runs in its thinnest bands.
    pub row_time: u64,
    /// The rows of its first layer.
    pub first_rows: usize,
    /// The most bands that any of its layers can have.
    pub most_bands: usize,
    /// The bytes of the largest tensor that it computes or reads in bands.
    pub largest: usize,
    /// The bytes of the largest output of the graph that it has to join.
    pub output_bytes: usize,
    /// The bytes of the largest operand that it needs whole, and that may come in bands.
    pub whole_operand_bytes: usize,
    /// Whether it reads an input, or writes an output, that comes or goes by rows.
    pub is_streamed: bool,
}

/// Grows the outlines of one direction.
pub(super) struct Outliner<'a> {
    turns: &'a Turns<'a>,
    direction: usize,
    /// For each turn, the expansion that it is in.
    pub expansions: Vec<Option<Range<usize>>>,
    /// For each turn before the region, what the region asks of it.
    demands: Vec<Option<Demand>>,
    /// The turns that have had a demand, so that starting over need not visit all.
    demanded: Vec<usize>,
    /// `None` once the region cannot grow.
    pub outline: Option<Outline>,
}

impl<'a> Outliner<'a> {
    pub fn new(turns: &'a Turns<'a>, direction: usize) -> Self {
        let mut expansions = vec![None; turns.len()];
        for start in turns.first()..turns.len() {
            if expansions[start].is_none()
                && let Some(expansion) = turns.expansion_from(start, direction)
            {
                expansions[expansion.clone()].fill(Some(expansion));
            }
        }
        Self {
            turns,
            direction,
            expansions,
            demands: vec![None; turns.len()],
            demanded: Vec::new(),
            outline: None,
        }
    }

    /// Starts over with an empty region at boundary `end`.
    pub fn end_at(&mut self, end: usize) {
        for turn in self.demanded.drain(..) {
            self.demands[turn] = None;
        }
        self.outline = Some(Outline { region: end..end, ..Outline::default() });
    }

    /// Adds the turn before the region, or gives the outline up.
    pub fn grow(&mut self) {
        let Some(mut outline) = self.outline.take() else { return };
        let turn = outline.region.start - 1;
        let mut readers =
            self.turns.list[turn].readers.iter().take_while(|&&reader| reader < outline.region.end);
        if let Some(access) = self.turns.access(turn, self.direction)
            && readers.all(|&reader| self.turns.flows(turn, reader, self.direction))
        {
            outline.region.start = turn;
            let done = self.add(&mut outline, turn, access);
            // If it is half done at the earliest moment, the moments no longer cover the filling of halos. So long a
            // region gains nothing over two.
            let is_too_deep = done[0] > (access.cuts.size as i64 + 1) / 2;
            self.outline = (!is_too_deep).then_some(outline);
        }
    }

    /// Enters `turn` as the region's first. Returns the rows that it has done at each moment.
    fn add(&mut self, outline: &mut Outline, turn: usize, access: &Access) -> AtMoments {
        let turns = self.turns;
        let layer = turns.layer(turn);
        let size = access.cuts.size;
        let demand = self.demands[turn].take().unwrap_or_else(|| Demand::of_last_layer(size));
        // Its tensor is no longer an earlier region's.
        outline.take_back_freed(&demand);
        let done =
            demand.needed.map(|rows| if rows > 0 { access.cuts.up(rows as usize) as i64 } else { rows });
        let row_bytes = if access.gives_bands() { turns.row_bytes(turn, access.axis) } else { 0 };
        self.add_held_rows(outline, turn, access, &demand, &done);

        // Were the region cut in the middle into independent bands, both would compute the overlap.
        let middle = done[MIDDLE].clamp(0, size as i64) as usize;
        let recomputed_from = access.cuts.down(demand.recomputed_from.min(middle));
        let overlap = middle - recomputed_from;
        outline.multiply_adds = outline.multiply_adds.saturating_add(layer.multiply_adds);
        let recomputed = layer.multiply_adds / size as u64 * overlap as u64;
        outline.multiply_adds_per_cut = outline.multiply_adds_per_cut.saturating_add(recomputed);
        outline.bytes_per_cut = outline.bytes_per_cut.max(overlap * row_bytes);

        let thinnest = access.cuts.grain().min(size);
        let band = self.in_parts(turn, thinnest * row_bytes);
        let read_at_once = self.in_parts(turn, demand.thinnest.clamp(thinnest, size) * row_bytes);
        let whole = self.in_parts(turn, size * row_bytes);
        raise(&mut outline.thinnest, sum(read_at_once, demand.beside));
        raise(&mut outline.heaviest, whole);
        let reader = Reader { turn, size, done, recomputed_from, thinnest, band, whole };
        for (operand, &source) in layer.operands.iter().zip(&turns.list[turn].sources) {
            let mut is_whole = true;
            for (read, in_order) in access.reads.iter().zip(&access.in_order().reads) {
                if operand.port == Some(read.port) {
                    is_whole = false;
                    self.add_read(outline, &reader, source, read, &in_order.reach);
                }
            }
            if is_whole && turns.access(source, self.direction).is_some_and(Access::gives_bands) {
                outline.whole_operand_bytes =
                    outline.whole_operand_bytes.max(turns.layer(source).counted_bytes);
            }
        }

        self.add_time(outline, turn, access);
        outline.first_rows = size;
        outline.most_bands = outline.most_bands.max(access.cuts.most_bands());
        outline.largest = outline.largest.max(layer.bytes);
        done
    }

    fn add_time(&self, outline: &mut Outline, turn: usize, access: &Access) {
        let time = band_time(self.turns, turn);
        outline.round_time += time;
        outline.row_time =
            outline.row_time.saturating_add(time.saturating_mul(access.cuts.most_bands() as u64));
        if self.expansions[turn].is_some() {
            outline.expansion_time += CALL_TIME;
        }
    }

    /// Counts what is held of the tensor of `turn` at each moment, as a result or as carried.
    fn add_held_rows(
        &self,
        outline: &mut Outline,
        turn: usize,
        access: &Access,
        demand: &Demand,
        done: &AtMoments,
    ) {
        let turns = self.turns;
        let layer = turns.layer(turn);
        let profile = turns.layers.profile;
        let is_output = layer.is_output(turns.layers.graph());
        outline.is_streamed |= layer.task == Task::Fetch || (is_output && profile.streams_outputs);
        let is_delivered = is_output && profile.shares_rows;
        let is_result = turns.outlives(turn, outline.region.end) && !is_delivered;
        if is_result && access.gives_bands() {
            outline.result_bytes += layer.bytes;
            if is_output {
                outline.output_bytes = outline.output_bytes.max(layer.bytes);
            }
        }
        let row_bytes = turns.row_bytes(turn, access.axis) as i64;
        for (moment, &rows) in done.iter().enumerate() {
            let rows = rows.clamp(0, access.cuts.size as i64);
            if !access.gives_bands() {
                // A reduction holds its accumulators from its first row on.
                outline.carried[moment] += if rows > 0 { layer.bytes as i64 } else { 0 };
            } else if is_result {
                outline.results[moment] += rows * row_bytes;
            } else {
                outline.carried[moment] += (rows - demand.spent[moment]).max(0) * row_bytes;
            }
        }
    }

    /// Adds one `read` to the demand on `source`. `in_order` is its reach where halos are carried.
    fn add_read(
        &mut self,
        outline: &mut Outline,
        reader: &Reader,
        source: usize,
        read: &Read,
        in_order: &Reach,
    ) {
        let turns = self.turns;
        let rows = turns.rows(source, read.axis);
        let row_bytes = turns.row_bytes(source, read.axis);
        let mut demand = match self.demands[source] {
            Some(demand) => {
                // What it frees is entered again below, once this reader has had its say.
                outline.take_back_freed(&demand);
                demand
            }
            None => {
                let comes_in_bands = turns.flows(source, reader.turn, self.direction);
                let is_freed = comes_in_bands && !turns.outlives(source, outline.region.end);
                self.demanded.push(source);
                Demand::none(rows, if is_freed { row_bytes } else { 0 })
            }
        };

        demand.add_rows(reader, &read.reach, in_order, rows);

        // A window's rows are joined into a copy, unless the runtime reads them where they lie.
        let is_copied = read.reach.halo() > 0 && !(turns.layers.profile.shares_rows && self.direction == 0);
        let advance = (reader.thinnest as f64 * in_order.pace()).ceil() as usize;
        let window = self.in_parts(source, (advance + read.reach.halo()).min(rows) * row_bytes);
        let is_in_place = turns.layer(reader.turn).is_in_place;
        if is_copied {
            raise(&mut outline.thinnest, sum(window, reader.band));
            raise(&mut demand.beside, window);
        } else if !is_in_place {
            raise(&mut demand.beside, reader.band);
        }
        if !is_in_place {
            raise(&mut outline.heaviest, sum(self.in_parts(source, rows * row_bytes), reader.whole));
        }
        demand.thinnest = demand.thinnest.max(advance);
        outline.largest = outline.largest.max(rows * row_bytes);
        outline.add_freed(&demand);
        self.demands[source] = Some(demand);
    }

    /// `bytes` of a turn's tensor, for each number of parts. The last tensor of an expansion is joined again.
    fn in_parts(&self, turn: usize, bytes: usize) -> ByParts {
        let is_inside = self.expansions[turn].as_ref().is_some_and(|expansion| turn + 1 < expansion.end);
        PARTS.map(|parts| if is_inside { bytes / parts } else { bytes })
    }
}

/// A layer that is being added, as its operands see it.
struct Reader {
    turn: usize,
    size: usize,
    done: AtMoments,
    recomputed_from: usize,
    thinnest: usize,
    /// The bytes of its thinnest band, and of all its rows.
    band: ByParts,
    whole: ByParts,
}

impl Demand {
    /// Before any reader: nothing is needed, and everything is spent.
    fn none(rows: usize, freed_per_row: usize) -> Self {
        Self {
            needed: [i64::MIN / 2; MOMENTS.len()],
            spent: [rows as i64; MOMENTS.len()],
            recomputed_from: rows,
            thinnest: 1,
            beside: [0; PARTS.len()],
            freed_per_row: freed_per_row as i64,
        }
    }

    /// Takes in the rows that `reader` needs and is done with, of a tensor that has `rows`.
    fn add_rows(&mut self, reader: &Reader, reach: &Reach, in_order: &Reach, rows: usize) {
        // A reader of a few rows, as in a roll, holds only those and not all that follow.
        let holds_the_rest = 2 * in_order.need(0..reader.size).len() > rows;
        for (moment, &done) in reader.done.iter().enumerate() {
            self.needed[moment] = self.needed[moment].max(rows_needed(in_order, done, reader.size));
            let rest = done.max(0) as usize..reader.size;
            if holds_the_rest && !rest.is_empty() {
                let need = in_order.need(rest);
                if !need.is_empty() {
                    self.spent[moment] = self.spent[moment].min(need.start as i64);
                }
            }
        }
        if reader.recomputed_from < reader.size {
            let need = reach.need(reader.recomputed_from..reader.size);
            if !need.is_empty() {
                self.recomputed_from = self.recomputed_from.min(need.start);
            }
        }
    }

    /// For a tensor that the region does not read, and that so sets the pace. The last moment is just before its
    /// last row.
    fn of_last_layer(rows: usize) -> Self {
        let needed = MOMENTS.map(|share| ((rows as f64 * share) as i64).min(rows as i64 - 1));
        Self { needed, ..Self::none(rows, 0) }
    }
}

impl Outline {
    /// The bytes in use between two rounds, at the fullest moment of the last of `strips`. Of what the region would
    /// carry in one strip, it carries `carried_share`.
    pub fn resting_bytes(
        &self,
        turns: &Turns,
        frees_operands: bool,
        strips: usize,
        carried_share: f64,
    ) -> usize {
        let earlier_strips = self.result_bytes - self.result_bytes / strips;
        let at = |moment: usize| {
            let freed = if frees_operands { self.freed[moment] } else { 0 };
            let results = self.results[moment] / strips as i64;
            let carried = (self.carried[moment] as f64 * carried_share) as i64;
            results + carried - freed
        };
        let most = (0..MOMENTS.len()).map(at).max().unwrap_or(0);
        (turns.crossing[self.region.start] + earlier_strips).saturating_add_signed(most as isize)
    }

    /// Counts what `demand` frees of an earlier region's tensor.
    fn add_freed(&mut self, demand: &Demand) {
        for (freed, spent) in self.freed.iter_mut().zip(demand.spent) {
            *freed += spent * demand.freed_per_row;
        }
    }

    fn take_back_freed(&mut self, demand: &Demand) {
        for (freed, spent) in self.freed.iter_mut().zip(demand.spent) {
            *freed -= spent * demand.freed_per_row;
        }
    }
}

/// How many rows of an operand the first `done` rows of a layer need. For `done <= 0` that is extrapolated
/// backwards, and may be negative.
fn rows_needed(reach: &Reach, done: i64, size: usize) -> i64 {
    if done > 0 {
        return reach.need(0..(done as usize).min(size)).end as i64;
    }
    reach.need(0..1).end as i64 + ((done - 1) as f64 * reach.pace()).floor() as i64
}

/// What each further band of a turn adds to the time of a run.
fn band_time(turns: &Turns, turn: usize) -> u64 {
    let graph = turns.layers.graph();
    let layer = turns.layer(turn);
    if layer.multiply_adds == 0 {
        return CALL_TIME;
    }
    let operands = graph[layer.main()].inputs().map(|input| graph[storage(graph, input)].fact());
    let weights: usize = operands.filter_map(|fact| fact.constant()).map(|tensor| tensor.len()).sum();
    CALL_TIME + WEIGHT_TIME * weights as u64
}

fn sum(a: ByParts, b: ByParts) -> ByParts {
    std::array::from_fn(|index| a[index] + b[index])
}

fn raise(most: &mut ByParts, bytes: ByParts) {
    for (most, bytes) in most.iter_mut().zip(bytes) {
        *most = (*most).max(bytes);
    }
}
