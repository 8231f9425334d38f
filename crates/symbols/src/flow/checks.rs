//! What is asked of a finished walk, before its exits are believed.

use iced_x86::{FlowControl, Instruction};

use super::{Code, Doubt, Naming, Way, walk::Walk};

impl<C: Code> Walk<'_, C> {
    fn covering(&self, address: u64) -> Option<&Instruction> {
        self.reached.range(..=address).next_back().map(|(_, it)| it).filter(|it| address < it.next_ip())
    }

    /// No byte may be in two instructions, or be used as data too.
    pub fn check_for_data(&self) -> Result<(), Doubt> {
        let all = || self.reached.values();
        // The C library jumps over a `lock` where it has only one thread.
        let overlaps = |(one, next): (&Instruction, &Instruction)| {
            let skips_lock =
                one.has_lock_prefix() && (next.ip(), next.next_ip()) == (one.ip() + 1, one.next_ip());
            one.next_ip() > next.ip() && !skips_lock
        };
        let is_code = |address| self.covering(address).is_some() && address != self.parts[0].extent.start;
        let mut operands =
            all().filter(|it| it.is_ip_rel_memory_operand()).map(|it| it.ip_rel_memory_address());
        if all().zip(all().skip(1)).any(overlaps) || operands.any(is_code) {
            Err(Doubt::MayBeData)
        } else {
            Ok(())
        }
    }

    /// A computed jump may lead to code that the walk did not reach.
    pub fn check_for_more_exits(&self) -> Result<(), Doubt> {
        let may_leave = |instruction: &Instruction| match instruction.flow_control() {
            FlowControl::Return | FlowControl::IndirectBranch => true,
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                self.part_at(instruction.near_branch_target()).is_none()
            }
            _ => instruction.is_invalid(),
        };
        let own = self.parts.iter().enumerate().filter(|(at, part)| *at == 0 || part.naming != Naming::Named);
        let mut unreached =
            own.flat_map(|(_, part)| &part.sweep).filter(|it| self.covering(it.ip()).is_none());
        if self.has_computed_jumps && unreached.any(may_leave) { Err(Doubt::Unreached) } else { Ok(()) }
    }

    /// Even entries alone would be miscounted if a jump back to the entry had no probe, or no safe one.
    pub fn check_loops(&self, doubt: Option<Doubt>) -> Result<(), Doubt> {
        let has_probe = |jump: &Instruction| {
            doubt != Some(Doubt::MayBeData)
                && self.exits.iter().any(|exit| exit.way == Way::Loop && exit.stop.address == jump.ip())
        };
        let all = self.parts[0].sweep.iter().chain(self.reached.values());
        let mut loops = all.filter(|it| !it.is_call_near() && self.is_entry(it.near_branch_target()));
        if loops.all(has_probe) { Ok(()) } else { Err(Doubt::HiddenLoop) }
    }
}
