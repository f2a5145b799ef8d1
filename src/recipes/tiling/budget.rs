//! A memory budget, as users write it.

use std::str::FromStr;

/// How much memory [`Fit`](super::Fit) may use.
///
/// ```
/// use aidge_rs::recipes::Budget;
/// assert_eq!(["256KiB", "min"].map(|text| text.parse()), [Ok(Budget::Bytes(262_144)), Ok(Budget::Least)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// At most this many bytes.
    Bytes(usize),
    /// As little as the search can reach.
    Least,
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("min") {
            return Ok(Self::Least);
        }
        let size = text
            .trim()
            .replace('_', "")
            .parse::<bytesize::ByteSize>()
            .ok()
            .and_then(|size| size.as_u64().try_into().ok());
        size.map(Self::Bytes)
            .ok_or_else(|| format!("`{text}` is no size; write 262144, 256KiB, 1.5GB or min"))
    }
}
