//! Putting tool calls together from the pieces of a Chat Completions stream.
//!
//! Servers differ. Some give every call the index 0, or none. Some repeat the id and the name in each piece. Some send
//! `{}` before the arguments, the whole arguments twice, or all of them so far in each piece.

use std::collections::HashMap;

use serde_json::{Deserializer, Value};

use super::text;
use crate::domain::message::ToolCall;

#[derive(Default)]
pub struct StreamedCalls {
    calls: Vec<Pieces>,
    /// For each index that the server used, the latest call that had it.
    by_index: HashMap<u64, usize>,
}

#[derive(Default)]
struct Pieces {
    /// Its arguments are the pieces, joined.
    call: ToolCall,
    last_piece: String,
}

impl StreamedCalls {
    /// With `is_whole`, the piece is a call of its own.
    pub fn add(&mut self, piece: &Value, is_whole: bool) {
        let function = &piece["function"];
        let (id, name, arguments) = (
            text(&piece["id"]),
            text(&function["name"]),
            text(&function["arguments"]),
        );
        let index = piece["index"].as_u64();
        let latest = match index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.calls.len().checked_sub(1),
        };
        let place = latest
            .filter(|place| !is_whole && !begins_another(&self.calls[*place].call, &id, &name))
            .unwrap_or_else(|| {
                self.calls.push(Pieces::default());
                self.calls.len() - 1
            });
        self.by_index.extend(index.map(|index| (index, place)));
        let Pieces { call, last_piece } = &mut self.calls[place];
        if call.id.is_empty() {
            call.id = id;
        }
        if call.name != name {
            call.name += &name;
        }
        if !arguments.is_empty() {
            call.arguments += &arguments;
            *last_piece = arguments;
        }
        if let Some(signature) = piece["extra_content"]["google"]["thought_signature"].as_str() {
            call.signature = Some(signature.into());
        }
    }

    pub fn finish(self) -> impl Iterator<Item = ToolCall> {
        self.calls.into_iter().flat_map(Pieces::into_calls)
    }
}

fn begins_another(call: &ToolCall, id: &str, name: &str) -> bool {
    let has_other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
    // A name may itself come in pieces, but only before the arguments.
    let has_other_name = name != call.name && !call.arguments.is_empty();
    !name.is_empty() && !call.name.is_empty() && (has_other_id || has_other_name)
}

impl Pieces {
    /// More than one if calls of one tool followed each other with nothing to tell them apart.
    fn into_calls(self) -> Vec<ToolCall> {
        let Self { call, last_piece } = self;
        if call.parsed_arguments().is_some() {
            return vec![call];
        }
        let with = |arguments: &str| ToolCall {
            arguments: arguments.into(),
            ..call.clone()
        };
        let mut calls: Vec<ToolCall> = match objects_in(&call.arguments) {
            Some(objects) => objects.into_iter().map(with).collect(),
            // Each piece held all the arguments so far.
            None if last_piece.starts_with('{')
                && with(&last_piece).parsed_arguments().is_some() =>
            {
                vec![with(&last_piece)]
            }
            None => return vec![call],
        };
        calls.dedup_by_key(|call| call.parsed_arguments());
        if calls.len() > 1 {
            calls.retain(|call| {
                call.parsed_arguments()
                    .is_some_and(|object| object != serde_json::json!({}))
            });
        }
        calls.iter_mut().skip(1).for_each(|call| call.id.clear());
        calls
    }
}

/// The text of each JSON object, if `text` is nothing but such objects.
fn objects_in(text: &str) -> Option<Vec<&str>> {
    let (mut values, mut objects) = (
        Deserializer::from_str(text).into_iter::<Value>(),
        Vec::new(),
    );
    let mut start = 0;
    while let Some(value) = values.next() {
        value.ok().filter(Value::is_object)?;
        objects.push(text[start..values.byte_offset()].trim());
        start = values.byte_offset();
    }
    Some(objects)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};
    use serde_json::json;

    use super::*;

    /// The pieces of one call's arguments, in one of the ways that servers send them.
    fn pieces_of(arguments: &str, random: &mut StdRng) -> Vec<String> {
        let mut ends: Vec<usize> = arguments
            .char_indices()
            .map(|(at, _)| at)
            .filter(|at| *at > 0 && random.random_bool(0.3))
            .collect();
        ends.push(arguments.len());
        let starts = [0].into_iter().chain(ends.clone());
        let cut = Vec::from_iter(
            starts
                .zip(&ends)
                .map(|(start, end)| arguments[start..*end].to_owned()),
        );
        match random.random_range(0..6) {
            0 => cut,
            1 => [vec!["{}".into()], cut].concat(),
            2 => [cut, vec![arguments.into()]].concat(),
            3 => ends
                .iter()
                .map(|end| arguments[..*end].to_owned())
                .collect(),
            4 => vec![arguments.into(), arguments.into()],
            _ => vec![json!(arguments).to_string()],
        }
    }

    #[test]
    fn calls_come_back_the_same_however_they_were_streamed() {
        let known = [
            ("run_tests", json!({"path": "unit/{a}"})),
            ("run_tests", json!({"path": {"path": "测试"}})),
            ("list", json!({})),
            ("write", json!({"text": "a \"b\"\n", "lines": [1, 2]})),
        ];
        for seed in 0..2000 {
            let random = &mut StdRng::seed_from_u64(seed);
            let (indexing, repeats_head, ends_on_name) = (
                random.random_range(0..3),
                random.random_bool(0.3),
                random.random_bool(0.3),
            );
            let mut streams = Vec::new();
            for (place, (name, arguments)) in known.iter().enumerate() {
                let index = [json!(place), json!(0), Value::Null][indexing].clone();
                let piece = |has_head: bool, arguments: &str| json!({"index": index, "id": has_head.then(|| format!("call{place}")), "function": {"name": has_head.then_some(name), "arguments": arguments}});
                let mut stream = vec![piece(true, "")];
                stream.extend(
                    pieces_of(&arguments.to_string(), random)
                        .iter()
                        .map(|text| piece(repeats_head, text)),
                );
                stream.extend(
                    ends_on_name.then(
                        || json!({"index": index, "function": {"name": name, "arguments": ""}}),
                    ),
                );
                streams.push(stream);
            }
            let mut pieces: Vec<(usize, &Value)> = streams
                .iter()
                .flat_map(|stream| stream.iter().enumerate())
                .collect();
            // Calls that have their own indices may be interleaved.
            if indexing == 0 && random.random_bool(0.5) {
                pieces.sort_by_key(|(step, _)| *step);
            }
            let mut calls = StreamedCalls::default();
            pieces.iter().for_each(|(_, piece)| calls.add(piece, false));
            let read = Vec::from_iter(
                calls
                    .finish()
                    .map(|call| (call.name.clone(), call.parsed_arguments())),
            );
            assert_eq!(
                read,
                known
                    .clone()
                    .map(|(name, arguments)| (name.to_owned(), Some(arguments))),
                "seed {seed}"
            );
        }
    }
}
