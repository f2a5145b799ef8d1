//! How long work tells how far it is, and how its caller stops it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Is told the task at hand, such as "Verifying", and the share of it that is done, if that is known.
type Watcher = dyn Fn(&str, Option<f64>) + Send + Sync;

/// The line between long work and its caller. The work reports through it, and the caller can cancel through
/// any clone of it, from any thread. The default has nobody watching.
///
/// ```
/// use aidge_rs::{Cancelled, Progress};
///
/// let progress = Progress::new(|task, share| println!("{task}: {share:?}"));
/// assert_eq!(progress.reach("Counting", 0.5), Ok(()));
/// progress.clone().cancel();
/// assert_eq!(progress.reach("Counting", 0.6), Err(Cancelled));
/// ```
#[derive(Clone, Default)]
pub struct Progress {
    watcher: Option<Arc<Watcher>>,
    is_cancelled: Arc<AtomicBool>,
}

/// The work stopped because [`Progress::cancel`] was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the work was cancelled")]
pub struct Cancelled;

impl Progress {
    /// `watcher` is told the task at hand and, if that is known, the share of it that is done, from 0 to 1.
    pub fn new(watcher: impl Fn(&str, Option<f64>) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watcher)), is_cancelled: Arc::default() }
    }

    /// Asks the work to stop at its next report or check.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Reports the start of a `task` whose length is not known.
    pub(crate) fn begin(&self, task: &str) -> Result<(), Cancelled> {
        self.report(task, None)
    }

    /// Reports that `share` of `task` is done, from 0 to 1.
    ///
    /// # Errors
    /// If the work was cancelled.
    pub fn reach(&self, task: &str, share: f64) -> Result<(), Cancelled> {
        self.report(task, Some(share.clamp(0.0, 1.0)))
    }

    /// Only looks for a cancellation, which is cheap enough for an inner loop.
    ///
    /// # Errors
    /// If the work was cancelled.
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    fn report(&self, task: &str, share: Option<f64>) -> Result<(), Cancelled> {
        if let Some(watcher) = &self.watcher {
            watcher(task, share);
        }
        self.check()
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").field("is_cancelled", &self.is_cancelled).finish_non_exhaustive()
    }
}
