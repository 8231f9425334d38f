//! A small shop's mixed load: cold reads, commits, a report, and a lock held between calls.

use std::{
    fs::File,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread::{self, sleep},
    time::Duration,
};

use fastrand::u32 as random;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use waitscope_sql::Connection;

use crate::{Cluster, Error, system};

const ORDERS: u32 = 200_000;
const CUSTOMERS: u32 = 5000;

type Turn = fn(&mut Connection) -> Result<(), waitscope_sql::Error>;

const CLIENTS: [(&str, Turn); 7] = [
    ("storefront", browse),
    ("storefront", browse),
    ("checkout", pay),
    ("checkout", pay),
    ("warehouse", reserve),
    ("stocktaking", count_stock),
    ("reports", summarise),
];

fn pause(milliseconds: u64) {
    sleep(Duration::from_millis(milliseconds));
}

fn browse(session: &mut Connection) -> Result<(), waitscope_sql::Error> {
    pause(4);
    session.run(&format!("SELECT id, total, note FROM orders WHERE customer = {}", random(..CUSTOMERS)))
}

fn pay(session: &mut Connection) -> Result<(), waitscope_sql::Error> {
    pause(1);
    let (customer, amount) = (random(..CUSTOMERS), random(1..500));
    session.run("BEGIN")?;
    session.run(&format!("UPDATE customers SET balance = balance - {amount} WHERE id = {customer}"))?;
    session.run(&format!("INSERT INTO payments (customer, amount) VALUES ({customer}, {amount})"))?;
    session.run("COMMIT")
}

fn reserve(session: &mut Connection) -> Result<(), waitscope_sql::Error> {
    pause(20);
    session.run(&format!("UPDATE stock SET reserved = reserved + {} WHERE item = 1", random(1..5)))
}

/// The culprit: it thinks while it holds the row that the warehouse needs.
fn count_stock(session: &mut Connection) -> Result<(), waitscope_sql::Error> {
    pause(900);
    session.run("BEGIN")?;
    session.run("SELECT * FROM stock WHERE item = 1 FOR UPDATE")?;
    pause(800);
    session.run("COMMIT")
}

fn summarise(session: &mut Connection) -> Result<(), waitscope_sql::Error> {
    pause(500);
    session.run("SELECT customer, sum(amount) FROM payments, generate_series(1, 40) GROUP BY customer ORDER BY 2 DESC LIMIT 10")
}

pub struct Shop {
    sessions: Vec<(Connection, Turn)>,
    orders: File,
}

impl Shop {
    /// Too few buffers for the orders, so that reading them needs the disk.
    pub const SETTINGS: [&str; 2] = ["shared_buffers=16MB", "jit=off"];

    pub fn open(cluster: &Cluster) -> Result<Self, Error> {
        let mut owner = cluster.connect("setup")?;
        owner.run(&format!(
            "CREATE TABLE customers AS SELECT id, 1000 AS balance FROM generate_series(0, {CUSTOMERS}) id;
             ALTER TABLE customers ADD PRIMARY KEY (id);
             CREATE TABLE orders AS SELECT id, id % {CUSTOMERS} AS customer, id % 997 AS total,
                 repeat('x', 300) AS note FROM generate_series(1, {ORDERS}) id;
             CREATE INDEX ON orders (customer);
             CREATE TABLE payments (customer int, amount int, at timestamptz DEFAULT now());
             CREATE TABLE stock AS SELECT 1 AS item, 0 AS reserved;"
        ))?;
        owner.run("VACUUM ANALYZE")?;
        owner.run("CHECKPOINT")?;
        let path = PathBuf::from(owner.value("SELECT pg_relation_filepath('orders')")?.unwrap_or_default());
        let orders = File::open(cluster.data().join(path)).map_err(system("open the orders table"))?;
        let sessions = CLIENTS.iter().map(|&(name, turn)| Ok((cluster.connect(name)?, turn)));
        Ok(Self { sessions: sessions.collect::<Result<_, Error>>()?, orders })
    }

    /// Keeps the shop busy while `meanwhile` runs.
    pub fn run<T>(self, meanwhile: impl FnOnce() -> T) -> Result<T, Error> {
        let closing = AtomicBool::new(false);
        let open = || !closing.load(Ordering::Relaxed);
        thread::scope(|scope| {
            let serve = |(mut session, turn): (Connection, Turn)| {
                scope.spawn(move || {
                    std::iter::repeat(()).take_while(|()| open()).try_for_each(|()| turn(&mut session))
                })
            };
            let clients: Vec<_> = self.sessions.into_iter().map(serve).collect();
            scope.spawn(|| {
                while open() {
                    // Only this one file leaves the page cache.
                    let _ = posix_fadvise(&self.orders, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
                    pause(200);
                }
            });
            let result = {
                let _closes_even_on_panic = Closer(&closing);
                meanwhile()
            };
            clients.into_iter().try_for_each(|client| client.join().expect("clients do not panic"))?;
            Ok(result)
        })
    }
}

struct Closer<'a>(&'a AtomicBool);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
