//! `net probe` on loopback, against its own listener and against stand-ins.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::program::{Folder, PROGRAM, Run};

const GREETING: &[u8] = b"waitscope probe 1\n";
const ECHO: usize = 2;
const DATABASE: usize = 3;

/// It is killed when this is dropped.
struct Background {
    child: Option<Child>,
    first_line: String,
}

impl Background {
    fn start(flags: &str) -> Self {
        let folder = Folder::new();
        let mut command = folder.command(PROGRAM, &["net", "probe", "--format=json"]);
        command.args(flags.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, mut first_line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut first_line).unwrap();
        Self { child: Some(child), first_line }
    }

    fn address(&self) -> SocketAddr {
        self.first_line.split(' ').find_map(|word| word.parse().ok()).expect(&self.first_line)
    }

    fn result(mut self) -> Value {
        let output = self.child.take().unwrap().wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(0));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn interrupt(self) -> Value {
        kill(Pid::from_raw(self.child.as_ref().unwrap().id() as i32), Signal::SIGINT).unwrap();
        self.result()
    }

    fn connect(&self) -> (TcpStream, Vec<u8>) {
        let (stream, mut greeting) = (TcpStream::connect(self.address()).unwrap(), Vec::new());
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        (&stream).take(GREETING.len() as u64).read_to_end(&mut greeting).unwrap();
        (stream, greeting)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.take().map(|mut child| child.kill().and_then(|()| child.wait()));
    }
}

fn probe(address: SocketAddr, flags: &str) -> Run {
    let line = format!("net probe {address} {flags}");
    Folder::new().run(&line.split_whitespace().collect::<Vec<_>>())
}

/// It greets, answers the first thing that it hears on each connection, and passes that on with its time.
fn stand_in(
    greeting: &'static [u8],
    answer: fn(&[u8]) -> Vec<u8>,
) -> (SocketAddr, Receiver<(Instant, Vec<u8>)>) {
    let (listener, (tell, heard)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = vec![0; 4096];
            let length = stream.write_all(greeting).and_then(|()| stream.read(&mut request)).unwrap_or(0);
            request.truncate(length);
            let answer = answer(&request);
            let _ = tell.send((Instant::now(), request));
            let _ = stream.write_all(&answer);
        }
    });
    (address, heard)
}

/// As Oracle's listener answers `tnsping`. It hangs up on anything else.
fn tns_listener(packet: &[u8]) -> Vec<u8> {
    let word = |at: usize| usize::from(u16::from_be_bytes([packet[at], packet[at + 1]]));
    let is_connect = packet.len() > 28 && word(0) == packet.len() && packet[4] == 1 && word(8) >= word(10);
    if !is_connect || packet.get(word(26)..word(26) + word(24)) != Some(b"(CONNECT_DATA=(COMMAND=ping))") {
        return Vec::new();
    }
    thread::sleep(Duration::from_millis(3));
    let words = b"(DESCRIPTION=(TMP=)(VSNNUM=0)(ERR=0)(ALIAS=LISTENER))";
    [&[0, 12 + words.len() as u8, 0, 0, 4, 0, 0, 0, 0x22, 0, 0, words.len() as u8][..], words].concat()
}

#[test]
fn a_tns_listener_is_recognised_and_pinged_slowly_whatever_the_interval() {
    let (address, heard) = stand_in(b"", tns_listener);
    let began = Instant::now();
    let run = probe(address, "--format=json --interval=1ms --count=300");
    let (result, heard) = (run.json(), Vec::from_iter(heard.try_iter()));
    let database = &result["methods"][DATABASE];
    assert_eq!((&result["protocol"], &database["sent"]), (&"tns".into(), &3.into()), "{result}");
    assert!(database["min_s"].as_f64().unwrap() >= 0.003, "{database}");
    // A guess at PostgreSQL, the ping that found it out, and three that were timed. No handshake got through.
    assert_eq!(Vec::from_iter(heard.iter().map(|(_, request)| request.len())), [8, 87, 87, 87, 87]);
    assert!(heard[4].0 - began > Duration::from_millis(500));
    assert!(run.stderr.contains("not been run against a real Oracle listener"), "{}", run.stderr);
}

#[test]
fn a_port_that_is_not_our_listener_is_sent_nothing_and_its_words_stay_text() {
    let (address, heard) = stand_in(b"SSH-2.0-\x1b[2J and more, and more\r\n", |_| Vec::new());
    let (other, other_heard) = stand_in(b"220 a greeting that is long enough\r\n", |_| Vec::new());
    let run = probe(address, &format!("--count=2 --echo-port={}", other.port()));
    for phrase in ["SSH-2.0-\\x1b[2J", "something else greets there", "no method that predicts"] {
        assert!(
            run.result().split_whitespace().collect::<Vec<_>>().join(" ").contains(phrase),
            "{}",
            run.stdout
        );
    }
    for heard in [heard, other_heard] {
        assert_eq!(heard.recv().unwrap().1, b"");
    }
}

#[test]
fn broken_answers_are_reasons_and_never_times() {
    type Answer = fn(&[u8]) -> Vec<u8>;
    let cases: [(&[u8], Answer, &str, &str); 5] = [
        (b"", |_| b"Not found".to_vec(), "postgresql", "does not speak PostgreSQL"),
        (b"", |_| b"EFATAL:  unsupported".to_vec(), "postgresql", "older than 12"),
        (b"", |_| vec![0, 3, 0, 0, 4, 0, 0, 0], "tns", "not a TNS packet"),
        (b"\x0a\0\0\0\xff\x69\x04blocked", |_| Vec::new(), "mysql", "the server says: blocked"),
        (b"\x01\0\0\0\x0a", |_| vec![0xff; 9], "mysql", "not MySQL's"),
    ];
    for (greeting, answer, protocol, reason) in cases {
        let flags = format!("--format=json --count=1 --protocol={protocol}");
        let database = probe(stand_in(greeting, answer).0, &flags).json()["methods"][DATABASE].take();
        assert!(database["reason"].as_str().unwrap().contains(reason), "{database}");
        assert_eq!((&database["status"], &database["p50_s"]), (&"failed".into(), &Value::Null));
    }
}

#[test]
fn the_listener_is_on_loopback_unless_told_and_ends_by_itself_or_with_a_client_still_there() {
    assert_eq!(Background::start("--listen=0 --duration=100ms").result()["connections"], 0);
    let listener = Background::start("--listen=0");
    assert_eq!(listener.address().ip().to_string(), "127.0.0.1");
    let (mut client, greeting) = listener.connect();
    client.write_all(b"E\0\0\0\x01").unwrap();
    assert_eq!((&greeting[..], &listener.interrupt()["connections"]), (GREETING, &1.into()));
}

#[test]
fn the_listener_gets_the_size_asked_for_and_measures_throughput() {
    let listener = Background::start("--listen=0");
    let result = probe(listener.address(), "--format=json --count=5 --size=70k --bulk=2m").json();
    assert_eq!((&result["methods"][ECHO]["sent"], &result["round_trip_method"]), (&5.into(), &"echo".into()));
    for way in ["to_host", "from_host"] {
        let bytes = result["throughput"][way]["bytes"].as_u64().unwrap();
        assert!(((2 << 20) - (65 << 10)..2 << 20).contains(&bytes), "{result}");
    }
    // The first request and the last are not counted.
    let (served, bytes) = (listener.interrupt(), 7 * (70 << 10) + (2 << 20));
    assert_eq!([&served["received_bytes"], &served["sent_bytes"]], [bytes, bytes]);
}

#[test]
fn the_listener_sends_no_more_than_it_gets_and_has_room_for_few() {
    let listener = Background::start("--listen=0");
    let orders: [(&[u8], usize, usize); 5] = [
        (b"E\0\x10\0\0", 1000, 0),
        (b"E\xff\xff\xff\xff", 0, 0),
        (b"E\0\0\0\0", 0, 0),
        (b"B\xff\xff\xff\xff", 3, 0),
        (b"B\xff\xff\xff\xff", 1000, 1000),
    ];
    for (order, sent, expected) in orders {
        let ((mut client, _), mut answer) = (listener.connect(), Vec::new());
        client.write_all(&[order, &vec![7; sent]].concat()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let ended = client.read_to_end(&mut answer).map_err(|error| error.kind());
        assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
        assert_eq!(answer.len(), expected, "{order:?}");
    }
    let listener = Background::start("--listen=0");
    let clients = Vec::from_iter((0..20).map(|_| listener.connect()));
    assert_eq!(clients.iter().filter(|(_, greeting)| greeting == GREETING).count(), 16);
    assert_eq!(listener.interrupt()["turned_away"], 4);
}

#[test]
fn ctrl_c_gives_the_result_so_far() {
    let listener = Background::start("--listen=0");
    let (address, heard) = stand_in(b"", tns_listener);
    let result =
        Background::start(&format!("{address} --duration=1h --echo-port={}", listener.address().port()));
    // Two find the protocol out, and the fourth shows that the third was timed.
    heard.iter().nth(3).unwrap();
    let result = result.interrupt();
    assert_eq!((&result["schema"], &result["throughput"]), (&1.into(), &Value::Null));
}

#[test]
fn mistakes_are_refused_with_a_remedy() {
    let (folder, (taken, _)) = (Folder::new(), stand_in(b"", |_| Vec::new()));
    let run = |flags: &str| folder.run(&format!("net probe {flags}").split_whitespace().collect::<Vec<_>>());
    run(&format!("--listen={taken}")).assert_refused(1, &["cannot listen on", "a free port"]);
    run(&format!("{taken} -6")).assert_refused(1, &["none of that family"]);
    for (flags, phrase) in [
        (String::new(), "HOST:PORT"),
        ("localhost".to_owned(), "db1:5432"),
        ("--listen=somewhere".to_owned(), "give an IP address"),
        ("--listen=0 --duration=1ms --size=9".to_owned(), "--size"),
        (format!("{taken} --interval=100us"), "from 1ms"),
        (format!("{taken} --size=2m"), "to 1m"),
        (format!("{taken} --bulk=2g"), "to 1g"),
        (format!("{taken} --count=0"), "--count"),
        (format!("{taken} --database=shop"), "--user"),
    ] {
        let run = run(&flags);
        assert!(run.code == Some(2) && run.stderr.contains(phrase), "{flags}: {run:?}");
    }
}
