//! Seeded random values that suit the tensors they are drawn for.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use half::f16;

use super::purposes::{Purpose, purposes};
use super::thresholds;
use crate::graph::{Graph, ValueId};
use crate::system::shortfall;
use crate::tensor::{DType, Fact, Tensor};
use crate::verify::probe::Probe;

/// About what a short string takes, with its allocation.
const STRING_BYTES: usize = 64;
/// For integers that decide a size.
const SIZES: Range<i64> = 1..9;
/// Floats that decide a size are taken for factors, from one up to this much more.
const FACTOR_SPREAD: f32 = 0.25;

/// Draws values for the tensors of a graph whose inputs have fixed shapes.
pub(crate) struct Sampler<'a> {
    graph: &'a Graph,
    random: fastrand::Rng,
    probe: &'a Probe,
    purposes: HashMap<ValueId, Purpose>,
}

impl<'a> Sampler<'a> {
    pub fn new(graph: &'a Graph, seed: u64) -> Self {
        Self::probing(graph, seed, &Probe::Plain)
    }

    pub(in crate::verify) fn probing(graph: &'a Graph, seed: u64, probe: &'a Probe) -> Self {
        Self { graph, random: fastrand::Rng::with_seed(seed), probe, purposes: purposes(graph) }
    }

    /// Random elements for `value`, in the type and shape of `guess` or else its own. `None` if that type is not
    /// computed with, or the shape is not fixed or too large.
    pub fn draw(&mut self, value: ValueId, guess: Option<&Fact>) -> Option<Tensor> {
        // Tree ensembles get values at their thresholds.
        if let Some(rows) = thresholds::draw(self.graph, value, &mut self.random) {
            return Some(rows);
        }
        let fact = guess.unwrap_or(self.graph[value].fact());
        let dtype = fact.dtype;
        let shape = fact.fixed_shape()?;
        let count = fact.element_count()?;
        let width = if dtype == DType::String { STRING_BYTES } else { dtype.bytes_for(1) };
        if shortfall(count.checked_mul(width)?).is_some() {
            return None;
        }
        let purpose = self.purposes.get(&value).cloned();
        match dtype {
            DType::String => {
                let digits = (0..count).map(|_| self.random.u8(..10).to_string()).collect();
                Tensor::from_strings(shape, digits).ok()
            }
            _ if purpose == Some(Purpose::Mask) => self.mask(dtype, shape),
            DType::F16 => Tensor::new(shape, self.floats(count, purpose).map(f16::from_f32).collect()).ok(),
            DType::F32 => Tensor::new(shape, self.floats(count, purpose).collect()).ok(),
            DType::F64 => Tensor::new(shape, self.floats(count, purpose).map(f64::from).collect()).ok(),
            _ => {
                let range = integer_range(dtype, purpose.as_ref())?;
                let favoured = self.favoured_rows(value, &range);
                let mut bytes = vec![0; count * width];
                for (place, element) in bytes.chunks_exact_mut(width).enumerate() {
                    let number = if favoured.is_empty() {
                        self.random.i64(range.clone())
                    } else {
                        favoured[place % favoured.len()]
                    };
                    element.copy_from_slice(&number.to_le_bytes()[..width]);
                }
                Tensor::from_bytes(dtype, shape, bytes.into()).ok()
            }
        }
    }

    fn floats(&mut self, count: usize, purpose: Option<Purpose>) -> impl Iterator<Item = f32> {
        let probe = self.probe;
        let random = &mut self.random;
        // The difference of two uniform numbers has a variance of one sixth.
        let bell = |random: &mut fastrand::Rng| (random.f32() - random.f32()) * 6f32.sqrt();
        (0..count).map(move |_| match probe {
            _ if purpose == Some(Purpose::Size) => 1.0 + FACTOR_SPREAD * random.f32(),
            Probe::Positive => 1.0 - random.f32(),
            Probe::Loud { gain } => gain * bell(random),
            _ => bell(random),
        })
    }

    /// Each row is at least half ones, and ends in zeros unless it has one element.
    fn mask(&mut self, dtype: DType, shape: Vec<usize>) -> Option<Tensor> {
        let length = shape.last().copied().unwrap_or(1).max(1);
        let mut elements = vec![0; shape.iter().product()];
        for row in elements.chunks_mut(length) {
            let ones = if length == 1 { 1 } else { self.random.usize(length.div_ceil(2)..length) };
            row[..ones].fill(1);
        }
        if dtype.is_float() {
            Tensor::from_f64s(dtype, shape, elements.into_iter().map(|element| element as f64).collect()).ok()
        } else {
            Tensor::from_i64s(dtype, shape, elements).ok()
        }
    }

    /// The rows of a table that the probe wants read, if `value` leads to its indices; those within `range`.
    fn favoured_rows(&self, value: ValueId, range: &Range<i64>) -> Vec<i64> {
        match self.probe {
            Probe::Rows { indices, rows } if leads_to(self.graph, value, *indices) => {
                rows.iter().map(|&row| row as i64).filter(|row| range.contains(row)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Whether `result` is computed from the elements of `value`, through integers alone.
fn leads_to(graph: &Graph, value: ValueId, result: ValueId) -> bool {
    let mut seen = HashSet::from([result]);
    let mut pending = vec![result];
    while let Some(next) = pending.pop() {
        if let Some((node, op)) = graph.producer(next)
            && !op.reads_only_shape()
        {
            let integers = graph[node].inputs().filter(|&operand| graph[operand].fact().dtype.is_integer());
            pending.extend(integers.filter(|&operand| seen.insert(operand)));
        }
    }
    seen.contains(&value)
}

/// The integers to draw from. They wrap around into `dtype`.
fn integer_range(dtype: DType, purpose: Option<&Purpose>) -> Option<Range<i64>> {
    if dtype == DType::Bool {
        return Some(0..2);
    }
    if !dtype.is_integer() {
        return None;
    }
    Some(match (purpose, dtype) {
        (Some(Purpose::Index { bound }), _) => {
            // An index past this would wrap around to a negative one in a signed type.
            let never_negative = 1 << (dtype.bits().min(32) - 1);
            0..(*bound).clamp(1, never_negative) as i64
        }
        (Some(Purpose::Among(range)), _) => range.clone(),
        (Some(Purpose::Size), _) => SIZES,
        (_, DType::I8 | DType::U8) => 0..256,
        (_, DType::I16 | DType::I32 | DType::I64) => -100..100,
        _ => 0..100,
    })
}
