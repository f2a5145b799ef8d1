//! Message passing as exporters spell it: gathers, arithmetic and a scatter.

use fastrand::Rng;

use crate::graph::{Build, Graph, ValueId};
use crate::ops::{Binary, Op, Reduce, Reduction, ScatterReduction};
use crate::tensor::{DType, Fact, Tensor};

pub(crate) const NODES: usize = 12;
pub(crate) const EDGES: usize = 40;

/// A network under construction on one set of edges.
pub(crate) struct Network {
    pub graph: Graph,
    pub random: Rng,
    pub sources: ValueId,
    pub destinations: ValueId,
}

/// Sources and destinations. In-degrees vary widely, the last nodes have none, and some indices are negative.
pub(crate) fn edges(random: &mut Rng) -> Tensor {
    let nodes = NODES as i64;
    let mut ends: Vec<_> = (0..EDGES).map(|_| random.i64(-nodes..nodes)).collect();
    ends.extend(
        (0..EDGES).map(|_| random.i64(0..nodes - 2).min(random.i64(0..nodes)) - nodes * random.i64(0..2)),
    );
    Tensor::new([2, EDGES], ends).unwrap()
}

impl Network {
    /// With constant edges, or else an input `edges`.
    pub fn new(seed: u64, has_constant_edges: bool) -> Self {
        let (mut graph, mut random) = (Graph::new(29), Rng::with_seed(seed));
        let edges = match has_constant_edges {
            true => graph.constant(edges(&mut random)),
            false => graph
                .add_input("edges", Fact::new([DType::I64, DType::I32][random.usize(..2)], [2, EDGES]))
                .unwrap(),
        };
        let [sources, destinations] = [0i64, 1].map(|end| {
            let end = graph.constant(Tensor::scalar(end));
            graph.add(Op::Gather { axis: 0 }, &[edges, end]).unwrap()
        });
        Self { graph, random, sources, destinations }
    }

    pub fn add(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> ValueId {
        self.graph.add(op, inputs).unwrap()
    }

    pub fn input(&mut self, rows: usize, features: &[usize]) -> ValueId {
        let name = format!("x{}", self.graph.inputs().len());
        self.graph.add_input(&name, Fact::new(DType::F32, [&[rows], features].concat())).unwrap()
    }

    pub fn gather(&mut self, features: ValueId, ends: ValueId) -> ValueId {
        self.add(Op::Gather { axis: 0 }, &[features, ends])
    }

    pub fn dot(&mut self, operands: [ValueId; 2], keep_dims: bool) -> ValueId {
        let inputs = [self.add(Binary::Mul, &operands), self.graph.ints(&[-1])];
        self.add(Reduce { keep_dims, ..Reduce::new(Reduction::Sum) }, &inputs)
    }

    /// Combines `messages` at their destinations with `initial`, or else with zeros.
    pub fn scatter(
        &mut self,
        messages: ValueId,
        reduction: ScatterReduction,
        initial: Option<ValueId>,
    ) -> ValueId {
        let mut shape = Vec::from_iter(self.shape(messages).into_iter().map(|size| size as i64));
        let is_elementwise = self.graph.fact(self.destinations).dtype == DType::I32 || self.random.bool();
        let mut column = vec![1; if is_elementwise { shape.len() } else { 2 }];
        column[0] = -1;
        let mut indices = self.graph.reshape(self.destinations, &column).unwrap();
        if is_elementwise {
            let sizes = self.graph.ints(&shape);
            indices = self.add(Op::Expand, &[indices, sizes]);
        }
        shape[0] = NODES as i64;
        let initial = initial.unwrap_or_else(|| {
            let sizes = self.graph.ints(&shape);
            self.add(Op::ConstantOfShape { value: Tensor::vector([0f32]) }, &[sizes])
        });
        let op = if is_elementwise {
            Op::ScatterElements { axis: 0, reduction }
        } else {
            Op::ScatterND { reduction }
        };
        self.add(op, &[initial, indices, messages])
    }

    /// Adds a layer of one gather, operation and reduction, on inputs of its own, and makes its result an output.
    pub fn add_random_layer(&mut self) {
        use ScatterReduction::*;
        let features: Vec<_> = (0..self.random.usize(..3)).map(|_| self.random.usize(2..5)).collect();
        let operation = self.random.usize(..7);
        let messages = match operation {
            0..4 => {
                let operands = self.operands(&features, &[]);
                self.add([Binary::Add, Binary::Sub, Binary::Mul, Binary::Div][operation], &operands)
            }
            4 => {
                let (operands, keep_dims) = (self.operands(&features, &[3]), self.random.bool());
                self.dot(operands, keep_dims)
            }
            _ => self.operand(&features),
        };
        let features = self.shape(messages).split_off(1);
        let initial = self.random.bool().then(|| self.input(NODES, &features));
        let reduction = self.random.choice([Add, Add, Mean, Max, Min, Mul, None]).unwrap();
        let result = self.scatter(messages, reduction, initial);
        super::give(&mut self.graph, &[result]);
    }

    /// Two that broadcast to `features`, followed by `last`. One may be the same for all edges.
    fn operands(&mut self, features: &[usize], last: &[usize]) -> [ValueId; 2] {
        let [first, second] = [(); 2].map(|()| {
            let sizes = features.iter().map(|&size| if self.random.usize(..3) == 0 { 1 } else { size });
            sizes.chain(last.iter().copied()).collect::<Vec<_>>()
        });
        let second = if self.random.usize(..4) == 0 { self.input(1, &second) } else { self.operand(&second) };
        let mut operands = [self.operand(&first), second];
        self.random.shuffle(&mut operands);
        operands
    }

    /// The features of each edge's source, of its destination, or its own.
    fn operand(&mut self, features: &[usize]) -> ValueId {
        let Some(&ends) = [self.sources, self.destinations].get(self.random.usize(..3)) else {
            return self.input(EDGES, features);
        };
        let nodes = self.input(NODES, features);
        self.gather(nodes, ends)
    }

    fn shape(&self, value: ValueId) -> Vec<usize> {
        self.graph.fact(value).fixed_shape().unwrap()
    }
}
