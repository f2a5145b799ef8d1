//! What a step does to its sums before it stores them.

use std::sync::Arc;

use crate::tensor::DType;

/// A function of one value that can be fused into the step before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Activation {
    #[default]
    Identity,
    /// `min(max(x, min), max)`, keeping NaN: Clip and Relu.
    Clamp {
        min: f32,
        max: f32,
    },
    LeakyRelu {
        alpha: f32,
    },
    /// One slope for each channel.
    PRelu(Arc<[f32]>),
    HardSwish,
    HardSigmoid {
        alpha: f32,
        beta: f32,
    },
    Sigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    Tanh,
    Gelu,
    /// Gelu by its tanh approximation.
    GeluTanh,
}

impl Activation {
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };
}

/// When a step adds its residual input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResidualOrder {
    /// `activation(sum + residual)`, as in ResNet.
    BeforeActivation,
    /// `activation(sum) + residual`, as in YOLO.
    AfterActivation,
}

/// What the bytes of an 8-bit tensor mean: `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quantization {
    pub scale: f32,
    pub zero_point: i32,
    /// Whether `q` is an `i8` rather than a `u8`.
    pub signed: bool,
}

impl Quantization {
    /// That under which bytes of `dtype` stand for themselves.
    pub fn of_integers(dtype: DType) -> Self {
        Self { scale: 1.0, zero_point: 0, signed: dtype == DType::I8 }
    }

    /// The lowest and the highest `q`.
    pub fn limits(&self) -> (i32, i32) {
        if self.signed { (-128, 127) } else { (0, 255) }
    }

    pub fn dtype(&self) -> DType {
        if self.signed { DType::I8 } else { DType::U8 }
    }

    pub fn quantize(&self, x: f32) -> i32 {
        let (least, greatest) = self.limits();
        ((x / self.scale).round_ties_even() as i32).saturating_add(self.zero_point).clamp(least, greatest)
    }

    #[inline]
    pub fn dequantize(&self, byte: u8) -> f32 {
        let q = if self.signed { i32::from(byte as i8) } else { i32::from(byte) };
        (q - self.zero_point) as f32 * self.scale
    }

    /// For each byte, `function` of what it means, as a byte of `output`.
    pub fn table(&self, output: Self, function: impl Fn(f32) -> f32) -> [u8; 256] {
        std::array::from_fn(|byte| output.quantize(function(self.dequantize(byte as u8))) as u8)
    }
}

/// Turns 32-bit sums into bytes: `clamp(round_ties_even(sum as f32 * multiplier) + zero_point, min, max)`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Requantization {
    /// One for each output channel.
    pub multipliers: Arc<[f32]>,
    pub zero_point: i32,
    /// The limits of the output's type, or narrower ones if a Relu or Clip is fused.
    pub min: i32,
    pub max: i32,
}

impl Requantization {
    /// `weight_scales` has one entry, or one for each of the `channels`.
    pub fn new(input: Quantization, weight_scales: &[f32], channels: usize, output: Quantization) -> Self {
        let scales = weight_scales.iter().cycle().take(channels);
        let multipliers = scales.map(|scale| input.scale * scale / output.scale).collect();
        let (min, max) = output.limits();
        Self { multipliers, zero_point: output.zero_point, min, max }
    }
}
