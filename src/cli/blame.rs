//! Finds the change that made a rewrite wrong.

use crate::onnx::Model;
use crate::rewrite::{Change, Pipeline};
use crate::verify::{VerifyOptions, verify};

/// The first of `changes` after which the model differs from `original`, given that it does after all.
pub(super) fn first_wrong<'a>(
    changes: &'a [Change],
    pipeline: &Pipeline,
    original: &Model,
    options: &VerifyOptions,
) -> Option<&'a Change> {
    let is_right_after = |&count: &usize| {
        let mut model = original.clone();
        pipeline.apply_first(count, &mut model).is_ok()
            && verify(original, &model, options).is_ok_and(|verification| verification.difference.is_none())
    };
    let counts: Vec<_> = (1..changes.len()).collect();
    changes.get(counts.partition_point(is_right_after))
}
