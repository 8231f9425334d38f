//! A block's cipher costs a few microseconds, which the noise in a read's time can hide. Samples of stacks see it.

use super::super::rounds::{Engine, Runs};
use super::super::{Cache, Scheme, Step, figure};
use super::{NOTHING, Verdict, is_above, is_below, with_interval};
use crate::estimate::Estimate;
use crate::units::{count, seconds};

/// What the encrypted tablespace takes beyond the clear one, as shares of the clear one's time.
struct Extra<'a> {
    encrypted: Runs<'a>,
    clock: &'static str,
    /// In one round.
    baseline_s: f64,
    timed: Estimate,
    sampled: Option<Estimate>,
}

impl<'a> Extra<'a> {
    fn of(engine: &Engine<'a>, steps: &[Step], cache: Option<Cache>) -> Option<Self> {
        let encrypted = engine.runs(Scheme::Tablespace, steps, cache)?;
        let clear = engine.runs(Scheme::None, steps, cache)?;
        let (with, without) = (encrypted.time()?, clear.time()?);
        let baseline_s = without.mean().filter(|mean| mean.value > 0.0)?.value;
        let timed = with.minus(&without).mean()?.map(|extra| extra / baseline_s);
        let scale = with.mean()?.value / baseline_s;
        let sampled = sampled(&encrypted, &clear).map(|it| it.map(|share| share * scale));
        Some(Self { encrypted, clock: engine.clock(), baseline_s, timed, sampled })
    }

    fn is_seen(&self) -> bool {
        self.sampled.is_some_and(|it| is_above(it, 0.0))
    }

    /// On the claim that there is a cost for each of these blocks.
    fn judge(&self, blocks: &str, ciphered: &str, noun: &str) -> (Verdict, String) {
        let is_there = self.is_seen() || is_above(self.timed, 0.0);
        let verdict = Verdict::given(is_there, !is_there && is_below(self.timed, NOTHING));
        let mut text = self.in_words();
        let [blocks, ciphered] = [blocks, ciphered].map(|figure| self.encrypted.mean(figure));
        // The server's own bookkeeping adds a few blocks that are not encrypted.
        if let Some(divisor) = [ciphered, blocks].into_iter().flatten().find(|&blocks| blocks > 0.0) {
            let each = self.sampled.filter(|_| self.is_seen()).unwrap_or(self.timed);
            let each = with_interval(each.map(|share| share * self.baseline_s / divisor), seconds);
            text += &format!(" That is {each} a block.");
        }
        if let Some((blocks, ciphered)) = blocks.zip(ciphered) {
            let [blocks, ciphered] = [blocks, ciphered].map(|it| count(it.round()));
            text +=
                &format!(" The server counted {blocks} blocks {noun}, and {ciphered} through the cipher.");
        }
        (verdict, text)
    }

    fn in_words(&self) -> String {
        let percent = |estimate| with_interval(estimate, |share| format!("{:+.1}%", share.max(-1.0) * 100.0));
        let timed = format!("Against no encryption, {} changed by {}", self.clock, percent(self.timed));
        match self.sampled {
            Some(sampled) => format!("{timed}; samples in the cipher account for {}.", percent(sampled)),
            None => format!("{timed}."),
        }
    }
}

/// The cipher's share of the samples, less the baseline's, which TLS may give it. Counts are taken as Poisson's.
fn sampled(encrypted: &Runs, clear: &Runs) -> Option<Estimate> {
    let all = encrypted.figure(figure::SAMPLES)?.total();
    let [with, without] = [encrypted, clear].map(|runs| runs.figure(figure::CIPHER_SAMPLES));
    let (with, without) = (with?.total(), without?.total());
    // The two more keep a count of zero from claiming certainty.
    let difference = Estimate::around(with - without, 1.96 * (with + without + 2.0).sqrt());
    (all > 0.0).then(|| difference.map(|samples| samples / all))
}

pub fn physical_read(engine: &Engine) -> Option<(Verdict, String)> {
    let extra = Extra::of(engine, &Step::QUERIES, Some(Cache::Cold))?;
    if extra.encrypted.mean(figure::BLOCKS_READ) == Some(0.0) {
        return Some((Verdict::NotMeasured, "The cold runs read no block.".to_owned()));
    }
    Some(extra.judge(figure::BLOCKS_READ, figure::BLOCKS_DECRYPTED, "read"))
}

pub fn background_write(engine: &Engine) -> Option<(Verdict, String)> {
    let extra = Extra::of(engine, &[Step::Write], None)?;
    if extra.encrypted.mean(figure::BLOCKS_WRITTEN) == Some(0.0) {
        return Some((Verdict::NotMeasured, "No block was left to write.".to_owned()));
    }
    let (verdict, mut text) = extra.judge(figure::BLOCKS_WRITTEN, figure::BLOCKS_ENCRYPTED, "written");
    if extra.encrypted.mean(figure::IN_BACKGROUND) == Some(0.0) {
        text += " The session stood in for the background writer, through the same code.";
    }
    Some((verdict, text))
}

pub fn cache_hit(engine: &Engine) -> Option<(Verdict, String)> {
    let extra = Extra::of(engine, &Step::QUERIES, Some(Cache::Cached))?;
    let cold = Extra::of(engine, &Step::QUERIES, Some(Cache::Cold));
    let read_by = |extra: &Extra| extra.encrypted.mean(figure::BLOCKS_READ);
    if let Some((read, when_cold)) = read_by(&extra).zip(cold.as_ref().and_then(read_by))
        && read > NOTHING * when_cold
    {
        let text = format!("The table did not stay cached: {} blocks were read.", count(read.round()));
        return Some((Verdict::NotMeasured, text));
    }
    // Samples that never show the cipher at work cannot show that it rests.
    let written = Extra::of(engine, &[Step::Write], None);
    let sees_the_cipher = cold.iter().chain(&written).any(Extra::is_seen);
    let rests = sees_the_cipher && extra.sampled.is_some_and(|it| is_below(it, NOTHING));
    let costs = extra.is_seen() || is_above(extra.timed, NOTHING);
    let mut text = extra.in_words();
    if let Some(blocks) = extra.encrypted.mean(figure::BLOCKS_DECRYPTED) {
        text += &format!(" The server counted {} blocks through the cipher.", count(blocks.round()));
    }
    Some((Verdict::given(!costs && (rests || is_below(extra.timed, NOTHING)), costs), text))
}

pub fn direct_path(engine: &Engine) -> Option<(Verdict, String)> {
    let extra = Extra::of(engine, &[Step::Count], Some(Cache::Direct))?;
    let (by_time, text) = extra.judge(figure::BLOCKS_READ, figure::BLOCKS_DECRYPTED, "read");
    // The claim is about what is done, so the server's count goes before any timing.
    let verdict = match [figure::BLOCKS_READ, figure::BLOCKS_DECRYPTED].map(|it| extra.encrypted.figure(it)) {
        [Some(read), _] if read.total() == 0.0 => {
            return Some((Verdict::NotMeasured, "The scans did not take the direct path.".to_owned()));
        }
        [_, Some(decrypted)] if decrypted.0.contains(&0.0) => Verdict::DoesNotHold,
        [_, Some(_)] => Verdict::Holds,
        _ => by_time,
    };
    Some((verdict, format!("The table was cached. {text}")))
}
