//! The layers of one region and the tensors between them, while their bands are being scheduled.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::layer::Flow;
use super::schedule::{Action, Band, Holding, Piece};
use super::{Banding, Halo, Layer, Schedule};
use crate::graph::ValueId;
use crate::ops::Reach;

pub(super) struct Region<'s, 'l> {
    schedule: &'s mut Schedule<'l>,
    pub banding: Banding,
    /// In running order. The track of a member's output has the member's own index.
    pub members: Vec<Member<'l>>,
    pub tracks: Vec<Track>,
}

pub(super) struct Member<'l> {
    pub layer: &'l Layer,
    /// Its banded operands: a track, and the rows that are needed of it.
    pub operands: Vec<(usize, &'l Reach)>,
    wholes: Vec<Piece>,
    /// What one band hands to the next.
    state: Option<Piece>,
    is_in_place: bool,
}

/// A tensor along one axis, and the bands of it that exist.
pub(super) struct Track {
    tensor: ValueId,
    axis: usize,
    row_bytes: usize,
    pub bands: VecDeque<Band>,
    /// The rows so far; for a reduction, those of its input.
    pub done: usize,
    /// Members, and which of their operands this is.
    pub readers: Vec<(usize, usize)>,
    /// The bands to hand to later stages, if any needs the tensor.
    pub exported: Option<Vec<Band>>,
}

impl<'s, 'l> Region<'s, 'l> {
    pub fn new(schedule: &'s mut Schedule<'l>, banding: Banding) -> Self {
        let (layers, groups) = (schedule.layers, schedule.stage.groups.clone());
        let track = |tensor, axis| Track {
            tensor,
            axis,
            row_bytes: layers.row_bytes(tensor, axis),
            bands: VecDeque::new(),
            done: 0,
            readers: Vec::new(),
            exported: None,
        };
        let own = |layer: &Layer| Track {
            exported: (layer.gives_bands() && schedule.outlives(layer.output)).then(Vec::new),
            ..track(layer.output, layer.axis)
        };
        let mut tracks: Vec<_> = layers.within(groups.clone()).map(own).collect();
        let mut index_of: HashMap<_, _> =
            tracks.iter().map(|track| (track.tensor, track.axis)).zip(0..).collect();
        let mut members = Vec::new();
        for (group, layer) in
            groups.flat_map(|group| layers.of(group).iter().map(move |layer| (group, layer)))
        {
            let mut operands = Vec::new();
            for (value, read) in layers.scheduled_reads(layer) {
                let index = *index_of.entry((value, read.axis)).or_insert_with(|| {
                    let done = layers.graph()[value].fact().size(read.axis).unwrap_or(0);
                    let bands = match &schedule.tensors[&value] {
                        Holding::Whole(piece) => [(0..done, *piece)].into(),
                        Holding::Bands { bands, .. } => bands.clone().into(),
                    };
                    tracks.push(Track { bands, done, ..track(value, read.axis) });
                    tracks.len() - 1
                });
                tracks[index].readers.push((members.len(), operands.len()));
                operands.push((index, &read.reach));
            }
            let wholes =
                layers.whole_reads[group].iter().filter_map(|&value| schedule.whole(value)).collect();
            let is_in_place = layers.groups.is_in_place(&layers.groups.list[group]);
            members.push(Member { layer, operands, wholes, state: None, is_in_place });
        }
        Self { schedule, banding, members, tracks }
    }

    pub fn run(mut self) {
        match self.schedule.layers.halo {
            Halo::Carry => self.carry(),
            Halo::Recompute => self.recompute(),
        }
        for Track { tensor, axis, exported, .. } in self.tracks {
            self.schedule.tensors.extend(exported.map(|bands| (tensor, Holding::Bands { axis, bands })));
        }
    }

    /// Whether no member reads the result of this one.
    pub fn is_sink(&self, member: usize) -> bool {
        self.tracks[member].readers.is_empty()
    }

    /// Each band on its own: its share of every result, and all the rows that those need.
    fn recompute(&mut self) {
        for band in 0..self.banding.bands {
            let shares: Vec<_> = self
                .members
                .iter()
                .map(|member| member.layer.cuts().band(band, self.banding.bands))
                .collect();
            let mut wanted = vec![0..0; self.tracks.len()];
            for (index, member) in self.members.iter().enumerate().rev() {
                if self.is_sink(index) || self.tracks[index].exported.is_some() {
                    wanted[index] = hull(&wanted[index], shares[index].clone());
                }
                if !wanted[index].is_empty() {
                    let cuts = member.layer.cuts();
                    wanted[index] = cuts.down(wanted[index].start)..cuts.up(wanted[index].end);
                    for &(track, reach) in &member.operands {
                        wanted[track] = hull(&wanted[track], reach.need(wanted[index].clone()));
                    }
                }
            }
            for (index, (rows, share)) in
                wanted.into_iter().zip(shares).enumerate().filter(|(_, (rows, _))| !rows.is_empty())
            {
                self.tracks[index].bands.clear();
                let operands = self.operands(index, rows.clone());
                self.compute(index, rows, operands);
                self.export(index, share);
            }
        }
    }

    /// Hands `rows` of a member's result to later stages, if they need it.
    pub fn export(&mut self, member: usize, rows: Range<usize>) {
        if self.tracks[member].exported.is_some() && !rows.is_empty() {
            let piece = self.gather(member, rows.clone());
            self.tracks[member].exported.get_or_insert_default().push((rows, piece));
        }
    }

    /// What a member reads to compute `rows`, each as one piece.
    pub fn operands(&mut self, member: usize, rows: Range<usize>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for operand in 0..self.members[member].operands.len() {
            let (track, reach) = self.members[member].operands[operand];
            let need = reach.need(rows.clone());
            pieces.extend((!need.is_empty()).then(|| self.gather(track, need)));
        }
        pieces
    }

    pub fn compute(&mut self, index: usize, rows: Range<usize>, mut reads: Vec<Piece>) {
        let (member, row_bytes) = (&self.members[index], self.tracks[index].row_bytes);
        let (layer, own) = (member.layer, rows.len() * row_bytes);
        reads.extend(member.wholes.iter().chain(&member.state));
        // The result, what is handed on, and the temporaries of a band that takes several nodes.
        let (result, handed_on, scratch) = match (layer.flow, &member.operands[..]) {
            (Flow::Reduced(_), _) => (self.schedule.layers.groups.data_bytes(layer.output), 0, 0),
            (Flow::Overlapped(overlap), _) => (own, overlap * row_bytes, own + overlap * row_bytes),
            (Flow::Cropped(factor), [(_, reach)]) => {
                (own, 0, reach.need(rows.clone()).len() * factor * row_bytes)
            }
            (_, &[(input, Reach::Table(_))]) => (own, 0, rows.len() * self.tracks[input].row_bytes),
            _ => (own, 0, 0),
        };
        let piece =
            self.schedule.push(Action::Compute { layer, rows: rows.clone() }, &reads, &[result, handed_on]);
        self.schedule.qualify(scratch, member.is_in_place);
        self.members[index].state = Some(if layer.gives_bands() { piece + 1 } else { piece });
        self.tracks[index].done = rows.end;
        if layer.gives_bands() {
            self.tracks[index].bands.push_back((rows, piece));
        } else if rows.end == layer.cuts().size {
            self.schedule.replace(layer.output, piece);
        }
    }

    /// `rows` of a track as one piece.
    fn gather(&mut self, track: usize, rows: Range<usize>) -> Piece {
        let Track { tensor, axis, row_bytes, .. } = self.tracks[track];
        let first = self.tracks[track].bands.partition_point(|band| band.0.end <= rows.start);
        let end = self.tracks[track].bands.partition_point(|band| band.0.start < rows.end);
        let parts: Vec<_> = (first..end).map(|band| self.cut(track, band, rows.clone()).1).collect();
        match parts[..] {
            [only] => only,
            _ => self.schedule.push(Action::Concat { tensor, axis }, &parts, &[rows.len() * row_bytes]),
        }
    }

    /// The part of a band that lies within `rows`.
    pub fn cut(&mut self, track: usize, band: usize, rows: Range<usize>) -> Band {
        let Track { tensor, axis, row_bytes, ref bands, .. } = self.tracks[track];
        let (own, piece) = bands[band].clone();
        let kept = rows.start.max(own.start)..rows.end.min(own.end);
        if kept == own {
            return (own, piece);
        }
        let slice = Action::Slice { tensor, axis, rows: kept.start - own.start..kept.end - own.start };
        (kept.clone(), self.schedule.push(slice, &[piece], &[kept.len() * row_bytes]))
    }
}

/// The least range that holds both; an empty one adds nothing.
fn hull(a: &Range<usize>, b: Range<usize>) -> Range<usize> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
