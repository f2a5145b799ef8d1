//! Operators that work element by element.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::number::{Number, load, widened, zip};
use super::{Call, EvalError, Evaluated, strings};
use crate::ops::{Binary, Unary, Variadic};
use crate::tensor::{Broadcast, DType, Tensor};

pub(super) fn unary(call: &Call, op: Unary) -> Evaluated {
    let input = call.input(0)?;
    let exact: Option<fn([i128; 1]) -> i128> = match op {
        Unary::Abs => Some(|[x]| x.abs()),
        Unary::BitwiseNot => Some(|[x]| !x),
        Unary::Neg => Some(|[x]| -x),
        Unary::Relu => Some(|[x]| x.max(0)),
        _ => None,
    };
    if input.dtype().is_integer()
        && let Some(function) = exact
    {
        return zip([input], call.dtype(), call.shape(), &function);
    }
    zip([input], call.dtype(), call.shape(), &|[x]| unary_value(op, x))
}

/// `op` of one number; true is one.
pub(crate) fn unary_value(op: Unary, x: f64) -> f64 {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let softplus = |x: f64| x.larger(0.0) + (-x.abs()).exp().ln_1p();
    let below_zero = |value: f64| if x < 0.0 { value } else { x };
    match op {
        Unary::Abs => x.abs(),
        Unary::Ceil => x.ceil(),
        Unary::Celu { alpha } => below_zero(f64::from(alpha) * (x / f64::from(alpha)).exp_m1()),
        Unary::Cos => x.cos(),
        Unary::Elu { alpha } => below_zero(f64::from(alpha) * x.exp_m1()),
        Unary::Erf => libm::erf(x),
        Unary::Exp => x.exp(),
        Unary::Floor => x.floor(),
        Unary::Gelu { tanh: false } => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        Unary::Gelu { tanh: true } => x * sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))),
        Unary::HardSigmoid { alpha, beta } => (f64::from(alpha) * x + f64::from(beta)).clamp(0.0, 1.0),
        Unary::HardSwish => x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        Unary::IsInf { negative, positive } => {
            (x.is_infinite() && if x < 0.0 { negative } else { positive }).into()
        }
        Unary::IsNaN => x.is_nan().into(),
        Unary::LeakyRelu { alpha } => below_zero(f64::from(alpha) * x),
        Unary::Log => x.ln(),
        Unary::Mish => x * softplus(x).tanh(),
        Unary::Neg => -x,
        Unary::Not => (x == 0.0).into(),
        Unary::Reciprocal => x.recip(),
        Unary::Relu => below_zero(0.0),
        Unary::Round => x.round_ties_even(),
        Unary::Selu { alpha, gamma } => f64::from(gamma) * below_zero(f64::from(alpha) * x.exp_m1()),
        Unary::Sigmoid => sigmoid(x),
        Unary::Sign if x == 0.0 => 0.0,
        Unary::Sign => x.signum(),
        Unary::Sin => x.sin(),
        Unary::Softplus => softplus(x),
        Unary::Softsign => x / (1.0 + x.abs()),
        Unary::Sqrt => x.sqrt(),
        Unary::Swish { alpha } => x * sigmoid(f64::from(alpha) * x),
        Unary::Tanh => x.tanh(),
        Unary::Acos => x.acos(),
        Unary::Acosh => x.acosh(),
        Unary::Asin => x.asin(),
        Unary::Asinh => x.asinh(),
        Unary::Atan => x.atan(),
        Unary::Atanh => x.atanh(),
        Unary::BitwiseNot => -x - 1.0,
        Unary::Cosh => x.cosh(),
        Unary::Expm1 => x.exp_m1(),
        Unary::Log1p => x.ln_1p(),
        Unary::Shrink { bias, lambd } if x < -f64::from(lambd) => x + f64::from(bias),
        Unary::Shrink { bias, lambd } if x > f64::from(lambd) => x - f64::from(bias),
        Unary::Shrink { .. } => 0.0,
        Unary::Sinh => x.sinh(),
        Unary::Tan => x.tan(),
        Unary::ThresholdedRelu { alpha } if x > f64::from(alpha) => x,
        Unary::ThresholdedRelu { .. } => 0.0,
    }
}

pub(super) fn binary(call: &Call, op: Binary) -> Evaluated {
    let [a, b] = &strings::numbered(call.input(0)?, call.input(1)?)?;
    if a.dtype().is_float() || b.dtype().is_float() {
        return zip([a, b], call.dtype(), call.shape(), &binary_function(op, |[a, b]| f64::powf(a, b)));
    }
    if matches!(op, Binary::Div | Binary::Mod { .. }) && load::<f64>(b).contains(&0.0) {
        return Err(EvalError::Invalid("it divides an integer by zero".into()));
    }
    zip([a, b], call.dtype(), call.shape(), &binary_function(op, integer_power))
}

fn binary_function<T: Number>(op: Binary, power: fn([T; 2]) -> T) -> fn([T; 2]) -> T {
    match op {
        Binary::Add => |[a, b]| a.plus(b),
        Binary::Sub => |[a, b]| a.minus(b),
        Binary::Mul => |[a, b]| a.times(b),
        Binary::Div => |[a, b]| a.over(b),
        Binary::Mod { fmod: true } => |[a, b]| a.remainder(b),
        Binary::Mod { fmod: false } => floored_remainder,
        Binary::Pow => power,
        Binary::PRelu => |[x, slope]| if x < T::zero() { x.times(slope) } else { x },
        Binary::And => |[a, b]| a.smaller(b),
        Binary::Or => |[a, b]| a.larger(b),
        Binary::Xor => |[a, b]| (a != b).into(),
        Binary::Equal => |[a, b]| (a == b).into(),
        Binary::Less => |[a, b]| (a < b).into(),
        Binary::LessOrEqual => |[a, b]| (a <= b).into(),
        Binary::Greater => |[a, b]| (a > b).into(),
        Binary::GreaterOrEqual => |[a, b]| (a >= b).into(),
        Binary::BitwiseAnd => |[a, b]| T::of_bits(a.bits() & b.bits()),
        Binary::BitwiseOr => |[a, b]| T::of_bits(a.bits() | b.bits()),
        Binary::BitwiseXor => |[a, b]| T::of_bits(a.bits() ^ b.bits()),
        Binary::BitShift { left: true } => |[a, b]| T::of_bits(a.bits() << distance(b.bits())),
        Binary::BitShift { left: false } => |[a, b]| T::of_bits(a.bits() >> distance(b.bits())),
    }
}

/// A negative shift, like one past the width of any type, moves all bits out.
fn distance(shift: i128) -> u32 {
    if (0..64).contains(&shift) { shift as u32 } else { 64 }
}

/// The remainder with the sign of the divisor, even where it is zero.
fn floored_remainder<T: Number>([dividend, divisor]: [T; 2]) -> T {
    let rest = dividend.remainder(divisor);
    let zero = T::zero();
    match rest {
        _ if rest == zero => zero.over(divisor),
        _ if (rest < zero) != (divisor < zero) => rest.plus(divisor),
        _ => rest,
    }
}

fn integer_power([base, exponent]: [i128; 2]) -> i128 {
    match u32::try_from(exponent) {
        Ok(exponent) => base.wrapping_pow(exponent),
        Err(_) if base.abs() == 1 => base.pow((exponent & 1) as u32),
        Err(_) => 0,
    }
}

pub(super) fn variadic<T: Number>(call: &Call, op: Variadic) -> Evaluated {
    let combine: fn([T; 2]) -> T = match op {
        Variadic::Sum | Variadic::Mean => |[a, b]| a.plus(b),
        Variadic::Min => |[a, b]| a.smaller(b),
        Variadic::Max => |[a, b]| a.larger(b),
    };
    let dtype = call.dtype();
    let shape = call.shape();
    let count = call.inputs.len();
    let step = |total: Tensor, port| zip([&total, call.input(port)?], dtype, shape, &combine);
    let total = (1..count).try_fold(call.input(0)?.clone(), step)?;
    match op {
        Variadic::Mean => zip([&total], dtype, shape, &|[sum]: [T; 1]| sum.over(T::of(count))),
        _ => Ok(total),
    }
}

pub(super) fn clip<T: Number>(call: &Call) -> Evaluated {
    let (least, greatest) = T::limits(call.dtype());
    let bound = |port, default| call.optional(port).map_or(default, |bound| load::<T>(bound)[0]);
    let (min, max) = (bound(1, least), bound(2, greatest));
    zip([call.input(0)?], call.dtype(), call.shape(), &|[x]: [T; 1]| x.larger(min).smaller(max))
}

pub(super) fn choose(call: &Call) -> Evaluated {
    let operands = [call.input(0)?, call.input(1)?, call.input(2)?];
    let condition = operands[0].values::<bool>()?;
    let width = call.dtype().bytes_for(1);
    let mut bytes = Vec::with_capacity(call.len() * width);
    for offsets in Broadcast::new(call.shape(), operands.map(Tensor::shape)).offsets() {
        let side = if condition[offsets[0]] { 1 } else { 2 };
        bytes.extend_from_slice(&operands[side].bytes()[offsets[side] * width..][..width]);
    }
    call.result_from_bytes(bytes)
}

pub(super) fn cast(input: &Tensor, to: DType) -> Evaluated {
    match to {
        _ if input.dtype() == to => Ok(input.clone()),
        DType::String => {
            let digits = load::<i128>(input).iter().map(i128::to_string).collect();
            Ok(Tensor::from_strings(input.shape().to_vec(), digits)?)
        }
        _ => widened!(input.dtype(), convert(input, to)),
    }
}

fn convert<T: Number>(input: &Tensor, to: DType) -> Evaluated {
    zip([input], to, input.shape(), &|[x]: [T; 1]| x)
}
