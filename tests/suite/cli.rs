//! A scratch folder in which to run the command.

use std::fs;
use std::path::PathBuf;

use aidge_rs::ops::{Conv, Unary, Window};
use aidge_rs::{Build, DType, Dim, Fact, Graph, Model};
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    /// Holds `net.onnx`, a small model with an 8x8 input.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.save("net.onnx", network("image", 8.into()));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, graph: Graph) {
        Model::new(graph).save(self.path(name)).unwrap();
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs the command and checks its exit status. Single quotes keep words together.
    #[track_caller]
    pub fn call(&self, line: &str, status: i32) -> Printed {
        let words = line.split('\'').enumerate().flat_map(|(k, part)| match k % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let assert = cargo_bin_cmd!("aidge-rs").current_dir(self.0.path()).args(words).assert().code(status);
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        Printed { stdout: text(&assert.get_output().stdout), stderr: text(&assert.get_output().stderr) }
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.call(&format!("{line} --json"), 0).stdout).unwrap()
    }

    /// Checks that the command exits with 2 and says `words`, on standard error alone.
    #[track_caller]
    pub fn refuses(&self, line: &str, words: &str) {
        let Printed { stdout, stderr } = self.call(line, 2);
        assert!(stdout.is_empty() && stderr.contains(words), "{line}: {stderr}");
    }
}

/// `y = Tanh(Relu(Relu(Conv(input))))`, from one channel to four, on a square of `size`.
pub fn network(input: &str, size: Dim) -> Graph {
    let mut graph = Graph::new(17);
    let x = graph.add_input(input, Fact::new(DType::F32, [1.into(), 1.into(), size.clone(), size])).unwrap();
    let weight =
        ndarray::Array4::from_shape_fn((4, 1, 3, 3), |(m, _, i, j)| (m + i) as f32 / 8.0 - j as f32 / 4.0);
    let weight = graph.constant(weight);
    let conv = graph.add(Conv::new(Window::default().with_pads([1; 4])), &[x, weight]).unwrap();
    let y = [Unary::Relu, Unary::Relu, Unary::Tanh].into_iter().try_fold(conv, |x, op| graph.add(op, &[x]));
    graph.add_output("y", y.unwrap()).unwrap();
    graph
}

/// Two convolutions, from one channel to sixteen and back, so that tiling saves memory.
pub fn bottleneck(size: Dim) -> Graph {
    let mut graph = Graph::new(17);
    let x =
        graph.add_input("image", Fact::new(DType::F32, [1.into(), 1.into(), size.clone(), size])).unwrap();
    let y = [(16, 1, 3, 3), (1, 16, 3, 3)].into_iter().try_fold(x, |x, shape| {
        let weight =
            graph.constant(ndarray::Array4::from_shape_fn(shape, |(m, c, i, j)| (m + c + i * j) as f32));
        graph.add(Conv::new(Window::default().with_pads([1; 4])), &[x, weight])
    });
    graph.add_output("y", y.unwrap()).unwrap();
    graph
}
