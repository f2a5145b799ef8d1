//! Whether tensors respond to the inputs. One that does not agrees with anything that is as dead.

use crate::reference::read_f64s;
use crate::tensor::Tensor;

const MOST_BYTES_KEPT: usize = 16 << 20;
/// How many elements are looked at to tell how many are finite. A prime, so as not to keep to one column.
const SAMPLES: usize = 251;

/// What a tensor was like in all runs so far.
pub(super) enum Response {
    /// Empty, or with hardly a finite number.
    Void,
    /// This one element throughout.
    Uniform(Vec<u8>),
    /// An output that only one run has given yet.
    Seen(Tensor),
    /// An output that began with these elements each time.
    Repeated(Tensor),
    Alive,
}

impl Response {
    pub fn of(tensor: &Tensor, is_output: bool) -> Self {
        let (dtype, bytes) = (tensor.dtype(), tensor.bytes());
        match tensor {
            _ if tensor.is_empty() || dtype.is_float() && is_hardly_finite(tensor) => Self::Void,
            _ if (is_output || dtype.is_float()) && tensor.len() > 1 && is_uniform(tensor) => {
                Self::Uniform(bytes[..dtype.bytes_for(1)].to_vec())
            }
            _ if is_output && dtype.is_float() && bytes.len() <= MOST_BYTES_KEPT => {
                Self::Seen(tensor.clone())
            }
            _ => Self::Alive,
        }
    }

    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Void, other) | (other, Self::Void) => other,
            (Self::Uniform(a), Self::Uniform(b)) if a == b => Self::Uniform(a),
            (Self::Seen(a) | Self::Repeated(a), Self::Seen(b)) if b.bytes().starts_with(a.bytes()) => {
                Self::Repeated(a)
            }
            _ => Self::Alive,
        }
    }

    pub fn is_constant(&self) -> bool {
        !matches!(self, Self::Seen(_) | Self::Alive)
    }
}

/// The root of random numbers is NaN half of the time, which leaves plenty to compare.
fn is_hardly_finite(tensor: &Tensor) -> bool {
    let mut element = Vec::new();
    let is_finite = |place: &usize| {
        read_f64s(tensor, *place..place + 1, &mut element);
        element[0].is_finite()
    };
    (0..SAMPLES).map(|k| k * tensor.len() / SAMPLES).filter(is_finite).count() < SAMPLES / 4
}

fn is_uniform(tensor: &Tensor) -> bool {
    let (bytes, width) = (tensor.bytes(), tensor.dtype().bytes_for(1));
    match tensor.strings() {
        Some(strings) => strings.iter().all(|string| *string == strings[0]),
        None => bytes.get(width..).is_some_and(|rest| bytes.starts_with(rest)),
    }
}
