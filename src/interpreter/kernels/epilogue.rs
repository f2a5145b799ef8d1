//! Finishes the sums of a float kernel while they are still in cache.

use fearless_simd::{f32x16, prelude::*};

use super::activation::{activate_serial, map};
use super::simd::{clamp, load, vectorized};
use crate::lower::epilogue::{Activation, ResidualOrder};

/// What a float kernel does to its sums, after the bias.
#[derive(Clone, Copy)]
pub(crate) struct Epilogue<'a> {
    pub activation: &'a Activation,
    /// A tensor of the output's shape to add to it.
    pub residual: Option<(&'a [f32], ResidualOrder)>,
}

/// The part of an epilogue that a kernel applies to its registers.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    min: f32,
    max: f32,
}

impl Limits {
    pub const NONE: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY };

    #[inline(always)]
    pub fn apply<S: Simd, V: SimdFloat<S, Element = f32>>(self, x: V) -> V {
        clamp(x, self.min, self.max)
    }
}

impl Epilogue<'_> {
    /// The limits that come before all else, and what is left after them.
    pub(super) fn split_limits(&self) -> (Limits, Self) {
        match (self.activation, self.residual) {
            (&Activation::Clamp { min, max }, None | Some((_, ResidualOrder::AfterActivation))) => {
                (Limits { min, max }, Self { activation: &Activation::Identity, ..*self })
            }
            _ => (Limits::NONE, *self),
        }
    }

    /// Finishes `pixels`, which lie `start` elements into the output.
    #[inline]
    pub(super) fn apply(&self, start: usize, pixels: &mut [f32]) {
        match (self.activation, self.residual) {
            (Activation::Identity, None) => {}
            (activation, None) => activate_serial(activation, None, pixels),
            (&Activation::Clamp { min, max }, Some((residual, ResidualOrder::BeforeActivation))) => {
                add(&residual[start..], Limits { min, max }, pixels);
            }
            (activation, Some((residual, ResidualOrder::BeforeActivation))) => {
                add(&residual[start..], Limits::NONE, pixels);
                activate_serial(activation, None, pixels);
            }
            (activation, Some((residual, ResidualOrder::AfterActivation))) => {
                activate_serial(activation, None, pixels);
                add(&residual[start..], Limits::NONE, pixels);
            }
        }
    }
}

fn add(residual: &[f32], limits: Limits, output: &mut [f32]) {
    vectorized!(|simd| map(
        simd,
        None,
        output,
        #[inline(always)]
        |x, at| limits.apply(x + load::<_, f32x16<_>>(simd, &residual[at..]))
    ));
}
