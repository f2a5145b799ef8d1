//! Tree ensembles.

use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::{float, record};
use crate::codegen::tables::Kernel;
use crate::lower::program::Step;
use crate::lower::trees::{FlatNode, Group, Layout, Scale, Stage};
use crate::ops::ensemble::{Aggregate, Scoring, Transform};
use crate::tensor::{DType, Tensor};

pub(super) fn emit(emitter: &mut Emitter, step: &Step, stage: Stage, layout: &Layout) {
    match stage {
        Stage::Keys { features } => keys(emitter, step, features, layout),
        Stage::Margins => {
            walk(emitter, step, layout);
            margins(emitter, step, layout);
        }
        Stage::Scores => scores(emitter, step, &layout.scoring),
        Stage::Class => class(emitter, step, layout),
    }
}

/// The kernel that the macro `definition` in `file` makes of these arguments.
fn instance(file: &'static str, definition: &'static str, arguments: String) -> Kernel {
    let settings = file.trim_end_matches(".h");
    Kernel { name: settings.into(), settings_type: settings, file, instance: Some((definition, arguments)) }
}

fn words(numbers: impl IntoIterator<Item = usize>) -> Tensor {
    Tensor::vector(numbers.into_iter().map(|number| number as u32).collect::<Vec<_>>())
}

fn keys(emitter: &mut Emitter, step: &Step, features: usize, layout: &Layout) {
    let thresholds = if let Scale::Ranks(thresholds) = &layout.scale { &thresholds[..] } else { &[] };
    let mut slots = Vec::new();
    let mut categories = Vec::<u32>::new();
    for slot in &layout.slots {
        let own = slot.categories.as_deref().unwrap_or_default();
        slots.extend([slot.feature, slot.missing as usize, categories.len(), own.len()]);
        categories.extend(own);
    }
    let settings = record! {
        rows: step.inputs[0].len / features,
        features: features,
        slots: layout.slots.len(),
        thresholds: thresholds.len(),
    };
    let operands = [
        emitter.address(&step.outputs[0]),
        emitter.address(&step.inputs[0]),
        emitter.constant(words(slots)),
        emitter.constant(Tensor::vector(categories)),
        emitter.constant(Tensor::vector(thresholds)),
    ];
    let arguments = format!("{}, {}", layout.is_double(), layout.has_masks);
    emitter.call(instance("tree_keys.h", "DEFINE_TREE_KEYS", arguments), settings, &operands);
}

/// One call, with its own array of nodes, for each translation unit.
fn walk(emitter: &mut Emitter, step: &Step, layout: &Layout) {
    let tally = match layout.scoring.aggregate {
        Aggregate::Min => "LEAST",
        Aggregate::Max => "MOST",
        _ if layout.is_float_sum() => "FLOAT_SUM",
        _ => "DOUBLE_SUM",
    };
    let sizes = layout.groups.iter().map(|group| group.nodes.len());
    let is_wide = sizes.fold(1 + layout.slots.len(), usize::max) > 1 << u16::BITS;
    let arguments = format!("{is_wide}, {}, {}, {tally}", layout.has_masks, layout.is_double());
    let kernel = instance("tree_walk.h", "DEFINE_TREE_WALK", arguments);

    let tallies = &step.outputs[0];
    let keys = &step.inputs[0];
    let weights = Tensor::from_f64s(tallies.dtype, vec![layout.weights.len()], layout.weights.clone());
    let weights = emitter.constant(weights.unwrap_or_default());
    let mut parts =
        Vec::from_iter(layout.groups.chunks(layout.groups.len().div_ceil(emitter.units()).max(1)));
    // Even without trees, the tallies need their start.
    parts.resize(parts.len().max(1), &[]);
    for (number, groups) in parts.into_iter().enumerate() {
        let settings = record! {
            rows: keys.len / layout.key_words(),
            key_words: layout.key_words(),
            targets: layout.scoring.targets,
            groups: groups.len(),
            is_first: number == 0,
        };
        let [groups, nodes] = packed(groups, &layout.nodes, is_wide).map(|array| emitter.constant(array));
        let operands = [emitter.address(tallies), emitter.address(keys), groups, nodes, weights];
        emitter.call(kernel.clone(), settings, &operands);
    }
}

/// The arrays of `groups` and of their nodes. Words are stored as two halves, to suit either byte order.
fn packed(groups: &[Group], nodes: &[FlatNode], is_wide: bool) -> [Tensor; 2] {
    let mut table = Vec::new();
    let mut halves = Vec::new();
    for group in groups {
        table.extend([halves.len(), group.depth, group.targets.start, group.targets.len()]);
        for node in &nodes[group.nodes.clone()] {
            for (word, is_whole) in [(node.cut, true), (node.slot, is_wide), (node.child, is_wide)] {
                halves.push(word as u16);
                if is_whole {
                    halves.push((word >> u16::BITS) as u16);
                }
            }
        }
    }
    [words(table), Tensor::vector(halves)]
}

fn margins(emitter: &mut Emitter, step: &Step, layout: &Layout) {
    let scoring = &layout.scoring;
    let settings = record! {
        rows: step.outputs[0].len / scoring.targets,
        targets: scoring.targets,
        divisor: scoring.divisor(),
        is_double: layout.is_double(),
        has_base_without_votes: scoring.has_base_without_votes(),
        mirrors: scoring.has_two_classes() && scoring.base.len() == 2,
    };
    let base = (0..scoring.targets).map(|target| scoring.base.get(target).unwrap_or(&0.0) + 0.0);
    let operands =
        [emitter.address(&step.outputs[0]), emitter.constant(Tensor::vector(Vec::from_iter(base)))];
    emitter.call(Kernel::of("tree_base.c", "tree_base"), settings, &operands);
}

fn scores(emitter: &mut Emitter, step: &Step, scoring: &Scoring) {
    let [usual, lone] = [false, true].map(|is_lone| match scoring.transform_for(is_lone) {
        Transform::None => "UNCHANGED",
        Transform::Logistic => "LOGISTIC",
        Transform::Softmax => "SOFTMAX_OF_ALL",
        Transform::SoftmaxZero => "SOFTMAX_OF_NONZERO",
        Transform::Probit => "PROBIT",
    });
    let [is_double, gives_double] = [step.inputs[0], step.outputs[0]].map(|reals| reals.dtype == DType::F64);
    let settings = record! {
        rows: step.inputs[0].len / scoring.targets,
        targets: scoring.targets,
        has_lone_margin: scoring.has_lone_margin(),
        complements: scoring.complements(),
    };
    let arguments = format!("{is_double}, {gives_double}, {usual}, {lone}");
    emitter.call_on(instance("tree_scores.h", "DEFINE_TREE_SCORES", arguments), settings, step);
}

fn class(emitter: &mut Emitter, step: &Step, layout: &Layout) {
    let settings = record! {
        rows: step.outputs[0].len,
        classes: layout.scoring.targets,
        is_double: layout.is_double(),
        threshold: float(layout.scoring.threshold() as f32),
    };
    emitter.call_on(Kernel::of("tree_class.c", "tree_class"), settings, step);
}
