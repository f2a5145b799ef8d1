//! `inspect`, and printing in general.

use std::process::Command;

use serde_json::json;

use crate::cli::{Folder, network};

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
fn a_report_never_replaces_a_model() {
    Folder::new().refuses("inspect --html net.onnx net.onnx", "will not write");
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
