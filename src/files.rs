//! Reads files that fit in memory, and writes them so that a failure leaves what was there before.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::system::shortfall;

/// A file that waits beside its destination, to replace it in one step. Dropping it removes it.
pub(crate) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    /// An empty file that is to replace `path`, with the same access. Through a link, the file that the link names
    /// is the one to replace.
    pub fn create(path: &Path) -> io::Result<Self> {
        let destination = real_path(path);
        Self::create_like(&destination, &destination)
    }

    /// An empty file that is to take the name `destination`, even from a link. It gives the same access as the
    /// file `like`, if there is one.
    pub fn create_like(destination: &Path, like: &Path) -> io::Result<Self> {
        if destination.exists() && !destination.is_file() {
            return Err(io::Error::other("it exists and is not a regular file"));
        }
        let like = fs::metadata(like).ok();
        // A process that is killed leaves this file behind, so its name is plain to see.
        let file = tempfile::Builder::new().prefix("aidge-").suffix(".partial").make_in(
            folder_of(destination),
            |path| match &like {
                Some(like) => create_with_access(path, like),
                None => File::create_new(path),
            },
        )?;
        Ok(Self { file, destination: destination.into() })
    }

    /// A finished file that is to replace `path`.
    pub fn write(
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        Self::create(path)?.filled(fill)
    }

    /// Writes the content, all the way to the disk, so that a full disk shows before any file is replaced.
    pub fn filled(self, fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<Self> {
        let mut writer = BufWriter::new(self.file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);
        self.file().sync_all()?;
        Ok(self)
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.persist(self.destination).map(drop).map_err(|failure| failure.error)
    }
}

/// A new file that at no time is open to anyone whom `like` is closed to.
#[cfg(unix)]
fn create_with_access(path: &Path, like: &Metadata) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    const OWNER_ONLY: u32 = 0o600;
    const GROUP_RIGHTS: u32 = 0o070;

    let file = File::options().read(true).write(true).create_new(true).mode(OWNER_ONLY).open(path)?;
    let has_same_group = fchown(&file, None, Some(like.gid())).is_ok();
    let mode = if has_same_group { like.mode() } else { like.mode() & !GROUP_RIGHTS };
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    Ok(file)
}

/// Elsewhere, a new file has the access of its folder.
#[cfg(not(unix))]
fn create_with_access(path: &Path, _like: &Metadata) -> io::Result<File> {
    File::create_new(path)
}

/// The sole right to write a file, among all processes that ask for it. The system takes it back from a process
/// that is killed.
pub(crate) struct WriteLock {
    file: File,
    path: PathBuf,
}

impl WriteLock {
    /// Waits until no other process has the lock for `destination`.
    pub fn acquire(destination: &Path) -> io::Result<Self> {
        let path = destination.with_added_extension("aidge-lock");
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            file.lock()?;
            // A holder removes the file when it is done, and then gives it a length. So whoever waited on that
            // file knows that it locks nothing any more, and tries again.
            if file.metadata()?.len() == 0 {
                return Ok(Self { file, path });
            }
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        // A lock file that cannot be removed serves the next writer as it is.
        if fs::remove_file(&self.path).is_ok() {
            let _ = self.file.set_len(1);
        }
    }
}

/// `path` with all links followed, or as it is if there is no such file.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// The whole file, or [`ErrorKind::FileTooLarge`] if it has more than `limit` bytes.
pub(crate) fn read_within(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let too_large =
        || io::Error::new(ErrorKind::FileTooLarge, format!("it is past the limit of {limit} bytes"));
    let size = match usize::try_from(file.metadata()?.len()) {
        Ok(size) if size <= limit => size,
        _ => return Err(too_large()),
    };
    if let Some(free) = shortfall(size) {
        return Err(io::Error::new(
            ErrorKind::OutOfMemory,
            format!("it takes {size} bytes, but {free} are free"),
        ));
    }
    bytes.try_reserve_exact(size)?;
    // A pipe does not tell its size.
    file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_private_file_is_private_while_it_is_written() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("secret");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        let staged = Staged::create(&path).unwrap();
        assert_eq!(fs::metadata(staged.path()).unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn one_writer_at_a_time_has_the_lock_and_no_file_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let is_held = AtomicBool::new(false);
        let contend = || {
            for _ in 0..200 {
                let _lock = WriteLock::acquire(&folder.path().join("model")).unwrap();
                assert!(!is_held.swap(true, Ordering::SeqCst));
                std::thread::yield_now();
                is_held.store(false, Ordering::SeqCst);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(contend);
            }
        });
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
