//! The files of an export, and how they replace those of the last one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::elf::write_object;
use super::{Sources, Weights};
use crate::files::Staged;

/// Starts every text file, and tells a later export that the Makefile is not the user's.
const BANNER: &str = "Written by aidge-rs export.";

/// `recipe.json`, as Treelite defines it.
#[derive(Default, Serialize, Deserialize)]
struct Recipe {
    target: String,
    sources: Vec<Source>,
    extra: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Source {
    name: String,
    /// In lines.
    length: usize,
}

/// The file that could not be written, and why.
pub(crate) type WriteFailure = (PathBuf, io::Error);

/// Files that wait until all of them are complete.
struct Pending<'a> {
    folder: &'a Path,
    files: Vec<(PathBuf, Staged)>,
}

type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Pending<'_> {
    /// Returns the number of lines.
    fn add(&mut self, name: &str, fill: Fill) -> Result<usize, WriteFailure> {
        let (path, mut lines) = (self.folder.join(name), 0);
        let file = Staged::write(&path, |file| fill(&mut LineCounter { file, lines: &mut lines }));
        self.files.push((path.clone(), file.map_err(|error| (path, error))?));
        Ok(lines)
    }

    fn add_c(&mut self, name: &str, fill: Fill) -> Result<usize, WriteFailure> {
        self.add(name, &|out| writeln!(out, "/* {BANNER} */").and_then(|()| fill(out)))
    }
}

struct LineCounter<'a> {
    file: &'a mut dyn Write,
    lines: &'a mut usize,
}

impl Write for LineCounter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        *self.lines += bytes[..written].iter().filter(|&&byte| byte == b'\n').count();
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Sources {
    /// Returns the paths of the files.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>, WriteFailure> {
        let name = &self.interface.name;
        check_makefile(&folder.join("Makefile"))?;
        for folder in [folder.into(), folder.join("test")] {
            fs::create_dir_all(&folder).map_err(|error| (folder, error))?;
        }
        let mut pending = Pending { folder, files: Vec::new() };
        let mut recipe = Recipe { target: name.clone(), ..Recipe::default() };
        pending.add_c(&format!("{name}.h"), &|out| self.write_header(out))?;
        pending.add_c(&format!("{name}_private.h"), &|out| self.write_private_header(out))?;
        for (number, unit) in self.split().iter().enumerate() {
            let name = if number == 0 { name.clone() } else { format!("{name}_unit_{number}") };
            let length =
                pending.add_c(&format!("{name}.c"), &|out| self.write_unit(out, unit, number == 0))?;
            recipe.sources.push(Source { name, length });
        }
        if let (Weights::Elf(target), [block]) = (self.weights, &self.weight_blocks()[..]) {
            recipe.extra.push(format!("{name}_arrays.o"));
            pending.add(&recipe.extra[0], &|out| write_object(out, name, block, target))?;
        }
        pending.add_c(&format!("test/{name}_test.c"), &|out| self.write_self_test(out))?;
        pending.add("Makefile", &|out| recipe.write_makefile(out))?;
        pending.add("recipe.json", &|out| writeln!(out, "{}", serde_json::to_string_pretty(&recipe)?))?;

        let stale = recipe.stale_files(folder);
        let mut paths = Vec::new();
        for (path, file) in pending.files {
            file.commit().map_err(|error| (path.clone(), error))?;
            paths.push(path);
        }
        stale.into_iter().try_for_each(|path| fs::remove_file(&path).map_err(|error| (path, error)))?;
        Ok(paths)
    }
}

fn check_makefile(path: &Path) -> Result<(), WriteFailure> {
    match fs::read(path) {
        Ok(text) if !String::from_utf8_lossy(&text).contains(BANNER) => Err((
            path.into(),
            io::Error::other("it is not from an earlier export; choose a folder of its own"),
        )),
        _ => Ok(()),
    }
}

impl Recipe {
    fn files(&self) -> impl Iterator<Item = String> {
        let built =
            self.sources.iter().flat_map(|source| ["c", "o"].map(|end| format!("{}.{end}", source.name)));
        built.chain(self.extra.iter().cloned())
    }

    /// What the last export of this name had and this one has not. A build of `*.c` would trip over it.
    fn stale_files(&self, folder: &Path) -> Vec<PathBuf> {
        let old =
            fs::read(folder.join("recipe.json")).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let (old, kept): (Self, Vec<_>) = (old.unwrap_or_default(), self.files().collect());
        let is_ours = |file: &String| {
            let rest = file.strip_prefix(&self.target).unwrap_or_default();
            (rest.starts_with("_unit_") || rest == "_arrays.o") && !rest.contains(['/', '\\'])
        };
        let stale = old.files().filter(|file| is_ours(file) && !kept.contains(file));
        stale.map(|file| folder.join(file)).filter(|path| path.is_file()).collect()
    }

    fn write_makefile(&self, out: &mut dyn Write) -> io::Result<()> {
        let objects: String = self.sources.iter().map(|source| format!(" {}.o", source.name)).collect();
        let (name, ready) = (&self.target, String::from_iter(self.extra.iter().flat_map(|file| [" ", file])));
        write!(
            out,
            "\
# {BANNER}
#   make        builds lib{name}.a
#   make test   compares it with the interpreter's results
# For another machine set CC, AR, CFLAGS and LDFLAGS, and RUN to the command that runs a program there.
CFLAGS ?= -O3 -Wall -Wextra
OBJECTS ={objects}

lib{name}.a: $(OBJECTS){ready}
\trm -f $@
\t$(AR) rcs $@ $^

$(OBJECTS): %.o: %.c {name}.h {name}_private.h
\t$(CC) -std=c11 $(CPPFLAGS) $(CFLAGS) -c $< -o $@

test/{name}_test: test/{name}_test.c lib{name}.a
\t$(CC) -std=c11 $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lm -o $@

test: test/{name}_test
\t$(RUN) ./$<

clean:
\trm -f $(OBJECTS) lib{name}.a test/{name}_test

.PHONY: test clean
"
        )
    }
}
