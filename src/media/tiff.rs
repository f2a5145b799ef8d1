//! Reads and writes TIFF files.

use std::fs::File;
use std::io::{BufReader, BufWriter, Cursor, Write};

use tiff::ColorType;
use tiff::decoder::{DecodingResult, Limits};
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, PlanarConfiguration, Tag};

use super::Result;
use super::decoder::{DecodeRow, Decoder, Header, check_room};
use super::rows::WriteRows;

/// Written strips are about this large, so that other programs can read by rows too.
const STRIP_BYTES: usize = 1 << 16;

/// With more pixel data than this, the 32-bit offsets of a plain TIFF file might not reach.
const MOST_PLAIN_BYTES: u64 = 4_000_000_000;

const WAY_OUT: &str = "save it as a PNG file, or as grey or RGB with 8 or 16 bits";

/// A file has its pixels in chunks: strips of whole rows, or tiles. It may have each channel in a plane of its own.
struct Chunks {
    decoder: tiff::decoder::Decoder<BufReader<File>>,
    header: Header,
    chunk_width: usize,
    chunk_height: usize,
    planes: usize,
    /// The chunks that the next row passes through, plane by plane and from left to right.
    held: Vec<DecodingResult>,
    next_row: usize,
}

pub(super) fn open(file: BufReader<File>) -> Result<Decoder> {
    let mut decoder = tiff::decoder::Decoder::new(file)?;
    let (width, height) = decoder.dimensions()?;
    let color = decoder.colortype().map_err(|error| format!("{error}; {WAY_OUT}"))?;
    let is_known = matches!(
        color,
        ColorType::Gray(_)
            | ColorType::RGB(_)
            | ColorType::RGBA(_)
            | ColorType::Multiband { num_samples: 2, .. }
    );
    if !is_known || ![8, 16, 32].contains(&color.bit_depth()) {
        return Err(format!("its pixels are {color:?}; {WAY_OUT}").into());
    }
    let header = Header {
        width: width as usize,
        height: height as usize,
        channels: color.num_samples().into(),
        bits: color.bit_depth().min(16).into(),
    };
    let header = header.checked()?;
    let is_planar =
        decoder.find_tag_unsigned(Tag::PlanarConfiguration)? == Some(PlanarConfiguration::Planar.to_u16());
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let chunk_height = chunk_height.min(height) as usize;

    let held_bytes = chunk_height * header.row_samples() * usize::from(color.bit_depth() / 8);
    check_room(held_bytes)?;
    let mut limits = Limits::default();
    limits.decoding_buffer_size = limits.decoding_buffer_size.max(held_bytes);
    limits.intermediate_buffer_size = limits.intermediate_buffer_size.max(2 * held_bytes);
    let has_more_pages = decoder.more_images();
    let rows = Chunks {
        decoder: decoder.with_limits(limits),
        header,
        chunk_width: chunk_width as usize,
        chunk_height,
        planes: if is_planar { header.channels } else { 1 },
        held: Vec::new(),
        next_row: 0,
    };
    Ok(Decoder { header, held_bytes, rows: Box::new(rows), has_more_pages })
}

impl Chunks {
    fn across(&self) -> usize {
        self.header.width.div_ceil(self.chunk_width)
    }

    fn decode_next_chunks(&mut self) -> Result {
        self.held.clear();
        let down = self.header.height.div_ceil(self.chunk_height);
        for plane in 0..self.planes {
            let first = (plane * down + self.next_row / self.chunk_height) * self.across();
            for index in first..first + self.across() {
                let chunk = self.decoder.read_chunk(index.try_into()?);
                self.held.push(chunk.map_err(|error| format!("its pixels cannot be decoded: {error}"))?);
            }
        }
        Ok(())
    }
}

impl DecodeRow for Chunks {
    fn next_row(&mut self, samples: &mut [f32]) -> Result {
        let row_in_chunk = self.next_row % self.chunk_height;
        if row_in_chunk == 0 {
            self.decode_next_chunks()?;
        }
        for (index, chunk) in self.held.iter().enumerate() {
            let plane = index / self.across();
            let left = index % self.across() * self.chunk_width;
            let pixels = self.chunk_width.min(self.header.width - left);
            let count = pixels * self.header.channels / self.planes;
            let targets = samples[left * self.header.channels + plane..].iter_mut().step_by(self.planes);
            for (target, position) in targets.zip(row_in_chunk * count..(row_in_chunk + 1) * count) {
                *target =
                    sample(chunk, position).ok_or("its samples are neither unsigned nor 32-bit floats")?;
            }
        }
        self.next_row += 1;
        Ok(())
    }
}

fn sample(chunk: &DecodingResult, position: usize) -> Option<f32> {
    match chunk {
        DecodingResult::U8(samples) => Some(f32::from(*samples.get(position)?) / f32::from(u8::MAX)),
        DecodingResult::U16(samples) => Some(f32::from(*samples.get(position)?) / f32::from(u16::MAX)),
        DecodingResult::F32(samples) => samples.get(position).copied(),
        _ => None,
    }
}

/// Takes rows of samples in this machine's byte order. They are not compressed, so the place of each strip is
/// known beforehand, and the tags come first.
pub(super) struct Encoder(BufWriter<File>);

impl Encoder {
    pub fn new(file: File, header: Header) -> Result<Self> {
        let is_big = header.row_bytes() as u64 * header.height as u64 > MOST_PLAIN_BYTES;
        let tags = if is_big { tags::<TiffKindBig> } else { tags::<TiffKindStandard> };
        // The tags are as long wherever the pixels start.
        let pixels_start = tags(header, 0)?.len();
        let mut file = BufWriter::new(file);
        file.write_all(&tags(header, pixels_start)?)?;
        Ok(Self(file))
    }
}

/// The start of a file whose pixels begin at the byte `pixels_start`.
fn tags<K: TiffKind>(header: Header, pixels_start: usize) -> Result<Vec<u8>> {
    let strip_rows = (STRIP_BYTES / header.row_bytes()).clamp(1, header.height);
    let mut offsets = Vec::new();
    let mut lengths = Vec::new();
    for top in (0..header.height).step_by(strip_rows) {
        offsets.push(K::OffsetType::try_from(pixels_start + top * header.row_bytes())?);
        lengths.push(K::OffsetType::try_from(strip_rows.min(header.height - top) * header.row_bytes())?);
    }
    let colors = match header.channels {
        1 | 2 => PhotometricInterpretation::BlackIsZero,
        _ => PhotometricInterpretation::RGB,
    };

    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let mut directory = encoder.image_directory()?;
    directory.write_tag(Tag::ImageWidth, header.width as u32)?;
    directory.write_tag(Tag::ImageLength, header.height as u32)?;
    directory.write_tag(Tag::BitsPerSample, &vec![header.bits; header.channels][..])?;
    directory.write_tag(Tag::Compression, CompressionMethod::None.to_u16())?;
    directory.write_tag(Tag::PhotometricInterpretation, colors.to_u16())?;
    directory.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
    directory.write_tag(Tag::SamplesPerPixel, header.channels as u16)?;
    directory.write_tag(Tag::RowsPerStrip, strip_rows as u32)?;
    directory.write_tag(Tag::StripByteCounts, K::convert_slice(&lengths))?;
    if header.has_alpha() {
        directory.write_tag(Tag::ExtraSamples, ExtraSamples::UnassociatedAlpha.to_u16())?;
    }
    directory.finish()?;
    Ok(bytes.into_inner())
}

impl WriteRows for Encoder {
    fn write(&mut self, rows: &[u8]) -> Result {
        Ok(self.0.write_all(rows)?)
    }

    fn finish(mut self: Box<Self>) -> Result {
        Ok(self.0.flush()?)
    }
}
