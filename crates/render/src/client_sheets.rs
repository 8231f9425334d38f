//! The tables of round trips and of the time between calls, by client.

use serde_json::{Value, json};
use waitscope_analysis::{ClientReport, Report, Seconds};

use crate::columns::{Column, Unit, column};
use crate::sheets::{Sheet, counted, sheet};
use crate::units::{count, seconds, three_digits};

const MOST_IN_BRIEF: usize = 10;

const CLIENT: Column = column("name", "Client", Unit::Text, "The application, and its address");

const SPLIT: &[Column] = &[
    CLIENT,
    counted("sessions", "Sessions", "Its connections"),
    column("db_time_s", "DB time", Unit::Seconds, "Inside its calls, without their workers"),
    column(
        "network",
        "Network",
        Unit::Figure,
        "A round trip for each call, and timeouts after lost segments",
    ),
    column("client", "Client", Unit::Figure, "The rest of the time between calls that follow each other"),
    column("each", "Each call", Unit::Figure, "The client's time for each round trip"),
    column("pauses", "Pauses", Unit::Figure, "Waits of over 100 ms, or in a transaction, of over a second"),
];

const TRIPS: &[Column] = &[
    CLIENT,
    counted("round_trips", "Trips", "Calls whose reply the client waited for"),
    column("per_transaction", "Per txn", Unit::Figure, "Round trips for each transaction"),
    column("per_row", "Per row", Unit::Figure, "Round trips for each row that was returned or changed"),
    column(
        "round_trip_s",
        "RTT",
        Unit::Seconds,
        "The kernel's least round-trip time, or the floor of a trace's waits",
    ),
    column("bytes_received", "In", Unit::Bytes, "From the client"),
    column("bytes_sent", "Out", Unit::Bytes, "To the client"),
    counted("retransmits", "Resent", "Segments that the server sent again"),
    column(
        "stalled_s",
        "Stalled",
        Unit::Seconds,
        "The server had more to send, and the client's window was full",
    ),
];

fn ratio(value: f64) -> String {
    match value {
        1000.0.. => count(value.round()),
        0.1.. => three_digits(value),
        _ => format!("1/{}", count((1.0 / value).round())),
    }
}

fn item(client: &ClientReport) -> Value {
    let exchanges = &client.exchanges;
    let estimate = |time: Seconds| format!("~{}", seconds(time.as_f64()));
    let mut item = json!(client);
    item["name"] = json!(client.name());
    item["network"] = json!(exchanges.network_s.map(estimate));
    item["client"] = json!(estimate(exchanges.client_s));
    item["each"] =
        json!(exchanges.client_s.0.checked_div(exchanges.round_trips.into()).map(Seconds).map(estimate));
    item["pauses"] = json!(estimate(exchanges.pauses_s));
    item["per_transaction"] = json!(exchanges.round_trips_per_transaction.map(ratio));
    item["per_row"] = json!(exchanges.round_trips_per_row.filter(|&it| it > 0.0).map(ratio));
    item
}

pub(crate) fn of(report: &Report, brief: bool) -> Vec<Sheet> {
    let all = report.clients.len();
    let most = if brief { MOST_IN_BRIEF } else { all };
    let items: Vec<_> = report.clients.iter().take(most).map(item).collect();
    let which = if all > most { format!(", for the busiest {most} of {all} clients") } else { String::new() };
    [
        sheet(format!("Between calls: network or client, as estimated{which}"), SPLIT, items.clone()),
        sheet(format!("Round trips{which}"), TRIPS, items),
    ]
    .into_iter()
    .flatten()
    .collect()
}
