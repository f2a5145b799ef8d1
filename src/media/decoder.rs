//! What the decoders of all picture formats have in common.

use super::Result;
use crate::limits::{PICTURE_PIXELS, PICTURE_SIDE};
use crate::system::shortfall;

/// The size and the kind of a picture's pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub width: usize,
    pub height: usize,
    /// Grey, grey and alpha, RGB, or RGBA.
    pub channels: usize,
    /// Of each sample: 8 or 16.
    pub bits: u16,
}

/// An open picture file.
pub(super) struct Decoder {
    pub header: Header,
    /// The memory that it needs: next to none if the file can be decoded by rows.
    pub held_bytes: usize,
    pub rows: Box<dyn DecodeRow>,
    /// Whether further pictures follow, which are not read.
    pub has_more_pages: bool,
}

pub(super) trait DecodeRow {
    /// Fills `samples` with the next row, pixel by pixel, from 0 to 1.
    fn next_row(&mut self, samples: &mut [f32]) -> Result;
}

impl Header {
    pub fn has_alpha(&self) -> bool {
        self.channels.is_multiple_of(2)
    }

    pub fn row_samples(&self) -> usize {
        self.width * self.channels
    }

    pub fn row_bytes(&self) -> usize {
        self.row_samples() * usize::from(self.bits / 8)
    }

    /// A header may claim any size.
    pub fn checked(self) -> Result<Self> {
        let Self { width, height, .. } = self;
        if width == 0 || height == 0 {
            return Err("the picture has no pixels".into());
        }
        if width.max(height) > PICTURE_SIDE || width as u64 * height as u64 > PICTURE_PIXELS {
            let limit = format!("{PICTURE_SIDE} on a side and {PICTURE_PIXELS} in all");
            return Err(format!("its {width} by {height} pixels are past the limit of {limit}").into());
        }
        Ok(self)
    }
}

/// Refuses to hold `bytes` of a file where the machine has no room for them.
pub(super) fn check_room(bytes: usize) -> Result {
    match shortfall(bytes) {
        Some(free) => Err(format!("decoding it takes {bytes} bytes, but {free} are free").into()),
        None => Ok(()),
    }
}

/// Scales a row of 8-bit samples, or of 16-bit ones with the high byte first.
pub(super) fn scale_row(bytes: &[u8], samples: &mut [f32]) {
    if bytes.len() == samples.len() {
        for (sample, &byte) in samples.iter_mut().zip(bytes) {
            *sample = f32::from(byte) / f32::from(u8::MAX);
        }
    } else {
        for (sample, &pair) in samples.iter_mut().zip(bytes.as_chunks().0) {
            *sample = f32::from(u16::from_be_bytes(pair)) / f32::from(u16::MAX);
        }
    }
}

/// A picture that cannot be decoded by rows. It is decoded whole when its first row is asked for.
pub(super) struct Whole<F> {
    decode: F,
    bytes: Vec<u8>,
    row_bytes: usize,
    next: usize,
}

impl<F: FnMut() -> Result<Vec<u8>>> Whole<F> {
    /// `decode` gives all rows, as [`scale_row`] takes them.
    pub fn new(header: Header, decode: F) -> Self {
        Self { decode, bytes: Vec::new(), row_bytes: header.row_bytes(), next: 0 }
    }
}

impl<F: FnMut() -> Result<Vec<u8>>> DecodeRow for Whole<F> {
    fn next_row(&mut self, samples: &mut [f32]) -> Result {
        if self.next == 0 {
            self.bytes = (self.decode)()?;
        }
        let row = self.bytes.chunks_exact(self.row_bytes).nth(self.next).ok_or("it has too few rows")?;
        scale_row(row, samples);
        self.next += 1;
        Ok(())
    }
}
