//! What the C offers for tree ensembles.

use aidge_rs::export::{Target, Weights};
use aidge_rs::recipes::{Budget, SplitEnsemble};
use aidge_rs::rewrite::Pipeline;

use super::*;

fn sample() -> Model {
    Model::load("models/boosted_trees.onnx").unwrap()
}

#[test]
fn batches_margins_and_labels_agree_in_every_form() {
    let elf = Target::host().map_or(Weights::C, Weights::Elf);
    let mut arenas = Vec::new();
    for (units, weights, memory) in [(3, Weights::C, None), (1, elf, Some(Budget::Least))] {
        let mut options = Options::default();
        (options.units, options.weights, options.memory) = (units, weights, memory);
        let (program, folder) = written(&sample(), &options);
        fs::write(folder.path().join("main.c"), include_str!("ensemble.c")).unwrap();
        assert_eq!(build_and_run("main.c", &[folder.path()], SANITIZED).status.code(), Some(0));
        arenas.push(program.arena_bytes());
    }
    assert!(arenas[1] < 256 && arenas[0] > 32 * arenas[1], "blocks of rows take {arenas:?}");
}

#[test]
fn each_unit_has_its_share_of_the_trees() {
    let mut options = Options::default();
    options.units = 3;
    let (_, folder) = written(&sample(), &options);
    let has_nodes = |file: &String| text(file).matches("_Alignas(32) uint16_t").count() == 1;
    assert_eq!(recipe_files(folder.path()).into_iter().filter(has_nodes).count(), 3);
}

#[test]
fn a_split_ensemble_keeps_its_labels() {
    let mut model = sample();
    assert_eq!(Pipeline::new().then(SplitEnsemble::new(2)).apply(&mut model).unwrap().changes.len(), 1);
    let (program, folder) = written(&model, &Options::default());
    assert!(text(folder.path().join("model.h")).contains("#define MODEL_LABELS 3\n"));
    assert_self_test_passes(&program, folder.path(), &[]);
}
