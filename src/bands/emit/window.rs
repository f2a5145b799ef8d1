//! A band of a convolution or pooling.

use crate::bands::Span;
use crate::ops::{Halt, Inferred, Op, Operands, QuantizedPorts, Reach, Sweep};

/// `op` with explicit padding, of which the band keeps what lies under its own windows, and with the groups that its
/// filters are in.
pub(super) fn narrowed(op: &Op, original: &Operands, spans: &[Span]) -> Inferred<Op> {
    let mut op = op.clone();
    let sliding: Vec<_> =
        spans.iter().filter(|span| matches!(span.access.first_reach(), Some(Reach::Window { .. }))).collect();
    let (mut sweeps, window) = match &mut op {
        Op::Quantized(inner) => {
            let operands = QuantizedPorts::of(inner, original.count()).inner_operands(original);
            return Ok(Op::Quantized(Box::new(narrowed(inner, &operands, spans)?)));
        }
        _ if sliding.is_empty() => return Ok(regrouped(op, spans)),
        Op::Conv(conv) | Op::ConvInteger(conv) => (conv.sweeps(original)?, &mut conv.window),
        Op::MaxPool(pool) | Op::AveragePool(pool) => {
            // `auto_pad` decides the size by itself. With explicit padding, rounding up could add a row.
            pool.ceil_mode &= !pool.window.is_same();
            (pool.sweeps(original)?, &mut pool.window)
        }
        _ => return Err(Halt::Undetermined),
    };
    for span in sliding {
        keep_own_padding(&mut sweeps[span.access.axis - 2], span);
    }
    *window = window.padded_as(&sweeps);
    Ok(regrouped(op, spans))
}

/// A convolution that computes only some of its filters has only the groups that those are in.
fn regrouped(mut op: Op, spans: &[Span]) -> Op {
    if let Op::Conv(conv) | Op::ConvInteger(conv) = &mut op
        && let Some(filters) = spans.iter().find(|span| span.access.axis == 1)
    {
        let per_group = filters.access.cuts.size / conv.groups;
        conv.groups = filters.rows.end.div_ceil(per_group) - filters.rows.start / per_group;
    }
    op
}

/// Leaves `sweep` the padding that lies under the windows of `span`.
fn keep_own_padding(sweep: &mut Sweep, span: &Span) {
    let footprint = sweep.footprint(span.rows.clone());
    let need = span.need();
    sweep.before = (need.start as i64 - footprint.start) as usize;
    // What a last window under `ceil_mode` has beyond the padding is no padding: an average does not count it.
    sweep.after = sweep.after.min((footprint.end - need.end as i64) as usize);
}
