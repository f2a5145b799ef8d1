//! Cuts every convolution into the slices asked for.

use std::collections::HashMap;
use std::str::FromStr;

use super::outline::Outline;
use super::plan::Plan;
use super::search::{Choices, Goal, search};
use super::{Halo, TileError, tile_conv};
use crate::bands::{Banding, Layer, Layers, Schedule, Stage};
use crate::graph::{Graph, NodeId, PatchBuilder};
use crate::memory::{Groups, Io, reorder};
use crate::recipes::{Entry, Kind, Parameter};
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::words::suggestion;

const NAME: &str = "tile";

pub(super) const HALO: Parameter =
    Parameter::new("halo", Kind::Choice(&["carry", "recompute"]), "What bands do about shared rows")
        .or("carry");

pub(super) const ENTRY: Entry = Entry::new(NAME, "Compute convolutions in slices along an axis", |set| {
    let (axis, depth, halo) = (set.get("axis")?, set.get("depth")?, set.get("halo")?);
    Ok(Box::new(Tile { slices: set.get("slices")?, axis, depth, halo, nodes: set.names("node").to_vec() }))
})
.with(&[
    Parameter::new("slices", Kind::Count, "How many slices"),
    Parameter::new("axis", Kind::Index, "The axis of a Conv's output: batch, channels, then spatial").or("2"),
    Parameter::new("depth", Kind::Text("a number or auto"), "Windowed layers between two joins").or("auto"),
    HALO,
    Parameter::new("node", Kind::Names, "Only these Convs"),
]);

/// Tiling by receptive field: each slice of a result is computed from the slice of the input that it needs.
///
/// ```
/// use aidge_rs::{Cost, Io, Model, recipes::Tile, rewrite::Pipeline};
///
/// let mut model = Model::load("models/mobilenet.onnx")?;
/// let before = Cost::of(model.graph(), Io::Counted);
/// Pipeline::new().then(Tile::new(4)).apply(&mut model)?;
/// let after = Cost::of(model.graph(), Io::Counted);
/// assert!(after.peak_bytes < before.peak_bytes && after.multiply_adds == before.multiply_adds);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tile {
    /// How many slices. A result with fewer rows gets one per row.
    pub slices: usize,
    /// The axis, counted in a convolution's output: batch, channels, then the spatial axes.
    pub axis: usize,
    /// How long slices stay apart. Axes 0 and 1, and a choice of `nodes`, imply one layer.
    pub depth: Depth,
    /// What slices do about the rows that they share.
    pub halo: Halo,
    /// The convolutions to tile, by their own name or that of their result; all if empty.
    pub nodes: Vec<String>,
}

/// How long the slices of [`Tile`] stay apart.
///
/// ```
/// use aidge_rs::recipes::Depth;
/// assert_eq!(["auto", "3"].map(|text| text.parse()), [Ok(Depth::Auto), Ok(Depth::Layers(3))]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Depth {
    /// As long as keeps peak memory lowest.
    #[default]
    Auto,
    /// Through up to this many convolutions and poolings. With one, only convolutions are cut.
    Layers(usize),
}

impl FromStr for Depth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(layers @ 1..) => Ok(Self::Layers(layers)),
            _ if text.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            _ => Err("a depth is a whole number from 1, or `auto`".into()),
        }
    }
}

impl Tile {
    /// `slices` along the first spatial axis, at [`Depth::Auto`], with carried halos.
    pub fn new(slices: usize) -> Self {
        Self { slices, axis: 2, depth: Depth::Auto, halo: Halo::Carry, nodes: Vec::new() }
    }

    /// Whether each convolution is cut and joined on its own.
    pub(crate) fn is_layer_by_layer(&self) -> bool {
        matches!(self.depth, Depth::Layers(..=1))
            || self.axis < 2
            || !self.nodes.is_empty()
            || self.slices == 1
    }

    fn run(&self, rewriter: &mut Rewriter) -> Result<(), TileError> {
        let convs = self.convolutions(rewriter.graph())?;
        self.check(rewriter.graph(), &convs)?;
        if self.is_layer_by_layer() {
            for conv in convs {
                rewriter.offer(&OneConv(self), conv);
            }
            return Ok(());
        }
        reorder(rewriter.model().graph_mut(), Io::Counted);
        let groups = Groups::of(rewriter.graph(), Io::Counted);
        let layers = Layers::along(&groups, self.axis, self.halo);
        let plan = match self.depth {
            Depth::Layers(depth) => self.plan_to_depth(&layers, depth),
            Depth::Auto => self.plan_for_memory(&layers),
        };
        let mut written = plan.write(&layers, NAME)?;
        for (index, group) in groups.list.iter().enumerate() {
            if let (Err(why), true) =
                (&layers.of_group[index], groups.graph[group.main()].op.is_convolution())
            {
                written.left_whole.insert(index, (group.main(), why.to_string()));
            }
        }
        Ok(written.apply(rewriter)?)
    }

    fn convolutions(&self, graph: &Graph) -> Result<Vec<NodeId>, TileError> {
        let all = || graph.nodes().filter(|&node| graph[node].op.is_convolution());
        let named = |name: &String| match graph.find_node(name) {
            Some(node) if graph[node].op.is_convolution() => Ok(node),
            Some(node) => {
                Err(TileError::NotAConvolution { name: name.clone(), op: graph[node].op.name().into() })
            }
            None => {
                let advice = suggestion(name, all().map(|node| graph.label(node)));
                Err(TileError::NoSuchNode { name: name.clone(), advice })
            }
        };
        let chosen: Vec<_> = self.nodes.iter().map(named).collect::<Result<_, _>>()?;
        Ok(all().filter(|node| chosen.is_empty() || chosen.contains(node)).collect())
    }

    fn check(&self, graph: &Graph, convs: &[NodeId]) -> Result<(), TileError> {
        if !(1..=crate::limits::SLICES).contains(&self.slices) {
            return Err(TileError::Slices(self.slices));
        }
        let results = || convs.iter().filter_map(|&conv| graph[graph[conv].output(0)?].fact().shape());
        if let Some(rank) = results().map(<[_]>::len).max().filter(|&rank| rank <= self.axis) {
            let why = format!("the results of the convolutions have axes 0 to {}", rank - 1);
            return Err(TileError::NoSuchAxis { axis: self.axis, why });
        }
        let is_open = results().any(|shape| shape.get(self.axis).is_some_and(|dim| dim.fixed().is_none()));
        is_open.then(|| TileError::open_size(graph, self.axis.min(1))).flatten().map_or(Ok(()), Err)
    }

    fn banding(&self) -> Banding {
        Banding { bands: self.slices, slack: 2, is_even: false, joins: self.depth != Depth::Auto }
    }

    fn plan_for_memory(&self, layers: &Layers) -> Plan {
        let choices = EveryConv { layers, banding: self.banding() };
        let least = search(layers, &choices, Goal::Peak, usize::MAX).unwrap_or_default();
        search(layers, &choices, Goal::Nodes, least.peak).unwrap_or(least)
    }

    /// Each region goes on until some path through it would pass more than `depth` windowed layers.
    fn plan_to_depth(&self, layers: &Layers, depth: usize) -> Plan {
        let (mut stages, mut start) = (Vec::new(), 0);
        while start < layers.count() {
            let mut depths: Vec<usize> = Vec::new();
            for group in (start..).take_while(|&group| layers.extends(start, group)) {
                let reads = layers.groups.list[group].reads.iter();
                let before = reads
                    .filter_map(|&value| Some(depths[layers.producer(value)?.checked_sub(start)?]))
                    .max();
                match before.unwrap_or(0) + usize::from(layers.is_windowed(group)) {
                    reached if reached <= depth => depths.push(reached),
                    _ => break,
                }
            }
            let end = start + depths.len().max(1);
            if depths.iter().any(|&reached| reached > 0) {
                stages.push(Stage { groups: start..end, banding: Some(self.banding()) });
            } else {
                stages.extend((start..end).map(|group| Stage { groups: group..group + 1, banding: None }));
            }
            start = end;
        }
        Plan { stages, ..Plan::default() }
    }
}

impl Recipe for Tile {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        self.run(rewriter).map_err(|error| RewriteError::new(NAME, error))
    }

    fn repeats(&self) -> bool {
        false
    }
}

struct OneConv<'a>(&'a Tile);

impl Recipe for OneConv<'_> {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        tile_conv(patch, node, self.0.axis, self.0.slices)
    }
}

/// No convolution stays whole, and each gets exactly its slices.
struct EveryConv<'a> {
    layers: &'a Layers<'a>,
    banding: Banding,
}

impl EveryConv<'_> {
    fn is_convolution(&self, layer: &Layer) -> bool {
        self.layers.graph()[layer.main()].op.is_convolution()
    }
}

impl Choices for EveryConv<'_> {
    fn keeps(&self, group: usize) -> bool {
        !self.layers.of(group).iter().any(|layer| self.is_convolution(layer))
    }

    fn bandings(&self, region: &Outline) -> Vec<Banding> {
        // Past this, the halos would use up the first layers' rows before the last band.
        let is_possible = region.groups == 1 || region.halo_rows <= region.rows;
        let banding = Banding { bands: self.banding.bands.min(region.rows), ..self.banding };
        is_possible.then_some(banding).into_iter().collect()
    }

    fn accepts(&self, schedule: &Schedule) -> bool {
        let mut counts = HashMap::new();
        schedule.computed().for_each(|layer| *counts.entry(layer.output).or_insert(0) += 1);
        let mut convs =
            self.layers.within(schedule.stage.groups.clone()).filter(|layer| self.is_convolution(layer));
        let has_its_slices =
            |conv: &Layer| counts.get(&conv.output) == Some(&self.banding.bands.min(conv.cuts().size));
        schedule.stage.groups.len() == 1 || convs.all(has_its_slices)
    }
}
