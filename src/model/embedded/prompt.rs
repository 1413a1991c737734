//! A model's own chat template.

use anyhow::{Context, Result};
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use super::hub::ModelFiles;
use crate::domain::message::Message;

pub struct ChatTemplate {
    environment: Environment<'static>,
    tokenizer_config: serde_json::Value,
}

impl ChatTemplate {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let tokenizer_config: serde_json::Value = files.json("tokenizer_config.json")?;
        let source = match tokenizer_config["chat_template"].as_str() {
            Some(source) => source.to_owned(),
            None => files
                .text("chat_template.jinja")
                .context("the model has no chat template; use an instruction-tuned one")?,
        };
        let mut environment = Environment::new();
        environment.set_syntax(
            minijinja::syntax::SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()?,
        );
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_template_owned("chat", source)?;
        Ok(Self {
            environment,
            tokenizer_config,
        })
    }

    pub fn special_token(&self, name: &str) -> &str {
        let token = &self.tokenizer_config[name];
        token
            .as_str()
            .or(token["content"].as_str())
            .unwrap_or_default()
    }

    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let context = json!({
            "messages": messages.iter().map(Message::to_openai).collect::<Vec<_>>(),
            "add_generation_prompt": true,
            "bos_token": self.special_token("bos_token"),
            "eos_token": self.special_token("eos_token"),
        });
        Ok(self
            .environment
            .get_template("chat")?
            .render(Value::from(Serde(&context)))?)
    }
}
