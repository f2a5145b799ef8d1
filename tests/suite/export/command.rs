//! The `export` command's summaries and exit statuses.

use super::*;

/// The exit status, all that it printed, and whether it made the folder.
fn run(model: &Model, arguments: &[&str]) -> (i32, String, bool) {
    let scratch = tempfile::tempdir().unwrap();
    model.save(scratch.path().join("model.onnx")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_aidge-rs"));
    let run = command
        .current_dir(&scratch)
        .args(["export", "model.onnx", "-o", "c"])
        .args(arguments)
        .output()
        .unwrap();
    let printed = String::from_utf8([run.stdout, run.stderr].concat()).unwrap();
    (run.status.code().unwrap(), printed, scratch.path().join("c").exists())
}

#[test]
fn the_summary_states_shapes_and_memory() {
    let (status, printed, _) = run(&small_network(1), &["--json", "--memory=8KiB", "--exclude-io"]);
    let summary: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((status, &summary["inputs"][0]["shape"]), (0, &serde_json::json!([1, 3, 32, 12])));
    assert!(summary["arena_bytes"].as_u64().unwrap() <= 8192);
}

#[test]
fn too_little_memory_is_a_no() {
    let (status, printed, has_written) = run(&small_network(1), &["--memory=1000"]);
    assert!(status == 1 && printed.contains("at least") && !has_written, "{printed}");
    assert!(printed.contains("--exclude-io") && !printed.contains("--io int8"), "{printed}");
    assert!(printed.contains("--input-rows"), "{printed}");
}

#[test]
fn what_the_c_cannot_do_is_refused_by_node_before_any_file() {
    let mut net = Net::new();
    let x = net.input(&[4]);
    net.check(Op::NonZero, &[x]);
    let (status, printed, has_written) = run(&net.model(), &[]);
    assert!(status == 2 && printed.contains("`nonzero` (NonZero)") && !has_written, "{printed}");
}

#[test]
fn a_name_must_be_one_in_c() {
    let (status, printed, has_written) = run(&small_network(1), &["--name=../x"]);
    assert!(status == 2 && printed.contains("`../x`") && !has_written, "{printed}");
}
