//! Counting executions from the client's own messages, since a reply is not an execution: a
//! prepare gets one too, a large result takes many, and a pipeline shares one.

use smallvec::smallvec;

use crate::{Request, Step};

const SYNC: &[u8] = b"S\0\0\0\x04";
const KINDS: &[u8] = b"BCDEFHPQSXcdf";
/// Notifications, notices, changed settings and the answer to a Close may follow a command's tag.
const ASIDES: &[u8] = b"ANS3";

#[derive(Clone, Copy)]
struct Message<'a> {
    kind: u8,
    body: &'a [u8],
}

fn take_message<'a>(bytes: &mut &'a [u8]) -> Option<Message<'a>> {
    take_one_of(KINDS, bytes)
}

fn take_one_of<'a>(kinds: &[u8], bytes: &mut &'a [u8]) -> Option<Message<'a>> {
    let (&[kind, length @ ..], rest) = bytes.split_first_chunk::<5>()?;
    let (body, rest) = rest.split_at_checked((u32::from_be_bytes(length) as usize).checked_sub(4)?)?;
    kinds.contains(&kind).then(|| {
        *bytes = rest;
        Message { kind, body }
    })
}

fn messages(mut bytes: &[u8]) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || take_message(&mut bytes))
}

fn is_whole_messages(mut bytes: &[u8]) -> bool {
    while take_message(&mut bytes).is_some() {}
    bytes.is_empty()
}

/// The first two strings of a message.
fn strings(body: &[u8]) -> (Option<&[u8]>, Option<&[u8]>) {
    let mut ends = memchr::memchr_iter(0, body);
    let (first, second) = (ends.next(), ends.next());
    (first.map(|end| &body[..end]), first.zip(second).map(|(start, end)| &body[start + 1..end]))
}

/// An execution is a Query or a Bind. Execute is not counted, as it repeats for each batch of rows.
fn steps(bytes: &[u8]) -> Request<'_> {
    let mut request = Request::default();
    for Message { kind, body } in messages(bytes) {
        let step = match kind {
            b'Q' => Step { executes: true, name: None, text: body.strip_suffix(b"\0") },
            b'P' => {
                let (name, text) = strings(body);
                Step { executes: false, name: name.filter(|name| !name.is_empty()), text }
            }
            b'B' => {
                let name = strings(body).1.filter(|name| !name.is_empty());
                let earlier = request.steps.iter().rfind(|step| step.name == name);
                Step { executes: true, name, text: earlier.and_then(|step| step.text) }
            }
            _ => continue,
        };
        request.steps.push(step);
    }
    request
}

fn one_execution<'a>(uncertain: bool) -> Request<'a> {
    Request { steps: smallvec![Step { executes: true, ..Step::default() }], uncertain }
}

pub fn read(bytes: &[u8], waited: bool) -> Request<'_> {
    if bytes.is_empty() {
        return one_execution(true);
    }
    if !is_whole_messages(bytes) {
        return read_tail(bytes);
    }
    let request = steps(bytes);
    let fetches_more = !waited && messages(bytes).any(|message| message.kind == b'E');
    if request.steps.is_empty() && !fetches_more { one_execution(false) } else { request }
}

/// For a request longer than the server's buffer, which then starts within a message.
fn read_tail(bytes: &[u8]) -> Request<'_> {
    if !bytes.ends_with(SYNC) {
        return one_execution(false);
    }
    // The bound keeps bytes that only look like messages from costing time.
    const MOST_TRIES: usize = 64;
    let starts = (1..bytes.len()).filter(|&start| take_message(&mut &bytes[start..]).is_some());
    let Some(tail) =
        starts.take(MOST_TRIES).map(|start| &bytes[start..]).find(|tail| is_whole_messages(tail))
    else {
        return one_execution(true);
    };
    let mut request = steps(tail);
    let mut kinds = messages(tail).map(|message| message.kind);
    // An Execute or the end of a COPY, whose Bind is gone.
    if kinds.find(|kind| b"BEcf".contains(kind)).is_some_and(|kind| kind != b'B') {
        request.steps.insert(0, Step { executes: true, ..Step::default() });
    }
    request.uncertain = request.steps.iter().filter(|step| step.executes).count() > 1;
    request
}

/// The rows of a call with one execution, from the last bytes of its reply.
pub fn rows(request: &[u8], reply: &[u8]) -> Option<u64> {
    const READY: &[u8] = b"Z\0\0\0\x05";
    const SUSPENDED: &[u8] = b"s\0\0\0\x04";
    let before = reply.split_last()?.1.strip_suffix(READY)?;
    if before.ends_with(SUSPENDED) {
        let execute = messages(request).filter(|message| message.kind == b'E').last()?;
        return Some(u32::from_be_bytes(*execute.body.last_chunk()?).into());
    }
    let ends_reply = |start: usize| {
        let mut rest = &before[start..];
        let tag = take_one_of(b"C", &mut rest)?;
        while take_one_of(ASIDES, &mut rest).is_some() {}
        rest.is_empty().then_some(tag)
    };
    let tag = memchr::memrchr_iter(b'C', before).find_map(ends_reply)?.body.strip_suffix(b"\0")?;
    let last_word = tag.rsplit(|&byte| byte == b' ').next()?;
    Some(str::from_utf8(last_word).ok()?.parse().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wire(messages: &[(u8, &str)]) -> Vec<u8> {
        let encode = |&(kind, body): &(u8, &str)| {
            [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
        };
        messages.iter().flat_map(encode).collect()
    }

    fn executions(bytes: &[u8], waited: bool) -> usize {
        read(bytes, waited).steps.iter().filter(|step| step.executes).count()
    }

    const PARSE: (u8, &str) = (b'P', "s1\0select $1\0\0\0");
    const BIND: (u8, &str) = (b'B', "\0s1\0\0\0\0\0\0\0");
    const EXECUTE: (u8, &str) = (b'E', "\0\0\0\0\0");
    const END: (u8, &str) = (b'S', "");

    #[test]
    fn prepares_and_fetches_are_not_executions() {
        assert_eq!(executions(&wire(&[(b'Q', "select 1\0")]), false), 1);
        assert_eq!(executions(&wire(&[PARSE, (b'D', "Ss1\0"), END]), false), 0);
        assert_eq!(executions(&wire(&[BIND, EXECUTE, BIND, EXECUTE, END]), false), 2);
        assert_eq!(executions(&wire(&[EXECUTE, END]), false), 0);
    }

    #[test]
    fn the_end_of_a_call_that_came_in_pieces_is_one_execution() {
        assert_eq!(executions(&wire(&[EXECUTE, END]), true), 1);
        assert_eq!(executions(&wire(&[(b'd', "1\n"), (b'c', "")]), true), 1);
    }

    #[test]
    fn a_bind_gets_the_text_of_its_parse() {
        let bytes = wire(&[PARSE, BIND, EXECUTE, END]);
        let expected = Step { executes: true, name: Some(b"s1"), text: Some(b"select $1") };
        assert_eq!(read(&bytes, false).steps[1], expected);
    }

    #[test]
    fn the_tail_of_a_long_request_is_counted_as_far_as_it_goes() {
        assert_eq!(read(&wire(&[(b'Q', "select 1, 2, 3\0")])[7..], false), one_execution(false));
        assert_eq!(read(&wire(&[BIND, EXECUTE, END])[7..], false), one_execution(false));
        assert_eq!(executions(&wire(&[PARSE, END])[7..], false), 0);
        let batch = wire(&[BIND, EXECUTE, BIND, EXECUTE, BIND, EXECUTE, END]);
        assert_eq!(executions(&batch[7..], false), 3);
        assert!(read(&batch[7..], false).uncertain);
    }

    #[test]
    fn a_long_copy_in_the_extended_protocol_is_one_execution() {
        assert_eq!(executions(&wire(&[(b'd', "1\n2\n3\n"), (b'c', ""), END])[7..], true), 1);
    }

    #[test]
    fn a_notification_or_a_changed_setting_does_not_hide_the_rows() {
        let reply = [(b'C', "UPDATE 4\0"), (b'A', "\0\0\0\x07jobs\0\0"), (b'S', "a\0b\0"), (b'Z', "I")];
        assert_eq!(rows(&[], &wire(&reply)), Some(4));
        assert_eq!(rows(&[], &wire(&[reply[0], (b'E', "C23505\0\0"), reply[3]])), None);
    }

    #[test]
    fn rows_come_from_the_last_tag_or_the_size_of_a_batch() {
        let of =
            |last| rows(&wire(&[(b'E', "\0\0\0\0\x0a"), END]), &wire(&[(b'D', "C"), last, (b'Z', "I")])[3..]);
        let tags = ["SELECT 120\0", "INSERT 0 3\0", "COMMIT\0"].map(|tag| of((b'C', tag)));
        assert_eq!(tags, [Some(120), Some(3), Some(0)]);
        assert_eq!((of((b's', "")), of((b'E', "C23505\0\0"))), (Some(10), None));
        assert_eq!(rows(&[], &wire(&[(b'C', "SELECT 1\0")])), None);
    }

    proptest! {
        #[test]
        fn any_bytes_give_no_more_steps_than_could_fit(
            bytes in prop::collection::vec(prop::sample::select(&b"\0\0\0\x04\x05BEPQS"[..]), 0..200),
        ) {
            for bytes in [bytes.clone(), [&bytes, SYNC].concat()] {
                prop_assert!(read(&bytes, false).steps.len() <= bytes.len() / 5 + 1);
            }
        }
    }
}
