//! Connected nodes that compute from constants alone = their last results
//!
//! `fold-constants` leaves a node whose result is larger than the node. Many such nodes may build one table, such
//! as an attention mask. They are folded together if:
//!
//! - the table fits into their room and what the model has shrunk by since it was read;
//! - none is a DequantizeLinear, or a random or unknown operator;
//! - computing them neither fails nor takes long.
//!
//! A table that does not fit is folded up to the nodes that blow it up.

use std::collections::{HashMap, HashSet};

use super::fold_constants::{MOST_MULTIPLY_ADDS, gives_constant_output, portable_results};
use super::growth::{TOO_LARGE, room, stored_bytes};
use super::query::constant;
use crate::graph::{Build, Graph, NodeId, Origin, PatchBuilder, ValueId};
use crate::ops::Op;
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};
use crate::tensor::Tensor;

/// The most that all results on the way to one table may take.
const MOST_BYTES: usize = 1 << 28;

/// Small results are folded first, since they save the most nodes for their room.
const RESULT_BYTES: [usize; 4] = [1 << 12, 1 << 15, 1 << 18, usize::MAX];

pub(super) struct FoldTables;

impl Recipe for FoldTables {
    fn name(&self) -> &str {
        "fold-tables"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let mut spare = None;
        for most in RESULT_BYTES {
            for group in groups(rewriter.graph()) {
                let nodes = up_to_large_results(rewriter.graph(), &group, most);
                let Some(&last) = nodes.last() else { continue };
                let spare = spare.get_or_insert_with(|| rewriter.model().bytes_saved());
                // `fold-constants` has explained a single node, and a later pass explains the rest.
                let is_explained = most < usize::MAX || nodes.len() == 1;
                rewriter.attempt(self.name(), last, |patch| {
                    fold(patch, &nodes, spare).map_err(|skip| if is_explained { Skip::NoMatch } else { skip })
                });
            }
        }
        Ok(())
    }

    fn repeats(&self) -> bool {
        false
    }
}

/// The groups of connected nodes that compute from constants, each in running order.
fn groups(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut left = HashSet::new();
    for node in graph.nodes() {
        let is_fixed = |value: ValueId| match graph[value].origin {
            Origin::Node(producer, _) => left.contains(&producer),
            ref origin => *origin == Origin::Constant,
        };
        if !matches!(
            graph[node].op,
            Op::Opaque(_) | Op::If | Op::Loop | Op::Scan(_) | Op::DequantizeLinear(_)
        ) && !gives_constant_output(graph, node)
            && graph[node].inputs().all(is_fixed)
        {
            left.insert(node);
        }
    }
    let group_of = |first: NodeId| {
        let mut group = Vec::new();
        let mut pending = vec![first];
        while let Some(node) = pending.pop() {
            if left.remove(&node) {
                group.push(node);
                pending.extend(graph.predecessors(node).chain(graph.successors(node)));
            }
        }
        group.sort_by_key(|&node| graph.position(node));
        group
    };
    graph.nodes().map(group_of).filter(|group| !group.is_empty()).collect()
}

/// The nodes of `group` but for those that give a table of more than `most` bytes, and all that follow them.
fn up_to_large_results(graph: &Graph, group: &[NodeId], most: usize) -> Vec<NodeId> {
    let mut folded: HashSet<_> = group.iter().copied().collect();
    for &node in group.iter().rev() {
        if graph[node].outputs().any(|value| bytes(graph, value) > most && is_table(graph, value, &folded)) {
            folded.remove(&node);
        }
    }
    for &node in group {
        if graph.predecessors(node).any(|other| !folded.contains(&other)) {
            folded.remove(&node);
        }
    }
    group.iter().copied().filter(|node| folded.contains(node)).collect()
}

/// Whether `value` is still read once the nodes `folded` are gone.
fn is_table(graph: &Graph, value: ValueId, folded: &HashSet<NodeId>) -> bool {
    graph[value].is_output() || graph[value].readers().any(|reader| !folded.contains(&reader))
}

fn bytes(graph: &Graph, value: ValueId) -> usize {
    graph[value].fact().bytes().unwrap_or(usize::MAX)
}

/// Replaces `nodes`, and takes from `spare` what their results need beyond their room.
fn fold(patch: &mut PatchBuilder, nodes: &[NodeId], spare: &mut usize) -> Result<(), Skip> {
    let graph = patch.graph();
    let members = nodes.iter().copied().collect::<HashSet<_>>();
    let results = || nodes.iter().flat_map(|&node| graph[node].outputs());
    let tables: Vec<_> = results().filter(|&value| is_table(graph, value, &members)).collect();

    let bytes = |value| bytes(graph, value);
    let work = nodes.iter().map(|&node| graph.multiply_adds(node)).fold(0, u64::saturating_add);
    let is_quick =
        results().map(bytes).fold(0, usize::saturating_add) <= MOST_BYTES && work <= MOST_MULTIPLY_ADDS;
    Skip::unless(is_quick, "computing it may take too long")?;
    // The first check spares the work; the second sees the sizes of strings.
    let room = room(graph, nodes, &[]);
    Skip::unless(tables.iter().copied().map(bytes).sum::<usize>() <= room + *spare, TOO_LARGE)?;
    let computed = evaluate(graph, nodes)?;
    let excess =
        tables.iter().map(|table| stored_bytes(&computed[table])).sum::<usize>().saturating_sub(room);
    *spare = spare.checked_sub(excess).ok_or_else(|| Skip::declined(TOO_LARGE))?;

    for table in tables {
        let new = patch.constant(computed[&table].clone());
        patch.replace(table, new)?;
    }
    for &node in nodes {
        patch.consume(node);
    }
    Ok(())
}

fn evaluate(graph: &Graph, nodes: &[NodeId]) -> Result<HashMap<ValueId, Tensor>, Skip> {
    let mut computed = HashMap::new();
    for node in nodes.iter().map(|&node| &graph[node]) {
        let operand = |value| computed.get(&value).map_or_else(|| constant(graph, value), Ok);
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| input.map(operand).transpose()).collect::<Result<_, _>>()?;
        let results = portable_results(node, &inputs)?;
        computed
            .extend(node.outputs.iter().zip(results).filter_map(|(value, result)| Some(((*value)?, result))));
    }
    Ok(computed)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fold-tables";

    /// `x` times the root of a table of `rows` by 500, or times its sum; and a dead node with a weight.
    fn scaled(rows: i64, is_summed: bool, dead: usize) -> Model {
        let mut net = Net::with_input(17, &[1]);
        let seed = net.positive_weights(&[]);
        let unread = net.positive_weights(&[dead]);
        net.add(Binary::Add, &[net.x(), unread]);
        let table = net.add_with(Op::Expand, seed, &[&[rows, 500]]);
        let roots = net.add(Unary::Sqrt, &[table]);
        let factor = if is_summed { net.add(Reduce::new(Reduction::Sum), &[roots]) } else { roots };
        let y = net.add(Binary::Mul, &[net.x(), factor]);
        net.giving(&[y])
    }

    #[test]
    fn folds_through_large_results_to_a_small_one() {
        rewrites(NAME, &scaled(4, true, 1), "Add Mul");
        declines(NAME, &scaled(1 << 20, true, 1), "too long");
        ignores(NAME, &overridable(&scaled(4, true, 1)));
    }

    #[test]
    fn a_table_too_large_is_folded_up_to_its_broadcast() {
        let mut net = Net::with_input(17, &[1]);
        let seed = net.positive_weights(&[]);
        let unread = net.positive_weights(&[500]);
        net.add(Binary::Add, &[net.x(), unread]);
        let row = net.add_with(Op::Expand, seed, &[&[100]]);
        let roots = net.add(Unary::Sqrt, &[row]);
        let column = net.view(row, &[-1, 1]);
        let square = net.add(Binary::Sub, &[column, roots]);
        let mask = net.add(Unary::Exp, &[square]);
        let y = net.add(Binary::Mul, &[net.x(), mask]);
        assert_eq!(operators(&verified(&crate::recipes::simplify(), &net.giving(&[y])).0), "Sub Exp Mul");
    }

    #[test]
    fn a_table_must_fit_into_what_was_saved() {
        declines(NAME, &scaled(4, false, 3000), "file larger");
        for (dead, expected) in [(1000, "Expand Sqrt Mul"), (3000, "Mul")] {
            let model = scaled(4, false, dead);
            let (result, _) = verified(&crate::recipes::simplify(), &model);
            assert_eq!(operators(&result), expected);
            assert!(result.to_bytes().len() < model.to_bytes().len());
        }
    }
}
