//! Why a graph cannot be built or changed as asked.

/// Why a node, a patch or a change of inputs was refused. The graph is left as it was.
///
/// ```
/// # use aidge_rs::{Build, DType, Fact, Graph, ops::Binary};
/// # let mut graph = Graph::new(17);
/// let a = graph.add_input("a", Fact::new(DType::F32, [2]))?;
/// let b = graph.add_input("b", Fact::new(DType::F32, [3]))?;
/// let error = graph.add(Binary::Add, &[a, b]).unwrap_err();
/// assert!(error.to_string().ends_with("shapes 2 and 3 do not broadcast"));
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum GraphError {
    #[error("{op} node `{node}` is invalid: {why}")]
    InvalidNode { node: String, op: String, why: String },
    #[error("opset {opset} cannot express this {op}; export the model with a newer opset")]
    NotInOpset { op: String, opset: u32 },
    #[error("two tensors are named `{0}`")]
    DuplicateName(String),
    #[error("tensor `{tensor}`, {fact}, is too large: the limit is 2^40 elements and 32 axes")]
    TooLarge { tensor: String, fact: String },
    #[error("the graph would pass the limit of {} nodes", crate::limits::NODES)]
    TooManyNodes,
    #[error("there is no input `{name}`; the inputs are {}", .inputs.join(", "))]
    NoSuchInput { name: String, inputs: Vec<String> },
    #[error("input `{name}` is {expected}, not {given}")]
    WrongInput { name: String, expected: String, given: String },
    #[error("`{tensor}` is {old}, but its replacement is {new}")]
    Mismatch { tensor: String, old: String, new: String },
    #[error("`{0}` is a graph input, or is replaced twice")]
    NotReplaceable(String),
    #[error("`{0}` would be read before it is computed")]
    OutOfOrder(String),
    #[error("`{0}` is a graph output")]
    IsOutput(String),
    #[error("a subgraph reads `{0}`")]
    IsCaptured(String),
    #[error("a subgraph has its own `{0}`, so that name cannot be defined earlier")]
    IsShadowed(String),
    #[error("`{0}` has another reader")]
    HasOtherReader(String),
    #[error("the patch was made for another graph, or for this one before it changed")]
    Stale,
}
