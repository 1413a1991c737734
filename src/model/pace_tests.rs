//! The pacing rules against simulated servers, in simulated time.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Limits, Pace, Turn};

const STEP: f64 = 0.001;
/// A call reaches the server up to this much later, so the two sides do not count alike.
const JITTER: f64 = 0.002;
const TIME_TO_REFUSE: f64 = 0.004;

enum Server {
    Bucket {
        burst: f64,
    },
    FixedSeconds,
    SlidingSecond,
    /// The same, and answers its first 8 calls at once, as it would the probes.
    QuickAtFirst,
    /// Refuses this share of the calls at random, however slowly they come.
    Shared {
        refuses: f64,
        seed: u64,
    },
    /// Answers one call at a time and refuses none.
    Serial,
    /// Has four slots, and answers its first 300 calls at once.
    TurnsSlow,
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
    let seed = if let Server::Shared { seed, .. } = server {
        seed
    } else {
        1
    };
    let (mut refusals, mut rng) = (Vec::<f64>::new(), StdRng::seed_from_u64(seed));
    while done < calls {
        result.seconds += STEP;
        let now = result.seconds;
        tokens += RATE * STEP;
        while let Some(index) = flying.iter().position(|&(began, end, _)| {
            end <= now || (began + timeout <= now && pace.deadline(began) <= now)
        }) {
            let (began, end, in_flight_at_start) = flying.swap_remove(index);
            if end <= now {
                done += 1;
                pace.answered(now, began, in_flight_at_start);
            } else {
                result.timed_out += 1;
                pace.timed_out(now, began);
            }
            pace.in_flight -= 1;
        }
        for began in refusals.extract_if(.., |began| *began + TIME_TO_REFUSE <= now) {
            result.refused += 1;
            pace.refused(now, began, Some(1.0));
            pace.in_flight -= 1;
        }
        while done + pace.in_flight < calls && pace.start(now, 0) == Turn::Go {
            let arrived = now + rng.random_range(0.0..JITTER);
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
                Server::FixedSeconds => since(arrived.floor()) < RATE,
                Server::SlidingSecond | Server::QuickAtFirst => since(arrived - 1.0) < RATE,
                Server::Shared { refuses, .. } => !rng.random_bool(refuses),
                Server::Serial | Server::TurnsSlow => true,
            };
            if allowed {
                tokens -= 1.0;
                accepted.push(arrived);
                busy_until = match server {
                    Server::Serial => busy_until.max(now) + latency,
                    Server::TurnsSlow if accepted.len() < 300 => busy_until.max(now) + 0.002,
                    Server::TurnsSlow => busy_until.max(now) + latency / 4.0,
                    Server::QuickAtFirst if accepted.len() <= 8 => now + 0.002,
                    _ => now + latency,
                };
                flying.push((now, busy_until, pace.in_flight));
            } else {
                refusals.push(now);
            }
        }
    }
    result
}

#[test]
fn holds_nearly_all_of_a_limit_however_the_server_counts() {
    for (latency, calls, target) in [(2.0, 10_000, 0.95), (0.05, 10_000, 0.95), (2.0, 2250, 0.85)] {
        let servers = [
            Server::Bucket { burst: 50.0 },
            Server::Bucket { burst: 5.0 },
            Server::Bucket { burst: 3000.0 },
            Server::FixedSeconds,
            Server::SlidingSecond,
        ];
        for (index, server) in servers.into_iter().enumerate() {
            let result = simulate(server, latency, 600.0, calls);
            let (held, refused) = (
                calls as f64 / 50.0 / result.seconds,
                result.refused as f64 / calls as f64,
            );
            let found = format!(
                "server {index}, latency {latency}, {calls} calls: held {held:.3}, refused {refused:.3}"
            );
            println!("{found}");
            assert!(held > target && refused < 0.05, "{found}");
        }
    }
}

#[test]
fn quick_probes_do_not_delay_the_start_of_slow_replies() {
    let seconds = |server| simulate(server, 2.0, 600.0, 2250).seconds;
    assert!(seconds(Server::QuickAtFirst) <= seconds(Server::SlidingSecond));
}

#[test]
fn uneven_arrivals_do_not_make_a_limit_seem_lower_than_it_is() {
    let result = simulate(Server::SlidingSecond, 0.05, 600.0, 10_000);
    assert!(
        result.seconds < 10_000.0 / 50.0 / 0.98,
        "{}",
        result.seconds
    );
}

#[test]
fn a_small_server_that_turns_slow_is_given_no_call_twice() {
    for (latency, timeout) in [(0.2, 2.0), (0.5, 3.0), (1.0, 10.0)] {
        let result = simulate(Server::TurnsSlow, latency, timeout, 990);
        assert_eq!(result.timed_out, 0, "latency {latency}, timeout {timeout}");
        assert!(result.seconds < 1.0 + 690.0 * latency / 4.0 * 1.02);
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

#[test]
fn concurrency_grows_by_itself_where_a_server_has_room() {
    // With 16 calls in flight this would take 125 seconds.
    let result = simulate(Server::Bucket { burst: 50.0 }, 1.0, 600.0, 2000);
    assert!(result.seconds < 60.0, "{}", result.seconds);
}

#[test]
fn refusals_at_random_slow_a_run_only_until_they_are_seen_to_be_so() {
    for (latency, calls) in [(0.05, 10_000), (0.5, 2000), (2.0, 2000)] {
        let seconds = |refuses, seed| {
            simulate(Server::Shared { refuses, seed }, latency, 600.0, calls).seconds
        };
        for refuses in [0.02, 0.125, 0.3] {
            let mut times =
                Vec::from_iter((0..7).map(|seed| seconds(refuses, seed) / seconds(0.0, 0)));
            times.sort_by(f64::total_cmp);
            println!("latency {latency}, {refuses} refused: {times:.1?} times as long");
            assert!(times[times.len() / 2] < 3.0);
        }
    }
}
