//! Where results go. Files are private, belong to the user who ran sudo, never replace another,
//! and do not fill a disk.

use std::{
    env,
    fs::{self, File, Permissions},
    io::{self, BufWriter, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use nix::fcntl::OFlag;
use waitscope_recorder::Sparing;

const PRIVATE: u32 = 0o600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Standard,
    File(PathBuf),
}

impl Output {
    /// Refuses an existing file now, before any work is done.
    pub fn new(path: Option<&Path>) -> Result<Self> {
        match path {
            None => Ok(Self::Standard),
            Some(path) if path == Path::new("-") || path == Path::new("/dev/stdout") => Ok(Self::Standard),
            Some(path) if is_taken(path) && !is_null(path) => {
                Err(cannot_create(path, ErrorKind::AlreadyExists.into()))
            }
            Some(path) => Ok(Self::File(path.to_owned())),
        }
    }

    pub fn open(&self) -> Result<Box<dyn Write + Send>> {
        match self {
            Self::Standard => Ok(Box::new(Sparing::new(io::stdout(), Some(Path::new("/dev/stdout"))))),
            Self::File(path) if is_null(path) => Ok(Box::new(io::sink())),
            Self::File(path) => {
                let file = create(path).map_err(|error| cannot_create(path, error))?;
                Ok(Box::new(Sparing::new(file, Some(path))))
            }
        }
    }

    /// For a file that we have made.
    pub fn remove(&self) {
        if let Self::File(path) = self
            && !is_null(path)
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Writes a whole result, or leaves no file. A reader that has seen enough is no failure.
    pub fn write(&self, render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::new(self.open()?);
        match (render(&mut out).and_then(|()| out.flush()), self) {
            (Ok(()), _) => Ok(()),
            (Err(error), Self::Standard) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            (Err(error), Self::Standard) => Err(anyhow!("cannot write to standard output: {error}")),
            (Err(error), Self::File(path)) => {
                self.remove();
                Err(anyhow!("cannot write {}: {error}. Make room, or choose another place", path.display()))
            }
        }
    }
}

/// A result that is written as it comes.
pub struct Stream {
    output: Output,
    /// It is opened for the first bytes, so that a refusal leaves no file.
    out: Option<Box<dyn Write + Send>>,
    /// Its reader has seen enough.
    pub is_closed: bool,
}

impl Stream {
    pub fn new(output: Output) -> Self {
        Self { output, out: None, is_closed: false }
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        let out = match &mut self.out {
            Some(out) => out,
            empty => empty.insert(self.output.open()?),
        };
        match (out.write_all(bytes).and_then(|()| out.flush()), &self.output) {
            (Ok(()), _) => {}
            (Err(error), _) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            (Err(error), Output::Standard) => bail!("cannot write to standard output: {error}"),
            (Err(error), Output::File(path)) => {
                bail!(
                    "cannot write {}: {error}. What came before is there. Make room, or choose another place",
                    path.display()
                )
            }
        }
        Ok(())
    }
}

/// Also true of a link to nothing, which writing would follow.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `STEM.ENDING`, or if that is taken, `STEM-2.ENDING` and so on.
pub fn free_name(stem: &str, ending: &str) -> PathBuf {
    let numbered = (2u64..).map(|number| format!("{stem}-{number}.{ending}"));
    let mut names = [format!("{stem}.{ending}")].into_iter().chain(numbered).map(PathBuf::from);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

fn is_null(path: &Path) -> bool {
    path == Path::new("/dev/null")
}

fn create(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create_new(true).mode(PRIVATE).open(path)?;
    // Some file systems have no modes or owners to set, and the data matters more.
    let _ = file.set_permissions(Permissions::from_mode(PRIVATE));
    hand_over(&file);
    Ok(file)
}

/// Makes a private file, or adds to one. Root must not be led to another's file by a link.
pub fn append(path: &Path) -> io::Result<File> {
    match create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let follows = if path.starts_with("/dev") { OFlag::empty() } else { OFlag::O_NOFOLLOW };
    File::options().append(true).custom_flags(follows.bits()).open(path)
}

fn hand_over(file: &File) {
    if nix::unistd::geteuid().is_root() {
        let id = |name| env::var(name).ok()?.parse().ok();
        let _ = fchown(file, id("SUDO_UID"), id("SUDO_GID"));
    }
}

/// Makes a private folder, unless an empty one is there.
pub fn empty_folder(path: &Path) -> Result<()> {
    match fs::read_dir(path).map(|mut entries| entries.next()) {
        Ok(None) => Ok(()),
        Ok(Some(_)) => bail!("{} is not empty, and is left as it is. Choose a new folder", path.display()),
        Err(_) => {
            fs::DirBuilder::new().mode(0o700).create(path).map_err(|error| cannot_create(path, error))?;
            let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
            hand_over(&File::options().read(true).custom_flags(flags.bits()).open(path)?);
            Ok(())
        }
    }
}

fn cannot_create(path: &Path, error: io::Error) -> anyhow::Error {
    let path = path.display();
    match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{path} already exists, and is left as it is. Choose another name, or remove it first")
        }
        ErrorKind::NotFound => {
            anyhow!("cannot create {path}: its folder does not exist. Make the folder first")
        }
        _ => anyhow!("cannot create {path}: {error}. Choose a folder that you can write to"),
    }
}
