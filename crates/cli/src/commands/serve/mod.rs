//! `waitscope serve`

mod admin;
mod limits;

use std::{env, ffi::OsString, net::SocketAddr, path::PathBuf, process};

use anyhow::Result;
use clap::{Args, Subcommand};
use signal_hook::consts::SIGHUP;
use waitscope_serve::{Protection, Server, Settings, supervise};

use crate::{
    exit::{Outcome, Usage, say},
    live::Interrupt,
    values,
};

/// Serve pages and a REST API from which a team records on many hosts, and reads and compares reports
///
/// Ansible reaches the hosts, so users need no login or root there. Needs no root itself.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:
  waitscope serve admin ann
  waitscope serve
  waitscope serve --listen 0.0.0.0:8470 --tls-cert site.crt --tls-key site.key")]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// A port of 127.0.0.1, or an address and a port. One that is not loopback needs TLS or --behind-proxy
    #[arg(long, value_name = "[ADDRESS:]PORT", default_value = "127.0.0.1:8470", value_parser = values::address)]
    listen: SocketAddr,
    #[command(flatten)]
    data: DataFolder,
    /// Speak TLS with this PEM certificate and its chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy provides TLS and sets X-Forwarded-For, and nothing else can reach this address
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    /// The site's own playbooks [default: DATA/playbooks]
    #[arg(long, value_name = "FOLDER")]
    playbooks: Option<PathBuf>,
    /// Ansible's inventories [default: DATA/inventories]
    #[arg(long, value_name = "FOLDER")]
    inventories: Option<PathBuf>,
    /// SSH key files, and known_hosts [default: DATA/keys]
    #[arg(long, value_name = "FOLDER")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    limits: limits::LimitFlags,
    #[command(flatten)]
    keep: limits::KeepFlags,
}

#[derive(Args)]
struct DataFolder {
    /// The folder for the database, logs and captures [default: ~/.local/share/waitscope]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Admin(admin::Arguments),
    /// The server runs each of its children through this
    #[command(hide = true)]
    Supervise {
        #[arg(long)]
        memory: Option<u64>,
        program: String,
        arguments: Vec<OsString>,
    },
}

impl DataFolder {
    fn path(self) -> Result<PathBuf> {
        let folder = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let usual = folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")));
        let path = self.data.or_else(|| Some(usual?.join("waitscope")));
        path.ok_or_else(|| Usage("HOME is not set. Name a folder with --data".to_owned()).into())
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments {
        command,
        listen,
        data,
        tls_cert,
        tls_key,
        behind_proxy,
        playbooks,
        inventories,
        keys,
        limits,
        keep,
    } = arguments;
    match command {
        Some(Command::Admin(arguments)) => return admin::run(arguments),
        Some(Command::Supervise { memory, program, arguments }) => {
            let interrupt = Interrupt::catch(&[SIGHUP])?;
            process::exit(supervise(&program, &arguments, memory, &|| interrupt.came())?);
        }
        None => {}
    }
    let protection = match tls_cert.zip(tls_key) {
        Some((certificate, key)) => Protection::Tls { certificate, key },
        None if behind_proxy => Protection::Proxy,
        None if listen.ip().is_loopback() => Protection::Loopback,
        None => {
            let remedy = "Give --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS";
            return Err(Usage(format!(
                "on {listen}, passwords would cross the network in the clear. {remedy}"
            ))
            .into());
        }
    };
    let (data, limits, keep, interrupt) =
        (data.path()?, limits.into(), keep.into(), Interrupt::catch(&[SIGHUP])?);
    let server =
        Server::open(Settings { listen, protection, data, playbooks, inventories, keys, limits, keep })?;
    say(format_args!("listening on {}", server.url()?));
    server.run(&|| interrupt.came()).map(|()| Outcome::Done)
}
