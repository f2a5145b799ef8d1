//! What tiling did to a model, as data. It is stored in the model's metadata.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::unrecorded;
use crate::model::Model;
use crate::words::counted;

/// The key of the metadata, and the version of the JSON under it.
const KEY: &str = "aidge.plan";
const VERSION: u32 = 1;

/// Which layers of a model are computed in bands, and how.
///
/// ```
/// use aidge_rs::recipes::{Plan, Tile};
/// use aidge_rs::{Model, rewrite::Recipe};
///
/// let mut model = Model::load("models/mobilenet.onnx")?;
/// Tile::new(4).apply(&mut model)?;
/// let plan = Plan::of(&model).expect("it is tiled");
/// assert_eq!((plan.regions[0].axis, plan.regions[0].bands), (2, 4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    version: u32,
    /// In running order. All other layers are whole.
    pub regions: Vec<Region>,
    /// How many blocks the keys of long attention were cut into, before the bands.
    pub key_blocks: usize,
}

/// Layers that take turns, band by band. See [`Plan`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// The tensors of the original that it computes, in order.
    pub layers: Vec<String>,
    /// The positions in `layers` of those that are computed again here, in place of being kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recomputed: Vec<usize>,
    /// The positions in `layers` of the normalisations of which it only gathers the statistics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statistics: Vec<usize>,
    /// The axis of the bands, counted in a convolution's result or, without one, in the model's input.
    pub axis: usize,
    /// The most bands that any of its layers has in one strip.
    pub bands: usize,
    /// What bands do about the rows that they share.
    pub halo: Halo,
    /// The strips that it is cut into before it is cut into bands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strips: Vec<Strips>,
    /// How many parts its expanded channels, or its heads of attention, are computed in.
    pub parts: usize,
}

/// Strips along one axis. See [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Strips {
    /// Counted as [`Region::axis`] is.
    pub axis: usize,
    /// How many there are.
    pub count: usize,
}

/// What a band does about the rows that it shares with its neighbour.
///
/// ```
/// use aidge_rs::recipes::Halo;
/// assert_eq!("carry".parse(), Ok(Halo::default()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Halo {
    /// Each row is computed once, and the few rows that the next band needs are kept.
    #[default]
    Carry,
    /// Each band computes all that it needs, so that bands are independent.
    Recompute,
}

impl FromStr for Halo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "carry" => Ok(Self::Carry),
            "recompute" => Ok(Self::Recompute),
            _ => Err("a halo is `carry` or `recompute`".into()),
        }
    }
}

impl Plan {
    /// The plan that `model` was tiled by, if it has bands. A file that records none shows what its names tell.
    pub fn of(model: &Model) -> Option<Self> {
        let recorded = model.metadata(KEY).and_then(|text| Self::from_json(&text));
        let plan = recorded.unwrap_or_else(|| Self::new(unrecorded::regions(model.graph())));
        (!plan.regions.is_empty()).then_some(plan)
    }

    /// Records this plan in `model`, after any by which it was tiled before.
    pub(crate) fn add_to(mut self, model: &mut Model) {
        if self.regions.is_empty() {
            return;
        }
        if let Some(earlier) = model.metadata(KEY).and_then(|text| Self::from_json(&text)) {
            self.regions.splice(0..0, earlier.regions);
            self.key_blocks = self.key_blocks.max(earlier.key_blocks);
        }
        model.set_metadata(KEY, &self.to_json());
    }

    pub(crate) fn new(regions: Vec<Region>) -> Self {
        Self { version: VERSION, regions, key_blocks: 1 }
    }

    /// `None` for text that is no plan, or one of a later version.
    fn from_json(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|plan: &Self| plan.version <= VERSION)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The tensors that are computed in bands.
    pub(crate) fn layers(&self) -> HashSet<&str> {
        self.regions.iter().flat_map(|region| &region.layers).map(String::as_str).collect()
    }
}

impl Region {
    /// With carried halos, in one strip and one part.
    pub(crate) fn new(layers: Vec<String>, axis: usize, bands: usize) -> Self {
        Self {
            layers,
            recomputed: Vec::new(),
            statistics: Vec::new(),
            axis,
            bands,
            halo: Halo::Carry,
            strips: Vec::new(),
            parts: 1,
        }
    }

    pub(crate) fn strip_count(&self) -> usize {
        self.strips.iter().fold(1, |count, strips| count.saturating_mul(strips.count))
    }
}

/// `23 layers in 6 regions, with up to 33 bands and 3 strips`
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let most = |count: fn(&Region) -> usize| self.regions.iter().map(count).max().unwrap_or(0);
        let layers = counted(self.layers().len(), "layer");
        let regions = counted(self.regions.len(), "region");
        write!(f, "{layers} in {regions}, with up to {}", counted(most(|region| region.bands), "band"))?;
        for (count, noun) in [(most(Region::strip_count), "strip"), (most(|region| region.parts), "part")] {
            if count > 1 {
                write!(f, " and {}", counted(count, noun))?;
            }
        }
        if self.key_blocks > 1 {
            write!(f, "; keys in {} blocks", self.key_blocks)?;
        }
        let recomputed: usize = self.regions.iter().map(|region| region.recomputed.len()).sum();
        if recomputed > 0 {
            write!(f, "; {} computed again", counted(recomputed, "layer"))?;
        }
        Ok(())
    }
}

/// The name of the nodes and tensors for one band of `tensor`. A number follows where it is taken.
pub(crate) fn band_name(tensor: &str, band: usize) -> String {
    format!("{tensor}/band{band}")
}

/// The tensor and the band in a name that [`band_name`] made.
pub(crate) fn band_in_name(name: &str) -> Option<(&str, usize)> {
    let (tensor, number) = name.rsplit_once("/band")?;
    Some((tensor, number.split('_').next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_one_stays_readable_and_a_later_one_is_not_guessed_at() {
        let text = r#"{"version":1,"regions":[{"layers":["a","b","a"],"recomputed":[2],"axis":2,"bands":7,"halo":"carry","strips":[{"axis":3,"count":3}],"parts":2}],"key_blocks":1}"#;
        let plan = Plan::from_json(text).unwrap();
        assert_eq!(plan.to_json(), text);
        let summary =
            "2 layers in 1 region, with up to 7 bands and 3 strips and 2 parts; 1 layer computed again";
        assert_eq!(plan.to_string(), summary);
        assert_eq!(Plan::from_json(&text.replace(":1,", ":2,")), None);
    }
}
