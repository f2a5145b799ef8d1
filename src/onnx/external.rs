//! Tensors whose bytes are in other files than the model's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;

use super::LoadFault;
use crate::files::{folder_of, read_within};
use crate::limits::RANK;
use crate::schema::{
    AttributeProto, GraphProto, ModelProto, SparseTensorProto, StringStringEntryProto, TensorProto,
};
use crate::tensor::{DType, element_count};

const EXTERNAL: i32 = 1;

/// Smaller tensors stay in the model, unless they were external.
const SMALLEST_EXTERNAL: usize = 1024;

/// A longer list of integers is data, and not the sizes of a Split or the like.
const MOST_SIZES: i64 = 1 << 20;

/// Each tensor starts at a multiple of this, so that runtimes can map it and use it in place.
const ALIGNMENT: usize = 64;

/// What was external in a model as it was read.
#[derive(Clone, Default)]
pub(super) struct External {
    /// Real paths.
    pub files: Vec<PathBuf>,
    /// The names of the tensors, which stay external however small they are.
    tensors: Arc<HashSet<String>>,
}

/// Moves all external data into `model`. `path` is the model's file, if it has one.
pub(super) fn load(model: &mut ModelProto, path: Option<&Path>) -> Result<External, LoadFault> {
    let mut files = BTreeMap::new();
    let mut names = HashSet::new();
    for tensor in tensors(model).into_iter().filter(|tensor| tensor.data_location() == EXTERNAL) {
        let bytes = read(tensor, path, &mut files).map_err(|why| LoadFault::ExternalData {
            tensor: tensor.name().into(),
            location: entry(tensor, "location").unwrap_or_default().into(),
            why: why.to_string(),
        })?;
        (tensor.raw_data, tensor.data_location, tensor.external_data) = (Some(bytes), None, Vec::new());
        names.extend(tensor.name.clone().filter(|name| !name.is_empty()));
    }
    Ok(External { files: files.into_keys().collect(), tensors: names.into() })
}

/// Moves the bytes of the larger tensors out of `model`, to be written in this order to the file `location`.
pub(super) fn extract(model: &mut ModelProto, read: &External, location: &str) -> Vec<Bytes> {
    let mut pieces = Vec::new();
    let mut end = 0usize;
    let mut starts = HashMap::new();
    for tensor in tensors(model).into_iter().filter(|tensor| !may_decide_a_shape(tensor)) {
        let smallest = if read.tensors.contains(tensor.name()) { 1 } else { SMALLEST_EXTERNAL };
        let Some(bytes) = tensor.raw_data.take_if(|bytes| bytes.len() >= smallest) else { continue };
        // Tensors that share their bytes share them in the file too.
        let start = *starts.entry(bytes.as_ptr_range()).or_insert_with(|| {
            let start = end.next_multiple_of(ALIGNMENT);
            pieces.extend([Bytes::from_static(&[0; ALIGNMENT]).slice(..start - end), bytes.clone()]);
            end = start + bytes.len();
            start
        });
        let entries = [
            ("location", location.into()),
            ("offset", start.to_string()),
            ("length", bytes.len().to_string()),
        ];
        let entry = |(key, value): (&str, String)| StringStringEntryProto {
            key: Some(key.into()),
            value: Some(value),
        };
        (tensor.data_location, tensor.external_data) = (Some(EXTERNAL), entries.map(entry).into());
    }
    pieces
}

/// Whether shape inference may read `tensor`, which other tools cannot do for external data. That is so for a
/// list of integers, and for a few floats, such as the region of a Resize with its two bounds for each axis.
fn may_decide_a_shape(tensor: &TensorProto) -> bool {
    match (DType::from_code(tensor.data_type()), &tensor.dims[..]) {
        (_, []) => true,
        (DType::I32 | DType::I64, &[len]) => len <= MOST_SIZES,
        (_, &[len]) => len <= 2 * RANK as i64,
        _ => false,
    }
}

/// The bytes that the type and the shape of `tensor` call for.
fn needed_bytes(tensor: &TensorProto) -> Option<usize> {
    let shape: Vec<usize> = tensor.dims.iter().map(|&size| size.try_into().ok()).collect::<Option<_>>()?;
    Some(DType::from_code(tensor.data_type()).bytes_for(element_count(&shape)?))
}

fn entry<'a>(tensor: &'a TensorProto, key: &str) -> Option<&'a str> {
    tensor.external_data.iter().find(|entry| entry.key() == key).map(|entry| entry.value())
}

fn read(
    tensor: &TensorProto,
    model: Option<&Path>,
    files: &mut BTreeMap<PathBuf, Bytes>,
) -> io::Result<Bytes> {
    let model = model.ok_or_else(|| io::Error::other("the model must be loaded from its file"))?;
    let path = resolve(model, Path::new(entry(tensor, "location").unwrap_or_default()))?;
    if !files.contains_key(&path) {
        files.insert(path.clone(), read_within(&path, usize::MAX)?.into());
    }
    let file = &files[&path];
    let number = |key| entry(tensor, key).map(str::parse::<usize>).transpose().map_err(io::Error::other);
    let start = number("offset")?.unwrap_or(0);
    let length = number("length")?.or_else(|| needed_bytes(tensor));
    let end = match length {
        Some(length) => start.saturating_add(length),
        None => file.len(),
    };
    if start > end || end > file.len() {
        return Err(io::Error::other(format!("bytes {start} to {end} are past its end at {}", file.len())));
    }
    Ok(file.slice(start..end))
}

/// The real path of `location`, which must be a file in the model's folder. Where the model is a link,
/// as in a model hub's cache, a file beside the one that it names counts too.
fn resolve(model: &Path, location: &Path) -> io::Result<PathBuf> {
    let outside = || io::Error::other("it is not a file in the model's folder; move it there");
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = fs::canonicalize(folder_of(model))?;
    let real_model = fs::canonicalize(model)?;
    let path = fs::canonicalize(folder.join(location))?;
    let is_inside = path.starts_with(folder) || path.parent() == real_model.parent();
    if is_inside && path.is_file() { Ok(path) } else { Err(outside()) }
}

/// Every tensor in `model`: initializers and attributes, in subgraphs and functions too.
fn tensors(model: &mut ModelProto) -> Vec<&mut TensorProto> {
    fn parts(sparse: &mut SparseTensorProto) -> impl Iterator<Item = &mut TensorProto> {
        sparse.values.iter_mut().chain(&mut sparse.indices)
    }
    let mut found = Vec::new();
    let mut graphs: Vec<&mut GraphProto> = model.graph.iter_mut().collect();
    let mut attributes: Vec<&mut AttributeProto> = Vec::new();
    for function in &mut model.functions {
        attributes.extend(function.node.iter_mut().flat_map(|node| &mut node.attribute));
        attributes.extend(&mut function.attribute_proto);
    }
    while !(graphs.is_empty() && attributes.is_empty()) {
        for graph in graphs.drain(..) {
            found.extend(
                graph.initializer.iter_mut().chain(graph.sparse_initializer.iter_mut().flat_map(parts)),
            );
            attributes.extend(graph.node.iter_mut().flat_map(|node| &mut node.attribute));
        }
        for attribute in attributes.drain(..) {
            let sparse =
                attribute.sparse_tensor.as_deref_mut().into_iter().chain(&mut attribute.sparse_tensors);
            found.extend(
                attribute
                    .t
                    .as_deref_mut()
                    .into_iter()
                    .chain(&mut attribute.tensors)
                    .chain(sparse.flat_map(parts)),
            );
            graphs.extend(attribute.g.as_deref_mut().into_iter().chain(&mut attribute.graphs));
        }
    }
    found
}
