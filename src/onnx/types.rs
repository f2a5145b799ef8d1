//! Declared types and shapes.

use crate::schema::{Dimension, TensorShapeProto, TensorTypeProto, TypeProto, ValueInfoProto};
use crate::tensor::{DType, Dim, Fact};

/// Exporters' ways of naming a size that they do not know; two of these need not be equal.
const NO_NAME: [&str; 5] = ["", "?", "-1", "None", "*"];

/// Marks the names that we give to unnamed open sizes of inputs. They are never written.
const OWN_NAME: char = '?';

pub(super) fn declared_fact(info: &ValueInfoProto) -> Fact {
    let Some(tensor) = info.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref()) else {
        return Fact::default();
    };
    let dim = |dim: &Dimension| match (dim.dim_value.map(usize::try_from), dim.dim_param()) {
        (Some(Ok(size)), _) => Dim::Fixed(size),
        (_, name) if NO_NAME.contains(&name) => Dim::Unknown,
        (_, name) => Dim::named(name),
    };
    let shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect());
    Fact::of(DType::from_code(tensor.elem_type()), shape)
}

/// The fact of input number `index`. Every open size gets a name, so that inference can follow it.
pub(super) fn input_fact(info: &ValueInfoProto, index: usize) -> Fact {
    let mut fact = declared_fact(info);
    for (axis, dim) in fact.shape.iter_mut().flatten().enumerate().filter(|(_, dim)| **dim == Dim::Unknown) {
        *dim = Dim::named(&format!("{OWN_NAME}{index}.{axis}"));
    }
    fact
}

pub(super) fn value_info(name: &str, fact: &Fact) -> ValueInfoProto {
    let tensor_type = Some(TensorTypeProto { elem_type: Some(fact.dtype.code()), shape: None });
    let kind = match fact.dtype {
        DType::Unknown => None,
        _ => Some(TypeProto { tensor_type, ..TypeProto::default() }),
    };
    with_shape(ValueInfoProto { name: Some(name.into()), kind, ..ValueInfoProto::default() }, fact)
}

/// `info` with the shape of `fact`, keeping its notes and its names for sizes that are still open.
pub(super) fn with_shape(mut info: ValueInfoProto, fact: &Fact) -> ValueInfoProto {
    let tensor = info.kind.as_mut().and_then(|kind| kind.tensor_type.as_mut());
    if let Some((tensor, shape)) = tensor.zip(fact.shape()) {
        let mut dim = tensor.shape.take().unwrap_or_default().dim;
        dim.resize(shape.len(), Dimension::default());
        for (declared, size) in dim.iter_mut().zip(shape) {
            declared.dim_value = size.fixed().map(|size| size as i64);
            declared.dim_param = match size {
                Dim::Fixed(_) => None,
                _ => declared
                    .dim_param
                    .take()
                    .or(Some(size.to_string()).filter(|name| !name.contains(OWN_NAME))),
            };
        }
        tensor.shape = Some(TensorShapeProto { dim });
    }
    info
}
