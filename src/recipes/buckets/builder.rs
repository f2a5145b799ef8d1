//! Adds nodes to a patch while keeping the file small: each layer of a network reads the same lists of edges.

use std::collections::HashMap;

use crate::graph::{Build, PatchBuilder, ValueId};
use crate::ops::Op;
use crate::rewrite::Skip;
use crate::tensor::Tensor;

/// The constants of one run of the recipe.
pub(super) type Shared = HashMap<Tensor, ValueId>;

pub(super) struct Builder<'a, 'g> {
    pub patch: PatchBuilder<'g>,
    /// The constants that earlier patches added.
    pub earlier: &'a Shared,
    /// The constants that this patch adds.
    pub added: Shared,
}

impl Builder<'_, '_> {
    /// A constant that holds `tensor`. It is added only if the recipe has not added an equal one.
    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        // A constant of an earlier patch may have been removed since.
        if let Some(&value) = self.earlier.get(&tensor)
            && self.patch.graph()[value].constant().is_some()
        {
            return value;
        }
        *self.added.entry(tensor.clone()).or_insert_with(|| self.patch.constant(tensor))
    }

    /// `tensor`, expanded if it is smaller than `shape`.
    pub fn broadcast(&mut self, tensor: Tensor, shape: &[usize]) -> Result<ValueId, Skip> {
        let is_whole = tensor.shape() == shape;
        let value = self.constant(tensor);
        if is_whole { Ok(value) } else { self.repeat(&Op::Expand, vec![Some(value)], shape) }
    }

    /// The slices of `value` at `positions`, laid out as `layout`.
    pub fn gather(
        &mut self,
        value: ValueId,
        axis: usize,
        layout: &[usize],
        positions: &[i64],
    ) -> Result<ValueId, Skip> {
        // Indices of 32 bits take half the room in the file.
        let narrow: Result<Vec<_>, _> = positions.iter().map(|&position| i32::try_from(position)).collect();
        let positions = match narrow {
            Ok(narrow) => Tensor::new(layout, narrow)?,
            Err(_) => Tensor::new(layout, positions.to_vec())?,
        };
        let positions = self.constant(positions);
        Ok(self.patch.add(Op::Gather { axis: axis as i64 }, &[value, positions])?)
    }

    pub fn reshape(&mut self, value: ValueId, shape: &[usize]) -> Result<ValueId, Skip> {
        self.repeat(&Op::Identity, vec![Some(value)], shape)
    }

    /// Adds `op` with a result of `shape`. An Expand or any kind of reshaping gets `shape` as its new target.
    pub fn repeat(
        &mut self,
        op: &Op,
        mut inputs: Vec<Option<ValueId>>,
        shape: &[usize],
    ) -> Result<ValueId, Skip> {
        if op.is_reshape() || *op == Op::Expand {
            let sizes: Vec<_> = shape.iter().map(|&size| size as i64).collect();
            inputs = vec![inputs[0], Some(self.patch.ints(&sizes))];
        }
        let op = if op.is_reshape() { Op::Reshape { allow_zero: false } } else { op.clone() };
        Ok(self.patch.add_node(op, &inputs, 1)?[0])
    }
}
