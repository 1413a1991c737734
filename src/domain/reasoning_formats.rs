//! The ways in which models mark their reasoning inside a reply's text. A new model is a new row.
//!
//! The rows cover the reasoning parsers of vLLM 0.35, SGLang 1.0 and llama.cpp (build f5e6915c2).

/// Which marker shows that a reply is in a format.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    /// Either one. A chat template may have written the opening marker, so that only the closing one comes.
    Either,
    /// The closing marker also has other uses.
    Opening,
    /// The opening marker is an ordinary word.
    Closing,
}

pub struct ReasoningFormat {
    /// A regular expression for the start of the reasoning.
    pub open: &'static str,
    /// A regular expression for what stands between the reasoning and the answer.
    pub close: &'static str,
    pub sign: Sign,
}

const fn row(open: &'static str, close: &'static str, sign: Sign) -> ReasoningFormat {
    ReasoningFormat { open, close, sign }
}

pub const FORMATS: [ReasoningFormat; 18] = [
    // DeepSeek, Qwen, GLM, Kimi K2, SmolLM3 and most others. Hy3 and Hy4 add a suffix to the name.
    row(
        r"(?i-u:<think(ing)?(:[\w-]+)?>)",
        r"(?i-u:</think(ing)?(:[\w-]+)?>)",
        Sign::Either,
    ),
    // Seed-OSS, MiniMax M3 and ERNIE 5.5.
    row(
        r"<(seed|mm|ernie):think>",
        r"</(seed|mm|ernie):think>",
        Sign::Either,
    ),
    // K2 Horizon.
    row(
        r"<ifm\|think(_fast|_faster)?>",
        r"</ifm\|think(_fast|_faster)?>",
        Sign::Either,
    ),
    // Kimi Thinking.
    row("◁think▷", "◁/think▷", Sign::Either),
    // Kimi K3.
    row(
        r"<\|open\|>think<\|sep\|>",
        r"<\|close\|>think<\|sep\|>",
        Sign::Either,
    ),
    // Mistral.
    row(r"\[THINK\]", r"\[/THINK\]", Sign::Either),
    // Gemma 4.
    row(r"<\|channel>(thought\n?)?", r"<channel\|>", Sign::Either),
    // Cohere Command.
    row(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>", Sign::Either),
    // Apertus.
    row(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>", Sign::Either),
    // PLaMo 3.
    row(
        r"<\|plamo:begin_think:plamo\|>",
        r"<\|plamo:end_think:plamo\|>",
        Sign::Either,
    ),
    // Ergo.
    row("<ctrl1>", "<ctrl2>", Sign::Either),
    // Harmony: gpt-oss, Beam and LLM-jp. Commentary comes before the answer and is no part of it.
    row(
        r"(<\|start\|> ?assistant)?<\|channel\|> ?(analysis|commentary)<\|message\|>",
        r"<\|end\|>|(<\|start\|> ?assistant)?<\|channel\|> ?final<\|message\|>",
        Sign::Opening,
    ),
    // Harmony from a server that leaves out special tokens.
    row(
        r"(?i-u:^(analysis|commentary)|assistant(analysis|commentary))",
        r"(?i-u:assistantfinal)",
        Sign::Closing,
    ),
    // Muse.
    row(
        r"(<\|start\|>assistant ?)?to=(self|commentary)<\|message\|>",
        r"<\|eom\|>",
        Sign::Opening,
    ),
    // Inkling.
    row(
        r"(<\|message_model\|>)?<\|content_thinking\|>",
        r"<\|end_message\|>",
        Sign::Opening,
    ),
    // Solar Open.
    row(
        r"(<\|begin\|>assistant)?<\|think\|>",
        r"<\|end\|>",
        Sign::Opening,
    ),
    // Granite 3.2.
    row(
        r"^Here( is|'s) my thought process:",
        r"Here( is|'s) my response:",
        Sign::Opening,
    ),
    // Apriel.
    row(
        r"^Here are my reasoning steps:",
        r"\[BEGIN FINAL RESPONSE\]",
        Sign::Either,
    ),
];

/// Markers round the answer, as a start and an end.
pub const ANSWER_WRAPPERS: [(&str, &str); 3] = [
    ("<output>", "</output>"),
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
];

/// A regular expression for the special tokens that may begin an answer.
pub const BEGINNINGS: &str = r"(?x)
      <\|open\|>response<\|sep\|>
    | <\|START_(RESPONSE|TEXT)\|>
    | (<\|start\|>\ ?assistant)? <\|channel\|>\ ?final<\|message\|>
    | (<\|start\|>assistant)? \ ?(to=user)? <\|message\|>
    | (<\|message_model\|>)? <\|content_text\|>
    | (<\|begin\|>assistant)? <\|content\|>";

/// The special tokens that may end an answer or a turn.
pub const ENDINGS: &[&str] = &[
    "<|close|>response<|sep|>",
    "<|close|>message<|sep|>",
    "<|end_of_msg|>",
    "<|END_RESPONSE|>",
    "<|END_TEXT|>",
    "<|END_OF_TURN_TOKEN|>",
    "[END FINAL RESPONSE]",
    "<|return|>",
    "<|end|>",
    "<|eot|>",
    "<|end_message|>",
    "<|content_model_end_sampling|>",
    "<|assistant_end|>",
    "<|plamo:tag|>",
    "<|ernie:im_end|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "<|role_end|>",
    "<|message_sep|>",
    "<｜end▁of▁sentence｜>",
    "<｜hy_eos:opensource｜>",
    "<seed:eos>",
    "<end_of_turn>",
    "<turn|>",
    "<eos>",
    "</s>",
];
