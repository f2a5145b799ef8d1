//! Files of arrays: `.npy`, `.npz` and ONNX's `.pb`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use prost::Message;

use super::Result;
use super::output::{check_data_destination, has_extension, save};
use crate::npy::{read_npy, read_npz, write_npy, write_npz};
use crate::onnx::tensor_from_proto;
use crate::schema::TensorProto;
use crate::tensor::Tensor;

/// An array with the name that it has in its file, which may be empty.
pub(super) type Named = (String, Tensor);

/// The file's first bytes tell its format, whatever its name is.
pub(super) fn read(path: &Path) -> Result<Vec<Named>> {
    let read = || {
        let mut file = BufReader::new(File::open(path)?);
        match file.fill_buf()? {
            [] => Err("the file is empty".into()),
            [b'P', b'K', ..] => read_npz(file),
            [0x93, b'N', ..] => Ok(vec![(String::new(), read_npy(&mut file)?)]),
            _ => Ok(vec![read_pb(file)?]),
        }
    };
    read().map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

fn read_pb(file: impl Read) -> Result<Named> {
    let mut bytes = Vec::new();
    file.take(crate::limits::MESSAGE_BYTES as u64).read_to_end(&mut bytes)?;
    let proto = TensorProto::decode(bytes::Bytes::from(bytes)).ok().filter(|proto| proto.data_type() != 0);
    let proto = proto.ok_or("it is not a .npy, .npz or ONNX .pb tensor; save the array with numpy.save")?;
    Ok((proto.name().into(), tensor_from_proto(&proto)?))
}

/// Fails before the work where `count` arrays cannot be written to `path`.
pub(super) fn check_destination(path: &Path, count: usize) -> Result {
    if has_extension(path, "npy") && count != 1 {
        let path = path.display();
        return Err(format!("cannot write {path}: the model has {count} outputs; name a .npz file").into());
    }
    check_data_destination(path)
}

pub(super) fn write(path: &Path, arrays: &[Named]) -> Result {
    match arrays {
        [(_, tensor)] if has_extension(path, "npy") => save(path, |file| write_npy(file, tensor)),
        _ => save(path, |file| write_npz(file, arrays)),
    }
}
