//! Pad, as a copy for the inside and one for each piece of the border.

use super::call::Call;
use super::lowering::Lowering;
use super::view::View;
use crate::graph::ValueId;
use crate::ops::{Op, PadMode, Span, pad_amounts};
use crate::tensor::Tensor;

/// A border that takes more copies than this, such as one far wider than the image, is left to the reference.
const MOST_PIECES: usize = 256;

/// Positions along one axis of the result, and those of the input that they read; `None` for the constant.
#[derive(Clone, Copy)]
struct Run {
    count: usize,
    source: Option<Span>,
}

impl Lowering<'_> {
    pub fn pad(&mut self, call: &Call, mode: PadMode) -> Option<()> {
        if self.fused_pad(call.result).is_some() {
            return Some(());
        }
        let (mut source, mut runs) = (self.input(call, 0)?, Vec::new());
        for (axis, (before, after)) in pad_amounts(&call.operands).ok()?.into_iter().enumerate() {
            let [cut_before, cut_after] = [before, after].map(|amount| amount.min(0).unsigned_abs() as usize);
            let kept = source.shape[axis].checked_sub(cut_before + cut_after).filter(|&kept| kept > 0)?;
            source = source.narrowed(axis, cut_before..cut_before + kept);
            runs.push(axis_runs(mode, before.max(0) as usize, kept, after.max(0) as usize)?);
        }
        let pieces =
            runs.iter().try_fold(1, |all, runs| Some(all * runs.len()).filter(|&n| n <= MOST_PIECES))?;
        let (dtype, order) = (self.graph[call.result].fact().dtype, self.wanted_order(call.result, &source));
        let fill = match call.value(2).and_then(|fill| self.view(fill)).filter(|fill| fill.count() == 1) {
            Some(fill) => fill.reshaped(&[])?,
            None => self
                .emitter
                .constant(&Tensor::from_bytes(dtype, Vec::new(), vec![0; dtype.bytes_for(1)].into()).ok()?),
        };
        // Zero is the one float that every quantisation holds exactly.
        let result = match mode != PadMode::Constant || self.fills_with_zero(call.value(2)) {
            true => self.emitter.allocate_like(&source, &call.shape, &order),
            false => self.emitter.allocate(dtype, &call.shape, &order),
        };
        (0..pieces).for_each(|piece| self.copy_piece(piece, &runs, (&source, &fill), &result));
        self.finish(call, result)
    }

    /// Copies one combination of a run along each axis.
    fn copy_piece(
        &mut self,
        mut piece: usize,
        runs: &[Vec<Run>],
        (source, fill): (&View, &View),
        result: &View,
    ) {
        let (mut from, mut to) = (Some(source.clone()), result.clone());
        for (axis, runs) in runs.iter().enumerate() {
            let (earlier, run) = (&runs[..piece % runs.len()], runs[piece % runs.len()]);
            let start: usize = earlier.iter().map(|run| run.count).sum();
            from = from.zip(run.source).map(|(view, span)| view.spanned(axis, span));
            to = to.narrowed(axis, start..start + run.count);
            piece /= runs.len();
        }
        self.emitter.transfer(&from.unwrap_or_else(|| fill.clone().broadcast(&to.shape)), &to);
    }

    fn fills_with_zero(&mut self, fill: Option<ValueId>) -> bool {
        fill.is_none_or(|fill| self.scalar(fill) == Some(0.0))
    }

    /// If `padded` only adds zeros around the image of a convolution: the image, and the amounts along each
    /// spatial axis. The convolution then pads in its place.
    pub fn fused_pad(&mut self, padded: ValueId) -> Option<(ValueId, Vec<(usize, usize)>)> {
        let (pad, Op::Pad { mode: PadMode::Constant }) = self.graph.producer(padded)? else { return None };
        let (pad, conv) = (self.call(pad)?, self.call(self.sole_reader(padded)?)?);
        let amounts = pad_amounts(&pad.operands).ok()?;
        let is_fused = matches!(conv.node.op, Op::Conv(_))
            && conv.value(0) == Some(padded)
            && self.has_window_kernel(&conv)
            && !self.is_constant(padded)
            && amounts[..2] == [(0, 0); 2]
            && self.fills_with_zero(pad.value(2));
        let widths = |&(before, after): &(i64, i64)| before.try_into().ok().zip(after.try_into().ok());
        pad.value(0).filter(|_| is_fused).zip(amounts.iter().skip(2).map(widths).collect())
    }
}

fn axis_runs(mode: PadMode, before: usize, size: usize, after: usize) -> Option<Vec<Run>> {
    let inside = Run { count: size, source: Some(Span { start: 0, step: 1, count: size }) };
    let (mut runs, trailing) = (border_runs(mode, -(before as i64), before, size)?, size as i64);
    runs.push(inside);
    runs.extend(border_runs(mode, trailing, after, size)?);
    Some(runs)
}

/// The runs for `count` positions from `first` on, outside an axis of `size`.
fn border_runs(mode: PadMode, first: i64, count: usize, size: usize) -> Option<Vec<Run>> {
    let (mut runs, mut done) = (Vec::new(), 0);
    while done < count {
        let position = first + done as i64;
        let source = mode.source(position, size).zip(mode.source(position + 1, size));
        let run = match (mode, source) {
            (PadMode::Constant, _) | (_, None) => Run { count, source: None },
            (_, Some((start, next))) => {
                let step = if mode == PadMode::Wrap { 1 } else { next as i64 - start as i64 };
                let count = (count - done).min(match step {
                    0 => count,
                    1 => size - start,
                    _ => start + 1,
                });
                Run { count, source: Some(Span { start, step, count }) }
            }
        };
        done += run.count;
        runs.push(run);
        if runs.len() > MOST_PIECES {
            return None;
        }
    }
    Some(runs)
}
