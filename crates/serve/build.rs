//! Lists the pages and the Ansible collection, so that the program holds both.

use std::{env, fmt::Write, fs, path::Path};

fn list(root: &Path, folder: &Path, out: &mut String) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap().to_string_lossy();
        if name.starts_with('.') || name.ends_with(".d.ts") || ["tests", "__pycache__"].contains(&&*name) {
            continue;
        } else if path.is_symlink() {
            // The collection's link to its roles is only for runs from a checkout.
            continue;
        } else if path.is_dir() {
            list(root, &path, out);
        } else {
            writeln!(out, "({:?}, include_bytes!({path:?})),", path.strip_prefix(root).unwrap()).unwrap();
        }
    }
}

fn main() {
    for (name, folder) in [("pages.rs", "page"), ("collection.rs", "../../ansible")] {
        println!("cargo::rerun-if-changed={folder}");
        let (root, mut files) = (fs::canonicalize(folder).unwrap(), String::new());
        list(&root, &root, &mut files);
        fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join(name), format!("&[{files}]")).unwrap();
    }
}
