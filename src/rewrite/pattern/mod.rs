//! Patterns: expressions that describe a few connected nodes.

mod attributes;
mod literal;
mod matcher;
mod operator;
mod parse;
mod template;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Index;

pub use literal::Literal;
pub use parse::PatternError;
pub(super) use template::Template;

use crate::graph::{Graph, NodeId, ValueId};
use attributes::Condition;
use matcher::Matcher;
use operator::Operator;

/// Describes a tensor by the nodes that compute it. Parse it from text, or build it with the functions below.
///
/// | Text | Matches |
/// |---|---|
/// | `Relu(Conv)` | An operator; with any operands, if it has no brackets |
/// | `_` | Any tensor |
/// | `x`, `y:Conv` | Captures a tensor; a name that occurs twice is the same tensor |
/// | `const`, `0.5`, `[0, -1]` | Any constant, one that is all 0.5, one with these elements |
/// | `Relu \| Clip` | The first alternative that fits |
/// | `Relu?(Conv)` | The node, or else its first operand in its place |
/// | `Conv(x, w, b?)`, `Concat(x, ...)` | An operand that may be left out; any further operands |
/// | `Conv[group>1, strides=[2, 2]]` | Conditions on attributes, whose defaults count |
///
/// The two operands of Add, Mul and other commutative operators match in either order.
///
/// ```
/// use aidge_rs::{Model, rewrite::Pattern};
///
/// let model = Model::load("models/mobilenet.onnx")?;
/// let depthwise: Pattern = "Conv[group>1](x, w:const, b?)".parse()?;
/// let found = &depthwise.find_all(model.graph())[0];
/// assert_eq!(model.graph()[found["w"]].constant().unwrap().shape()[1..], [1, 3, 3]);
///
/// let built = Pattern::op("Relu", [Pattern::op("Add", [Pattern::capture("x"), Pattern::any()])]);
/// assert_eq!(built, "Relu(Add(x, _))".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern(Term);

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Any,
    /// A constant, with these elements if any are given.
    Constant(Option<Literal>),
    Named(String, Box<Term>),
    Choice(Vec<Term>),
    /// An operand that may be left out.
    Omittable(Box<Term>),
    Call(Box<Call>),
}

#[derive(Clone, Debug, PartialEq)]
struct Call {
    operator: Operator,
    conditions: Vec<Condition>,
    operands: Vec<Term>,
    /// Whether more operands may follow.
    is_open: bool,
    /// Whether its first operand may stand in its place.
    is_optional: bool,
}

/// One place where a [`Pattern`] fits. Index it with the name of a capture.
///
/// ```
/// # use aidge_rs::{Build, DType, Fact, Graph, ops::Unary, rewrite::Pattern};
/// # let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [4]))?;
/// let y = graph.add(Unary::Relu, &[x])?;
/// let found = "Relu(input)".parse::<Pattern>()?.match_at(&graph, graph[y].producer().unwrap()).unwrap();
/// assert_eq!((found["input"], found.result(), found.get("other")), (x, y, None));
/// assert_eq!(found.nodes(), [found.root()]);
/// assert!(found.captures().eq([("input", x)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    result: ValueId,
    nodes: Vec<NodeId>,
    captures: Vec<(String, ValueId)>,
}

impl Pattern {
    /// `_`
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Relu", [Pattern::any()]);
    /// assert_eq!(built, "Relu(_)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn any() -> Self {
        Self(Term::Any)
    }

    /// `name`
    pub fn capture(name: &str) -> Self {
        Self::any().named(name)
    }

    /// `const`
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Add", [Pattern::capture("x"), Pattern::constant()]);
    /// assert_eq!(built, "Add(x, const)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn constant() -> Self {
        Self(Term::Constant(None))
    }

    /// `0.5` or `[0, -1]`
    pub fn value(elements: impl Into<Literal>) -> Self {
        Self(Term::Constant(Some(elements.into())))
    }

    /// `Name(operands)`; the name of a custom operator starts with its domain and a dot.
    pub fn op(name: &str, operands: impl IntoIterator<Item = Self>) -> Self {
        let operator = Operator::new(name);
        let operands = operands.into_iter().map(|it| it.0).collect();
        Self(Term::Call(Box::new(Call {
            operator,
            conditions: Vec::new(),
            operands,
            is_open: false,
            is_optional: false,
        })))
    }

    /// `name:self`
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Relu", [Pattern::any()]).named("y");
    /// assert_eq!(built, "y:Relu(_)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self(Term::Named(name.into(), Box::new(self.0)))
    }

    /// `self | other`
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Sin", [Pattern::any()]).or(Pattern::op("Cos", [Pattern::any()]));
    /// assert_eq!(built, "Sin(_) | Cos(_)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        match self.0 {
            Term::Choice(terms) => Self(Term::Choice(terms.into_iter().chain([other.0]).collect())),
            term => Self(Term::Choice(vec![term, other.0])),
        }
    }

    /// `self?`: as an operand, it may be left out.
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Squeeze", [Pattern::any(), Pattern::capture("axes").or_omitted()]);
    /// assert_eq!(built, "Squeeze(_, axes?)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn or_omitted(self) -> Self {
        Self(Term::Omittable(Box::new(self.0)))
    }

    /// `Name?(operands)`. This and the methods below change the outermost operator, or that of each alternative.
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Relu", [Pattern::op("Abs", [Pattern::any()])]).optional();
    /// assert_eq!(built, "Relu?(Abs(_))".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn optional(self) -> Self {
        self.changed(&|call| call.is_optional = true)
    }

    /// `Name(operands, ...)`
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Concat", [Pattern::capture("first")]).and_more();
    /// assert_eq!(built, "Concat(first, ...)".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn and_more(self) -> Self {
        self.changed(&|call| call.is_open = true)
    }

    /// `Name[attribute=value]`
    #[must_use]
    pub fn with(self, attribute: &str, value: impl Into<Literal>) -> Self {
        self.comparing(attribute, &[Ordering::Equal], value)
    }

    /// `Name[attribute>value]` and its like: comparing the attribute with `value` gives one of `accepted`.
    ///
    /// ```
    /// # use aidge_rs::rewrite::Pattern;
    /// let built = Pattern::op("Conv", []).and_more().comparing("group", &[std::cmp::Ordering::Greater], 1);
    /// assert_eq!(built, "Conv[group>1]".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn comparing(self, attribute: &str, accepted: &[Ordering], value: impl Into<Literal>) -> Self {
        let condition =
            Condition { attribute: attribute.into(), accepted: accepted.into(), value: value.into() };
        self.changed(&|call| call.conditions.push(condition.clone()))
    }

    /// The match whose last node is `node`. An operator matches by its first result.
    pub fn match_at(&self, graph: &Graph, node: NodeId) -> Option<Match> {
        Matcher::new(&self.0, graph).match_at(node)
    }

    /// Every match, in running order. They may overlap, but none lies wholly within another.
    pub fn find_all(&self, graph: &Graph) -> Vec<Match> {
        let mut matcher = Matcher::new(&self.0, graph);
        let mut all = Vec::<Match>::new();
        // For each node, the index in `all` of the match that took it last.
        let mut covering = HashMap::<NodeId, usize>::new();
        // The search runs backwards, so that a match is found before any that lies within it.
        for found in graph.nodes().rev().filter_map(|node| matcher.match_at(node)) {
            let is_within = |&larger: &usize| found.nodes.iter().all(|node| all[larger].nodes.contains(node));
            if !covering.get(&found.root()).is_some_and(is_within) {
                covering.extend(found.nodes.iter().map(|&node| (node, all.len())));
                all.push(found);
            }
        }
        all.reverse();
        all
    }

    fn changed(mut self, change: &dyn Fn(&mut Call)) -> Self {
        self.0.change_outermost(change);
        self
    }
}

impl Term {
    fn change_outermost(&mut self, change: &dyn Fn(&mut Call)) {
        match self {
            Self::Call(call) => change(call),
            Self::Named(_, term) | Self::Omittable(term) => term.change_outermost(change),
            Self::Choice(terms) => {
                for term in terms {
                    term.change_outermost(change);
                }
            }
            Self::Any | Self::Constant(_) => {}
        }
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Call(call) => &call.operands,
            Self::Named(_, term) | Self::Omittable(term) => std::slice::from_ref(term),
            Self::Choice(terms) => terms,
            Self::Any | Self::Constant(_) => &[],
        }
    }

    /// Each capture's name, as often as it occurs.
    fn names(&self) -> Vec<&str> {
        let own = if let Self::Named(name, _) = self { Some(name.as_str()) } else { None };
        own.into_iter().chain(self.parts().iter().flat_map(Self::names)).collect()
    }

    /// The fewest operators that a match has.
    fn least_calls(&self) -> usize {
        let parts = self.parts().iter().map(Self::least_calls);
        match self {
            Self::Omittable(_) => 0,
            Self::Choice(_) => parts.min().unwrap_or(0),
            Self::Call(call) if call.is_optional => parts.take(1).sum(),
            Self::Call(_) => 1 + parts.sum::<usize>(),
            _ => parts.sum(),
        }
    }
}

impl Match {
    /// The tensor that the pattern describes.
    pub fn result(&self) -> ValueId {
        self.result
    }

    /// The last node, which computes the [`result`](Self::result).
    pub fn root(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }

    /// The nodes of the pattern's operators, in running order.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    /// The tensor that `name` captured, unless that part of the pattern was left out.
    pub fn get(&self, name: &str) -> Option<ValueId> {
        self.captures().find(|capture| capture.0 == name).map(|capture| capture.1)
    }

    /// Each name with its tensor, in the pattern's order.
    pub fn captures(&self) -> impl Iterator<Item = (&str, ValueId)> {
        self.captures.iter().map(|(name, value)| (name.as_str(), *value))
    }
}

impl Index<&str> for Match {
    type Output = ValueId;

    /// # Panics
    /// If nothing was captured under this name; [`get`](Self::get) suits a part that may be left out.
    fn index(&self, name: &str) -> &ValueId {
        let capture = self.captures.iter().find(|capture| capture.0 == name);
        capture.map_or_else(|| panic!("the match has no capture `{name}`"), |capture| &capture.1)
    }
}
