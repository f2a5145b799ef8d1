//! Packs weights once for all the steps that share them, in one program or in several.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;

use super::packed::Packed;
use crate::lower::geometry::Geometry;
use crate::lower::program::{Operand, Place, Program};
use crate::lower::step::{Kind, Scaling};
use crate::lower::tuned::Tuned;

/// How many bytes of the weights go into their hash. Hashing all of them would take as long as packing them.
const HASHED_BYTES: usize = 64;

/// The packed weights that some programs are using. A program for another size or plan finds its own among them.
#[derive(Clone, Default)]
pub(crate) struct Packings(Arc<Mutex<HashMap<Source, Weak<Packed>>>>);

/// How a kernel lays out its weights.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Conv { filters: Filters, is_transposed: bool, is_reproducible: bool },
    QuantizedConv(Filters),
    DynamicProduct { filters: Filters, is_signed: bool },
    Recurrent { features: usize, hidden: usize, sums: usize, linear_before_reset: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Filters {
    kernel: [usize; 3],
    in_channels: usize,
    out_channels: usize,
    groups: usize,
}

/// All that packing depends on.
#[derive(PartialEq)]
struct Source {
    form: Form,
    weights: Bytes,
    bias: Bytes,
    scaling: Option<Arc<Scaling>>,
}

// A scale that is NaN makes a source unequal to itself, and so merely keeps it from being shared.
impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.form.hash(state);
        for bytes in [&self.weights, &self.bias] {
            // An odd step meets every byte of a float in turn.
            for byte in bytes.iter().step_by((bytes.len() / HASHED_BYTES) | 1) {
                byte.hash(state);
            }
        }
    }
}

impl Packings {
    /// For each step of `program` that has constant weights as its second and third input, those weights.
    pub(super) fn of_steps(&self, program: &Program) -> Vec<Option<Arc<Packed>>> {
        // The map is whole between any two of its methods, so a panic elsewhere cannot have harmed it.
        let mut shared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        shared.retain(|_, packed| packed.strong_count() > 0);

        // The bands of a layer have the same operands, which are quicker to compare than their bytes.
        let mut by_operands = HashMap::new();
        let mut all = Vec::with_capacity(program.steps.len());
        for step in &program.steps {
            let Some((form, scaling)) = form_of(&step.kind) else {
                all.push(None);
                continue;
            };
            let packed = by_operands
                .entry((form, &step.inputs[1..3], scaling.map(Arc::as_ptr)))
                .or_insert_with(|| {
                    let weights = constant_bytes(program, &step.inputs[1])?;
                    let bias = constant_bytes(program, &step.inputs[2])?;
                    let source = Source { form, weights, bias, scaling: scaling.cloned() };
                    if let Some(packed) = shared.get(&source).and_then(Weak::upgrade) {
                        return Some(packed);
                    }
                    let packed = Arc::new(Packed::new(&step.kind, &source.weights, &source.bias)?);
                    shared.insert(source, Arc::downgrade(&packed));
                    Some(packed)
                });
            all.push(packed.clone());
        }
        all
    }
}

fn constant_bytes(program: &Program, operand: &Operand) -> Option<Bytes> {
    let Place::Constant(index) = operand.place else { return None };
    Some(program.constants[index].bytes().slice(operand.offset..operand.offset + operand.bytes()))
}

/// `None` for a step without weights. The bands of an 8-bit layer share one scaling.
fn form_of(kind: &Kind) -> Option<(Form, Option<&Arc<Scaling>>)> {
    let form = match kind {
        Kind::Conv(conv) => Form::Conv {
            filters: Filters::of(&conv.geometry),
            is_transposed: conv.transposed,
            is_reproducible: conv.is_reproducible,
        },
        Kind::QuantizedConv(geometry, scaling) => {
            return Some((Form::QuantizedConv(Filters::of(geometry)), Some(scaling)));
        }
        Kind::Tuned(tuned) => match &**tuned {
            Tuned::DynamicProduct(how) => {
                Form::DynamicProduct { filters: Filters::of(&how.geometry), is_signed: how.is_signed }
            }
            Tuned::Recurrent(how) => Form::Recurrent {
                features: how.features,
                hidden: how.hidden,
                sums: how.sums(),
                linear_before_reset: how.op.linear_before_reset,
            },
            Tuned::Attention(_) | Tuned::DynamicQuantize => return None,
        },
        _ => return None,
    };
    Some((form, None))
}

impl Filters {
    fn of(geometry: &Geometry) -> Self {
        let Geometry { axes, in_channels, out_channels, groups, .. } = *geometry;
        Self { kernel: axes.map(|axis| axis.kernel), in_channels, out_channels, groups }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Build, Graph};
    use crate::lower::{Options, lower};
    use crate::ops::Op;
    use crate::tensor::{DType, Fact, Tensor};

    /// The weights of a product of so many `rows` by a matrix whose last element is `last`.
    fn packed(packings: &Packings, rows: usize, last: f32) -> Arc<Packed> {
        let mut graph = Graph::new(17);
        let x = graph.add_input("x", Fact::new(DType::F32, [rows, 40])).unwrap();
        let mut elements = vec![0.5; 40 * 30];
        elements[40 * 30 - 1] = last;
        let weights = graph.constant(Tensor::new([40, 30], elements).unwrap());
        let y = graph.add(Op::MatMul, &[x, weights]).unwrap();
        graph.add_output("y", y).unwrap();
        packings.of_steps(&lower(&graph, &Options::default()).unwrap()).into_iter().flatten().next().unwrap()
    }

    #[test]
    fn programs_for_other_sizes_share_equal_weights_and_no_others() {
        let packings = Packings::default();
        let first = packed(&packings, 3, 1.0);
        assert!(Arc::ptr_eq(&first, &packed(&packings, 7, 1.0)));
        assert!(!Arc::ptr_eq(&first, &packed(&packings, 3, 2.0)));
    }
}
