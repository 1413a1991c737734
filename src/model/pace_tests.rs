//! The pacing rules against simulated servers, in simulated time.

use super::{Limits, Pace, Turn};

const STEP: f64 = 0.001;

enum Server {
    Bucket {
        burst: f64,
    },
    FixedSeconds,
    SlidingSecond,
    /// Answers one call at a time and refuses none.
    Serial,
}

struct Result {
    seconds: f64,
    refused: usize,
    timed_out: usize,
}

fn simulate(server: Server, latency: f64, timeout: f64, calls: usize) -> Result {
    const RATE: f64 = 50.0;
    let mut pace = Pace::new(Limits {
        timeout,
        ..Limits::default()
    });
    let mut result = Result {
        seconds: 0.0,
        refused: 0,
        timed_out: 0,
    };
    let (mut flying, mut accepted) = (Vec::<(f64, f64, usize)>::new(), Vec::<f64>::new());
    let (mut done, mut tokens, mut busy_until) = (0, 0.0_f64, 0.0_f64);
    while done < calls {
        result.seconds += STEP;
        let now = result.seconds;
        tokens += RATE * STEP;
        while let Some(index) = flying
            .iter()
            .position(|&(began, end, _)| end.min(began + timeout) <= now)
        {
            let (began, end, in_flight_at_start) = flying.swap_remove(index);
            if end <= now {
                done += 1;
                pace.answered(now - began, in_flight_at_start);
            } else {
                result.timed_out += 1;
                pace.timed_out(now, began);
            }
            pace.in_flight -= 1;
        }
        while done + flying.len() < calls && pace.start(now, 0) == Turn::Go {
            let since = |start: f64| {
                accepted
                    .iter()
                    .rev()
                    .take_while(|time| **time >= start)
                    .count() as f64
            };
            let allowed = match server {
                Server::Bucket { burst } => {
                    tokens = tokens.min(burst);
                    tokens >= 1.0
                }
                Server::FixedSeconds => since(now.floor()) < RATE,
                Server::SlidingSecond => since(now - 1.0) < RATE,
                Server::Serial => true,
            };
            if allowed {
                tokens -= 1.0;
                accepted.push(now);
                busy_until = if matches!(server, Server::Serial) {
                    busy_until.max(now)
                } else {
                    now
                } + latency;
                flying.push((now, busy_until, pace.in_flight));
            } else {
                result.refused += 1;
                pace.refused(now, now, Some(1.0));
                pace.in_flight -= 1;
            }
        }
    }
    result
}

#[test]
fn holds_nine_tenths_of_a_limit_however_the_server_counts() {
    for latency in [2.0, 0.05] {
        let servers = [
            Server::Bucket { burst: 50.0 },
            Server::Bucket { burst: 5.0 },
            Server::FixedSeconds,
            Server::SlidingSecond,
        ];
        for (index, server) in servers.into_iter().enumerate() {
            let result = simulate(server, latency, 600.0, 10_000);
            let (held, refused) = (200.0 / result.seconds, result.refused as f64 / 10_000.0);
            println!("server {index}, latency {latency}: held {held:.3}, refused {refused:.3}");
            assert!(
                held > 0.9 && refused < 0.05,
                "server {index}, latency {latency}: held {held}, refused {refused}"
            );
        }
    }
}

#[test]
fn a_server_that_answers_one_at_a_time_is_kept_busy_and_never_times_out() {
    for (latency, timeout) in [(0.2, 2.0), (0.5, 3.0), (1.0, 4.0), (1.0, 60.0)] {
        let result = simulate(Server::Serial, latency, timeout, 200);
        assert_eq!(result.timed_out, 0, "latency {latency}, timeout {timeout}");
        assert!(result.seconds < 200.0 * latency * 1.02);
    }
}
