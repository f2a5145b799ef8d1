//! Weights as a relocatable object, which no compiler has to parse.

use std::io::{self, Write};
use std::str::FromStr;

use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use super::constants::ALIGNMENT;
use super::weights::WeightBlock;

/// A little-endian machine for [`Weights::Elf`](super::Weights::Elf).
/// It parses from the name of an architecture, or from a triple.
///
/// ```
/// use aidge_rs::export::Target;
/// assert_eq!(["x86-64".parse(), "thumbv7em-none-eabihf".parse()], [Ok(Target::X86_64), Ok(Target::Arm)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// x86-64.
    X86_64,
    /// 64-bit Arm.
    AArch64,
    /// 32-bit Arm on bare metal, with soft or hard floats.
    Arm,
    /// 32-bit Arm under Linux, with soft or hard floats.
    ArmLinux,
}

/// A name that is no [`Target`]'s.
///
/// ```
/// assert!("z80".parse::<aidge_rs::export::Target>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no ELF object can be written for `{0}`; the targets are x86-64, aarch64, arm and arm-linux")]
pub struct UnknownTarget(String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let name = text.trim().to_ascii_lowercase();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_foreign = ["apple", "darwin", "macos", "windows", "mingw", "armeb", "thumbeb", "_be"];
        match () {
            () if is_foreign.iter().any(|word| name.contains(word)) => Err(UnknownTarget(text.into())),
            () if starts(&["x86-64", "x86_64", "amd64", "x64"]) => Ok(Self::X86_64),
            () if starts(&["aarch64", "arm64"]) => Ok(Self::AArch64),
            () if starts(&["arm", "thumb"]) && name.contains("linux") => Ok(Self::ArmLinux),
            () if starts(&["arm", "thumb", "cortex-m"]) => Ok(Self::Arm),
            () => Err(UnknownTarget(text.into())),
        }
    }
}

impl Target {
    /// The machine that this program runs on.
    ///
    /// # Errors
    /// If it is none of the targets, or its objects are not ELF.
    pub fn host() -> Result<Self, UnknownTarget> {
        format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS).parse()
    }
}

pub(super) fn write_object(
    out: &mut dyn Write,
    name: &str,
    block: &WeightBlock,
    target: Target,
) -> io::Result<()> {
    let architecture = match target {
        Target::X86_64 => Architecture::X86_64,
        Target::AArch64 => Architecture::Aarch64,
        Target::Arm | Target::ArmLinux => Architecture::Arm,
    };
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    if architecture == Architecture::Arm {
        // Data has no calling convention, and an object that names none links with either.
        let e_flags = object::elf::EF_ARM_EABI_VER5;
        object.flags = FileFlags::Elf { os_abi: object::elf::ELFOSABI_NONE, abi_version: 0, e_flags };
    }
    // Linkers warn of an executable stack if only some objects have this note, and on bare metal none has.
    if target != Target::Arm {
        object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    }
    let section =
        object.add_section(Vec::new(), format!(".rodata.{name}_weights").into(), SectionKind::ReadOnlyData);
    for array in block.arrays {
        object.append_section_data(section, array.tensor.bytes(), ALIGNMENT as u64);
    }
    object.add_symbol(Symbol {
        name: block.symbol.clone().into(),
        value: 0,
        size: block.bytes() as u64,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    });
    object.write_stream(out).map_err(|error| io::Error::other(error.to_string()))
}
