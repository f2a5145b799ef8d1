//! NumPy's `.npy` and `.npz` files. Elements go straight between the file and the tensor.

use std::collections::HashSet;
use std::io::{self, Read, Seek, Write};

use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::ops::Op;
use crate::reference;
use crate::system::shortfall;
use crate::tensor::{DType, Tensor, element_count, show_shape};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TYPES: [(DType, TypeChar); 12] = {
    use {DType::*, TypeChar::*};
    [
        (DType::Bool, TypeChar::Bool),
        (I8, Int),
        (I16, Int),
        (I32, Int),
        (I64, Int),
        (U8, Uint),
        (U16, Uint),
        (U32, Uint),
        (U64, Uint),
        (F16, Float),
        (F32, Float),
        (F64, Float),
    ]
};

/// NumPy keeps text as UTF-32, padded with zeros.
const CHARACTER_BYTES: usize = 4;

pub(crate) fn read_npy(file: &mut dyn Read) -> Result<Tensor> {
    let header = NpyHeader::from_reader(&mut *file)?;
    let unsupported = || {
        format!(
            "its element type {} is not supported; convert it with `astype`, to numbers or `str`",
            header.dtype().descr()
        )
    };
    let npyz::DType::Plain(kind) = header.dtype() else { return Err(unsupported().into()) };
    let width = kind.num_bytes().unwrap_or(0);
    let is_wide = kind.type_char() == TypeChar::UnicodeStr;
    let is_text = is_wide || kind.type_char() == TypeChar::ByteStr;
    let number = TYPES.iter().find(|row| (row.1, row.0.bytes_for(1)) == (kind.type_char(), width));
    let dtype = number
        .map(|row| row.0)
        .or((is_text && width > 0).then_some(DType::String))
        .ok_or_else(unsupported)?;

    let mut shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
    let mut bytes = read_elements(file, &shape, width)?;
    if kind.endianness() == Endianness::Big {
        let unit = if is_wide { CHARACTER_BYTES } else { dtype.bytes_for(1).max(1) };
        for element in bytes.chunks_exact_mut(unit) {
            element.reverse();
        }
    }
    let is_transposed = header.order() == Order::Fortran;
    if is_transposed {
        shape.reverse();
    }
    let tensor = match dtype {
        DType::String => {
            Tensor::from_strings(shape, bytes.chunks(width).map(|text| decode_text(text, is_wide)).collect())?
        }
        _ => Tensor::from_bytes(dtype, shape, bytes.into())?,
    };
    if !is_transposed {
        return Ok(tensor);
    }
    let reverse_axes = Op::Transpose { perm: Vec::new() };
    Ok(reference::evaluate(&reverse_axes, &[Some(&tensor)], 1)?.remove(0))
}

pub(crate) fn read_npz(file: impl Read + Seek) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(file)?;
    let names: Vec<_> =
        archive.file_names().map(|name| name.map(String::from)).collect::<zip::result::ZipResult<_>>()?;
    let read = |(index, name): (usize, &String)| {
        let name = name.strip_suffix(".npy").unwrap_or(name);
        let mut entry = archive.by_index(index)?;
        // The entry is read to its end, since only then is its checksum compared.
        let tensor = read_npy(&mut entry).and_then(|tensor| {
            io::copy(&mut entry, &mut io::sink())?;
            Ok(tensor)
        });
        Ok((name.to_owned(), tensor.map_err(|error| format!("array `{name}`: {error}"))?))
    };
    names.iter().enumerate().map(read).collect()
}

/// The shape of an array whose bytes follow as a tensor of `dtype` has them; `None` if they need converting.
pub(crate) fn read_plain_header(file: &mut dyn Read, dtype: DType) -> Result<Option<Vec<usize>>> {
    let header = NpyHeader::from_reader(file)?;
    let npyz::DType::Plain(kind) = header.dtype() else { return Ok(None) };
    let is_plain = TYPES.contains(&(dtype, kind.type_char()))
        && kind.num_bytes() == Some(dtype.bytes_for(1))
        && kind.endianness() != Endianness::Big
        && header.order() == Order::C;
    if !is_plain {
        return Ok(None);
    }
    Ok(Some(header.shape().iter().map(|&size| size as usize).collect()))
}

pub(crate) fn write_npy(file: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let Some(strings) = tensor.strings() else {
        write_plain_header(file, tensor.dtype(), tensor.shape())?;
        return file.write_all(tensor.bytes());
    };
    let width = strings.iter().map(|text| text.chars().count()).fold(1, usize::max);
    write_header(file, &format!("<U{width}"), tensor.shape())?;
    file.write_all(&strings.iter().flat_map(|text| encode_text(text, width)).collect::<Vec<_>>())
}

/// Writes the header after which the bytes of such a tensor can follow.
pub(crate) fn write_plain_header(file: &mut dyn Write, dtype: DType, shape: &[usize]) -> io::Result<()> {
    let kind = TYPES.iter().find(|row| row.0 == dtype).map(|row| row.1.to_str());
    let kind = kind.ok_or_else(|| io::Error::other(format!("NumPy has no type for {dtype}")))?;
    write_header(file, &format!("<{kind}{}", dtype.bytes_for(1)), shape)
}

fn write_header(file: &mut dyn Write, descriptor: &str, shape: &[usize]) -> io::Result<()> {
    let dtype = npyz::DType::Plain(descriptor.parse::<TypeStr>().map_err(io::Error::other)?);
    let shape: Vec<_> = shape.iter().map(|&size| size as u64).collect();
    WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(file).write_header_only().map(drop)
}

pub(crate) fn write_npz(file: impl Write + Seek, arrays: &[(String, Tensor)]) -> io::Result<()> {
    /// An array of this size gets an entry in the ZIP64 format.
    const LARGE_BYTES: usize = 1 << 31;
    let mut archive = ZipWriter::new(file);
    let mut written = HashSet::new();
    for (name, tensor) in arrays {
        // A model may list an output twice, but an archive holds each name once.
        let is_new = written.insert(name);
        if !is_new {
            continue;
        }
        let is_large = tensor.bytes().len() >= LARGE_BYTES;
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), options.large_file(is_large))?;
        write_npy(&mut archive, tensor)?;
    }
    Ok(archive.finish().map(drop)?)
}

/// A header may claim any size, so only the pages that the file really fills are touched.
fn read_elements(file: &mut dyn Read, shape: &[usize], width: usize) -> Result<Vec<u8>> {
    let too_large = || format!("its shape {} is too large for this machine's memory", show_shape(shape));
    let needed = element_count(shape).and_then(|count| count.checked_mul(width));
    let needed = needed.filter(|&needed| shortfall(needed).is_none()).ok_or_else(too_large)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(needed).map_err(|_| too_large())?;
    match file.take(needed as u64).read_to_end(&mut bytes)? {
        found if found < needed => {
            Err(format!("it is truncated: it has {found} of {needed} bytes of data").into())
        }
        _ => Ok(bytes),
    }
}

fn decode_text(bytes: &[u8], is_wide: bool) -> String {
    let letter = |&code| char::from_u32(u32::from_le_bytes(code)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let text = if is_wide {
        bytes.as_chunks::<CHARACTER_BYTES>().0.iter().map(letter).collect()
    } else {
        String::from_utf8_lossy(bytes)
    };
    text.trim_end_matches('\0').into()
}

fn encode_text(text: &str, width: usize) -> impl Iterator<Item = u8> {
    text.chars().map(u32::from).chain(std::iter::repeat(0)).take(width).flat_map(u32::to_le_bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn npy(descriptor: &str, fortran: &str, shape: &str, data: &[u8]) -> Result<Tensor> {
        let header = format!("{{'descr': '{descriptor}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        read_npy(
            &mut &[b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()[..],
        )
    }

    #[test]
    fn byte_order_and_fortran_order_are_undone() {
        let columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0];
        let expected = Tensor::new([2, 3], vec![1i16, 2, 3, 4, 5, 256]).unwrap();
        assert_eq!(npy(">i2", "True", "(2, 3)", &columns).unwrap(), expected);
    }

    #[test]
    fn text_may_be_bytes_or_characters() {
        for (descriptor, data) in [("|S3", &b"\xc3\xa9\0"[..]), (">U1", &[0, 0, 0, 0xe9])] {
            assert_eq!(npy(descriptor, "False", "(1,)", data).unwrap().strings().unwrap(), ["é"]);
        }
    }

    #[test]
    fn damage_is_named() {
        let why = |result: Result<Tensor>| result.unwrap_err().to_string();
        assert!(why(npy("<f4", "False", "(3,)", &[0; 8])).contains("8 of 12 bytes"));
        assert!(why(npy("<f4", "False", "(4000000, 4000000)", &[])).contains("too large"));
        assert!(why(npy("|O", "False", "(1,)", &[])).contains("not supported"));
    }

    #[test]
    fn an_archive_keeps_exact_names_and_every_type() {
        let labels = Tensor::from_strings(vec![2], vec!["é".into(), "long".into()]).unwrap();
        let scalar = Tensor::scalar(half::f16::ONE);
        let empty = Tensor::new([0, 2], Vec::<bool>::new()).unwrap();
        let arrays = [("/a/../b:0".into(), labels), ("c.npy".into(), scalar), ("größe".into(), empty)];
        let mut file = Cursor::new(Vec::new());
        write_npz(&mut file, &arrays).unwrap();
        assert_eq!(read_npz(file).unwrap(), arrays);
    }
}
