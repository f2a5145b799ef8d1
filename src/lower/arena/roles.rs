//! Tells which blocks are bands of the same tensor, from how they are computed.
//!
//! Names play no part, so any graph that repeats a computation gains. A wrong guess only costs memory or table space.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use crate::lower::program::{Place, Step};
use crate::lower::step::Kind;
use crate::tensor::DType;

/// Blocks have the same role if the same kind of step computes them from the same weights, or else from
/// operands of the same roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Role(usize);

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Block(Role),
    Other(Place),
}

#[derive(PartialEq, Eq, Hash)]
struct Derivation {
    kind: Discriminant<Kind>,
    sources: Vec<Source>,
    port: usize,
    dtype: DType,
}

/// The role of each of so many `blocks`, by the first step that writes it.
pub(super) fn roles(steps: &[Step], blocks: usize) -> Vec<Role> {
    let mut roles: Vec<Option<Role>> = vec![None; blocks];
    let mut known = HashMap::new();
    for step in steps {
        for (port, output) in step.outputs.iter().enumerate() {
            let Some(block) = output.block().filter(|&block| roles[block].is_none()) else { continue };
            if let Kind::Carry(_) = step.kind {
                // Rows keep their role wherever they go.
                roles[block] = step.inputs[0].block().and_then(|source| roles[source]);
                continue;
            }
            let inputs = match step.kind {
                // Its weights alone tell a convolution, wherever the rows that it reads lie.
                Kind::Conv(_) | Kind::QuantizedConv(..) => &step.inputs[1..3],
                _ => &step.inputs[..],
            };
            let sources = inputs.iter().map(|input| match input.block() {
                Some(block) => Source::Block(roles[block].unwrap_or_default()),
                None => Source::Other(input.place),
            });
            let derivation = Derivation {
                kind: discriminant(&step.kind),
                sources: sources.collect(),
                port,
                dtype: output.dtype,
            };
            // Zero is the role of a block that nothing has written.
            let new = Role(known.len() + 1);
            roles[block] = Some(*known.entry(derivation).or_insert(new));
        }
    }
    roles.into_iter().map(Option::unwrap_or_default).collect()
}
