//! Broadcasting: the shape of the result, and a plan for walking the operands.

use super::Dim;

/// The shape that NumPy's rules give for `a` with `b`, or `None` if they do not fit together.
pub(crate) fn broadcast_shapes(a: &[Dim], b: &[Dim]) -> Option<Vec<Dim>> {
    let rank = a.len().max(b.len());
    let at = |shape: &[Dim], axis: usize| match (axis + shape.len()).checked_sub(rank) {
        Some(own) => shape[own].clone(),
        None => Dim::Fixed(1),
    };
    let merged = |axis| match (at(a, axis), at(b, axis)) {
        (Dim::Fixed(1), dim) | (dim, Dim::Fixed(1)) => Some(dim),
        (a @ Dim::Fixed(_), b) | (b, a @ Dim::Fixed(_)) => a.unify(&b),
        // Either open size may turn out to be 1.
        (a, b) => Some(if a == b { a } else { Dim::Unknown }),
    };
    (0..rank).map(merged).collect()
}

/// Row-major strides, in elements.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

/// How to walk `N` row-major operands in step with their broadcast result.
///
/// Axes of size one are dropped, and neighbours along which all operands advance alike are merged.
/// So when nothing broadcasts the plan is one run, and there is always at least one axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Broadcast<const N: usize = 2> {
    pub lengths: Vec<usize>,
    /// For each axis, how far each operand advances per step: zero where it repeats.
    pub strides: Vec<[usize; N]>,
}

impl<const N: usize> Broadcast<N> {
    /// The plan for `operands` that broadcast to `result`.
    pub fn new(result: &[usize], operands: [&[usize]; N]) -> Self {
        let dense = operands.map(strides);
        let mut plan = Self { lengths: Vec::new(), strides: Vec::new() };
        for (axis, &length) in result.iter().enumerate().filter(|&(_, &length)| length != 1) {
            let steps = std::array::from_fn(|k| match (axis + operands[k].len()).checked_sub(result.len()) {
                Some(own) if operands[k][own] != 1 => dense[k][own],
                _ => 0,
            });
            let merges = plan.strides.last() == Some(&steps.map(|step| step * length));
            let outer = if merges { plan.strides.pop().and(plan.lengths.pop()) } else { None };
            plan.lengths.push(outer.unwrap_or(1) * length);
            plan.strides.push(steps);
        }
        if plan.lengths.is_empty() { Self { lengths: vec![1], strides: vec![[1; N]] } } else { plan }
    }

    /// The length of the innermost axis, and each operand's stride along it: one or zero.
    pub fn run(&self) -> (usize, [usize; N]) {
        let last = self.lengths.len() - 1;
        (self.lengths[last], self.strides[last])
    }

    /// Where each operand starts, for each run of the result in turn.
    pub fn run_starts(&self) -> impl Iterator<Item = [usize; N]> + '_ {
        let runs = self.lengths[..self.lengths.len() - 1].iter().product();
        (0..runs).map(|index| self.start_of(1, index))
    }

    /// Where each operand starts for block `index` of the result, a block being the `inner` last axes.
    pub fn start_of(&self, inner: usize, mut index: usize) -> [usize; N] {
        let mut start = [0; N];
        for (&length, steps) in self.lengths.iter().zip(&self.strides).rev().skip(inner) {
            start = std::array::from_fn(|k| start[k] + index % length * steps[k]);
            index /= length;
        }
        start
    }

    /// The offset into each operand, for each element of the result in turn.
    pub fn offsets(&self) -> impl Iterator<Item = [usize; N]> + '_ {
        let (length, steps) = self.run();
        self.run_starts()
            .flat_map(move |start| (0..length).map(move |i| std::array::from_fn(|k| start[k] + i * steps[k])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_shapes_are_one_run() {
        let plan = Broadcast::new(&[2, 1, 3, 4], [&[2, 1, 3, 4], &[2, 1, 3, 4]]);
        assert_eq!((plan.lengths, plan.strides), (vec![24], vec![[1, 1]]));
    }

    #[test]
    fn operands_repeat_along_their_short_axes() {
        let offsets: Vec<_> = Broadcast::new(&[2, 3], [&[2, 1], &[3]]).offsets().collect();
        assert_eq!(offsets, [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]);
    }

    #[test]
    fn open_sizes_broadcast_only_where_certain() {
        let (n, m) = (Dim::named("n"), Dim::named("m"));
        let shape = broadcast_shapes(&[n.clone(), n.clone(), n.clone()], &[m, 4.into()]);
        assert_eq!(shape, Some(vec![n, Dim::Unknown, 4.into()]));
        assert_eq!(broadcast_shapes(&[2.into()], &[3.into()]), None);
    }
}
