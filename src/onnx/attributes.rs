//! One description of an operator's attributes, used both to read and to write them.

use std::str::FromStr;

use super::{tensor_from_proto, tensor_to_proto};
use crate::ops::composite::{LossReduction, Norm, ScoreTransform};
use crate::ops::{
    AspectPolicy, AutoPad, BlockOrder, Coordinates, Direction, Interpolation, Outside, PadMode, Rounding,
    ScatterReduction, UpdateRule, Weighting,
};
use crate::schema::{AttributeProto, attribute_kind as kind};
use crate::tensor::{DType, Tensor};

/// Moves an operator's fields from or to a node's attributes.
pub(super) enum Attributes<'a> {
    Reading {
        unread: Vec<&'a AttributeProto>,
        fault: Option<String>,
    },
    Writing(Vec<AttributeProto>),
    /// As writing, but with the defaults too.
    Listing(Vec<AttributeProto>),
}

impl<'a> Attributes<'a> {
    pub fn reading(attributes: &'a [AttributeProto]) -> Self {
        Self::Reading { unread: attributes.iter().collect(), fault: None }
    }

    /// An attribute with a default. The default is never written, so older opsets need not have the attribute.
    pub fn field<T: Field>(&mut self, name: &str, field: &mut T, default: T) {
        match self {
            Self::Reading { .. } => *field = self.take(name).unwrap_or(default),
            Self::Writing(_) if *field == default => {}
            Self::Writing(_) | Self::Listing(_) => self.put(name, field),
        }
    }

    /// An attribute whose default is that of its type.
    pub fn plain<T: Field + Default>(&mut self, name: &str, field: &mut T) {
        self.field(name, field, T::default());
    }

    /// An attribute that is one of some words, each with its meaning. The first is the default.
    pub fn choice<T: Copy + PartialEq>(&mut self, name: &str, field: &mut T, words: &[(&str, T)]) {
        let mut word = words.iter().find(|(_, meaning)| meaning == field).unwrap_or(&words[0]).0.to_owned();
        self.field(name, &mut word, words[0].0.into());
        match words.iter().find(|(known, _)| *known == word) {
            Some(&(_, meaning)) => *field = meaning,
            None => self.refuse(format!("this value of attribute `{name}` is not supported")),
        }
    }

    /// A choice of two words, of which the second makes `field` true.
    pub fn switch(&mut self, name: &str, field: &mut bool, [off, on]: [&str; 2]) {
        self.choice(name, field, &[(off, false), (on, true)]);
    }

    pub fn required<T: Field>(&mut self, name: &str, field: &mut T) {
        match self.take(name) {
            Some(value) => *field = value,
            None if self.is_reading() => self.refuse(format!("attribute `{name}` is missing")),
            None => self.put(name, field),
        }
    }

    /// An attribute that we understand with one value only.
    pub fn only<T: Field>(&mut self, name: &str, value: T) {
        if self.take::<T>(name).is_some_and(|found| found != value) {
            self.refuse(format!("this value of attribute `{name}` is not supported"));
        }
    }

    /// An attribute that has no effect on what we compute.
    pub fn ignore(&mut self, name: &str) {
        self.take_raw(name);
    }

    pub fn is_reading(&self) -> bool {
        matches!(self, Self::Reading { .. })
    }

    pub fn take<T: Field>(&mut self, name: &str) -> Option<T> {
        let value = T::read(self.take_raw(name)?);
        if value.is_none() {
            self.refuse(format!("this value of attribute `{name}` is not supported"));
        }
        value
    }

    pub fn take_raw(&mut self, name: &str) -> Option<&'a AttributeProto> {
        let Self::Reading { unread, .. } = self else { return None };
        let place = unread.iter().position(|attribute| attribute.name() == name)?;
        Some(unread.remove(place))
    }

    pub fn put<T: Field>(&mut self, name: &str, value: &T) {
        if let Self::Writing(written) | Self::Listing(written) = self {
            written.push(AttributeProto { name: Some(name.into()), ..value.write() });
        }
    }

    pub fn refuse(&mut self, why: String) {
        if let Self::Reading { fault, .. } = self {
            fault.get_or_insert(why);
        }
    }

    /// What was written; or why not all that there was to read could be understood.
    pub fn finish(self) -> Result<Vec<AttributeProto>, String> {
        match self {
            Self::Writing(written) | Self::Listing(written) => Ok(written),
            Self::Reading { fault: Some(why), .. } => Err(why),
            Self::Reading { unread, .. } => unread
                .first()
                .map_or(Ok(Vec::new()), |first| Err(format!("attribute `{}` is unknown", first.name()))),
        }
    }
}

/// A value that an attribute can hold.
pub(super) trait Field: PartialEq + Sized {
    fn read(attribute: &AttributeProto) -> Option<Self>;
    fn write(&self) -> AttributeProto;
}

fn of_kind(attribute: &AttributeProto, kind: i32) -> Option<&AttributeProto> {
    (attribute.kind.is_none_or(|own| own == kind) && attribute.ref_attr_name.is_none()).then_some(attribute)
}

/// `$read` gets the value from an attribute of the right kind; `$write` fills the attribute's slot.
macro_rules! fields {
    ($($rust:ty: $kind:ident, |$attribute:ident| $read:expr, $slot:ident = |$value:ident| $write:expr;)*) => {$(
        impl Field for $rust {
            fn read(attribute: &AttributeProto) -> Option<Self> {
                let $attribute = of_kind(attribute, kind::$kind)?;
                $read
            }

            fn write(&self) -> AttributeProto {
                let $value = self;
                AttributeProto { kind: Some(kind::$kind), $slot: $write, ..AttributeProto::default() }
            }
        }
    )*};
}

fields! {
    f32: FLOAT, |a| Some(a.f()), f = |v| Some(*v);
    i64: INT, |a| Some(a.i()), i = |v| Some(*v);
    bool: INT, |a| Some(a.i() != 0), i = |v| Some((*v).into());
    usize: INT, |a| a.i().try_into().ok(), i = |v| Some(*v as i64);
    DType: INT, |a| a.i().try_into().ok().map(DType::from_code), i = |v| Some(v.code().into());
    String: STRING, |a| String::from_utf8(a.s().to_vec()).ok(), s = |v| Some(v.clone().into());
    Vec<f32>: FLOATS, |a| Some(a.floats.clone()), floats = |v| v.clone();
    Vec<i64>: INTS, |a| Some(a.ints.clone()), ints = |v| v.clone();
    Vec<usize>: INTS, |a| a.ints.iter().map(|&i| i.try_into().ok()).collect(),
        ints = |v| v.iter().map(|&i| i as i64).collect();
    Vec<String>: STRINGS, |a| a.strings.iter().map(|s| String::from_utf8(s.to_vec()).ok()).collect(),
        strings = |v| v.iter().map(|s| s.clone().into()).collect();
    Tensor: TENSOR, |a| tensor_from_proto(a.t.as_ref()?).ok(), t = |v| Some(Box::new(tensor_to_proto(None, v)));
}

macro_rules! named_fields {
    ($($choice:ty),*) => {
        fields! {$(
            $choice: STRING, |a| <$choice>::from_str(str::from_utf8(a.s()).ok()?).ok(),
                s = |v| Some(<&'static str>::from(v).into());
        )*}
    };
}

named_fields!(
    LossReduction,
    Norm,
    Outside,
    ScoreTransform,
    UpdateRule,
    Weighting,
    AspectPolicy,
    AutoPad,
    BlockOrder,
    Coordinates,
    Direction,
    Interpolation,
    PadMode,
    Rounding,
    ScatterReduction
);

impl<T: Field> Field for Option<T> {
    fn read(attribute: &AttributeProto) -> Option<Self> {
        T::read(attribute).map(Some)
    }

    fn write(&self) -> AttributeProto {
        self.as_ref().map(T::write).unwrap_or_default()
    }
}
