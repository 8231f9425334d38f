//! Following a function's control flow from its entry.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic};

use super::{
    Body, Code, Doubt, Exit, Naming, Outline, Stop, Target, Way,
    part::Part,
    probing::{computation, taken_when},
    values::{Table, Values},
};

const MOST_CASES: u64 = 4096;
const MOST_PARTS: usize = 16;

pub struct Walk<'a, C> {
    code: &'a C,
    pub entry: Stop,
    /// The first is the function's own body.
    pub parts: Vec<Part>,
    pub reached: BTreeMap<u64, Instruction>,
    /// The surer paths are at the front: a call may never return, and the code after it has other values.
    paths: VecDeque<(u64, Values)>,
    pub exits: Vec<Exit>,
    callees: BTreeSet<Target>,
    has_computed_calls: bool,
    pub has_computed_jumps: bool,
    factory: InstructionInfoFactory,
}

pub fn outline(code: &impl Code, body: Body) -> Result<Outline, Doubt> {
    if body.naming == Naming::Cold {
        return Err(Doubt::Part);
    }
    let (start, own) = (body.extent.start, Part::read(code, body)?);
    let mut walk = Walk {
        code,
        entry: own.entry()?,
        parts: Vec::new(),
        reached: BTreeMap::new(),
        paths: VecDeque::from([(start, Values::at_entry())]),
        exits: Vec::new(),
        callees: BTreeSet::new(),
        has_computed_calls: false,
        has_computed_jumps: false,
        factory: InstructionInfoFactory::new(),
    };
    walk.add_part(own);
    let mut doubt = None;
    while let Some((address, values)) = walk.paths.pop_front() {
        doubt = doubt.or(walk.follow(address, values).err());
    }
    let doubt = walk.check_for_data().err().or(doubt).or_else(|| walk.check_for_more_exits().err());
    walk.check_loops(doubt)?;
    let Walk { entry, mut exits, callees, has_computed_calls, .. } = walk;
    exits.retain(|exit| doubt.is_none() || exit.way == Way::Loop);
    exits.sort_by_key(|exit| exit.stop.address);
    Ok(Outline { entry, exits, doubt, callees: callees.into_iter().collect(), has_computed_calls })
}

impl<C: Code> Walk<'_, C> {
    pub fn part_at(&self, address: u64) -> Option<&Part> {
        self.parts.iter().find(|part| part.extent.contains(&address))
    }

    pub fn is_entry(&self, address: u64) -> bool {
        (self.parts[0].extent.start..=self.entry.address).contains(&address)
    }

    /// A compiler sends what cannot happen to the function's end, with its frame still there.
    fn is_impossible(&self, address: u64, values: &Values) -> bool {
        let has_frame =
            values.depth().map_or_else(|| self.code.body_at(address).is_none(), |depth| depth != 0);
        has_frame && self.parts.iter().any(|part| part.extent.end == address)
    }

    fn add_part(&mut self, part: Part) {
        let pads = self.code.landing_pads(part.extent.start).into_iter().filter(|&pad| part.confirms(pad));
        self.paths.extend(pads.map(|pad| (pad, Values::default())));
        self.parts.push(part);
    }

    fn follow(&mut self, mut address: u64, mut values: Values) -> Result<(), Doubt> {
        while !self.reached.contains_key(&address) {
            let Some(part) = self.part_at(address) else {
                return if self.is_impossible(address, &values) { Ok(()) } else { Err(Doubt::RunsOn) };
            };
            let instruction = part.decode(address)?;
            self.reached.insert(address, instruction);
            address = instruction.next_ip();
            match instruction.flow_control() {
                FlowControl::Return => return self.exit(&instruction, Way::Return),
                FlowControl::UnconditionalBranch => return self.jump(&instruction, values),
                FlowControl::IndirectBranch => return self.computed_jump(&instruction, values),
                FlowControl::Exception | FlowControl::Interrupt => return Ok(()),
                _ if instruction.mnemonic() == Mnemonic::Hlt => return Ok(()),
                FlowControl::ConditionalBranch => {
                    self.paths.push_front((address, values.after_branch(&instruction, false)));
                    return self.jump(&instruction, values.after_branch(&instruction, true));
                }
                _ if instruction.mnemonic() == Mnemonic::Xbegin => self.jump(&instruction, values)?,
                _ => {}
            }
            values.step(&instruction, &mut self.factory);
            if instruction.is_call_near() || instruction.is_call_near_indirect() {
                return self.call(&instruction, values);
            }
        }
        Ok(())
    }

    fn exit(&mut self, instruction: &Instruction, way: Way) -> Result<(), Doubt> {
        let stop = self.part_at(instruction.ip()).ok_or(Doubt::RunsOn)?.stop_at(instruction)?;
        if let Way::Jump(target) = way {
            self.callees.insert(target);
        }
        self.exits.push(Exit { stop, taken_when: taken_when(instruction), way });
        Ok(())
    }

    fn slot(&self, instruction: &Instruction) -> Option<Target> {
        let slot = match instruction.is_ip_rel_memory_operand() {
            true => Some(instruction.ip_rel_memory_address()).filter(|&it| self.code.is_slot(it)),
            false => self.code.slot_of_stub(instruction.near_branch_target()),
        };
        slot.map(Target::Slot)
    }

    fn call(&mut self, call: &Instruction, values: Values) -> Result<(), Doubt> {
        let target = call.near_branch_target();
        match self.slot(call) {
            Some(slot) => drop(self.callees.insert(slot)),
            None if call.is_call_near_indirect() => self.has_computed_calls = true,
            // That is a way to take the address of what follows the call.
            None if self.part_at(target).is_some_and(|part| part.extent.start != target) => {
                return Err(Doubt::MayBeData);
            }
            None => drop(self.callees.insert(Target::Function(target))),
        }
        // One that never returns may have only padding after it.
        let part = self.part_at(call.ip()).ok_or(Doubt::RunsOn)?;
        let mut next = call.next_ip();
        while let Some(padding) = part.decode(next).ok().filter(|it| it.mnemonic() == Mnemonic::Nop) {
            next = padding.next_ip();
        }
        if next < part.extent.end {
            self.paths.push_back((call.next_ip(), values));
        }
        Ok(())
    }

    fn jump(&mut self, jump: &Instruction, values: Values) -> Result<(), Doubt> {
        let target = jump.near_branch_target();
        if self.is_entry(target) {
            return self.exit(jump, Way::Loop);
        }
        if let Some(slot) = self.slot(jump) {
            return self.exit(jump, Way::Jump(slot));
        }
        if self.part_at(target).is_none() && !self.is_impossible(target, &values) {
            let body = self.code.body_at(target).ok_or(Doubt::RunsOn)?;
            // Stripping takes a cold part's name. Unlike a function, it is entered with the frame still there.
            let is_function = match body.naming {
                Naming::Named => true,
                Naming::Nameless => values.depth() == Some(0) && jump.is_jmp_short_or_near(),
                Naming::Cold => false,
            };
            if is_function && body.extent.start == target {
                return self.exit(jump, Way::Jump(Target::Function(target)));
            }
            if self.parts.len() >= MOST_PARTS {
                return Err(Doubt::RunsOn);
            }
            self.add_part(Part::read(self.code, body)?);
        }
        self.paths.push_front((target, values));
        Ok(())
    }

    fn computed_jump(&mut self, jump: &Instruction, values: Values) -> Result<(), Doubt> {
        if let Some(slot) = self.slot(jump) {
            return self.exit(jump, Way::Jump(slot));
        }
        self.has_computed_jumps = true;
        let own = self.parts[0].extent.clone();
        let mut targets = values.table(jump).map_or(Vec::new(), |table| self.cases(table, values.cases));
        let is_switch = targets.iter().any(|it| own.contains(it));
        if !is_switch {
            targets = self.code.pointers_into(&own);
            targets.retain(|&label| !self.is_entry(label) && self.parts[0].confirms(label));
        }
        if !targets.is_empty() && !self.parts.iter().all(Part::is_all_code) {
            return Err(Doubt::MayBeData);
        }
        targets.into_iter().for_each(|target| self.paths.push_front((target, values)));
        // Only the jump of a `switch` is marked `notrack`.
        if is_switch || values.depth().is_some_and(|depth| depth != 0) || jump.has_segment_prefix() {
            return Ok(());
        }
        self.has_computed_calls = true;
        self.exit(jump, Way::ComputedJump(computation(jump), own))
    }

    /// The table ends, at the latest, with the first entry that leads to no instruction of the function.
    fn cases(&mut self, table: Table, count: Option<u64>) -> Vec<u64> {
        let (size, mut targets) = (if table.is_relative { 4 } else { 8 }, Vec::new());
        for at in 0..count.unwrap_or(MOST_CASES).min(MOST_CASES) {
            let Some(entry) = self.code.bytes(table.address.wrapping_add(at * size), size) else { break };
            let target = match entry[..] {
                [a, b, c, d] => table.address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()),
                _ => entry.try_into().map_or(0, u64::from_le_bytes),
            };
            let may_be_cold = |body: &Body| {
                body.naming == Naming::Cold || body.naming == Naming::Nameless && table.is_relative
            };
            if self.part_at(target).is_none()
                && count.is_some()
                && self.parts.len() < MOST_PARTS
                && let Some(Ok(part)) =
                    self.code.body_at(target).filter(may_be_cold).map(|it| Part::read(self.code, it))
            {
                self.add_part(part);
            }
            match self.part_at(target) {
                Some(part) if part.confirms(target) && !self.is_entry(target) => targets.push(target),
                // A case that cannot happen is given the function's end.
                _ if self.parts.iter().any(|part| part.extent.end == target) => {}
                _ => break,
            }
        }
        targets
    }
}
