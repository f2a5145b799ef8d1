//! `inspect`, and printing in general.

use std::process::Command;

use serde_json::json;

use crate::cli::{Folder, bottleneck, network};

#[test]
fn the_figures_and_the_peak_are_right() {
    let folder = Folder::new();
    let told = folder.json("inspect net.onnx --layers");
    assert_eq!([&told["nodes"], &told["macs"], &told["peak_bytes"]], [4, 4 * 64 * 9, 4 * 64 + 4 * 4 * 64]);
    assert_eq!(
        told["peak"]["live"][1],
        json!({ "name": "image", "type": "float32", "shape": [1, 1, 8, 8], "bytes": 256 })
    );
    assert_eq!(told["layers"][3]["receptive_field"], "3x3");
    assert_eq!(folder.json("inspect net.onnx --exclude-io")["peak_bytes"], 1024);
    assert!(folder.call("inspect net.onnx", 0).stdout.contains("The peak is at Conv `conv`"));
}

#[test]
fn names_stay_text_everywhere() {
    let folder = Folder::new();
    folder.save("odd.onnx", network("\"><script>\\\x1b[2J&lt;", 8.into()));
    let printed = folder.call("inspect odd.onnx odd.onnx --html page.html --dot graph.dot", 0);
    assert!(!printed.stdout.contains('\x1b'));
    let page = folder.read("page.html");
    assert!(!page.contains("<script") && page.contains(r"&quot;&gt;&lt;script&gt;\\u{1b}[2J&amp;lt;"));
    assert!(folder.read("graph.dot").contains(r#"label="\"><script>\\\\u{1b}[2J&amp;lt;"]"#));
}

#[test]
fn the_peak_of_an_8_bit_model_is_made_of_8_bit_tensors() {
    let folder = Folder::new();
    std::fs::copy("models/mobilenet_int8.onnx", folder.path("int8.onnx")).unwrap();
    let told = folder.json("inspect int8.onnx --exclude-io");
    let live = told["peak"]["live"].as_array().unwrap();
    assert!(
        live.len() > 1 && live.iter().all(|it| it["type"].as_str().unwrap().ends_with("int8")),
        "{live:?}"
    );
}

#[test]
fn bands_are_counted_and_drawn() {
    let folder = Folder::new();
    folder.save("m.onnx", bottleneck(16.into()));
    for (depth, regions) in [(1, "2 regions"), (2, "1 region")] {
        let bands = format!("2 layers in {regions}, with up to 4 bands");
        assert!(folder.call(&format!("tile m.onnx --slices 4 --depth {depth}"), 0).stdout.contains(&bands));
        assert!(folder.call("inspect m.tiled.onnx", 0).stdout.contains(&bands));
    }
    let graph = folder.call("inspect m.onnx m.tiled.onnx --dot -", 0).stdout;
    assert!(graph.starts_with("digraph") && graph.ends_with("}\n"));
    assert_eq!(graph.matches(r##"fillcolor="#"##).count(), 8);
}

#[test]
fn a_size_without_a_name_is_a_question_mark() {
    let folder = Folder::new();
    folder.save("m.onnx", network("image", aidge_rs::Dim::Unknown));
    assert!(folder.call("inspect m.onnx", 0).stdout.contains("image: float32 1x1x?x?\n"));
    let told = folder.json("inspect m.onnx --input-shape -1x1x8x?");
    assert_eq!((&told["inputs"][0]["shape"], &told["complete"]), (&json!(["?", 1, 8, "?"]), &json!(false)));
}

#[test]
fn a_report_never_replaces_a_model_or_the_other_report() {
    let folder = Folder::new();
    folder.refuses("inspect --html net.onnx net.onnx", "will not write");
    folder.refuses("inspect --html out --dot out net.onnx", "the same file");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let done =
        Command::new(env!("CARGO_BIN_EXE_aidge-rs")).args(["completions", "bash"]).stdout(writer).output();
    let done = done.unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
}
