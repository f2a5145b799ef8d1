//! The part of a program that ends at the margins of its ensemble.

use super::Stage;
use crate::lower::program::{Place, Program, Step};
use crate::lower::step::Kind;
use crate::lower::view::View;
use crate::tensor::DType;

pub(crate) struct Margins {
    /// It has the same inputs and arena as the whole, and the margins as its one output.
    pub program: Program,
    pub dtype: DType,
    /// Rows by margins. Two classes have one margin, if only one of them gets votes.
    pub shape: [usize; 2],
    pub features: usize,
    pub targets: usize,
}

impl Program {
    /// `None` unless it has exactly one ensemble, and writes no output before that.
    pub fn margins(&self) -> Option<Margins> {
        let starts = self.steps.iter().enumerate().filter_map(|(time, step)| match &step.kind {
            &Kind::Trees(Stage::Keys { features }, ref layout) => Some((time, features, layout)),
            _ => None,
        });
        let [(start, features, layout)] = starts.collect::<Vec<_>>()[..] else { return None };
        let mut steps = self.steps[..start + 2].to_vec();
        if steps.iter().flat_map(Step::operands).any(|operand| matches!(operand.place, Place::Output(_))) {
            return None;
        }
        let all = steps[start + 1].outputs[0];
        let node = steps[start].node;
        let targets = layout.scoring.targets;
        let is_lone =
            layout.scoring.has_lone_margin() && layout.groups.iter().all(|group| group.targets.end == 1);
        let shape = [all.len / targets, if is_lone { 1 } else { targets }];
        let source = View::row_major(all.place, all.dtype, &[shape[0], targets]).narrowed(1, 0..shape[1]);
        let output = View::row_major(Place::Output(0), all.dtype, &shape);
        let kind = Kind::Copy(source.walk_to(&output));
        steps.push(Step {
            kind,
            carried: Vec::new(),
            inputs: vec![all],
            outputs: vec![output.operand()],
            node,
        });
        let program = Self { steps, outputs: vec![output.place], ..self.clone() };
        Some(Margins { program, dtype: all.dtype, shape, features, targets })
    }
}
