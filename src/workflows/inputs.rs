//! Gives arrays to a model's inputs: which goes where, and in which type.

use std::path::PathBuf;

use super::{Error, MediaOptions};
use crate::arrays::{self, Named};
use crate::graph::{Graph, Origin, ValueId};
use crate::media::Source;
use crate::tensor::{DType, Tensor};

/// Why values cannot go to a model's inputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum InputError {
    #[error("the model has no inputs")]
    NoInputs,
    #[error("it is not clear which input is meant, since the model has `{}`", .inputs.join("`, `"))]
    #[non_exhaustive]
    Ambiguous { inputs: Vec<String> },
    #[error("{} holds no arrays", .path.display())]
    #[non_exhaustive]
    EmptyFile { path: PathBuf },
    #[error("{} holds several arrays, and none is named `{input}`", .path.display())]
    #[non_exhaustive]
    NotInFile { path: PathBuf, input: String },
    #[error("there are values for `{input}` twice")]
    #[non_exhaustive]
    Twice { input: String },
    #[error("there are values for `{}`, but the model needs `{}`", .given.join("`, `"), .missing.join("`, `"))]
    #[non_exhaustive]
    OtherNames { given: Vec<String>, missing: Vec<String> },
    #[error("input `{input}` has open sizes, so it needs values or a shape")]
    #[non_exhaustive]
    OpenSizes { input: String },
    #[error("cannot make random {fact} for `{input}`; give it values")]
    #[non_exhaustive]
    NoRandomValues { input: String, fact: String },
    #[error("the model's inputs take {needed} bytes, but {available} are free; give them smaller shapes")]
    #[non_exhaustive]
    TooLarge { needed: usize, available: usize },
}

/// A file of values for inputs: `.npy`, `.npz`, an ONNX `.pb` tensor, a PNG, TIFF or JPEG picture, or WAV sound.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputFile {
    /// The file.
    pub path: PathBuf,
    /// The input that it is for. Without one, arrays go to the inputs of their names, or to the only input.
    pub input: Option<String>,
}

impl InputFile {
    /// The file at `path`, for no input in particular.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), input: None }
    }
}

/// Values under the names of a model's inputs, in the types that those take.
///
/// NumPy makes float64 and int64 unless told otherwise. So floats are rounded to the input's precision, and
/// integers are converted if they stay the same. Anything else is left for the model to refuse, since an 8-bit
/// image, say, may need scaling.
///
/// ```
/// use aidge_rs::{DType, Model, ndarray::Array4, workflows::Inputs};
///
/// let model = Model::load("models/upscaler.onnx")?;
/// let doubles = Array4::<f64>::zeros((1, 3, 8, 8));
/// let inputs = Inputs::from_arrays(model.graph(), vec![("image".into(), doubles.into())]);
/// assert_eq!(inputs.values[0].1.dtype(), DType::F32);
/// # Ok::<(), aidge_rs::LoadError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Each tensor, with the name of its input.
    pub values: Vec<(String, Tensor)>,
    /// What was converted, left over or missing.
    pub warnings: Vec<String>,
}

impl Inputs {
    /// Converts `arrays`, which have the names of inputs.
    pub fn from_arrays(graph: &Graph, arrays: Vec<(String, Tensor)>) -> Self {
        let mut inputs = Self::default();
        for (name, tensor) in arrays {
            inputs.add(graph, name, tensor);
        }
        inputs
    }

    /// Reads `files`, and finds the input of each array in them.
    ///
    /// # Errors
    /// If a file cannot be read, or it is not clear where an array belongs.
    pub fn read(graph: &Graph, files: &[InputFile], media: &MediaOptions) -> Result<Self, Error> {
        let mut opened = Opened::new(graph, files, media)?;
        opened.read_whole(|_, _| true)?;
        Ok(opened.inputs)
    }

    fn add(&mut self, graph: &Graph, name: String, mut tensor: Tensor) {
        if let Some(input) = graph.find_value(&name)
            && let Some(converted) = converted(&tensor, graph[input].fact().dtype())
        {
            self.warnings.push(format!(
                "got {} for `{name}`; converted to {}",
                tensor.dtype(),
                converted.dtype()
            ));
            tensor = converted;
        }
        self.values.push((name, tensor));
    }
}

/// Input files, of which those that can be read by rows have only been opened.
#[derive(Default)]
pub(super) struct Opened {
    pub inputs: Inputs,
    /// Each with the name of its input.
    pub sources: Vec<(String, Source)>,
}

impl Opened {
    pub fn new(graph: &Graph, files: &[InputFile], media: &MediaOptions) -> Result<Self, Error> {
        let mut opened = Self::default();
        let mut strays = Vec::new();
        for file in files {
            if Source::may_read(&file.path) {
                let input = &graph[named_input(graph, file.input.as_deref())?];
                if let Some(source) = Source::open(&file.path, input.fact(), media)? {
                    opened.check_new(input.name())?;
                    if source.has_more_pages {
                        let path = file.path.display();
                        opened
                            .inputs
                            .warnings
                            .push(format!("only the first page of {path} is read; save a volume as .npy"));
                    }
                    opened.sources.push((input.name().into(), source));
                    continue;
                }
            }
            for (name, tensor) in named_arrays(graph, file)? {
                opened.check_new(&name)?;
                if is_input(graph, &name) {
                    opened.inputs.add(graph, name, tensor);
                } else {
                    strays.push(name);
                }
            }
        }

        let missing = opened.missing(graph);
        let warnings = &mut opened.inputs.warnings;
        if !strays.is_empty() && !missing.is_empty() {
            return Err(InputError::OtherNames { given: strays, missing }.into());
        }
        if !strays.is_empty() {
            warnings.push(format!("the model has no input for `{}`", strays.join("`, `")));
        }
        if !missing.is_empty() && !files.is_empty() {
            warnings
                .push(format!("the files have nothing for `{}`; using random data", missing.join("`, `")));
        }
        Ok(opened)
    }

    /// The inputs of `graph` that no file is for.
    pub fn missing(&self, graph: &Graph) -> Vec<String> {
        let names = graph.inputs().iter().map(|input| graph[input].name());
        names.filter(|name| !self.has(name)).map(String::from).collect()
    }

    /// Turns the sources that `is_chosen` says, by their input's name, into values.
    pub fn read_whole(&mut self, is_chosen: impl Fn(&str, &Source) -> bool) -> Result<(), Error> {
        for (name, source) in self.sources.extract_if(.., |(name, source)| is_chosen(name, source)) {
            self.inputs.values.push((name, source.read_whole()?));
        }
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.inputs.values.iter().any(|(given, _)| given == name)
            || self.sources.iter().any(|(given, _)| given == name)
    }

    fn check_new(&self, name: &str) -> Result<(), InputError> {
        if self.has(name) { Err(InputError::Twice { input: name.into() }) } else { Ok(()) }
    }
}

/// The input or overridable initializer of this name, or else the only input.
fn named_input(graph: &Graph, name: Option<&str>) -> Result<ValueId, Error> {
    let Some(name) = name else { return Ok(only_input(graph)?) };
    match graph.find_default(name) {
        Some(default) => Ok(default),
        None => Ok(graph.find_input(name)?),
    }
}

/// `tensor` as the type `to`, if it has another, and the rules of [`Inputs`] allow that.
fn converted(tensor: &Tensor, to: DType) -> Option<Tensor> {
    let from = tensor.dtype();
    if from == to {
        return None;
    }
    let shape = tensor.shape().to_vec();
    if from.is_float() {
        return Tensor::from_f64s(to, shape, tensor.to_f64s()?).ok();
    }
    let converted = if from == DType::I64 && to.is_float() {
        Tensor::from_f64s(to, shape, tensor.to_f64s()?)
    } else {
        Tensor::from_i64s(to, shape, tensor.to_i64s()?)
    };
    converted.ok().filter(|converted| converted.to_f64s() == tensor.to_f64s())
}

/// The arrays of `file`, each under the name of its input if it has one.
fn named_arrays(graph: &Graph, file: &InputFile) -> Result<Vec<Named>, Error> {
    let mut arrays = arrays::read(&file.path)?;
    if arrays.is_empty() && !graph.inputs().is_empty() {
        return Err(InputError::EmptyFile { path: file.path.clone() }.into());
    }
    if let Some(input) = &file.input {
        named_input(graph, Some(input))?;
        let is_only = arrays.len() == 1;
        let Some((_, tensor)) = arrays.into_iter().find(|(name, _)| is_only || name == input) else {
            return Err(InputError::NotInFile { path: file.path.clone(), input: input.clone() }.into());
        };
        return Ok(vec![(input.clone(), tensor)]);
    }

    let is_only = arrays.len() == 1;
    for (name, _) in &mut arrays {
        if is_input(graph, name) {
            continue;
        }
        let input = if is_only { Some(only_input(graph)?) } else { numbered_input(graph, name) };
        if let Some(input) = input {
            *name = graph[input].name().into();
        }
    }
    Ok(arrays)
}

/// `numpy.savez(file, a, b)` calls its arrays `arr_0` and `arr_1`.
fn numbered_input(graph: &Graph, name: &str) -> Option<ValueId> {
    let number: usize = name.strip_prefix("arr_")?.parse().ok()?;
    graph.inputs().get(number).copied()
}

/// Whether callers can give a value for `name`.
fn is_input(graph: &Graph, name: &str) -> bool {
    graph
        .find_value(name)
        .is_some_and(|value| matches!(graph[value].origin, Origin::Input | Origin::Default(_)))
}

/// The input that is meant where none is named.
pub(super) fn only_input(graph: &Graph) -> Result<ValueId, InputError> {
    match graph.inputs() {
        [input] => Ok(*input),
        [] => Err(InputError::NoInputs),
        inputs => Err(InputError::Ambiguous {
            inputs: inputs.iter().map(|input| graph[input].name().into()).collect(),
        }),
    }
}
