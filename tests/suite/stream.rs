//! Step models and Loops give the original's results, at every length.

use std::num::NonZeroUsize;

use aidge_rs::ops::{Binary, BlockOrder, Cell, Conv, ConvTranspose, Coordinates, Direction, Interpolation};
use aidge_rs::ops::{Op, PadMode, Pool, Recurrent, Reduce, Reduction, Resize, Unary, Window};
use aidge_rs::recipes::Budget;
use aidge_rs::stream::{Contract, ContractError};
use aidge_rs::workflows::{self, Error, FitOptions, Rewritten, Runtime, StreamOptions, StreamReport};
use aidge_rs::{Build, DType, Dim, Fact, Io, Model, Progress, Tensor, ValueId};

use crate::cli::Folder;
use crate::net::{N, Net, for_any, reloaded};

const CHANNELS: usize = 2;

fn try_stream(model: &Model, rows: usize) -> Result<Rewritten<StreamReport>, Error> {
    let mut options = StreamOptions::default();
    options.rows = NonZeroUsize::new(rows).unwrap();
    workflows::stream(model, &options, &Progress::default())
}

#[track_caller]
fn stream(model: &Model, rows: usize) -> Rewritten<StreamReport> {
    let step = try_stream(model, rows).unwrap_or_else(|error| panic!("{error}\n{}", model.graph()));
    assert!(step.report.verification.as_ref().unwrap().verified);
    step
}

fn signal() -> (Net, ValueId) {
    let net = Net::with_input(19, &[1, CHANNELS, N]);
    let x = net.x();
    (net, x)
}

fn conv(net: &mut Net, x: ValueId, kernel: usize, window: Window) -> ValueId {
    net.conv(x, Conv::new(window), &[CHANNELS, CHANNELS, kernel])
}

fn centred(net: &mut Net, x: ValueId) -> ValueId {
    conv(net, x, 3, Window::default().with_pads([1, 1]))
}

fn any_layer(net: &mut Net, x: ValueId) -> ValueId {
    let kernel = net.random.usize(1..=4);
    let stride = net.random.usize(1..=3);
    let pads = [net.random.usize(..kernel), net.random.usize(..kernel)];
    let window = Window::default().with_strides([stride]).with_pads(pads);
    match net.random.usize(..8) {
        0 => {
            let dilation = net.random.usize(1..=3);
            conv(net, x, kernel, window.with_dilations([dilation]))
        }
        1 => {
            let weights = net.weights(&[CHANNELS, CHANNELS, kernel]);
            let bias = net.weights(&[CHANNELS]);
            net.add(ConvTranspose::new(Conv::new(window)), &[x, weights, bias])
        }
        2 => {
            let mut pool = Pool::new(window.with_kernel([kernel]));
            pool.ceil_mode = net.random.bool();
            let is_average = net.random.bool();
            pool.count_include_pad = is_average && net.random.bool();
            net.add(if is_average { Op::AveragePool(pool) } else { Op::MaxPool(pool) }, &[x])
        }
        3 => {
            let mode = net.pick(&[PadMode::Constant, PadMode::Edge, PadMode::Reflect]);
            let amounts = [0, 0, net.random.i64(0..4), 0, 0, net.random.i64(0..4)];
            let amounts = net.graph.ints(&amounts);
            let fill = net.filled(&[], 0.5);
            let padded = net.add(Op::Pad { mode }, &[x, amounts, fill]);
            if net.random.bool() {
                padded
            } else {
                conv(net, padded, kernel, Window::default().with_strides([stride]))
            }
        }
        4 => {
            let end = net.pick(&[i64::MAX, -1, -3]);
            net.add_with(Op::Slice, x, &[&[pads[0] as i64], &[end], &[2], &[stride as i64]])
        }
        5 => {
            let mut resize = Resize::default();
            resize.mode = net.pick(&[Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic]);
            resize.coordinates = net.pick(&[Coordinates::HalfPixel, Coordinates::Asymmetric]);
            let scale = net.pick(&[2.0, 0.5, 4.0]);
            let scales = net.numbers(&[3], vec![1.0, 1.0, scale]);
            net.graph.add_node(resize.into(), &[Some(x), None, Some(scales)], 1).unwrap()[0]
        }
        6 => {
            let branch = centred(net, x);
            let branch = net.add(Unary::Tanh, &[branch]);
            net.add(Binary::Add, &[x, branch])
        }
        _ => {
            let x = net.requantized(x);
            let weights = net.quantized_weights(&[CHANNELS, CHANNELS, kernel], 0);
            let y = net.add(Conv::new(window), &[x, weights]);
            net.requantized(y)
        }
    }
}

#[test]
fn any_chain_of_local_layers_streams() {
    for_any(40, |choices| {
        let mut net = Net::choosing(choices).in_opset(19);
        let mut x = net.input(&[1, CHANNELS, N]);
        for _ in 0..net.random.usize(1..=3) {
            x = any_layer(&mut net, x);
        }
        let rows = net.random.usize(1..6);
        stream(&net.giving(&[x]), rows);
    });
}

#[test]
fn a_step_model_run_by_hand_gives_the_filtered_signal() {
    let mut net = Net::with_input(17, &[1, 1, N]);
    let taps = net.numbers(&[1, 1, 3], vec![1.0, 10.0, 100.0]);
    let y = net.add(Conv::new(Window::default().with_pads([1, 1])), &[net.x(), taps]);
    let model = reloaded(&stream(&net.giving(&[y]), 2).model);
    let contract = Contract::read(&model).unwrap().unwrap();
    assert_eq!((contract.outputs[0].delay, contract.outputs[0].length.as_ref().unwrap().of(3)), (1, 3));

    let mut states = vec![Tensor::vector([0i64]), Tensor::new([1, 1, 2], vec![0f32; 2]).unwrap()];
    let mut rows = Vec::new();
    for step in [[1f32, 2.0], [3.0, 1e30]] {
        let mut inputs = vec![
            ("x", Tensor::new([1, 1, 2], step.to_vec()).unwrap()),
            ("stream.length", Tensor::scalar(3i64)),
        ];
        inputs.extend(contract.states.iter().map(|state| state.input.as_str()).zip(states));
        let mut outputs = model.run(&inputs).unwrap().into_iter().map(|(_, tensor)| tensor);
        rows.extend(outputs.next().unwrap().values::<f32>().unwrap().iter().copied());
        states = outputs.collect();
    }
    assert_eq!(rows[1..], [210.0, 321.0, 32.0]);
}

#[test]
fn the_command_drives_a_step_model_over_a_file_of_any_length() {
    let folder = Folder::new();
    let mut net = Net::with_input(17, &[1, 1, N]);
    let taps = net.numbers(&[1, 1, 5], vec![0.1, 0.2, 0.4, 0.2, 0.1]);
    let y = net.add(Conv::new(Window::default().with_pads([2, 2])), &[net.x(), taps]);
    let original = net.giving(&[y]);
    original.save(folder.path("whole.onnx")).unwrap();
    stream(&original, 64).model.save(folder.path("step.onnx")).unwrap();
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: 16_000,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut writer = hound::WavWriter::create(folder.path("in.wav"), spec).unwrap();
    for sample in 0..400 {
        writer.write_sample((sample as f32 / 7.0).sin() / 2.0).unwrap();
    }
    writer.finalize().unwrap();

    let [whole, stepped] = ["whole", "step"].map(|name| {
        folder.call(&format!("run {name}.onnx --input in.wav -o {name}.wav"), 0);
        let reader = hound::WavReader::open(folder.path(&format!("{name}.wav"))).unwrap();
        reader.into_samples().collect::<Result<Vec<f32>, _>>().unwrap()
    });
    assert_eq!((whole.len(), stepped.len()), (400, 400));
    assert!(whole.iter().zip(&stepped).all(|(a, b)| (a - b).abs() < 1e-5));
}

#[test]
fn the_c_of_a_step_holds_one_joined_state_at_a_time() {
    const CHANNELS: usize = 24;
    const DILATION: usize = 16;
    let mut net = Net::with_input(17, &[1, CHANNELS, N]);
    let causal = Conv::new(Window::default().with_dilations([DILATION]).with_pads([2 * DILATION, 0]));
    let skip = net.conv(net.x(), causal.clone(), &[CHANNELS, CHANNELS, 3]);
    let inner = net.conv(skip, causal.clone(), &[CHANNELS, CHANNELS, 3]);
    let inner = net.conv(inner, causal, &[CHANNELS, CHANNELS, 3]);
    let y = net.add(Binary::Add, &[skip, inner]);
    let step = stream(&net.giving(&[y]), 1).model;
    let arena = aidge_rs::export::export(&step, &Default::default()).unwrap().arena_bytes();
    let joined = 4 * CHANNELS * (2 * DILATION + 1);
    assert!(arena < joined + joined / 5, "{arena} for a joined state of {joined}");
}

#[test]
fn padding_that_was_taken_at_one_length_is_reported() {
    let mut net = Net::new();
    let x = net.input(&[1, 2, 40]);
    let mut window = Window::default().with_strides([2]);
    window.auto_pad = aidge_rs::ops::AutoPad::SameUpper;
    let y = conv(&mut net, x, 3, window);
    assert_eq!(stream(&net.giving(&[y]), 4).report.made_for_length, Some(40));
}

#[test]
fn a_causal_network_has_no_delay_and_needs_no_length() {
    let (mut net, x) = signal();
    let padded = conv(&mut net, x, 3, Window::default().with_dilations([2]).with_pads([4, 4]));
    let cropped = net.add_with(Op::Slice, padded, &[&[0], &[-4], &[2]]);
    let y = net.add(Binary::Add, &[x, cropped]);
    let report = stream(&net.giving(&[y]), 3).report;
    assert_eq!((report.stream.length, report.stream.outputs[0].delay), (None, 0));
    assert_eq!(report.state_bytes, 4 * CHANNELS * size_of::<f32>());
}

#[test]
fn reductions_give_their_result_after_the_end() {
    for kind in [Reduction::Mean, Reduction::Max, Reduction::L2] {
        let (mut net, x) = signal();
        let y = conv(&mut net, x, 3, Window::default().with_strides([2]).with_pads([1, 1]));
        let reduced = net.add_with(Reduce::new(kind), y, &[&[2]]);
        let y = net.add(Unary::Neg, &[reduced]);
        let contract = stream(&net.giving(&[y]), 3).report.stream;
        assert_eq!((contract.inputs[0].rows, contract.outputs[0].axis), (Some(4), None));
    }
}

/// Every step's state, and the last one, of a layer behind a Conv that looks ahead.
fn recurrent(direction: Direction) -> Model {
    let (mut net, x) = signal();
    let y = centred(&mut net, x);
    let sequence = net.transpose(y, &[2, 0, 1]);
    let [weights, state_weights] = [CHANNELS, 3].map(|inputs| net.weights(&[1, 12, inputs]));
    let first = net.weights(&[1, 1, 3]);
    let mut layer = Recurrent::new(Cell::Lstm, 3);
    layer.direction = direction;
    let inputs = [Some(sequence), Some(weights), Some(state_weights), None, None, Some(first)];
    let results = net.graph.add_node(Op::Recurrent(layer), &inputs, 2).unwrap();
    net.giving(&results)
}

#[test]
fn a_recurrent_layer_starts_at_its_first_real_row() {
    let contract = stream(&recurrent(Direction::Forward), 3).report.stream;
    assert_eq!(Vec::from_iter(contract.outputs.iter().map(|output| output.axis)), [Some(0), None]);
}

#[test]
fn a_model_of_one_length_streams_along_axis_two() {
    let mut net = Net::with_input(17, &[N, 4, 6, 5]);
    let y = net.padded_conv(net.x(), 4);
    let y = net.add(Op::DepthToSpace { block: 2, order: BlockOrder::Crd }, &[y]);
    let report = stream(&net.giving(&[y]), 1).report;
    assert_eq!((report.stream.outputs[0].rows, report.stream.outputs[0].delay), (Some(2), 2));
    assert!(report.verified_lengths.len() > 3);
}

#[test]
fn what_cannot_stream_is_refused_with_its_reason() {
    let with = |layer: fn(&mut Net, ValueId) -> ValueId| {
        let (mut net, x) = signal();
        let y = layer(&mut net, x);
        net.giving(&[y])
    };
    let refusals = [
        (recurrent(Direction::Reverse), "it runs backwards"),
        (with(|net, x| net.add(Op::Softmax { axis: 2, flatten: false }, &[x])), "it needs the whole axis"),
        (
            with(|net, x| net.add_with(Op::Pad { mode: PadMode::Wrap }, x, &[&[0, 0, 1, 0, 0, 1]])),
            "it wraps around",
        ),
        (
            with(|net, x| {
                let mean = net.add(Op::GlobalAveragePool, &[x]);
                net.add(Binary::Sub, &[x, mean])
            }),
            "only known at the input's end",
        ),
        (stream(&with(centred), 1).model, "a step model already"),
    ];
    for (model, reason) in refusals {
        let message = try_stream(&model, 1).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn metadata_that_is_damaged_or_too_new_is_refused() {
    let (mut net, x) = signal();
    let y = centred(&mut net, x);
    let mut model = stream(&net.giving(&[y]), 1).model;
    let text = model.metadata("aidge.stream").unwrap();
    let mut read = |text: &str| {
        model.set_metadata("aidge.stream", text);
        Contract::read(&model).unwrap_err()
    };
    assert_eq!(read(r#"{"version": 2}"#), ContractError::TooNew(2));
    assert!(matches!(read(&text[1..]), ContractError::Damaged(_)));
    assert!(read(&text.replace("state.0.next", "gone")).to_string().contains("no output `gone`"));
}

/// A network on images of any size, with `middle` between two Convs.
fn on_images(middle: impl FnOnce(&mut Net, ValueId) -> ValueId) -> Model {
    let mut net = Net::new().in_opset(17);
    let shape = [1.into(), 1.into(), Dim::named("H"), Dim::named("W")];
    let x = net.graph.add_input("x", Fact::new(DType::F32, shape)).unwrap();
    let window = Window::default().with_pads([1, 1, 1, 1]);
    let wide = net.conv(x, Conv::new(window.clone()), &[8, 1, 3, 3]);
    let wide = middle(&mut net, wide);
    let y = net.conv(wide, Conv::new(window), &[1, 8, 3, 3]);
    net.giving(&[y])
}

fn fit(model: &Model, memory: Budget) -> Result<Rewritten, Error> {
    let mut options = FitOptions::new(memory);
    options.io = Io::Excluded;
    options.runtime = Some(Runtime::OnnxRuntime);
    options.plan_shapes = vec!["1x1x400x60".parse().unwrap()];
    workflows::fit(model, &options, &Progress::default())
}

/// How many Loops `model` takes in its least memory. The result must keep its open sizes.
#[track_caller]
fn loops(model: &Model) -> usize {
    let fitted = fit(model, Budget::Least).unwrap();
    assert!(fitted.report.verification.unwrap().verified);
    assert!(fitted.report.after.peak_bytes < fitted.report.before.peak_bytes);
    let result = reloaded(&fitted.model);
    let graph = result.graph();
    assert_eq!(graph[graph.inputs()[0]].fact(), model.graph()[model.graph().inputs()[0]].fact());
    graph.nodes().filter(|&node| *graph[node].op() == Op::Loop).count()
}

#[test]
fn local_layers_take_one_loop_and_its_least_budget_is_the_least() {
    let model = on_images(|net, x| net.add(Unary::Tanh, &[x]));
    assert_eq!(loops(&model), 1);
    let Err(Error::OverBudget { least, .. }) = fit(&model, Budget::Bytes(1)) else { panic!("it fits") };
    assert!(fit(&model, Budget::Bytes(least - 1)).is_err());
    assert_eq!(fit(&model, Budget::Bytes(least)).unwrap().report.after.peak_bytes, least);
}

#[test]
fn statistics_take_a_loop_of_their_own() {
    let gated = on_images(|net, x| {
        let mean = net.add(Op::GlobalAveragePool, &[x]);
        let gate = net.add(Unary::Sigmoid, &[mean]);
        net.add(Binary::Mul, &[x, gate])
    });
    let normalized = on_images(|net, x| {
        let [scale, bias] = [(); 2].map(|()| net.positive_weights(&[8]));
        net.add(Op::InstanceNormalization { epsilon: 1e-5 }, &[x, scale, bias])
    });
    assert!(loops(&gated) >= 2 && loops(&normalized) >= 2);
}

#[test]
fn a_resize_to_the_size_of_another_tensor_runs_in_bands() {
    for mode in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic] {
        let model = on_images(|net, x| {
            let small = net.conv(x, Conv::new(Window::default().with_strides([3, 3])), &[8, 8, 1, 1]);
            let sizes = net.add(Op::Shape { start: 0, end: None }, &[x]);
            let mut resize = Resize::default();
            resize.mode = mode;
            net.graph.add_node(resize.into(), &[Some(small), None, None, Some(sizes)], 1).unwrap()[0]
        });
        assert_eq!(loops(&model), 2);
    }
}
