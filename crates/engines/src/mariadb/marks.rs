//! Where MariaDB's calls and waits begin and end.

use waitscope_model::probe::{Action, Mark, Marks, Operand, Register};

use super::{layout::Layout, waits};
use crate::{Image, Unsupported};

/// Its last arguments differ between versions.
const DISPATCH: &str = "_Z16dispatch_command19enum_server_commandP3THD";
const UPDATE_STATISTICS: &str = "_ZN3THD16update_all_statsEv";
const LOG_IF_SLOW: &str = "_Z18log_slow_statementP3THD";
/// A stored routine or trigger, `EXECUTE`, and `EXECUTE IMMEDIATE`.
const RUNNING_OTHERS: [&str; 3] = [
    "_ZN7sp_head7executeEP3THDb",
    "_Z22mysql_sql_stmt_executeP3THD",
    "_Z32mysql_sql_stmt_execute_immediateP3THD",
];

/// `binary_log` is the path that the names of its files start with.
pub fn of(image: &Image, pid: u32, layout: &Layout, binary_log: Option<&str>) -> Result<Marks, Unsupported> {
    let lacks = |function: &str| Unsupported(format!("its program does not export `{function}`"));
    let dispatch = image.program.completed(DISPATCH).ok_or_else(|| lacks("dispatch_command"))?;
    let at = |function: &str, action, operands: &[Register]| {
        let trap = image.entry_trap(function).ok_or_else(|| lacks(function))?;
        Ok(Mark { trap, action, operands: operands.iter().copied().map(Operand::Value).collect() })
    };
    // A probe on a function's return costs twice, and changes the stack. But every call ends by updating the
    // statistics, while its text is still there, and between two statements of one call only the slow log has a turn.
    let (mut marks, mut before) = (Vec::new(), None);
    for (callee, trap) in image.calls(dispatch, &[UPDATE_STATISTICS, LOG_IF_SLOW]) {
        let follows_end =
            before.replace((callee, trap.address)).is_some_and(|(it, at)| it == 0 && trap.address - at < 64);
        let action = if callee == 0 { Action::EndCall } else { Action::EndStatement };
        marks.extend((callee == 0 || !follows_end).then_some(Mark { trap, action, operands: Vec::new() }));
    }
    if marks.iter().all(|mark| mark.action != Action::EndCall) {
        return Err(Unsupported("the end of a call was not found in its `dispatch_command`".to_owned()));
    }
    marks.extend(RUNNING_OTHERS.iter().filter_map(|function| at(function, Action::HoldStatement, &[]).ok()));
    marks.extend([
        at("_Z10unlink_thdP3THD", Action::Leave, &[])?,
        at("thd_wait_end", Action::EndWait, &[])?,
        at("thd_wait_begin", Action::BeginWait, &[Register::Rsi])?,
        at(dispatch, Action::BeginCall, &[Register::Rdi, Register::Rsi])?,
    ]);
    let binary_log = binary_log.and_then(|path| path.rsplit('/').next()).map(|name| format!("{name}."));
    Ok(Marks {
        marks,
        process: Some(pid),
        session: layout.session(),
        renewed_wait: waits::METADATA_LOCK,
        logs: Some([b"ib_logfile".to_vec(), binary_log.unwrap_or_default().into_bytes()]),
        ..Marks::default()
    })
}
