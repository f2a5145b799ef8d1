//! The mapping between ONNX nodes and typed operators.

use std::sync::Arc;

use super::attributes::{Attributes, Field};
use super::tensors::tensor_from_sparse;
use super::{composites, ensemble, specialized, tabular};
use crate::ops::composite::Kind;
use crate::ops::{
    Binary, Composite, Conv, Gemm, Held, Op, Opaque, Pool, Quantization, Random, Resize, Unary, Window,
};
use crate::schema::{AttributeProto, NodeProto};
use crate::tensor::{DType, Tensor};

/// The newest standard opset whose operators we have read.
pub(crate) const NEWEST_OPSET: u32 = 29;

/// ONNX's own tests count the taps that rounding up adds past the padding, and onnxruntime does not.
const DISPUTED_AVERAGE: &str =
    "runtimes disagree on `dilations` with both `ceil_mode` and `count_include_pad`";

/// A node's operator, and the inputs, by port, that its opset holds in attributes.
/// `dtype` is that of its first input. Whatever is not understood in full is opaque.
pub(crate) fn read_op(node: &Arc<NodeProto>, opset: u32, dtype: DType) -> (Op, Vec<(usize, Tensor)>) {
    let opaque = |reason| (Op::Opaque(Opaque::new(node.clone(), reason)), Vec::new());
    let Some(mut op) = blank(node, opset) else { return opaque(None) };
    let mut attributes = Attributes::reading(&node.attribute);
    describe(&mut op, &mut attributes, opset);
    let held = op.held_inputs(opset).iter();
    let held =
        held.filter_map(|&(port, name, form)| Some((port, take_held(&mut attributes, name, form, dtype)?)));
    let held = held.collect();
    let is_training = matches!(op, Op::BatchNormalization { .. }) && node.output.len() > 1;
    // onnxruntime has had these in the standard domain since before ONNX defined them.
    let is_in_any_opset =
        matches!(op, Op::LayerNormalization { .. } | Op::Unary(Unary::ThresholdedRelu { .. }));
    match attributes.finish() {
        Err(why) => opaque(Some(why)),
        Ok(_) if op.first_opset() > opset && !is_in_any_opset => {
            opaque(Some(format!("opset {opset} does not have it")))
        }
        Ok(_) if is_training => opaque(Some("training mode is not supported".into())),
        Ok(_) => (op, held),
    }
}

fn blank(node: &NodeProto, opset: u32) -> Option<Op> {
    let has_channels_last = node.attribute.iter().any(|it| it.name() == "channels_last" && it.i() != 0);
    let op = match node.op_type() {
        _ if !node.overload().is_empty() => None,
        "Upsample" if opset < 10 => Op::blank(node.canonical_domain(), "Resize"),
        name if has_channels_last => Op::blank_channels_last(node.canonical_domain(), name),
        name => Op::blank(node.canonical_domain(), name),
    }?;
    let has_axis = node.attribute.iter().any(|attribute| attribute.name() == "axis");
    Some(match op {
        Op::Binary(op) if opset < 7 && (has_axis || op == Binary::PRelu) => {
            Kind::Aligned { op, axis: 0 }.into()
        }
        Op::Random(op) => Op::Random(Random { label: label(node).into(), ..op }),
        op => op,
    })
}

/// The node's name, or else that of its first result.
pub(super) fn label(node: &NodeProto) -> &str {
    if node.name().is_empty() { node.output.first().map_or("", |name| name) } else { node.name() }
}

/// A node for `op`, without inputs or outputs. `constant` gives the input on a port that is held in an attribute.
pub(crate) fn write_op<'a>(
    op: &Op,
    opset: u32,
    outputs: usize,
    constant: impl Fn(usize) -> Option<&'a Tensor>,
    has_input: impl Fn(usize) -> bool,
) -> NodeProto {
    if let Op::Opaque(opaque) = op {
        return NodeProto::clone(&opaque.proto);
    }
    let mut attributes = Attributes::Writing(Vec::new());
    describe(&mut op.clone(), &mut attributes, opset);
    for &(port, name, form) in op.held_inputs(opset) {
        constant(port).and_then(|tensor| put_held(&mut attributes, name, form, tensor));
    }
    if matches!(op, Op::Split { .. }) && opset >= 18 && !has_input(1) {
        attributes.put("num_outputs", &outputs);
    }
    NodeProto {
        op_type: Some(if matches!(op, Op::Resize(_)) && opset < 10 { "Upsample" } else { op.name() }.into()),
        domain: Some(op.domain().to_owned()).filter(|domain| !domain.is_empty()),
        attribute: attributes.finish().unwrap_or_default(),
        ..NodeProto::default()
    }
}

/// Every attribute of `op`, those at their defaults included.
pub(crate) fn attributes_of(op: &Op, opset: u32) -> Vec<AttributeProto> {
    if let Op::Opaque(opaque) = op {
        return opaque.proto.attribute.clone();
    }
    let mut attributes = Attributes::Listing(Vec::new());
    describe(&mut op.clone(), &mut attributes, opset);
    attributes.finish().unwrap_or_default()
}

/// Whether the node lacks the `roi` that later opsets put before the scales.
pub(super) fn lacks_roi(op: &Op, opset: u32) -> bool {
    matches!(op, Op::Resize(_)) && opset < 11
}

fn take_held(attributes: &mut Attributes, name: &str, form: Held, dtype: DType) -> Option<Tensor> {
    match form {
        Held::Int => Some(Tensor::vector([attributes.take::<i64>(name)?])),
        Held::Ints => Some(Tensor::vector(attributes.take::<Vec<i64>>(name)?)),
        Held::Floats => Some(Tensor::vector(attributes.take::<Vec<f32>>(name)?)),
        Held::Element => {
            let dtype = if dtype.is_float() { dtype } else { DType::F32 };
            Tensor::from_f64s(dtype, Vec::new(), vec![attributes.take::<f32>(name)?.into()]).ok()
        }
    }
}

fn put_held(attributes: &mut Attributes, name: &str, form: Held, tensor: &Tensor) -> Option<()> {
    match form {
        Held::Int => attributes.put(name, tensor.to_i64s()?.first()?),
        Held::Ints => attributes.put(name, &tensor.to_i64s()?),
        Held::Floats => attributes.put(name, &tensor.values::<f32>().ok()?.into_owned()),
        Held::Element => attributes.put(name, &(tensor.to_scalar()? as f32)),
    }
    Some(())
}

fn describe(op: &mut Op, a: &mut Attributes, opset: u32) {
    if opset < 7 {
        before_opset_7(op, a);
    }
    match op {
        Op::Unary(op) => unary(op, a),
        Op::Binary(Binary::Mod { fmod }) => a.plain("fmod", fmod),
        Op::Binary(Binary::BitShift { left }) => {
            let mut direction = String::from(if *left { "LEFT" } else { "RIGHT" });
            a.required("direction", &mut direction);
            *left = direction == "LEFT";
        }
        Op::Cast { to } => {
            a.required("to", to);
            float8_only(a);
        }
        Op::CastLike => float8_only(a),
        Op::Dropout => a.ignore("seed"),

        Op::Conv(op) | Op::ConvInteger(op) => conv(op, a),
        Op::ConvTranspose(op) => {
            conv(&mut op.conv, a);
            a.plain("output_padding", &mut op.output_padding);
            a.plain("output_shape", &mut op.output_shape);
        }
        Op::MaxPool(op) => {
            pool(op, a);
            a.plain("storage_order", &mut op.column_major);
        }
        Op::AveragePool(op) => {
            pool(op, a);
            a.plain("count_include_pad", &mut op.count_include_pad);
            if op.count_include_pad && op.ceil_mode && op.window.is_dilated() {
                a.refuse(DISPUTED_AVERAGE.into());
            }
        }
        Op::Resize(op) => resize(op, a, opset),

        Op::Gemm(op) => gemm(op, a),

        Op::BatchNormalization { epsilon } => {
            a.field("epsilon", epsilon, 1e-5);
            a.ignore("momentum");
            a.only("spatial", true);
            a.only("training_mode", false);
        }
        Op::InstanceNormalization { epsilon } => a.field("epsilon", epsilon, 1e-5),
        Op::GroupNormalization { groups, epsilon } => {
            a.required("num_groups", groups);
            a.field("epsilon", epsilon, 1e-5);
            a.only("stash_type", DType::F32);
        }
        Op::LayerNormalization { axis, epsilon } | Op::RMSNormalization { axis, epsilon } => {
            a.field("axis", axis, -1);
            a.field("epsilon", epsilon, 1e-5);
            a.only("stash_type", DType::F32);
        }
        Op::LpNormalization { axis, p } => {
            a.field("axis", axis, -1);
            a.field("p", p, 2);
        }
        Op::LRN { size, alpha, beta, bias } => {
            a.required("size", size);
            a.field("alpha", alpha, 1e-4);
            a.field("beta", beta, 0.75);
            a.field("bias", bias, 1.0);
        }
        Op::Softmax { axis, flatten } | Op::LogSoftmax { axis, flatten } => {
            *flatten = opset < 13;
            a.field("axis", axis, if *flatten { 1 } else { -1 });
        }

        Op::Reduce(op) => {
            a.field("keepdims", &mut op.keep_dims, true);
            a.plain("noop_with_empty_axes", &mut op.noop_with_empty_axes);
        }
        Op::ArgMax(op) | Op::ArgMin(op) => {
            a.plain("axis", &mut op.axis);
            a.field("keepdims", &mut op.keep_dims, true);
            a.plain("select_last_index", &mut op.select_last);
        }
        Op::CumSum { exclusive, reverse } => {
            a.plain("exclusive", exclusive);
            a.plain("reverse", reverse);
        }
        Op::TopK { axis, largest, sorted } => {
            a.field("axis", axis, -1);
            a.field("largest", largest, true);
            a.field("sorted", sorted, true);
        }

        Op::Reshape { allow_zero } => a.plain("allowzero", allow_zero),
        Op::Flatten { axis } => a.field("axis", axis, 1),
        Op::Transpose { perm } => a.plain("perm", perm),
        Op::DepthToSpace { block, order } | Op::SpaceToDepth { block, order } => {
            a.required("blocksize", block);
            a.plain("mode", order);
        }
        Op::Concat { axis } => a.required("axis", axis),
        Op::Split { axis } => {
            a.plain("axis", axis);
            a.ignore("num_outputs");
        }
        Op::Pad { mode } => a.plain("mode", mode),

        Op::Gather { axis } | Op::GatherElements { axis } => a.plain("axis", axis),
        Op::GatherND { batch_dims } => a.plain("batch_dims", batch_dims),
        Op::ScatterElements { axis, reduction } => {
            a.plain("axis", axis);
            a.plain("reduction", reduction);
        }
        Op::ScatterND { reduction } => a.plain("reduction", reduction),
        Op::Trilu { upper } => a.field("upper", upper, true),

        Op::Constant(value) => constant(value, a),
        Op::ConstantOfShape { value } => a.plain("value", value),
        Op::Range => a.only("stash_type", DType::F32),
        Op::Shape { start, end } => {
            a.plain("start", start);
            a.plain("end", end);
        }

        Op::QuantizeLinear(op) | Op::DequantizeLinear(op) => quantization(op, a),
        Op::Quantized(inner) => quantized(inner, a, opset),
        Op::ChannelsLast(inner) => {
            a.required("channels_last", &mut true);
            describe(inner, a, opset);
        }
        Op::Ensemble(op) => ensemble::write(op, a),
        Op::ZipMap { labels } => ensemble::labels(labels, "classlabels_int64s", a),
        Op::Tabular(op) => tabular::describe(op, a),

        Op::DFT(op) => specialized::dft(op, a, opset),
        Op::STFT(op) => a.field("onesided", &mut op.onesided, true),
        Op::MelWeightMatrix(op) => a.field("output_datatype", &mut op.dtype, DType::F32),
        Op::GridSample(op) => specialized::grid_sample(op, a, opset),
        Op::RoiAlign(op) => specialized::roi_align(op, a, opset),
        Op::MaxRoiPool(op) => {
            a.required("pooled_shape", &mut op.size);
            a.field("spatial_scale", &mut op.scale, 1.0);
        }
        Op::DeformConv(op) => specialized::deform_conv(op, a),
        Op::NonMaxSuppression(op) => a.plain("center_point_box", &mut op.center_point_box),
        Op::Compress(op) => a.plain("axis", &mut op.axis),
        Op::Unique(op) => {
            a.plain("axis", &mut op.axis);
            a.field("sorted", &mut op.sorted, true);
        }
        Op::CumProd(op) => {
            a.plain("exclusive", &mut op.exclusive);
            a.plain("reverse", &mut op.reverse);
        }
        Op::LogCumSumExp(op) => a.plain("axis", &mut op.axis),
        Op::LinearAttention(op) => specialized::linear_attention(op, a),
        Op::TfIdfVectorizer(op) => specialized::tf_idf(op, a),
        Op::BitCast(op) => a.required("to", &mut op.to),
        Op::Pack(op) | Op::Unpack(op) => specialized::packing(op, a),
        Op::Random(op) => specialized::random(op, a),
        Op::Composite(Composite(op)) => composites::describe(op, a, opset),

        Op::Recurrent(op) => super::recurrent::describe(op, a),
        Op::Loop => a.ignore("body"),
        Op::Scan(op) => {
            a.ignore("body");
            a.required("num_scan_inputs", &mut op.scanned);
            a.plain("scan_input_axes", &mut op.input_axes);
            a.plain("scan_input_directions", &mut op.input_directions);
            a.plain("scan_output_axes", &mut op.output_axes);
            a.plain("scan_output_directions", &mut op.output_directions);
        }
        Op::If => {
            a.ignore("then_branch");
            a.ignore("else_branch");
        }

        // These have no attributes, but for those that older opsets hold inputs in.
        Op::Binary(_) | Op::Variadic(_) | Op::Clip | Op::Where | Op::Identity => {}
        Op::GlobalMaxPool | Op::GlobalAveragePool | Op::MatMul | Op::MatMulInteger => {}
        Op::Squeeze | Op::Unsqueeze | Op::Expand | Op::Tile | Op::Slice | Op::NonZero | Op::Size => {}
        Op::DynamicQuantizeLinear | Op::Det(_) | Op::Opaque(_) => {}
    }
}

/// The attributes that opset 7 did away with.
fn before_opset_7(op: &Op, a: &mut Attributes) {
    a.ignore("consumed_inputs");
    match op {
        Op::Binary(Binary::PRelu) => {}
        // With inputs of one shape, this changes nothing.
        Op::Binary(_) | Op::Gemm(_) => {
            a.ignore("broadcast");
            a.put("broadcast", &true);
        }
        Op::BatchNormalization { .. } | Op::Dropout => {
            a.only("is_test", true);
            a.put("is_test", &true);
        }
        _ => {}
    }
}

fn unary(op: &mut Unary, a: &mut Attributes) {
    for (name, field, default) in op.coefficients() {
        a.field(name, field, default);
    }
    if let Unary::IsInf { negative, positive } = op {
        a.field("detect_negative", negative, true);
        a.field("detect_positive", positive, true);
    }
    if let Unary::Gelu { tanh } = op {
        a.switch("approximate", tanh, ["none", "tanh"]);
    }
}

/// These matter only for 8-bit floats, which are carried but never computed.
fn float8_only(a: &mut Attributes) {
    a.only("saturate", true);
    a.only("round_mode", String::from("up"));
}

pub(super) fn window(window: &mut Window, a: &mut Attributes) {
    a.plain("auto_pad", &mut window.auto_pad);
    a.plain("dilations", &mut window.dilations);
    a.plain("kernel_shape", &mut window.kernel);
    a.plain("pads", &mut window.pads);
    a.plain("strides", &mut window.strides);
}

pub(super) fn conv(op: &mut Conv, a: &mut Attributes) {
    window(&mut op.window, a);
    a.field("group", &mut op.groups, 1);
}

pub(super) fn pool(op: &mut Pool, a: &mut Attributes) {
    window(&mut op.window, a);
    a.plain("ceil_mode", &mut op.ceil_mode);
}

pub(super) fn gemm(op: &mut Gemm, a: &mut Attributes) {
    a.field("alpha", &mut op.alpha, 1.0);
    a.field("beta", &mut op.beta, 1.0);
    a.plain("transA", &mut op.trans_a);
    a.plain("transB", &mut op.trans_b);
}

fn resize(op: &mut Resize, a: &mut Attributes, opset: u32) {
    a.plain("mode", &mut op.mode);
    if opset < 11 {
        *op = Resize { shrinking_rounds_up: opset == 10, ..Resize::legacy(op.mode) };
        return;
    }
    a.plain("coordinate_transformation_mode", &mut op.coordinates);
    a.plain("nearest_mode", &mut op.rounding);
    a.field("cubic_coeff_a", &mut op.cubic_a, -0.75);
    a.plain("exclude_outside", &mut op.exclude_outside);
    a.plain("extrapolation_value", &mut op.extrapolation);
    a.plain("antialias", &mut op.antialias);
    a.plain("axes", &mut op.axes);
    a.plain("keep_aspect_ratio_policy", &mut op.aspect);
}

fn quantization(op: &mut Quantization, a: &mut Attributes) {
    a.field("axis", &mut op.axis, 1);
    a.plain("block_size", &mut op.block_size);
    a.plain("output_dtype", &mut op.output_dtype);
    op.output_dtype.take_if(|dtype| *dtype == DType::Unknown);
    a.only("precision", DType::Unknown);
    float8_only(a);
}

fn quantized(inner: &mut Op, a: &mut Attributes, opset: u32) {
    a.only("channels_last", false);
    match inner {
        Op::Softmax { axis, flatten } => {
            let mut version: i64 = if *flatten { 12 } else { 13 };
            a.required("opset", &mut version);
            *flatten = version < 13;
            a.field("axis", axis, -1);
        }
        Op::Reduce(op) => a.required("keepdims", &mut op.keep_dims),
        _ => describe(inner, a, opset),
    }
}

fn constant(value: &mut Tensor, a: &mut Attributes) {
    type Read = fn(&AttributeProto) -> Option<Tensor>;
    let forms: [(&str, Read); 7] = [
        ("sparse_value", |a| tensor_from_sparse(a.sparse_tensor.as_ref()?).ok()),
        ("value_float", |a| f32::read(a).map(Tensor::scalar)),
        ("value_floats", |a| Vec::<f32>::read(a).map(Tensor::vector)),
        ("value_int", |a| i64::read(a).map(Tensor::scalar)),
        ("value_ints", |a| Vec::<i64>::read(a).map(Tensor::vector)),
        ("value_string", |a| Tensor::from_strings(Vec::new(), vec![String::read(a)?]).ok()),
        ("value_strings", |a| Tensor::from_strings(vec![a.strings.len()], Field::read(a)?).ok()),
    ];
    match forms.into_iter().find_map(|(name, read)| read(a.take_raw(name)?)) {
        Some(tensor) => *value = tensor,
        None => a.required("value", value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Why `op` is opaque, if it is written for the newest opset and read in `opset`.
    fn refusal(op: Op, opset: u32) -> Option<String> {
        let node = write_op(&op, NEWEST_OPSET, 1, |_| None, |_| false);
        match read_op(&node.into(), opset, DType::F32).0 {
            Op::Opaque(opaque) => opaque.reason,
            _ => None,
        }
    }

    #[test]
    fn what_an_opset_lacks_or_runtimes_disagree_on_is_opaque() {
        let dilated = Pool { ceil_mode: true, ..Pool::new(Window::default().with_dilations([2])) };
        let counting = Pool { count_include_pad: true, ..dilated.clone() };
        assert_eq!(refusal(Op::AveragePool(dilated.clone()), 19), None);
        assert_eq!(refusal(Op::AveragePool(dilated), 18).unwrap(), "opset 18 does not have it");
        assert_eq!(refusal(Op::AveragePool(counting), 19).unwrap(), DISPUTED_AVERAGE);
    }
}
