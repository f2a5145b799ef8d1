//! `reader(Pad(x)) = reader(x)` with more padding, for Conv, AveragePool and MaxPool
//!
//! - The Pad fills with a constant, along spatial axes only, and crops nothing.
//! - Conv and AveragePool pad with zero. MaxPool pads with `-inf`, which after a Relu is as good as zero.
//! - An `auto_pad` of the reader can be resolved, because the sizes are fixed.
//! - Pooling has no `ceil_mode`, under which no window may start in the padding, and no dilation, and each of
//!   its windows still holds an element of `x`.
//! - An AveragePool with padding of its own counts that padding. A MaxPool's indices are not read.

use super::query::{constant, input, made_by, output, previous, shape};
use crate::graph::{Build, Graph, NodeId, PatchBuilder};
use crate::ops::{Conv, Op, PadMode, Pool, Sweep, Unary, pad_amounts};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::Dim;

pub(super) struct FusePad;

impl Recipe for FusePad {
    fn name(&self) -> &str {
        "fuse-pad"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let (pad, &Op::Pad { mode }) = previous(graph, node)? else { return Err(Skip::NoMatch) };
        let x = input(graph, pad, 0)?;
        let (fused, fills): (_, &[f64]) = match &graph[node].op {
            Op::Conv(conv) => {
                let sweeps = widened(graph, pad, conv.sweeps(&graph.operands(node))?)?;
                (Conv { window: conv.window.padded_as(&sweeps), ..conv.clone() }.into(), &[0.0])
            }
            Op::AveragePool(pool) => {
                let is_unpadded = |sweep: &Sweep| sweep.before + sweep.after == 0;
                let counts_all =
                    pool.count_include_pad || pool.sweeps(&graph.operands(node))?.iter().all(is_unpadded);
                Skip::unless(counts_all, "the average does not count its own padding")?;
                (
                    Op::AveragePool(Pool { count_include_pad: true, ..padded_pool(graph, pad, node, pool)? }),
                    &[0.0],
                )
            }
            Op::MaxPool(pool) => {
                let is_rectified = made_by(graph, x, Unary::Relu).is_some();
                let fills: &[f64] =
                    if is_rectified { &[f64::NEG_INFINITY, 0.0] } else { &[f64::NEG_INFINITY] };
                (Op::MaxPool(padded_pool(graph, pad, node, pool)?), fills)
            }
            _ => return Err(Skip::NoMatch),
        };
        Skip::unless(mode == PadMode::Constant, "the Pad does not fill with a constant")?;
        let fill = graph[pad]
            .input(2)
            .map_or(Ok(Some(0.0)), |value| constant(graph, value).map(|t| t.to_scalar()))?;
        Skip::unless(fill.is_some_and(|fill| fills.contains(&fill)), "the Pad fills with another value")?;

        let mut inputs = graph[node].inputs.clone();
        inputs[0] = Some(x);
        let fused = patch.add_node(fused, &inputs, 1)?[0];
        patch.consume(node);
        Ok(patch.replace(output(graph, node)?, fused)?)
    }
}

/// `sweeps` with the padding of `pad` added to their own.
fn widened(graph: &Graph, pad: NodeId, mut sweeps: Vec<Sweep>) -> Result<Vec<Sweep>, Skip> {
    let amounts = pad_amounts(&graph.operands(pad))?;
    Skip::unless(
        amounts.iter().take(2).all(|&pads| pads == (0, 0)),
        "the Pad changes the batch or the channels",
    )?;
    Skip::unless(!shape(graph, input(graph, pad, 0)?)?.contains(&Dim::Fixed(0)), "the tensor is empty")?;
    for (sweep, &(before, after)) in sweeps.iter_mut().zip(amounts.iter().skip(2)) {
        Skip::unless(before >= 0 && after >= 0, "the Pad crops")?;
        sweep.before += before as usize;
        sweep.after += after as usize;
    }
    Ok(sweeps)
}

fn padded_pool(graph: &Graph, pad: NodeId, node: NodeId, pool: &Pool) -> Result<Pool, Skip> {
    Skip::unless(!pool.ceil_mode, "the pooling rounds its size up")?;
    Skip::unless(!pool.window.is_dilated(), "the pooling is dilated")?;
    let sweeps = widened(graph, pad, pool.sweeps(&graph.operands(node))?)?;
    let meets_input = |sweep: &Sweep| sweep.before.max(sweep.after) < sweep.kernel;
    Skip::unless(sweeps.iter().all(meets_input), "a window would hold nothing but padding")?;
    Ok(Pool { window: pool.window.padded_as(&sweeps), ..pool.clone() })
}
