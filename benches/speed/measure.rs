//! A command's time, CPU and memory, and the lines that report them.

use std::io::{Read, Seek};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::sandbox::Ran;

pub struct Measured {
    pub seconds: f64,
    /// User and system seconds, over all its threads.
    pub cpu: f64,
    pub megabytes: f64,
    pub ran: Ran,
}

fn children_cpu() -> f64 {
    // SAFETY: the struct is plain numbers, and getrusage only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// Read from /proc, because the peak that getrusage gives includes the parent's memory.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            * 1024.0
            / 1e6,
    )
}

pub fn measure(mut command: Command) -> Measured {
    let [out, err] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let (began, cpu_before, mut megabytes) = (Instant::now(), children_cpu(), 0.0);
    let mut child = command
        .stdout(out.try_clone().unwrap())
        .stderr(err.try_clone().unwrap())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        megabytes = peak_megabytes(child.id()).unwrap_or(megabytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    let (code, seconds) = (
        child.wait().unwrap().code().unwrap(),
        began.elapsed().as_secs_f64(),
    );
    let [out, err] = [out, err].map(|mut file| {
        let mut text = String::new();
        file.rewind()
            .and_then(|()| file.read_to_string(&mut text))
            .unwrap();
        text
    });
    // Lint exits 3 when it finds something.
    assert!(code == 0 || code == 3, "exit {code}: {err}");
    Measured {
        seconds,
        cpu: children_cpu() - cpu_before,
        megabytes,
        ran: Ran { code, out, err },
    }
}

#[derive(Default)]
pub struct Results {
    pub missed: bool,
}

impl Results {
    pub fn note(&self, name: &str, value: f64) {
        println!("  {name:<50}{value:>10.2}");
    }

    pub fn at_most(&mut self, name: &str, value: f64, target: f64) {
        self.check(name, value, value <= target, &format!("at most {target}"));
    }

    pub fn at_least(&mut self, name: &str, value: f64, target: f64) {
        self.check(name, value, value >= target, &format!("at least {target}"));
    }

    fn check(&mut self, name: &str, value: f64, met: bool, target: &str) {
        self.missed |= !met;
        println!(
            "  {name:<50}{value:>10.2}  {}: {target}",
            if met { "met" } else { "MISSED" }
        );
    }
}
