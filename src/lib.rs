//! Transforms deep-learning graphs.
