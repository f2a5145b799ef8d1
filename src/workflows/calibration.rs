//! The sample inputs from which a quantiser learns the ranges of a model's tensors.

use std::fs;
use std::path::{Path, PathBuf};

use super::inputs::only_input;
use super::{Error, FileError, InputFile, Inputs, MediaOptions, QuantizeError};
use crate::arrays::Named;
use crate::crops::boxes;
use crate::files::has_extension;
use crate::graph::Graph;
use crate::media::read_scaled_picture;
use crate::quantize::Samples;
use crate::tensor::{Fact, Tensor, show_shape};
use crate::words::counted;

/// The files of a folder that are taken for samples, by their extensions.
const SAMPLE_FILES: [&str; 9] = ["png", "jpg", "jpeg", "tif", "tiff", "wav", "npy", "npz", "pb"];

/// Samples of what a model will be given. A few dozen that are like the real inputs are enough.
#[derive(Clone, Debug)]
pub struct Calibration(Origin);

#[derive(Clone, Debug)]
enum Origin {
    Arrays(Vec<Named>),
    Path(PathBuf, MediaOptions),
}

impl Calibration {
    /// An array for each input, under its name, with the samples stacked on the first axis.
    pub fn from_arrays(arrays: Vec<(String, Tensor)>) -> Self {
        Self(Origin::Arrays(arrays))
    }

    /// A `.npy` or `.npz` file of such arrays, or a folder with a file for each sample. `media` says how the pixels
    /// of a picture become numbers.
    pub fn from_path(path: impl Into<PathBuf>, media: MediaOptions) -> Self {
        Self(Origin::Path(path.into(), media))
    }

    /// The samples for `graph`. What was converted or passed over is added to `warnings`.
    pub(super) fn open<'a>(
        &'a self,
        graph: &'a Graph,
        warnings: &mut Vec<String>,
    ) -> Result<Box<dyn Samples + 'a>, Error> {
        let inputs = match &self.0 {
            Origin::Path(path, media) if path.is_dir() => {
                return Ok(Box::new(Folder { graph, media, files: sample_files(path, warnings)? }));
            }
            Origin::Path(path, media) => Inputs::read(graph, &[InputFile::new(path)], media)?,
            Origin::Arrays(arrays) => Inputs::from_arrays(graph, arrays.clone()),
        };
        warnings.extend(inputs.warnings);
        Ok(Box::new(Stacks::new(graph, inputs.values)?))
    }
}

/// For each input, an array that holds all its samples.
struct Stacks {
    stacks: Vec<Stack>,
    count: usize,
}

struct Stack {
    name: String,
    array: Tensor,
    /// How much of the array's first axis one sample takes.
    rows: usize,
    sample_shape: Vec<usize>,
}

impl Stacks {
    fn new(graph: &Graph, arrays: Vec<Named>) -> Result<Self, QuantizeError> {
        let refusal =
            |why: String| QuantizeError::Sample { sample: "these arrays".into(), cause: why.into() };
        let mut stacks: Vec<Stack> = Vec::new();
        for input in graph.inputs() {
            let name = graph[input].name();
            let fact = graph[input].fact();
            let Some((_, array)) = arrays.iter().find(|(given, _)| given == name) else {
                return Err(refusal(format!("none is for input `{name}`")));
            };
            let Some(stack) = Stack::new(name, fact, array) else {
                let given = format!("{} {}", array.dtype(), show_shape(array.shape()));
                return Err(refusal(format!(
                    "`{name}` takes {fact}, and {given} is no stack of those on its first axis"
                )));
            };
            if let Some(first) = stacks.first()
                && first.count() != stack.count()
            {
                return Err(refusal(format!(
                    "there are {} samples for `{}`, but {} for `{name}`",
                    first.count(),
                    first.name,
                    stack.count()
                )));
            }
            stacks.push(stack);
        }
        Ok(Self { count: stacks.first().map_or(0, Stack::count), stacks })
    }
}

impl Stack {
    /// The samples of an input of 1x3x8x8 may be stacked as Sx3x8x8, or as Sx1x3x8x8.
    fn new(name: &str, fact: &Fact, array: &Tensor) -> Option<Self> {
        let (&length, inner) = array.shape().split_first()?;
        let (rows, sample_shape) = if fact.rank() == Some(inner.len()) {
            (1, inner.to_vec())
        } else {
            let batch = fact.size(0).unwrap_or(1);
            (batch, [&[batch], inner].concat())
        };
        let suits = fact.unify(&Fact::new(array.dtype(), sample_shape.iter().copied())).is_some();
        if !suits || rows == 0 || !length.is_multiple_of(rows) {
            return None;
        }
        Some(Self { name: name.into(), array: array.clone(), rows, sample_shape })
    }

    fn count(&self) -> usize {
        self.array.shape()[0] / self.rows
    }

    fn sample(&self, index: usize) -> Option<Tensor> {
        let mut ranges = boxes::whole(self.array.shape());
        ranges[0] = index * self.rows..(index + 1) * self.rows;
        boxes::cut(&self.array, &ranges)?.reshaped(self.sample_shape.clone()).ok()
    }
}

impl Samples for Stacks {
    fn count(&self) -> usize {
        self.count
    }

    fn get(&self, index: usize) -> Result<Vec<Named>, QuantizeError> {
        let sample = |stack: &Stack| match stack.sample(index) {
            Some(tensor) => Ok((stack.name.clone(), tensor)),
            None => Err(QuantizeError::Sample {
                sample: format!("`{}`", stack.name),
                cause: "it holds no numbers".into(),
            }),
        };
        self.stacks.iter().map(sample).collect()
    }
}

/// A file for each sample, which is read each time that it is needed.
struct Folder<'a> {
    graph: &'a Graph,
    media: &'a MediaOptions,
    files: Vec<PathBuf>,
}

impl Folder<'_> {
    fn read(&self, path: &Path) -> Result<Vec<Named>, Box<dyn std::error::Error + Send + Sync>> {
        if let Ok(input) = only_input(self.graph)
            && let Some(picture) = read_scaled_picture(path, self.graph[input].fact(), self.media)?
        {
            return Ok(vec![(self.graph[input].name().into(), picture)]);
        }
        let values = Inputs::read(self.graph, &[InputFile::new(path)], self.media)?.values;
        let mut sample = Vec::new();
        for &input in self.graph.inputs() {
            let name = self.graph[input].name();
            let value = values.iter().find(|(given, _)| given == name);
            let (_, tensor) = value.ok_or_else(|| format!("it has nothing for input `{name}`"))?;
            let mut tensor = tensor.clone();
            // Data sets keep their samples without a batch.
            if self.graph[input].fact().rank() == Some(tensor.shape().len() + 1) {
                tensor = tensor.reshaped([&[1], tensor.shape()].concat())?;
            }
            let fact = Fact::from(tensor.clone());
            if self.graph[input].fact().unify(&fact).is_none() {
                return Err(self.graph.wrong_input(input, &fact).into());
            }
            sample.push((name.into(), tensor));
        }
        Ok(sample)
    }
}

impl Samples for Folder<'_> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn get(&self, index: usize) -> Result<Vec<Named>, QuantizeError> {
        let path = &self.files[index];
        self.read(path).map_err(|cause| QuantizeError::Sample { sample: path.display().to_string(), cause })
    }
}

/// The samples in `folder` and in the folders directly within it, as data sets keep one for each class. They are
/// sorted, so that the result does not depend on the file system.
fn sample_files(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>, FileError> {
    let mut paths = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() {
            paths.extend(entries(&path)?);
        } else {
            paths.push(path);
        }
    }
    let is_sample = |path: &PathBuf| {
        path.is_file() && SAMPLE_FILES.iter().any(|extension| has_extension(path, extension))
    };
    let (mut samples, mut others): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_sample);
    samples.sort();
    others.sort();
    if let Some(first) = others.first() {
        let passed_over = counted(others.len(), "file");
        warnings.push(format!(
            "passed over {passed_over} that hold no picture, sound or array, such as {}",
            first.display()
        ));
    }
    Ok(samples)
}

/// What `folder` holds, but for hidden files such as `.DS_Store` and `._photo.png`.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let list = || -> std::io::Result<_> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
        Ok(paths)
    };
    list().map_err(|cause| FileError::reading(folder, cause))
}
