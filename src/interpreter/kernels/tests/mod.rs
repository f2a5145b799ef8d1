//! Holds each kernel to `reference` over seeded random cases, on each instruction set and on threads.

mod elementwise;
mod float;
mod lanes;
mod quantized;

use crate::interpreter::testing::for_cases;
use crate::lower::geometry::{Geometry, WindowAxis};
use crate::ops::{self, Op, Window};
use crate::reference::evaluate;
use crate::tensor::{Element, Tensor};
use crate::testing::net::Choices;

fn random<T: Element>(shape: &[usize], value: impl FnMut() -> T) -> Tensor {
    Tensor::new(shape, std::iter::repeat_with(value).take(shape.iter().product()).collect()).unwrap()
}

fn floats(rng: &mut Choices, shape: &[usize]) -> Tensor {
    random(shape, || rng.noise.f32() * 2.0 - 1.0)
}

fn values<T: Element>(tensor: &Tensor) -> Vec<T> {
    tensor.values().unwrap().into_owned()
}

fn expected(op: Op, inputs: &[&Tensor]) -> Tensor {
    evaluate(&op, &inputs.iter().copied().map(Some).collect::<Vec<_>>(), 1).unwrap().remove(0)
}

/// The largest finite magnitude.
fn range(values: &[f32]) -> f32 {
    values.iter().filter(|x| x.is_finite()).fold(0.0, |range, x| x.abs().max(range))
}

/// Asserts that each value is within `tolerance` times the range of those that are wanted.
#[track_caller]
fn assert_close(actual: &[f32], wanted: &[f32], tolerance: f32, case: impl std::fmt::Debug) {
    assert_within(actual, wanted, tolerance * range(wanted), case);
}

#[track_caller]
fn assert_within(actual: &[f32], wanted: &[f32], error: f32, case: impl std::fmt::Debug) {
    assert_eq!(actual.len(), wanted.len());
    for (index, (a, w)) in actual.iter().zip(wanted).enumerate() {
        let close = a == w || (a - w).abs() <= error || (a.is_nan() && w.is_nan());
        assert!(close, "{a} instead of {w} at {index} in {case:?}");
    }
}

/// A tensor in ONNX's layout as channels-last pixels.
fn channels_last<T: Element>(tensor: &Tensor) -> Vec<T> {
    let perm = [0].into_iter().chain(2..tensor.shape().len()).chain([1]).collect();
    values(&expected(Op::Transpose { perm }, &[tensor]))
}

/// A windowed layer, both as a kernel's geometry and as an operator's attributes.
#[derive(Debug)]
struct Layer {
    geometry: Geometry,
    rank: usize,
}

impl Layer {
    fn new(rng: &mut Choices, axes: &[WindowAxis], groups: usize, inputs: usize, outputs: usize) -> Self {
        let batch = rng.pick(&[1, 1, 2]);
        let geometry = Geometry::new(batch, axes, groups * inputs, groups * outputs, groups);
        Self { geometry, rank: axes.len() }
    }

    fn dense(rng: &mut Choices) -> Self {
        let (axes, groups) = (random_axes(rng), rng.pick(&[1, 1, 1, 2, 6]));
        let (inputs, outputs) = (rng.pick(&[1, 2, 3, 7]), rng.pick(&[1, 3, 8, 13, 16, 24]));
        Self::new(rng, &axes, groups, inputs, outputs)
    }

    fn pointwise(rng: &mut Choices) -> Self {
        let axes = [WindowAxis::pointwise(rng.pick(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 101]))];
        let (groups, inputs, outputs) = (rng.pick(&[1, 1, 2]), rng.usize(2..20), rng.usize(1..140));
        Self::new(rng, &axes, groups, inputs, outputs)
    }

    /// One input channel in each group, and mostly the square windows that have kernels of their own.
    fn depthwise(rng: &mut Choices, multiplier: usize) -> Self {
        let (kernel, stride) =
            rng.pick(&[(1, 1), (2, 2), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (9, 1), (4, 3)]);
        let channels = rng.pick(&[2, 8, 13, 16, 35, 67, 259]);
        let square = [axis(rng, 2, kernel, stride, 1), axis(rng, 12, kernel, stride, 1)];
        let axes = if channels > 60 || rng.bool() { square.to_vec() } else { random_axes(rng) };
        Self::new(rng, &axes, channels, 1, multiplier)
    }

    fn along(&self, field: impl Fn(&WindowAxis) -> usize) -> Vec<usize> {
        self.geometry.axes[3 - self.rank..].iter().map(field).collect()
    }

    fn window(&self) -> Window {
        Window::default()
            .with_kernel(self.along(|axis| axis.kernel))
            .with_strides(self.along(|axis| axis.stride))
            .with_dilations(self.along(|axis| axis.dilation))
            .with_pads([self.along(|axis| axis.pad_before), self.along(|axis| axis.pad_after)].concat())
    }

    fn conv(&self) -> ops::Conv {
        ops::Conv { window: self.window(), groups: self.geometry.groups }
    }

    fn input_shape(&self) -> Vec<usize> {
        [vec![self.geometry.batch, self.geometry.in_channels], self.along(|axis| axis.input)].concat()
    }

    fn weight_shape(&self) -> Vec<usize> {
        [vec![self.geometry.out_channels, self.geometry.group_inputs()], self.along(|axis| axis.kernel)]
            .concat()
    }
}

/// An axis with random padding and up to about `outputs` windows.
fn axis(rng: &mut Choices, outputs: usize, kernel: usize, stride: usize, dilation: usize) -> WindowAxis {
    let span = (kernel - 1) * dilation + 1;
    let (pad_before, pad_after) = (rng.usize(..=span / 2 + 1), rng.usize(..=span / 2));
    let input = (span + rng.usize(..outputs * stride)).saturating_sub(pad_before + pad_after).max(1);
    let output = (pad_before + input + pad_after - span) / stride + 1;
    WindowAxis { input, output, kernel, stride, dilation, pad_before, pad_after }
}

fn random_axes(rng: &mut Choices) -> Vec<WindowAxis> {
    let outputs: &[usize] = rng.pick(&[&[120][..], &[3, 16], &[3, 16], &[2, 2, 9]]);
    let random_axis = |outputs: &usize| {
        let (kernel, stride, dilation) = (rng.usize(1..4), rng.pick(&[1, 1, 2, 3]), rng.pick(&[1, 1, 2]));
        axis(rng, *outputs, kernel, stride, dilation)
    };
    outputs.iter().map(random_axis).collect()
}
