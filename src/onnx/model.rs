//! A graph together with everything else that its file holds.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use bytes::Bytes;
use prost::Message;

use super::operators::NEWEST_OPSET;
use super::{Functions, InlineError, LoadError, LoadFault, SaveError, export, external, import};
use crate::files::{Staged, read_within, write_atomically};
use crate::graph::Graph;
use crate::limits;
use crate::schema::{FunctionProto, GraphProto, ModelProto, OperatorSetIdProto, canonical_domain};

/// For each IR version from 3 on, the newest opset that came with it.
const OPSET_OF_IR: [u32; 12] = [8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27, NEWEST_OPSET];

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
    /// The size of the model, with its external data, when it was read.
    read_bytes: usize,
    /// The real paths of the model's file and of its external data.
    path: Option<PathBuf>,
    data_files: Vec<PathBuf>,
}

impl Model {
    /// A model of `graph`, with the oldest IR version that its opset allows.
    pub fn new(graph: Graph) -> Self {
        let older = OPSET_OF_IR.iter().filter(|&&newest| newest < graph.opset()).count();
        let envelope = ModelProto {
            ir_version: Some(3 + older.min(OPSET_OF_IR.len() - 1) as i64),
            producer_name: Some(env!("CARGO_PKG_NAME").into()),
            graph: Some(GraphProto { name: Some("main".into()), ..GraphProto::default() }),
            opset_import: vec![opset_import("", graph.opset())],
            ..ModelProto::default()
        };
        Self { graph, envelope, read_revision: None, read_bytes: 0, path: None, data_files: Vec::new() }
    }

    /// Reads a model, and its external data from the same folder.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a valid model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        let load = || Self::decode(read_within(path, limits::MESSAGE_BYTES)?.into(), Some(path));
        load().map_err(|fault| LoadError { path: path.into(), fault })
    }

    /// Reads a model that has no external data from memory.
    ///
    /// # Errors
    /// If the bytes are not a valid model.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, LoadFault> {
        Self::decode(bytes.into(), None)
    }

    /// The main graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The main graph, to apply patches to.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// The model as one ONNX message, with all its data inside. Other tools read at most 2 GB of that.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_proto().encode_to_vec()
    }

    /// Writes the model, replacing any file at `path` in one step. If it was read with external data, or is
    /// over 2 GB, its weights go to a second file whose name is `path` with `.data` after it.
    ///
    /// # Errors
    /// If a file cannot be written. The model that was at `path` is then still whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), SaveError> {
        let (path, proto) = (path.as_ref(), self.to_proto());
        let saved = match self.data_files.is_empty() && proto.encoded_len() <= limits::MESSAGE_BYTES {
            true => write_atomically(path, &proto.encode_to_vec()),
            false => self.save_with_data(&proto, path),
        };
        saved.map_err(|cause| SaveError { path: path.into(), cause })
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
            let is_same = |known: &OperatorSetIdProto| {
                canonical_domain(known.domain()) == canonical_domain(import.domain())
            };
            if !envelope.opset_import.iter().any(is_same) {
                envelope.opset_import.push(import.clone());
            }
        }
        let (opset, overridable) = (standard_opset(&envelope)?, envelope.ir_version() >= 4);
        let proto = envelope.graph.get_or_insert_default();
        Functions::new(&functions).inline(proto, &mut self.graph.name_maker())?;
        let graph = import::import_graph(proto, opset, overridable)?;
        Ok(Self {
            graph,
            envelope,
            read_revision: None,
            read_bytes: self.read_bytes,
            path: self.path.clone(),
            data_files: self.data_files.clone(),
        })
    }

    /// How much smaller the model has become since it was read.
    pub(crate) fn bytes_saved(&self) -> usize {
        self.read_bytes.saturating_sub(self.to_proto().encoded_len())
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
            if !imports.iter().any(|import| canonical_domain(import.domain()) == domain) {
                imports.push(opset_import(domain, if domain.is_empty() { self.graph.opset() } else { 1 }));
            }
        }
        imports
    }

    /// The version of each domain that the file imports.
    pub(crate) fn opset_imports(&self) -> &[OperatorSetIdProto] {
        &self.envelope.opset_import
    }

    fn decode(bytes: Bytes, path: Option<&Path>) -> Result<Self, LoadFault> {
        match &bytes[..] {
            [] => return Err(LoadFault::Empty),
            [b'P', b'K', 3, 4, ..] => return Err(LoadFault::Zip),
            text if text.starts_with(b"version https://git-lfs") => return Err(LoadFault::LfsPointer),
            _ => {}
        }
        let mut envelope =
            ModelProto::decode(bytes).map_err(|error| LoadFault::NotOnnx(error.to_string()))?;
        let data_files = external::load(&mut envelope, path)?;
        let read_bytes = envelope.encoded_len();
        let (opset, overridable) = (standard_opset(&envelope)?, envelope.ir_version() >= 4);
        let proto = envelope.graph.as_mut().ok_or_else(|| LoadFault::NotOnnx("it has no graph".into()))?;
        let graph = import::import_graph(proto, opset, overridable)?;
        let path = path.and_then(|path| fs::canonicalize(path).ok());
        Ok(Self { read_revision: Some(graph.revision()), read_bytes, graph, envelope, path, data_files })
    }

    fn to_proto(&self) -> ModelProto {
        let mut proto = self.envelope.clone();
        let is_changed = self.read_revision != Some(self.graph.revision());
        let read = proto.graph.take().unwrap_or_default();
        let graph = export::export_graph(&self.graph, &read, proto.ir_version() < 4, is_changed);
        let domains: BTreeSet<_> = graph.node.iter().map(|node| node.canonical_domain()).collect();
        let opset_import = self.imports_with(domains);
        ModelProto { graph: Some(graph), opset_import, ..proto }
    }

    fn save_with_data(&self, proto: &ModelProto, path: &Path) -> io::Result<()> {
        let data_path = path.with_added_extension("data");
        let is_ours = fs::canonicalize(&data_path).is_ok_and(|data| self.data_files.contains(&data));
        if is_ours && fs::canonicalize(path).ok() != self.path {
            return Err(io::Error::other(format!(
                "{} holds the input's weights; choose another name",
                data_path.display()
            )));
        }
        let referring_to = |data: &Path| {
            let mut proto = proto.clone();
            let pieces =
                external::extract(&mut proto, &data.file_name().unwrap_or_default().to_string_lossy());
            (proto.encode_to_vec(), pieces)
        };
        let (encoded, pieces) = referring_to(&data_path);
        let data =
            Staged::write(&data_path, |file| pieces.iter().try_for_each(|piece| file.write_all(piece)))?;
        let model = Staged::write(path, |file| file.write_all(&encoded))?;
        if !data_path.exists() {
            return data.commit().and_then(|()| model.commit());
        }
        // Two files cannot be replaced in one step. While the old data gives way, the model
        // on disk is a new one that finds its weights under a second name.
        let bridge = data_path
            .with_file_name(data.path().file_name().unwrap_or_default())
            .with_added_extension("data");
        let interim = Staged::write(path, |file| file.write_all(&referring_to(&bridge).0))?;
        fs::hard_link(data.path(), &bridge).or_else(|_| fs::copy(data.path(), &bridge).map(drop))?;
        [interim, data, model].into_iter().try_for_each(Staged::commit)?;
        fs::remove_file(bridge)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("path", &self.path)
            .field("nodes", &self.graph.nodes().len())
            .finish_non_exhaustive()
    }
}

fn opset_import(domain: &str, version: u32) -> OperatorSetIdProto {
    OperatorSetIdProto { domain: Some(domain.into()), version: Some(version.into()) }
}

/// The opset that the model imports or, if it needs none, the one that its IR version came with.
/// Below 7, nodes that mean something else than in 7 have attributes that make them opaque.
fn standard_opset(model: &ModelProto) -> Result<u32, LoadFault> {
    let import = model.opset_import.iter().find(|import| canonical_domain(import.domain()).is_empty());
    match import.map(|import| import.version()) {
        Some(version) if version > NEWEST_OPSET.into() => Err(LoadFault::Opset(version)),
        Some(version) => Ok(version.max(7) as u32),
        None => Ok(OPSET_OF_IR[(model.ir_version().clamp(3, 14) - 3) as usize]),
    }
}
