//! Float convolutions, pools and matrix products.

use super::*;
use crate::interpreter::kernels::sparse_conv;
use crate::interpreter::kernels::winograd::best_side;
use crate::interpreter::kernels::{Conv, ConvTranspose, Epilogue, Image, matmul, matmul_scratch_len, pool};
use crate::lower::epilogue::{Activation, ResidualOrder};
use crate::lower::step::{Pooling, Product};
use crate::tensor::Broadcast;

/// What the output holds before a kernel writes it.
const STALE: f32 = -0.25;

/// Checks `run`, with a random epilogue, against the `sums` that it should compute.
fn check_epilogue(rng: &mut Choices, layer: &Layer, sums: Tensor, run: impl Fn(&Epilogue, &mut [f32])) {
    let (min, max) = (Tensor::scalar(-0.5f32), Tensor::scalar(2f32));
    let activation =
        rng.pick(&[Activation::Identity, Activation::Clamp { min: -0.5, max: 2.0 }, Activation::HardSwish]);
    let order =
        rng.pick(&[None, Some(ResidualOrder::BeforeActivation), Some(ResidualOrder::AfterActivation)]);
    let residual = floats(rng, sums.shape());
    let add = |now, x| {
        if order == Some(now) { expected(Op::Binary(ops::Binary::Add), &[&x, &residual]) } else { x }
    };

    let error = 4e-6 * range(&values(&sums)).max(1.0);
    let sums = add(ResidualOrder::BeforeActivation, sums);
    let activated = match activation {
        Activation::Clamp { .. } => expected(Op::Clip, &[&sums, &min, &max]),
        Activation::HardSwish => expected(Op::Unary(ops::Unary::HardSwish), &[&sums]),
        _ => sums,
    };
    let wanted = channels_last(&add(ResidualOrder::AfterActivation, activated));

    let data = channels_last(&residual);
    let epilogue = Epilogue { activation: &activation, residual: order.map(|order| (&data[..], order)) };
    let mut output = vec![STALE; wanted.len()];
    run(&epilogue, &mut output);
    assert_within(&output, &wanted, error, (layer, &activation, order));
}

fn check_conv(rng: &mut Choices, layer: Layer) {
    let geometry = &layer.geometry;
    let (input, weights) = (floats(rng, &layer.input_shape()), floats(rng, &layer.weight_shape()));
    let bias = floats(rng, &[geometry.out_channels]);
    let sums = expected(Op::Conv(layer.conv()), &[&input, &weights, &bias]);

    // Packing must not depend on the image, so it gets another.
    let other_axes = geometry.axes.map(|axis| WindowAxis { input: 1, output: 1, pad_before: 0, ..axis });
    let other = Geometry { axes: other_axes, batch: 5, ..*geometry };
    let conv = Conv::new(&other, &values(&weights), &values(&bias), false);
    let input = channels_last(&input);
    check_epilogue(rng, &layer, sums, |epilogue, output| {
        conv.run(
            geometry,
            Image::whole(&input),
            epilogue,
            output,
            &mut vec![f32::NAN; conv.scratch_len(geometry)],
        );
    });
}

#[test]
fn dense_convolutions_match() {
    for_cases(60, |rng| {
        let layer = Layer::dense(rng);
        check_conv(rng, layer);
    });
}

#[test]
fn pointwise_convolutions_match() {
    for_cases(60, |rng| {
        let layer = Layer::pointwise(rng);
        check_conv(rng, layer);
    });
}

#[test]
fn depthwise_convolutions_match() {
    for_cases(60, |rng| {
        let multiplier = rng.pick(&[1, 1, 1, 2]);
        let layer = Layer::depthwise(rng, multiplier);
        check_conv(rng, layer);
    });
}

/// Too many weights for the cache, and too many taps to read in place.
#[test]
fn large_filters_match() {
    for (kernel, dilation, channels, outputs) in [(2, 1, 260, 40), (9, 2, 2, 3)] {
        for_cases(3, |rng| {
            let axes = [axis(rng, 1, kernel, 1, dilation), axis(rng, 8, kernel, 1, dilation)];
            let layer = Layer::new(rng, &axes, 1, channels, outputs);
            check_conv(rng, layer);
        });
    }
}

#[test]
fn winograd_matches_with_both_squares() {
    for (side, height, width, channels) in [(2, 2, 31, 27), (4, 7, 11, 19), (4, 4, 430, 8), (4, 8, 8, 259)] {
        for_cases(3, |rng| {
            let axes = [height, width].map(|output| {
                let (pad_before, pad_after) = (rng.usize(..2), rng.usize(..2));
                let input = output + 2 - pad_before - pad_after;
                WindowAxis { input, output, kernel: 3, stride: 1, dilation: 1, pad_before, pad_after }
            });
            let layer = Layer::new(rng, &axes, 1, channels, channels.min(20));
            assert_eq!(best_side(&layer.geometry), Some(side), "{layer:?}");
            check_conv(rng, layer);
        });
    }
}

#[test]
fn taps_that_lie_in_the_padding_are_left_out() {
    for_cases(6, |rng| {
        let axes = [(5, rng.usize(3..8)), (rng.pick(&[7, 130]), rng.usize(3..9))].map(|(size, dilation)| {
            WindowAxis {
                kernel: 3,
                dilation,
                pad_before: dilation,
                pad_after: dilation,
                ..WindowAxis::pointwise(size)
            }
        });
        let layer = Layer::new(rng, &axes, 1, 17, 20);
        assert!(sparse_conv::suits(&layer.geometry), "{layer:?}");
        check_conv(rng, layer);
    });
}

#[test]
fn transposed_convolutions_match() {
    for_cases(45, |rng| {
        let mut layer = if rng.one_in(3) { Layer::depthwise(rng, 1) } else { Layer::dense(rng) };
        let mut op = ops::ConvTranspose::new(layer.conv());
        for axis in &mut layer.geometry.axes[3 - layer.rank..] {
            op.output_padding
                .push((axis.pad_before + axis.input + axis.pad_after - axis.span()) % axis.stride);
            (axis.input, axis.output) = (axis.output, axis.input);
        }
        let geometry = &layer.geometry;
        let weight_shape =
            [&[geometry.in_channels, geometry.group_outputs()], &layer.weight_shape()[2..]].concat();
        let [input, weights, bias] =
            [layer.input_shape(), weight_shape, vec![geometry.out_channels]].map(|shape| floats(rng, &shape));
        let sums = expected(Op::ConvTranspose(op), &[&input, &weights, &bias]);

        let conv = ConvTranspose::new(geometry, &values(&weights), &values(&bias));
        let input = channels_last(&input);
        check_epilogue(rng, &layer, sums, |epilogue, output| {
            conv.run(geometry, &input, epilogue, output, &mut vec![f32::NAN; conv.scratch_len(geometry)]);
        });
    });
}

pub(super) fn random_pool(rng: &mut Choices, layer: &Layer) -> (Pooling, Op) {
    let count_padding = rng.bool();
    let op = ops::Pool { window: layer.window(), count_include_pad: count_padding, ..Default::default() };
    if rng.bool() {
        (Pooling::Max, Op::MaxPool(op))
    } else {
        (Pooling::Average { count_padding }, Op::AveragePool(op))
    }
}

#[test]
fn pools_match() {
    for_cases(60, |rng| {
        let layer = Layer::depthwise(rng, 1);
        let (geometry, (kind, op)) = (&layer.geometry, random_pool(rng, &layer));
        let input = random(&layer.input_shape(), || {
            if rng.noise.u8(..) == 0 { f32::NAN } else { rng.noise.f32() - 0.9 }
        });
        let wanted = channels_last(&expected(op, &[&input]));
        let mut output = vec![STALE; wanted.len()];
        pool(kind, geometry, Image::whole(&channels_last(&input)), &mut output);
        assert_close(&output, &wanted, 1e-6, (&layer, kind));
    });
}

#[test]
fn a_long_global_average_stays_accurate() {
    let len = 200_000;
    let geometry =
        Geometry::new(1, &[WindowAxis { kernel: len, output: 1, ..WindowAxis::pointwise(len) }], 1, 1, 1);
    let mut mean = [0.0];
    pool(Pooling::Average { count_padding: false }, &geometry, Image::whole(&vec![0.1; len]), &mut mean);
    assert_close(&mean, &[0.1], 2e-5, len);
}

#[test]
fn matrix_products_match() {
    for_cases(30, |rng| {
        let (rows, depth, columns) = (rng.pick(&[1, 7, 110]), rng.usize(1..20), rng.usize(1..80));
        let [left, right] = rng.pick(&[[1, 1], [3, 3], [3, 1], [1, 2]]);
        let batch = Broadcast::new(&[left.max(right)], [&[left], &[right]]);
        let product = Product { rows, depth, columns, transpose_b: rng.bool(), batch };
        let (a, b) = (floats(rng, &[left, rows, depth]), floats(rng, &[right, depth, columns]));
        let wanted = values(&expected(Op::MatMul, &[&a, &b]));
        let b = if product.transpose_b { expected(Op::Transpose { perm: vec![0, 2, 1] }, &[&b]) } else { b };
        let (mut output, mut scratch) =
            (vec![STALE; wanted.len()], vec![f32::NAN; matmul_scratch_len(&product)]);
        matmul(&product, [&values(&a), &values(&b)], &mut output, &mut scratch);
        assert_close(&output, &wanted, 1e-6, product);
    });
}
