//! Runs a model on crops of its inputs, as if each were a whole input. Verification and calibration do that where
//! the whole would not fit in memory.

pub(crate) mod boxes;
mod cropper;
mod resize;

pub(crate) use cropper::{
    Compiled, CropSize, Cropper, RUNNING_FACTOR, SHORTEST_CROP, bytes_to_run, run, with_size,
};
