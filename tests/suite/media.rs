//! `run` on pictures and sound, and on arrays by rows.

use std::fs::{self, File};
use std::io::BufReader;

use aidge_rs::ops::{Op, Unary};
use aidge_rs::{Build, DType, Dim, Fact, Graph};
use png::{BitDepth, ColorType};
use tiff::decoder::DecodingResult;
use tiff::encoder::{TiffEncoder, colortype};

use crate::cli::Folder;
use crate::run::{array, npy};

fn write_png(folder: &Folder, name: &str, size: [u32; 2], color: ColorType, depth: BitDepth, bytes: &[u8]) {
    let mut encoder = png::Encoder::new(File::create(folder.path(name)).unwrap(), size[0], size[1]);
    encoder.set_color(color);
    encoder.set_depth(depth);
    encoder.write_header().unwrap().write_image_data(bytes).unwrap();
}

fn read_png(folder: &Folder, name: &str) -> (ColorType, Vec<u8>) {
    let file = BufReader::new(File::open(folder.path(name)).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut bytes).unwrap().color_type, bytes)
}

fn floats(folder: &Folder, name: &str) -> (Vec<u64>, Vec<f32>) {
    array(File::open(folder.path(name)).unwrap())
}

/// Saves `name`, which applies `op` to an input of `shape`. A size of 0 is open.
fn save_model(folder: &Folder, name: &str, shape: &[usize], op: impl Into<Op>) {
    let dim = |(axis, &size): (usize, &usize)| {
        if size == 0 { Dim::named(&format!("d{axis}")) } else { size.into() }
    };
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, shape.iter().enumerate().map(dim))).unwrap();
    let y = graph.add(op.into(), &[x]).unwrap();
    graph.add_output("y", y).unwrap();
    folder.save(name, graph);
}

/// Holds `copy.onnx`, and `two.png` with a red and a greyish pixel.
fn with_two_pixels() -> Folder {
    let folder = Folder::new();
    save_model(&folder, "copy.onnx", &[1, 3, 0, 0], Op::Identity);
    write_png(&folder, "two.png", [2, 1], ColorType::Rgb, BitDepth::Eight, &[255, 0, 0, 51, 102, 204]);
    folder
}

#[test]
fn pixels_arrive_in_the_model_s_layout_and_scale() {
    let folder = with_two_pixels();
    save_model(&folder, "last.onnx", &[0, 0, 0, 3], Op::Identity);
    save_model(&folder, "grey.onnx", &[1, 1, 0, 0], Op::Identity);
    let cases: [(&str, &[u64], &[f32]); 6] = [
        ("copy.onnx", &[1, 3, 1, 2], &[1.0, 0.2, 0.0, 0.4, 0.0, 0.8]),
        ("copy.onnx --repeat 2", &[1, 3, 1, 2], &[1.0, 0.2, 0.0, 0.4, 0.0, 0.8]),
        ("last.onnx", &[1, 1, 2, 3], &[1.0, 0.0, 0.0, 0.2, 0.4, 0.8]),
        ("grey.onnx", &[1, 1, 1, 2], &[0.299, 0.3858]),
        ("last.onnx --range -1,1 --bgr", &[1, 1, 2, 3], &[-1.0, -1.0, 1.0, 0.6, -0.2, -0.6]),
        ("last.onnx --mean 1,0,0.5 --deviation 0.5", &[1, 1, 2, 3], &[0.0, 0.0, -1.0, -1.6, 0.8, 0.6]),
    ];
    for (options, shape, expected) in cases {
        folder.call(&format!("run {options} --input two.png -o y.npy"), 0);
        let (found_shape, found) = floats(&folder, "y.npy");
        assert_eq!(found_shape, shape, "{options}");
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{options}: {found:?}");

        if !options.starts_with("grey") {
            folder.call(&format!("run {options} --input two.png -o y.PNG"), 0);
            assert_eq!(read_png(&folder, "y.PNG"), read_png(&folder, "two.png"), "{options}");
        }
    }
}

#[test]
fn sixteen_bits_pass_from_tiff_to_png_and_back() {
    let folder = with_two_pixels();
    let samples: Vec<u16> = (0..5 * 7 * 3).map(|k| k * 601).collect();
    let mut encoder = TiffEncoder::new(File::create(folder.path("in.tif")).unwrap()).unwrap();
    let mut image = encoder.new_image::<colortype::RGB16>(5, 7).unwrap();
    image.rows_per_strip(3).unwrap();
    image.write_data(&samples).unwrap();

    folder.call("run copy.onnx --input in.tif -o between.png", 0);
    assert_eq!(
        read_png(&folder, "between.png").1,
        Vec::from_iter(samples.iter().flat_map(|it| it.to_be_bytes()))
    );
    folder.call("run copy.onnx --input between.png -o out.tiff", 0);
    let mut decoder = tiff::decoder::Decoder::new(File::open(folder.path("out.tiff")).unwrap()).unwrap();
    assert!(matches!(decoder.read_image().unwrap(), DecodingResult::U16(found) if found == samples));
}

#[test]
fn further_pages_of_a_tiff_file_get_a_warning() {
    let folder = with_two_pixels();
    let mut encoder = TiffEncoder::new(File::create(folder.path("stack.tif")).unwrap()).unwrap();
    for page in [0, 255] {
        encoder.write_image::<colortype::Gray8>(2, 2, &[page; 4]).unwrap();
    }
    let summary = folder.json("run copy.onnx --input stack.tif -o out.npy");
    assert!(summary["warnings"][0].as_str().unwrap().contains("only the first page"), "{summary}");
    assert_eq!(floats(&folder, "out.npy").1, [0.0; 12]);
}

#[test]
fn alpha_is_stretched_to_the_output() {
    let folder = Folder::new();
    folder.write("upscaler.onnx", include_bytes!("../../models/upscaler.onnx"));
    write_png(&folder, "in.png", [1, 2], ColorType::GrayscaleAlpha, BitDepth::Eight, &[9, 0, 9, 200]);
    folder.call("run upscaler.onnx --input in.png -o out.png", 0);
    let (color, bytes) = read_png(&folder, "out.png");
    let alpha: Vec<_> = bytes.chunks(4).map(|pixel| pixel[3]).collect();
    assert_eq!((color, alpha), (ColorType::Rgba, vec![0, 0, 50, 50, 150, 150, 200, 200]));
}

#[test]
fn whole_numbers_are_written_as_labels() {
    let folder = with_two_pixels();
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [1, 1, 1, 2])).unwrap();
    let y = graph.add(Op::Cast { to: DType::I64 }, &[x]).unwrap();
    graph.add_output("y", y).unwrap();
    folder.save("labels.onnx", graph);
    folder.write("few.npy", npy(&[1, 1, 1, 2], &[2f32, 20.0]));
    folder.write("many.npy", npy(&[1, 1, 1, 2], &[2f32, 300.0]));

    folder.call("run labels.onnx --input few.npy -o out.png", 0);
    assert_eq!(read_png(&folder, "out.png"), (ColorType::Grayscale, vec![2, 20]));
    folder.refuses("run labels.onnx --input many.npy -o out.png", "the label 300 does not fit in 8 bits");
    folder.call("run labels.onnx --input many.npy -o out.png --bits 16", 0);
    assert_eq!(read_png(&folder, "out.png").1, [0, 2, 1, 44]);
}

#[test]
fn a_budget_below_the_size_of_the_output_gives_the_same_rows() {
    let folder = Folder::new();
    folder.write("upscaler.onnx", include_bytes!("../../models/upscaler.onnx"));
    let pixels: Vec<u8> = (0..16 * 200 * 3).map(|k| (k * 37 % 251) as u8).collect();
    write_png(&folder, "in.png", [16, 200], ColorType::Rgb, BitDepth::Eight, &pixels);
    folder.write(
        "in.npy",
        npy(&[1, 3, 200, 16], &Vec::from_iter(pixels.iter().map(|&it| f32::from(it) / 255.0))),
    );
    // The output takes 150 KiB.
    for input in ["in.png", "in.npy"] {
        folder.call(&format!("run upscaler.onnx --input {input} -o whole.npy --repeat 2"), 0);
        let summary = folder.json(&format!("run upscaler.onnx --input {input} -o rows.npy --memory 128KiB"));
        assert!(summary["memory_bytes"].as_u64().unwrap() <= 128 << 10, "{summary}");
        let [(shape, whole), (same_shape, rows)] =
            ["whole.npy", "rows.npy"].map(|name| floats(&folder, name));
        assert_eq!((&shape[..], &same_shape), (&[1, 3, 400, 32][..], &shape));
        assert!(whole.iter().zip(rows).all(|(a, b)| (a - b).abs() < 1e-4), "{input}");
    }
}

#[test]
fn a_model_without_inner_tensors_passes_by_rows_too() {
    let folder = Folder::new();
    save_model(&folder, "abs.onnx", &[1, 3, 0, 0], Unary::Abs);
    let pixels: Vec<u8> = (0..16 * 200 * 3).map(|k| (k % 251) as u8).collect();
    write_png(&folder, "in.png", [16, 200], ColorType::Rgb, BitDepth::Eight, &pixels);
    folder.call("run abs.onnx --input in.png -o out.png --memory 16KiB", 0);
    assert_eq!(read_png(&folder, "out.png").1, pixels);
}

#[test]
fn sound_keeps_its_rate_and_is_mixed_for_a_model_of_one_channel() {
    let folder = Folder::new();
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 8000,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(folder.path("in.wav"), spec).unwrap();
    for sample in [100i16, 300, i16::MIN, i16::MIN, -7, 3] {
        writer.write_sample(sample).unwrap();
    }
    writer.finalize().unwrap();

    let cases: [(&[usize], u16, &[i16]); 2] =
        [(&[1, 2, 0], 2, &[-100, -300, i16::MAX, i16::MAX, 7, -3]), (&[0, 0], 1, &[-200, i16::MAX, 2])];
    for (shape, channels, expected) in cases {
        save_model(&folder, "negate.onnx", shape, Unary::Neg);
        folder.call("run negate.onnx --input in.wav -o out.wav", 0);
        let mut reader = hound::WavReader::open(folder.path("out.wav")).unwrap();
        assert_eq!(reader.spec(), hound::WavSpec { channels, ..spec });
        assert_eq!(Vec::from_iter(reader.samples::<i16>().map(Result::unwrap)), expected);
    }
}

#[test]
fn a_bad_file_is_refused_and_the_old_output_stays() {
    let folder = with_two_pixels();
    let noise: Vec<u8> = (0..40 * 40 * 3).map(|k: u32| (k * k % 251) as u8).collect();
    write_png(&folder, "whole.png", [40, 40], ColorType::Rgb, BitDepth::Eight, &noise);
    let whole = fs::read(folder.path("whole.png")).unwrap();
    folder.write("half.png", &whole[..whole.len() / 2]);
    for (name, side) in [("empty.png", 60_000), ("huge.png", 2_000_000)] {
        let mut writer =
            png::Encoder::new(File::create(folder.path(name)).unwrap(), side, side).write_header().unwrap();
        writer.write_chunk(png::chunk::IDAT, &[0x78, 0x9c]).unwrap();
    }
    folder.write("out.png", "earlier");
    let files = fs::read_dir(folder.path("")).unwrap().count();
    let cases = [
        ("copy.onnx --input half.png -o out.png", "cannot read half.png"),
        ("copy.onnx --input empty.png -o out.png --memory 1MB", "too short for 60000 by 60000"),
        ("copy.onnx --input huge.png -o out.png", "past the limit"),
        ("net.onnx --input two.png -o out.png", "2 pixels wide and 1 high"),
        ("copy.onnx --input two.png -o out.png --mean 1,2", "the mean has 2 numbers"),
        ("copy.onnx --input two.png -o out.png --deviation 0", "check the range and deviation"),
        ("copy.onnx --input two.png -o out.jpg", "written as .png or .tiff"),
        ("copy.onnx --input two.png -o out.wav", "is no sound"),
    ];
    for (options, words) in cases {
        folder.refuses(&format!("run {options}"), words);
    }
    assert_eq!(folder.read("out.png"), "earlier");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), files);
}
