//! Transforms deep-learning graphs.

mod lower;
