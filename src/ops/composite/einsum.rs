//! Einsum, as one matrix product for each operand after the first.
//!
//! In `bij,bjk->bik` the label `b` is in both operands and in the result, so it is a batch axis. `j` is in both and
//! not in the result, so the product sums over it. `i` gives the rows and `k` the columns.

use std::collections::BTreeMap;

use super::{Builder, Term};
use crate::ops::elementwise::broadcast_pair;
use crate::ops::{Halt, Inferred, Reduction, ensure};
use crate::tensor::{Dim, fixed_dims};

/// The name of an axis. They sort as an implicit result lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One of the axes that `...` stands for, counted back from the last, which is -1.
    Elided(isize),
    Letter(char),
}

/// A tensor with a label for each axis.
struct Labelled<'a> {
    term: Term<'a>,
    labels: Vec<Label>,
}

type Sizes = BTreeMap<Label, Dim>;

pub(super) fn einsum<'a>(node: &'a Builder, equation: &str) -> Inferred<Term<'a>> {
    let equation = equation.replace(' ', "");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let count = node.operands().count();
    ensure!(left.split(',').count() == count, "its equation `{equation}` is not for {count} operands");
    let mut operands = Vec::new();
    for (port, text) in left.split(',').enumerate() {
        let term = node.input(port);
        let letters = text.replace("...", "").len();
        let labels = parse(text, term.rank()?.saturating_sub(letters))?;
        ensure!(
            labels.len() == term.rank()?,
            "`{text}` does not name the {} axes of input {port}",
            term.rank()?
        );
        operands.push(Labelled { term, labels });
    }
    let sizes = sizes_of(&operands)?;
    let wanted = result_labels(right, &operands, &sizes)?;
    if operands.iter().any(|operand| operand.term.shape().is_ok_and(|shape| fixed_dims(&shape).is_none())) {
        return Ok(node.input(0).sketch(&shape_of(&wanted, &sizes)));
    }

    // A label is kept until the last operand that has it, and to the end if the result has it.
    let last_needed = |label: &Label| {
        if wanted.contains(label) {
            return count;
        }
        operands.iter().rposition(|operand| operand.labels.contains(label)).unwrap_or(0)
    };
    let mut total = operands[0].with_distinct_labels(&sizes)?;
    for (port, operand) in operands.iter().enumerate().skip(1) {
        let operand = operand.with_distinct_labels(&sizes)?;
        let is_needed_later = |label: &Label| last_needed(label) > port;
        total = total.times(operand, &is_needed_later, &sizes);
    }
    Ok(total.summed(&|label| wanted.contains(label), &sizes).arranged(&wanted))
}

/// The labels of one side of a comma, where `...` stands for `elided` axes.
fn parse(text: &str, elided: usize) -> Inferred<Vec<Label>> {
    let letters = |text: &str| {
        ensure!(
            text.chars().all(|letter| letter.is_ascii_alphabetic()),
            "`{text}` has more than letters and one `...`"
        );
        Ok(text.chars().map(Label::Letter).collect::<Vec<_>>())
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    Ok([letters(before)?, (-(elided as isize)..0).map(Label::Elided).collect(), letters(after)?].concat())
}

/// An axis of size one broadcasts.
fn sizes_of(operands: &[Labelled]) -> Inferred<Sizes> {
    let mut sizes = Sizes::new();
    for operand in operands {
        for (&label, size) in operand.labels.iter().zip(operand.term.shape()?) {
            let known = sizes.entry(label).or_insert(Dim::Fixed(1));
            *known = broadcast_pair(std::slice::from_ref(known), &[size])?.remove(0);
        }
    }
    Ok(sizes)
}

/// Without an arrow, the result has the elided axes and the letters that occur once.
fn result_labels(text: Option<&str>, operands: &[Labelled], sizes: &Sizes) -> Inferred<Vec<Label>> {
    let is_elided = |label: &Label| matches!(label, Label::Elided(_));
    let Some(text) = text else {
        let uses = |label: &Label| {
            operands.iter().flat_map(|operand| &operand.labels).filter(|&own| own == label).count()
        };
        return Ok(sizes.keys().copied().filter(|label| is_elided(label) || uses(label) == 1).collect());
    };
    let labels = parse(text, sizes.keys().filter(|label| is_elided(label)).count())?;
    for (axis, label) in labels.iter().enumerate() {
        let is_sound = sizes.contains_key(label) && !labels[..axis].contains(label);
        ensure!(is_sound, "its result `{text}` repeats a letter, or has one that no operand has");
    }
    Ok(labels)
}

fn shape_of(labels: &[Label], sizes: &Sizes) -> Vec<Dim> {
    labels.iter().map(|label| sizes[label].clone()).collect()
}

impl<'a> Labelled<'a> {
    /// Without the axes that broadcast, and with only the diagonal of two that share a label.
    fn with_distinct_labels(&self, sizes: &Sizes) -> Inferred<Self> {
        let own_sizes = self.labels.iter().zip(self.term.shape()?);
        let mut labels: Vec<_> =
            own_sizes.filter(|(label, size)| sizes[label] == *size).map(|(&label, _)| label).collect();
        let mut term = self.term.reshape(&shape_of(&labels, sizes));
        while let Some((first, second)) = repeated(&labels) {
            let label = labels[first];
            let size = sizes[&label].fixed().ok_or(Halt::Undetermined)?;
            let others: Vec<_> = (0..labels.len()).filter(|&axis| axis != first && axis != second).collect();
            labels = others.iter().map(|&axis| labels[axis]).collect();
            let squares = term.transpose(&[others, vec![first, second]].concat());
            let flat = squares.reshape(&[shape_of(&labels, sizes), vec![(size * size).into()]].concat());
            term = flat.stride(-1, 0, i64::MAX, size as i64 + 1);
            labels.push(label);
        }
        Ok(Self { term, labels })
    }

    fn times(self, other: Self, is_needed_later: &dyn Fn(&Label) -> bool, sizes: &Sizes) -> Self {
        let (shared, _) = self.partition(|label| other.labels.contains(label));
        let is_kept = |label: &Label| shared.contains(label) || is_needed_later(label);
        let left = self.summed(&is_kept, sizes);
        let right = other.summed(&is_kept, sizes);
        let (batch, depth): (Vec<_>, Vec<_>) = shared.iter().partition(|label| is_needed_later(label));
        let (_, rows) = left.partition(|label| shared.contains(label));
        let (_, columns) = right.partition(|label| shared.contains(label));

        let matrices = |operand: &Self, rows: &[Label], columns: &[Label]| {
            let mut shape = shape_of(&batch, sizes);
            shape.extend([rows, columns].map(|labels| Dim::product(&shape_of(labels, sizes))));
            operand.arranged(&[&batch[..], rows, columns].concat()).reshape(&shape)
        };
        let product = matrices(&left, &rows, &depth).matmul(matrices(&right, &depth, &columns));
        let labels = [&batch[..], &rows, &columns].concat();
        Self { term: product.reshape(&shape_of(&labels, sizes)), labels }
    }

    /// Summed over the labels that are not kept.
    fn summed(self, is_kept: &dyn Fn(&Label) -> bool, sizes: &Sizes) -> Self {
        let axes: Vec<_> =
            (0..).zip(&self.labels).filter(|(_, label)| !is_kept(label)).map(|(axis, _)| axis).collect();
        if axes.is_empty() {
            return self;
        }
        let (labels, _) = self.partition(is_kept);
        Self { term: self.term.reduce(Reduction::Sum, &axes).reshape(&shape_of(&labels, sizes)), labels }
    }

    /// With its axes in the order of `labels`.
    fn arranged(&self, labels: &[Label]) -> Term<'a> {
        let axis_of = |label| self.labels.iter().position(|own| own == label);
        self.term.transpose(&labels.iter().filter_map(axis_of).collect::<Vec<_>>())
    }

    fn partition(&self, test: impl Fn(&Label) -> bool) -> (Vec<Label>, Vec<Label>) {
        self.labels.iter().partition(|label| test(label))
    }
}

/// Two axes with one label.
fn repeated(labels: &[Label]) -> Option<(usize, usize)> {
    (0..labels.len()).find_map(|second| {
        Some((labels[..second].iter().position(|&label| label == labels[second])?, second))
    })
}
