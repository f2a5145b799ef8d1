//! Element-wise functions as C expressions in the inputs `a`, `b` and `c` and the parameters `p`.

use crate::lower::epilogue::{Activation, Quantization};
use crate::lower::step::Arithmetic;
use crate::ops::Unary;
use crate::tensor::DType;

#[derive(Clone)]
pub(super) struct Formula {
    pub name: String,
    pub expression: String,
    pub parameters: Vec<f32>,
    /// The file of `c/` that has all it calls.
    pub header: &'static str,
}

impl Formula {
    pub fn new(name: &str, expression: &str, parameters: &[f32]) -> Self {
        Self {
            name: name.to_lowercase(),
            expression: expression.into(),
            parameters: parameters.into(),
            header: "map.h",
        }
    }

    /// `PRelu` takes its slopes as `b`.
    pub fn of_activation(activation: &Activation) -> Self {
        match *activation {
            Activation::Identity => Self::new("identity", "a", &[]),
            Activation::Clamp { min, max } => Self::new("clip", "clamp(a, p[0], p[1])", &[min, max]),
            Activation::LeakyRelu { alpha } => Self::of_unary(Unary::LeakyRelu { alpha }),
            Activation::PRelu(_) => Self::of_arithmetic(Arithmetic::PRelu, "a", "b"),
            Activation::HardSwish => Self::of_unary(Unary::HardSwish),
            Activation::HardSigmoid { alpha, beta } => Self::of_unary(Unary::HardSigmoid { alpha, beta }),
            Activation::Sigmoid => Self::of_unary(Unary::Sigmoid),
            Activation::Silu => Self::of_unary(Unary::Swish { alpha: 1.0 }),
            Activation::Tanh => Self::of_unary(Unary::Tanh),
            Activation::Gelu => Self::of_unary(Unary::Gelu { tanh: false }),
            Activation::GeluTanh => Self::of_unary(Unary::Gelu { tanh: true }),
        }
    }

    pub fn of_unary(function: Unary) -> Self {
        let (expression, parameters): (_, &[f32]) = match function {
            Unary::Abs => ("fabsf(a)", &[]),
            Unary::Ceil => ("ceilf(a)", &[]),
            Unary::Celu { alpha } => ("a < 0 ? p[0] * expm1f(a / p[0]) : a", &[alpha]),
            Unary::Cos => ("cosf(a)", &[]),
            Unary::Elu { alpha } => ("a < 0 ? p[0] * expm1f(a) : a", &[alpha]),
            Unary::Erf => ("error_function(a)", &[]),
            Unary::Exp => ("exponential(a)", &[]),
            Unary::Floor => ("floorf(a)", &[]),
            Unary::Gelu { tanh: false } => ("gelu(a)", &[]),
            Unary::Gelu { tanh: true } => ("a * sigmoid(a * (1.59576912f + 0.0713548163f * a * a))", &[]),
            Unary::HardSigmoid { alpha, beta } => ("clamp(a * p[0] + p[1], 0, 1)", &[alpha, beta]),
            Unary::HardSwish => ("a * clamp(a * (1.0f / 6) + 0.5f, 0, 1)", &[]),
            Unary::IsInf { negative, positive } => {
                ("isinf(a) && p[a > 0] != 0", &[negative, positive].map(f32::from))
            }
            Unary::IsNaN => ("a != a", &[]),
            Unary::LeakyRelu { alpha } => ("either(a < 0, a * p[0], a)", &[alpha]),
            Unary::Log => ("logf(a)", &[]),
            Unary::Mish => ("a * hyperbolic_tangent(softplus(a))", &[]),
            Unary::Neg => ("-a", &[]),
            Unary::Not => ("a == 0", &[]),
            Unary::Reciprocal => ("1 / a", &[]),
            Unary::Relu => ("a < 0 ? 0 : a", &[]),
            Unary::Round => ("nearbyintf(a)", &[]),
            Unary::Selu { alpha, gamma } => ("p[1] * (a < 0 ? p[0] * expm1f(a) : a)", &[alpha, gamma]),
            Unary::Sigmoid => ("sigmoid(a)", &[]),
            Unary::Sign => ("a < 0 ? -1 : a > 0 ? 1 : a", &[]),
            Unary::Sin => ("sinf(a)", &[]),
            Unary::Softplus => ("softplus(a)", &[]),
            Unary::Softsign => ("a / (1 + fabsf(a))", &[]),
            Unary::Sqrt => ("sqrtf(a)", &[]),
            Unary::Swish { alpha } => ("a * sigmoid(a * p[0])", &[alpha]),
            Unary::Tanh => ("hyperbolic_tangent(a)", &[]),
        };
        Self::new(function.into(), expression, parameters)
    }

    /// `a` and `b` are the expressions of the operands.
    pub fn of_arithmetic(function: Arithmetic, a: &str, b: &str) -> Self {
        let expression = match function {
            Arithmetic::Add => format!("{a} + {b}"),
            Arithmetic::Sub => format!("{a} - {b}"),
            Arithmetic::Mul => format!("{a} * {b}"),
            Arithmetic::Div => format!("{a} / {b}"),
            Arithmetic::Min => format!("minimum({a}, {b})"),
            Arithmetic::Max => format!("maximum({a}, {b})"),
            Arithmetic::Pow => format!("{b} == 3 ? {a} * {a} * {a} : powf({a}, {b})"),
            Arithmetic::PRelu => format!("either({a} < 0, {a} * {b}, {a})"),
            Arithmetic::Equal => format!("{a} == {b}"),
            Arithmetic::Less => format!("{a} < {b}"),
            Arithmetic::LessOrEqual => format!("{a} <= {b}"),
        };
        Self::new(&format!("{function:?}"), &expression, &[])
    }

    /// In C, a float outside an integer's range has no value at all, so it stops at the limits.
    pub fn of_cast(from: DType, to: DType) -> Self {
        let cast = |expression: &str| Self::new("cast", expression, &[]);
        let (limit, is_signed) =
            (to.to_string().to_uppercase(), matches!(to, DType::I8 | DType::I16 | DType::I32 | DType::I64));
        let limits = match to {
            DType::Bool => return cast("a != 0"),
            _ if !from.is_float() || to.is_float() => return cast("a"),
            DType::U8 => return cast("a > 0 ? (a < 255 ? a : 255) : 0"),
            DType::U64 => "0, INT64_MAX".into(),
            _ if is_signed => format!("{limit}_MIN, {limit}_MAX"),
            _ => format!("0, {limit}_MAX"),
        };
        Self { header: "integers.h", ..cast(&format!("to_integer(a, {limits})")) }
    }

    /// The float that the 8-bit input `name` stands for; its parameters start at `first`.
    pub fn dequantized(name: &str, quantization: Quantization, first: usize) -> Self {
        let expression = format!("(({name} - p[{first}]) * p[{}])", first + 1);
        Self::new("dequantize", &expression, &[quantization.zero_point as f32, quantization.scale])
    }

    /// The same, rounded to 8 bits.
    pub fn quantized(mut self, quantization: Quantization) -> Self {
        let (first, lowest) = (self.parameters.len(), quantization.limits().0);
        self.expression = format!("quantize({}, p[{first}], p[{}], {lowest})", self.expression, first + 1);
        self.parameters.extend([quantization.scale, quantization.zero_point as f32]);
        self
    }
}
