//! `op(constants) = constant`, and a Constant node becomes an initializer
//!
//! - The operator is one that we can compute, so never a random or unknown one.
//! - It is no DequantizeLinear, which would turn 8-bit weights into floats.
//! - The results take no more room than the node and the constants that only it reads.
//! - Computing them neither fails nor takes long, and runtimes agree on them.
//! - A graph output keeps a node: its Constant, or else an Identity.

use prost::Message;

use super::growth::{forbid_growth, stored_bytes};
use super::query::{constant, is_default};
use crate::graph::{Build, Graph, Node, NodeId, PatchBuilder, ValueId};
use crate::ops::Op;
use crate::reference;
use crate::rewrite::{Recipe, Skip};
use crate::tensor::Tensor;

/// About a second's work for the plain kernels.
pub(super) const MOST_MULTIPLY_ADDS: u64 = 1 << 28;

pub(super) struct FoldConstants;

impl Recipe for FoldConstants {
    fn name(&self) -> &str {
        "fold-constants"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let is_fixed = |value: ValueId| graph[value].constant().is_some() || is_default(graph, value);
        let results = match &graph[node].op {
            Op::Opaque(_) | Op::If | Op::Loop | Op::Scan(_) => return Err(Skip::NoMatch),
            _ if !graph[node].inputs().all(is_fixed) => return Err(Skip::NoMatch),
            Op::DequantizeLinear(_) => return Err(Skip::declined("8-bit weights would become floats")),
            _ if gives_constant_output(graph, node) => return Err(Skip::NoMatch),
            Op::Constant(tensor) => {
                let source = graph[node].source.as_deref();
                let is_sparse =
                    source.is_some_and(|node| node.attribute.iter().any(|a| a.name() == "sparse_value"));
                let written = match source {
                    Some(source) if is_sparse => source.encoded_len(),
                    _ => usize::MAX,
                };
                forbid_growth(graph, &[], &[], stored_bytes(tensor).saturating_sub(written))?;
                vec![tensor.clone()]
            }
            _ => evaluate(graph, node)?,
        };
        for (old, tensor) in graph[node].outputs.iter().zip(results) {
            if let Some(old) = old.filter(|old| graph[old].is_used()) {
                let new = patch.constant(tensor);
                patch.replace(old, new)?;
            }
        }
        patch.consume(node);
        Ok(())
    }
}

/// Whether `node` is the least that a constant graph output takes.
pub(super) fn gives_constant_output(graph: &Graph, node: NodeId) -> bool {
    matches!(graph[node].op, Op::Constant(_) | Op::Identity)
        && graph[node].outputs().any(|value| graph[value].is_output())
}

fn evaluate(graph: &Graph, id: NodeId) -> Result<Vec<Tensor>, Skip> {
    let node = &graph[id];
    let inputs = node.inputs.iter().map(|input| input.map(|value| constant(graph, value)).transpose());
    let inputs: Vec<_> = inputs.collect::<Result<_, _>>()?;
    let is_used = |port: &usize| node.output(*port).is_some_and(|value| graph[value].is_used());
    let used = || (0..node.outputs.len()).filter(is_used);
    let facts = used().filter_map(|port| node.output(port)).map(|value| graph[value].fact());

    // The first check spares the work; the second sees the sizes of strings and of results of NonZero.
    forbid_growth(graph, &[id], &[], facts.filter_map(|fact| fact.bytes()).sum())?;
    let work = graph.multiply_adds(id);
    Skip::unless(work <= MOST_MULTIPLY_ADDS, "computing it would take too long")?;
    let results = portable_results(node, &inputs)?;
    forbid_growth(graph, &[id], &[], used().map(|port| stored_bytes(&results[port])).sum())?;
    Ok(results)
}

/// The results of `node` for these constant `inputs`, if any runtime would give them.
pub(super) fn portable_results(node: &Node, inputs: &[Option<&Tensor>]) -> Result<Vec<Tensor>, Skip> {
    Skip::unless(reference::is_portable(&node.op, inputs), "runtimes disagree on its result")?;
    Ok(reference::evaluate(&node.op, inputs, node.outputs.len())?)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fold-constants";

    /// `x` times what `make` computes.
    fn times(make: impl Fn(&mut Net) -> ValueId) -> Model {
        let mut net = Net::with_input(17, &[1]);
        let factor = make(&mut net);
        let y = net.add(Binary::Mul, &[net.x(), factor]);
        net.giving(&[y])
    }

    fn transposed_root(net: &mut Net) -> ValueId {
        let weight = net.positive_weights(&[40, 50]);
        let root = net.add(Unary::Sqrt, &[weight]);
        net.transpose(root, &[])
    }

    #[test]
    fn folds_chains_and_constant_nodes() {
        assert_eq!(rewrites(NAME, &times(transposed_root), "Mul").graph().values().count(), 3);
        rewrites(NAME, &times(|net| net.add(Op::Constant(Tensor::vector([2f32; 500])), &[])), "Mul");
    }

    #[test]
    fn a_default_is_no_constant() {
        declines(NAME, &overridable(&times(transposed_root)), "override");
    }

    #[test]
    fn never_grows_the_file() {
        let filled = times(|net| {
            let shape = net.ints(&[1000]);
            net.add(Op::ConstantOfShape { value: Tensor::default() }, &[shape])
        });
        declines(NAME, &filled, "file larger");
        let widened = times(|net| {
            let bytes = net.constant(Tensor::vector([3u8; 500]));
            net.add(Op::Cast { to: DType::F32 }, &[bytes])
        });
        declines(NAME, &widened, "file larger");

        let mut net = Net::with_input(17, &[20, 20]);
        let weight = net.positive_weights(&[20, 20]);
        let tied = net.transpose(weight, &[]);
        let hidden = net.add(Op::MatMul, &[net.x(), weight]);
        let y = net.add(Op::MatMul, &[hidden, tied]);
        declines(NAME, &net.giving(&[y]), "is shared");
    }

    #[test]
    fn leaves_dequantization_and_randomness() {
        let dequantized = times(|net| {
            let byte = net.constant(Tensor::scalar(3i8));
            let scale = net.filled(&[], 0.5);
            net.add(Op::DequantizeLinear(Quantization::default()), &[byte, scale])
        });
        declines(NAME, &dequantized, "8-bit");
        let random =
            |graph: &mut crate::schema::GraphProto| graph.node[0].op_type = Some("RandomUniformLike".into());
        declines(NAME, &edited(&times(transposed_root), random), "disagree");
    }

    #[test]
    fn leaves_what_runtimes_disagree_on() {
        let truncated = |number: f64, to: DType| {
            times(move |net| {
                let number = net.filled(&[], number);
                let whole = net.add(Op::Cast { to }, &[number]);
                net.add(Op::Cast { to: DType::F32 }, &[whole])
            })
        };
        rewrites(NAME, &truncated(-128.9, DType::I8), "Mul");
        for (number, to) in [(128.0, DType::I8), (-1.0, DType::U32), (f64::NAN, DType::I64)] {
            declines(NAME, &truncated(number, to), "disagree");
        }
        let largest = times(|net| {
            let numbers = net.constant(Tensor::vector([1.0, f32::NAN]));
            net.add(Reduce::new(Reduction::Max), &[numbers])
        });
        declines(NAME, &largest, "disagree");
        let reversed = times(|net| {
            let numbers = net.positive_weights(&[3]);
            net.add_with(Op::Slice, numbers, &[&[-1], &[i64::MAX], &[0], &[-1]])
        });
        declines(NAME, &reversed, "disagree");
    }

    #[test]
    fn an_output_keeps_a_node() {
        let mut net = Net::with_input(17, &[1]);
        let outputs = [transposed_root(&mut net), net.add(Op::Constant(Tensor::scalar(1u8)), &[])];
        rewrites(NAME, &net.giving(&outputs), "Identity Constant");
    }

    #[test]
    fn leaves_what_fails_or_takes_long() {
        let out_of_range = times(|net| {
            let table = net.positive_weights(&[3]);
            net.add_with(Op::Gather { axis: 0 }, table, &[&[7]])
        });
        declines(NAME, &out_of_range, "7");
        let slow = times(|net| {
            let square = net.constant(Tensor::new([700, 700], vec![0f32; 490_000]).unwrap());
            net.add(Op::MatMul, &[square, square])
        });
        declines(NAME, &slow, "too long");
    }
}
