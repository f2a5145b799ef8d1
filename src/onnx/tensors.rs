//! Tensors, in every way that ONNX stores them.

use bytes::Bytes;

use super::LoadFault;
use crate::schema::{SparseTensorProto, TensorProto};
use crate::tensor::{DType, Tensor, element_count};

pub(crate) fn tensor_from_proto(proto: &TensorProto) -> Result<Tensor, LoadFault> {
    dense(proto).map_err(|why| LoadFault::Tensor { name: proto.name().into(), why })
}

pub(super) fn tensor_from_sparse(proto: &SparseTensorProto) -> Result<Tensor, LoadFault> {
    let name = proto.values.as_ref().map_or("", |values| values.name());
    densify(proto).map_err(|why| LoadFault::Tensor { name: name.into(), why })
}

pub(crate) fn tensor_to_proto(name: Option<&str>, tensor: &Tensor) -> TensorProto {
    let strings = tensor.strings();
    TensorProto {
        name: name.map(Into::into),
        dims: tensor.shape().iter().map(|&size| size as i64).collect(),
        data_type: Some(tensor.dtype().code()),
        raw_data: if strings.is_none() { Some(tensor.bytes().clone()) } else { None },
        string_data: strings.into_iter().flatten().map(|text| text.clone().into()).collect(),
        ..TensorProto::default()
    }
}

fn sizes(dims: &[i64]) -> Result<Vec<usize>, String> {
    let sizes: Result<_, _> = dims.iter().map(|&size| usize::try_from(size)).collect();
    sizes.map_err(|_| format!("its shape {dims:?} has a negative size"))
}

fn dense(proto: &TensorProto) -> Result<Tensor, String> {
    let dtype = DType::from_code(proto.data_type());
    let shape = sizes(&proto.dims)?;
    let tensor = match (dtype, &proto.raw_data) {
        (DType::Unknown, _) => return Err("it has no element type".into()),
        _ if proto.segment.is_some() => return Err("it is stored in segments, which no runtime reads".into()),
        (DType::String, _) => {
            let strings = proto.string_data.iter().map(|text| String::from_utf8_lossy(text).into_owned());
            Tensor::from_strings(shape, strings.collect())
        }
        (_, Some(raw)) if !raw.is_empty() => Tensor::from_bytes(dtype, shape, raw.clone()),
        _ => Tensor::from_bytes(dtype, shape, typed_bytes(proto, dtype)),
    };
    tensor.map_err(|error| error.to_string())
}

/// The elements from whichever typed field holds them, as `raw_data` would.
fn typed_bytes(proto: &TensorProto, dtype: DType) -> Bytes {
    let width = dtype.bytes_for(1);
    if dtype.bits() == 6 {
        let pack = |four: &[i32]| {
            let bits = four.iter().rev().fold(0, |bits, element| bits << 6 | element & 63);
            bits.to_le_bytes().into_iter().take(dtype.bytes_for(four.len()))
        };
        return proto.int32_data.chunks(4).flat_map(pack).collect();
    }
    let mut bytes = Vec::new();
    bytes.extend_from_slice(bytemuck::cast_slice(&proto.float_data));
    bytes.extend_from_slice(bytemuck::cast_slice(&proto.double_data));
    bytes.extend_from_slice(bytemuck::cast_slice(&proto.int64_data));
    bytes.extend(proto.int32_data.iter().flat_map(|element| element.to_le_bytes().into_iter().take(width)));
    bytes.extend(proto.uint64_data.iter().flat_map(|element| element.to_le_bytes().into_iter().take(width)));
    bytes.into()
}

fn densify(proto: &SparseTensorProto) -> Result<Tensor, String> {
    let (values, indices) =
        proto.values.as_ref().zip(proto.indices.as_ref()).ok_or("it lacks values or indices")?;
    let values = dense(values)?;
    let indices = dense(indices)?;
    let shape = sizes(&proto.dims)?;
    let count = element_count(&shape).filter(|&count| count <= crate::limits::SPARSE_ELEMENTS);
    let count = count.ok_or("it is past the limit of 2^28 elements for a sparse tensor")?;
    if values.dtype().bits() < 8 {
        return Err(format!("sparse {} tensors are not supported", values.dtype()));
    }
    // Either one flat position per value, or one coordinate per axis.
    let extents = if indices.shape().len() == 1 { &[count][..] } else { &shape };
    let indices =
        indices.to_i64s().filter(|all| all.len() == values.len() * extents.len() && !extents.is_empty());
    let indices = indices.ok_or("its indices do not match its values")?;
    let width = values.dtype().bytes_for(1);
    let bytes = bytemuck::allocation::try_zeroed_vec(count * width);
    let mut bytes: Vec<u8> = bytes.map_err(|()| "its dense form is too large for this machine's memory")?;
    for (coordinates, value) in indices.chunks(extents.len()).zip(values.bytes().chunks(width)) {
        let mut flat = 0;
        for (&at, &size) in coordinates.iter().zip(extents) {
            // A negative index wraps around to a huge one, and is refused too.
            let at = at as usize;
            if at >= size {
                return Err("an index is out of range".into());
            }
            flat = flat * size + at;
        }
        bytes[flat * width..][..width].copy_from_slice(value);
    }
    Tensor::from_bytes(values.dtype(), shape, bytes.into()).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proto(dtype: DType, count: i64) -> TensorProto {
        TensorProto { data_type: Some(dtype.code()), dims: vec![count], ..TensorProto::default() }
    }

    #[test]
    fn typed_fields_give_the_same_as_raw_data() {
        let cases = [
            (TensorProto { int32_data: vec![-1, 2], ..proto(DType::I8, 2) }, Tensor::vector([-1i8, 2])),
            (
                TensorProto { int32_data: vec![0x3c00], ..proto(DType::F16, 1) },
                Tensor::vector([half::f16::ONE]),
            ),
            (TensorProto { int32_data: vec![1, 0], ..proto(DType::Bool, 2) }, Tensor::vector([true, false])),
            (TensorProto { uint64_data: vec![7], ..proto(DType::U32, 1) }, Tensor::vector([7u32])),
            (TensorProto { int64_data: vec![-7], ..proto(DType::I64, 1) }, Tensor::vector([-7i64])),
            (TensorProto { double_data: vec![0.5], ..proto(DType::F64, 1) }, Tensor::vector([0.5f64])),
        ];
        for (stored, expected) in cases {
            assert_eq!(dense(&stored), Ok(expected));
        }
    }

    #[test]
    fn six_bit_elements_are_packed() {
        let stored = TensorProto { int32_data: vec![1, 1, 1, 1, 63], ..proto(DType::Other(27), 5) };
        assert_eq!(**dense(&stored).unwrap().bytes(), [0x41, 0x10, 0x04, 0x3f]);
    }

    #[test]
    fn sparse_tensors_take_either_kind_of_index() {
        let values = Some(tensor_to_proto(None, &Tensor::vector([5i32, 6])));
        for indices in [Tensor::vector([1i64, 2]), Tensor::new([2, 2], vec![0i64, 1, 1, 0]).unwrap()] {
            let indices = Some(tensor_to_proto(None, &indices));
            let sparse = SparseTensorProto { values: values.clone(), indices, dims: vec![2, 2] };
            assert_eq!(densify(&sparse).unwrap().to_i64s().unwrap(), [0, 5, 6, 0]);
        }
    }
}
