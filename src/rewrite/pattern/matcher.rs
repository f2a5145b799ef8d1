//! Finds a pattern's matches.
//!
//! Each term is solved once for each tensor, so alternatives and commutative operands never multiply the work.
//! Two solutions of a term differ, for the rest of the pattern, only in the names that occur twice.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Call, Match, Term, attributes};
use crate::graph::{Graph, NodeId, ValueId};

/// The most ways of binding repeated names that are kept for one term. Deciding all of them is NP-hard.
const MOST_SOLUTIONS: usize = 64;

pub(super) struct Matcher<'a> {
    root: &'a Term,
    graph: &'a Graph,
    /// The names that occur more than once in the pattern.
    repeated: Vec<&'a str>,
    /// The solutions found so far for each call of the pattern, known by its address, at each node.
    solved: HashMap<(*const Call, NodeId), Rc<[Solution<'a>]>>,
}

#[derive(Clone, Default)]
struct Solution<'a> {
    captures: Vec<(&'a str, ValueId)>,
    nodes: Vec<NodeId>,
}

impl<'a> Matcher<'a> {
    pub fn new(root: &'a Term, graph: &'a Graph) -> Self {
        let mut names = root.names();
        names.sort_unstable();
        let occurrences = names.chunk_by(|a, b| a == b);
        let repeated = occurrences.filter(|same| same.len() > 1).map(|same| same[0]).collect();
        Self { root, graph, repeated, solved: HashMap::new() }
    }

    pub fn match_at(&mut self, node: NodeId) -> Option<Match> {
        let result = self.graph[node].outputs().next()?;
        let solutions = self.solve(self.root, Some(result));
        self.solved.clear();
        let Solution { captures, mut nodes } = solutions.into_iter().find(|it| it.nodes.contains(&node))?;
        nodes.sort_by_key(|&node| self.graph.position(node));
        nodes.dedup();
        Some(Match {
            result,
            nodes,
            captures: captures.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        })
    }

    /// `value` is `None` for an operand that is left out.
    fn solve(&mut self, term: &'a Term, value: Option<ValueId>) -> Vec<Solution<'a>> {
        // A term without captures or nodes has one empty solution if it holds, and none otherwise.
        let when = |holds: bool| if holds { vec![Solution::default()] } else { Vec::new() };
        match (term, value) {
            (Term::Omittable(_), None) | (Term::Any, Some(_)) => when(true),
            (Term::Omittable(term), _) | (Term::Named(_, term), None) => self.solve(term, value),
            (Term::Choice(terms), _) => {
                let all: Vec<_> = terms.iter().flat_map(|term| self.solve(term, value)).collect();
                self.distinct(all)
            }
            (_, None) => Vec::new(),
            (Term::Constant(literal), Some(value)) => {
                let Some(tensor) = self.graph[value].constant() else { return Vec::new() };
                when(literal.as_ref().is_none_or(|literal| literal.is_all_of(tensor)))
            }
            (Term::Named(name, term), Some(value)) => {
                let own = Solution { captures: vec![(name, value)], nodes: Vec::new() };
                self.solve(term, Some(value)).iter().filter_map(|inner| own.joined(inner)).collect()
            }
            (Term::Call(call), Some(value)) => {
                let mut all = self.solve_call(call, value).to_vec();
                if call.is_optional
                    && let Some(first) = call.operands.first()
                {
                    all.extend(self.solve(first, Some(value)));
                }
                self.distinct(all)
            }
        }
    }

    fn solve_call(&mut self, call: &'a Call, value: ValueId) -> Rc<[Solution<'a>]> {
        let graph = self.graph;
        let Some(node) = graph[value].producer() else { return Rc::default() };
        let is_first_result = graph[node].outputs().next() == Some(value);
        if !is_first_result || !call.operator.is_that_of(&graph[node]) {
            return Rc::default();
        }
        if let Some(known) = self.solved.get(&(std::ptr::from_ref(call), node)) {
            return known.clone();
        }
        let mut all = Vec::new();
        if attributes::hold(&call.conditions, graph, node) {
            all = self.solve_operands(call, node, &graph[node].inputs);
            if call.operator.is_commutative()
                && let [a, b] = graph[node].inputs[..]
            {
                all.extend(self.solve_operands(call, node, &[b, a]));
            }
        }
        let all: Rc<[_]> = self.distinct(all).into();
        self.solved.insert((call, node), all.clone());
        all
    }

    fn solve_operands(
        &mut self,
        call: &'a Call,
        node: NodeId,
        inputs: &[Option<ValueId>],
    ) -> Vec<Solution<'a>> {
        let has_too_many = !call.is_open && inputs.iter().skip(call.operands.len()).any(Option::is_some);
        if has_too_many {
            return Vec::new();
        }
        // The solutions of the operands so far. Each is extended by every solution of the next that agrees.
        let mut partial = vec![Solution { captures: Vec::new(), nodes: vec![node] }];
        for (port, term) in call.operands.iter().enumerate() {
            if partial.is_empty() {
                break;
            }
            let input = inputs.get(port).copied().flatten();
            let own = self.solve(term, input);
            let extended =
                partial.iter().flat_map(|before| own.iter().filter_map(|next| before.joined(next)));
            partial = self.distinct(extended);
        }
        partial
    }

    /// The first solution for each way of binding the repeated names.
    fn distinct(&self, all: impl IntoIterator<Item = Solution<'a>>) -> Vec<Solution<'a>> {
        let mut kept = Vec::<Solution>::new();
        for solution in all {
            let binds_alike =
                |other: &Solution| self.repeated.iter().all(|name| other.get(name) == solution.get(name));
            if !kept.iter().any(binds_alike) {
                kept.push(solution);
            }
            if kept.len() == MOST_SOLUTIONS {
                break;
            }
        }
        kept
    }
}

impl Solution<'_> {
    fn get(&self, name: &str) -> Option<ValueId> {
        self.captures.iter().find(|capture| capture.0 == name).map(|capture| capture.1)
    }

    /// Both together, unless they bind a name differently.
    fn joined(&self, other: &Self) -> Option<Self> {
        if other.captures.iter().any(|&(name, value)| self.get(name).is_some_and(|own| own != value)) {
            return None;
        }
        let new = other.captures.iter().filter(|capture| self.get(capture.0).is_none());
        Some(Self {
            captures: self.captures.iter().chain(new).copied().collect(),
            nodes: [&self.nodes[..], &other.nodes].concat(),
        })
    }
}
