//! A model's message to and from its files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;

use super::external::{self, External};
use super::{LoadFault, foreign};
use crate::files::{Staged, WriteLock, folder_of, read_within, real_path};
use crate::limits::MESSAGE_BYTES;
use crate::schema::ModelProto;

/// What a model was read from.
#[derive(Clone, Default)]
pub(crate) struct Source {
    /// The real path of the model's file.
    pub path: Option<PathBuf>,
    external: External,
    /// The size of the message with all its data inside.
    pub bytes: usize,
}

/// What a model's file holds.
pub(crate) enum Content {
    Onnx(Box<ModelProto>, Source),
    Tflite(Bytes),
}

pub(crate) fn load(path: &Path) -> Result<Content, LoadFault> {
    let written_at = || fs::metadata(path).and_then(|file| file.modified()).ok();
    let before = written_at();
    let content = decode(read_within(path, MESSAGE_BYTES)?, Some(path))?;
    let has_external_data = matches!(&content, Content::Onnx(_, source) if !source.external.files.is_empty());
    // A writer replaces the model before it touches the data, so the data is this model's if that is unchanged.
    if has_external_data && written_at() != before {
        return Err(io::Error::other("it was replaced while its weights were being read; try again").into());
    }
    Ok(content)
}

/// `path` is the file that `bytes` are from, if there is one.
pub(crate) fn decode(bytes: Vec<u8>, path: Option<&Path>) -> Result<Content, LoadFault> {
    if bytes.is_empty() {
        return Err(LoadFault::Empty);
    }
    let bytes = Bytes::from(bytes);
    if foreign::is_tflite(&bytes) {
        return Ok(Content::Tflite(bytes));
    }
    let why_not = match ModelProto::decode(bytes.clone()) {
        Ok(mut proto) if proto.graph.is_some() => {
            let external = external::load(&mut proto, path)?;
            let path = path.and_then(|path| fs::canonicalize(path).ok());
            let bytes = proto.encoded_len();
            return Ok(Content::Onnx(Box::new(proto), Source { path, external, bytes }));
        }
        Ok(_) => "it has no graph".into(),
        Err(error) => error.to_string(),
    };
    Err(foreign::recognize(&bytes).unwrap_or(LoadFault::NotOnnx(why_not)))
}

pub(crate) fn save(proto: &ModelProto, source: &Source, path: &Path) -> io::Result<()> {
    let is_whole = source.external.files.is_empty() && proto.encoded_len() <= MESSAGE_BYTES;
    if is_whole {
        return stage(proto, path)?.commit();
    }
    let real = real_path(path);
    let data_path = real.with_added_extension("data");
    check_names(source, path, &real, &data_path)?;
    let _lock = WriteLock::acquire(&real)?;
    save_with_data(proto, &source.external, &real, &data_path)
}

/// Refuses names that would leave some model with the wrong weights. `real` is `path` with its links followed.
fn check_names(source: &Source, path: &Path, real: &Path, data_path: &Path) -> io::Result<()> {
    let replaces_source = source.path.as_deref() == Some(real);
    for file in [real, data_path] {
        if !replaces_source && source.external.files.contains(&real_path(file)) {
            let why = format!("{} holds the input's weights; choose another name", file.display());
            return Err(io::Error::other(why));
        }
    }
    let Some(location) = data_path.file_name().and_then(|name| name.to_str()) else {
        return Err(io::Error::other("a model names its external data in UTF-8; choose such a name"));
    };
    // Whoever opens the model through a link looks for its data beside the link.
    let is_in_same_folder = real_path(folder_of(path)) == real_path(folder_of(real));
    if !is_in_same_folder && real_path(&folder_of(path).join(location)) != data_path {
        return Err(io::Error::other(format!(
            "it is a link to another folder, so it would not find its weights; write to {}",
            real.display()
        )));
    }
    Ok(())
}

/// Two files cannot be replaced in one step. So while the old data gives way, the model on disk is an interim one,
/// which reads a second copy of the new data. A hard link would save that copy, but `onnx.load` refuses one.
fn save_with_data(proto: &ModelProto, read: &External, path: &Path, data_path: &Path) -> io::Result<()> {
    // The new weights get the permissions of the old ones, or of the old model if there were none.
    let like = if data_path.exists() { data_path } else { path };
    let stage_both = |data_path: &Path| -> io::Result<[Staged; 2]> {
        let mut proto = proto.clone();
        let location = data_path.file_name().unwrap_or_default().to_string_lossy();
        let pieces = external::extract(&mut proto, read, &location);
        let data = Staged::create_like(data_path, like)?;
        let data = data.filled(|file| {
            for piece in &pieces {
                file.write_all(piece)?;
            }
            Ok(())
        })?;
        Ok([data, stage(&proto, path)?])
    };

    let [data, model] = stage_both(data_path)?;
    if !data_path.exists() {
        data.commit()?;
        return model.commit();
    }
    let copy_path = data.path().with_extension("data");
    let [copy, interim] = stage_both(&copy_path)?;
    for file in [copy, interim, data, model] {
        file.commit()?;
    }
    fs::remove_file(copy_path)
}

fn stage(proto: &ModelProto, path: &Path) -> io::Result<Staged> {
    if proto.encoded_len() > MESSAGE_BYTES {
        return Err(io::Error::other(
            "more than 2 GB of the model is not in tensors that can be external data",
        ));
    }
    Staged::write(path, |file| file.write_all(&proto.encode_to_vec()))
}
