//! Detectors that end in NonMaxSuppression.

use aidge_rs::ValueId;
use aidge_rs::ops::{NonMaxSuppression, Reduce, Reduction};

use super::*;

/// Adds the suppression of 40 boxes in 2 classes, and returns the rows that it picks and their boxes.
fn detect(net: &mut Net, has_centres: bool) -> [ValueId; 2] {
    let boxes = net.input(&[1, 40, 4]);
    let boxes = net.add(Unary::Sigmoid, &[boxes]);
    let scores = net.input(&[1, 2, 40]);
    let most_per_class = net.ints(&[30]);
    let [most_overlap, threshold] = [0.2f32, 0.1].map(|number| net.constant(Tensor::vector([number])));
    let mut suppression = NonMaxSuppression::default();
    suppression.center_point_box = has_centres;
    let picks = net
        .add(Op::NonMaxSuppression(suppression), &[boxes, scores, most_per_class, most_overlap, threshold]);
    let column = net.slice(picks, 1, 2..3).unwrap();
    let indices = net.reshape(column, &[-1]).unwrap();
    [picks, net.add(Op::Gather { axis: 1 }, &[boxes, indices])]
}

#[test]
fn boxes_are_padded_and_counted() {
    let mut net = Net::new();
    for has_centres in [false, true] {
        for result in detect(&mut net, has_centres) {
            net.output(result);
        }
    }
    let shapes = |program: &CProgram| Vec::from_iter(program.outputs().iter().map(|port| port.shape.clone()));
    let (few, folder) = written(&net.model(), &options(|options| options.most_boxes = Some(3)));
    assert_eq!(shapes(&few), [&[3, 3][..], &[1, 3, 4], &[3, 3], &[1, 3, 4], &[], &[]]);
    assert_self_test_passes(&few, folder.path(), SANITIZED);
    assert_eq!(shapes(&export(&net.model(), &Options::default()).unwrap())[0], [60, 3]);
    assert_agrees(net, &["suppress"]);
}

#[test]
fn the_picks_are_those_that_a_reader_would_make() {
    let mut net = Net::new();
    let [picks, _] = detect(&mut net, false);
    let (_, folder) = written(&net.giving(&[picks]), &Options::default());
    fs::write(folder.path().join("main.c"), include_str!("detection.c")).unwrap();
    assert_succeeds(build_and_run("main.c", &[folder.path()], SANITIZED));
}

#[test]
fn a_node_that_mixes_the_boxes_is_refused() {
    let mixers = [Reduce::new(Reduction::Sum).into(), Op::Softmax { axis: 1, flatten: false }];
    for op in mixers {
        let mut net = Net::new();
        let [_, boxes] = detect(&mut net, false);
        net.check(op, &[boxes]);
        let error = export(&net.model(), &Options::default()).unwrap_err();
        assert!(error.to_string().contains("it does not treat each box"), "{error}");
    }
}

#[test]
fn a_node_that_drops_boxes_is_refused() {
    let mut net = Net::new();
    let [picks, _] = detect(&mut net, false);
    let bounds = [1, i64::MAX].map(|bound| net.ints(&[bound]));
    net.check(Op::Slice, &[picks, bounds[0], bounds[1]]);
    let error = export(&net.model(), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("it does not treat each box"), "{error}");
}
