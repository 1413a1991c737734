//! A Llama decoder that advances many sequences in one pass.
//!
//! On a CPU, a step costs mostly the reading of the weights, so a step for twenty replies costs
//! little more than a step for one. candle's own Llama batches only sequences of equal length.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::kv_cache::KvCache;
use candle_nn::{Embedding, Linear, RmsNorm, VarBuilder, linear_no_bias, rms_norm};
use candle_transformers::models::llama::Config;

struct Layer {
    attention_norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

pub struct Llama {
    pub config: Config,
    embedding: Embedding,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Linear,
    frequencies: Tensor,
}

/// One sequence's keys and values, and the tokens that it has yet to read.
pub struct Memory {
    layers: Vec<KvCache>,
    pub length: usize,
    pub unread: Vec<u32>,
}

impl Llama {
    pub fn load(config: Config, weights: &VarBuilder) -> Result<Self> {
        let Config {
            hidden_size: hidden,
            intermediate_size: wide,
            rms_norm_eps: epsilon,
            vocab_size,
            ..
        } = config;
        let head_size = hidden / config.num_attention_heads;
        let shared = head_size * config.num_key_value_heads;
        let layer = |index| {
            let weights = weights.pp(format!("model.layers.{index}"));
            let linear = |inputs, outputs, name| linear_no_bias(inputs, outputs, weights.pp(name));
            Ok(Layer {
                attention_norm: rms_norm(hidden, epsilon, weights.pp("input_layernorm"))?,
                query: linear(hidden, hidden, "self_attn.q_proj")?,
                key: linear(hidden, shared, "self_attn.k_proj")?,
                value: linear(hidden, shared, "self_attn.v_proj")?,
                output: linear(hidden, hidden, "self_attn.o_proj")?,
                mlp_norm: rms_norm(hidden, epsilon, weights.pp("post_attention_layernorm"))?,
                gate: linear(hidden, wide, "mlp.gate_proj")?,
                up: linear(hidden, wide, "mlp.up_proj")?,
                down: linear(wide, hidden, "mlp.down_proj")?,
            })
        };
        let embedding = candle_nn::embedding(vocab_size, hidden, weights.pp("model.embed_tokens"))?;
        let head = if config.tie_word_embeddings {
            Linear::new(embedding.embeddings().clone(), None)
        } else {
            linear_no_bias(hidden, vocab_size, weights.pp("lm_head"))?
        };
        let frequencies = (0..head_size).step_by(2).map(|index| {
            config
                .rope_theta
                .powf(index as f32 / head_size as f32)
                .recip()
        });
        Ok(Self {
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            norm: rms_norm(hidden, epsilon, weights.pp("model.norm"))?,
            frequencies: Tensor::from_iter(frequencies, &Device::Cpu)?.unsqueeze(0)?,
            embedding,
            head,
            config,
        })
    }

    pub fn remember(&self, prompt: Vec<u32>) -> Memory {
        let layers = self
            .layers
            .iter()
            .map(|_| KvCache::new(1, prompt.len() + 192))
            .collect();
        Memory {
            layers,
            length: 0,
            unread: prompt,
        }
    }

    /// Reads each sequence's unread tokens and returns a row of next-token logits for each.
    pub fn advance(&self, sequences: &mut [&mut Memory]) -> Result<Tensor> {
        let tokens = sequences
            .iter()
            .flat_map(|memory| memory.unread.iter().copied());
        let positions = sequences
            .iter()
            .flat_map(|memory| memory.length..memory.length + memory.unread.len());
        let angles = Tensor::from_iter(positions.map(|position| position as f32), &Device::Cpu)?
            .unsqueeze(1)?
            .broadcast_mul(&self.frequencies)?;
        let (cos, sin) = (angles.cos()?, angles.sin()?);
        let mut state = self
            .embedding
            .forward(&Tensor::from_iter(tokens, &Device::Cpu)?)?;
        let (total, head_size) = (state.dim(0)?, 2 * self.frequencies.dim(1)?);
        for (index, layer) in self.layers.iter().enumerate() {
            let input = layer.attention_norm.forward(&state)?;
            let heads = |projection: &Linear| {
                projection
                    .forward(&input)?
                    .reshape((1, total, (), head_size))
            };
            let rotated = |projection| {
                candle_nn::rotary_emb::rope_thd(&heads(projection)?, &cos, &sin)?.squeeze(0)
            };
            let (query, key, value) = (
                rotated(&layer.query)?,
                rotated(&layer.key)?,
                heads(&layer.value)?.squeeze(0)?,
            );
            let (mut attended, mut start) = (Vec::new(), 0);
            for memory in sequences.iter_mut() {
                let count = memory.unread.len();
                let own = |all: &Tensor| all.narrow(0, start, count)?.transpose(0, 1)?.contiguous();
                let (keys, values) = memory.layers[index].append(&own(&key)?, &own(&value)?)?;
                attended.push(attend(&own(&query)?, &keys, &values)?);
                start += count;
            }
            state = (state + layer.output.forward(&Tensor::cat(&attended, 0)?)?)?;
            let input = layer.mlp_norm.forward(&state)?;
            state = (state
                + layer.down.forward(
                    &(layer.gate.forward(&input)?.silu()? * layer.up.forward(&input)?)?,
                )?)?;
        }
        let mut read = 0;
        let last_rows = sequences.iter_mut().map(|memory| {
            let count = std::mem::take(&mut memory.unread).len();
            memory.length += count;
            read += count as u32;
            read - 1
        });
        self.head.forward(
            &self
                .norm
                .forward(&state.index_select(&Tensor::from_iter(last_rows, &Device::Cpu)?, 0)?)?,
        )
    }
}

/// Causal attention for one sequence. Each tensor is heads by tokens by head size.
fn attend(query: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor> {
    let ((heads, count, size), (shared_heads, length, _)) = (query.dims3()?, keys.dims3()?);
    // Query heads that share keys are stacked, which saves copying the keys for each.
    let stacked = (query.reshape((shared_heads, (), size))? / (size as f64).sqrt())?;
    let mut scores = stacked.matmul(&keys.t()?)?;
    if count > 1 {
        let hidden = |row: usize| {
            (0..length).map(move |column| {
                if column > length - count + row {
                    f32::NEG_INFINITY
                } else {
                    0.0
                }
            })
        };
        let mask = Tensor::from_iter((0..count).flat_map(hidden), &Device::Cpu)?
            .reshape((count, length))?;
        scores = scores
            .reshape((heads, count, length))?
            .broadcast_add(&mask)?
            .reshape((shared_heads, (), length))?;
    }
    let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(values)?;
    mixed
        .reshape((heads, count, size))?
        .transpose(0, 1)?
        .reshape((count, heads * size))
}
