//! Small programs, whose every call is known.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::{Traced, Tracer};
use crate::rig::{
    Rig, check,
    clients::succeed,
    equal,
    events::number,
    mentions,
    programs::Stopped,
    recorder::{Running, waitscope},
};

const SHOW: &str = "--show describe=arg1:str,arg2:int,arg2:u8,arg3@0,arg3@8:i16,arg3@16:str,arg3@0@0,ret:int";

struct Built {
    path: PathBuf,
    folder: TempDir,
}

fn compile(compiler: &str, name: &str, source: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(name), source)?;
    succeed(Command::new(compiler).args(["-O2", "-pthread", "-o", "program", name]).current_dir(&folder))?;
    Ok(fs::read(folder.path().join("program"))?)
}

impl Built {
    fn of(bytes: &[u8]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("program");
        fs::write(&path, bytes)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        Ok(Self { path, folder })
    }

    fn calls() -> Result<Self> {
        static BYTES: LazyLock<Result<Vec<u8>>> =
            LazyLock::new(|| compile("gcc", "calls.c", include_str!("../programs/calls.c")));
        Self::of(BYTES.as_ref().map_err(|error| anyhow!("{error:#}"))?)
    }

    fn start(&self, scene: &str) -> Result<Stopped> {
        Stopped::start(Command::new(&self.path).arg(scene))
    }

    /// The program must print what it does with no probes.
    fn trace(&self, scene: &str, flags: &str) -> Result<Traced> {
        let (program, other) = (self.start(scene)?, self.start(scene)?);
        let tracer = Tracer::start(program.pid(), flags)?;
        equal("what the program printed", program.run()?, other.run()?)?;
        tracer.wait(0)
    }
}

pub fn recursion_tail_calls_loops_and_longjmp_nest_rightly(_: &Rig) -> Result<()> {
    let flags = "recurse jumper through count_down maybe_jump choose fail inner nap --show arg1:long,ret:long \
                 --show landing=ret:long";
    let traced = Built::calls()?.trace("shapes", flags)?;
    let (outline, nap) = (traced.outline(), traced.sums("nap")?);
    let expected = "recurse 6, .recurse 3, ..recurse 1, ...recurse 0, jumper 15, .^landing 15, through 15, .^landing 15, \
                    through tail-call, count_down 77, maybe_jump 195, maybe_jump 6, .^landing 6, choose 19, choose 144, \
                    choose 384, choose 111, choose 4, choose -12, fail left-without-return, inner 1, nap 0";
    equal("the tree", outline.join(", "), expected)?;
    check((0.05..traced.0["duration_s"].as_f64().unwrap_or(0.0)).contains(&number(nap, "total_s")), nap)?;
    check(number(nap, "probes_s") > 0.0 && number(nap, "probes_s") < 0.04, nap)?;
    equal("the total of a recursion", &traced.sums("recurse")?["total_s"], &traced.calls()[0]["seconds"])?;
    equal("the time of a call that never returned", &traced.sums("fail")?["total_s"], &json!(null))?;
    equal("what stopped it", &traced.0["stopped_by"], "process-end")
}

pub fn formats_and_dumps_show_a_block_go_in_and_come_out(_: &Rig) -> Result<()> {
    let program = Built::calls()?;
    let dumps = program.folder.path().join("dumps");
    let flags = format!("decrypt describe {SHOW} --dump decrypt=arg1:arg2 --dump-to {}", dumps.display());
    let traced = program.trace("values", &flags)?;
    let [decrypt, describe] = traced.calls() else { return check(false, &traced.0) };
    let arguments = describe["arguments"].as_array().into_iter().flatten().map(|it| &it["value"]);
    let expected = json!(["a\x1b[2Jb", -9, 247, "0x10000000000", -2, "row", null]);
    equal("the arguments", json!(arguments.collect::<Vec<_>>()), expected)?;
    equal("the result", &describe["returned"], &json!([{ "place": "ret", "value": -11 }]))?;
    for (at, key) in [0, 0x5a].into_iter().enumerate() {
        let file = decrypt["dumps"][at]["file"].as_str().context("a dump has no file")?;
        let expected: Vec<_> = (100..32868).map(|at| (at % 251) as u8 ^ key).collect();
        check(fs::read(file)? == expected, format_args!("{file} has other bytes"))?;
        let about = fs::metadata(file)?;
        equal("its mode and owner", (about.mode() & 0o777, about.uid()), (0o600, 4242))?;
    }
    Ok(())
}

pub fn text_has_values_and_dumps_and_no_control_codes(_: &Rig) -> Result<()> {
    let program = Built::calls()?;
    let stopped = program.start("values")?;
    let flags =
        format!("functions --pid={} decrypt describe {SHOW} --dump decrypt=arg1-35:26", stopped.pid());
    let mut tracer = Running::start(waitscope().args(flags.split(' ')))?;
    tracer.until_it_says("attached to")?;
    stopped.run()?;
    let lines = [
        r#"describe("a\x1b[2Jb", -9, arg2=247"#,
        "arg3@0@0=unreadable) = -11",
        "49 4a 4b 4c 4d 4e 4f 50  |ABCDEFGHIJKLMNOP|",
    ];
    mentions(&tracer.wait()?.stdout, &lines)
}

pub fn under_finds_callees_to_a_depth_and_mistakes_are_refused(_: &Rig) -> Result<()> {
    let program = Built::calls()?;
    let outline = |flags| anyhow::Ok(program.trace("under", flags)?.outline().join(", "));
    // The C library chooses its `strlen` by the processor.
    equal("two levels", outline("--under outer")?, "outer 0x7, .middle 0x2, ..inner 0x1, .strlen 0x5")?;
    equal("one level", outline("--under outer --depth 1 --except libc:*")?, "outer 0x7, .middle 0x2")?;
    equal(
        "a name and a level",
        outline("--under middle --depth 0 inner --limit 3")?,
        "middle 0x2, .inner 0x1, middle still-running",
    )?;

    let stopped = program.start("under")?;
    for (flags, phrase) in [
        ("recures", "The nearest are: recurse"),
        ("*", "functions, and at most"),
        ("pgcrypto:px_*", "pgcrypto is not loaded"),
        ("inner --show outer=arg1", "outer has a --show or a --dump, and is not traced"),
    ] {
        let output = waitscope()
            .args(["functions", &format!("--pid={}", stopped.pid())])
            .args(flags.split(' '))
            .output()?;
        mentions(&String::from_utf8_lossy(&output.stderr), &[phrase])?;
        equal("the exit code", output.status.code(), Some(2))?;
    }
    Ok(())
}

pub fn limits_stop_it_and_what_is_lost_is_counted(_: &Rig) -> Result<()> {
    let program = Built::calls()?;
    let deep = program.trace("deep", "recurse --summary")?;
    deep.counts("recurse", [200, 128, 0])?;
    mentions(&deep.0["warnings"].to_string(), &["72 calls lay under 128 others"])?;

    let endless = program.start("-1")?;
    let tracer = Tracer::start(endless.pid(), "recurse --summary --max-cost 0.05")?;
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(endless.pid() as i32), Signal::SIGCONT)?;
    let costly = tracer.wait(3)?;
    equal("what stopped it", &costly.0["stopped_by"], "cost")?;
    mentions(&costly.0["warnings"].to_string(), &["were of recurse ("])?;
    drop(endless);

    let flood = program.start("500")?;
    let tracer = Tracer::start(flood.pid(), "recurse --show arg1:long,ret:long --buffer-size 8")?;
    tracer.process.signal(Signal::SIGSTOP)?;
    flood.run()?;
    tracer.process.signal(Signal::SIGCONT)?;
    let traced = tracer.wait(0)?;
    let returned: Vec<_> = traced.calls().iter().filter(|call| call["ending"] == "returned").collect();
    check(
        returned.iter().all(|call| call["arguments"][0]["value"] == call["returned"][0]["value"]),
        "a return is another's",
    )?;
    // Each of 1,000 calls has two events, and the thread's end is one more.
    let (told, lost) =
        (traced.calls().len() + returned.len(), number(&traced.0["cost"], "lost_events") as usize);
    check(
        lost > 1000 && (1997..=2001).contains(&(told + lost)),
        format_args!("{told} events were told and {lost} lost"),
    )?;
    mentions(&traced.0["warnings"].to_string(), &["events were lost, so the counts are lower bounds"])
}

pub fn exceptions_pass_through_probed_frames(_: &Rig) -> Result<()> {
    let program = Built::of(&compile("clang++", "throws.cc", include_str!("../programs/throws.cc"))?)?;
    let traced = program.trace("", "store::* --show ret:int")?;
    let outline: Vec<_> = traced.outline().into_iter().filter(|line| !line.contains("~Latch")).collect();
    let second = "store::guard -33, .store::scan left-without-return, ..store::read left-without-return, .store::read 33";
    equal("a call that throws", outline[3..7].join(", "), second)?;
    traced.counts("store::guard", [200, 200, 0])?;
    traced.counts("store::scan", [200, 100, 100])?;
    traced.counts("store::Latch::~Latch", [200, 200, 0])?;
    let reads =
        traced.0["functions"].as_array().into_iter().flatten().filter(|it| it["function"] == "store::read");
    let mut reads: Vec<_> = reads.map(|it| (it["calls"].as_u64(), it["address"].is_string())).collect();
    reads.sort_unstable();
    equal("two functions of one name", reads, [(Some(100), true), (Some(200), true)])
}
