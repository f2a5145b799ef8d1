//! Looks through the changed nodes for constants that differ where usual inputs do not reach, and aims a run at each.
//!
//! | The models differ in | The run that reaches it |
//! |---|---|
//! | A bound: `Clip(x, 0, 6)` and `Relu(x)` | Inputs many times as large as the bound |
//! | A few rows of a table that a Gather reads | Those rows as indices |
//! | Where a Slice of an open axis ends | An axis that is longer than that |

use std::collections::{BTreeMap, BTreeSet};

use super::both::Both;
use super::comparison::Comparison;
use super::gaps::{Extremes, have_same_form, is_identical};
use super::inputs::Limit;
use super::options::computes_in_float16;
use super::outcome::Unverified;
use super::probe::Probe;
use super::runnable::{stored, stored_weight};
use crate::graph::{Graph, Node, NodeId, ValueId, ValueSet};
use crate::ops::{Op, Unary, Variadic, axis_index, slice_bounds};
use crate::tensor::Tensor;

/// To reach a bound, one *loud* run multiplies its inputs by this many times the bound, since the layers before the
/// bound may shrink them.
const TIMES_THE_BOUND: f32 = 32.0;
/// Past this gain, sums of float16 numbers overflow.
const LOUDEST_FLOAT16: f32 = 512.0;
/// Exporters write the largest float16 or float32 for "no bound".
const NO_BOUND: f64 = 65_504.0;
/// An open axis is made no longer than this to pass the end of a Slice.
const LONGEST_AXIS: i64 = 1 << 14;
/// The most runs for tables, and for ends of Slices.
const MOST_RUNS: usize = 4;

#[derive(Default)]
pub(super) struct Doubts {
    /// Further runs at the usual shapes.
    pub probes: Vec<Probe>,
    /// Each asks for a further run at a larger shape.
    pub limits: Vec<Limit>,
    /// Tensors for which the models plainly have other constants. If no run finds a difference, these are reported as
    /// unchecked.
    pub unreached: Vec<Unverified>,
}

impl Doubts {
    pub fn of(comparison: &Comparison, tolerance: f64) -> Self {
        let nodes = comparison.changed_nodes();
        let changed = comparison.graphs.zip(comparison.varying.as_ref()).zip(nodes.as_ref());
        let changed = changed.map(|((graph, varying), nodes)| Changed { graph, varying, nodes });
        let mut doubts = Self::default();
        doubts.add_bounds(comparison, changed, tolerance);
        doubts.add_tables(changed, tolerance);
        let limits = changed.map(Changed::limits);
        doubts.limits.extend(limits.original.symmetric_difference(&limits.other).take(MOST_RUNS));
        doubts
    }

    /// Adds one loud run, for the largest bound that the models do not share.
    fn add_bounds(&mut self, comparison: &Comparison, changed: Both<Changed>, tolerance: f64) {
        let counts = changed.map(Changed::bound_counts);
        // Tiling repeats each node once for each band, so a tiled model may have a bound more often.
        let may_repeat = comparison.other_is_tiled;
        let mut doubtful = Vec::new();
        for bits in counts.original.keys().chain(counts.other.keys()) {
            let count = counts.as_ref().map(|counts| counts.get(bits).copied().unwrap_or(0));
            let is_repeated = may_repeat && 0 < count.original && count.original < count.other;
            if count.original != count.other && !is_repeated {
                doubtful.push(f64::from_bits(*bits));
            }
        }

        // Where both models clamp one tensor to other ranges, they differ even if no run gets that far.
        let graphs = comparison.graphs;
        let changed_checkpoints = comparison.checkpoints.iter().filter(|checkpoint| checkpoint.is_changed());
        for &pair in changed_checkpoints.flat_map(|checkpoint| &checkpoint.pairs) {
            if let Some(original) = Clamp::of(graphs.original, pair.original)
                && let Some(other) = Clamp::of(graphs.other, pair.other)
                && original.operand == other.operand
                && !original.is_like(&other, tolerance)
            {
                doubtful
                    .extend(original.range.into_iter().chain(other.range).filter(|bound| bound.is_finite()));
                let why = format!(
                    "it is clipped to {:?}, not {:?}, though no run showed that",
                    other.range, original.range
                );
                self.unreached.push(Unverified { tensor: graphs.original[pair.original].name().into(), why });
            }
        }

        if let Some(largest) = doubtful.into_iter().map(f64::abs).reduce(f64::max) {
            let mut gain = TIMES_THE_BOUND * (largest as f32).max(1.0);
            if computes_in_float16(graphs.original) {
                gain = gain.min(LOUDEST_FLOAT16);
            }
            self.probes.push(Probe::Loud { gain });
        }
    }

    /// Adds a run for each table that differs from the other model's in only a few rows.
    fn add_tables(&mut self, changed: Both<Changed>, tolerance: f64) {
        let lookups = changed.map(Changed::lookups);
        let mut runs = 0;
        for lookup in &lookups.original {
            let is_alike =
                |other: &&Lookup| other.axis == lookup.axis && have_same_form(other.table, lookup.table);
            let alike: Vec<_> = lookups.other.iter().filter(is_alike).collect();
            if alike.iter().any(|other| is_identical(other.table, lookup.table)) {
                continue;
            }
            let Some(rows) =
                alike.iter().find_map(|other| few_differing_rows(lookup, other.table, tolerance))
            else {
                continue;
            };
            let why = format!("row {} of its table differs, though no run showed that", rows[0]);
            self.unreached
                .push(Unverified { tensor: changed.original.graph[lookup.result].name().into(), why });
            if runs < MOST_RUNS {
                runs += 1;
                self.probes.push(Probe::Rows { indices: lookup.indices, rows });
            }
        }
    }
}

/// The changed nodes of one model.
#[derive(Clone, Copy)]
struct Changed<'a> {
    graph: &'a Graph,
    varying: &'a ValueSet,
    nodes: &'a [NodeId],
}

/// A Gather from a stored table.
struct Lookup<'a> {
    table: &'a Tensor,
    axis: usize,
    indices: ValueId,
    result: ValueId,
}

impl<'a> Changed<'a> {
    /// How often floats are clipped to, or compared with, each number but zero. The keys are the numbers' bits.
    fn bound_counts(self) -> BTreeMap<u64, usize> {
        let mut counts = BTreeMap::new();
        for node in self.nodes.iter().map(|&node| &self.graph[node]) {
            let has_bounds = match node.op {
                Op::Clip | Op::Variadic(Variadic::Min | Variadic::Max) => true,
                Op::Binary(op) => op.is_comparison(),
                _ => false,
            };
            if has_bounds && node.inputs().any(|value| self.varying.contains(value)) {
                for bound in node.inputs().filter_map(|value| float_scalar(self.graph, value)) {
                    if bound != 0.0 && bound.abs() < NO_BOUND {
                        *counts.entry(bound.to_bits()).or_default() += 1;
                    }
                }
            }
        }
        counts
    }

    fn lookups(self) -> Vec<Lookup<'a>> {
        let lookup = |node: &Node| {
            let Op::Gather { axis } = node.op else { return None };
            let table = stored_weight(self.graph, node.input(0)?)?;
            let axis = axis_index(axis, table.shape().len()).ok()?;
            Some(Lookup { table, axis, indices: node.input(1)?, result: node.output(0)? })
        };
        let lookups = self.nodes.iter().filter_map(|&node| lookup(&self.graph[node]));
        lookups.filter(|lookup| self.graph[lookup.indices].constant().is_none()).collect()
    }

    /// How much the Slices take at most from the open axes of the inputs.
    fn limits(self) -> BTreeSet<Limit> {
        let mut limits = BTreeSet::new();
        for &node in self.nodes.iter().filter(|&&node| self.graph[node].op == Op::Slice) {
            let operands = self.graph.operands(node);
            let (Ok(shape), Ok(all_bounds)) = (operands.shape(0), slice_bounds(&operands)) else { continue };
            for bounds in all_bounds {
                // Either the first so many are taken, or the last so many.
                let most = if bounds.start < 0 { bounds.start.saturating_neg() } else { bounds.end };
                if (1..LONGEST_AXIS).contains(&most) {
                    limits.extend(Limit::new(self.graph, &shape[bounds.axis], most as usize));
                }
            }
        }
        limits
    }
}

fn float_scalar(graph: &Graph, value: ValueId) -> Option<f64> {
    let tensor = stored(graph, value)?;
    if tensor.dtype().is_float() { tensor.to_scalar() } else { None }
}

/// The rows in which `other` differs from the table of `lookup`, worst first. `None` if there are none, or if most
/// do: then a later layer has been folded into the table, and any index checks that.
fn few_differing_rows(lookup: &Lookup, other: &Tensor, tolerance: f64) -> Option<Vec<usize>> {
    if lookup.table.is_empty() || !lookup.table.dtype().is_computable() {
        return None;
    }
    let extremes = Extremes::of_slices(lookup.table, other, lookup.axis);
    let allowed = tolerance * extremes.iter().map(|row| row.value).fold(0.0, f64::max);
    let mut rows: Vec<_> = (0..extremes.len()).filter(|&row| extremes[row].gap > allowed).collect();
    let equal_rows = extremes.iter().filter(|row| row.gap == 0.0).count();
    if rows.is_empty() || 2 * equal_rows < extremes.len() {
        return None;
    }
    rows.sort_by(|&a, &b| extremes[b].gap.total_cmp(&extremes[a].gap));
    Some(rows)
}

/// A Clip, Relu or Identity on a tensor that can take any value.
struct Clamp<'a> {
    /// The name of that tensor.
    operand: &'a str,
    range: [f64; 2],
}

impl<'a> Clamp<'a> {
    fn is_like(&self, other: &Self, tolerance: f64) -> bool {
        let is_close =
            |(a, b): (f64, f64)| a == b || (a - b).abs() <= tolerance * a.abs().min(b.abs()).max(1.0);
        self.range.into_iter().zip(other.range).all(is_close)
    }

    /// The clamp that computes `value`, if one does.
    fn of(graph: &'a Graph, value: ValueId) -> Option<Self> {
        let node = &graph[graph[value].producer()?];
        let bound = |port: usize, absent: f64| {
            let Some(value) = node.input(port) else { return Some(absent) };
            let bound = float_scalar(graph, value)?;
            Some(if bound.abs() < NO_BOUND { bound } else { absent })
        };
        let range = match node.op {
            Op::Clip => [bound(1, f64::NEG_INFINITY)?, bound(2, f64::INFINITY)?],
            Op::Unary(Unary::Relu) => [0.0, f64::INFINITY],
            Op::Identity => [f64::NEG_INFINITY, f64::INFINITY],
            _ => return None,
        };
        // After a Sigmoid or another Clip, a rewrite may well drop a bound that nothing reaches.
        let operand = node.input(0)?;
        let is_unbounded = match graph.producer(operand) {
            Some((_, Op::Conv(_) | Op::ConvTranspose(_) | Op::Gemm(_) | Op::MatMul)) => true,
            Some((_, Op::BatchNormalization { .. })) => true,
            Some(_) => false,
            None => graph.inputs().contains(&operand),
        };
        is_unbounded.then(|| Self { operand: graph[operand].name(), range })
    }
}
