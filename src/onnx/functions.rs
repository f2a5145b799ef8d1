//! Replaces calls of local functions with their bodies.

use std::collections::HashMap;

use super::LoadFault;
use crate::graph::GraphError;
use crate::limits;
use crate::schema::{AttributeProto, FunctionProto, GraphProto, NodeProto, canonical_domain};

/// Domain, name and overload.
type Key<'a> = (&'a str, &'a str, &'a str);

/// The local functions of one model.
pub(crate) struct Functions<'a>(HashMap<Key<'a>, &'a FunctionProto>);

/// Makes a name that nothing else has from a hint.
type Fresh<'a> = &'a mut dyn FnMut(&str) -> String;

impl<'a> Functions<'a> {
    pub fn new(functions: &'a [FunctionProto]) -> Self {
        Self(
            functions
                .iter()
                .map(|it| ((canonical_domain(it.domain()), it.name(), it.overload()), it))
                .collect(),
        )
    }

    /// The function that `node` calls.
    pub fn called_by(&self, node: &NodeProto) -> Option<&'a FunctionProto> {
        self.0.get(&(node.canonical_domain(), node.op_type(), node.overload())).copied()
    }

    /// Inlines every call in `graph`, at any depth.
    pub(crate) fn inline(&self, graph: &mut GraphProto, fresh: Fresh) -> Result<(), LoadFault> {
        // A few functions that each call the next twice would otherwise fill the memory before the limit shows.
        if self.size(&graph.node, 0, &mut HashMap::new())? > limits::NODES {
            return Err(GraphError::TooManyNodes.into());
        }
        let mut allowance = limits::NODES;
        graph.node = self.expand(std::mem::take(&mut graph.node), 0, &mut allowance, fresh)?;
        Ok(())
    }

    /// The number of nodes after inlining. `known` holds that of each function seen so far.
    fn size(
        &self,
        nodes: &[NodeProto],
        depth: usize,
        known: &mut HashMap<*const FunctionProto, usize>,
    ) -> Result<usize, LoadFault> {
        if depth > limits::NESTING {
            return Err(LoadFault::TooDeep);
        }
        nodes.iter().try_fold(0usize, |mut total, node| {
            for subgraph in node.subgraphs() {
                total = total.saturating_add(self.size(&subgraph.node, depth + 1, known)?);
            }
            let Some(function) = self.called_by(node) else { return Ok(total.saturating_add(1)) };
            let size = match known.get(&std::ptr::from_ref(function)) {
                Some(&size) => size,
                None => self.size(&function.node, depth + 1, known)?.max(1),
            };
            known.insert(function, size);
            Ok(total.saturating_add(size))
        })
    }

    /// Graphs that are passed as attributes escape [`size`](Self::size), so the limits hold here too.
    fn expand(
        &self,
        nodes: Vec<NodeProto>,
        depth: usize,
        allowance: &mut usize,
        fresh: Fresh,
    ) -> Result<Vec<NodeProto>, LoadFault> {
        if depth > limits::NESTING {
            return Err(LoadFault::TooDeep);
        }
        let mut expanded = Vec::new();
        for mut node in nodes {
            if let Some(function) = self.called_by(&node) {
                let body = Call::new(&node, function, fresh).body();
                expanded.extend(self.expand(body, depth + 1, allowance, fresh)?);
                continue;
            }
            *allowance = allowance.checked_sub(1).ok_or(GraphError::TooManyNodes)?;
            for graph in node.subgraphs_mut() {
                graph.node = self.expand(std::mem::take(&mut graph.node), depth + 1, allowance, fresh)?;
            }
            expanded.push(node);
        }
        Ok(expanded)
    }
}

/// Translates a function's body into the names and attributes of one call.
struct Call<'a> {
    node: &'a NodeProto,
    function: &'a FunctionProto,
    names: HashMap<String, String>,
    fresh: Fresh<'a>,
}

impl<'a> Call<'a> {
    fn new(node: &'a NodeProto, function: &'a FunctionProto, fresh: Fresh<'a>) -> Self {
        // An input that the call leaves out is left out wherever the body reads it.
        let given = node.input.iter().cloned().chain(std::iter::repeat(String::new()));
        let names = function.input.iter().cloned().zip(given).chain([Default::default()]).collect();
        Self { node, function, names, fresh }
    }

    fn body(mut self) -> Vec<NodeProto> {
        let mut copies = Vec::new();
        for (formal, actual) in
            self.function.output.iter().zip(&self.node.output).filter(|(_, name)| !name.is_empty())
        {
            let source = self.names.entry(formal.clone()).or_insert_with(|| actual.clone());
            if source != actual {
                let (input, output) = (vec![source.clone()], vec![actual.clone()]);
                copies.push(NodeProto {
                    op_type: Some("Identity".into()),
                    input,
                    output,
                    ..NodeProto::default()
                });
            }
        }
        let mut body = self.function.node.clone();
        for node in body.iter_mut() {
            self.translate(node);
        }
        body.extend(copies);
        body
    }

    fn translate(&mut self, node: &mut NodeProto) {
        for name in node.input.iter_mut().chain(&mut node.output) {
            self.rename(name);
        }
        node.name = node.name.take().filter(|name| !name.is_empty()).map(|name| self.own_name(&name));
        for graph in node.subgraphs_mut() {
            let infos = graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
            let sparse = graph.sparse_initializer.iter_mut().filter_map(|sparse| sparse.values.as_mut());
            let tensors = graph.initializer.iter_mut().chain(sparse).map(|tensor| &mut tensor.name);
            for name in infos.map(|info| &mut info.name).chain(tensors).flatten() {
                self.rename(name);
            }
            for node in &mut graph.node {
                self.translate(node);
            }
        }
        node.attribute =
            std::mem::take(&mut node.attribute).into_iter().filter_map(|it| self.resolve(it)).collect();
    }

    /// A reference takes the call's value, or else the function's default; with neither, it is left out.
    fn resolve(&self, attribute: AttributeProto) -> Option<AttributeProto> {
        let Some(name) = attribute.ref_attr_name.as_deref().filter(|name| !name.is_empty()) else {
            return Some(attribute);
        };
        let value =
            self.node.attribute.iter().chain(&self.function.attribute_proto).find(|it| it.name() == name)?;
        Some(AttributeProto { name: attribute.name, ..value.clone() })
    }

    fn rename(&mut self, name: &mut String) {
        let new = self.names.get(name).cloned().unwrap_or_else(|| self.own_name(name));
        let former = std::mem::replace(name, new.clone());
        self.names.insert(former, new);
    }

    /// A new name for something inside this call.
    fn own_name(&mut self, name: &str) -> String {
        let call = Some(self.node.name()).filter(|name| !name.is_empty()).unwrap_or(self.node.op_type());
        (self.fresh)(&format!("{call}/{name}"))
    }
}
