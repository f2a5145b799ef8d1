//! `reader(Pad(x)) = reader(x)` with more padding, for Conv, AveragePool and MaxPool
//!
//! - The Pad fills with a constant, along spatial axes only, and crops nothing.
//! - Conv and AveragePool pad with zero. MaxPool pads with `-inf`, which after a Relu is as good as zero.
//! - An `auto_pad` of the reader can be resolved, because the sizes are fixed and it never crops.
//! - Pooling has no `ceil_mode`, under which no window may start in the padding, and no dilation, and each of
//!   its windows still holds an element of `x`.
//! - An AveragePool with padding of its own counts that padding. A MaxPool's indices are not read.

use super::query::{constant, input, output, previous, shape};
use crate::formulas::made_by;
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
        graph[node].op.ensure_undisputed(&graph.operands(node))?;
        Skip::unless(mode == PadMode::Constant, "the Pad does not fill with a constant")?;
        let fill = match graph[pad].input(2) {
            Some(value) => constant(graph, value)?.to_scalar(),
            None => Some(0.0),
        };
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

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-pad";

    const BORDER: [i64; 8] = [0, 0, 1, 0, 0, 0, 0, 1];

    struct Case {
        opset: u32,
        shape: [usize; 4],
        is_rectified: bool,
        mode: PadMode,
        pads: [i64; 8],
        fill: f64,
    }

    const PLAIN: Case = Case {
        opset: 19,
        shape: [N, 2, 6, 6],
        is_rectified: false,
        mode: PadMode::Constant,
        pads: BORDER,
        fill: 0.0,
    };

    impl Case {
        fn before(self, reader: impl Into<Op>) -> Model {
            let mut net = Net::with_input(self.opset, &self.shape);
            let reader = reader.into();
            let x = if self.is_rectified { net.add(Unary::Relu, &[net.x()]) } else { net.x() };
            let operands = [x, net.ints(&self.pads), net.filled(&[], self.fill)];
            let mut inputs = vec![net.add(Op::Pad { mode: self.mode }, &operands)];
            let channels = net.fact(inputs[0]).size(1).unwrap();
            if matches!(reader, Op::Conv(_)) {
                inputs.push(net.positive_weights(&[2, channels, 3, 3]));
            }
            let y = net.add(reader, &inputs);
            net.giving(&[y])
        }
    }

    fn pool(pad: usize) -> Pool {
        Pool::new(Window::default().with_kernel([3, 3]).with_pads([pad; 4]))
    }

    fn same() -> Conv {
        Conv::new(Window { auto_pad: AutoPad::SameLower, ..Window::default().with_strides([2, 2]) })
    }

    #[test]
    fn adds_to_the_padding_of_a_convolution() {
        rewrites(NAME, &Case { opset: 9, ..PLAIN }.before(Conv::new(pool(1).window)), "Conv");
        rewrites(NAME, &PLAIN.before(same()), "Conv");
        declines(NAME, &Case { shape: [1, 2, N, 6], ..PLAIN }.before(same()), "run time");
        declines(NAME, &PLAIN.before(Conv::new(same().window.with_strides([1, 5]))), "disagree");
    }

    #[test]
    fn the_border_must_be_zeros_around_the_image() {
        let cases = [
            (Case { mode: PadMode::Reflect, ..PLAIN }, "with a constant"),
            (Case { fill: 1.5, ..PLAIN }, "another value"),
            (Case { pads: [0, 0, 1, -1, 0, 0, 0, 0], ..PLAIN }, "crops"),
            (Case { pads: [0, 1, 1, 1, 0, 0, 0, 0], ..PLAIN }, "channels"),
            (Case { shape: [1, 2, 0, 6], pads: [0, 0, 2, 0, 0, 0, 2, 0], ..PLAIN }, "empty"),
        ];
        for (case, reason) in cases {
            declines(NAME, &case.before(Conv::default()), reason);
        }
        declines(NAME, &overridable(&PLAIN.before(Conv::default())), "run time");
    }

    #[test]
    fn an_average_must_count_all_padding() {
        rewrites(NAME, &PLAIN.before(Op::AveragePool(pool(0))), "AveragePool");
        rewrites(
            NAME,
            &PLAIN.before(Op::AveragePool(Pool { count_include_pad: true, ..pool(1) })),
            "AveragePool",
        );
        declines(NAME, &PLAIN.before(Op::AveragePool(pool(1))), "does not count");
    }

    #[test]
    fn the_border_must_never_be_the_maximum() {
        rewrites(NAME, &Case { fill: f64::NEG_INFINITY, ..PLAIN }.before(Op::MaxPool(pool(1))), "MaxPool");
        rewrites(NAME, &Case { is_rectified: true, ..PLAIN }.before(Op::MaxPool(pool(0))), "Relu MaxPool");
        declines(NAME, &PLAIN.before(Op::MaxPool(pool(0))), "another value");
    }

    #[test]
    fn pooling_windows_must_stay_the_same() {
        let dilated = Pool::new(pool(0).window.with_dilations([2, 1]));
        for (pool, reason) in
            [(Pool { ceil_mode: true, ..pool(0) }, "rounds"), (dilated, "dilated"), (pool(2), "nothing but")]
        {
            declines(NAME, &Case { is_rectified: true, ..PLAIN }.before(Op::MaxPool(pool)), reason);
        }
    }

    #[test]
    fn indices_count_the_border() {
        let model = Case { is_rectified: true, ..PLAIN }.before(Op::MaxPool(pool(0)));
        let model = edited(&model, |graph| {
            graph.node[2].output.insert(0, "maxima".into());
            graph.output[0].kind = None;
        });
        declines(NAME, &model, "graph output");
    }
}
