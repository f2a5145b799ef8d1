//! The options and exit statuses that commands share.

use serde_json::json;

use crate::cli::{Folder, bottleneck};

const REWRITES: [&str; 4] = ["tile --slices 2", "fit --memory min", "simplify", "apply inline"];
const READERS: [&str; 5] = ["match Conv", "verify m.onnx", "run", "inspect", "export -o c"];

#[test]
fn every_command_takes_the_options_that_are_for_it() {
    let folder = Folder::new();
    folder.save("m.onnx", bottleneck(aidge_rs::Dim::named("side")));
    let shared = "m.onnx --input-shape 1x1x8x8 --freeze-defaults --threads 2";
    folder.call(&format!("run {shared} -o x.npy"), 0);
    for command in REWRITES {
        let summary = folder.json(&format!("{command} {shared} --input x.npy --tolerance 1e-3 -o out.onnx"));
        assert_eq!(summary["after"]["macs"], 2 * 16 * 64 * 9, "{command}");
        assert_eq!(folder.json(&format!("{command} {shared} --no-verify"))["verification"], json!(null));
    }
    for name in ["tiled", "fitted", "simplified", "inline"] {
        assert_eq!(folder.json(&format!("inspect m.{name}.onnx"))["inputs"][0]["shape"], json!([1, 1, 8, 8]));
    }
    for command in READERS {
        assert!(folder.json(&format!("{command} {shared}")).is_object(), "{command}");
    }
    for command in ["fit --memory 4000", "run --memory 4000", "export -o c --memory 4000", "inspect"] {
        folder.call(&format!("{command} {shared} --exclude-io"), 0);
    }
}

#[test]
fn a_missing_model_is_status_2_everywhere() {
    let folder = Folder::new();
    for command in REWRITES.into_iter().chain(READERS) {
        folder.refuses(&format!("{command} m.onnx"), "cannot load m.onnx");
    }
}

#[test]
fn a_budget_that_cannot_be_met_is_status_1_and_writes_nothing() {
    let folder = Folder::new();
    for command in ["fit", "run", "export"] {
        let printed = folder.call(&format!("{command} net.onnx --memory 16 -o out"), 1);
        assert!(printed.stdout.is_empty() && printed.stderr.contains(" 16"), "{}", printed.stderr);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn the_same_input_gives_the_same_bytes_on_any_number_of_threads() {
    let folder = Folder::new();
    folder.save("m.onnx", bottleneck(16.into()));
    let [first, second] = [1, 3].map(|threads| {
        let summary = folder.json(&format!("fit m.onnx --memory 8KiB --threads {threads}"));
        assert!(summary["before"]["peak_bytes"].as_u64() > Some(8192));
        std::fs::read(folder.path("m.fitted.onnx")).unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn wrong_arguments_are_named() {
    let folder = Folder::new();
    let cases = [
        ("tile net.onnx --slices 0", "1 to 65536"),
        ("tile net.onnx --slices 65537", "1 to 65536"),
        ("tile net.onnx --slices 2 --axis 9", "no axis 9"),
        ("tile net.onnx --slices 2 --node absent", "no node `absent`"),
        ("tile net.onnx --slices 2 -o .", "it is a folder"),
        ("tile net.onnx --slices 2 -o new/", "it is a folder"),
        ("tile net.onnx --slices 2 -o -", "name a file"),
        ("fit net.onnx --memory plenty", "256KiB"),
        ("fit net.onnx", "--memory"),
        ("fitt net.onnx", "'fit'"),
    ];
    cases.into_iter().for_each(|(line, words)| folder.refuses(line, words));
}

#[test]
fn bash_completion_has_a_case_for_each_command() {
    let script = Folder::new().call("completions bash", 0).stdout;
    let names = script.lines().filter_map(|line| line.trim().strip_prefix("cmd=\"")?.strip_suffix('"'));
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    assert!(names.len() > 10);
    names.into_iter().for_each(|name| assert!(script.contains(&format!(" {name})")), "{name}"));
}
