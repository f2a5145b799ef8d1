//! Follows one axis through a graph, and finds the layer for each group that is local along it.

use std::collections::HashSet;
use std::ops::Range;

use super::{Halo, Layer};
use crate::graph::{Graph, ValueId};
use crate::memory::{Group, Groups, storage};
use crate::ops::{Halt, Inferred, Op, Read, ensure};

/// The groups of a graph, and how each can be computed in bands.
#[derive(Debug)]
pub(crate) struct Layers<'g> {
    pub groups: &'g Groups<'g>,
    pub halo: Halo,
    /// For each group, a layer for each of its outputs, or why it cannot be banded.
    pub of_group: Vec<Inferred<Vec<Layer>>>,
    /// For each group, what it needs whole even when it is banded.
    pub(super) whole_reads: Vec<Vec<ValueId>>,
    /// As [`Groups::lifetimes`] and [`Groups::crossing`] give them.
    lifetimes: Vec<Range<usize>>,
    pub crossing: Vec<usize>,
    /// The axis along which each value comes in bands, or is wanted in them.
    axes: Vec<Option<usize>>,
}

impl<'g> Layers<'g> {
    /// Along `axis` of the windowed layers' outputs or, if there are none, of the graph's inputs.
    pub fn along(groups: &'g Groups<'g>, axis: usize, halo: Halo) -> Self {
        let (graph, count) = (groups.graph, groups.list.len());
        let lifetimes = groups.lifetimes(&(0..count).collect::<Vec<_>>());
        let mut layers = Self {
            groups,
            halo,
            of_group: vec![Err(Halt::Invalid("the axis does not reach it".into())); count],
            whole_reads: Vec::new(),
            crossing: groups.crossing(&lifetimes),
            lifetimes,
            axes: vec![None; graph.value_bound()],
        };
        let windowed: Vec<_> = (0..count).filter(|&index| layers.is_windowed(index)).collect();
        for &index in &windowed {
            let group = &groups.list[index];
            let reduced = |why| Ok(vec![Layer::reduction(graph, &group.nodes, axis).ok_or(why)?]);
            layers.settle(index, layers.banded(group, axis).or_else(reduced));
        }
        if windowed.is_empty() {
            graph.inputs().iter().for_each(|input| layers.axes[input.index()] = Some(axis));
        }
        layers.follow(false);
        if axis > 0 {
            layers.follow(true);
        }
        (0..count).for_each(|index| layers.follow_forwards(index));
        layers.whole_reads = (0..count).map(|index| layers.needed_whole(index)).collect();
        layers
    }

    pub fn graph(&self) -> &'g Graph {
        self.groups.graph
    }

    pub fn count(&self) -> usize {
        self.of_group.len()
    }

    pub fn is_windowed(&self, group: usize) -> bool {
        self.graph()[self.groups.list[group].main()].op.is_windowed()
    }

    /// Whether the region that starts at group `start` can go on through `group`.
    pub fn extends(&self, start: usize, group: usize) -> bool {
        let comes_before = |&value: &ValueId| self.producer(value).is_none_or(|producer| producer < start);
        let mut unbanded = self.groups.list.get(group).into_iter().flat_map(|group| &group.reads);
        self.of_group.get(group).is_some_and(Result::is_ok)
            && self.whole_reads[group].iter().all(comes_before)
            && unbanded.all(|value| self.band_axis(*value).is_some() || comes_before(value))
    }

    /// The layers of the groups in `region`.
    pub fn within(&self, region: Range<usize>) -> impl Iterator<Item = &Layer> {
        self.of_group[region].iter().flatten().flatten()
    }

    /// The layers of one group; none if it cannot be banded.
    pub fn of(&self, group: usize) -> &[Layer] {
        self.of_group[group].as_deref().unwrap_or_default()
    }

    /// Whether `value` is still needed at the boundary before `group`.
    pub fn outlives(&self, value: ValueId, group: usize) -> bool {
        self.lifetimes[value.index()].end > group
    }

    /// The group that computes `value`.
    pub fn producer(&self, value: ValueId) -> Option<usize> {
        self.lifetimes[value.index()].start.checked_sub(1)
    }

    /// The banded reads of `layer` that a schedule must supply: the writer slices constants itself.
    pub fn scheduled_reads<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = (ValueId, &'a Read)> {
        layer.reads(self.graph()).filter(|&(value, _)| self.groups.is_dynamic(value))
    }

    /// The bytes of one row of `value` along `axis`.
    pub fn row_bytes(&self, value: ValueId, axis: usize) -> usize {
        self.groups.data_bytes(value).div_ceil(self.graph()[value].fact().size(axis).unwrap_or(1).max(1))
    }

    /// The axis along which the producer of `value` gives it in bands, if it does.
    fn band_axis(&self, value: ValueId) -> Option<usize> {
        self.of(self.producer(value)?).first().filter(|layer| layer.gives_bands()).map(|layer| layer.axis)
    }

    /// What a group reads on some port that is not banded, or not along the axis that it comes in.
    fn needed_whole(&self, index: usize) -> Vec<ValueId> {
        let (graph, group) = (self.graph(), &self.groups.list[index]);
        let suits =
            |(value, read): &(ValueId, &Read)| self.band_axis(*value).is_none_or(|axis| axis == read.axis);
        let reads = self.of(index).first().into_iter().flat_map(|layer| layer.reads(graph)).filter(suits);
        let (ports, mut banded): (HashSet<_>, HashSet<_>) =
            reads.map(|(value, read)| (read.port, value)).unzip();
        for (_, input) in
            graph[group.main()].inputs.iter().enumerate().filter(|(port, _)| !ports.contains(port))
        {
            input.map(|value| banded.remove(&storage(graph, value)));
        }
        group.reads.iter().copied().filter(|value| !banded.contains(value)).collect()
    }

    fn banded(&self, group: &Group, axis: usize) -> Inferred<Vec<Layer>> {
        let layer = |port| Layer::new(self.graph(), &group.nodes, port, axis, self.halo);
        let layers: Vec<_> = (0..group.outputs.len()).map(layer).collect::<Inferred<_>>()?;
        ensure!(
            layers.iter().any(|layer| layer.cuts().most_bands() > 1),
            "its result has one row along the axis"
        );
        Ok(layers)
    }

    /// Records the layers of a group, and the axes that they imply for its results and operands.
    fn settle(&mut self, group: usize, layers: Inferred<Vec<Layer>>) {
        for layer in layers.iter().flatten() {
            self.axes[layer.output.index()] = Some(layer.axis).filter(|_| layer.gives_bands());
            for (value, read) in layer.reads(self.groups.graph) {
                self.axes[value.index()].get_or_insert(read.axis);
            }
        }
        self.of_group[group] = layers;
    }

    fn is_open(&self, group: usize) -> bool {
        self.of_group[group].is_err() && !self.is_windowed(group)
    }

    /// Spreads the known axes forwards, then backwards. Where it `resumes`, an axis that was lost starts anew.
    fn follow(&mut self, resumes: bool) {
        for index in 0..self.count() {
            self.follow_forwards(index);
            if resumes {
                self.resume(index);
            }
        }
        (0..self.count()).rev().for_each(|index| self.follow_backwards(index));
    }

    /// Takes the rows of a matrix product that no axis reaches, as after a transformer has made tokens of an image.
    fn resume(&mut self, index: usize) {
        let (graph, group) = (self.graph(), &self.groups.list[index]);
        let node = &graph[group.main()];
        let is_unreached = |left: ValueId| self.groups.is_dynamic(left) && self.axes[left.index()].is_none();
        let is_product = matches!(node.op.unquantized(), Op::MatMul | Op::Gemm(_));
        if is_product
            && self.is_open(index)
            && node.input(0).is_some_and(|left| is_unreached(storage(graph, left)))
            && let Some(rank @ 2..) = graph[group.outputs[0]].fact().rank()
            && let Ok(layers) = self.banded(group, rank - 2)
        {
            self.settle(index, Ok(layers));
        }
    }

    /// Looks for an axis of the group's result that follows the axis of one of its operands.
    fn follow_forwards(&mut self, index: usize) {
        let (graph, group) = (self.graph(), &self.groups.list[index]);
        for &operand in &group.reads {
            let Some(axis) = self.axes[operand.index()].filter(|_| self.is_open(index)) else { continue };
            let follows = |layers: &Vec<Layer>| {
                layers[0].reads(graph).any(|(value, read)| (value, read.axis) == (operand, axis))
            };
            let rank = graph[group.outputs[0]].fact().rank().unwrap_or(0);
            let candidates = (0..rank).filter_map(|axis| self.banded(group, axis).ok());
            let found = candidates
                .chain(Layer::reduction(graph, &group.nodes, axis).map(|layer| vec![layer]))
                .find(follows);
            let why_not = || match self.banded(group, axis) {
                Err(why) if axis < rank || rank == 0 => why,
                _ => Halt::Invalid("it needs the whole axis".into()),
            };
            self.settle(index, found.ok_or_else(why_not));
        }
    }

    fn follow_backwards(&mut self, index: usize) {
        let group = &self.groups.list[index];
        if let Some(axis) =
            group.outputs.iter().find_map(|value| self.axes[value.index()]).filter(|_| self.is_open(index))
        {
            self.settle(index, self.banded(group, axis));
        }
    }
}
