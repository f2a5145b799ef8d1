//! `Where(Not(c), a, b) = Where(c, b, a)`
//!
//! This always holds. The Not stays for any other reader.

use super::query::{input, output, previous};
use crate::graph::{NodeId, PatchBuilder};
use crate::ops::{Op, Unary};
use crate::rewrite::{Recipe, Skip};

pub(super) struct RemoveNegations;

impl Recipe for RemoveNegations {
    fn name(&self) -> &str {
        "remove-negations"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let (Op::Where, (not, Op::Unary(Unary::Not))) = (&graph[node].op, previous(graph, node)?) else {
            return Err(Skip::NoMatch);
        };
        let inputs = vec![Some(input(graph, not, 0)?), graph[node].input(2), graph[node].input(1)];
        let swapped = patch.add_in_place_of(node, Op::Where, inputs)?;
        Ok(patch.replace(output(graph, node)?, swapped)?)
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    #[test]
    fn swaps_the_choices() {
        let mut net = Net::with_input(17, &[N, 8]);
        let small = net.with_number(Binary::Less, net.x(), 0.1);
        let fill = net.filled(&[], 7.0);
        let large = net.add(Unary::Not, &[small]);
        let y = net.add(Op::Where, &[large, fill, net.x()]);
        rewrites("remove-negations", &net.giving(&[y]), "Less Where");
    }
}
