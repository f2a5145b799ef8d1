//! Functions of one 8-bit tensor, which are worked out for all 256 bytes while lowering.

use super::fixed_point::{self, Multiplier, shift_rounded};
use crate::graph::Grid;
use crate::ops::Unary;
use crate::reference::unary_value;

/// `function` of an input less its zero point, in steps of the result from the result's zero point.
pub(super) fn evaluate(function: Unary, x: i32, input: Grid, output: Grid) -> i32 {
    match function {
        Unary::Sigmoid if output.scale == 1.0 / 256.0 => {
            saturating(x, input.scale, [0, 256], |x| shift_rounded(fixed_point::sigmoid(x), 23))
        }
        Unary::Tanh if output.scale == 1.0 / 128.0 => {
            saturating(x, input.scale, [-128, 128], |x| shift_rounded(fixed_point::tanh(x), 24))
        }
        Unary::HardSwish if input.scale < 128.0 * output.scale => hard_swish(x, input.scale, output.scale),
        _ => {
            let real = unary_value(function, (x as f32 * input.scale).into()) as f32;
            (real * output.scale.recip()).round() as i32
        }
    }
}

/// Gives `function` the real input with four integer bits, or takes one of its `limits` where that has no room.
fn saturating(x: i32, scale: f32, limits: [i32; 2], function: impl Fn(i32) -> i32) -> i32 {
    let (multiplier, radius) = widening(scale, 4);
    match x {
        _ if x <= -radius => limits[0],
        _ if x >= radius => limits[1],
        _ => function(multiplier.apply(x)),
    }
}

/// What turns steps of `scale` into numbers with `integer_bits`, and how many steps surely fit those.
fn widening(scale: f32, integer_bits: i32) -> (Multiplier, i32) {
    let one = 2f64.powi(31 - integer_bits);
    let multiplier = Multiplier::new(f64::from(scale) * one);
    let largest = (2f64.powi(integer_bits) - 1.0) * one;
    (multiplier, (largest / 2f64.powi(multiplier.shift)) as i32)
}

/// `x * clamp(x / 6 + 1 / 2, 0, 1)` in 16-bit fixed point.
fn hard_swish(x: i32, input_scale: f32, output_scale: f32) -> i32 {
    /// The fixed-point numbers have 15 bits after the point.
    const ONE: i32 = 1 << 15;
    /// Seven more bits make an 8-bit input fill 16 bits.
    const REFINEMENT: i32 = 1 << 7;
    let saturate = |x: i64| x.clamp(i16::MIN.into(), i16::MAX.into()) as i32;
    let times = |a: i32, b: i32| (a * b + ONE / 2) >> ONE.ilog2();
    let fine = x * REFINEMENT;
    let fine_step = 1.0 / REFINEMENT as f32;
    let to_output = Multiplier::of_product(input_scale, fine_step, output_scale);
    let to_third = Multiplier::of_product(input_scale, fine_step, 3.0 / ONE as f32);

    // x / 3, which saturates at -1 and 1. The last doubling comes after the product, which may halve it.
    let third = if to_third.shift > 0 {
        let shifted = saturate(i64::from(fine) << (to_third.shift - 1));
        saturate(2 * i64::from(times(shifted, to_third.short_fraction())))
    } else {
        shift_rounded(times(fine, to_third.short_fraction()), -to_third.shift)
    };
    let gate = (third + ONE) >> 1;
    let product = gate * times(fine, to_output.short_fraction()) / ONE;
    shift_rounded(product, (-to_output.shift).max(0))
}

/// The table of [`IntegerKind::Softmax`](super::step::IntegerKind), for an input of this scale.
pub(super) fn exponentials(scale: f32) -> [i32; 256] {
    const INTEGER_BITS: i32 = 5;
    let (multiplier, radius) = widening(scale, INTEGER_BITS);
    std::array::from_fn(|distance| match distance as i32 {
        distance if distance > radius => 0,
        distance => fixed_point::exponential(multiplier.apply(-distance), INTEGER_BITS as u32),
    })
}

/// The table of [`Curve`](super::step::Curve). These are TFLite's numbers, many of which lie one above the
/// rounded sigmoid to make up for the interpolation.
#[rustfmt::skip]
pub(super) const SIGMOID_SAMPLES: [u16; 256] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064,
    42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464,
    50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503,
    56823, 57133, 57433, 57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370,
    60565, 60753, 60935, 61110, 61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666,
    62778, 62886, 62990, 63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968,
    64030, 64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687,
    64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079,
    65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234, 65246, 65258, 65269, 65280, 65291,
    65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367, 65374, 65381, 65387, 65393, 65399, 65404,
    65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465,
    65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498,
    65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524, 65525, 65525,
    65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530, 65530,
    65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534,
    65535,
];
