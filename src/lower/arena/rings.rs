//! Keeps the rows that a tensor carries from round to round in a ring.
//!
//! The ring holds just what is still needed when the next band is written. A band that fits goes straight into it.
//! Any other is written to a block of its own, and its last rows move to the ring as soon as there is room. That
//! small copy is what keeps the arena free of gaps: what lives long stays put, and all else is soon gone.
//!
//! Now and then a tensor briefly carries far more than usual, as in the round that fills all halos. Those rows get
//! a block of their own, in which they lie in a row, so that the ring need not be that large for ever.

use std::ops::Range;

use super::chains::{Chain, chains};
use crate::graph::NodeId;
use crate::lower::program::{Operand, Place, Step, join_adjacent};
use crate::lower::step::{Carry, Kind};
use crate::tensor::DType;

/// A ring may be too small for one part in this many of the time.
const UNUSUAL: usize = 3;

/// A block in which position `origin + k` of a chain lies at `k % bytes`.
#[derive(Clone, Copy)]
struct Ring {
    block: usize,
    bytes: usize,
    origin: usize,
}

impl Ring {
    /// Where some `positions` lie: in two pieces if they wrap around.
    fn pieces(&self, positions: Range<usize>, dtype: DType) -> Vec<Operand> {
        let start = (positions.start - self.origin) % self.bytes;
        let before_the_end = positions.len().min(self.bytes - start);
        let piece = |offset, bytes: usize| Operand {
            place: Place::Arena(self.block),
            offset,
            len: bytes / dtype.bytes_for(1),
            dtype,
        };
        let mut pieces = vec![piece(start, before_the_end)];
        if before_the_end < positions.len() {
            pieces.push(piece(0, positions.len() - before_the_end));
        }
        pieces
    }
}

/// From step `time` on, a band and all before it that is still needed lie in `ring`.
struct Admission {
    time: usize,
    chain: usize,
    link: usize,
    ring: Ring,
}

/// Rewrites `steps` to use rings, which it adds to `block_bytes`.
pub(super) fn carry_in_rings(steps: &mut Vec<Step>, block_bytes: &mut Vec<usize>) {
    let chains = chains(steps, block_bytes);
    let mut admissions = Vec::new();
    for (index, chain) in chains.iter().enumerate() {
        plan_admissions(index, chain, block_bytes, &mut admissions);
    }
    admissions.sort_by_key(|admission| admission.time);

    // For each block, the type and the node of its latest writer, which the steps that move it take over.
    let mut writers = vec![(DType::U8, None); block_bytes.len()];
    let mut rewriter = Rewriter {
        rings: vec![None; chains.len()],
        admitted: vec![None; block_bytes.len()],
        block_bytes,
        steps: Vec::with_capacity(steps.len() + admissions.len()),
    };
    let mut admissions = admissions.into_iter().peekable();
    for (time, step) in std::mem::take(steps).into_iter().enumerate() {
        for output in &step.outputs {
            if let Some(block) = output.block() {
                writers[block] = (output.dtype, step.node);
            }
        }
        while let Some(admission) = admissions.next_if(|admission| admission.time == time) {
            let chain = &chains[admission.chain];
            let (dtype, node) = writers[chain.links[admission.link].block];
            rewriter.admit(&admission, chain, dtype, node);
        }
        rewriter.push(step);
    }
    *steps = rewriter.steps;
}

/// Decides for each band of `chain` but the last which ring it goes to, and when.
fn plan_admissions(
    index: usize,
    chain: &Chain,
    block_bytes: &mut Vec<usize>,
    admissions: &mut Vec<Admission>,
) {
    // What is still needed of each band, and of those before it, when the next is written.
    let carried: Vec<_> = (chain.links.array_windows())
        .map(|[link, next]| link.positions.end.saturating_sub(chain.needed_from(next.life.first)))
        .collect();
    // Bands pile up if half of the tensor is held at once. A ring would then save little.
    let piles_up = carried.iter().any(|&bytes| 2 * bytes >= chain.bytes());
    if piles_up && chain.row_bytes.is_none() {
        // Such bands are easier to place one by one, and no reader minds where they lie.
        return;
    }
    let capacity = if piles_up { 0 } else { usual_capacity(chain, &carried) };
    let mut new_ring = |bytes, origin| {
        block_bytes.push(bytes);
        Ring { block: block_bytes.len() - 1, bytes, origin }
    };

    // Each run of bands that fit the usual capacity gets a ring, and so does each run of those that do not.
    let mut next_link = 0;
    for run in carried.chunk_by(|a, b| (*a > capacity) == (*b > capacity)) {
        let links = next_link..next_link + run.len();
        next_link = links.end;
        let origin = chain.needed_from(chain.links[links.start].life.first);
        if run[0] > capacity {
            // This one holds the whole run, so it never wraps, and each band is written straight into it.
            let ring = new_ring(chain.links[links.end - 1].positions.end - origin, origin);
            let direct =
                |link: usize| Admission { time: chain.links[link].life.first, chain: index, link, ring };
            admissions.extend(links.map(direct));
            continue;
        }
        let mut ring = new_ring(capacity, origin);
        for link in links.clone() {
            let time = enter(&mut ring, chain, link, link == links.start);
            admissions.push(Admission { time, chain: index, link, ring });
        }
    }
}

/// The bytes of a ring that holds what `chain` has `carried` after each band, for most of the time.
fn usual_capacity(chain: &Chain, carried: &[usize]) -> usize {
    let durations = chain.links.array_windows().map(|[link, next]| next.life.first - link.life.first);
    let mut spells: Vec<_> = carried.iter().copied().zip(durations).collect();
    let mut unusual_steps = spells.iter().map(|&(_, duration)| duration).sum::<usize>() / UNUSUAL;
    spells.sort_unstable();
    // The fullest spells are passed over, until they have used up the steps that may be unusual.
    let mut capacity = 1;
    for (bytes, duration) in spells.into_iter().rev() {
        capacity = bytes;
        if duration > unusual_steps {
            break;
        }
        unusual_steps -= duration;
    }
    // Leaving the ring takes a second copy of all that is in it, which only pays where that is little.
    for (link, &bytes) in chain.links.iter().zip(carried) {
        let earlier = link.positions.start.saturating_sub(chain.needed_from(link.life.first));
        if earlier > 2 * link.positions.len() {
            capacity = capacity.max(bytes);
        }
    }
    capacity
}

/// The first step before which band `link` of `chain` can be in `ring`. A ring that is new or empty then starts anew.
fn enter(ring: &mut Ring, chain: &Chain, link: usize, is_new: bool) -> usize {
    let link = &chain.links[link];
    let Range { start, end } = link.positions;
    let Ring { bytes, origin, .. } = *ring;
    let origin_at = |time| {
        let oldest = chain.needed_from(time);
        let is_empty = oldest >= start;
        if is_new || is_empty { oldest } else { origin }
    };
    // The band's end takes the place of what lies one ring's length before it, which must be spent by then.
    let mut time = chain.free_below(end.saturating_sub(bytes)).max(link.life.first);
    // Its kernel writes it straight into the ring if there is room from the start, and not around the ring's end.
    let is_direct = time == link.life.first && (start - origin_at(time)) % bytes + (end - start) <= bytes;
    if !is_direct {
        time = time.max(link.life.last_write + 1);
    }
    ring.origin = origin_at(time);
    time
}

/// Writes the steps again, with each band where it lies at that time.
struct Rewriter<'a> {
    block_bytes: &'a mut Vec<usize>,
    /// The present ring of each chain.
    rings: Vec<Option<Ring>>,
    /// For each band that is in a ring by now, its chain and its first position.
    admitted: Vec<Option<(usize, usize)>>,
    steps: Vec<Step>,
}

impl Rewriter<'_> {
    /// Adds the steps that bring a band into its ring, and the rows before it if the chain changes rings.
    fn admit(&mut self, admission: &Admission, chain: &Chain, dtype: DType, node: Option<NodeId>) {
        let link = &chain.links[admission.link];
        let oldest = chain.needed_from(admission.time);
        let earlier = oldest..link.positions.start;
        if let Some(old) = self.rings[admission.chain].replace(admission.ring)
            && old.block != admission.ring.block
            && !earlier.is_empty()
        {
            let source = old.pieces(earlier.clone(), dtype);
            self.carry(Carry::OutOfRing, source, admission.ring.pieces(earlier, dtype), node);
        }
        let own = oldest.max(link.positions.start)..link.positions.end;
        if admission.time > link.life.first && !own.is_empty() {
            // The band's own block, seen as a ring that never wraps.
            let band = Ring { block: link.block, bytes: link.positions.len(), origin: link.positions.start };
            self.carry(
                Carry::IntoRing,
                band.pieces(own.clone(), dtype),
                admission.ring.pieces(own, dtype),
                node,
            );
        }
        self.admitted[link.block] = Some((admission.chain, link.positions.start));
    }

    /// Adds a step that copies the pieces of `source` to those of `outputs`.
    fn carry(&mut self, carry: Carry, mut source: Vec<Operand>, outputs: Vec<Operand>, node: Option<NodeId>) {
        let inputs = source.split_off(source.len() - 1);
        self.steps.push(Step { kind: Kind::Carry(carry), carried: source, inputs, outputs, node });
    }

    /// The pieces of `operand`, if it is in a ring.
    fn in_ring(&self, operand: &Operand) -> Option<Vec<Operand>> {
        let (chain, first) = self.admitted[operand.block()?]?;
        let start = first + operand.offset;
        Some(self.rings[chain]?.pieces(start..start + operand.bytes(), operand.dtype))
    }

    /// Where `operand` lies now, in a ring or not.
    fn pieces(&self, operand: &Operand) -> Vec<Operand> {
        match operand.len {
            0 => vec![*operand],
            _ => self.in_ring(operand).unwrap_or_else(|| vec![*operand]),
        }
    }

    /// Adds `step` with its operands where they lie now.
    fn push(&mut self, mut step: Step) {
        for port in 0..step.outputs.len() {
            // `enter` has seen to it that an output does not wrap.
            step.outputs[port] = self.pieces(&step.outputs[port])[0];
        }
        // Wrapping or not, it is the same kind of step, so that all rounds look alike.
        if step.is_plain_copy()
            && let Some(source) = self.in_ring(&step.inputs[0])
        {
            return self.carry(Carry::OutOfRing, source, step.outputs, step.node);
        }
        for port in 0..step.inputs.len() {
            let mut pieces = self.pieces(&step.inputs[port]);
            // A window can read its image in pieces. Any other operand in pieces is copied together first.
            if port == 0 {
                pieces = join_adjacent(step.image().flat_map(|piece| self.pieces(piece)).collect());
                step.carried.clear();
                if step.can_read_image_in(&pieces) && self.is_ring_and_band(&pieces) {
                    step.carried = pieces.drain(..pieces.len() - 1).collect();
                }
            }
            step.inputs[port] = self.gathered(pieces, step.node);
        }
        self.steps.push(step);
    }

    /// Whether all but the last of `pieces` are one piece, or else the end and then the start of one block.
    fn is_ring_and_band(&self, pieces: &[Operand]) -> bool {
        match pieces {
            [_] | [_, _] => true,
            [end, start, _] => self.wraps(end, start),
            _ => false,
        }
    }

    /// Whether `end` reaches the end of a block, and `start` goes on from the start of the same one.
    fn wraps(&self, end: &Operand, start: &Operand) -> bool {
        let is_at_the_end =
            end.block().is_some_and(|block| end.offset + end.bytes() == self.block_bytes[block]);
        is_at_the_end && start.place == end.place && start.offset == 0
    }

    /// `pieces` as one operand: a copy, if there are several.
    fn gathered(&mut self, pieces: Vec<Operand>, node: Option<NodeId>) -> Operand {
        if let [only] = pieces[..] {
            return only;
        }
        let len = pieces.iter().map(|piece| piece.len).sum();
        let whole =
            Operand { place: Place::Arena(self.block_bytes.len()), offset: 0, len, dtype: pieces[0].dtype };
        self.block_bytes.push(whole.bytes());
        let mut start = 0;
        for piece in pieces {
            self.steps.push(Step::copy(piece, whole.part(start..start + piece.len), node));
            start += piece.len;
        }
        whole
    }
}
