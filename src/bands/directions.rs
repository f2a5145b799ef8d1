//! Follows one axis through a graph.
//!
//! The rows of an image are axis 2 of a Conv, axis 1 after a Transpose to channels-last, and a share of axis 1 once a
//! Reshape has made tokens of the pixels. A direction is that one axis, as each tensor has it.
//!
//! The search starts at windowed layers, whose axis is known, and spreads to their readers. A pass backwards then
//! reaches what comes before them, and a second pass forwards the branches that leave from there.

use std::cmp::Reverse;

use super::groups::Group;
use super::{Access, Groups};
use crate::graph::{ValueId, storage};
use crate::ops::{Halt, Inferred, Op, ensure};

/// For each group, how each of its outputs is cut, or why it cannot be.
pub(super) type Direction = Vec<Inferred<Vec<Access>>>;

/// The direction of `axis`, counted in the results of windowed layers or, if there are none, in the graph's inputs.
pub(super) fn follow(groups: &Groups, axis: usize) -> Direction {
    let graph = groups.graph;
    let mut search = Search {
        groups,
        axis,
        found: vec![Err(Halt::Invalid("the axis does not reach it".into())); groups.list.len()],
        given: vec![None; graph.value_bound()],
        wanted: vec![Vec::new(); graph.value_bound()],
    };
    let has_windows = groups.list.iter().any(|group| graph[group.main()].op.is_windowed());
    if !has_windows {
        for input in graph.inputs() {
            search.given[input.index()] = Some(axis);
        }
    }
    // Where there are windows, axis 0 is the batch, which the rows of a product are not.
    let may_start_at_products = axis > 0 || !has_windows;
    for index in 0..groups.list.len() {
        search.forwards(index);
        search.start_at_window(index);
        if may_start_at_products {
            search.start_at_product(index);
        }
    }
    for index in (0..groups.list.len()).rev() {
        search.backwards(index);
    }
    // Side branches of what was found on the way back.
    for index in 0..groups.list.len() {
        search.forwards(index);
    }
    search.found
}

struct Search<'a> {
    groups: &'a Groups<'a>,
    axis: usize,
    found: Direction,
    /// For each value, the axis along which its producer gives it in bands.
    given: Vec<Option<usize>>,
    /// For each value, the axes along which later groups read it.
    wanted: Vec<Vec<usize>>,
}

impl Search<'_> {
    /// Looks for an axis of the group's result that follows the axis of an operand.
    fn forwards(&mut self, index: usize) {
        let group = &self.groups.list[index];
        // The largest operand decides: the scores of attention, and not their mask.
        let mut operands = group.reads.clone();
        operands.sort_by_key(|&operand| Reverse(self.groups.elements(operand)));
        for operand in operands {
            let known = self.given[operand.index()].or(self.wanted[operand.index()].first().copied());
            if let (Some(axis), Err(_)) = (known, &self.found[index]) {
                let accesses = self.following(group, operand, axis);
                self.settle(index, accesses);
            }
        }
    }

    /// The finest cut of `group` that reads `operand` along `axis`.
    fn following(&self, group: &Group, operand: ValueId, axis: usize) -> Inferred<Vec<Access>> {
        let graph = self.groups.graph;
        let reads_along_axis = |access: &Access| {
            access
                .reads
                .iter()
                .any(|read| read.axis == axis && self.operand(group, read.port) == Some(operand))
        };
        if let Some(access) = Access::reduced(graph, group.main(), axis).filter(reads_along_axis) {
            return Ok(vec![access]);
        }
        let rank = graph[group.outputs[0]].fact().rank().unwrap_or(0);
        let mut why_not = Halt::Invalid("it needs the whole axis".into());
        // A Reshape's axis of size one follows it too, but as a single band.
        let mut finest: Option<Vec<Access>> = None;
        let bands = |accesses: &[Access]| accesses[0].cuts.most_bands();
        for own_axis in 0..rank {
            let to_beat = finest.as_deref().map_or(0, bands);
            match self.along(group, own_axis) {
                Ok(accesses) if reads_along_axis(&accesses[0]) && bands(&accesses) > to_beat => {
                    finest = Some(accesses)
                }
                Err(why) if own_axis == axis => why_not = why,
                _ => {}
            }
        }
        finest.ok_or(why_not)
    }

    /// Cuts a windowed layer that no axis reaches along the axis that the search is for.
    fn start_at_window(&mut self, index: usize) {
        let graph = self.groups.graph;
        let group = &self.groups.list[index];
        if self.found[index].is_err() && graph[group.main()].op.is_windowed() {
            let accesses = match Access::reduced(graph, group.main(), self.axis) {
                Some(access) => Ok(vec![access]),
                None => self.starting_along(group, self.axis),
            };
            self.settle(index, accesses);
        }
    }

    /// Takes the rows of a matrix product that no axis reaches, as after a transformer has mixed up an image.
    fn start_at_product(&mut self, index: usize) {
        let graph = self.groups.graph;
        let group = &self.groups.list[index];
        let is_product =
            matches!(graph[group.main()].op.unquantized(), Op::MatMul | Op::MatMulInteger | Op::Gemm(_));
        if is_product
            && self.found[index].is_err()
            && self.operand(group, 0).is_some_and(|left| self.groups.is_dynamic(left))
            && let Some(rank @ 2..) = graph[group.outputs[0]].fact().rank()
            && let Ok(accesses) = self.starting_along(group, rank - 2)
        {
            self.settle(index, Ok(accesses));
        }
    }

    /// Gives a group the axis that its readers want, unless its present axis suits one of them.
    fn backwards(&mut self, index: usize) {
        let group = &self.groups.list[index];
        let op = &self.groups.graph[group.main()].op;
        let wanted: Vec<usize> =
            group.outputs.iter().flat_map(|value| &self.wanted[value.index()]).copied().collect();
        let may_change = match &self.found[index] {
            Ok(accesses) => !wanted.contains(&accesses[0].axis) && (op.is_elementwise() || *op == Op::Expand),
            Err(_) => !op.is_windowed(),
        };
        if let Some(&axis) = wanted.first()
            && may_change
        {
            let accesses = self.along(group, axis);
            if accesses.is_ok() || self.found[index].is_err() {
                self.settle(index, accesses);
            }
        }
        for access in self.found[index].iter().flatten() {
            for read in &access.reads {
                if let Some(operand) = self.operand(group, read.port) {
                    self.wanted[operand.index()].push(read.axis);
                }
            }
        }
    }

    /// Records how a group is cut, for its readers to follow.
    fn settle(&mut self, index: usize, accesses: Inferred<Vec<Access>>) {
        for (access, output) in accesses.iter().flatten().zip(&self.groups.list[index].outputs) {
            self.given[output.index()] = access.gives_bands().then_some(access.axis);
        }
        self.found[index] = accesses;
    }

    /// As [`Self::along`], but a direction only starts where there is more than one band.
    fn starting_along(&self, group: &Group, axis: usize) -> Inferred<Vec<Access>> {
        let accesses = self.along(group, axis)?;
        let can_be_cut = accesses.iter().any(|access| access.cuts.most_bands() > 1);
        ensure!(can_be_cut, "its result has one row along the axis");
        Ok(accesses)
    }

    /// How each output of `group` is cut along its own `axis`.
    fn along(&self, group: &Group, axis: usize) -> Inferred<Vec<Access>> {
        let graph = self.groups.graph;
        // Bands would leave such a node in the graph, and with it all that it reads.
        ensure!(group.outputs.iter().any(|&value| graph[value].is_used()), "nothing reads its result");
        let counts_as_8_bit =
            |&read: &ValueId| self.groups.counted_bytes(read) > 0 && self.groups.is_narrowed(read);
        ensure!(
            !group.reads.iter().any(counts_as_8_bit),
            "slices of its input would take more than it does whole"
        );
        if let Some(found) = &group.normalization {
            if let Some(access) = Access::normalized(graph, &group.nodes, found, axis) {
                return Ok(vec![access]);
            }
            // Along an axis that it does not normalise over, a single node is cut like any other.
            ensure!(found.nodes.len() == 1, "it needs the whole axis");
        }
        (0..group.outputs.len()).map(|port| Access::local(graph, &group.nodes, port, axis)).collect()
    }

    /// The tensor that holds the main node's operand.
    fn operand(&self, group: &Group, port: usize) -> Option<ValueId> {
        let graph = self.groups.graph;
        Some(storage(graph, graph[group.main()].input(port)?))
    }
}
