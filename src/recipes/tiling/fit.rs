//! Tiles as little as it takes to bring peak memory within a budget.

use super::advice::roomier;
use super::key_blocks::{BLOCKS, FEWEST_KEYS, in_key_blocks};
use super::obstacle::obstacles;
use super::planner::{Freedom, Planner, axes_to_try, layers_of};
use super::replay::replay;
use super::solution::Solution;
use super::{Arithmetic, Budget, Halo, TileError};
use crate::bands::{Profile, reorder};
use crate::graph::{Graph, Patch};
use crate::memory::{Io, Timeline};
use crate::model::Model;
use crate::progress::Progress;
use crate::recipes::{Entry, Kind, Parameter};
use crate::rewrite::{Recipe, RewriteError, Rewriter};

pub(super) const NAME: &str = "fit";

/// If the least peak is above 1/N of the untiled one, the summary says what holds it.
const LITTLE_GAIN: usize = 2;

/// Blocks of keys take many nodes, so they must save 1/N of the peak.
const WORTH_BLOCKS: usize = 20;

pub(super) const ENTRY: Entry =
    Entry::new(NAME, "Tile as little as it takes to meet a memory budget", |set| {
        Ok(Box::new(Fit {
            budget: set.get("memory")?,
            io: if set.get("exclude-io")? { Io::Excluded } else { Io::Counted },
            axis: set.optional("axis")?,
            halo: set.get("halo")?,
            max_arithmetic: set.optional("max-arithmetic")?,
        }))
    })
    .with(&[
        Parameter::new("memory", Kind::Text("a size or min"), "The budget, such as 256KiB"),
        Parameter::new("exclude-io", Kind::Flag, "Leave inputs and outputs out of the figure").or("false"),
        Parameter::new("axis", Kind::Index, "Only this axis of a Conv's output"),
        super::tile::HALO,
        Parameter::new(
            "max-arithmetic",
            Kind::Text("a factor or any"),
            "The most multiply-adds, such as 1.1",
        ),
    ]);

/// Orders and tiles a graph so that its peak memory, as [`Cost`](crate::Cost) gives it, is within a budget.
/// [`workflows::fit`](crate::workflows::fit) also simplifies the model first, and verifies the result.
///
/// ```
/// use aidge_rs::recipes::{Budget, Fit};
/// use aidge_rs::{Cost, Io, Model, rewrite::Pipeline};
///
/// let mut model = Model::load("models/mobilenet.onnx")?;
/// let budget = Cost::of(model.graph(), Io::Counted).peak_bytes / 2;
/// Pipeline::new().then(Fit::new(Budget::Bytes(budget))).apply(&mut model)?;
/// assert!(Cost::of(model.graph(), Io::Counted).peak_bytes <= budget);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fit {
    /// The most that may be live at once.
    pub budget: Budget,
    /// Whether inputs and outputs count.
    pub io: Io,
    /// The axis to cut, counted in a convolution's output; `None` tries them all.
    pub axis: Option<usize>,
    /// What bands do about the rows that they share.
    pub halo: Halo,
    /// The most multiply-adds. Above the untiled model's, halos and tensors may be computed again in place of being
    /// kept. `None` allows no more, or with [`Halo::Recompute`] any number.
    pub max_arithmetic: Option<Arithmetic>,
}

impl Fit {
    /// With inputs and outputs counted, any axis, carried halos, and no more arithmetic.
    pub fn new(budget: Budget) -> Self {
        Self { budget, io: Io::Counted, axis: None, halo: Halo::Carry, max_arithmetic: None }
    }

    pub(super) fn freedom(&self) -> Freedom {
        Freedom::new(self.halo, self.max_arithmetic)
    }

    fn run(&self, rewriter: &mut Rewriter, progress: &Progress) -> Result<(), TileError> {
        TileError::require_fixed_sizes(rewriter.graph(), 1)?;
        // Verification asks for the plan of a large model again, at a smaller size.
        if let Some(plan) = rewriter.plan_to_follow.take() {
            return replay(rewriter, &plan, NAME);
        }
        // An axis that does not exist is an error even if the model fits as it is.
        axes_to_try(rewriter.graph(), self.axis)?;
        reorder(rewriter.model().graph_mut(), self.io);
        let (untiled, unknown) = self.peak(rewriter.graph())?;
        if let Some(tensor) = unknown {
            rewriter.note(format!("The peak leaves out `{tensor}`, and any other tensor of unknown size"));
        }
        let budget = self.budget.bytes().unwrap_or(0);
        if untiled <= budget {
            return Ok(());
        }
        let (key_blocks, written, roomier) =
            self.with_least(rewriter.graph(), untiled, progress, |planner, least, key_blocks| {
                // A budget below the least plan gets that plan all the same, to measure it for the refusal.
                let solution = planner.fastest(least.peak.max(budget), least)?;
                let mut written = solution.write(NAME)?;
                written.plan.key_blocks = if key_blocks.is_some() { BLOCKS } else { 1 };
                let roomier =
                    if self.budget == Budget::Least { roomier(planner, &solution, least) } else { None };
                Ok((key_blocks, written, roomier))
            })?;

        let original = rewriter.model().clone();
        if let Some(patch) = key_blocks {
            rewriter.apply(patch)?;
        }
        written.apply(rewriter)?;
        if rewriter.is_stopped() {
            return Ok(());
        }
        // The verdict rests on the written graph. A schedule may count a little more than its nodes take.
        let (peak, _) = self.peak(rewriter.graph())?;
        if self.budget != Budget::Least && peak > budget {
            let obstacles = obstacles(original.graph(), rewriter.graph(), self.io);
            *rewriter.model() = original;
            return Err(TileError::OverBudget { budget, least: peak, obstacles });
        }
        if self.budget == Budget::Least && peak > untiled / LITTLE_GAIN {
            let holders = obstacles(original.graph(), rewriter.graph(), self.io);
            let lines: String = holders.iter().map(|holder| format!("\n  {holder}")).collect();
            rewriter.note(format!("The peak is held by:{lines}"));
        }
        if let Some(note) = roomier {
            rewriter.note(note);
        }
        Ok(())
    }

    /// Finds the least plan for `graph`, or the first within the budget, and hands it to `then` with its planner.
    ///
    /// If the graph as it is cannot meet the budget, the keys of attention are tried in blocks. A plan for that
    /// graph comes with the patch that makes it.
    pub(super) fn with_least<T>(
        &self,
        graph: &Graph,
        untiled: usize,
        progress: &Progress,
        then: impl for<'a> FnOnce(&mut Planner<'a>, &Solution<'a>, Option<Patch>) -> Result<T, TileError>,
    ) -> Result<T, TileError> {
        let profile = Profile::onnxruntime(self.io);
        let budget = self.budget.bytes().unwrap_or(0);
        let layers = layers_of(graph, profile, self.axis)?;
        let mut planner = Planner::new(&layers, self.freedom(), progress)?;
        let least = planner.least(untiled, budget)?;
        if least.peak > budget
            && let Some(patch) = in_key_blocks(graph, NAME, BLOCKS, FEWEST_KEYS)?
        {
            let mut blocked = graph.clone();
            blocked.apply(patch.clone())?;
            let layers = layers_of(&blocked, profile, self.axis)?;
            let mut planner = Planner::new(&layers, self.freedom(), progress)?;
            let to_beat = least.peak - least.peak / WORTH_BLOCKS;
            let lower = planner.least(to_beat, budget)?;
            // Without stages, no plan was found below that.
            if !lower.stages.is_empty() {
                return then(&mut planner, &lower, Some(patch));
            }
        }
        then(&mut planner, &least, None)
    }

    /// The search takes a call of a local function for one node, but the tensors inside it need memory too.
    fn check_functions(&self, model: &Model) -> Result<(), RewriteError> {
        let Some(budget) = self.budget.bytes() else { return Ok(()) };
        if model.functions().is_empty() {
            return Ok(());
        }
        let inlined = model.inlined().map_err(|error| RewriteError::new(NAME, error))?;
        let graph = inlined.graph();
        let (least, _) = self.peak(graph).map_err(|error| error.of_recipe(NAME))?;
        if least > budget {
            let obstacles = obstacles(graph, graph, self.io);
            return Err(TileError::OverBudget { budget, least, obstacles }.of_recipe(NAME));
        }
        Ok(())
    }

    /// The peak of `graph`, and a tensor of unknown size that it leaves out. With a budget, that is an error.
    pub(super) fn peak(&self, graph: &Graph) -> Result<(usize, Option<String>), TileError> {
        let timeline = Timeline::of(&graph.at_largest(), self.io);
        let peak = timeline.peak();
        match timeline.unknown {
            Some(tensor) if self.budget != Budget::Least => Err(TileError::UnknownSize { tensor }),
            unknown => Ok((peak, unknown)),
        }
    }
}

impl Recipe for Fit {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        self.run(rewriter, &rewriter.progress()).map_err(|error| error.of_recipe(NAME))?;
        self.check_functions(rewriter.model())
    }

    fn repeats(&self) -> bool {
        false
    }
}
