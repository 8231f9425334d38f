//! Files as a server sees them. It is less privileged than we are and chooses the paths, so links are followed only
//! within its root, and nothing is opened that it could not read itself or that is no ordinary file.

use std::{
    ffi::{CString, OsString},
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStringExt,
            fs::{MetadataExt, OpenOptionsExt},
        },
    },
    path::{Path, PathBuf},
    rc::Rc,
};

use nix::sys::statvfs::{FsFlags, Statvfs, fstatvfs, statvfs};
use waitscope_host::Account;

const MOST_LINKS: usize = 40;
const MOST_SETTINGS_BYTES: u64 = 1 << 20;
const MOST_NAMES: usize = 4096;
const READ: u32 = 4;
const SEARCH: u32 = 1;

pub struct Files {
    root: Rc<File>,
    account: Account,
}

/// It was only looked at, and not opened.
pub struct Entry {
    /// With no links in it.
    pub path: PathBuf,
    pub metadata: Metadata,
    /// The file itself or a folder above it, if that keeps the server out.
    pub barred_by: Option<PathBuf>,
    /// No folder above it keeps other users out.
    pub is_within_reach_of_all: bool,
    folder: Rc<File>,
    name: OsString,
}

fn through(handle: &File) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

/// Such a handle gives no access to the content, and wakes no device or pipe.
fn handle(path: &Path, flags: i32) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | flags).open(path)
}

fn has_access_list(path: PathBuf) -> bool {
    let Ok(path) = CString::new(path.into_os_string().into_vec()) else { return false };
    [c"system.posix_acl_access", c"system.nfs4_acl"].iter().any(|name| {
        // SAFETY: both texts end with a NUL, and a size of 0 asks only for the length.
        unsafe { libc::lgetxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) > 0 }
    })
}

impl Files {
    pub fn under(root: &Path, account: &Account) -> io::Result<Self> {
        Ok(Self { root: Rc::new(handle(root, libc::O_DIRECTORY)?), account: account.clone() })
    }

    pub fn is_in_group(&self, group: u32) -> bool {
        self.account.group == group || self.account.other_groups.contains(&group)
    }

    /// An access control list may allow more than the mode, so it gets the benefit of the doubt.
    fn allows(&self, right: u32, metadata: &Metadata, path: PathBuf) -> bool {
        let shift = match metadata.uid() == self.account.user {
            true => 6,
            false => 3 * u32::from(self.is_in_group(metadata.gid())),
        };
        self.account.user == 0 || metadata.mode() >> shift & right != 0 || has_access_list(path)
    }

    pub fn find(&self, path: impl AsRef<Path>) -> io::Result<Entry> {
        let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut left, mut links) = (parts(path.as_ref()), 0);
        let mut folders = vec![(PathBuf::from("/"), Rc::clone(&self.root))];
        let name = loop {
            let Some(name) = left.pop() else { break ".".into() };
            match name.to_str() {
                Some(".") => continue,
                Some("/") => folders.truncate(1),
                Some("..") => folders.truncate(1.max(folders.len() - 1)),
                _ => {
                    let (above, folder) = &folders[folders.len() - 1];
                    let place = through(folder).join(&name);
                    if place.symlink_metadata()?.is_symlink() {
                        links += 1;
                        if links > MOST_LINKS {
                            return Err(io::Error::from_raw_os_error(libc::ELOOP));
                        }
                        left.extend(parts(&fs::read_link(place)?));
                    } else if left.is_empty() {
                        break name;
                    } else {
                        let inner = handle(&place, libc::O_DIRECTORY | libc::O_NOFOLLOW)?;
                        folders.push((above.join(name), Rc::new(inner)));
                    }
                }
            }
        };
        self.entry(folders, name)
    }

    fn entry(&self, mut folders: Vec<(PathBuf, Rc<File>)>, name: OsString) -> io::Result<Entry> {
        let (mut barred_by, mut is_within_reach_of_all) = (None, true);
        for (path, folder) in &folders {
            let metadata = folder.metadata()?;
            is_within_reach_of_all &= metadata.mode() & SEARCH != 0;
            if barred_by.is_none() && !self.allows(SEARCH, &metadata, through(folder).join(".")) {
                barred_by = Some(path.clone());
            }
        }
        let (above, folder) = folders.pop().expect("the root is always there");
        let place = through(&folder).join(&name);
        let (path, metadata): (PathBuf, _) =
            (above.join(&name).components().collect(), place.symlink_metadata()?);
        let right = if metadata.is_dir() { SEARCH } else { READ };
        let barred_by = barred_by.or_else(|| (!self.allows(right, &metadata, place)).then(|| path.clone()));
        Ok(Entry { path, metadata, barred_by, is_within_reach_of_all, folder, name })
    }

    /// A file of settings, with nothing mended that the server would not mend.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(path)?).into_owned())
    }

    pub fn bytes(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        let entry = self.find(path)?;
        let refusal = |reason| Err(io::Error::other(reason));
        if entry.path.extension().is_some_and(|ending| ending == "p12" || ending == "sso") {
            return refusal("it leads to a keystore");
        }
        let handle = handle(&entry.place(), libc::O_NOFOLLOW)?;
        let now = handle.metadata()?;
        if !now.is_file() || (now.dev(), now.ino()) != (entry.metadata.dev(), entry.metadata.ino()) {
            return refusal("it is not an ordinary file");
        } else if entry.barred_by.is_some() {
            return refusal("the server itself may not read it");
        } else if now.len() > MOST_SETTINGS_BYTES {
            return refusal("it has over 1 MiB");
        }
        // The kernel's own files, which can make a reader wait, claim to be empty.
        let mut bytes = Vec::new();
        File::open(through(&handle))?.take(now.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The paths in a folder, in order.
    pub fn list(&self, path: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
        let folder = handle(&self.find(&path)?.place(), libc::O_DIRECTORY | libc::O_NOFOLLOW)?;
        let entries = fs::read_dir(through(&folder))?.flatten().take(MOST_NAMES);
        let mut paths: Vec<_> = entries.map(|entry| path.as_ref().join(entry.file_name())).collect();
        paths.sort();
        Ok(paths)
    }
}

impl Entry {
    fn place(&self) -> PathBuf {
        through(&self.folder).join(&self.name)
    }

    pub fn mode(&self) -> u32 {
        self.metadata.mode() & 0o7777
    }

    /// Whether its file system is mounted so that setuid and setgid do nothing.
    pub fn is_on_nosuid_mount(&self) -> bool {
        let flags = fstatvfs(&*self.folder).map(|about| about.flags());
        flags.is_ok_and(|flags| flags.contains(FsFlags::ST_NOSUID))
    }

    pub fn may_be_changed_by_all(&self) -> bool {
        let is_read_only = |about: Statvfs| about.flags().contains(FsFlags::ST_RDONLY);
        self.mode() & 0o002 != 0 && !statvfs(&self.place()).is_ok_and(is_read_only)
    }

    pub fn folder_mode(&self) -> Option<u32> {
        Some(self.folder.metadata().ok()?.mode() & 0o7777)
    }
}
