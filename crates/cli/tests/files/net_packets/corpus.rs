//! Real captures, in the folder `pcap` of the one that `WAITSCOPE_CORPUS` names.

use std::{env, fs, path::Path};

use super::{
    tshark::{Dissection, port},
    *,
};

/// tshark reads no compressed MySQL whose login it has not seen. Its two queries are plain to see in a dump.
const COMPRESSED: (&str, u64) = ("partial-packet-compressed.pcap", 2);

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_capture_agrees_with_tshark() {
    let corpus = env::var_os("WAITSCOPE_CORPUS").expect("WAITSCOPE_CORPUS must name a folder");
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = list(&Path::new(&corpus).join("pcap")).flat_map(|folder| list(&folder)).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let name = path.to_str().unwrap();
        let report = Folder::new().run(&["net", "packets", name, "--format=json"]).json();
        let connections = report["connections"].as_array().unwrap();
        let dissector = |it: &Value| {
            let name = ["pgsql", "mysql", "tns"]
                .into_iter()
                .zip(["postgresql", "mysql", "tns"])
                .find(|name| it["protocol"] == name.1);
            Some((port(&it["server"]), name?.0))
        };
        let theirs =
            Dissection::of(&path, &connections.iter().filter_map(dissector).collect::<Vec<_>>()).unwrap();
        theirs.compare(&report).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!((report["duration_s"].as_f64().unwrap() - theirs.duration()).abs() < 1e-5, "{name}");
        assert_eq!(report["total"]["retransmits"], theirs.retransmits(), "{name}");
        assert_eq!(report["total"]["reordered"], theirs.reordered(), "{name}");
        assert_eq!(report["warnings"], json!([]), "{name}");
        for connection in connections.iter().filter(|it| it["turns"] != 0 && it["encrypted"] == false) {
            let calls = if name.ends_with(COMPRESSED.0) {
                COMPRESSED.1
            } else {
                theirs.calls(port(&connection["client"]))
            };
            assert_eq!(connection["calls"], calls, "{name}: {connection}");
        }
    }
}
