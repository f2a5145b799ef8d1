//! A graph as fused, channels-last steps over one arena.

pub(crate) mod epilogue;
pub(crate) mod geometry;
pub(crate) mod program;
pub(crate) mod step;
pub(crate) mod walk;
