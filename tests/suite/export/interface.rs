//! What a program sees of the C, and what the options change.

use aidge_rs::export::{ExportError, Target, Weights};
use aidge_rs::recipes::Budget;

use super::*;

#[test]
fn a_budget_bounds_the_arena_and_the_buffers() {
    let model = small_network(1);
    let free = export(&model, &Options::default()).unwrap();
    let budget = free.buffer_bytes() + free.arena_bytes() / 4;
    let (program, folder) = written(&model, &options(|options| options.memory = Some(Budget::Bytes(budget))));
    assert!(program.arena_bytes() + program.buffer_bytes() <= budget && program.steps() > free.steps());
    assert_eq!(program.weight_bytes(), free.weight_bytes());
    assert_self_test_passes(&program, folder.path(), SANITIZED);
}

#[test]
fn the_least_memory_that_a_refusal_names_is_enough() {
    let within =
        |bytes| export(&small_network(1), &options(|options| options.memory = Some(Budget::Bytes(bytes))));
    let Err(ExportError::OverBudget { least, .. }) = within(100) else { panic!("100 bytes are enough") };
    let program = within(least).unwrap();
    assert!(program.arena_bytes() + program.buffer_bytes() <= least);
}

#[test]
fn the_self_test_notices_other_weights() {
    let (_, folder) = written(&small_network(1), &Options::default());
    let (path, source) = (folder.path().join("model.c"), text(folder.path().join("model.c")));
    let (code, weights) = source.split_once(".at_").unwrap();
    fs::write(path, format!("{code}.at_{}", weights.replacen(" 0.", " 1.", 1))).unwrap();
    let run = build_and_run("test/model_test.c", &[folder.path()], &[]);
    assert!(!run.status.success() && run.stdout.starts_with(b"FAILED"));
}

#[test]
fn a_camera_image_goes_straight_into_an_8_bit_model() {
    let model = Model::load("models/mobilenet_int8.onnx").unwrap();
    let options =
        options(|options| (options.int8_io, options.channels_last, options.units) = (true, true, 3));
    let (program, folder) = written(&model, &options);
    let (input, output) = (&program.inputs()[0], &program.outputs()[0]);
    assert_eq!((input.dtype, &input.shape[..], output.dtype), (DType::I8, &[1, 128, 128, 3][..], DType::I8));
    assert!(text(folder.path().join("model.h")).contains("#define MODEL_INPUT_SCALE "));
    assert!(
        !text(folder.path().join("model_private.h")).contains("step_map_move"),
        "the image is transposed"
    );
    assert_eq!(recipe_files(folder.path()).len(), 3);
    assert_self_test_passes(&program, folder.path(), &["-O2", "-DTEST_TOLERANCE=0"]);
    assert!(matches!(export(&small_network(1), &options), Err(ExportError::NotQuantized)));
}

#[test]
fn two_models_link_and_run_batches_and_report_bad_indices() {
    let weights = Target::host().map_or(Weights::C, Weights::Elf);
    let batched = small_network(N);
    let (_, first) =
        written(&batched, &options(|options| (options.name, options.weights) = ("net".into(), weights)));
    let mut net = Net::new();
    let indices = net.graph.add_input("*/ \"odd\" ??/\n", Fact::new(DType::I64, [1])).unwrap();
    let table = net.graph.constant(Tensor::vector([10f32, 20.0, 30.0]));
    net.check(Op::Gather { axis: 0 }, &[table, indices]);
    let (_, second) = written(&net.model(), &options(|options| options.name = "table".into()));
    fs::write(first.path().join("main.c"), include_str!("two_models.c")).unwrap();
    let flags = [SANITIZED, &["-I", second.path().to_str().unwrap()]].concat();
    assert_succeeds(build_and_run("main.c", &[first.path(), second.path()], &flags));
}

#[test]
fn rows_that_depend_on_each_other_are_no_batch() {
    // Behind the root, random rows are all NaN.
    for first in [Unary::Neg, Unary::Sqrt] {
        let mut net = Net::new();
        let x = net.input(&[N, 32]);
        let x = net.add(first, &[x]);
        let weights = net.weights(&[32, 4]);
        let x = net.add(Op::MatMul, &[x, weights]);
        net.check(Op::Softmax { axis: 0, flatten: false }, &[x]);
        assert!(matches!(export(&net.model(), &Options::default()), Err(ExportError::NoBatch { .. })));
    }
}

#[test]
fn an_object_of_weights_names_its_machine() {
    let model = small_network(1);
    // The class and the machine, as the ELF header has them.
    for (target, class, machine) in [("x86-64", 2, 62), ("aarch64", 2, 183), ("thumbv7em-none-eabi", 1, 40)] {
        let weights = Weights::Elf(target.parse().unwrap());
        let (program, folder) = written(&model, &options(|options| options.weights = weights));
        let object = fs::read(folder.path().join("model_arrays.o")).unwrap();
        assert_eq!((&object[..4], object[4], object[18]), (&b"\x7fELF"[..], class, machine));
        assert!(
            object.len() > program.weight_bytes() && !text(folder.path().join("model.c")).contains(".at_")
        );
    }
}

#[test]
fn an_object_of_weights_leaves_a_program_its_branch_protection() {
    // The property's type, the size of its value, and the value: IBT and SHSTK; BTI, PAC and GCS.
    for (target, property) in
        [(Target::X86_64, [0xc000_0002u32, 4, 3]), (Target::AArch64, [0xc000_0000, 4, 7])]
    {
        let elf = options(|options| options.weights = Weights::Elf(target));
        let (_, folder) = written(&small_network(1), &elf);
        let object = fs::read(folder.path().join("model_arrays.o")).unwrap();
        let note = [&b"GNU\0"[..], property.map(u32::to_le_bytes).as_flattened()].concat();
        assert!(object.windows(note.len()).any(|bytes| bytes == note), "{target:?}");
    }
}

#[test]
fn the_self_test_of_a_model_that_rounds_floats_notices_a_tenth() {
    let mut net = Net::new();
    let x = net.input(&[1, 3, 9, 9]);
    let x = net.conv(x, padded(1), &[8, 3, 3, 3]);
    let x = net.rounded(x, 0.05, Tensor::scalar(0i8));
    let factor = net.graph.constant(Tensor::scalar(1.25f32));
    net.check(Binary::Mul, &[x, factor]);
    let (program, folder) = written(&net.model(), &Options::default());
    assert_self_test_passes(&program, folder.path(), &[]);

    let path = folder.path().join("model.c");
    fs::write(&path, text(&path).replace(" 1.25f,", " 1.375f,")).unwrap();
    assert!(build_and_run("test/model_test.c", &[folder.path()], &[]).stdout.starts_with(b"FAILED"));
}
