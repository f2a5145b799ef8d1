//! What the kernels' tests share.

use std::cell::Cell;

thread_local! {
    /// Whether this thread must do without the instructions that some processors lack.
    pub static PORTABLE: Cell<bool> = const { Cell::new(false) };
}
