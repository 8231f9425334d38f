//! A real terminal, on a tmux server of its own.

use std::{
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// It ends, with all that runs in it, when this is dropped.
pub struct Terminal {
    socket: TempDir,
}

impl Terminal {
    /// Runs `script` in `folder`, where `waitscope` is the program. Then the shell says whether the terminal is
    /// as it was, and the exit code.
    pub fn run(script: &str, folder: &Path, (width, height): (u16, u16)) -> Result<Self> {
        let terminal = Self { socket: tempfile::tempdir()? };
        let built = Path::new(env!("CARGO_BIN_EXE_waitscope")).parent().context("it is in a folder")?;
        let script = format!(
            r#"export PATH='{}':"$PATH" TERM=xterm-256color; unset NO_COLOR; trap : INT; before=$(stty -g)
            {script}
            code=$?; [ "$(stty -g)" = "$before" ] && echo "restored with $code"; exec sleep 600"#,
            built.display()
        );
        let [width, height] = [width, height].map(|size| size.to_string());
        let folder = folder.to_str().context("its name is text")?;
        terminal.tmux(&[
            "-u",
            "-f",
            "/dev/null",
            "new",
            "-d",
            "-x",
            &width,
            "-y",
            &height,
            "-c",
            folder,
            "sh",
            "-c",
            &script,
        ])?;
        Ok(terminal)
    }

    pub fn tmux(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("tmux");
        command.env("LC_ALL", "C.UTF-8").env_remove("TMUX").arg("-S").arg(self.socket.path().join("socket"));
        let output = command.args(arguments).output().context("tmux must be installed")?;
        ensure!(output.status.success(), "tmux failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// By tmux's names, with spaces between.
    pub fn press(&self, keys: &str) -> Result<&Self> {
        self.tmux(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>()).map(|_| self)
    }

    /// Gives the screen once it fits, and has been drawn whole.
    pub fn until(&self, what: &str, fits: impl Fn(&str) -> bool) -> Result<String> {
        let (began, mut before) = (Instant::now(), String::new());
        loop {
            let screen = self.tmux(&["capture-pane", "-p"])?;
            if fits(&screen) && screen == before {
                return Ok(screen);
            }
            ensure!(began.elapsed().as_secs() < 60, "the screen never showed {what}:\n{screen}");
            before = screen;
            sleep(Duration::from_millis(20));
        }
    }

    pub fn shows(&self, phrases: &[&str]) -> Result<String> {
        self.until(&format!("{phrases:?}"), |screen| phrases.iter().all(|phrase| screen.contains(phrase)))
    }

    /// Waits until the script has ended with `code`, and left the terminal as it found it.
    pub fn is_restored(&self, code: u8) -> Result<String> {
        let screen = self.shows(&[&format!("restored with {code}")])?;
        let state = self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"])?;
        ensure!(state.trim() == "0 1", "the alternate screen and the cursor are {state}");
        Ok(screen)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.tmux(&["kill-server"]);
    }
}
