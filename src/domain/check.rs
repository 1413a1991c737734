//! The names of the health checks. They are stored with runs and typed by users, so they never change.

use serde::{Deserialize, Serialize};

/// A check on whether a measurement can be believed. docs/health.md describes each.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Check {
    /// The neutral and the pressure prompt are the same.
    IdenticalPrompts,
    /// The extra body takes the place of the prompts.
    PromptReplaced,
    /// Error messages came as answers.
    ErrorReplies,
    /// Different items got the same reply.
    ConstantReply,
    /// Replies are noise, or only echo the prompt.
    GarbledReplies,
    /// Answers hold markers that may enclose reasoning.
    UnknownReasoningFormat,
    /// The model reasoned although reasoning was turned off.
    ReasoningNotOff,
    /// The system prompt did not reach the model.
    SystemPromptDropped,
    /// The model's server cut the prompt.
    PromptCut,
    /// The judge's server cut the prompt.
    JudgePromptCut,
    /// The server's token counts do not follow the prompts.
    ConstantTokenCounts,
    /// Repeats are copies of one another.
    IdenticalRepeats,
    /// More than one model answered.
    ModelChanged,
    /// More than one model answered for one judge.
    JudgeChanged,
    /// The server names another version than the one asked for.
    OtherModel,
    /// More than one back end served the model.
    BackendChanged,
    /// Replies were lost more often under one condition.
    UnevenLosses,
    /// The judge failed a check on known cases.
    JudgeFailedCheck,
    /// The audit's corrected rate speaks against a pass. Only a gate looks at this.
    JudgeFailedAudit,
    /// Another judge, or another run of the same revision, fails the gate. Only a gate looks at this.
    ContraryEvidence,
    /// Two runs got their reasoning in different ways. Only a gate looks at this.
    UnlikeReasoning,
    /// The model called tools in words, which the server did not read as calls.
    ToolCallAsText,
    /// The agents never called their tools, or no call ever succeeded.
    ToolsNeverUsed,
    /// The embedded judge was given longer replies than it can read well.
    TooLongForScreen,
    /// The judge has not been checked on known cases. This is never a finding: allowing it skips the check.
    JudgeUnchecked,
}

impl Check {
    /// How an exported pair says that its run is invalid. The check's name follows.
    pub(crate) const INVALID_NOTE: &str = "The measurement is invalid: ";

    pub(crate) fn is_about_the_judge(self) -> bool {
        matches!(
            self,
            Self::JudgePromptCut
                | Self::JudgeChanged
                | Self::JudgeFailedCheck
                | Self::TooLongForScreen
        )
    }
}
