//! Writes schedules into a patch.

use std::collections::HashMap;

use super::schedule::{Action, Holding};
use super::{BandWriter, Schedule, Span, Task};
use crate::graph::{GraphError, NodeId, PatchBuilder, ValueId};

/// Writes the stages of a plan, one after the other.
pub(crate) struct Writer<'p, 'g> {
    bands: BandWriter<'p, 'g>,
    /// The bands of the turns that earlier stages left in bands.
    left_in_bands: HashMap<usize, Vec<ValueId>>,
    /// How many bands of each tensor have been computed.
    band_counts: HashMap<ValueId, usize>,
    /// The furthest node of the graph that the stages have reached.
    place: Option<NodeId>,
}

impl<'p, 'g> Writer<'p, 'g> {
    pub fn new(patch: &'p mut PatchBuilder<'g>) -> Self {
        Self {
            bands: BandWriter::new(patch),
            left_in_bands: HashMap::new(),
            band_counts: HashMap::new(),
            place: None,
        }
    }

    pub fn write(&mut self, schedule: &Schedule) -> Result<(), GraphError> {
        // A region goes after the constants that its nodes read. Joins for a group that stays go before it.
        if schedule.stage.cut.is_some() {
            self.move_past(schedule);
        }
        // The value in the patch of each item of the ledger.
        let mut values = vec![None; schedule.ledger.item_count()];
        for (turn, holding) in &schedule.inherited {
            let inherited = match self.left_in_bands.remove(turn) {
                Some(bands) => bands,
                None => vec![self.bands.whole(schedule.turns.layer(*turn).tensor)],
            };
            for (item, value) in holding.items().into_iter().zip(inherited) {
                values[item] = Some(value);
            }
        }
        for (step, action) in schedule.actions.iter().enumerate() {
            // What a band hands on has no value here, as the band writer keeps that. It is read last.
            let reads: Vec<_> = schedule.ledger.reads(step).iter().filter_map(|&item| values[item]).collect();
            values[schedule.ledger.writes(step).start] = self.act(action, &reads, schedule)?;
        }
        for (&turn, holding) in &schedule.holdings {
            if let Holding::Bands { bands, .. } = holding {
                self.left_in_bands.insert(turn, bands.iter().filter_map(|band| values[band.item]).collect());
            }
        }
        self.move_past(schedule);
        Ok(())
    }

    /// Has new nodes go after all the graph's nodes of this stage and of earlier ones.
    fn move_past(&mut self, schedule: &Schedule) {
        let graph = self.bands.graph;
        let nodes = schedule.stage.turns.clone().filter_map(|turn| schedule.turns.layer(turn).last(graph));
        self.place = nodes.chain(self.place).max_by_key(|&node| graph.position(node));
        if let Some(node) = self.place {
            self.bands.patch.place_after(node);
        }
    }

    /// Adds the nodes for `action`, and returns the value of the first item that it writes.
    fn act(
        &mut self,
        action: &Action,
        reads: &[ValueId],
        schedule: &Schedule,
    ) -> Result<Option<ValueId>, GraphError> {
        let turns = schedule.turns;
        let result = match action {
            Action::Slice { turn, axis, rows, across } => {
                self.name_after(turns.layer(*turn).tensor);
                let mut crop = vec![(*axis, rows.clone())];
                crop.extend(across.iter().flat_map(|across| across.iter().cloned()));
                self.bands.crop(reads[0], &crop)?
            }
            Action::Concat { turn, axis } => {
                self.name_after(turns.layer(*turn).tensor);
                self.bands.concat(reads, *axis)?
            }
            Action::Compute { job, rows } => {
                let job = &schedule.jobs[*job];
                let layer = turns.layer(job.turn);
                *self.band_counts.entry(layer.tensor).or_default() += 1;
                self.name_after(layer.tensor);
                let needed = job.supplied.iter().filter(|(_, reach)| !reach.need(rows.clone()).is_empty());
                let supplied: Vec<_> = needed.map(|&(port, _)| port).zip(reads.iter().copied()).collect();
                let mut spans = vec![Span { access: job.access, rows: rows.clone() }];
                spans.extend(job.across.iter().cloned());
                match layer.task {
                    Task::Input | Task::Fetch => {
                        self.bands.crop(layer.tensor, &vec![(job.access.axis, rows.clone())])?
                    }
                    Task::Output(port) => self.bands.band(&layer.nodes, port, &spans, &supplied)?,
                    Task::Statistics => self.bands.band(&layer.nodes, 0, &spans, &supplied)?,
                }
            }
            Action::Deliver => reads[0],
            Action::Complete { turn } => {
                let layer = turns.layer(*turn);
                match layer.task {
                    Task::Statistics | Task::Fetch => {}
                    _ if turns.list[*turn].is_repeat => self.bands.read_instead(layer.tensor, reads[0]),
                    _ => self.bands.replace(layer.tensor, reads[0])?,
                }
                reads[0]
            }
            Action::Stay => return Ok(None),
        };
        Ok(Some(result))
    }

    /// Names what comes next after the latest band of `tensor`.
    fn name_after(&mut self, tensor: ValueId) {
        self.bands.name_band(tensor, self.band_counts.get(&tensor).map_or(0, |count| count - 1));
    }
}
