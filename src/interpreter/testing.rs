//! Runs seeded cases on each instruction set that this processor has, and on threads.

use std::cell::Cell;

use fastrand::Rng;
use fearless_simd::Level;

thread_local! {
    /// The instructions that the kernels on this thread must make do with.
    pub static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `count` cases, in turn with the best instructions, with AVX2 and with those of every processor.
pub fn for_cases(count: u64, case: impl Fn(&mut Rng) + Sync) {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let middle = best.as_avx2().map_or(best, Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    let middle = best;
    let pools =
        [(1, best), (3, middle), (2, Level::baseline()), (3, best), (1, middle)].map(|(threads, level)| {
            let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
            builder.start_handler(move |_| LEVEL.set(Some(level))).build().unwrap()
        });
    for (seed, pool) in (0..count).zip(pools.iter().cycle()) {
        pool.install(|| case(&mut Rng::with_seed(seed)));
    }
}
