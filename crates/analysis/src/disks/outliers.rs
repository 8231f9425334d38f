//! Devices that are out of line with their peers: those of one model, on I/O of one kind and size.

use std::sync::Arc;

use serde::Serialize;
use waitscope_model::{MILLISECOND, Operation};

use super::{Devices, Sum};
use crate::Seconds;
use crate::units::{bytes, plural, seconds, three_digits};

const FACTOR: f64 = 4.0;
/// Less is within what scheduling alone does to a quick device.
const LEAST_EXCESS: f64 = MILLISECOND as f64 / 2.0;
const FEWEST_REQUESTS: u64 = 20;
/// A device with this many times its peers' requests may merely be queueing them.
const BUSIER: f64 = 4.0;

#[derive(Clone, Debug, Serialize)]
pub struct Outlier {
    pub device: Arc<str>,
    pub operation: Operation,
    pub count: u64,
    pub mean_s: Seconds,
    /// The median of their means.
    pub peers_mean_s: Seconds,
    pub peers: Vec<Arc<str>>,
    pub text: String,
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The mean that one stall does not move, and the plain one.
fn means(sum: &Sum) -> Option<(f64, f64)> {
    let count = Some(sum.latency.count()).filter(|&count| count >= FEWEST_REQUESTS)? as f64;
    let longest = sum.latency.extremes?.1;
    Some((sum.nanos.saturating_sub(longest) as f64 / (count - 1.0), sum.nanos as f64 / count))
}

pub(super) fn find(devices: &Devices) -> Vec<Outlier> {
    let load = |classes: &super::Classes| classes.values().map(|it| it.latency.count() as f64).sum::<f64>();
    let judge = |device: &Arc<str>, model: &Arc<str>, own: &super::Classes, class: &(Operation, u32)| {
        let (steady, mean) = means(&own[class])?;
        let alike =
            devices.0.iter().filter(|((_, name), (its, _))| name != device && its.as_ref() == Some(model));
        let peers: Vec<_> = alike
            .filter_map(|((_, name), (_, classes))| {
                Some((name, means(classes.get(class)?)?.1, load(classes)))
            })
            .collect();
        let usual = median(peers.iter().map(|it| it.1).collect())?;
        let is_busier = load(own) > BUSIER * median(peers.iter().map(|it| it.2).collect())?;
        if steady < FACTOR * usual || steady - usual < LEAST_EXCESS || is_busier {
            return None;
        }
        let (operation, count) = (class.0, own[class].latency.count());
        let size =
            Some(own[class].bytes / count).filter(|&it| it > 0).map(|it| format!(" of {}", bytes(it as f64)));
        let text = format!(
            "{device} is out of line: its {} requests{} take {} on average, {} times the {} of {} of its model ({model}).",
            operation.name(),
            size.unwrap_or_default(),
            seconds(mean / 1e9),
            three_digits(mean / usual.max(1.0)),
            seconds(usual / 1e9),
            plural(peers.len(), "peer"),
        );
        let (mean_s, peers_mean_s) = (Seconds(mean as i128), Seconds(usual as i128));
        let peers = peers.into_iter().map(|it| Arc::clone(it.0)).collect();
        Some(Outlier { device: Arc::clone(device), operation, count, mean_s, peers_mean_s, peers, text })
    };
    let worst = devices.0.iter().filter_map(|((_, device), (model, classes))| {
        let each = classes.keys().filter_map(|class| judge(device, model.as_ref()?, classes, class));
        each.max_by_key(|it| (it.mean_s.0 - it.peers_mean_s.0) * i128::from(it.count))
    });
    worst.collect()
}

#[cfg(test)]
mod tests {
    use waitscope_model::{DeviceSums, Distribution};

    use super::*;

    /// Each has a model, the power of its requests' size, and their lengths in milliseconds.
    fn named(disks: &[(&str, u32, Vec<u64>)]) -> Vec<String> {
        let mut devices = Devices::default();
        for (number, (model, size_power, lengths)) in disks.iter().enumerate() {
            let mut latency = Distribution::default();
            lengths.iter().for_each(|length| latency.record(length * MILLISECOND));
            devices.add(&DeviceSums {
                device: format!("sd{number}").into(),
                model: Some((*model).into()),
                operation: Operation::Read,
                size_power: *size_power,
                bytes: (lengths.len() as u64) << size_power,
                nanos: lengths.iter().sum::<u64>() * MILLISECOND,
                latency,
                untimed: 0,
            });
        }
        find(&devices).iter().map(|outlier| outlier.device.to_string()).collect()
    }

    #[test]
    fn one_slow_disk_among_seventeen_is_named() {
        let mut disks: Vec<_> = (0..16).map(|at| ("LUN", 13, vec![5 + at % 5; 200])).collect();
        assert!(named(&disks).is_empty());
        disks.push(("LUN", 13, vec![98; 200]));
        assert_eq!(named(&disks), ["sd16"]);
    }

    #[test]
    fn another_model_another_size_more_load_or_one_stall_is_no_fault() {
        let quick = ("SSD", 13, vec![1; 200]);
        for other in [
            ("HDD", 13, vec![9; 200]),
            ("SSD", 20, vec![9; 200]),
            ("SSD", 13, vec![9; 2000]),
            ("SSD", 13, [vec![1; 199], vec![5000]].concat()),
        ] {
            assert!(
                named(&[quick.clone(), quick.clone(), other.clone()]).is_empty(),
                "{:?}",
                (other.0, other.1)
            );
        }
        assert_eq!(named(&[quick.clone(), quick, ("SSD", 13, vec![9; 200])]), ["sd2"]);
    }
}
