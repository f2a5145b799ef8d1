//! Runs a lowered program on tuned kernels.

mod kernels;
