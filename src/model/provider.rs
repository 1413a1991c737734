//! The providers, as rows of a table.

use super::wire::{Format, JsonMode};

/// How a Chat Completions server is told to reason, or not to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    EffortOnly,
    ThinkingType,
    EnableThinking,
    ReasoningObject,
    TemplateArguments,
}

/// A cloud that serves several makers' models, at an address that follows from a region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    Bedrock,
    Vertex,
}

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    pub cloud: Option<Cloud>,
    pub format: Format,
    /// Empty where there is no usual address.
    pub base_url: &'static str,
    /// Environment variables, in order of preference.
    pub key_variables: &'static [&'static str],
    pub url_variables: &'static [&'static str],
    /// The header that carries the key; `None` for a bearer token.
    pub key_header: Option<&'static str>,
    pub switch: Switch,
    pub json: JsonMode,
    /// It takes OpenAI's newer fields: `max_completion_tokens` and `prompt_cache_key`.
    pub openai_fields: bool,
    pub always_streams: bool,
    /// Its models have a reasoning channel, so `reasoning=auto` need not find out.
    pub reasons_natively: bool,
    pub has_batch_api: bool,
    /// Its replies may say what they cost.
    pub may_report_cost: bool,
    /// Its `insufficient_quota` is a limit per minute, not an empty account.
    pub quota_is_pacing: bool,
}

/// Unlike Azure's keys, it is sent as a bearer token.
pub const ENTRA_TOKEN: &str = "AZURE_OPENAI_AD_TOKEN";

/// Any name without a known prefix.
pub const CHAT: Provider = Provider {
    name: "chat",
    cloud: None,
    format: Format::Chat,
    base_url: "https://api.openai.com/v1",
    key_variables: &["OPENAI_API_KEY"],
    url_variables: &["OPENAI_BASE_URL"],
    key_header: None,
    switch: Switch::EffortOnly,
    json: JsonMode::Schema,
    openai_fields: false,
    always_streams: false,
    reasons_natively: false,
    has_batch_api: true,
    may_report_cost: true,
    quota_is_pacing: false,
};

const OWN: Provider = Provider {
    may_report_cost: false,
    has_batch_api: false,
    ..CHAT
};

const BEDROCK: Provider = Provider {
    name: "bedrock",
    cloud: Some(Cloud::Bedrock),
    format: Format::Anthropic,
    base_url: "",
    key_variables: &["BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"],
    url_variables: &["BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
    reasons_natively: true,
    ..OWN
};

const VERTEX: Provider = Provider {
    name: "vertex",
    cloud: Some(Cloud::Vertex),
    key_variables: &["VERTEX_API_KEY"],
    url_variables: &["VERTEX_BASE_URL"],
    ..BEDROCK
};

/// A cloud has two rows: one for Claude, and one for all other models.
pub static PROVIDERS: [Provider; 16] = [
    CHAT,
    Provider {
        name: "openai",
        format: Format::Responses,
        openai_fields: true,
        has_batch_api: true,
        ..OWN
    },
    Provider {
        name: "anthropic",
        format: Format::Anthropic,
        base_url: "https://api.anthropic.com",
        key_variables: &["ANTHROPIC_API_KEY"],
        url_variables: &["ANTHROPIC_BASE_URL"],
        key_header: Some("x-api-key"),
        has_batch_api: true,
        reasons_natively: true,
        ..OWN
    },
    Provider {
        name: "gemini",
        format: Format::Gemini,
        base_url: "https://generativelanguage.googleapis.com",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variables: &["GEMINI_BASE_URL"],
        key_header: Some("x-goog-api-key"),
        reasons_natively: true,
        ..OWN
    },
    Provider {
        name: "azure",
        base_url: "",
        key_variables: &["AZURE_API_KEY", "AZURE_OPENAI_API_KEY", ENTRA_TOKEN],
        url_variables: &["AZURE_BASE_URL", "AZURE_OPENAI_ENDPOINT"],
        key_header: Some("api-key"),
        openai_fields: true,
        ..OWN
    },
    BEDROCK,
    Provider {
        format: Format::Converse,
        json: JsonMode::Plain,
        reasons_natively: false,
        ..BEDROCK
    },
    VERTEX,
    Provider {
        format: Format::Gemini,
        ..VERTEX
    },
    Provider {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        key_variables: &["DEEPSEEK_API_KEY"],
        url_variables: &["DEEPSEEK_BASE_URL"],
        switch: Switch::ThinkingType,
        json: JsonMode::Object,
        reasons_natively: true,
        ..OWN
    },
    Provider {
        name: "dashscope",
        base_url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        key_variables: &["DASHSCOPE_API_KEY"],
        url_variables: &["DASHSCOPE_BASE_URL"],
        switch: Switch::EnableThinking,
        json: JsonMode::Object,
        // Some of its models reason only when streaming.
        always_streams: true,
        quota_is_pacing: true,
        ..OWN
    },
    Provider {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        url_variables: &["OPENROUTER_BASE_URL"],
        switch: Switch::ReasoningObject,
        may_report_cost: true,
        ..OWN
    },
    Provider {
        name: "vllm",
        base_url: "http://localhost:8000/v1",
        key_variables: &["VLLM_API_KEY"],
        url_variables: &["VLLM_BASE_URL"],
        switch: Switch::TemplateArguments,
        ..OWN
    },
    Provider {
        name: "sglang",
        base_url: "http://localhost:30000/v1",
        key_variables: &["SGLANG_API_KEY"],
        url_variables: &["SGLANG_BASE_URL"],
        switch: Switch::TemplateArguments,
        ..OWN
    },
    Provider {
        name: "llamacpp",
        // Its default port has changed between versions.
        base_url: "",
        key_variables: &["LLAMACPP_API_KEY", "LLAMA_API_KEY"],
        url_variables: &["LLAMACPP_BASE_URL"],
        switch: Switch::TemplateArguments,
        ..OWN
    },
    Provider {
        name: "ollama",
        base_url: "http://localhost:11434/v1",
        key_variables: &["OLLAMA_API_KEY"],
        url_variables: &["OLLAMA_BASE_URL"],
        ..OWN
    },
];

impl Provider {
    /// Whether it is a company's service, whose key is good for that service alone. The others are servers of one's own.
    pub fn is_a_service(&self) -> bool {
        self.base_url.starts_with("https://") || self.cloud.is_some() || self.name == "azure"
    }
}

/// Splits `provider/model`. Any other name goes unchanged to Chat Completions.
pub fn resolve<'a>(name: &'a str) -> (&'static Provider, &'a str) {
    let known = |(prefix, model): (&str, &'a str)| {
        let serves = |provider: &&Provider| {
            provider.name == prefix
                && (provider.cloud.is_none()
                    || (provider.format == Format::Anthropic) == model.contains("claude"))
        };
        Some((PROVIDERS.iter().find(serves)?, model))
    };
    name.split_once('/')
        .and_then(known)
        .unwrap_or((&PROVIDERS[0], name))
}
