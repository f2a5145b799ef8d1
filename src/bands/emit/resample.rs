//! A band of a Resize.
//!
//! Resizing a band as if it were an image would move the sampling points. So along an axis that is cut, rows are
//! gathered and weighted as the original weighs them, and a Resize does only the other axes.

use std::ops::Range;

use super::{Band, BandWriter, Built};
use crate::bands::Access;
use crate::bands::access::Flow;
use crate::graph::{Build, ValueId};
use crate::ops::{AspectPolicy, Binary, Halt, Op, Reach, Resize, Tap};
use crate::tensor::Tensor;

/// A weighted sum holds the sum so far and the next term. The tensor before it may be alive too.
pub(super) const TERMS_AT_ONCE: usize = 2;

/// Whether the rows along this access are gathered and weighted, rather than resized.
pub(super) fn is_weighted(access: &Access) -> bool {
    matches!((&access.flow, access.first_reach()), (Flow::Direct, Some(Reach::Table(_))))
}

impl BandWriter<'_, '_> {
    pub(super) fn resampled(&mut self, op: &Resize, band: &Band) -> Built {
        let mut scales = band.resolved(op.scales(&band.original))?;
        let mut result = band.pieces[0];
        for span in band.spans.iter().filter(|span| is_weighted(span.access)) {
            let axis = span.access.axis;
            result = self.weighted(op, band, result, axis, span.rows.clone(), span.need().start)?;
            scales[axis] = 1.0;
        }
        let mut sizes: Vec<_> = self.result_shape(band)?.iter().map(|dim| dim.fixed()).collect();
        for span in band.spans {
            sizes[span.access.axis] = Some(span.computed().len());
        }
        let fact = self.patch.fact(result);
        if (0..sizes.len()).any(|axis| scales[axis] != 1.0 && sizes[axis] != fact.size(axis)) {
            return self.resize(op, band, result, scales, &sizes);
        }
        // onnxruntime copies where a Resize keeps the shape, even if a scale such as 1.05 moves the sampling points.
        for axis in (0..sizes.len()).filter(|&axis| scales[axis] != 1.0 && band.span_along(axis).is_none()) {
            result = self.weighted(op, band, result, axis, 0..sizes[axis].unwrap_or(0), 0)?;
        }
        Ok(result)
    }

    /// A Resize of `value` to `sizes`, stated as the original states it. Scales that were worked out from sizes could
    /// round down to other sizes, and sizes would give other scales.
    fn resize(
        &mut self,
        op: &Resize,
        band: &Band,
        value: ValueId,
        scales: Vec<f32>,
        sizes: &[Option<usize>],
    ) -> Built {
        let resize = Op::Resize(Resize { axes: Vec::new(), aspect: AspectPolicy::Stretch, ..op.clone() });
        // Opsets 11 and 12 want every input before the last, if only as an empty tensor.
        let wants_all_inputs = (11..13).contains(&self.graph.opset());
        let absent = wants_all_inputs.then(|| self.patch.constant(Tensor::vector([0f32; 0])));
        if Resize::is_scaled(&band.original) || scales.iter().all(|scale| scale.fract() == 0.0) {
            let scales = self.patch.constant(Tensor::vector(scales));
            return self.add(resize, &[Some(value), absent, Some(scales)]);
        }
        let sizes = self.sizes(value, sizes)?;
        self.add(resize, &[Some(value), absent, absent, Some(sizes)])
    }

    /// `sizes` as a tensor. An open size is that of `value`.
    fn sizes(&mut self, value: ValueId, sizes: &[Option<usize>]) -> Built {
        if let Some(fixed) = sizes.iter().map(|size| size.map(|size| size as i64)).collect::<Option<Vec<_>>>()
        {
            return Ok(self.patch.ints(&fixed));
        }
        let shape = self.patch.add(Op::Shape { start: 0, end: None }, &[value])?;
        let mut entries = Vec::new();
        for (axis, size) in sizes.iter().enumerate() {
            entries.push(match size {
                Some(size) => self.patch.ints(&[*size as i64]),
                None => self.patch.slice(shape, 0, axis..axis + 1)?,
            });
        }
        self.patch.concat(&entries, 0)
    }

    /// `rows` of the result along `axis`, from `value`, whose rows start at `first_row`. One Gather takes the first tap
    /// of each row, one the second, and so on.
    fn weighted(
        &mut self,
        op: &Resize,
        band: &Band,
        value: ValueId,
        axis: usize,
        rows: Range<usize>,
        first_row: usize,
    ) -> Built {
        let geometry = band.resolved(op.axis(&band.original, axis))?;
        let taps: Vec<_> = rows.map(|row| op.taps(&geometry, row)).collect();
        let mut shape = vec![1; self.result_shape(band)?.len() - axis];
        shape[0] = taps.len();
        let mut sum = None;
        for k in 0..taps.iter().map(Vec::len).max().unwrap_or(0) {
            // A row with fewer taps takes its first again, with no weight.
            let kth_of = |taps: &Vec<Tap>| taps.get(k).copied().unwrap_or(Tap { weight: 0.0, ..taps[0] });
            let kth: Vec<_> = taps.iter().map(kth_of).collect();
            let indices: Vec<_> = kth.iter().map(|tap| (tap.index - first_row) as i64).collect();
            let indices = self.patch.ints(&indices);
            let mut term = self.patch.add(Op::Gather { axis: axis as i64 }, &[value, indices])?;
            if kth.iter().any(|tap| tap.weight != 1.0) {
                let weights = kth.iter().map(|tap| tap.weight.into()).collect();
                let weights = Tensor::from_f64s(self.patch.fact(term).dtype(), shape.clone(), weights);
                let weights = band.resolved(weights.map_err(|why| Halt::Invalid(why.to_string())))?;
                let weights = self.patch.constant(weights);
                term = self.patch.add(Binary::Mul, &[term, weights])?;
            }
            sum = Some(match sum {
                Some(sum) => self.patch.add(Binary::Add, &[sum, term])?,
                None => term,
            });
        }
        Ok(sum.unwrap_or(value))
    }
}
