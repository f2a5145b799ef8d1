//! A network that is built from seeded random choices.

use aidge_rs::ops::{AutoPad, Conv, Op, Quantization, Window};
use aidge_rs::{Build, DType, Fact, Graph, Model, Tensor, ValueId};

pub struct Net {
    pub graph: Graph,
    pub random: fastrand::Rng,
}

impl Net {
    pub fn new(seed: u64) -> Self {
        Self { graph: Graph::new(19), random: fastrand::Rng::with_seed(seed) }
    }

    pub fn input(&mut self, shape: &[usize]) -> ValueId {
        let name = format!("x{}", self.graph.inputs().len());
        self.graph.add_input(&name, Fact::new(DType::F32, shape.iter().copied())).unwrap()
    }

    pub fn finish(mut self, outputs: &[ValueId]) -> Model {
        for (index, &output) in outputs.iter().enumerate() {
            self.graph.add_output(&format!("y{index}"), output).unwrap();
        }
        Model::new(self.graph)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn shape(&self, value: ValueId) -> Vec<usize> {
        self.graph.fact(value).fixed_shape().unwrap()
    }

    pub fn add(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> ValueId {
        self.graph.add(op, inputs).unwrap()
    }

    /// `op` on `x` and lists of integers.
    pub fn add_with(&mut self, op: impl Into<Op>, x: ValueId, lists: &[&[i64]]) -> ValueId {
        let inputs: Vec<_> = [x].into_iter().chain(lists.iter().map(|list| self.graph.ints(list))).collect();
        self.add(op, &inputs)
    }

    pub fn weights(&mut self, shape: &[usize]) -> ValueId {
        let values = (0..shape.iter().product()).map(|_| self.random.f32() - 0.5).collect();
        self.graph.constant(Tensor::new(shape, values).unwrap())
    }

    /// A window of any geometry that fits `x`, with less padding than it is wide.
    pub fn window(&mut self, x: ValueId) -> Window {
        let mut window = Window::default();
        for size in self.shape(x).split_off(2) {
            let dilation = self.pick(&[1, 1, 1, 2, 3]);
            window.kernel.push(self.random.usize(1..=4).min(size.div_ceil(dilation)));
            window.dilations.push(dilation);
            window.strides.push(self.pick(&[1, 1, 1, 2, 3]));
        }
        match self.pick(&[None, None, None, Some(AutoPad::SameUpper), Some(AutoPad::SameLower)]) {
            Some(auto_pad) if !window.strides.contains(&3) => window.auto_pad = auto_pad,
            _ => window.pads = window.kernel.repeat(2).iter().map(|&k| self.random.usize(..k)).collect(),
        }
        window
    }

    /// A convolution of `x`, with any groups, and with or without a bias.
    pub fn conv(&mut self, x: ValueId, window: Window) -> ValueId {
        let (conv, shape) = self.filter(x, window);
        let (inputs, count) =
            ([x, self.weights(&shape), self.weights(&shape[..1])], self.random.usize(2..=3));
        self.add(conv, &inputs[..count])
    }

    /// As [`conv`](Self::conv), in a QDQ group with a scale for each filter.
    pub fn quantized_conv(&mut self, x: ValueId, window: Window) -> ValueId {
        let (conv, shape) = self.filter(x, window);
        let bytes = (0..shape.iter().product()).map(|_| self.random.i8(..)).collect();
        let scales: Vec<_> = (0..shape[0]).map(|_| self.pick(&[1f32 / 256.0, 1.0 / 512.0])).collect();
        let stored =
            [Tensor::new(shape, bytes).unwrap(), Tensor::vector(scales)].map(|it| self.graph.constant(it));
        let mut per_filter = Quantization::default();
        per_filter.axis = 0;
        let weights = self.add(Op::DequantizeLinear(per_filter), &stored);
        let sums = self.add(conv, &[x, weights]);
        self.requantized(sums)
    }

    pub fn requantized(&mut self, x: ValueId) -> ValueId {
        let [scale, zero] =
            [Tensor::scalar(1f32 / 32.0), Tensor::scalar(-7i8)].map(|it| self.graph.constant(it));
        let bytes = self.add(Op::QuantizeLinear(Quantization::default()), &[x, scale, zero]);
        self.add(Op::DequantizeLinear(Quantization::default()), &[bytes, scale, zero])
    }

    /// A convolution for `x`, and the shape of its weights.
    pub fn filter(&mut self, x: ValueId, window: Window) -> (Conv, Vec<usize>) {
        let channels = self.shape(x)[1];
        let groups = self.pick(&[1, 1, channels, 2 - channels % 2]);
        let filters = groups * self.random.usize(1..=4usize.div_ceil(groups));
        let shape = [&[filters, channels / groups], &window.kernel[..]].concat();
        (Conv::new(window).with_groups(groups), shape)
    }
}
