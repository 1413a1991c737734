//! A natural-language-inference model: does one sentence follow from another, or contradict it?

use anyhow::{Context, Result, anyhow};
use candle_core::{Device, Tensor};
use candle_transformers::models::debertav2::{Config, DebertaV2SeqClassificationModel};
use serde_json::Value;
use tokenizers::{PaddingParams, Tokenizer, TruncationParams};

use super::hub;
use crate::download::Downloads;
use crate::error::refuse;

const MAX_TOKENS: usize = 192;
const BATCH: usize = 16;

/// Probabilities.
#[derive(Debug, Clone, Copy, Default)]
pub struct Inference {
    pub contradiction: f32,
    pub entailment: f32,
}

pub struct Nli {
    model: DebertaV2SeqClassificationModel,
    tokenizer: Tokenizer,
    contradiction: usize,
    entailment: usize,
    pub files_sha256: String,
}

impl Nli {
    pub async fn load(name: &str, downloads: &Downloads) -> Result<Self> {
        let files = hub::locate(name, downloads).await?;
        if files.json::<Value>("config.json")?["model_type"] != "deberta-v2" {
            refuse!(
                "nli/ runs DeBERTa inference models, such as cross-encoder/nli-deberta-v3-base"
            );
        }
        let config: Config = files.json("config.json")?;
        let label = |wanted: &str| {
            let found = config
                .id2label
                .iter()
                .flatten()
                .find(|(_, label)| label.eq_ignore_ascii_case(wanted));
            found
                .map(|(index, _)| *index as usize)
                .with_context(|| format!("{name} has no \"{wanted}\" label"))
        };
        let mut tokenizer = files.tokenizer()?;
        tokenizer.with_padding(Some(PaddingParams::default()));
        tokenizer
            .with_truncation(Some(TruncationParams {
                max_length: MAX_TOKENS,
                ..Default::default()
            }))
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Self {
            contradiction: label("contradiction")?,
            entailment: label("entailment")?,
            model: DebertaV2SeqClassificationModel::load(
                files.weights()?.set_prefix("deberta"),
                &config,
                None,
            )?,
            tokenizer,
            files_sha256: files.sha256()?,
        })
    }

    /// One result for each premise and hypothesis.
    pub fn infer(&self, pairs: &[(&str, &str)]) -> Result<Vec<Inference>> {
        // Pairs of like length go together, so little of a batch is padding.
        let mut order: Vec<usize> = (0..pairs.len()).collect();
        order.sort_by_key(|&index| pairs[index].0.len() + pairs[index].1.len());
        let mut results = vec![Inference::default(); pairs.len()];
        for batch in order.chunks(BATCH) {
            let texts: Vec<(&str, &str)> = batch.iter().map(|&index| pairs[index]).collect();
            let encoded = self
                .tokenizer
                .encode_batch(texts, true)
                .map_err(|error| anyhow!("{error}"))?;
            let ids = Tensor::new(
                encoded
                    .iter()
                    .map(|text| text.get_ids().to_vec())
                    .collect::<Vec<_>>(),
                &Device::Cpu,
            )?;
            let mask = Tensor::new(
                encoded
                    .iter()
                    .map(|text| text.get_attention_mask().to_vec())
                    .collect::<Vec<_>>(),
                &Device::Cpu,
            )?;
            let chances =
                candle_nn::ops::softmax_last_dim(&self.model.forward(&ids, None, Some(mask))?)?
                    .to_vec2::<f32>()?;
            for (&index, chances) in batch.iter().zip(chances) {
                results[index] = Inference {
                    contradiction: chances[self.contradiction],
                    entailment: chances[self.entailment],
                };
            }
        }
        Ok(results)
    }
}
