//! Normalisations, split into statistics over the whole tensor and a step that is local.
//!
//! `InstanceNormalization(x, scale, bias)` needs all of `x` for any row of its result. But once the mean and the
//! variance are known, a band is just `(x - mean) * factor + bias`. So it runs as two layers: a reduction
//! that joins the region which computes `x`, and an elementwise layer that starts the next.
//!
//! Formulas that are spelled with ReduceMean, and squeeze-and-excite, are in that form already.

use super::partial::{Reducer, Statistic, accumulator_type, cast, scalar_like};
use crate::graph::{Build, Graph, GraphError, NodeId, ValueId, reads_quantized};
use crate::ops::{Binary, Op, Reduction, Unary, axis_index, softmax_axes};

/// One normalisation in a graph, however it is spelled.
#[derive(Clone, Debug)]
pub(crate) struct Normalization {
    /// One node, or PyTorch's Reshape, InstanceNormalization and Reshape. The first reads `input`.
    pub nodes: Vec<NodeId>,
    pub input: ValueId,
    /// What to gather over the bands of `input`.
    pub reducer: Reducer,
    formula: Formula,
    scale: Option<ValueId>,
    bias: Option<ValueId>,
    /// The elements under each statistic.
    count: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Formula {
    /// Over the spatial axes and groups of channels. Scale and bias have an entry per channel or per group.
    Grouped {
        channels: usize,
        groups: usize,
        epsilon: f32,
    },
    /// Over the last axes. Scale and bias broadcast.
    Layer {
        epsilon: f32,
    },
    /// As `Layer`, without a mean.
    RootMeanSquare {
        epsilon: f32,
    },
    Softmax,
    LogSoftmax,
}

/// What the local step needs: it computes `(x - centre) * factor + offset`, with an Exp before the factor in a
/// softmax.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statistics {
    pub centre: Option<ValueId>,
    pub factor: Option<ValueId>,
    pub offset: Option<ValueId>,
}

type Built<T = ValueId> = Result<T, GraphError>;

/// Max broadcasts from this opset on.
const FIRST_OPSET_OF_SOFTMAX: u32 = 8;

impl Normalization {
    /// The normalisation whose first node is `node`. An 8-bit one is none: its group must stay whole.
    pub fn starting_at(graph: &Graph, node: NodeId) -> Option<Self> {
        let input = graph[node].input(0)?;
        let fact = graph[input].fact();
        if !fact.dtype().is_float() || graph[node].outputs().count() != 1 || reads_quantized(graph, node) {
            return None;
        }
        let rank = fact.rank()?;
        let spatial = || (2..rank).collect();
        let grouped = |groups, epsilon| Some(Formula::Grouped { channels: fact.size(1)?, groups, epsilon });
        let mut nodes = vec![node];
        let (formula, axes): (_, Vec<_>) = match graph[node].op {
            Op::InstanceNormalization { epsilon } => (grouped(fact.size(1)?, epsilon)?, spatial()),
            Op::GroupNormalization { groups, epsilon } => (grouped(groups, epsilon)?, spatial()),
            Op::Reshape { .. } => {
                let (spelled, groups, epsilon) = spelled_group_normalization(graph, node)?;
                nodes = spelled.to_vec();
                (grouped(groups, epsilon)?, spatial())
            }
            Op::LayerNormalization { axis, epsilon } => {
                (Formula::Layer { epsilon }, (axis_index(axis, rank).ok()?..rank).collect())
            }
            Op::RMSNormalization { axis, epsilon } => {
                (Formula::RootMeanSquare { epsilon }, (axis_index(axis, rank).ok()?..rank).collect())
            }
            Op::Softmax { axis, flatten } if graph.opset() >= FIRST_OPSET_OF_SOFTMAX => {
                (Formula::Softmax, softmax_axes(axis, flatten, rank).ok()?.collect())
            }
            Op::LogSoftmax { axis, flatten } if graph.opset() >= FIRST_OPSET_OF_SOFTMAX => {
                (Formula::LogSoftmax, softmax_axes(axis, flatten, rank).ok()?.collect())
            }
            _ => return None,
        };
        let statistic = match formula {
            Formula::Grouped { .. } | Formula::Layer { .. } => Statistic::Moments,
            Formula::RootMeanSquare { .. } => Statistic::SumOfSquares,
            Formula::Softmax | Formula::LogSoftmax => Statistic::Softmax,
        };
        // Of three nodes, the one in the middle has the parameters.
        let operator = &graph[nodes[nodes.len() / 2]];
        let found = Self {
            input,
            formula,
            scale: operator.input(1),
            bias: operator.input(2),
            count: axes.iter().map(|&axis| fact.size(axis)).product(),
            reducer: Reducer { statistic, axes, keep_dims: true },
            nodes,
        };
        let has_one_type = found.parameters().all(|value| graph[value].fact().dtype() == fact.dtype());
        let has_its_count = found.count.is_some() || statistic != Statistic::SumOfSquares;
        (has_one_type && has_its_count && !found.reducer.axes.is_empty()).then_some(found)
    }

    pub fn parameters(&self) -> impl Iterator<Item = ValueId> + use<> {
        [self.scale, self.bias].into_iter().flatten()
    }

    /// Turns the accumulators of the whole input into what the local step needs.
    pub fn statistics(&self, build: &mut impl Build, accumulators: &[ValueId]) -> Built<Statistics> {
        // Their order is that of the table in `partial`.
        let mut statistics = Statistics { centre: Some(accumulators[0]), factor: None, offset: None };
        match self.formula {
            Formula::Grouped { channels, groups, epsilon } => {
                let [mean, variance] =
                    over_groups(build, [accumulators[0], accumulators[1]], channels, groups)?;
                let mut factor = inverse_deviation(build, variance, epsilon)?;
                if let Some(scale) = self.scale {
                    let scale = per_channel(build, scale, channels, mean)?;
                    factor = build.add(Binary::Mul, &[factor, scale])?;
                }
                statistics.centre = Some(mean);
                statistics.factor = Some(factor);
                if let Some(bias) = self.bias.filter(|&bias| !is_zero(build, bias)) {
                    statistics.offset = Some(per_channel(build, bias, channels, mean)?);
                }
            }
            Formula::Layer { epsilon } => {
                let variance = accumulators[1];
                statistics.factor = Some(inverse_deviation(build, variance, epsilon)?);
            }
            Formula::RootMeanSquare { epsilon } => {
                let sum_of_squares = accumulators[0];
                let count = scalar_like(build, sum_of_squares, self.count.unwrap_or(1) as f64);
                let mean_square = build.add(Binary::Div, &[sum_of_squares, count])?;
                statistics.centre = None;
                statistics.factor = Some(inverse_deviation(build, mean_square, epsilon)?);
            }
            Formula::Softmax => {
                let sum = accumulators[1];
                statistics.factor = Some(build.add(Unary::Reciprocal, &[sum])?);
            }
            Formula::LogSoftmax => {
                let sum = accumulators[1];
                let logarithm = build.add(Unary::Log, &[sum])?;
                statistics.offset = Some(build.add(Unary::Neg, &[logarithm])?);
            }
        }
        Ok(statistics)
    }

    /// The scale and the bias, if they broadcast onto the input and so are not part of the statistics.
    pub fn broadcast_parameters(&self) -> Vec<ValueId> {
        match self.formula {
            Formula::Layer { .. } | Formula::RootMeanSquare { .. } => self.parameters().collect(),
            Formula::Grouped { .. } | Formula::Softmax | Formula::LogSoftmax => Vec::new(),
        }
    }

    /// Normalises `band`. `parameters` are the band's parts of the [broadcast ones](Self::broadcast_parameters).
    pub fn apply(
        &self,
        build: &mut impl Build,
        band: ValueId,
        statistics: &Statistics,
        parameters: &[ValueId],
    ) -> Built {
        let dtype = build.fact(band).dtype();
        let mut result = cast(build, band, accumulator_type(dtype))?;
        if let Some(centre) = statistics.centre {
            result = build.add(Binary::Sub, &[result, centre])?;
        }
        if matches!(self.formula, Formula::Softmax) {
            result = build.add(Unary::Exp, &[result])?;
        }
        for (op, operand) in [(Binary::Mul, statistics.factor), (Binary::Add, statistics.offset)] {
            if let Some(operand) = operand {
                result = build.add(op, &[result, operand])?;
            }
        }
        result = cast(build, result, dtype)?;
        for (op, &parameter) in [Binary::Mul, Binary::Add].into_iter().zip(parameters) {
            result = build.add(op, &[result, parameter])?;
        }
        Ok(result)
    }
}

/// `Reshape(InstanceNormalization(Reshape(x, [N, groups, -1])), shape of x)`: its nodes, groups and epsilon.
fn spelled_group_normalization(graph: &Graph, first: NodeId) -> Option<([NodeId; 3], usize, f32)> {
    let input = graph[graph[first].input(0)?].fact();
    let grouped = graph[first].output(0)?;
    let middle = graph.sole_reader(grouped)?;
    let Op::InstanceNormalization { epsilon } = graph[middle].op else { return None };
    let last = graph.sole_reader(graph[middle].output(0)?)?;
    let result = graph[graph[last].output(0)?].fact();

    let grouped = graph[grouped].fact();
    let groups = grouped.size(1)?;
    let keeps_batch = input.shape()?.first()?.is_same(grouped.shape()?.first()?);
    let has_whole_channels = groups > 0 && input.size(1)?.is_multiple_of(groups);
    let is_undone = graph[last].op.is_reshape() && result.shape() == input.shape();
    (keeps_batch && has_whole_channels && is_undone).then_some(([first, middle, last], groups, epsilon))
}

/// From the moments of each channel, those of each channel's group, in the same shape.
fn over_groups(
    build: &mut impl Build,
    moments: [ValueId; 2],
    channels: usize,
    groups: usize,
) -> Built<[ValueId; 2]> {
    if groups == channels {
        return Ok(moments);
    }
    let mut shape = vec![1; build.fact(moments[0]).rank().unwrap_or(2)];
    // A zero in the shape of a Reshape keeps the batch, which may be open.
    shape[0] = 0;
    shape[1] = channels as i64;
    let by_group = [0, groups as i64, (channels / groups) as i64];
    let means = build.reshape(moments[0], &by_group)?;
    let variances = build.reshape(moments[1], &by_group)?;

    // A group's variance is the mean of its channels' variances, plus the variance of their means.
    let within_group = Reducer { statistic: Statistic::Moments, axes: vec![2], keep_dims: true };
    let between = within_group.of_band(build, means)?;
    let within = within_group.reduce(build, Reduction::Mean, variances)?;
    let variance = build.add(Binary::Add, &[within, between[1]])?;

    let mut spread = [between[0], variance];
    for value in &mut spread {
        let repeated = repeat_for_channels(build, *value, 1, channels)?;
        *value = build.reshape(repeated, &shape)?;
    }
    Ok(spread)
}

/// Repeats each entry of `value` along `axis`, so that there is one per channel.
fn repeat_for_channels(build: &mut impl Build, value: ValueId, axis: usize, channels: usize) -> Built {
    let entries = build.fact(value).size(axis).unwrap_or(channels);
    if entries == channels {
        return Ok(value);
    }
    let indices: Vec<_> = (0..channels).map(|channel| (channel * entries / channels) as i64).collect();
    let indices = build.ints(&indices);
    build.add(Op::Gather { axis: axis as i64 }, &[value, indices])
}

/// A scale or bias, with the type of the statistic `like` and in a shape that broadcasts onto it.
fn per_channel(build: &mut impl Build, parameter: ValueId, channels: usize, like: ValueId) -> Built {
    let dtype = build.fact(like).dtype();
    let mut shape = vec![1; build.fact(like).rank().unwrap_or(2) - 1];
    shape[0] = channels as i64;
    let repeated = repeat_for_channels(build, parameter, 0, channels)?;
    let shaped = build.reshape(repeated, &shape)?;
    cast(build, shaped, dtype)
}

fn inverse_deviation(build: &mut impl Build, variance: ValueId, epsilon: f32) -> Built {
    let epsilon = scalar_like(build, variance, epsilon.into());
    let padded = build.add(Binary::Add, &[variance, epsilon])?;
    let deviation = build.add(Unary::Sqrt, &[padded])?;
    build.add(Unary::Reciprocal, &[deviation])
}

fn is_zero(build: &impl Build, value: ValueId) -> bool {
    let numbers = build.fact(value).constant().and_then(|tensor| tensor.to_f64s());
    numbers.is_some_and(|numbers| numbers.iter().all(|&number| number == 0.0))
}
