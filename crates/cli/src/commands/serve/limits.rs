//! The flags that bound what the server does and keeps.

use std::{num::NonZeroUsize, time::Duration};

use clap::Args;
use waitscope_serve::{Keep, Limits};

use crate::values::{size, time_with_unit};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// How many runs go on at once. Those of one inventory always take turns
    #[arg(long, value_name = "N", default_value = "2")]
    parallel_runs: NonZeroUsize,
    /// End a run after this long
    #[arg(long, value_name = "TIME", default_value = "6h", value_parser = time_with_unit)]
    run_timeout: Duration,
    /// Of a longer log, keep only the beginning and the end
    #[arg(long, value_name = "SIZE", default_value = "8M", value_parser = size)]
    log_limit: u64,
    /// The largest upload
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = size)]
    upload_limit: u64,
    /// The most that one user's uploads may take
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = size)]
    upload_quota: u64,
    /// How many reports and comparisons are made at once
    #[arg(long, value_name = "N", default_value = "2")]
    parallel_reports: NonZeroUsize,
    /// The time that each may take
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = time_with_unit)]
    report_timeout: Duration,
    /// The memory that each may take
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = size)]
    report_memory: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Retention")]
pub struct KeepFlags {
    /// Delete runs and uploads that are older
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = time_with_unit)]
    keep_age: Duration,
    /// Delete the oldest runs and uploads while they take more
    #[arg(long, value_name = "SIZE", default_value = "20G", value_parser = size)]
    keep_size: u64,
    /// Delete entries of the audit log that are older
    #[arg(long, value_name = "TIME", default_value = "365d", value_parser = time_with_unit)]
    keep_audit: Duration,
}

impl From<LimitFlags> for Limits {
    fn from(flags: LimitFlags) -> Self {
        Self {
            parallel_runs: flags.parallel_runs.get(),
            run_time: flags.run_timeout,
            log_bytes: flags.log_limit,
            upload_bytes: flags.upload_limit,
            upload_quota: flags.upload_quota,
            parallel_reports: flags.parallel_reports.get(),
            report_time: flags.report_timeout,
            report_memory: flags.report_memory,
        }
    }
}

impl From<KeepFlags> for Keep {
    fn from(flags: KeepFlags) -> Self {
        Self { age: flags.keep_age, bytes: flags.keep_size, audit: flags.keep_audit }
    }
}
