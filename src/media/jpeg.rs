//! Reads JPEG files.

use std::fs::File;
use std::io::BufReader;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Result;
use super::decoder::{Decoder, Header, Whole, check_room};

/// The format has 16 bits for each side.
const LONGEST_SIDE: usize = u16::MAX as usize;

pub(super) fn open(file: BufReader<File>) -> Result<Decoder> {
    // Unless it is strict, the decoder fills what is cut off with grey.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(LONGEST_SIDE)
        .set_max_height(LONGEST_SIDE)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().ok_or("it does not tell its size")?;
    let header = Header { width, height, channels: 3, bits: 8 }.checked()?;

    let mut held_bytes = header.row_bytes() * height;
    if decoder.buffers_all_coefficients() == Some(true) {
        // A progressive file also needs a 16-bit coefficient for each sample.
        held_bytes *= 3;
    }
    check_room(held_bytes)?;
    let rows = Whole::new(header, move || Ok(decoder.decode()?));
    Ok(Decoder { header, held_bytes, rows: Box::new(rows), has_more_pages: false })
}
