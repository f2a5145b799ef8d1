//! What each command does, as one function.
//!
//! A workflow takes a model, its options and a [`Progress`](crate::Progress). It returns a report, which displays
//! as the command's summary and serialises as its JSON, or an [`Error`]. It prints nothing and leaves its model
//! as it was.
//!
//! ```
//! use aidge_rs::workflows::{self, Error, FitOptions};
//! use aidge_rs::{Model, Progress, recipes::Budget};
//!
//! let model = Model::load("models/mobilenet.onnx")?;
//! let too_little = FitOptions::new(Budget::Bytes(1000));
//! let Err(Error::OverBudget { least, .. }) = workflows::fit(&model, &too_little, &Progress::default()) else {
//!     panic!("the input alone is larger than that");
//! };
//!
//! let fitted = workflows::fit(&model, &FitOptions::new(Budget::Bytes(least)), &Progress::default())?;
//! assert!(fitted.report.after.peak_bytes <= least);
//! assert!(fitted.report.verification.is_some_and(|verification| verification.verified));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blame;
mod budget;
mod calibration;
mod error;
mod export;
mod extract;
mod fit;
mod input_shape;
mod inputs;
mod inspect;
mod loops;
mod pass;
mod quantize;
mod random;
mod rewrite;
mod run;
mod run_files;
mod session;
mod simplify;
mod spill;
mod stepping;
mod stream;
mod tile;
mod trials;
mod verify;

pub use blame::Rejection;
pub use calibration::Calibration;
pub use error::Error;
pub use export::export;
pub use extract::{CutError, ExtractOptions, extract};
#[cfg(feature = "cli")]
pub(crate) use fit::COSTLY_IN_ONNXRUNTIME;
pub use fit::{FitOptions, Runtime, fit};
pub use input_shape::{InputShape, set_input_shapes};
pub use inputs::{InputError, InputFile, Inputs};
pub use inspect::{InspectOptions, inspect};
pub use quantize::{QuantizeOptions, quantize};
pub use rewrite::{ApplyOptions, Rewritten, apply};
pub use run::{Computed, RunOptions, run};
pub use run_files::run_files;
pub use session::Session;
pub use simplify::{SimplifyOptions, simplify};
pub use stream::{StreamOptions, stream};
pub use tile::{TileOptions, tile};
pub use verify::verify;

pub use crate::arrays::FileError;
pub use crate::media::MediaOptions;
pub use crate::quantize::{LayerNoise, OutputNoise, QuantizeError};
pub use crate::report::{
    ExportReport, ExtractReport, Figures, InspectReport, QuantizeReport, RewriteReport, RunReport,
    StreamReport, VerifyReport,
};
