use std::ops::Range;

use super::{walk::outline, *};

const START: u64 = 0x1000;
const RET: &[u8] = &[0xc3];
const PUSH: &[u8] = &[0x55];
const POP: &[u8] = &[0x5d];

/// Bodies that follow one another from `START` on, and then data.
struct Made {
    bytes: Vec<u8>,
    bodies: Vec<Body>,
    pads: Vec<u64>,
}

impl Made {
    fn of(bodies: &[(Naming, &[&[u8]])], data: &[u8]) -> Self {
        let mut made = Self { bytes: Vec::new(), bodies: Vec::new(), pads: Vec::new() };
        for &(naming, code) in bodies {
            let start = START + made.bytes.len() as u64;
            made.bytes.extend(code.concat());
            made.bodies.push(Body { extent: start..START + made.bytes.len() as u64, naming });
        }
        made.bytes.extend(data);
        made
    }

    fn one(code: &[&[u8]]) -> Self {
        Self::of(&[(Naming::Named, code)], &[])
    }

    fn outline(&self) -> Result<Outline, Doubt> {
        outline(self, self.bodies[0].clone())
    }

    fn exits(&self) -> Result<Vec<(u64, Way)>, Doubt> {
        let Outline { exits, doubt, .. } = self.outline()?;
        doubt.map_or(Ok(exits.into_iter().map(|it| (it.stop.address - START, it.way)).collect()), Err)
    }
}

impl Code for Made {
    fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.bytes.get(address.checked_sub(START)? as usize..)?.get(..size as usize).map(<[u8]>::to_vec)
    }

    fn body_at(&self, address: u64) -> Option<Body> {
        self.bodies.iter().find(|body| body.extent.contains(&address)).cloned()
    }

    fn slot_of_stub(&self, _: u64) -> Option<u64> {
        None
    }

    fn is_slot(&self, _: u64) -> bool {
        false
    }

    fn landing_pads(&self, _: u64) -> Vec<u64> {
        self.pads.clone()
    }

    fn pointers_into(&self, _: &Range<u64>) -> Vec<u64> {
        Vec::new()
    }
}

#[test]
fn a_byte_like_ret_is_no_exit_in_an_operand_or_in_data() {
    let (mov_ebx, vpxor, over_two) = ([0x89, 0xc3], [0xc5, 0xf9, 0xef, 0xc3], [0xeb, 2]);
    assert_eq!(Made::one(&[&mov_ebx, &vpxor, &over_two, RET, RET, RET]).exits(), Ok(vec![(10, Way::Return)]));
    // Each of these could fall into its data.
    let (call_far_away, address_of_last) = ([0xe8, 0, 1, 0, 0], [0x48, 0x8d, 0x05, 5, 0, 0, 0]);
    assert_eq!(Made::one(&[&address_of_last, &call_far_away, RET]).exits(), Err(Doubt::MayBeData));
    assert_eq!(Made::one(&[PUSH, &[0xe8, 1, 0, 0, 0], RET, POP, RET]).exits(), Err(Doubt::MayBeData));
    let into_the_next = [0x74, 1];
    assert_eq!(Made::one(&[&into_the_next, &mov_ebx, RET]).exits(), Err(Doubt::MayBeData));
}

#[test]
fn the_entry_passes_over_what_the_kernel_mishandles() {
    let entry =
        |code: &[&[u8]]| Made::one(code).outline().map(|it| (it.entry.address - START, it.entry.is_emulated));
    let (endbr64, broadcast) = ([0xf3, 0x0f, 0x1e, 0xfa], [0x62, 0xe2, 0x7d, 0x28, 0x7a, 0xc6]);
    assert_eq!(entry(&[&[0x66, 0x90], PUSH, POP, RET]), Ok((2, true)));
    assert_eq!(entry(&[&endbr64, PUSH, POP, RET]), Ok((4, true)));
    assert_eq!(entry(&[&broadcast, RET]), Ok((6, false)));
    assert_eq!(entry(&[&[0xf0, 0xff, 0x07], RET]), Err(Doubt::Refused));
}

#[test]
fn a_switch_is_followed_through_its_table_and_another_computed_jump_is_an_exit() {
    let check = [0x83, 0xff, 1, 0x77, 18];
    let jump = [0x48, 0x8d, 0x15, 12, 0, 0, 0, 0x48, 0x63, 0x04, 0xba, 0x48, 0x01, 0xd0, 0xff, 0xe0];
    let table = [(-3i32).to_le_bytes(), (-2i32).to_le_bytes()].concat();
    let made = |table| Made::of(&[(Naming::Named, &[&check, &jump, RET, RET, RET])], table);
    assert_eq!(made(&table).exits(), Ok([21, 22, 23].map(|at| (at, Way::Return)).to_vec()));
    assert_eq!(made(&[]).exits(), Err(Doubt::Unreached));

    let member = Computation { base: Some(7), index: None, scale: 1, displacement: 16, is_in_memory: true };
    let way = Way::ComputedJump(member, START..START + 5);
    assert_eq!(Made::one(&[PUSH, POP, &[0xff, 0x67, 16]]).exits(), Ok(vec![(2, way)]));
}

#[test]
fn a_nameless_target_is_a_cold_part_while_the_frame_stands_and_else_a_function() {
    let made = |second| {
        let own: &[&[u8]] = &[PUSH, second, &[0xeb, 1]];
        Made::of(&[(Naming::Named, own), (Naming::Named, &[RET]), (Naming::Nameless, &[POP, RET])], &[])
    };
    assert_eq!(made(&[0x90]).exits(), Ok(vec![(6, Way::Return)]));
    assert_eq!(made(POP).exits(), Ok(vec![(2, Way::Jump(Target::Function(START + 5)))]));
}

#[test]
fn a_jump_to_the_end_cannot_happen_but_code_may_run_on_into_the_next() {
    let to_the_end = [0x74, 2];
    assert_eq!(Made::one(&[PUSH, &to_the_end, POP, RET]).exits(), Ok(vec![(4, Way::Return)]));
    assert_eq!(Made::one(&[PUSH, POP]).exits(), Err(Doubt::RunsOn));
}

#[test]
fn a_handler_of_exceptions_has_exits_too() {
    let made = Made { pads: vec![START + 3], ..Made::one(&[PUSH, POP, RET, POP, RET]) };
    assert_eq!(made.exits(), Ok(vec![(2, Way::Return), (4, Way::Return)]));
}

#[test]
fn a_jump_back_to_the_entry_is_a_loop_with_its_condition() {
    let exits = Made::one(&[&[0xff, 0xcf], &[0x75, 0xfc], RET]).outline().unwrap().exits;
    assert_eq!((&exits[0].way, exits[0].taken_when), (&Way::Loop, 0x0f0f_0f0f));
    // The kernel cannot probe `loop`.
    assert_eq!(Made::one(&[&[0xff, 0xcf], &[0xe2, 0xfc], RET]).outline(), Err(Doubt::HiddenLoop));
}
