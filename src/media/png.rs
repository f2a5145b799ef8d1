//! Reads and writes PNG files.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::rc::Rc;

use png::{BitDepth, ColorType, Compression, Reader, StreamWriter, Transformations};

use super::Result;
use super::decoder::{DecodeRow, Decoder, Header, Whole, check_room, scale_row};
use super::rows::WriteRows;

/// Deflate cannot make more than this of one byte.
const MOST_EXPANSION: u64 = 1032;

const CHUNK_BYTES: usize = 1 << 16;

pub(super) fn open(file: BufReader<File>) -> Result<Decoder> {
    let file_bytes = file.get_ref().metadata()?.len();
    let mut decoder = png::Decoder::new(file);
    // Palettes, transparent colours and samples of under 8 bits become plain channels.
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info()?;
    let (color, depth) = reader.output_color_type();
    let info = reader.info();
    let header = Header {
        width: info.width as usize,
        height: info.height as usize,
        channels: color.samples(),
        bits: depth as u16,
    };
    let header = header.checked()?;
    // Finding that out row by row would come only after planning for a picture of that size.
    if info.raw_row_length() as u64 * u64::from(info.height) / MOST_EXPANSION > file_bytes {
        return Err(format!("it is too short for {} by {} pixels", header.width, header.height).into());
    }
    if !info.interlaced {
        return Ok(Decoder { header, held_bytes: 0, rows: Box::new(reader), has_more_pages: false });
    }

    let held_bytes = header.row_bytes() * header.height;
    check_room(held_bytes)?;
    let rows = Whole::new(header, move || {
        let mut bytes = vec![0; held_bytes];
        reader.next_frame(&mut bytes)?;
        Ok(bytes)
    });
    Ok(Decoder { header, held_bytes, rows: Box::new(rows), has_more_pages: false })
}

impl DecodeRow for Reader<BufReader<File>> {
    fn next_row(&mut self, samples: &mut [f32]) -> Result {
        let row = Reader::next_row(self).map_err(|error| format!("it is damaged or cut short: {error}"))?;
        scale_row(row.ok_or("it has too few rows")?.data(), samples);
        Ok(())
    }
}

/// Takes rows of samples with the high byte first.
pub(super) struct Encoder {
    stream: StreamWriter<'static, Pending>,
    pending: Pending,
    file: File,
}

/// Encoded bytes on their way to the file. The encoder writes its last ones as it is dropped, and would not tell
/// of a full disk.
#[derive(Clone, Default)]
struct Pending(Rc<RefCell<Vec<u8>>>);

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder {
    pub fn new(file: File, header: Header) -> Result<Self> {
        let colors = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
        let pending = Pending::default();
        let mut encoder = png::Encoder::new(pending.clone(), header.width as u32, header.height as u32);
        encoder.set_color(colors[header.channels - 1]);
        encoder.set_depth(if header.bits == 8 { BitDepth::Eight } else { BitDepth::Sixteen });
        // Tighter compression takes longer than most models do.
        encoder.set_compression(Compression::Fast);
        let stream = encoder.write_header()?.into_stream_writer_with_size(CHUNK_BYTES)?;
        Ok(Self { stream, pending, file })
    }
}

impl WriteRows for Encoder {
    fn write(&mut self, rows: &[u8]) -> Result {
        self.stream.write_all(rows)?;
        Ok(self.file.write_all(&self.pending.0.take())?)
    }

    fn finish(mut self: Box<Self>) -> Result {
        self.stream.finish()?;
        Ok(self.file.write_all(&self.pending.0.take())?)
    }
}
