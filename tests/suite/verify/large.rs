//! Verification of a model that is too large to run in one piece.

use aidge_rs::ops::{Binary, Conv, Op, Resize, Unary, Window};
use aidge_rs::recipes::{Budget, Fit, Tile};
use aidge_rs::rewrite::Pipeline;
use aidge_rs::{
    Build, Cost, Difference, Io, Model, Tensor, ValueId, Verification, VerifyError, VerifyOptions, verify,
};

use crate::net::Net;

const SIZE: usize = 96;
const CHANNELS: usize = 48;

/// Two Convs with a wide tensor between them, on `bands` of the input along `axis` that know nothing of each other.
fn without_halos(bands: usize, axis: usize) -> Model {
    let mut net = Net::new();
    let x = net.input(&[1, 1, SIZE, SIZE]);
    let widen = net.weights(&[CHANNELS, 1, 3, 3]);
    let narrow = net.weights(&[1, CHANNELS, 3, 3]);
    let conv = Conv::new(Window::default().with_pads([1; 4]));
    let mut results = Vec::new();
    for band in 0..bands {
        let rows = if bands == 1 {
            x
        } else {
            net.graph.slice(x, axis, band * SIZE / bands..(band + 1) * SIZE / bands).unwrap()
        };
        let wide = net.add(conv.clone(), &[rows, widen]);
        let wide = net.add(Unary::Relu, &[wide]);
        results.push(net.add(conv.clone(), &[wide, narrow]));
    }
    let y = net.graph.concat(&results, axis).unwrap();
    net.giving(&[y])
}

/// A wide tensor with `stride`, then `middle`, and then one channel again.
fn around(stride: usize, middle: impl Fn(&mut Net, ValueId) -> ValueId) -> Model {
    let mut net = Net::new();
    let x = net.input(&[1, 1, SIZE, SIZE + 3]);
    let widen = net.weights(&[CHANNELS * stride * stride, 1, 3, 3]);
    let narrow = net.weights(&[1, CHANNELS * stride * stride, 1, 1]);
    let wide = net.add(Conv::new(Window::default().with_strides([stride; 2])), &[x, widen]);
    let wide = middle(&mut net, wide);
    let y = net.add(Conv::default(), &[wide, narrow]);
    net.giving(&[y])
}

fn peak(model: &Model) -> usize {
    Cost::of(model.graph(), Io::Counted).peak_bytes
}

fn fitted(model: &Model, bytes: usize) -> Model {
    let mut fitted = model.clone();
    Pipeline::from(Fit::new(Budget::Bytes(bytes))).apply(&mut fitted).unwrap();
    fitted
}

fn verified_in(bytes: usize, original: &Model, other: &Model) -> Result<Verification, VerifyError> {
    let mut options = VerifyOptions::default();
    options.memory_limit = Some(bytes);
    options.outputs_only = true;
    verify(original, other, &options)
}

#[test]
fn an_original_that_does_not_fit_is_verified_on_crops() {
    let original = without_halos(1, 2);
    let peak = peak(&original);
    let fitted = fitted(&original, peak / 8);
    for other in [&fitted, &original] {
        let verification = verified_in(peak / 2, &original, other).unwrap();
        assert!(verification.is_verified() && verification.windowed, "{verification}");
        assert!(verification.to_string().starts_with("verified on overlapping crops"), "{verification}");
    }
    assert!(!verified_in(8 * peak, &original, &fitted).unwrap().windowed);
}

#[test]
fn a_tiled_model_that_is_too_large_itself_is_tiled_further() {
    let original = without_halos(1, 2);
    let mut halves = original.clone();
    Pipeline::from(Tile::new(2)).apply(&mut halves).unwrap();
    let verification = verified_in(peak(&halves), &original, &halves).unwrap();
    assert!(verification.is_verified() && verification.windowed, "{verification}");
    let seamed = verified_in(peak(&halves), &original, &without_halos(2, 2)).unwrap();
    assert!(seamed.difference.is_some(), "{seamed}");
}

#[test]
fn crops_find_the_seams_along_either_axis() {
    const BAND: usize = SIZE / 6;
    let original = without_halos(1, 2);
    for axis in [2, 3] {
        let verification = verified_in(peak(&original), &original, &without_halos(6, axis)).unwrap();
        let Some(Difference::Elements { region, .. }) = &verification.difference else {
            panic!("{verification}")
        };
        assert!(verification.windowed);
        assert_eq!((&region[axis], &region[5 - axis]), (&(BAND - 2..SIZE - BAND + 2), &(0..SIZE)));
    }
}

#[test]
fn crops_follow_strides_and_sizes_that_are_written_into_the_model() {
    let original = around(3, |net, x| {
        let shape = net.shape(x);
        let sizes = net.graph.ints(&[1, shape[1] as i64, 2 * shape[2] as i64, shape[3] as i64]);
        net.graph.add_node(Resize::default().into(), &[Some(x), None, None, Some(sizes)], 1).unwrap()[0]
    });
    let peak = peak(&original);
    let verification = verified_in(peak, &original, &fitted(&original, peak / 4)).unwrap();
    assert!(verification.is_verified() && verification.windowed, "{verification}");
}

#[test]
fn a_model_with_global_statistics_is_verified_at_a_smaller_size() {
    let of = |centre: fn(&mut Net, ValueId, ValueId) -> ValueId| {
        around(1, |net, x| {
            let mean = net.add(Op::GlobalAveragePool, &[x]);
            centre(net, x, mean)
        })
    };
    let original = of(|net, x, mean| net.add(Binary::Sub, &[x, mean]));
    let other = of(|net, x, mean| {
        let minus_one = net.graph.constant(Tensor::scalar(-1f32));
        let negated = net.add(Binary::Mul, &[mean, minus_one]);
        net.add(Binary::Add, &[x, negated])
    });
    let verification = verified_in(peak(&original), &original, &other).unwrap();
    assert!(verification.is_verified() && !verification.windowed, "{verification}");
    assert!(
        verification.to_string().starts_with("verified at the smaller size 1x1x32x35 only"),
        "{verification}"
    );

    let wrong = of(|net, x, mean| net.add(Binary::Add, &[x, mean]));
    assert!(!verified_in(peak(&original), &original, &wrong).is_ok_and(|found| found.is_verified()));
}

#[test]
fn a_tiling_that_crops_cannot_check_is_done_again_at_a_smaller_size() {
    let mut model = around(1, |net, x| {
        let scale = net.positive_weights(&[CHANNELS]);
        net.add(Op::InstanceNormalization { epsilon: 1e-5 }, &[x, scale, scale])
    });
    let mut options = VerifyOptions::default();
    options.memory_limit = Some(peak(&model));
    let original = model.clone();
    let (_, verification) = Pipeline::from(Tile::new(4)).apply_verified(&mut model, &options).unwrap();
    assert!(verification.is_verified() && verification.smaller_shape.is_some(), "{verification}");

    // The tiled model itself takes no other size, so by itself it cannot be verified.
    assert!(matches!(verify(&original, &model, &options), Err(VerifyError::TooLarge { .. })));
}

#[test]
fn an_input_that_does_not_fit_is_refused() {
    let model = without_halos(1, 2);
    assert!(matches!(verified_in(SIZE * SIZE, &model, &model), Err(VerifyError::TooLarge { .. })));
}
