//! Cuts every convolution into the slices asked for.

use std::rc::Rc;
use std::str::FromStr;

use super::every_conv::EveryConv;
use super::{Halo, Plan, Region, TileError, tile_conv};
use crate::bands::{Cut, Layers, Pace, Profile, Turns, reorder};
use crate::graph::{Graph, NodeId, PatchBuilder};
use crate::memory::Io;
use crate::recipes::{Entry, Kind, Parameter};
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::words::suggestion;

const NAME: &str = "tile";

pub(super) const HALO: Parameter =
    Parameter::new("halo", Kind::Choice(&["carry", "recompute"]), "What bands do about shared rows")
        .or("carry");

pub(super) const ENTRY: Entry = Entry::new(NAME, "Compute convolutions in slices along an axis", |set| {
    let axis = set.get("axis")?;
    let depth = set.get("depth")?;
    let halo = set.get("halo")?;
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
            self.layer_by_layer(rewriter, convs);
            return Ok(());
        }
        reorder(rewriter.model().graph_mut(), Io::Counted);
        let layers = Layers::new(rewriter.graph(), Profile::onnxruntime(Io::Counted), &[self.axis]);
        let joins_results = self.depth != Depth::Auto;
        let cut = Cut { halo: self.halo, pace: Pace::Exact, joins_results, ..Cut::new(0, self.slices) };
        let every_conv = EveryConv { turns: Rc::new(Turns::new(&layers)), cut };
        let solution = match self.depth {
            Depth::Layers(depth) => every_conv.to_depth(depth),
            Depth::Auto => every_conv.for_memory(&rewriter.progress())?,
        };
        let mut written = solution.write(NAME)?;
        // The user asked for every convolution, so each that stays whole gets its reason.
        for (index, layer) in layers.list.iter().enumerate().skip(layers.input_count()) {
            if let Err(why) = &layer.access[0]
                && layers.graph()[layer.main()].op.is_convolution()
            {
                written.left_whole.insert(index, (layer.main(), why.to_string()));
            }
        }
        Ok(written.apply(rewriter)?)
    }

    /// Each convolution is a region of its own.
    fn layer_by_layer(&self, rewriter: &mut Rewriter, convs: Vec<NodeId>) {
        let mut regions = Vec::new();
        for conv in convs {
            let Some(applied) = rewriter.offer(&OneConv(self), conv) else { continue };
            let graph = rewriter.graph();
            let Some(join) = applied.added.last().map(|&join| &graph[join]) else { continue };
            let tensor = join.outputs().map(|tensor| graph[tensor].name().into()).collect();
            regions.push(Region {
                halo: Halo::Recompute,
                ..Region::new(tensor, self.axis, join.inputs().count())
            });
        }
        Plan::new(regions).add_to(rewriter.model());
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
        if is_open {
            // An open batch is no obstacle, unless it is the axis to cut.
            TileError::require_fixed_sizes(graph, self.axis.min(1))?;
        }
        Ok(())
    }
}

impl Recipe for Tile {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        self.run(rewriter).map_err(|error| error.of_recipe(NAME))
    }

    fn repeats(&self) -> bool {
        false
    }
}

/// [`tile_conv`] as a recipe, so that the engine guards its patch and records its refusals.
struct OneConv<'a>(&'a Tile);

impl Recipe for OneConv<'_> {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        tile_conv(patch, node, self.0.axis, self.0.slices)
    }
}
