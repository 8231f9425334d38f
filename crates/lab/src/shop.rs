//! A small shop's mixed load: cold reads, commits, a report, and a lock held between calls.

use fastrand::Rng;

use crate::{Client, Error, Scene, scene::pause};

const ORDERS: u32 = 200_000;
const CUSTOMERS: u32 = 5000;

type Turn = fn(&mut Client, &mut Rng) -> Result<(), Error>;

const CLIENTS: [(&str, Turn); 9] = [
    ("storefront", browse),
    ("storefront", browse),
    ("checkout", pay),
    ("checkout", pay),
    ("warehouse", reserve),
    ("warehouse", reserve),
    ("warehouse", reserve),
    ("stocktaking", count_stock),
    ("reports", summarise),
];

fn browse(session: &mut Client, random: &mut Rng) -> Result<(), Error> {
    pause(4);
    session.run(&format!("SELECT id, total, note FROM orders WHERE customer = {}", random.u32(..CUSTOMERS)))
}

fn pay(session: &mut Client, random: &mut Rng) -> Result<(), Error> {
    pause(4);
    let (customer, amount) = (random.u32(..CUSTOMERS), random.u32(1..500));
    session.run("BEGIN")?;
    session.run(&format!("UPDATE customers SET balance = balance - {amount} WHERE id = {customer}"))?;
    session.run(&format!("INSERT INTO payments (customer, amount) VALUES ({customer}, {amount})"))?;
    session.run("COMMIT")
}

fn reserve(session: &mut Client, random: &mut Rng) -> Result<(), Error> {
    pause(20);
    session.run(&format!("UPDATE stock SET reserved = reserved + {} WHERE item = 1", random.u32(1..5)))
}

/// The culprit: it thinks while it holds the row that the warehouse needs.
fn count_stock(session: &mut Client, _: &mut Rng) -> Result<(), Error> {
    pause(700);
    session.run("BEGIN")?;
    session.run("SELECT * FROM stock WHERE item = 1 FOR UPDATE")?;
    pause(1200);
    session.run("COMMIT")
}

fn summarise(session: &mut Client, _: &mut Rng) -> Result<(), Error> {
    pause(500);
    session.run("SELECT customer, sum(amount) FROM payments, generate_series(1, 40) GROUP BY customer ORDER BY 2 DESC LIMIT 10")
}

pub(crate) fn open(scene: &mut Scene) -> Result<(), Error> {
    scene.run(&format!(
        "CREATE TABLE customers AS SELECT id, 1000 AS balance FROM generate_series(0, {CUSTOMERS}) id;
         ALTER TABLE customers ADD PRIMARY KEY (id);
         CREATE TABLE orders AS SELECT id, id % {CUSTOMERS} AS customer, id % 997 AS total,
             repeat('x', 300) AS note FROM generate_series(1, {ORDERS}) id;
         CREATE INDEX ON orders (customer);
         CREATE TABLE payments (customer int, amount int, at timestamptz DEFAULT now());
         CREATE TABLE stock AS SELECT 1 AS item, 0 AS reserved;"
    ))?;
    scene.run("VACUUM ANALYZE")?;
    scene.run("CHECKPOINT")?;
    scene.keep_cold("orders")?;
    for (name, turn) in CLIENTS {
        let mut client = scene.client(name)?;
        scene.repeat(move |random| turn(&mut client, random));
    }
    Ok(())
}
