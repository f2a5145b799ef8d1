//! The nodes after a convolution that its step can take over.

use super::epilogue::{Activation, ResidualOrder};
use super::lowering::Lowering;
use super::view::View;
use crate::graph::{Node, ValueId};
use crate::ops::{Binary, Op, Unary, Variadic};

/// `scale * x + shift`, with one of each for every channel.
pub(super) struct Affine {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
}

impl Affine {
    pub fn then(mut self, next: &Self) -> Self {
        for channel in 0..self.scale.len() {
            self.scale[channel] *= next.scale[channel];
            self.shift[channel] = self.shift[channel] * next.scale[channel] + next.shift[channel];
        }
        self
    }
}

/// What follows the sums of a float convolution, in this order, but for the residual.
pub(super) struct Fused {
    pub affine: Option<Affine>,
    pub activation: Activation,
    pub residual: Option<(View, ResidualOrder)>,
    /// The result of the last node.
    pub result: ValueId,
}

/// The shape of a convolution's result, and which axis its channels are.
#[derive(Clone, Copy)]
pub(super) struct Channels<'a> {
    pub shape: &'a [usize],
    pub axis: usize,
}

impl Lowering<'_> {
    /// Absorbs the nodes after `sums`. An affine map is only taken if the weights `are_constant`.
    pub fn fuse(&mut self, sums: ValueId, channels: Channels, are_constant: bool) -> Fused {
        let mut fused =
            Fused { affine: None, activation: Activation::Identity, residual: None, result: sums };
        while are_constant && let Some(next) = self.take_affine(&mut fused.result, channels) {
            fused.affine = Some(match fused.affine {
                Some(first) => first.then(&next),
                None => next,
            });
        }
        if let Some(residual) = self.take_residual(&mut fused.result, channels) {
            fused.residual = Some((residual, ResidualOrder::BeforeActivation));
        }
        fused.activation = self.take_activation(&mut fused.result, channels).unwrap_or_default();
        if fused.residual.is_none()
            && let Some(residual) = self.take_residual(&mut fused.result, channels)
        {
            fused.residual = Some((residual, ResidualOrder::AfterActivation));
        }
        fused
    }

    /// Absorbs the sole reader of `value` and moves on to its result, if `recognize` makes something of it.
    pub fn take<T>(
        &mut self,
        value: &mut ValueId,
        recognize: impl FnOnce(&mut Self, &Node) -> Option<T>,
    ) -> Option<T> {
        let id = self.sole_reader(*value)?;
        let node = &self.graph[id];
        let result = node.output(0)?;
        let keeps_shape = self.graph[*value].fact().shape == self.graph[result].fact().shape;
        if node.outputs().count() != 1 || matches!(node.op, Op::Quantized(_)) || !keeps_shape {
            return None;
        }
        let found = recognize(self, node)?;
        self.absorb(id);
        *value = result;
        Some(found)
    }

    pub fn take_affine(&mut self, value: &mut ValueId, channels: Channels) -> Option<Affine> {
        let x = *value;
        self.take(value, |this, node| {
            let is_first = node.input(0) == Some(x);
            let affine = match node.op {
                Op::BatchNormalization { .. } if is_first && channels.axis == 1 => {
                    this.normalizing_affine(node)?
                }
                Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)) => {
                    let other = node.input(if is_first { 1 } else { 0 })?;
                    let constants = this.per_channel(other, channels)?;
                    let terms = |constant: f32| match (op, is_first) {
                        (Binary::Add, _) => Some((1.0, constant)),
                        (Binary::Sub, true) => Some((1.0, -constant)),
                        (Binary::Sub, false) => Some((-1.0, constant)),
                        (Binary::Mul, _) => Some((constant, 0.0)),
                        (Binary::Div, true) => Some((constant.recip(), 0.0)),
                        _ => None,
                    };
                    let (scale, shift) = constants.into_iter().map(terms).collect::<Option<_>>()?;
                    Affine { scale, shift }
                }
                _ => return None,
            };
            affine.scale.iter().chain(&affine.shift).all(|term| term.is_finite()).then_some(affine)
        })
    }

    /// A BatchNormalization with constant parameters.
    pub fn normalizing_affine(&mut self, node: &Node) -> Option<Affine> {
        let Op::BatchNormalization { epsilon } = node.op else { return None };
        let [scale, bias, mean, variance] =
            [1, 2, 3, 4].map(|port| self.constant(node.input(port)?)?.to_f64s());
        let scale = scale?;
        let bias = bias?;
        let mean = mean?;
        let variance = variance?;
        let terms = |channel: usize| {
            let factor = scale[channel] / (variance[channel] + f64::from(epsilon)).sqrt();
            (factor as f32, (bias[channel] - mean[channel] * factor) as f32)
        };
        let (scale, shift) = (0..scale.len()).map(terms).collect();
        Some(Affine { scale, shift })
    }

    /// The value for each channel of a constant that broadcasts along all other axes.
    pub fn per_channel(&mut self, value: ValueId, channels: Channels) -> Option<Vec<f32>> {
        let fact = self.graph[value].fact();
        let count = channels.shape[channels.axis];
        let own_axis = (channels.axis + fact.rank()?).checked_sub(channels.shape.len());
        let size = own_axis.map_or(Some(1), |axis| fact.size(axis));
        if size != fact.element_count() {
            return None;
        }
        let values = self.constant(value)?.to_f64s()?;
        Some(values.iter().cycle().take(count).map(|&value| value as f32).collect())
    }

    fn take_residual(&mut self, value: &mut ValueId, channels: Channels) -> Option<View> {
        let x = *value;
        self.take(value, |this, node| {
            let adds = matches!(node.op, Op::Binary(Binary::Add) | Op::Variadic(Variadic::Sum));
            if !adds || node.inputs.len() != 2 {
                return None;
            }
            let other = node.inputs().find(|&input| input != x)?;
            let is_ready = this.is_defined(other) || this.is_constant(other);
            let is_alike = this.graph[other].fact().fixed_shape()? == channels.shape;
            if is_ready && is_alike { this.view(other) } else { None }
        })
    }

    fn take_activation(&mut self, value: &mut ValueId, channels: Channels) -> Option<Activation> {
        let x = *value;
        if let Some((activation, result)) = self.take_gate(x) {
            *value = result;
            return Some(activation);
        }
        self.take(value, |this, node| match node.op {
            _ if node.input(0) != Some(x) => None,
            Op::Binary(Binary::PRelu) => {
                Some(Activation::PRelu(this.per_channel(node.input(1)?, channels)?.into()))
            }
            _ => this.activation(node),
        })
    }

    /// What a Clip with constant bounds, or a unary operator, does to its first input.
    pub fn activation(&mut self, node: &Node) -> Option<Activation> {
        Some(match *node.op.unquantized() {
            Op::Clip => {
                let [min, max] = [(1, f32::NEG_INFINITY), (2, f32::INFINITY)].map(|(port, open)| {
                    node.input(port).map_or(Some(open), |bound| Some(self.scalar(bound)? as f32))
                });
                let (min, max) = min.zip(max).filter(|(min, max)| min <= max)?;
                Activation::Clamp { min, max }
            }
            Op::Unary(Unary::Relu) => Activation::RELU,
            Op::Unary(Unary::LeakyRelu { alpha }) => Activation::LeakyRelu { alpha },
            Op::Unary(Unary::HardSwish) => Activation::HardSwish,
            Op::Unary(Unary::HardSigmoid { alpha, beta }) => Activation::HardSigmoid { alpha, beta },
            Op::Unary(Unary::Sigmoid) => Activation::Sigmoid,
            Op::Unary(Unary::Swish { alpha: 1.0 }) => Activation::Silu,
            Op::Unary(Unary::Tanh) => Activation::Tanh,
            Op::Unary(Unary::Gelu { tanh: false }) => Activation::Gelu,
            Op::Unary(Unary::Gelu { tanh: true }) => Activation::GeluTanh,
            _ => return None,
        })
    }
}
