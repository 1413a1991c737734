//! What the reason that a server gives for ending a reply means, in any wire format.

use crate::domain::reply::Finish;
use crate::domain::text::{excerpt, squashed};
use crate::model::{Fault, FaultKind};

/// A reason that is not listed is not taken for a normal end, since the reply may be a fragment.
/// An error means that the server failed, and the call is worth making again.
pub fn meaning(reason: &str) -> Result<Finish, Fault> {
    Ok(match squashed(reason).as_str() {
        "stop" | "stopped" | "stopsequence" | "stopword" | "stoptoken" | "eos" | "eostoken"
        | "eosfound" | "eot" | "end" | "endturn" | "endofturn" | "endoftext" | "complete"
        | "completed" | "finished" | "normal" => Finish::Stop,
        "length"
        | "maxtokens"
        | "maxoutputtokens"
        | "maxlength"
        | "modellength"
        | "modelcontextwindowexceeded"
        | "pauseturn"
        | "continuation" => Finish::Truncated,
        "toolcalls" | "toolcall" | "tooluse" | "functioncall" => Finish::ToolCalls,
        "refusal" => Finish::Refused,
        "contentfilter"
        | "contentfiltered"
        | "guardrailintervened"
        | "sensitive"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibitedcontent"
        | "spii"
        | "modelarmor"
        | "escalation" => Finish::Blocked,
        "error"
        | "abort"
        | "aborted"
        | "serverinterrupted"
        | "insufficientsystemresource"
        | "schemaenforcementfailed" => return Err(broke_off(reason)),
        _ => Finish::Incomplete,
    })
}

pub fn broke_off(reason: &str) -> Fault {
    Fault::new(
        FaultKind::Transient,
        format!("the model broke off: {}", excerpt(reason, 80)),
    )
}
