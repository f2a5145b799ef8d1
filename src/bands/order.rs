//! Chooses the order of branches that keeps the least alive.
//!
//! The best order is NP-hard to find. Two heuristics each propose one, and the graph takes the better of them
//! and its own order, wherever they differ.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Groups, Plan};
use crate::graph::{Graph, NodeId, ValueId, storage};
use crate::memory::{Io, Ledger, Reuse};

/// How many of the groups that are ready to run a greedy step chooses among.
const MOST_CHOICES: usize = 32;

/// Reorders `graph` so that its peak is no higher, and each group's nodes are together.
pub(crate) fn reorder(graph: &mut Graph, io: Io) {
    let groups = Groups::of(graph, io);
    let links = Links::of(&groups);
    let mut best: Vec<_> = (0..groups.list.len()).collect();
    for proposal in [greedy(&groups, &links), depth_first(&groups, &links)] {
        take_where_better(&groups, &mut best, &proposal);
    }
    let order = node_order(&groups, &best);
    if !graph.nodes().eq(order.iter().copied()) {
        graph.reorder(&order);
    }
}

/// Reorders `graph` so that the layers of each region of `plan` come together, after all that they read.
pub(crate) fn reorder_for(graph: &mut Graph, plan: &Plan) {
    let groups = Groups::of(graph, Io::Counted);
    let links = Links::of(&groups);
    let mut group_of = HashMap::new();
    for (index, group) in groups.list.iter().enumerate() {
        group_of.extend(group.outputs.iter().map(|output| (graph[output].name(), index)));
    }
    let mut roots = Vec::new();
    for region in &plan.regions {
        let own: Vec<_> =
            region.layers.iter().filter_map(|tensor| group_of.get(tensor.as_str()).copied()).collect();
        let sources = own.iter().flat_map(|&index| &links.sources[index]);
        roots.extend(sources.filter(|source| !own.contains(source)));
        roots.extend(own);
    }
    let count = groups.list.len();
    let order = post_order(
        roots.into_iter().chain(0..count),
        count,
        |index| index,
        |index| links.sources[index].clone(),
    );
    let order = node_order(&groups, &order);
    graph.reorder(&order);
}

/// For each group, those that it reads from and those that read from it.
struct Links {
    sources: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
}

impl Links {
    fn of(groups: &Groups) -> Self {
        let mut producer: Vec<Option<usize>> = vec![None; groups.graph.value_bound()];
        let mut links = Self { sources: Vec::new(), readers: vec![Vec::new(); groups.list.len()] };
        for (index, group) in groups.list.iter().enumerate() {
            let sources: Vec<_> = group.reads.iter().filter_map(|value| producer[value.index()]).collect();
            for &source in &sources {
                links.readers[source].push(index);
            }
            links.sources.push(sources);
            for value in &group.outputs {
                producer[value.index()] = Some(index);
            }
        }
        links
    }
}

fn total_bytes<'a>(groups: &Groups, values: impl IntoIterator<Item = &'a ValueId>) -> usize {
    values.into_iter().map(|&value| groups.counted_bytes(value)).sum()
}

/// Always runs the group that adds the least to what is live.
fn greedy(groups: &Groups, links: &Links) -> Vec<usize> {
    let mut reads_left = vec![0usize; groups.graph.value_bound()];
    for value in groups.list.iter().flat_map(|group| &group.reads).chain(groups.graph.outputs()) {
        reads_left[value.index()] += 1;
    }
    let mut sources_left: Vec<_> = links.sources.iter().map(Vec::len).collect();
    // A stack, so that among equals the group that became ready last goes first.
    let mut ready: Vec<_> = (0..sources_left.len()).rev().filter(|&index| sources_left[index] == 0).collect();
    let mut order = Vec::new();
    loop {
        let growth = |&choice: &usize| {
            let group = &groups.list[ready[choice]];
            let freed = group.reads.iter().filter(|value| reads_left[value.index()] == 1);
            total_bytes(groups, &group.outputs) as isize - total_bytes(groups, freed) as isize
        };
        let Some(choice) = (0..ready.len()).rev().take(MOST_CHOICES).min_by_key(growth) else { return order };
        let next = ready.remove(choice);
        for value in &groups.list[next].reads {
            reads_left[value.index()] -= 1;
        }
        for &reader in links.readers[next].iter().rev() {
            sources_left[reader] -= 1;
            if sources_left[reader] == 0 {
                ready.push(reader);
            }
        }
        order.push(next);
    }
}

/// Sethi and Ullman's order: of a group's operands, first the one that needs most beyond its own result.
fn depth_first(groups: &Groups, links: &Links) -> Vec<usize> {
    let results: Vec<_> = groups.list.iter().map(|group| total_bytes(groups, &group.outputs)).collect();
    // For each group, the peak of computing it from nothing, as if the graph were a tree.
    let mut needs: Vec<usize> = Vec::new();
    let mut operands = links.sources.clone();
    for (index, operands) in operands.iter_mut().enumerate() {
        operands.sort_by_key(|&source| Reverse(needs[source] - results[source]));
        let mut need = 0;
        let mut held = 0;
        for &source in operands.iter() {
            need = need.max(needs[source].saturating_add(held));
            held += results[source];
        }
        needs.push(need.max(held + results[index]));
    }
    let sinks = (0..needs.len()).filter(|&index| links.readers[index].is_empty());
    post_order(sinks, needs.len(), |index| index, |index| operands[index].clone())
}

/// Each of `roots` after all that it depends on. `index` numbers the items below `bound`.
fn post_order<T: Copy>(
    roots: impl Iterator<Item = T>,
    bound: usize,
    index: impl Fn(T) -> usize,
    sources: impl Fn(T) -> Vec<T>,
) -> Vec<T> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; bound];
    for root in roots {
        let mut stack = vec![(root, false)];
        while let Some((item, has_its_sources)) = stack.pop() {
            if has_its_sources {
                order.push(item);
            } else if !is_seen[index(item)] {
                is_seen[index(item)] = true;
                stack.push((item, true));
                stack.extend(sources(item).into_iter().rev().map(|source| (source, false)));
            }
        }
    }
    order
}

/// Wherever both orders have run the same groups, either may go on. Between two such steps, it
/// takes the order with the lower peak.
fn take_where_better(groups: &Groups, best: &mut [usize], other: &[usize]) {
    let best_usage = usage(groups, best);
    let other_usage = usage(groups, other);
    let mut step_in_best = vec![0; best.len()];
    for (step, &index) in best.iter().enumerate() {
        step_in_best[index] = step;
    }
    let mut start = 0;
    let mut furthest = 0;
    for (step, &index) in other.iter().enumerate() {
        furthest = furthest.max(step_in_best[index]);
        // All that `other` has run so far, `best` has run by this step too.
        if furthest == step {
            if other_usage[start..=step].iter().max() < best_usage[start..=step].iter().max() {
                best[start..=step].copy_from_slice(&other[start..=step]);
            }
            start = step + 1;
        }
    }
}

/// The bytes in use while each group runs.
fn usage(groups: &Groups, order: &[usize]) -> Vec<usize> {
    let graph = groups.graph;
    let mut ledger = Ledger::default();
    let mut item_of = vec![None; graph.value_bound()];
    for &input in graph.inputs() {
        item_of[input.index()] = Some(ledger.hold(groups.counted_bytes(input)));
    }
    for group in order.iter().map(|&index| &groups.list[index]) {
        let reads: Vec<_> = group.reads.iter().filter_map(|value| item_of[value.index()]).collect();
        let writes: Vec<_> = group.outputs.iter().map(|&value| groups.counted_bytes(value)).collect();
        let reuse = if groups.is_in_place(group) { Reuse::InPlace } else { Reuse::None };
        let first = ledger.record(&reads, &writes, reuse, 0);
        for (item, value) in (first..).zip(&group.outputs) {
            item_of[value.index()] = Some(item);
        }
    }
    for item in graph.outputs().iter().filter_map(|output| item_of[output.index()]) {
        ledger.keep(item);
    }
    ledger.usage()
}

/// The groups' nodes, each constant or view just before its first reader.
fn node_order(groups: &Groups, order: &[usize]) -> Vec<NodeId> {
    let graph = groups.graph;
    let mut roots = Vec::new();
    for group in order.iter().map(|&index| &groups.list[index]) {
        // Tiling may put a view right behind its tensor, so the view's scale must be there by then.
        for &value in &group.outputs {
            let is_view = |&node: &NodeId| graph[node].outputs().any(|view| storage(graph, view) == value);
            let operands = graph[value].readers().filter(is_view).flat_map(|view| graph[view].reads());
            let scales = operands.filter(|&read| !groups.is_dynamic(read));
            roots.extend(scales.filter_map(|scale| graph[scale].producer()));
        }
        roots.push(group.last);
    }
    let sources = |node| {
        let mut sources: Vec<_> = graph.predecessors(node).collect();
        sources.sort_by_key(|&source| graph.position(source));
        sources
    };
    post_order(roots.into_iter().chain(graph.nodes()), graph.node_bound(), NodeId::index, sources)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Build;
    use crate::memory::Cost;
    use crate::ops::Op;
    use crate::tensor::{DType, Fact};

    #[test]
    fn branches_that_swell_and_shrink_run_one_after_the_other() {
        let mut graph = Graph::new(17);
        let x = graph.add_input("x", Fact::new(DType::F32, [1, 25])).unwrap();
        let mut product = |x, depth, width| {
            let weights = graph.constant(ndarray::Array2::<f32>::ones((depth, width)));
            graph.add(Op::MatMul, &[x, weights]).unwrap()
        };
        let wide = [x; 3].map(|x| product(x, 25, 250));
        let narrow = wide.map(|wide| product(wide, 250, 1));
        let y = graph.concat(&narrow, 1).unwrap();
        graph.add_output("y", y).unwrap();

        assert_eq!(Cost::of(&graph, Io::Counted).peak_bytes, 100 + 3 * 1000);
        reorder(&mut graph, Io::Counted);
        assert_eq!(Cost::of(&graph, Io::Counted).peak_bytes, 100 + 1000 + 2 * 4);
    }
}
