//! Walks operands that broadcast in pieces, so that a kernel only ever sees slices of one length.

use bytemuck::Pod;

use super::parallel::{ELEMENT_WORK, Job};
use super::simd::vectorized;
use crate::tensor::Broadcast;

/// The most elements in a piece: few enough for all its operands to stay in the first-level cache.
const PIECE: usize = 1024;

/// Adjacent results: several runs along the plan's innermost axis, or part of one.
pub struct Piece<const N: usize> {
    /// The results before it.
    first: usize,
    runs: usize,
    run_len: usize,
    /// For each operand, where it starts, and its steps from run to run and along a run.
    starts: [usize; N],
    steps: [[usize; N]; 2],
}

/// The pieces of a plan, each within one block of its last two axes.
struct Pieces<'a, const N: usize> {
    plan: &'a Broadcast<N>,
    block: [usize; 2],
    steps: [[usize; N]; 2],
    /// The runs in a whole piece, and their length.
    whole: [usize; 2],
    /// The pieces in a block, along each axis.
    counts: [usize; 2],
}

impl<'a, const N: usize> Pieces<'a, N> {
    fn new(plan: &'a Broadcast<N>) -> Self {
        let mut axes = plan.lengths.iter().copied().zip(plan.strides.iter().copied()).rev();
        let [(run_len, along), (runs, across)] = [(); 2].map(|()| axes.next().unwrap_or((1, [0; N])));
        let whole = [(PIECE / run_len).max(1), run_len.min(PIECE)];
        let counts = [runs.div_ceil(whole[0]), run_len.div_ceil(whole[1])];
        Self { plan, block: [runs, run_len], steps: [across, along], whole, counts }
    }

    fn at(&self, index: usize) -> Piece<N> {
        let (row, column) = (index / self.counts[1], index % self.counts[1] * self.whole[1]);
        let (block, row) = (row / self.counts[0], row % self.counts[0] * self.whole[0]);
        let (starts, [across, along]) = (self.plan.start_of(2, block), self.steps);
        Piece {
            first: (block * self.block[0] + row) * self.block[1] + column,
            runs: self.whole[0].min(self.block[0] - row),
            run_len: self.whole[1].min(self.block[1] - column),
            starts: std::array::from_fn(|k| starts[k] + row * across[k] + column * along[k]),
            steps: self.steps,
        }
    }
}

/// Has `compute` fill each piece of `output`, with the `readers` of its thread.
pub fn for_each_piece<T: Send, R, const N: usize>(
    plan: &Broadcast<N>,
    output: &mut [T],
    readers: impl Fn() -> R + Sync,
    compute: impl Fn(&mut R, &Piece<N>, &mut [T]) + Sync,
) {
    let pieces = Pieces::new(plan);
    let blocks = output.len() / (pieces.block[0] * pieces.block[1]);
    let job = Job {
        work: output.len() * ELEMENT_WORK,
        ..Job::new(blocks * pieces.counts[0] * pieces.counts[1], 0)
    };
    job.run_uneven(output, &|index| pieces.at(index).first, &mut [], &|indices, mut output, _| {
        let mut readers = readers();
        for piece in indices.map(|index| pieces.at(index)) {
            let results =
                output.split_off_mut(..piece.runs * piece.run_len).expect("the plan fits the output");
            compute(&mut readers, &piece, results);
        }
    });
}

/// Gives one operand's elements for each result of a piece.
pub struct Reader<T> {
    operand: usize,
    copies: [T; PIECE],
    /// The start, the runs and their length in the piece that the copies are for.
    held: Option<[usize; 3]>,
}

impl<T: Pod> Reader<T> {
    pub fn new(operand: usize) -> Self {
        Self { operand, copies: [T::zeroed(); PIECE], held: None }
    }

    pub fn read<'a, const N: usize>(&'a mut self, data: &'a [T], piece: &Piece<N>) -> &'a [T] {
        let Piece { runs, run_len, .. } = *piece;
        let (start, [across, along]) = (piece.starts[self.operand], piece.steps.map(|it| it[self.operand]));
        if along == 1 && (runs == 1 || across == run_len) {
            return &data[start..][..runs * run_len];
        }
        let copies = &mut self.copies[..runs * run_len];
        // A scalar, or a value for each channel, is spread out only once.
        if self.held.replace([start, runs, run_len]) != Some([start, runs, run_len]) {
            spread(&data[start..], [across, along], run_len, copies);
        }
        copies
    }

    /// For an operand that the results are about to overwrite.
    fn keep(&mut self, own: &[T]) -> &[T] {
        self.copies[..own.len()].copy_from_slice(own);
        &self.copies[..own.len()]
    }
}

fn spread<T: Copy>(data: &[T], [across, along]: [usize; 2], run_len: usize, copies: &mut [T]) {
    vectorized!(|_simd| for (run, copies) in copies.chunks_mut(run_len).enumerate() {
        let source = &data[run * across..];
        if along == 0 { copies.fill(source[0]) } else { copies.copy_from_slice(&source[..run_len]) }
    });
}

/// Fills a piece from two operands of its length.
type Kernel<'a, T, U> = &'a (dyn Fn(&[T], &[T], &mut [U]) + Sync);

/// Calls `kernel` on two operands and their results, piece by piece. `None` is the output itself.
pub fn zip<T: Pod + Sync, U: Pod + Send>(
    plan: &Broadcast,
    inputs: [Option<&[T]>; 2],
    output: &mut [U],
    kernel: Kernel<T, U>,
) {
    let readers = || [0, 1].map(Reader::new);
    for_each_piece(plan, output, readers, |readers, piece, output| {
        let [a, b] = readers.each_mut().map(|reader| match inputs[reader.operand] {
            Some(data) => reader.read(data, piece),
            None => reader.keep(bytemuck::cast_slice(output)),
        });
        kernel(a, b, output);
    });
}
