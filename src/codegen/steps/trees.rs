//! Tree ensembles.

use crate::codegen::assembly::{Emitter, Kernel};
use crate::codegen::syntax::{float, record};
use crate::lower::program::Step;
use crate::lower::trees::{FlatNode, Group, Layout, Scale, Stage};
use crate::ops::ensemble::{Aggregate, Transform};
use crate::tensor::{DType, Tensor};

pub(super) fn emit(emitter: &mut Emitter, step: &Step, stage: Stage, layout: &Layout) {
    let (scoring, is_double) = (&layout.scoring, u8::from(layout.is_double()));
    let rows = step.inputs[0].len / scoring.targets;
    match stage {
        Stage::Keys { features } => keys(emitter, step, features, layout),
        Stage::Margins => {
            walk(emitter, step, layout);
            margins(emitter, step, layout);
        }
        Stage::Class => {
            let threshold = float(scoring.threshold() as f32);
            let layer =
                record! { rows: rows, classes: scoring.targets, is_double: is_double, threshold: threshold };
            emitter.call_on(Kernel::of("tree_class.c", "tree_class"), layer, step);
        }
        Stage::Scores => {
            let [gives_double, is_lone, complements] =
                [step.outputs[0].dtype == DType::F64, scoring.has_lone_margin(), scoring.complements()]
                    .map(u8::from);
            let [usual, lone] = [false, true].map(|is_lone| name_of(scoring.transform_for(is_lone)));
            let layer = record! {
                rows: rows, targets: scoring.targets, is_double: is_double, gives_double: gives_double,
                transform: usual, has_lone_margin: is_lone, complements: complements, lone_transform: lone,
            };
            emitter.call_on(Kernel::of("tree_scores.c", "tree_scores"), layer, step);
        }
    }
}

fn name_of(transform: Transform) -> &'static str {
    match transform {
        Transform::None => "UNCHANGED",
        Transform::Logistic => "LOGISTIC",
        Transform::Softmax => "SOFTMAX_OF_ALL",
        Transform::SoftmaxZero => "SOFTMAX_OF_NONZERO",
        Transform::Probit => "PROBIT",
    }
}

fn words(numbers: impl Iterator<Item = usize>) -> Tensor {
    Tensor::vector(numbers.map(|number| number as u32).collect::<Vec<_>>())
}

fn keys(emitter: &mut Emitter, step: &Step, features: usize, layout: &Layout) {
    let thresholds = if let Scale::Ranks(thresholds) = &layout.scale { &thresholds[..] } else { &[] };
    let (rows, is_double) = (step.inputs[0].len / features, u8::from(layout.is_double()));
    let layer = record! {
        rows: rows, features: features, slots: layout.slots.len(), is_double: is_double, thresholds: thresholds.len(),
    };
    let operands = [
        emitter.address(&step.outputs[0]),
        emitter.address(&step.inputs[0]),
        emitter.constant(words(
            layout.slots.iter().map(|slot| 2 * slot.feature + usize::from(slot.missing_is_high)),
        )),
        emitter.constant(Tensor::vector(thresholds)),
    ];
    emitter.call(Kernel::of("tree_keys.c", "tree_keys"), layer, &operands);
}

/// One call, with its own array of nodes, for each translation unit.
fn walk(emitter: &mut Emitter, step: &Step, layout: &Layout) {
    let (rows, is_double) = (step.inputs[0].len / layout.keys(), u8::from(layout.is_double()));
    let tally = match layout.scoring.aggregate {
        Aggregate::Min => "LEAST",
        Aggregate::Max => "MOST",
        _ if layout.is_float_sum() => "FLOAT_SUM",
        _ => "DOUBLE_SUM",
    };
    let weights =
        Tensor::from_f64s(step.outputs[0].dtype, vec![layout.weights.len()], layout.weights.clone());
    let weights = emitter.constant(weights.unwrap_or_default());
    let mut parts: Vec<_> =
        layout.groups.chunks(layout.groups.len().div_ceil(emitter.units()).max(1)).collect();
    // Even without trees, the tallies need their start.
    parts.resize(parts.len().max(1), &[]);
    for (number, groups) in parts.into_iter().enumerate() {
        let is_wide =
            groups.iter().map(|group| group.nodes.len()).fold(layout.keys(), usize::max) > 1 << u16::BITS;
        let [is_first, wide] = [number == 0, is_wide].map(u8::from);
        let layer = record! {
            rows: rows, keys: layout.keys(), targets: layout.scoring.targets, groups: groups.len(),
            is_first: is_first, is_wide: wide, is_double: is_double, tally: tally,
        };
        let [groups, nodes] = packed(groups, &layout.nodes, is_wide).map(|array| emitter.constant(array));
        let operands =
            [emitter.address(&step.outputs[0]), emitter.address(&step.inputs[0]), groups, nodes, weights];
        emitter.call(Kernel::of("tree_walk.c", "tree_walk"), layer, &operands);
    }
}

/// The arrays of `groups` and of their nodes. Words are stored as two halves, to suit either byte order.
fn packed(groups: &[Group], nodes: &[FlatNode], is_wide: bool) -> [Tensor; 2] {
    let (mut table, mut halves) = (Vec::new(), Vec::new());
    for group in groups {
        table.extend([halves.len(), group.depth, group.targets.start, group.targets.len()]);
        for node in &nodes[group.nodes.clone()] {
            for (word, is_whole) in [(node.cut, true), (node.slot, is_wide), (node.child, is_wide)] {
                halves.push(word as u16);
                halves.extend(is_whole.then_some((word >> u16::BITS) as u16));
            }
        }
    }
    [words(table.into_iter()), Tensor::vector(halves)]
}

fn margins(emitter: &mut Emitter, step: &Step, layout: &Layout) {
    let scoring = &layout.scoring;
    let divisor = if scoring.aggregate == Aggregate::Average { scoring.trees } else { 1 };
    let mirrors = scoring.has_two_classes() && scoring.base.len() == 2;
    let [is_double, counts_base, mirrors] =
        [layout.is_double(), scoring.has_base_without_votes(), mirrors].map(u8::from);
    let layer = record! {
        rows: step.outputs[0].len / scoring.targets, targets: scoring.targets, divisor: divisor,
        is_double: is_double, has_base_without_votes: counts_base, mirrors: mirrors,
    };
    let base = (0..scoring.targets).map(|target| scoring.base.get(target).unwrap_or(&0.0) + 0.0);
    let operands =
        [emitter.address(&step.outputs[0]), emitter.constant(Tensor::vector(base.collect::<Vec<_>>()))];
    emitter.call(Kernel::of("tree_margins.c", "tree_margins"), layer, &operands);
}
