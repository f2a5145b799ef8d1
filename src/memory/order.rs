//! Chooses the order of branches that keeps the least alive.

use std::cmp::Reverse;

use super::{Groups, Measure, storage};
use crate::graph::{Graph, NodeId, ValueId};

/// How many of the groups that are ready to run a greedy step chooses among.
const MOST_CHOICES: usize = 32;

/// Reorders `graph` so that its peak is no higher, and each group's nodes are together.
pub(crate) fn reorder(graph: &mut Graph, measure: impl Into<Measure>) {
    let groups = Groups::of(graph, measure);
    let links = Links::of(&groups);
    let given: Vec<_> = (0..groups.list.len()).collect();
    let best = [greedy(&groups, &links), depth_first(&groups, &links)]
        .iter()
        .fold(given, |best, other| better_by_block(&groups, best, other));
    let order = node_order(&groups, &best);
    if !graph.nodes().eq(order.iter().copied()) {
        graph.reorder(&order);
    }
}

/// For each group, those that it reads from and those that read from it.
struct Links {
    sources: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
}

impl Links {
    fn of(groups: &Groups) -> Self {
        let mut producer = vec![None; groups.graph.value_bound()];
        let mut links = Self { sources: Vec::new(), readers: vec![Vec::new(); groups.list.len()] };
        for (index, group) in groups.list.iter().enumerate() {
            links.sources.push(group.reads.iter().filter_map(|value| producer[value.index()]).collect());
            links.sources[index].iter().for_each(|&source: &usize| links.readers[source].push(index));
            group.outputs.iter().for_each(|value| producer[value.index()] = Some(index));
        }
        links
    }
}

fn total_bytes<'a>(groups: &Groups, values: impl IntoIterator<Item = &'a ValueId>) -> usize {
    values.into_iter().map(|&value| groups.bytes(value)).sum()
}

/// Always runs the group that adds the least to what is live.
fn greedy(groups: &Groups, links: &Links) -> Vec<usize> {
    let mut unread = vec![0usize; groups.graph.value_bound()];
    let uses = groups.list.iter().flat_map(|group| &group.reads).chain(groups.graph.outputs());
    uses.for_each(|value| unread[value.index()] += 1);
    let mut waiting: Vec<_> = links.sources.iter().map(Vec::len).collect();
    let mut ready: Vec<_> = (0..waiting.len()).rev().filter(|&index| waiting[index] == 0).collect();
    let mut order = Vec::new();
    loop {
        let growth = |&slot: &usize| {
            let group = &groups.list[ready[slot]];
            let freed = total_bytes(groups, group.reads.iter().filter(|value| unread[value.index()] == 1));
            total_bytes(groups, &group.outputs) as isize - freed as isize
        };
        let Some(slot) = (0..ready.len()).rev().take(MOST_CHOICES).min_by_key(growth) else { return order };
        let next = ready.remove(slot);
        groups.list[next].reads.iter().for_each(|value| unread[value.index()] -= 1);
        for &reader in links.readers[next].iter().rev() {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(reader));
        }
        order.push(next);
    }
}

/// Sethi and Ullman's order: of a group's operands, first the one that needs most beyond its own result.
fn depth_first(groups: &Groups, links: &Links) -> Vec<usize> {
    let results: Vec<_> = groups.list.iter().map(|group| total_bytes(groups, &group.outputs)).collect();
    let (mut needs, mut operands) = (Vec::<usize>::new(), links.sources.clone());
    for (index, operands) in operands.iter_mut().enumerate() {
        operands.sort_by_key(|&source| Reverse(needs[source] - results[source]));
        let (need, held) = operands.iter().fold((0, 0), |(need, held): (usize, usize), &source| {
            (need.max(needs[source].saturating_add(held)), held + results[source])
        });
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
    let (mut order, mut seen) = (Vec::new(), vec![false; bound]);
    for root in roots {
        let mut stack = vec![(root, false)];
        while let Some((item, is_expanded)) = stack.pop() {
            if is_expanded {
                order.push(item);
            } else if !std::mem::replace(&mut seen[index(item)], true) {
                stack.push((item, true));
                stack.extend(sources(item).into_iter().rev().map(|source| (source, false)));
            }
        }
    }
    order
}

/// Wherever both orders have run the same groups, either may go on. Takes each such block from the better.
fn better_by_block(groups: &Groups, mut best: Vec<usize>, other: &[usize]) -> Vec<usize> {
    let (usage, other_usage) = (usage(groups, &best), usage(groups, other));
    let mut step_of = vec![0; best.len()];
    best.iter().enumerate().for_each(|(step, &index)| step_of[index] = step);
    let (mut start, mut furthest) = (0, 0);
    for (step, &index) in other.iter().enumerate() {
        furthest = furthest.max(step_of[index]);
        if furthest == step {
            if other_usage[start..=step].iter().max() < usage[start..=step].iter().max() {
                best[start..=step].copy_from_slice(&other[start..=step]);
            }
            start = step + 1;
        }
    }
    best
}

/// The bytes in use while each group runs.
fn usage(groups: &Groups, order: &[usize]) -> Vec<usize> {
    let lifetimes = groups.lifetimes(order);
    let crossing = groups.crossing(&lifetimes);
    let at = |(step, &index): (usize, &usize)| {
        let group = &groups.list[index];
        let needed = total_bytes(groups, &group.outputs);
        let makes_room =
            |&value: &ValueId| lifetimes[value.index()].end == step + 1 && groups.bytes(value) == needed;
        crossing[step]
            + if groups.is_in_place(group) && group.reads.iter().any(makes_room) { 0 } else { needed }
    };
    order.iter().enumerate().map(at).collect()
}

/// The groups' nodes, each constant or view just before its first reader.
fn node_order(groups: &Groups, order: &[usize]) -> Vec<NodeId> {
    let graph = groups.graph;
    // Tiling may put a view right behind its tensor, so the view's scale must be there by then.
    let scales_of_views = |value: ValueId| {
        let views = graph[value]
            .readers()
            .filter(move |&node| graph[node].outputs().any(|view| storage(graph, view) == value));
        let scales = views.flat_map(|view| graph[view].reads()).filter(|&read| !groups.is_dynamic(read));
        scales.filter_map(|scale| graph[scale].producer())
    };
    let roots = order.iter().map(|&index| &groups.list[index]).flat_map(|group| {
        group.outputs.iter().flat_map(|&value| scales_of_views(value)).chain([group.last()])
    });
    let sources = |node| {
        let mut sources: Vec<_> = graph.predecessors(node).collect();
        sources.sort_by_key(|&source| graph.position(source));
        sources
    };
    post_order(roots.chain(graph.nodes()), graph.node_bound(), NodeId::index, sources)
}
