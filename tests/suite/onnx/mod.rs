//! Loading and saving loses nothing. onnx-protobuf, which shares no code with our decoder, is the judge.

mod external;

use std::fs;

use aidge_rs::Model;
use onnx_protobuf::{Message, ModelProto};

use crate::cli::Folder;

const EVERYTHING: &str = include_str!("everything.textproto");
const IR_3: &str = include_str!("ir3.textproto");

fn parse(text: &str) -> ModelProto {
    protobuf::text_format::parse_from_str(text).unwrap()
}

fn decode(folder: &Folder, name: &str) -> ModelProto {
    ModelProto::parse_from_bytes(&fs::read(folder.path(name)).unwrap()).unwrap()
}

fn tiled(original: &ModelProto) -> ModelProto {
    let folder = Folder::new();
    folder.write("in.onnx", original.write_to_bytes().unwrap());
    folder.call("tile in.onnx --slices 2 --depth 1 -o out.onnx", 0);
    decode(&folder, "out.onnx")
}

#[test]
fn a_model_is_saved_as_it_was_loaded() {
    let samples = ["mobilenet_int8", "upscaler"].map(|name| fs::read(format!("models/{name}.onnx")).unwrap());
    let written = [EVERYTHING, IR_3].map(|text| parse(text).write_to_bytes().unwrap());
    for bytes in written.into_iter().chain(samples) {
        let saved = Model::from_bytes(bytes.clone()).unwrap().to_bytes();
        assert_eq!(
            ModelProto::parse_from_bytes(&saved).unwrap(),
            ModelProto::parse_from_bytes(&bytes).unwrap()
        );
    }
}

#[test]
fn a_doc_string_need_not_be_utf_8() {
    let bytes = parse(EVERYTHING).write_to_bytes().unwrap();
    let mut bytes = Model::from_bytes(bytes).unwrap().to_bytes();
    let place = bytes.windows(6).position(|window| window == b"a node").unwrap();
    bytes[place] = 0xe4;
    assert_eq!(Model::from_bytes(bytes.clone()).unwrap().to_bytes(), bytes);
}

#[test]
fn what_a_rewrite_does_not_touch_survives() {
    let mut original = parse(EVERYTHING);
    let mut result = tiled(&original);
    let (old, new) = (original.graph.as_mut().unwrap(), result.graph.as_mut().unwrap());
    assert_eq!(new.node.iter().filter(|node| node.op_type == "Conv").count(), 2);
    old.node.remove(0);
    new.node.retain(|node| !["Slice", "Conv", "Concat"].contains(&&*node.op_type));
    new.initializer.truncate(old.initializer.len());
    assert_eq!(result, original);
}

#[test]
fn an_old_model_stays_old() {
    let original = parse(IR_3);
    let result = tiled(&original);
    assert_eq!((result.ir_version, &result.opset_import), (3, &original.opset_import));
    assert_eq!(
        (&result.graph.input, &result.graph.initializer),
        (&original.graph.input, &original.graph.initializer)
    );
    let slices = result.graph.node.iter().filter(|node| node.op_type == "Slice");
    assert_eq!(slices.map(|node| (node.input.len(), node.attribute.len())).collect::<Vec<_>>(), [(1, 3); 2]);
}

#[test]
fn damaged_files_are_refused_and_the_old_output_stays() {
    let edited = |old: &str, new: &str| {
        assert!(IR_3.contains(old));
        parse(&IR_3.replace(old, new)).write_to_bytes().unwrap()
    };
    let whole = parse(IR_3).write_to_bytes().unwrap();
    let nested =
        (0..25).fold(String::new(), |inner, _| format!("node {{ attribute {{ g {{ {inner} }} }} }}"));
    let cases = [
        (Vec::new(), "the file is empty"),
        (whole[..whole.len() / 2].into(), "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), "git lfs pull"),
        (b"PK\x03\x04".into(), "zip archive"),
        (b"\x1c\0\0\0TFL3".into(), "TensorFlow Lite"),
        (b"\n\n<!DOCTYPE html>".into(), "web page"),
        (edited("version: 8", "version: 999"), "opset 999"),
        (edited(r#"input: "x""#, r#"input: "y""#), "cycle through tensor `y`"),
        (edited(r#"input: "w""#, r#"input: "v""#), "`v`, which nothing defines"),
        (edited("dims: 2", "dims: 3"), "tensor `w` is damaged"),
        (edited("dim_value: 4", "dim_value: 2000000000000"), "limit"),
        (edited("dim { dim_value: 4 }", &"dim { dim_value: 1 }".repeat(31)), "limit"),
        (edited(r#"name: "old""#, &nested), "limit of 24"),
    ];
    let folder = Folder::new();
    folder.write("out.onnx", "earlier");
    for (bytes, words) in cases {
        folder.write("in.onnx", bytes);
        folder.refuses("tile in.onnx --slices 2 -o out.onnx", words);
    }
    fs::File::create(folder.path("in.onnx")).unwrap().set_len(1 << 31).unwrap();
    folder.refuses("tile in.onnx --slices 2 -o out.onnx", "limit of 2147483647 bytes");
    assert_eq!(folder.read("out.onnx"), "earlier");
}
