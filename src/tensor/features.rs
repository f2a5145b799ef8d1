//! Broadcasting between the features of nodes and edges.

use super::{Broadcast, broadcast_shapes, element_count, fixed_dims, show_shape, to_dims};

/// Offset tables with which two operands of a message broadcast against each other.
///
/// An operand's first axis counts nodes or edges and is left out; the other axes are aligned on the right.
/// Feature `k` of a message is `lhs[lhs_offsets[k]] op rhs[rhs_offsets[k]]`. For a dot product, offsets count
/// vectors of `dot_len` elements.
///
/// ```
/// use aidge_rs::FeatureBroadcast;
/// // Two heads of three features for each of 100 nodes, and a weight per head for each of 500 edges.
/// let plan = FeatureBroadcast::new(&[100, 2, 3], &[500, 2, 1])?;
/// assert_eq!((plan.lhs_len, plan.rhs_len, plan.len()), (6, 2, 6));
/// assert_eq!(plan.rhs_offsets, [0, 0, 0, 1, 1, 1]);
///
/// let plan = FeatureBroadcast::dot(&[100, 2, 3], &[500, 3])?;
/// assert_eq!((plan.lhs_offsets, plan.rhs_offsets, plan.dot_len), (vec![0, 1], vec![0, 0], 3));
/// # Ok::<(), aidge_rs::FeatureMismatch>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeatureBroadcast {
    /// For each feature of the result, the offset into the left operand.
    pub lhs_offsets: Vec<usize>,
    /// For each feature of the result, the offset into the right operand.
    pub rhs_offsets: Vec<usize>,
    /// The elements that the left operand has for one node or edge.
    pub lhs_len: usize,
    /// The elements that the right operand has for one node or edge.
    pub rhs_len: usize,
    /// The length of the dot product; one if there is none.
    pub dot_len: usize,
    /// The tables consist of runs of this length, in which each offset grows by its step: one or zero.
    pub(crate) run: (usize, [usize; 2]),
}

/// The features of two operands do not fit together, or are too many.
///
/// ```
/// let error = aidge_rs::FeatureBroadcast::new(&[9, 2], &[9, 3]).unwrap_err();
/// assert_eq!(error.to_string(), "the features of shapes 9x2 and 9x3 do not broadcast");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the features of shapes {} and {} do not broadcast", show_shape(.0), show_shape(.1))]
pub struct FeatureMismatch(Vec<usize>, Vec<usize>);

impl FeatureBroadcast {
    /// The plan for an operation on single elements of operands with these shapes.
    ///
    /// # Errors
    /// If an operand has no axis, or their features do not broadcast.
    pub fn new(lhs: &[usize], rhs: &[usize]) -> Result<Self, FeatureMismatch> {
        let plan = || Self::between([lhs.get(1..)?, rhs.get(1..)?], 1);
        plan().ok_or_else(|| FeatureMismatch(lhs.into(), rhs.into()))
    }

    /// The plan for a dot product over the last axis.
    ///
    /// # Errors
    /// If an operand has no feature axis, their last axes differ, or the others do not broadcast.
    pub fn dot(lhs: &[usize], rhs: &[usize]) -> Result<Self, FeatureMismatch> {
        let plan = match (lhs, rhs) {
            ([_, a @ .., own], [_, b @ .., other]) if own == other => Self::between([a, b], *own),
            _ => None,
        };
        plan.ok_or_else(|| FeatureMismatch(lhs.into(), rhs.into()))
    }

    /// The number of features in the result.
    pub fn len(&self) -> usize {
        self.lhs_offsets.len()
    }

    /// Whether the result has no features.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn between(features: [&[usize]; 2], dot_len: usize) -> Option<Self> {
        let result = fixed_dims(&broadcast_shapes(&to_dims(features[0]), &to_dims(features[1]))?)?;
        element_count(&[&result[..], &[dot_len]].concat())
            .filter(|&count| count <= crate::limits::FEATURES)?;
        let plan = Broadcast::new(&result, features);
        let (lhs_offsets, rhs_offsets) = plan.offsets().map(<(_, _)>::from).unzip();
        let [lhs_len, rhs_len] = features.map(|sizes| sizes.iter().product::<usize>() * dot_len);
        Some(Self { lhs_offsets, rhs_offsets, lhs_len, rhs_len, dot_len, run: plan.run() })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayD;

    use super::*;

    #[test]
    fn the_tables_are_what_broadcasting_the_offsets_gives() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let result: Vec<_> = (0..random.usize(..4)).map(|_| random.usize(1..4)).collect();
            let whole = random.usize(..2);
            let part = result[random.usize(..=result.len())..].iter();
            let mut features =
                [(); 2].map(|()| Vec::from_iter(part.clone().map(|&n| if random.bool() { n } else { 1 })));
            features[whole] = result.clone();
            let [lhs, rhs] = features.each_ref().map(|own| {
                let offsets =
                    ArrayD::from_shape_vec(own.clone(), (0..own.iter().product()).collect()).unwrap();
                (
                    offsets.broadcast(result.clone()).unwrap().iter().copied().collect::<Vec<usize>>(),
                    offsets.len(),
                )
            });
            let shapes =
                |last: &[usize]| [0, 1].map(|side| [&[5 + side], &features[side][..], last].concat());
            let [a, b] = shapes(&[]);
            let [c, d] = shapes(&[7]);
            for (plan, dot_len) in [(FeatureBroadcast::new(&a, &b), 1), (FeatureBroadcast::dot(&c, &d), 7)] {
                let plan = plan.unwrap();
                assert_eq!((&plan.lhs_offsets, &plan.rhs_offsets), (&lhs.0, &rhs.0));
                assert_eq!(
                    [plan.lhs_len, plan.rhs_len, plan.dot_len],
                    [lhs.1, rhs.1, 1].map(|n| n * dot_len)
                );
            }
        }
    }

    #[test]
    fn operands_without_rows_or_with_unequal_vectors_are_refused() {
        assert!(FeatureBroadcast::new(&[], &[2]).is_err());
        assert!(FeatureBroadcast::dot(&[4], &[4]).is_err());
        assert!(FeatureBroadcast::dot(&[4, 3], &[4, 1]).is_err());
    }
}
