//! Each claim is one comparison, over all the schemes that it is about. Of many, one would pass by chance.

use super::super::rounds::{Engine, Rounds};
use super::super::{Cache, Cipher, Scheme, Step, figure};
use super::{NOTHING, Verdict, is_above, is_below, with_interval};
use crate::units::seconds;

fn time(engine: &Engine, scheme: Scheme, step: Step) -> Option<Rounds> {
    engine.runs(scheme, &[step], Some(Cache::Cached))?.time()
}

/// What `scheme` takes beyond `other`, for each row of the table.
fn extra(engine: &Engine, scheme: Scheme, other: Scheme, step: Step) -> Option<Rounds> {
    let rows = engine.runs(scheme, &[Step::Aggregate], Some(Cache::Cached))?.figure(figure::ROWS)?;
    Some(time(engine, scheme, step)?.minus(&time(engine, other, step)?).with(&rows, |time, rows| time / rows))
}

fn average(all: impl Iterator<Item = Rounds>) -> Option<Rounds> {
    let all: Vec<_> = all.collect();
    let count = all.len() as f64;
    Some(Rounds(Rounds::sum_of(all)?.0.iter().map(|sum| sum / count).collect()))
}

pub fn value_touched(engine: &Engine) -> Option<(Verdict, String)> {
    let both = |scheme| {
        let [touched, passed] =
            [Step::Aggregate, Step::Count].map(|it| extra(engine, scheme, Scheme::None, it));
        Some((scheme, touched?, passed?))
    };
    let schemes: Vec<_> = Scheme::all().filter(|it| it.is_column()).filter_map(both).collect();
    let touched = average(schemes.iter().map(|it| it.1.clone()))?;
    let passed = average(schemes.iter().map(|it| it.2.clone()))?;
    // A cost for each row or block would fall on the count as on the aggregate. Longer rows do add a little.
    let for_touching = touched.with(&passed, |touched, passed| touched - 2.0 * passed).mean()?;
    let baseline = engine.runs(Scheme::None, &[Step::Aggregate], Some(Cache::Cached))?;
    let nothing = NOTHING * baseline.time()?.mean()?.value / baseline.mean(figure::ROWS)?;
    let (touched, passed) = (touched.mean()?, passed.mean()?);
    let holds = is_above(touched, 0.0) && is_above(for_touching, 0.0);
    let fails = !holds && (is_below(touched, nothing) || is_below(for_touching, 0.0));

    let mut text = format!(
        "With the table cached, each value that the aggregate touched added {} of {}, and each row that the count \
         passed {}.",
        with_interval(touched, seconds),
        engine.clock(),
        with_interval(passed, seconds)
    );
    let mut each: Vec<_> = schemes.iter().filter_map(|it| Some((it.0.name(), it.1.mean()?.value))).collect();
    each.sort_by(|a, b| a.1.total_cmp(&b.1));
    if let [(cheapest, least), .., (dearest, most)] = each[..] {
        let (least, most) = (seconds(least), seconds(most));
        text +=
            &format!(" That is the mean of the schemes, from {least} ({cheapest}) to {most} ({dearest}).");
    }
    Some((Verdict::given(holds, fails), text))
}

pub fn integrity_check(engine: &Engine) -> Option<(Verdict, String)> {
    let costs = |&cipher: &Cipher| {
        let [bare, checked] = [false, true].map(|has_mac| Scheme::Column { cipher, has_mac });
        Some((
            extra(engine, checked, bare, Step::Aggregate)?,
            extra(engine, bare, Scheme::None, Step::Aggregate)?,
        ))
    };
    let of = |name: &str, ciphers: &[Cipher]| {
        let check = average(ciphers.iter().filter_map(costs).map(|it| it.0))?;
        let cipher = average(ciphers.iter().filter_map(costs).map(|it| it.1))?;
        let [on_check, on_cipher] = [check.mean()?, cipher.mean()?].map(|it| with_interval(it, seconds));
        let text =
            format!("With {name}, the check added {on_check} to each value, and the cipher {on_cipher}.");
        Some((check.minus(&cipher).mean()?, text))
    };
    // The cheaper cipher decides whether it can.
    let found =
        [of("AES", &[Cipher::Aes128, Cipher::Aes192, Cipher::Aes256]), of("3DES", &[Cipher::TripleDes])];
    let (differences, texts): (Vec<_>, Vec<_>) = found.into_iter().flatten().unzip();
    let difference = *differences.first()?;
    Some((Verdict::given(is_above(difference, 0.0), is_below(difference, 0.0)), texts.join(" ")))
}
