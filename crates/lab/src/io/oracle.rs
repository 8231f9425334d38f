//! In Oracle the loop runs inside the server, as SLOB's does. It has not yet been run on a real Oracle Database.

use waitscope_analysis::lab::io::READ_REQUESTS;
use waitscope_model::Bounds;

use super::{Load, Table, generator::Tally};
use crate::experiment::{Error, Session};

pub const DB_TIME: &str = "DB time";
pub const DB_CPU: &str = "DB CPU";
pub const CREATE_LATENCIES: &str = "CREATE GLOBAL TEMPORARY TABLE latencies \
    (microseconds NUMBER, operations NUMBER, updates NUMBER)\n  ON COMMIT PRESERVE ROWS";
pub const READ_LATENCIES: &str = "SELECT microseconds, operations, updates FROM latencies";

pub fn counters() -> String {
    format!(
        "SELECT '{READ_REQUESTS}', value FROM v$mystat JOIN v$statname USING (statistic#)\n  \
         WHERE name = 'physical read IO requests'\n  \
         UNION ALL SELECT stat_name, value / 1000000 FROM v$sess_time_model\n  \
         WHERE sid = sys_context('userenv', 'sid') AND stat_name IN ('{DB_TIME}', '{DB_CPU}')"
    )
}

/// It leaves the number of operations of each length in `latencies`.
pub fn program(table: &Table, load: &Load) -> String {
    let last = format!("first_id + {}", load.blocks - 1);
    let select = table.select("first_id", &last).replacen(" FROM ", " INTO total FROM ", 1);
    let (update, percent) = (table.update("first_id", &last), load.update_percent);
    let (seconds, starts) = (load.duration.as_secs_f64(), table.rows - load.blocks + 1);
    format!(
        "DECLARE
  TYPE counts IS TABLE OF NUMBER INDEX BY PLS_INTEGER;
  calls counts;
  writes counts;
  first_id PLS_INTEGER;
  micros PLS_INTEGER;
  total NUMBER;
  is_update NUMBER;
  took INTERVAL DAY TO SECOND;
  began TIMESTAMP WITH TIME ZONE := systimestamp;
  deadline TIMESTAMP WITH TIME ZONE := began + numtodsinterval({seconds}, 'SECOND');
BEGIN
  WHILE began < deadline LOOP
    first_id := 1 + trunc(dbms_random.value(0, {starts}));
    is_update := CASE WHEN dbms_random.value(0, 100) < {percent} THEN 1 ELSE 0 END;
    IF is_update = 1 THEN
      {update};
      COMMIT WRITE IMMEDIATE WAIT;
    ELSE
      {select};
    END IF;
    took := systimestamp - began;
    began := began + took;
    micros := greatest(0, 1000000 * (60 * extract(MINUTE FROM took) + extract(SECOND FROM took)));
    IF NOT calls.exists(micros) THEN
      calls(micros) := 0;
      writes(micros) := 0;
    END IF;
    calls(micros) := calls(micros) + 1;
    writes(micros) := writes(micros) + is_update;
  END LOOP;
  micros := calls.first;
  WHILE micros IS NOT NULL LOOP
    INSERT INTO latencies VALUES (micros, calls(micros), writes(micros));
    micros := calls.next(micros);
  END LOOP;
  COMMIT;
END;"
    )
}

pub fn drive(session: &mut Session, table: &Table, load: &Load) -> Result<Tally, Error> {
    session.run(&program(table, load))?;
    let mut tally = Tally::new();
    for row in session.rows(READ_LATENCIES)? {
        let numbers: Vec<u64> = row.iter().flatten().filter_map(|number| number.parse().ok()).collect();
        let [microseconds, operations, updates] = numbers[..] else {
            return Err(Error::Cannot(format!("the server gave no numbers for: {READ_LATENCIES}")));
        };
        let nanos = microseconds.saturating_mul(1000);
        let count = &mut tally.counts[usize::from(Bounds::LogLinear.bucket_of(nanos))];
        *count = count.saturating_add(operations);
        tally.response = tally.response.saturating_add(nanos.saturating_mul(operations));
        tally.updates = tally.updates.saturating_add(updates);
    }
    Ok(tally)
}
