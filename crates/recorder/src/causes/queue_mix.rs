//! Why the instance's processes queued for a CPU in the latest second, as shares of their queue time.

use std::cmp::Reverse;

use waitscope_capture::Queues;
use waitscope_host::{Cgroups, Host};
use waitscope_model::{Nanos, Step};

const MOST_PROGRAMS: usize = 6;
/// A smaller share is left out, and the others grow to fill its place.
const LEAST_SHARE: f64 = 0.01;
/// A second with fewer samples than this is topped up with older ones.
const ENOUGH_SAMPLES: f64 = 20.0;

#[derive(Default)]
pub struct QueueMix {
    /// Samples of who ran.
    rivals: Vec<(Step, f64)>,
    stolen_before: Option<Nanos>,
    /// They sum to 1, or there are none. `None` is unknown.
    pub shares: Vec<(Option<Step>, f64)>,
}

impl QueueMix {
    pub fn update(&mut self, mut queues: Queues, host: &Host, cgroups: &Cgroups, main_pid: u32) {
        let stolen_now = host.stolen_time();
        let before = std::mem::replace(&mut self.stolen_before, stolen_now);
        let stolen =
            stolen_now.zip(before).map_or(0, |(now, before)| now.saturating_sub(before)).min(queues.taken);
        let quota = queues.throttled_pid.and_then(|pid| {
            [pid, main_pid].into_iter().find_map(|pid| cgroups.cpu_quota(&host.process(pid)))
        });
        self.add_rivals(&mut queues);

        let samples: f64 = self.rivals.iter().map(|(_, count)| count).sum();
        let contended = queues.contended as f64;
        self.shares = vec![
            (quota.map(Step::CpuQuota), queues.throttled as f64),
            (Some(Step::Steal), stolen as f64),
            (Some(Step::IdleCpu), queues.waking as f64),
            (None, if samples > 0.0 { 0.0 } else { contended }),
        ];
        self.shares
            .extend(self.rivals.iter().map(|(who, count)| (Some(who.clone()), contended * count / samples)));
        let sum = |shares: &[(Option<Step>, f64)]| shares.iter().map(|(_, nanos)| nanos).sum::<f64>();
        let least = sum(&self.shares) * LEAST_SHARE;
        self.shares.retain(|&(_, nanos)| nanos > least);
        let all = sum(&self.shares);
        self.shares.iter_mut().for_each(|(_, share)| *share /= all);
    }

    fn add_rivals(&mut self, queues: &mut Queues) {
        let new: u64 = queues.rivals.iter().map(|(_, count)| count).sum();
        let old: f64 = self.rivals.iter().map(|(_, count)| count).sum();
        let kept = ((ENOUGH_SAMPLES - new as f64) / old).clamp(0.0, 0.9);
        self.rivals.iter_mut().for_each(|(_, count)| *count *= kept);
        self.rivals.retain(|&(_, count)| count > 0.05);
        queues.rivals.sort_by_key(|&(_, count)| Reverse(count));
        for (rank, &(name, count)) in queues.rivals.iter().enumerate() {
            let who = match name.map(|name| name.to_string()) {
                None => Step::OwnLoad,
                Some(_) if rank > MOST_PROGRAMS => Step::Program("(other programs)".to_owned()),
                // The kernel's threads are named for their CPU or device after a slash.
                Some(name) => Step::Program(name.split('/').next().unwrap_or_default().to_owned()),
            };
            match self.rivals.iter_mut().find(|(known, _)| *known == who) {
                Some((_, sum)) => *sum += count as f64,
                None => self.rivals.push((who, count as f64)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn time_taken_from_a_running_task_is_steal_only_as_far_as_the_kernel_counts_steal() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::under(root.path());
        fs::create_dir(host.path("proc")).unwrap();
        let mut mix = QueueMix::default();
        for ticks in [500, 530] {
            fs::write(host.path("proc/stat"), format!("cpu  1 2 3 4 5 6 7 {ticks} 0 0\n")).unwrap();
            let queues = Queues {
                taken: 400_000_000,
                contended: 100_000_000,
                rivals: vec![(None, 30)],
                ..Queues::default()
            };
            mix.update(queues, &host, &Cgroups::of(&host), 1);
        }
        assert_eq!(mix.shares, [(Some(Step::Steal), 0.75), (Some(Step::OwnLoad), 0.25)]);
    }
}
