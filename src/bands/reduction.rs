//! The operators of a graph that are reductions, and what turns their accumulators into their result.
//!
//! An 8-bit mean is summed in 32-bit integers, which is exact, and scaled and rounded once at the end.

use super::partial::{Reducer, Statistic, cast};
use crate::graph::{Build, Graph, GraphError, NodeId, QdqGroup, Quantization, Scaled, ValueId};
use crate::ops::{self, Binary, Op, Operands, Pool, QuantizedPorts, Unary};
use crate::tensor::{DType, Tensor};

/// More bytes than this could overflow a sum in 32 bits.
const MOST_BYTES_SUMMED: usize = 1 << 23;

/// Max and Min take integers from this opset on.
const FIRST_OPSET_OF_INTEGER_EXTREMES: u32 = 12;

/// A global pooling, a Reduce, or a pooling as large as its input.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub reducer: Reducer,
    ending: Ending,
}

#[derive(Clone, Debug)]
enum Ending {
    /// The accumulator goes back to this type, and through this operator if there is one.
    Float(DType, Option<Op>),
    Integer(IntegerEnding),
}

#[derive(Clone, Debug)]
struct IntegerEnding {
    input: Quantization,
    /// How many zero points the accumulator holds, and what it is divided by.
    terms: usize,
    divisor: usize,
    /// A pooling divides its sum first, and a mean last. TFLite rounds the two differently.
    divides_first: bool,
    /// The scale and zero point of the result, for an operator that quantises it itself.
    output: Option<Scaled>,
}

impl Reduction {
    /// What `node` computes, if it can do so band by band.
    pub fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        let main = &graph[node];
        if main.outputs().count() != 1 {
            return None;
        }
        let mut inputs = graph.operands(node);
        // An operator such as QLinearGlobalAveragePool, which has its scales as operands.
        if let Op::Quantized(inner) = &main.op {
            let ports = QuantizedPorts::of(inner, inputs.count());
            inputs = ports.inner_operands(&inputs);
            let (reducer, None) = reducer_of(inner, &inputs)? else { return None };
            let output = Scaled {
                data: main.output(0)?,
                scale: main.input(ports.output_scale)?,
                zero: main.input(ports.output_scale + 1),
                axis: None,
            };
            return Self::of_integers(graph, node, reducer, Scaled::at(main, 0, None)?, output);
        }
        let (reducer, last_op) = reducer_of(&main.op, &inputs)?;
        let dtype = inputs.dtype(0).ok()?;
        match (QdqGroup::of(graph, node), last_op) {
            (None, last_op) if dtype.is_float() => {
                Some(Self { reducer, ending: Ending::Float(dtype, last_op) })
            }
            // Floats that are summed in another order may round to another 8-bit value.
            (Some(group), None) => {
                let input = Scaled::behind(graph, main.input(0)?)?;
                Self::of_integers(graph, node, reducer, input, Scaled::of(graph, group.quantizer())?)
            }
            _ => None,
        }
    }

    /// A reduction that accumulates the integers of `from`, and whose result is quantised as `to`.
    fn of_integers(
        graph: &Graph,
        node: NodeId,
        mut reducer: Reducer,
        from: Scaled,
        to: Scaled,
    ) -> Option<Self> {
        let fact = graph[from.data].fact();
        let count: usize = reducer.axes.iter().map(|&axis| fact.size(axis)).product::<Option<_>>()?;
        let input = from.per_tensor(graph)?;
        let (terms, divisor) = match reducer.statistic {
            Statistic::Mean => (count, count),
            Statistic::Sum => (count, 1),
            Statistic::Max | Statistic::Min if graph.opset() >= FIRST_OPSET_OF_INTEGER_EXTREMES => (1, 1),
            _ => return None,
        };
        if count > MOST_BYTES_SUMMED || has_ties(input.scale / to.per_tensor(graph)?.scale, divisor) {
            return None;
        }
        if reducer.statistic == Statistic::Mean {
            reducer.statistic = Statistic::Sum;
        }
        let op = &graph[node].op;
        let divides_first = matches!(op.unquantized(), Op::AveragePool(_));
        let output = matches!(op, Op::Quantized(_)).then_some(to);
        let ending = IntegerEnding { input, terms, divisor, divides_first, output };
        Some(Self { reducer, ending: Ending::Integer(ending) })
    }

    /// Whether it reads the 8-bit tensor itself, and not its dequantised view.
    pub fn is_in_integers(&self) -> bool {
        matches!(self.ending, Ending::Integer(_))
    }

    /// The operator's result, from the accumulator of its whole input.
    pub fn result(&self, build: &mut impl Build, accumulator: ValueId) -> Result<ValueId, GraphError> {
        match &self.ending {
            Ending::Float(dtype, None) => cast(build, accumulator, *dtype),
            Ending::Float(dtype, Some(op)) => {
                let result = build.add(op.clone(), &[accumulator])?;
                cast(build, result, *dtype)
            }
            Ending::Integer(ending) => ending.result(build, accumulator),
        }
    }
}

impl IntegerEnding {
    fn result(&self, build: &mut impl Build, accumulator: ValueId) -> Result<ValueId, GraphError> {
        let Quantization { scale, zero_point, .. } = self.input;
        let (zero, divisor) = (zero_point as f32, self.divisor as f32);
        let steps = if self.divides_first {
            [(Binary::Div, divisor), (Binary::Sub, zero), (Binary::Mul, scale)]
        } else {
            [(Binary::Sub, zero * self.terms as f32), (Binary::Mul, scale), (Binary::Div, divisor)]
        };
        let mut result = cast(build, accumulator, DType::F32)?;
        for (op, number) in steps {
            let number = build.constant(Tensor::scalar(number));
            result = build.add(op, &[result, number])?;
        }
        let Some(output) = self.output else { return Ok(result) };
        let quantize = Op::QuantizeLinear(ops::Quantization::default());
        Ok(build.add_node(quantize, &[Some(result), Some(output.scale), output.zero], 1)?[0])
    }
}

/// Whether `sum * ratio / divisor` often lies halfway between two integers. The original's own rounding errors
/// then decide its result, and no other sum can follow them.
fn has_ties(ratio: f32, divisor: usize) -> bool {
    const FRACTION_BITS: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
    let is_power_of_two = ratio.to_bits() & FRACTION_BITS == 0;
    is_power_of_two && divisor > 1 && (divisor.is_multiple_of(2) || ratio < 1.0)
}

/// The statistic of a float operator, and the operator that is left to apply to it.
pub(crate) fn reducer_of(op: &Op, inputs: &Operands) -> Option<(Reducer, Option<Op>)> {
    let rank = inputs.shape(0).ok()?.len();
    let over = |statistic, axes| Reducer { statistic, axes, keep_dims: true };
    Some(match op {
        Op::GlobalAveragePool => (over(Statistic::Mean, (2..rank).collect()), None),
        Op::GlobalMaxPool => (over(Statistic::Max, (2..rank).collect()), None),
        Op::AveragePool(pool) => {
            let (axes, rest) = spanned(pool, inputs, rank);
            (over(Statistic::Mean, axes), rest.map(Op::AveragePool))
        }
        Op::MaxPool(pool) => {
            let (axes, rest) = spanned(pool, inputs, rank);
            (over(Statistic::Max, axes), rest.map(Op::MaxPool))
        }
        Op::Reduce(reduce) => {
            let (statistic, last) = match reduce.kind {
                ops::Reduction::Sum => (Statistic::Sum, None),
                ops::Reduction::L1 => (Statistic::SumOfMagnitudes, None),
                ops::Reduction::SumSquare => (Statistic::SumOfSquares, None),
                ops::Reduction::L2 => (Statistic::SumOfSquares, Some(Unary::Sqrt.into())),
                ops::Reduction::LogSum => (Statistic::Sum, Some(Unary::Log.into())),
                ops::Reduction::Prod => (Statistic::Product, None),
                ops::Reduction::Max => (Statistic::Max, None),
                ops::Reduction::Min => (Statistic::Min, None),
                ops::Reduction::Mean => (Statistic::Mean, None),
                ops::Reduction::LogSumExp => return None,
            };
            (Reducer { statistic, axes: reduce.axes(inputs).ok()?, keep_dims: reduce.keep_dims }, last)
        }
        _ => return None,
    })
}

/// The axes that one window of `pool` covers whole, and the pooling along the others if there are any.
fn spanned(pool: &Pool, inputs: &Operands, rank: usize) -> (Vec<usize>, Option<Pool>) {
    let axes: Vec<_> = (2..rank).filter(|&axis| pool.spans(inputs, axis) == Some(true)).collect();
    if axes.len() + 2 == rank {
        return (axes, None);
    }
    let mut rest = pool.clone();
    for axis in &axes {
        rest.window.kernel[axis - 2] = 1;
    }
    (axes, Some(rest))
}
