//! A made-up recording with stacks, shaped like Frits Hoogland's profile of tablespace encryption.

use waitscope_model::Layer::*;
use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::{Background, Call, Idle};
use waitscope_model::*;

use crate::recording::*;

const PERIOD: Nanos = 10 * MILLISECOND;
const SCAN: &str = "main opiodr opifch2 qertbFetch kdsttgr";

fn frame(name: &str) -> Frame {
    let layer = match name {
        "opifch2" | "opiexe" | "qertbFetch" | "kdsttgr" => Some(Execute),
        "kcbgtcr" => Some(BufferCache),
        "kcbz_encdec_tbsblk" | "cipher_loop_p3" => Some(Encryption),
        "kcbchk_ctx" | "kdb4chk1" | "kdr4chk" => Some(BlockChecking),
        "kkoqbc" => Some(Parse),
        "kcrfw_redo_write" => Some(Log),
        "vfs_read" => Some(KernelIo),
        _ => None,
    };
    let module = if ["vfs_read", "schedule"].contains(&name) { Frame::KERNEL } else { "oracle" };
    Frame { name: name.into(), module: Some(module.into()), layer }
}

/// Four seconds, each with 100 samples of DB time on the CPU:
///
/// ```text
/// the scan     60 decrypting, of which 43 check the block; 10 executing; 5 inside its reads
/// the update   20 parsing, by recursion; 5 checking blocks, or from second 2 on, in `odd`, whose stack is cut
/// ```
///
/// Beside them are 8 of the log writer and 2 between calls. Reads block for 300 ms, of which 150 are sampled, and
/// commits for 40 ms, of which none are.
pub fn encrypted(odd: &str) -> Recording {
    let sampling =
        Sampling { event: Some("cycles".into()), hertz: Some(100), unit: Weight::Nanos, has_sleeps: true };
    let mut it = Recording::new(Source {
        engine: "Oracle".into(),
        engine_version: None,
        instance: None,
        sampling: Some(sampling),
        ..live_source()
    });
    it.session(session(1, "analyst", "reports")).session(session(2, "app", "web"));
    it.session(Session { role: "LGWR".into(), ..session(3, "", "") });
    it.statement(statement(1, "SELECT count(*) FROM sealed"))
        .statement(statement(2, &format!("UPDATE {odd} SET a = :1")));
    it.label(1, "User I/O", "direct path read", WaitKind::Read).label(
        2,
        "Commit",
        "log file sync",
        WaitKind::Commit,
    );

    let decrypting = format!("{SCAN} kcbgtcr kcbz_encdec_tbsblk");
    let (scan, reading, update) = (subject(1, 1, 0), subject(1, 1, 1), subject(2, 2, 0));
    let stacks = [
        (
            format!("{decrypting} kcbchk_ctx kdb4chk1 kdr4chk"),
            Encryption,
            Some(BlockChecking),
            scan,
            Call,
            [28; 4],
        ),
        (format!("{decrypting} kcbchk_ctx kdb4chk1"), Encryption, Some(BlockChecking), scan, Call, [15; 4]),
        (format!("{decrypting} cipher_loop_p3"), Encryption, None, scan, Call, [17; 4]),
        (SCAN.to_owned(), Execute, None, scan, Call, [10; 4]),
        (format!("{SCAN} pread vfs_read"), KernelIo, None, reading, Call, [5; 4]),
        ("main opiodr kkoqbc kkoqbc kkoqbc".into(), Parse, None, update, Call, [20; 4]),
        ("main opiodr opiexe kcbchk_ctx kdr4chk".into(), BlockChecking, None, update, Call, [5, 5, 0, 0]),
        ("odd".into(), Other, None, update, Call, [0, 0, 5, 5]),
        ("main kcrfw_redo_write".into(), Log, None, subject(3, 0, 0), Background, [8; 4]),
        ("main opitsk".into(), Other, None, subject(2, 0, 0), Idle, [2; 4]),
        (format!("{SCAN} pread vfs_read schedule"), KernelIo, None, reading, Call, [0; 4]),
        (format!("{SCAN} io_getevents schedule"), KernelIo, None, reading, Call, [0; 4]),
    ];
    for (id, (names, layer, part, ..)) in (0..).zip(&stacks) {
        let frames = names.split(' ').map(|name| frame(if name == "odd" { odd } else { name })).collect();
        let layer = LayerPath { layer: *layer, part: *part };
        it.push(Entity::Stack(Stack { id: StackId(id), frames, is_cut: names == "odd", layer }));
    }
    for second in 0..4 {
        let at = it.second(second as u64).now.start + 1;
        for (id, &(_, layer, part, subject, work, counts)) in
            (0..).zip(&stacks).filter(|it| it.1.5[second] > 0)
        {
            let (count, stack) = (counts[second], StackId(id));
            let sample = Sample {
                at,
                subject,
                stack,
                work,
                weight: count * PERIOD,
                count: Some(count),
                is_blocked: false,
            };
            it.push(Record::Sample(sample)).time(key(work, subject, OnCpu), count as i64 * 10);
            if work == Call && subject.label.is_none() {
                it.counter(subject, Metric::CpuSamples(LayerPath { layer, part }), count);
            }
        }
        for (id, milliseconds) in [(10, 100), (11, 50)] {
            let (stack, weight) = (StackId(id), milliseconds * MILLISECOND);
            it.push(Record::Sample(Sample {
                at,
                subject: reading,
                stack,
                work: Call,
                weight,
                count: Some(1),
                is_blocked: true,
            }));
        }
        it.waits(key(Call, reading, Blocked), 300, Some(30)).waits(
            key(Call, subject(2, 2, 2), Blocked),
            40,
            Some(4),
        );
        it.counter(scan, Metric::Executions, 1).counter(update, Metric::Executions, 100);
        it.counter(Subject::default(), Metric::RecorderNanos, MILLISECOND);
    }
    it
}
