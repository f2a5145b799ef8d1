//! Cuts and joins the operands of bands.

use super::{Band, BandWriter, Built};
use crate::bands::access::{Crop, Flow, needed};
use crate::graph::{Build, ValueId, storage};
use crate::ops::Op;
use crate::tensor::Dim;

impl BandWriter<'_, '_> {
    /// Gives `band` what it needs of each input of its node.
    pub(super) fn cut_operands(&mut self, band: &mut Band, supplied: &[(usize, ValueId)]) -> Built<()> {
        let (along, across) = (&band.spans[0], &band.spans[1..]);
        let wants_integers =
            matches!(&along.access.flow, Flow::Reduced(reduction) if reduction.is_in_integers());
        for port in 0..band.inputs.len() {
            let Some(mut value) = band.node.input(port) else { continue };
            if wants_integers {
                value = storage(self.graph, value);
            }
            let Some(crop) = needed(across, port) else { continue };
            // An operand that every band needs whole may still be cut for the strip or part.
            if along.access.reads_of(port).next().is_none() {
                band.inputs[port] = Some(self.box_of(value, &crop, None)?);
            }
            let mut given = supplied.iter().filter(|(own, _)| *own == port).map(|&(_, piece)| piece);
            for read in along.access.reads_of(port) {
                let rows = read.reach.need(along.rows.clone());
                if !rows.is_empty() {
                    let crop = [vec![(read.axis, rows)], crop.clone()].concat();
                    let piece = self.box_of(value, &crop, given.next())?;
                    band.inputs[port] = Some(piece);
                    band.pieces.push(piece);
                }
            }
        }
        Ok(())
    }

    /// The box `crop` of `value`, from `stored` if that holds it already. Slicing happens before dequantising.
    pub(super) fn box_of(&mut self, value: ValueId, crop: &Crop, stored: Option<ValueId>) -> Built {
        let graph = self.graph;
        let source = storage(graph, value);
        // Nothing is cut, and the patch has not replaced it.
        if stored.is_none() && crop.is_empty() && self.whole(source) == source {
            return Ok(value);
        }
        let is_constant = stored.is_none() && graph[source].fact().constant().is_some();
        if is_constant && let Some(&known) = self.constant_crops.get(&(value, crop.clone())) {
            return Ok(known);
        }
        let stored = match stored {
            Some(stored) => stored,
            None => self.crop(self.whole(source), crop)?,
        };
        let result = if source == value { stored } else { self.dequantized(value, stored, crop)? };
        if is_constant {
            self.constant_crops.insert((value, crop.clone()), result);
        }
        Ok(result)
    }

    /// The DequantizeLinear that gives `view`, on `stored`, which is the box `crop` of its 8-bit tensor.
    fn dequantized(&mut self, view: ValueId, stored: ValueId, crop: &Crop) -> Built {
        let graph = self.graph;
        let Some((node, op @ Op::DequantizeLinear(quantization))) = graph.producer(view) else {
            return Ok(stored);
        };
        let mut inputs = self.inputs_of(node);
        inputs[0] = Some(stored);
        // Scales by blocks have the tensor's axes, and scales along one axis are a vector.
        let scales = match quantization.varying_axis(&graph.operands(node)) {
            Ok(Some(_)) if quantization.block_size > 0 => crop.clone(),
            Ok(Some(scaled)) => {
                let along_scales = crop.iter().filter(|(axis, _)| *axis == scaled);
                along_scales.map(|(_, rows)| (0, rows.clone())).collect()
            }
            _ => Crop::new(),
        };
        for parameter in inputs[1..].iter_mut().flatten() {
            *parameter = self.crop(*parameter, &scales)?;
        }
        self.add(op.clone(), &inputs)
    }

    /// One Slice for the box `crop`, unless that is everything.
    pub fn crop(&mut self, value: ValueId, crop: &Crop) -> Built {
        let Some(shape) = self.patch.fact(value).shape() else { return Ok(value) };
        let cuts: Vec<_> = crop.iter().filter(|(axis, rows)| *rows != (0..shape[*axis].rows())).collect();
        if cuts.is_empty() {
            return Ok(value);
        }
        // An axis that has an open batch folded into it.
        if let [(axis, rows)] = cuts[..]
            && shape[*axis].fixed().is_none()
        {
            let unfolded = self.unfold(value, *axis)?;
            let slice = self.patch.slice(unfolded, axis + 1, rows.clone())?;
            return self.fold(slice, *axis);
        }
        let starts: Vec<_> = cuts.iter().map(|(_, rows)| rows.start as i64).collect();
        let ends: Vec<_> = cuts.iter().map(|(_, rows)| rows.end as i64).collect();
        let axes: Vec<_> = cuts.iter().map(|(axis, _)| *axis as i64).collect();
        let [starts, ends, axes] = [starts, ends, axes].map(|list| self.patch.ints(&list));
        self.patch.add(Op::Slice, &[value, starts, ends, axes])
    }

    /// Joins bands along `axis`.
    pub fn concat(&mut self, pieces: &[ValueId], axis: usize) -> Built {
        if self.patch.fact(pieces[0]).size(axis).is_some() {
            return self.patch.concat(pieces, axis);
        }
        let unfolded: Vec<_> = pieces.iter().map(|&piece| self.unfold(piece, axis)).collect::<Built<_>>()?;
        let joined = self.patch.concat(&unfolded, axis + 1)?;
        self.fold(joined, axis)
    }

    /// Makes two axes of one whose size is an open batch times its rows. A band has the same rows of each sample.
    fn unfold(&mut self, value: ValueId, axis: usize) -> Built {
        let mut shape = self.rows_of_each_axis(value);
        shape.insert(axis, -1);
        self.patch.reshape(value, &shape)
    }

    /// Undoes [`Self::unfold`].
    fn fold(&mut self, value: ValueId, axis: usize) -> Built {
        let mut shape = self.rows_of_each_axis(value);
        shape.splice(axis..axis + 2, [-1]);
        self.patch.reshape(value, &shape)
    }

    fn rows_of_each_axis(&self, value: ValueId) -> Vec<i64> {
        let shape = self.patch.fact(value).shape().unwrap_or_default();
        shape.iter().map(|dim| Dim::rows(dim) as i64).collect()
    }
}
