//! Gemini generateContent.

use serde_json::{Value, json};

use super::{JsonMode, PartialReply, Target, count, first_reply, list, set};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::{Fault, Request, Thinking};

pub fn path(target: &Target) -> String {
    let method = if target.dialect.stream {
        "streamGenerateContent?alt=sse"
    } else {
        "generateContent"
    };
    format!(
        "/v1beta/models/{}:{method}",
        target.model.trim_start_matches("models/")
    )
}

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    let mut config = json!({});
    set(&mut config, "temperature", sampling.temperature);
    set(&mut config, "topP", sampling.top_p);
    set(&mut config, "maxOutputTokens", sampling.max_tokens);
    match request.thinking {
        Thinking::Wanted if dialect.thinking_switch => {
            config["thinkingConfig"]["includeThoughts"] = true.into()
        }
        Thinking::Off if dialect.thinking_switch => {
            config["thinkingConfig"]["thinkingBudget"] = 0.into()
        }
        _ => {}
    }
    match sampling.reasoning_effort.as_deref() {
        // The 2.5 models take a budget, and later ones a level.
        Some(effort) if model.contains("-2.5") => {
            config["thinkingConfig"]["thinkingBudget"] = budget(effort).into()
        }
        Some(effort) => config["thinkingConfig"]["thinkingLevel"] = effort.to_uppercase().into(),
        None => {}
    }
    if let (Some(schema), JsonMode::Schema) = (&request.schema, dialect.json) {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = Value::clone(schema);
    }
    json!({
        "systemInstruction": {"parts": [{"text": request.system()}]},
        "contents": [{"role": "user", "parts": [{"text": request.user()}]}],
        "generationConfig": config,
    })
}

fn budget(effort: &str) -> u32 {
    match effort {
        "none" => 0,
        "minimal" | "low" => 1024,
        "medium" => 8192,
        _ => 24_576,
    }
}

pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    let candidate = first_reply(&event["candidates"]);
    for part in list(&candidate["content"]["parts"]) {
        if part["thought"] == true {
            partial.end_message();
            partial.think(&part["text"], ReasoningKind::Summary);
        } else {
            partial.say(&part["text"]);
        }
    }
    partial.end(&candidate["finishReason"])?;
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        (partial.finish, partial.reason) = (Some(Finish::Blocked), Some(reason.into()));
    }
    if let Some(usage) = event.get("usageMetadata") {
        let thoughts = count(&usage["thoughtsTokenCount"]);
        partial.tokens = Tokens {
            input: count(&usage["promptTokenCount"]),
            cached: count(&usage["cachedContentTokenCount"]),
            // Thoughts are billed as output but are not in the candidates' count.
            output: count(&usage["candidatesTokenCount"]).saturating_add(thoughts),
            reasoning: thoughts,
            ..Tokens::default()
        };
    }
    Ok(())
}
