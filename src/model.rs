//! A graph together with everything else that its file holds.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use prost::Message;

use crate::graph::{Graph, Rounding};
use crate::onnx::storage::{self, Content, Source};
use crate::onnx::versions::{import_of, oldest_ir_version, opset_import, standard_opset};
use crate::onnx::{Functions, InlineError, LoadError, LoadFault, SaveError, export, import};
use crate::schema::{
    FunctionProto, GraphProto, ModelProto, OperatorSetIdProto, StringStringEntryProto, canonical_domain,
};

/// An ONNX model: a [`Graph`], and the notes, functions and imports that are written back with it.
/// Clones share their weights.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, Model, ops::Unary};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [4]))?;
/// let y = graph.add(Unary::Relu, &[x])?;
/// graph.add_output("y", y)?;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("relu.onnx");
/// Model::new(graph).save(&path)?;
/// assert_eq!(Model::load(&path)?.graph().to_string(), "y = Relu(x)\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Model {
    graph: Graph,
    /// The file's content but for the main graph's nodes and initializers.
    envelope: ModelProto,
    /// The graph's revision when it was read.
    read_revision: Option<u64>,
    source: Source,
}

impl Model {
    /// A model of `graph`, with the oldest IR version that its opset allows.
    pub fn new(graph: Graph) -> Self {
        let envelope = ModelProto {
            ir_version: Some(oldest_ir_version(graph.opset())),
            producer_name: Some(env!("CARGO_PKG_NAME").into()),
            graph: Some(GraphProto { name: Some("main".into()), ..GraphProto::default() }),
            opset_import: vec![opset_import("", graph.opset())],
            ..ModelProto::default()
        };
        Self { graph, envelope, read_revision: None, source: Source::default() }
    }

    /// Reads an ONNX model with its external data from the same folder, or a `.tflite` file.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a valid model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        storage::load(path).and_then(Self::of_content).map_err(|fault| LoadError { path: path.into(), fault })
    }

    /// Reads a model that has no external data from memory.
    ///
    /// # Errors
    /// If the bytes are not a valid model.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, LoadFault> {
        storage::decode(bytes, None).and_then(Self::of_content)
    }

    /// The main graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The main graph, to apply patches to.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// The text under `key` in the model's metadata.
    pub fn metadata(&self, key: &str) -> Option<String> {
        self.envelope.metadata_props.iter().find_map(|entry| metadata_value(entry, key))
    }

    /// Puts `value` under `key` in the model's metadata, in place of what was there.
    ///
    /// ```
    /// let mut model = aidge_rs::Model::new(aidge_rs::Graph::new(17));
    /// model.set_metadata("licence", "MIT");
    /// assert_eq!(model.metadata("licence").as_deref(), Some("MIT"));
    /// ```
    pub fn set_metadata(&mut self, key: &str, value: &str) {
        set_metadata(&mut self.envelope, key, value);
    }

    /// The model as one ONNX message, with all its data inside. Other tools read at most 2 GB of that.
    ///
    /// ```
    /// let model = aidge_rs::Model::load("models/mobilenet.onnx")?;
    /// let copy = aidge_rs::Model::from_bytes(model.to_bytes())?;
    /// assert_eq!(copy.graph().to_string(), model.graph().to_string());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_proto().encode_to_vec()
    }

    /// Writes the model, replacing any file at `path` in one step. If it was read with external data, or is
    /// over 2 GB, its weights go to a second file whose name is `path` with `.data` after it.
    ///
    /// # Errors
    /// If a file cannot be written. The model that was at `path` is then still whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), SaveError> {
        let path = path.as_ref();
        storage::save(&self.to_proto(), &self.source, path)
            .map_err(|cause| SaveError { path: path.into(), cause })
    }

    /// The model with each call of a local function replaced by the function's nodes. Such a call is opaque,
    /// so this is the model to run or to measure.
    ///
    /// # Errors
    /// If a function calls itself, or its nodes do not suit a call's inputs.
    pub fn inlined(&self) -> Result<Cow<'_, Self>, InlineError> {
        match self.functions() {
            [] => Ok(Cow::Borrowed(self)),
            _ => self.without_functions().map(Cow::Owned).map_err(|fault| InlineError(fault.to_string())),
        }
    }

    fn without_functions(&self) -> Result<Self, LoadFault> {
        let mut envelope = self.to_proto();
        let functions = std::mem::take(&mut envelope.functions);
        for import in functions.iter().flat_map(|function| &function.opset_import) {
            if import_of(&envelope.opset_import, import.domain()).is_none() {
                envelope.opset_import.push(import.clone());
            }
        }
        Functions::new(&functions)
            .inline(envelope.graph.get_or_insert_default(), &mut self.graph.name_maker())?;
        Ok(Self { read_revision: None, ..Self::imported((envelope, self.source.clone()))? })
    }

    /// The model as it would be after saving and loading it.
    pub(crate) fn reloaded(&self) -> Result<Cow<'_, Self>, LoadFault> {
        if self.read_revision == Some(self.graph.revision()) {
            return Ok(Cow::Borrowed(self));
        }
        Self::imported((self.to_proto(), self.source.clone())).map(Cow::Owned)
    }

    /// This model's notes around another `graph`, whose opset may be newer. The IR version follows that.
    pub(crate) fn with_graph(&self, graph: Graph) -> Self {
        let mut model = Self { graph, read_revision: None, ..self.clone() };
        let opset = model.graph.opset();
        if opset != self.graph.opset() {
            let imports = &mut model.envelope.opset_import;
            imports.retain(|import| !canonical_domain(import.domain()).is_empty());
            imports.insert(0, opset_import("", opset));
            model.envelope.ir_version = Some(self.ir_version().max(oldest_ir_version(opset)));
        }
        model
    }

    /// How much smaller the model has become since it was read.
    pub(crate) fn bytes_saved(&self) -> usize {
        self.source.bytes.saturating_sub(self.to_proto().encoded_len())
    }

    pub(crate) fn ir_version(&self) -> i64 {
        self.envelope.ir_version()
    }

    /// The model's local functions. A node calls one by its domain and name, and is opaque.
    pub(crate) fn functions(&self) -> &[FunctionProto] {
        &self.envelope.functions
    }

    /// Adds `function`, with the imports that its nodes need, and raises an IR version below `least_ir`.
    pub(crate) fn add_function(&mut self, mut function: FunctionProto, least_ir: i64) {
        let domains: BTreeSet<_> =
            function.node.iter().map(|node| node.canonical_domain()).chain([function.domain()]).collect();
        self.envelope.opset_import = self.imports_with(domains.iter().copied());
        let is_needed = |import: &&OperatorSetIdProto| {
            function.node.iter().any(|node| node.canonical_domain() == canonical_domain(import.domain()))
        };
        function.opset_import = self.envelope.opset_import.iter().filter(is_needed).cloned().collect();
        self.envelope.ir_version = Some(self.ir_version().max(least_ir));
        self.envelope.functions.push(function);
    }

    /// The file's imports, and one for each of `domains` that has none.
    fn imports_with<'a>(&self, domains: impl IntoIterator<Item = &'a str>) -> Vec<OperatorSetIdProto> {
        let mut imports = self.envelope.opset_import.clone();
        for domain in domains {
            if import_of(&imports, domain).is_none() {
                imports.push(opset_import(domain, if domain.is_empty() { self.graph.opset() } else { 1 }));
            }
        }
        imports
    }

    /// The version of each domain that the file imports.
    pub(crate) fn opset_imports(&self) -> &[OperatorSetIdProto] {
        &self.envelope.opset_import
    }

    fn of_content(content: Content) -> Result<Self, LoadFault> {
        match content {
            Content::Onnx(proto, source) => Self::imported((*proto, source)),
            Content::Tflite(bytes) => Ok(crate::tflite::import(&bytes)?),
        }
    }

    fn imported((mut envelope, source): (ModelProto, Source)) -> Result<Self, LoadFault> {
        let opset = standard_opset(&envelope)?;
        let overridable = envelope.ir_version() >= 4;
        let proto = envelope.graph.as_mut().ok_or_else(|| LoadFault::NotOnnx("it has no graph".into()))?;
        let mut graph = import::import_graph(proto, opset, overridable)?;
        graph.set_rounding(stored_rounding(&envelope));
        Ok(Self { read_revision: Some(graph.revision()), graph, envelope, source })
    }

    fn to_proto(&self) -> ModelProto {
        let mut proto = self.envelope.clone();
        if stored_rounding(&proto) != self.graph.rounding() {
            set_metadata(&mut proto, ROUNDING_KEY, &self.graph.rounding().to_string());
        }
        let is_changed = self.read_revision != Some(self.graph.revision());
        let read = proto.graph.take().unwrap_or_default();
        let graph = export::export_graph(&self.graph, &read, proto.ir_version() < 4, is_changed);
        let domains: BTreeSet<_> = graph.node.iter().map(|node| node.canonical_domain()).collect();
        let opset_import = self.imports_with(domains);
        ModelProto { graph: Some(graph), opset_import, ..proto }
    }
}

/// Where the metadata keeps the graph's [`Rounding`].
const ROUNDING_KEY: &str = "aidge.rounding";

fn stored_rounding(proto: &ModelProto) -> Rounding {
    let name = proto.metadata_props.iter().find_map(|entry| metadata_value(entry, ROUNDING_KEY));
    name.and_then(|name| name.parse().ok()).unwrap_or_default()
}

fn set_metadata(proto: &mut ModelProto, key: &str, value: &str) {
    proto.metadata_props.retain(|entry| metadata_value(entry, key).is_none());
    let entry = StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) };
    proto.metadata_props.push(entry.encode_to_vec().into());
}

/// The value of an encoded entry of the metadata, if it has this `key`.
fn metadata_value(entry: &[u8], key: &str) -> Option<String> {
    let entry = StringStringEntryProto::decode(entry).ok()?;
    if entry.key() == key { entry.value } else { None }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("path", &self.source.path)
            .field("nodes", &self.graph.nodes().len())
            .finish_non_exhaustive()
    }
}
