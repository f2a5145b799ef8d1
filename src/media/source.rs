//! A file from which a model's input is read.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::array::ArrayFile;
use super::decoder::{Decoder, check_room};
use super::image_axes::ImageAxes;
use super::picture_source::PictureReader;
use super::rows::ReadRows;
use super::wav::SoundReader;
use super::{MediaOptions, Result, Rows, jpeg, png, tiff};
use crate::arrays::FileError;
use crate::tensor::{Fact, Tensor};

/// An open file, of which only the header has been read.
pub(crate) struct Source {
    pub rows: Rows,
    /// The memory that decoding takes.
    pub held_bytes: usize,
    pub template: Template,
    /// Whether it is a `.npy` file.
    pub is_array: bool,
    /// Whether it holds further pictures, which are not read.
    pub has_more_pages: bool,
    path: PathBuf,
    reader: Box<dyn ReadRows>,
}

/// What a written file takes over from the input.
#[derive(Clone, Default)]
pub(crate) struct Template {
    pub(super) picture_bits: Option<u16>,
    pub(super) has_channels_last: bool,
    /// The picture, if it has an alpha channel.
    pub(super) with_alpha: Option<PathBuf>,
    pub(super) sound_bits: Option<u16>,
    pub(super) sample_rate: Option<u32>,
}

/// What a file is, by its first bytes and whatever its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Png,
    Tiff,
    Jpeg,
    Wav,
    Npy,
    Other,
}

fn sniff(path: &Path) -> Result<(BufReader<File>, Kind)> {
    let mut file = BufReader::new(File::open(path)?);
    let kind = match file.fill_buf()? {
        [0x89, b'P', b'N', b'G', ..] => Kind::Png,
        [b'I', b'I', b'*' | b'+', 0, ..] | [b'M', b'M', 0, b'*' | b'+', ..] => Kind::Tiff,
        [0xff, 0xd8, 0xff, ..] => Kind::Jpeg,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Kind::Wav,
        [0x93, b'N', ..] => Kind::Npy,
        _ => Kind::Other,
    };
    Ok((file, kind))
}

/// `None` if the file is no picture.
pub(super) fn open_picture(path: &Path) -> Result<Option<Decoder>> {
    match sniff(path)? {
        (file, Kind::Png) => png::open(file).map(Some),
        (file, Kind::Tiff) => tiff::open(file).map(Some),
        (file, Kind::Jpeg) => jpeg::open(file).map(Some),
        _ => Ok(None),
    }
}

impl Source {
    /// Whether `path` is of a format that holds one tensor without a name. A pipe is not looked into, since that
    /// would use up its first bytes.
    pub fn may_read(path: &Path) -> bool {
        path.is_file() && sniff(path).is_ok_and(|(_, kind)| kind != Kind::Other)
    }

    /// Opens a file for an input with `fact`. `None` if it is an array that can only be read whole.
    pub fn open(path: &Path, fact: &Fact, options: &MediaOptions) -> Result<Option<Self>, FileError> {
        Self::of_any_kind(path, fact, options).map_err(|cause| FileError::reading(path, cause))
    }

    fn of_any_kind(path: &Path, fact: &Fact, options: &MediaOptions) -> Result<Option<Self>> {
        if let Some(decoder) = open_picture(path)? {
            return Self::picture(path, decoder, fact, options).map(Some);
        }
        let (file, kind) = sniff(path)?;
        if kind == Kind::Wav {
            let (reader, rows) = SoundReader::new(file, fact)?;
            let template = Template {
                sound_bits: Some(reader.spec().bits_per_sample),
                sample_rate: Some(reader.spec().sample_rate),
                ..Template::default()
            };
            return Ok(Some(Self { template, ..Self::new(path, reader, rows) }));
        }
        let array = ArrayFile::open(File::open(path)?, fact.dtype())?;
        Ok(array.map(|(reader, rows)| Self { is_array: true, ..Self::new(path, reader, rows) }))
    }

    fn picture(path: &Path, decoder: Decoder, fact: &Fact, options: &MediaOptions) -> Result<Self> {
        let axes = ImageAxes::of(fact, false)
            .ok_or_else(|| format!("it is a picture, but the model takes {fact}"))?;
        let Decoder { held_bytes, has_more_pages, .. } = decoder;
        let template = Template {
            picture_bits: Some(decoder.header.bits),
            has_channels_last: axes.has_channels_last(),
            with_alpha: decoder.header.has_alpha().then(|| path.to_owned()),
            ..Template::default()
        };
        let (reader, rows) = PictureReader::new(decoder, fact, axes, options)?;
        Ok(Self { held_bytes, has_more_pages, template, ..Self::new(path, reader, rows) })
    }

    fn new(path: &Path, reader: impl ReadRows + 'static, rows: Rows) -> Self {
        let template = Template::default();
        Self {
            rows,
            held_bytes: 0,
            template,
            is_array: false,
            has_more_pages: false,
            path: path.into(),
            reader: Box::new(reader),
        }
    }

    /// Fills `rows` with the next ones.
    pub fn read(&mut self, rows: &mut [u8]) -> Result<(), FileError> {
        self.reader.read(rows).map_err(|cause| FileError::reading(&self.path, cause))
    }

    /// The whole tensor.
    pub fn read_whole(mut self) -> Result<Tensor, FileError> {
        let mut read = || {
            if self.is_array {
                // Its bytes are in the right order as they are.
                return crate::npy::read_npy(&mut File::open(&self.path)?);
            }
            // The rows, and their copy in the model's order.
            check_room(self.rows.bytes().saturating_mul(2))?;
            let mut rows = vec![0; self.rows.bytes()];
            self.reader.read(&mut rows)?;
            self.rows.join(rows)
        };
        read().map_err(|cause| FileError::reading(&self.path, cause))
    }
}
