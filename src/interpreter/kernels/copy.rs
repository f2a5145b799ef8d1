//! Strided copies, of elements of any type.

use bytemuck::Pod;

use super::transpose::transpose;
use crate::lower::walk::{Walk, WalkAxis};

/// The elements of a strided line that are moved together: few enough for their cache lines to stay at hand.
pub(super) const BLOCK: usize = 256;
/// A loop this short costs more to start than to run.
const SHORT: usize = 8;

pub(crate) fn copy<T: Pod>(walk: &Walk, source: &[T], target: &mut [T]) {
    match walk.axes[..] {
        [line] if line.is_contiguous() => target.copy_from_slice(source),
        [
            ..,
            WalkAxis { len: columns, from: 1, to: pitch },
            WalkAxis { len: rows, from: apart @ 2.., to: 1 },
        ] if columns >= SHORT || rows >= SHORT => {
            walk.for_each(2, &mut |(from, to)| {
                transpose([rows, columns], (&source[from..], apart as usize), (&mut target[to..], pitch));
            });
        }
        _ => for_each_line(walk, |start, line| copy_line(start, line, source, target)),
    }
}

/// Calls `visit` with the start of each line of `walk`. A line that is not contiguous is one block at most.
pub(super) fn for_each_line(walk: &Walk, mut visit: impl FnMut((usize, usize), WalkAxis)) {
    let mut axes = walk.axes.iter().rev().copied();
    let [inner, outer] = [(); 2].map(|()| axes.next().unwrap_or(WalkAxis::SINGLE));
    let (along, across) =
        if inner.len < SHORT && outer.len > inner.len { (outer, inner) } else { (inner, outer) };
    let block = if along.is_contiguous() { along.len } else { BLOCK };
    walk.for_each(2, &mut |start| {
        for first in (0..along.len).step_by(block) {
            let (start, line) =
                (along.advance(start, first), WalkAxis { len: block.min(along.len - first), ..along });
            (0..across.len).for_each(|k| visit(across.advance(start, k), line));
        }
    });
}

#[inline]
pub(super) fn copy_line<T: Pod>((from, to): (usize, usize), line: WalkAxis, source: &[T], target: &mut [T]) {
    match (line.from, line.to) {
        (1, 1) => target[to..][..line.len].copy_from_slice(&source[from..][..line.len]),
        (0, 1) => target[to..][..line.len].fill(source[from]),
        _ => (0..line.len)
            .map(|k| line.advance((from, to), k))
            .for_each(|(from, to)| target[to] = source[from]),
    }
}
