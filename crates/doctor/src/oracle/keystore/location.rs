//! Where the instance looks for its keystore, worked out from its files: by `WALLET_ROOT`, by sqlnet.ora, or by default.

use std::{
    io,
    path::{Path, PathBuf},
};

use regex::Captures;
use waitscope_host::hidden_flaw;

use super::Instance;
use crate::{
    check::{pattern, reason},
    server::Files,
};

const MOST_INCLUDES: usize = 4;

pub enum Location {
    /// It must be there. The second is what says so.
    Set(String, String),
    /// A key server or a hardware module.
    External(String),
    /// It may be in one of these, or the instance has none.
    Default(Vec<PathBuf>),
}

pub struct Search<'a> {
    instance: &'a Instance<'a>,
    files: &'a Files,
    home: &'a Path,
    /// What could not be read, and might have named another place.
    pub gaps: Vec<String>,
}

/// One for this SID goes before one for all. A server parameter file has its lines as text among binary blocks.
fn parameter(text: &str, sid: &str, name: &str) -> Option<String> {
    let for_sid = |sid: &str| {
        let line = format!(
            r#"(?im)(?:^[ \t]*|[\x00-\x08]){sid}{name}[ \t]*=[ \t]*(?:'([ -&(-~]*)'|"([ !#-~]*)"|([^\s'"\#\x00-\x1f]+))"#
        );
        let found = pattern(&line).captures_iter(text).last()?;
        Some(found.iter().skip(1).flatten().next()?.as_str().to_owned())
    };
    for_sid(&format!(r"{}\.", regex::escape(sid)))
        .or_else(|| for_sid(r"(?:\*\.)?"))
        .filter(|it| !it.is_empty())
}

/// As a paste from a web page leaves it.
fn typographic(text: &str) -> Option<&'static str> {
    let is_odd = |letter| matches!(letter, '\u{a0}' | '\u{2018}'..='\u{201e}' | '\u{ff01}'..='\u{ff5e}');
    let mut settings = text.lines().filter_map(|line| line.split('#').next());
    (!text.contains('\0') && settings.any(|it| it.contains(is_odd)))
        .then_some("has typographic quotes or spaces")
}

impl<'a> Search<'a> {
    pub fn new(instance: &'a Instance, files: &'a Files, home: &'a Path) -> Self {
        Self { instance, files, home, gaps: Vec::new() }
    }

    pub fn location(&mut self) -> Location {
        let (parameters, network) = (self.parameters(), self.network_settings());
        let setting = |name| parameter(&parameters, &self.instance.name.sid, name);
        let root =
            setting("wallet_root").map(|root| format!("{}/tde", self.expanded(&root).trim_end_matches('/')));
        let mut candidates = Vec::new();
        match (root, setting("tde_configuration").map(|it| it.to_uppercase())) {
            (Some(folder), Some(kind)) if kind.trim_end().ends_with("=FILE") || kind.contains("=FILE|") => {
                return Location::Set(folder, "WALLET_ROOT".to_owned());
            }
            (Some(_), Some(kind)) => return Location::External(format!("TDE_CONFIGURATION is {kind}")),
            (root, _) => candidates.extend(root.map(PathBuf::from)),
        }
        let inner = |entry: &str, name: &str| {
            // An entry goes on in lines that start with a space or a parenthesis.
            let text =
                pattern(&format!(r"(?im)^{entry}\s*=.*(?:\n(?:[ \t()].*)?)*")).find_iter(&network).last()?;
            let value = pattern(&format!(r"(?i)\(\s*{name}\s*=([^)]*)\)")).captures(text.as_str())?;
            Some(self.expanded(value[1].trim().trim_matches(['"', '\''])))
        };
        let entry = "ENCRYPTION_WALLET_LOCATION";
        match (inner(entry, "METHOD").map(|it| it.to_uppercase()), inner(entry, "DIRECTORY")) {
            (Some(method), _) if method != "FILE" && method != "ASM" => {
                return Location::External(format!("sqlnet.ora has METHOD={method}"));
            }
            (_, Some(folder)) => return Location::Set(folder, format!("{entry} in sqlnet.ora")),
            _ => candidates.extend(inner("WALLET_LOCATION", "DIRECTORY").map(PathBuf::from)),
        }
        let name = setting("db_unique_name")
            .or_else(|| setting("db_name"))
            .unwrap_or(self.instance.name.sid.clone());
        let tops = self.base().into_iter().chain([self.home.to_owned()]);
        candidates.extend(tops.map(|top| top.join("admin").join(&name).join("wallet")));
        Location::Default(candidates)
    }

    /// A read-only home has its base and its own name in a table.
    fn table_entry(&self, column: usize) -> Option<String> {
        let table = self.files.read(self.home.join("install/orabasetab")).ok()?;
        Some(table.lines().find(|line| line.starts_with('/'))?.split(':').nth(column)?.to_owned())
    }

    fn base(&self) -> Option<PathBuf> {
        self.instance.server.variable("ORACLE_BASE").or_else(|| self.table_entry(1)).map(Into::into)
    }

    /// A variable that is not known stays as it is written.
    fn expanded(&self, path: &str) -> String {
        let value = |found: &Captures| {
            let known = match found.get(1).map_or("ORACLE_HOME", |name| name.as_str()) {
                "ORACLE_HOME" => Some(self.home.display().to_string()),
                "ORACLE_SID" => Some(self.instance.name.sid.clone()),
                "ORACLE_BASE" => self.base().map(|base| base.display().to_string()),
                name => self.instance.server.variable(name),
            };
            known.unwrap_or_else(|| found[0].to_owned())
        };
        pattern(r"\$\{?(\w+)\}?|^\?").replace_all(path, value).into_owned()
    }

    fn first_of(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Option<String> {
        paths.into_iter().find_map(|path| match self.files.bytes(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                self.gaps.push(format!("{} ({})", path.display(), reason(&error)));
                Some(String::new())
            }
            Ok(bytes) => {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                // What Oracle makes of these is not published.
                let flaw = hidden_flaw(&bytes).or_else(|| typographic(&text));
                self.gaps.extend(flaw.map(|flaw| format!("{} (it {flaw})", path.display())));
                Some(text)
            }
        })
    }

    /// With the text of the files that it names under any of `words`.
    fn with_includes(&mut self, mut text: String, words: &str) -> String {
        let (pointer, mut searched) =
            (pattern(&format!(r#"(?im)^(?:\*\.)?(?:{words})\s*=\s*['"]?([^'"\s]+)"#)), 0);
        for _ in 0..MOST_INCLUDES {
            let Some(found) = pointer.captures_at(&text, searched) else { break };
            let path = self.expanded(&found[1]);
            searched = found.get(0).map_or(text.len(), |it| it.end());
            match path.starts_with('/').then(|| self.first_of([PathBuf::from(&path)])).flatten() {
                Some(more) => text = format!("{text}\n{more}"),
                None => self.gaps.push(path),
            }
        }
        text
    }

    fn parameters(&mut self) -> String {
        let sid = &self.instance.name.sid;
        let names = [format!("spfile{sid}.ora"), "spfile.ora".to_owned(), format!("init{sid}.ora")];
        let folders = [self.home.to_owned()].into_iter().chain(self.base()).map(|top| top.join("dbs"));
        let Some(text) =
            self.first_of(folders.flat_map(|folder| names.clone().map(|name| folder.join(name))))
        else {
            self.gaps.push("its parameter file, which may be in ASM".to_owned());
            return String::new();
        };
        let text = self.with_includes(text, "spfile|ifile");
        // A line of a server parameter file may be cut by the end of a block.
        let sid = &self.instance.name.sid;
        if text.contains('\0')
            && text.contains("wallet_root")
            && parameter(&text, sid, "wallet_root").is_none()
        {
            self.gaps.push("WALLET_ROOT in its parameter file".to_owned());
        }
        text
    }

    fn network_settings(&mut self) -> String {
        let named = self.instance.server.variable("TNS_ADMIN").map(PathBuf::from);
        if self.instance.server.words("environ").is_err() {
            self.gaps.push("its environment".to_owned());
        }
        let own = self.base().zip(self.table_entry(2)).map(|(base, name)| base.join("homes").join(name));
        let homes = own.into_iter().chain([self.home.to_owned()]).map(|home| home.join("network/admin"));
        let text = self.first_of(named.into_iter().chain(homes).map(|folder| folder.join("sqlnet.ora")));
        let text = self.with_includes(text.unwrap_or_default(), "ifile");
        text.lines().map(|line| line.split('#').next().unwrap_or_default()).collect::<Vec<_>>().join("\n")
    }
}
