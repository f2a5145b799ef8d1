//! Shares a kernel's output among the threads of rayon's current pool.

use std::{mem, ops::Range, sync::Mutex};

use rayon::prelude::*;

use super::simd::MOST_LANES;

/// The work, in multiply-adds of a matrix product, that repays waking a thread: about ten microseconds.
/// Tests keep their cases small, and must split them all the same.
const WORK_PER_THREAD: usize = if cfg!(test) { 1_000 } else { 400_000 };

/// The work of an element that is read, changed a little and written.
pub const ELEMENT_WORK: usize = 8;

/// Parts for each thread, so that one that starts late or runs slowly holds the others up less.
const PARTS_PER_THREAD: usize = 4;

/// Computes a range of items, given the output from the first of them on, and scratch.
type Worker<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T], &mut [f32]) + Sync);

/// A kernel call as a number of independent items, which write to successive parts of the output.
#[derive(Clone, Copy)]
pub struct Job {
    pub items: usize,
    /// The fewest items worth computing together, where there are enough for every thread.
    pub grain: usize,
    /// The time for all items, in multiply-adds of a matrix product.
    pub work: usize,
    /// Scratch for each thread.
    pub scratch: usize,
}

impl Job {
    /// A job that needs no scratch.
    pub fn new(items: usize, work_per_item: usize) -> Self {
        Self { items, grain: 1, work: items.saturating_mul(work_per_item), scratch: 0 }
    }

    pub fn threads(&self) -> usize {
        match (self.work / WORK_PER_THREAD).min(self.items) {
            0 | 1 => 1,
            useful => useful.min(rayon::current_num_threads()),
        }
    }

    /// Each thread's share starts on a cache line.
    pub fn scratch_len(&self) -> usize {
        self.threads() * self.scratch.next_multiple_of(MOST_LANES)
    }

    /// Runs items that each write `pitch` elements after the one before.
    pub fn run<T: Send>(&self, output: &mut [T], pitch: usize, scratch: &mut [f32], worker: Worker<T>) {
        self.run_uneven(output, &|item| item * pitch, scratch, worker);
    }

    /// Runs items that each write from `start_of(item)` on.
    pub fn run_uneven<T: Send>(
        &self,
        output: &mut [T],
        start_of: &(dyn Fn(usize) -> usize + Sync),
        scratch: &mut [f32],
        worker: Worker<T>,
    ) {
        if self.items == 0 || output.is_empty() {
            return;
        }
        // The scratch may have been sized for a smaller pool.
        let share = self.scratch.next_multiple_of(MOST_LANES);
        let threads = self.threads().min(scratch.len().checked_div(share).unwrap_or(usize::MAX));
        if threads <= 1 {
            return worker(0..self.items, output, scratch);
        }

        let parts = threads * (self.items / (threads * self.grain)).clamp(1, PARTS_PER_THREAD);
        let mut rest = output;
        let queue = Mutex::new((0..parts).map(|part| {
            let items = self.items * part / parts..self.items * (part + 1) / parts;
            let len =
                if part + 1 == parts { rest.len() } else { start_of(items.end) - start_of(items.start) };
            let output;
            (output, rest) = mem::take(&mut rest).split_at_mut(len);
            (items, output)
        }));
        let next = || queue.lock().expect("no worker runs under the lock").next();
        let drain = |scratch: &mut [f32]| {
            while let Some((items, output)) = next() {
                worker(items, output, scratch);
            }
        };
        match share {
            0 => (0..threads).into_par_iter().for_each(|_| drain(&mut [])),
            _ => scratch[..threads * share].par_chunks_mut(share).for_each(drain),
        }
    }
}

/// Cuts `range` into the fewest blocks of at most `limit`, of about equal size and in whole `unit`s.
pub fn blocks(range: Range<usize>, limit: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let count = range.len().div_ceil(limit);
    let size = if count > 1 { range.len().div_ceil(count).next_multiple_of(unit) } else { limit };
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Computes a range of elements, given exactly that part of the output.
type ElementWorker<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);

/// Shares out an output that takes little work for each element, in whole `period`s.
pub fn split_elements<T: Send>(output: &mut [T], period: usize, worker: ElementWorker<T>) {
    let (len, unit) = (output.len(), period.max(1) * MOST_LANES);
    Job::new(len.div_ceil(unit), unit * ELEMENT_WORK).run(output, unit, &mut [], &|units, output, _| {
        worker(units.start * unit..len.min(units.end * unit), output);
    });
}
