//! Fourier transforms, and the filters of the mel scale.

use rustfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::lanes::Lanes;
use super::number::{load, store};
use super::{Call, EvalError, Evaluated};
use crate::ops::{Dft, Halt, Stft};

/// The numbers of a signal whose last axis has `parts` elements.
fn complex(values: &[f64], parts: usize) -> Vec<Complex64> {
    let number = |parts: &[f64]| Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    values.chunks_exact(parts).map(number).collect()
}

pub(super) fn dft(call: &Call, op: &Dft) -> Evaluated {
    let input = call.input(0)?;
    let axis = op.resolved_axis(&call.operands)?;
    let last = input.shape().len() - 1;
    let length = op.length(&call.operands)?.fixed().ok_or(Halt::Undetermined)?;
    if length == 0 {
        return Err(EvalError::Invalid("its signal is empty".into()));
    }
    let direction = if op.inverse { FftDirection::Inverse } else { FftDirection::Forward };
    let transform = FftPlanner::new().plan_fft(length, direction);
    let factor = if op.inverse { (length as f64).recip() } else { 1.0 };

    Lanes::new(input, [axis, last])?.map(call.dtype(), call.shape(), &|lane: &mut Vec<f64>| {
        let mut numbers = complex(lane, input.shape()[last]);
        numbers.resize(length, Complex64::ZERO);
        if op.inverse && op.onesided {
            for bin in length / 2 + 1..length {
                numbers[bin] = numbers[length - bin].conj();
            }
        }
        transform.process(&mut numbers);
        lane.clear();
        for number in &numbers[..call.shape()[axis]] {
            lane.extend(&[number.re * factor, number.im * factor][..call.shape()[last]]);
        }
    })
}

pub(super) fn stft(call: &Call, op: &Stft) -> Evaluated {
    let input = call.input(0)?;
    let length = op.frame_length(&call.operands)?.fixed().ok_or(Halt::Undetermined)?;
    let step = op.step(&call.operands)?.fixed().ok_or(Halt::Undetermined)?;
    let frames = call.shape()[1];
    let bins = call.shape()[2];
    let window = call.optional(2).map_or_else(|| vec![1.0; length], load::<f64>);
    let transform = FftPlanner::new().plan_fft_forward(length);

    let samples = complex(&load::<f64>(input), input.shape().get(2).copied().unwrap_or(1));
    let mut spectra = Vec::with_capacity(call.len());
    for signal in samples.chunks_exact(input.shape()[1]) {
        for frame in 0..frames {
            let windowed = signal[frame * step..].iter().zip(&window).map(|(sample, weight)| sample * weight);
            let mut numbers: Vec<_> = windowed.collect();
            transform.process(&mut numbers);
            spectra.extend(numbers[..bins].iter().flat_map(|number| [number.re, number.im]));
        }
    }
    store(call.dtype(), call.shape(), &spectra)
}

/// Each band is a triangle that rises from the peak of the band below, and falls to that of the band above.
pub(super) fn mel_weights(call: &Call) -> Evaluated {
    // The mel scale is nearly linear below this frequency, and logarithmic above it.
    const CORNER_HERTZ: f64 = 700.0;
    const MELS_PER_DECADE: f64 = 2595.0;
    let number = |port| Ok::<_, EvalError>(load::<f64>(call.input(port)?)[0]);
    let bins = call.shape()[0];
    let bands = call.shape()[1];
    let length = number(1)?;
    let rate = number(2)?;
    let mel = |hertz: f64| MELS_PER_DECADE * (1.0 + hertz / CORNER_HERTZ).log10();
    let lowest = mel(number(3)?);
    let step = (mel(number(4)?) - lowest) / (bands + 2) as f64;
    let bin_of_peak = |peak: usize| {
        let mels = lowest + peak as f64 * step;
        let hertz = CORNER_HERTZ * (10f64.powf(mels / MELS_PER_DECADE) - 1.0);
        ((length + 1.0) * hertz / rate).floor()
    };

    let mut weights = vec![0.0; call.len()];
    for band in 0..bands {
        let [below, peak, above] = [band, band + 1, band + 2].map(bin_of_peak);
        if !(0.0 <= below && below <= peak && peak < bins as f64 && above <= bins as f64) {
            return Err(EvalError::Invalid(
                "its edges must ascend from zero to at most half the sample rate".into(),
            ));
        }
        for bin in below as usize..above as usize {
            let place = bin as f64;
            weights[bin * bands + band] = if place < peak {
                (place - below) / (peak - below)
            } else {
                (above - place) / (above - peak)
            };
        }
        weights[peak as usize * bands + band] = 1.0;
    }
    store(call.dtype(), call.shape(), &weights)
}
