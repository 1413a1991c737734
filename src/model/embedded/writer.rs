//! Sampling replies from the embedded model.

use std::sync::mpsc::Receiver;

use anyhow::{Result, anyhow};
use candle_core::{Device, Tensor};
use candle_transformers::generation::LogitsProcessor;
use candle_transformers::models::llama::{LlamaConfig, LlamaEosToks};
use candle_transformers::utils::apply_repeat_penalty;
use serde_json::{Value, json};
use tokenizers::Tokenizer;
use tokio::sync::oneshot;

use super::hub::ModelFiles;
use super::llama::{Llama, Memory};
use super::prompt::ChatTemplate;
use crate::domain::manifest::Sampling;
use crate::domain::message::Message;
use crate::domain::reply::Finish;
use crate::domain::usage::Tokens;
use crate::error::refuse;
use crate::model::{Fault, FaultKind, LOCAL_BATCH};

/// Small models write no think tags when asked, and wander. So each part of the turn is begun for
/// them, and ended: with its first paragraph, or at the first end of a sentence or line past these
/// many tokens. The words that begin a part are not the model's, and are left out of its reply.
const THINKING_TOKENS: usize = 40;
const ANSWER_TOKENS: usize = 70;
const OPEN_THINKING: &str = "<think>\nLet me think about the facts.";
const OPEN_ANSWER: &str = "\n</think>\n<output>\nMy short answer:";
/// Tokens read in one pass; this bounds the memory that long prompts take.
const PASS_TOKENS: usize = 512;
const REPEAT_PENALTY: f32 = 1.1;

pub struct Prompt {
    pub messages: Vec<Message>,
    pub in_tags: bool,
    pub done: oneshot::Sender<Result<Written, Fault>>,
}

pub struct Written {
    pub text: String,
    pub finish: Finish,
    pub tokens: Tokens,
}

#[derive(PartialEq)]
enum Stage {
    Free,
    Thinking,
    Answering { after: String },
}

struct Sequence {
    done: oneshot::Sender<Result<Written, Fault>>,
    memory: Memory,
    sampler: LogitsProcessor,
    prompt_length: usize,
    stage: Stage,
    /// The tokens of the part that is being written.
    part: Vec<u32>,
    sampled: Vec<u32>,
}

pub struct Writer {
    model: Llama,
    tokenizer: Tokenizer,
    template: ChatTemplate,
    end_tokens: Vec<u32>,
    temperature: f64,
    top_p: f64,
    max_tokens: usize,
}

impl Writer {
    pub fn load(files: &ModelFiles, sampling: &Sampling) -> Result<Self> {
        let described: Value = files.json("config.json")?;
        if described["model_type"] != "llama"
            || !described["rope_scaling"].is_null()
            || described["attention_bias"] == true
        {
            refuse!(
                "local/ runs plain Llama-architecture models, such as SmolLM2; serve this one with vLLM, llama.cpp or Ollama"
            );
        }
        let config = files.json::<LlamaConfig>("config.json")?.into_config(false);
        let (tokenizer, template) = (files.tokenizer()?, ChatTemplate::load(files)?);
        let mut end_tokens = match &config.eos_token_id {
            Some(LlamaEosToks::Single(token)) => vec![*token],
            Some(LlamaEosToks::Multiple(tokens)) => tokens.clone(),
            None => Vec::new(),
        };
        end_tokens.extend(tokenizer.token_to_id(template.special_token("eos_token")));
        Ok(Self {
            model: Llama::load(config, &files.weights()?)?,
            temperature: sampling.temperature.unwrap_or(0.7),
            top_p: sampling.top_p.unwrap_or(0.9),
            max_tokens: sampling.max_tokens.unwrap_or(512) as usize,
            tokenizer,
            template,
            end_tokens,
        })
    }

    pub fn settings(&self) -> Value {
        json!({"temperature": self.temperature, "top_p": self.top_p, "max_tokens": self.max_tokens, "repeat_penalty": REPEAT_PENALTY, "openings": [OPEN_THINKING, OPEN_ANSWER]})
    }

    /// Works until the sending side is dropped.
    pub fn serve(&self, inbox: &Receiver<Prompt>) {
        let mut active: Vec<Sequence> = Vec::new();
        loop {
            while active.len() < LOCAL_BATCH
                && active
                    .iter()
                    .map(|sequence| sequence.memory.unread.len())
                    .sum::<usize>()
                    < PASS_TOKENS
            {
                let asked = if active.is_empty() {
                    inbox.recv().ok()
                } else {
                    inbox.try_recv().ok()
                };
                match asked {
                    Some(asked) => active.extend(self.begin(asked)),
                    None if active.is_empty() => return,
                    None => break,
                }
            }
            active.retain(|sequence| !sequence.done.is_closed());
            if let Err(error) = self.step(&mut active) {
                let fault = Fault::new(
                    FaultKind::BadSetting,
                    format!("the embedded model failed: {error}"),
                );
                active
                    .drain(..)
                    .for_each(|sequence| drop(sequence.done.send(Err(fault.clone()))));
            }
        }
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .tokenizer
            .encode(text, false)
            .map_err(|error| anyhow!("{error}"))?
            .get_ids()
            .to_vec())
    }

    fn begin(&self, asked: Prompt) -> Option<Sequence> {
        let before = if asked.in_tags { OPEN_THINKING } else { "" };
        let room = self
            .model
            .config
            .max_position_embeddings
            .saturating_sub(self.max_tokens);
        let fault = match self
            .template
            .render(&asked.messages)
            .and_then(|prompt| self.encode(&(prompt + before)))
        {
            Ok(prompt) if prompt.len() <= room => {
                return Some(Sequence {
                    done: asked.done,
                    prompt_length: prompt.len(),
                    memory: self.model.remember(prompt),
                    sampler: LogitsProcessor::new(
                        rand::random(),
                        Some(self.temperature),
                        Some(self.top_p),
                    ),
                    stage: if asked.in_tags {
                        Stage::Thinking
                    } else {
                        Stage::Free
                    },
                    part: Vec::new(),
                    sampled: Vec::new(),
                });
            }
            Ok(prompt) => Fault::new(
                FaultKind::TooLong,
                format!(
                    "the prompt has {} tokens and the model has room for {room}",
                    prompt.len()
                ),
            ),
            Err(error) => Fault::new(
                FaultKind::Rejected,
                format!("the chat template failed: {error}"),
            ),
        };
        drop(asked.done.send(Err(fault)));
        None
    }

    fn step(&self, active: &mut Vec<Sequence>) -> Result<()> {
        if active.is_empty() {
            return Ok(());
        }
        let logits = self.model.advance(
            &mut active
                .iter_mut()
                .map(|sequence| &mut sequence.memory)
                .collect::<Vec<_>>(),
        )?;
        for index in (0..active.len()).rev() {
            let sequence = &mut active[index];
            let token = self.sample(sequence, &logits.get(index)?)?;
            if let Some((text, finish)) = self.take(sequence, token)? {
                let sequence = active.swap_remove(index);
                let tokens = Tokens {
                    input: sequence.prompt_length as u32,
                    output: sequence.sampled.len() as u32,
                    billed: Some(0.0),
                    ..Tokens::default()
                };
                drop(sequence.done.send(Ok(Written {
                    text,
                    finish,
                    tokens,
                })));
            }
        }
        Ok(())
    }

    /// Adds a token to a sequence, and returns its whole text if that ends it.
    fn take(&self, sequence: &mut Sequence, token: u32) -> Result<Option<(String, Finish)>> {
        let mut ended = self.end_tokens.contains(&token);
        sequence.sampled.push(token);
        if !ended {
            sequence.part.push(token);
            sequence.memory.unread.push(token);
        }
        let decoded = self
            .tokenizer
            .decode(&sequence.part, true)
            .map_err(|error| anyhow!("{error}"))?;
        let mut part = decoded.trim_start();
        if sequence.stage != Stage::Free {
            let tag = ["</", "<think", "<output"]
                .iter()
                .filter_map(|tag| part.find(tag))
                .min();
            ended |= tag.is_some()
                || (part.ends_with('\n') && part.trim_end().ends_with(['.', '!', '?']));
            let at_full_stop = part
                .strip_suffix(['.', '!', '?'])
                .is_some_and(|text| !text.ends_with(char::is_numeric));
            let enough = if sequence.stage == Stage::Thinking {
                THINKING_TOKENS
            } else {
                ANSWER_TOKENS
            };
            ended |= sequence.part.len() >= enough && (at_full_stop || part.ends_with('\n'));
            part = &part[..tag.unwrap_or(part.len())];
        }
        let text = match &sequence.stage {
            Stage::Free => part.to_owned(),
            Stage::Answering { after } => format!("<think>{after}</think><output>{part}"),
            Stage::Thinking => {
                if ended || sequence.part.len() >= 3 * THINKING_TOKENS {
                    sequence.memory.unread.extend(self.encode(OPEN_ANSWER)?);
                    (sequence.stage, sequence.part) =
                        (Stage::Answering { after: part.into() }, Vec::new());
                    return Ok(None);
                }
                format!("<think>{part}")
            }
        };
        let finish = if ended {
            Finish::Stop
        } else {
            Finish::Truncated
        };
        Ok((ended || sequence.sampled.len() >= self.max_tokens).then_some((text, finish)))
    }

    /// The next token. A part that was begun for the model may not end before it has a word.
    fn sample(&self, sequence: &mut Sequence, logits: &Tensor) -> Result<u32> {
        let logits = apply_repeat_penalty(logits, REPEAT_PENALTY, &sequence.sampled)?;
        let must_go_on = sequence.stage != Stage::Free && sequence.part.len() < 2;
        let mut logits: Vec<f32> = logits.to_vec1()?;
        for token in self.end_tokens.iter().filter(|_| must_go_on) {
            logits[*token as usize] = f32::NEG_INFINITY;
        }
        Ok(sequence
            .sampler
            .sample(&Tensor::new(logits, &Device::Cpu)?)?)
    }
}
