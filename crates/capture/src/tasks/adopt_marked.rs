//! What adopting adds for a thread whose functions are marked.

use waitscope_host::Memory;
use waitscope_model::probe::{Calling, Marks, Position};

use super::{
    adopt::member,
    layout::types::{self, activity, calling},
    observation::Handle,
};
use crate::marks;

#[derive(Clone, Copy)]
pub(super) struct Marked {
    pub standing: types::standing,
    in_transaction: bool,
    /// Of its statement, as the probes make them.
    pub stamp: u64,
    text: Option<(u64, u64)>,
    pub handle: Option<Handle>,
}

impl Marked {
    pub fn of(memory: &Memory, marks: &Marks, position: Position) -> Self {
        let layout = &marks.session;
        let at = |offset| (offset != 0 && position.session != 0).then(|| member(position.session, offset));
        let number = at(layout.statement)
            .filter(|_| position.calling == Calling::InCall)
            .and_then(|it| memory.u32(it));
        let text = number.and(at(layout.text)).and_then(|it| memory.pointer(it).zip(memory.pointer(it + 8)));
        let address = at(layout.handle).and_then(|it| memory.u64(it)).unwrap_or(0);
        let handle = number.filter(|_| layout.text == 0).map(|number| Handle { number, address });
        let high_half = text.map(|(_, length)| length).or(handle.and(Some(1)));
        Self {
            standing: marks::standing(marks, position),
            in_transaction: at(layout.transaction)
                .and_then(|it| memory.u32(it))
                .is_some_and(|it| it % 2 == 1),
            stamp: high_half.zip(number).map_or(0, |(high, low)| high << 32 | u64::from(low)),
            text,
            handle,
        }
    }

    pub fn activity(&self) -> activity {
        match calling(self.standing.calling.into()) {
            calling::CALLING_BETWEEN if self.in_transaction => activity::ACTIVITY_IDLE_IN_TRANSACTION,
            calling::CALLING_BETWEEN => activity::ACTIVITY_IDLE,
            calling::CALLING_IN_CALL => activity::ACTIVITY_IN_CALL,
            _ => activity::ACTIVITY_NO_STATUS,
        }
    }

    pub fn text(&self, memory: &Memory, capacity: usize) -> Option<Vec<u8>> {
        let (address, length) = self.text?;
        memory.bytes(address, (length as usize).min(capacity - 1))
    }

    /// Takes a state that has its wait and its sleep already.
    pub fn describe(&self, task: &mut types::task_state) {
        task.marked = types::marked_state {
            standing: types::standing { slept: task.waits[0].blocks as u8, ..self.standing },
            statement: self.stamp,
            announced: self.stamp,
            idle_waits: (self.standing.idle_wait != 0).into(),
            slot: task.slot.into(),
            in_transaction: self.in_transaction.into(),
            ..Default::default()
        };
        task.wait_mark = (self.standing.waits[0] != 0).into();
    }
}
