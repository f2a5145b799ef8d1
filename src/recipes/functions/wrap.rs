//! `match = f(inputs of the match)`, where `f` is a local function with the match's nodes.
//!
//! Only the last node's results may be read elsewhere. Weights are passed in, so matches with equal operators
//! and attributes share one function.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use prost::Message;

use crate::graph::{Graph, Node, PatchBuilder, ValueId};
use crate::model::Model;
use crate::onnx::node_to_proto;
use crate::ops::{Op, Opaque};
use crate::rewrite::{Match, Pattern, Recipe, RewriteError, Rewriter, Skip};
use crate::schema::{FunctionProto, NodeProto};

/// The first IR version with local functions.
const FUNCTIONS_IR: i64 = 8;

pub(super) struct Wrap {
    pub pattern: Pattern,
    pub name: Option<String>,
    pub domain: String,
    pub may_raise_ir: bool,
}

/// The names of the functions made so far, by their encoded bodies, and all names that the domain has.
struct Library {
    made: HashMap<Vec<u8>, String>,
    taken: HashSet<String>,
}

impl Recipe for Wrap {
    fn name(&self) -> &str {
        "wrap"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        self.check(rewriter.model()).map_err(|why| RewriteError::new(self.name(), why))?;
        let mut library = Library::new(rewriter.model(), &self.domain);
        let mut gone = HashSet::new();
        // From the end, so that of two overlapping matches the one that reaches further is wrapped.
        for root in rewriter.graph().nodes().rev().collect::<Vec<_>>() {
            let found = Some(root).filter(|root| !gone.contains(root));
            let Some(found) = found.and_then(|root| self.pattern.match_at(rewriter.graph(), root)) else {
                continue;
            };
            let (mut function, inputs) = function_of(rewriter.graph(), &found);
            let body = function.encode_to_vec();
            let graph = rewriter.graph();
            let name = library
                .made
                .get(&body)
                .cloned()
                .unwrap_or_else(|| library.free_name(&self.hint(graph, &found)));
            if !rewriter.attempt(self.name(), root, |patch| self.call(patch, &found, &name, inputs)) {
                continue;
            }
            gone.extend(found.nodes().iter().copied());
            if library.taken.insert(name.clone()) {
                (function.name, function.domain) = (Some(name.clone()), Some(self.domain.clone()));
                rewriter.model().add_function(function, FUNCTIONS_IR);
                library.made.insert(body, name);
            }
        }
        Ok(())
    }

    fn repeats(&self) -> bool {
        false
    }
}

impl Wrap {
    fn check(&self, model: &Model) -> Result<(), String> {
        match model.ir_version() {
            _ if self.domain.is_empty() || self.domain.starts_with("ai.onnx") => {
                Err("`domain` must be one of your own, not ONNX's".into())
            }
            _ if self.name.as_deref() == Some("") => Err("`name` is empty".into()),
            version @ ..FUNCTIONS_IR if !self.may_raise_ir => Err(format!(
                "the model has IR version {version}, and functions need {FUNCTIONS_IR}; if your runtime reads that, \
                 set raise-ir=true"
            )),
            _ => Ok(()),
        }
    }

    fn hint(&self, graph: &Graph, found: &Match) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None => found.nodes().iter().map(|&node| graph[node].op().name()).collect(),
        }
    }

    fn call(
        &self,
        patch: &mut PatchBuilder,
        found: &Match,
        name: &str,
        inputs: Vec<ValueId>,
    ) -> Result<(), Skip> {
        let graph = patch.graph();
        for &node in found.nodes() {
            let has_subgraphs =
                graph[node].source.as_ref().is_some_and(|read| read.subgraphs().next().is_some());
            Skip::unless(!has_subgraphs, "the match has a node with a subgraph")?;
            Skip::unless(!matches!(graph[node].op(), Op::ZipMap { .. }), "the match's result is no tensor")?;
            patch.consume(node);
        }
        let proto = NodeProto {
            op_type: Some(name.into()),
            domain: Some(self.domain.clone()),
            ..NodeProto::default()
        };
        let op = Op::Opaque(Opaque::new(Arc::new(proto), None));
        let old: Vec<_> = graph[found.root()].outputs().collect();
        let facts: Vec<_> = old.iter().map(|value| graph[value].fact().clone()).collect();
        let new = patch.add_declared(Node::new(op, inputs.into_iter().map(Some).collect()), &facts)?;
        for (old, new) in old.into_iter().zip(new) {
            patch.replace(old, new)?;
        }
        Ok(())
    }
}

impl Library {
    fn new(model: &Model, domain: &str) -> Self {
        let graph = model.graph();
        let defined = model.functions().iter().filter(|it| it.domain() == domain).map(FunctionProto::name);
        let called =
            graph.nodes().map(|node| graph[node].op()).filter(|op| op.domain() == domain).map(Op::name);
        Self { made: HashMap::new(), taken: defined.chain(called).map(Into::into).collect() }
    }

    fn free_name(&self, hint: &str) -> String {
        let mut name = hint.to_owned();
        for number in self.made.len().max(1).. {
            if !self.taken.contains(&name) {
                break;
            }
            name = format!("{hint}_{number}");
        }
        name
    }
}

/// A nameless function with the match's nodes, and the tensors to call it with.
fn function_of(graph: &Graph, found: &Match) -> (FunctionProto, Vec<ValueId>) {
    let mut function = FunctionProto::default();
    let mut arguments = Vec::new();
    let mut formal = HashMap::from([(String::new(), String::new())]);
    for &node in found.nodes() {
        let NodeProto { mut input, mut output, op_type, attribute, domain, overload, .. } =
            node_to_proto(graph, node);
        for name in &mut input {
            *name = (formal.entry(name.clone()).or_insert_with(|| {
                arguments.extend(graph.find_value(name));
                function.input.push(format!("input_{}", function.input.len()));
                function.input[function.input.len() - 1].clone()
            }))
            .clone();
        }
        for name in output.iter_mut().filter(|name| !name.is_empty()) {
            let own = format!("result_{}", formal.len() - function.input.len() - 1);
            let former = std::mem::replace(name, own.clone());
            formal.insert(former, own);
        }
        function.output = output.iter().filter(|name| !name.is_empty()).cloned().collect();
        function.node.push(NodeProto {
            input,
            output,
            op_type,
            attribute,
            domain,
            overload,
            ..NodeProto::default()
        });
    }
    (function, arguments)
}
