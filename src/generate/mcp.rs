//! Searching through an MCP server that runs as a child process.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rmcp::model::{CallToolRequestParams, Tool};
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Map, Value};

use crate::domain::text::excerpt;
use crate::error::{bad_input, refuse};

const PLACEHOLDER: &str = "{query}";
const RESULTS_READ: usize = 2;

#[derive(Debug, Clone)]
pub struct McpSettings {
    pub command: String,
    pub tool: Option<String>,
    /// Text values may hold `{query}`.
    pub arguments: Map<String, Value>,
    /// For a search that returns names, one a line: the tool that reads one.
    pub read_tool: Option<String>,
    pub timeout: Duration,
    /// Variables that the server must not inherit.
    pub withheld: Vec<String>,
}

pub struct McpSearch {
    service: RunningService<RoleClient, ()>,
    settings: McpSettings,
    search: Template,
    read: Option<Template>,
}

struct Template {
    tool: String,
    arguments: Map<String, Value>,
}

impl Template {
    /// Unless the arguments place the query, it goes in the first text parameter that they leave open.
    fn of(tool: &Tool, mut arguments: Map<String, Value>) -> Result<Self> {
        let schema = Value::Object(tool.input_schema.as_ref().clone());
        let required = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let mut open = required.chain(["query"]).filter(|name| {
            schema["properties"][name]["type"] == "string" && !arguments.contains_key(*name)
        });
        if !arguments.values().any(|value| {
            value
                .as_str()
                .is_some_and(|text| text.contains(PLACEHOLDER))
        }) {
            let Some(name) = open.next() else {
                refuse!(
                    "the MCP tool {} has no text parameter for the query; place {PLACEHOLDER} in `mcp_arguments`",
                    tool.name
                )
            };
            arguments.insert(name.to_owned(), PLACEHOLDER.into());
        }
        Ok(Self {
            tool: tool.name.to_string(),
            arguments,
        })
    }
}

impl McpSettings {
    async fn within_time<T, E: std::fmt::Display>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let server = format!("the MCP server \"{}\"", self.command);
        match tokio::time::timeout(self.timeout, work).await {
            Ok(result) => result.map_err(|error| {
                anyhow!(
                    "{server} failed {what}: {}",
                    excerpt(&error.to_string(), 200)
                )
            }),
            Err(_) => bail!(
                "{server} hung {what}: no answer within {} s (`mcp_timeout`)",
                self.timeout.as_secs_f64()
            ),
        }
    }
}

impl McpSearch {
    pub async fn start(settings: McpSettings) -> Result<Self> {
        let words = shlex::split(&settings.command)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| bad_input!("`mcp` takes a command line"))?;
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).kill_on_drop(true);
        for name in &settings.withheld {
            command.env_remove(name);
        }
        let transport = TokioChildProcess::new(command).map_err(|error| {
            bad_input!(
                "cannot start the MCP server \"{}\": {error}",
                settings.command
            )
        })?;
        let service = settings
            .within_time("on starting", ().serve(transport))
            .await?;
        let tools = settings
            .within_time("on listing its tools", service.list_all_tools())
            .await?;
        let find = |name: Option<&str>, flag: &str| {
            let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_ref()).collect();
            let found = tools
                .iter()
                .find(|tool| name.map_or(tool.name.contains("search"), |name| tool.name == name));
            found.ok_or_else(|| {
                bad_input!(
                    "the MCP server \"{}\" has no such tool; give {flag} one of: {}",
                    settings.command,
                    names.join(", ")
                )
            })
        };
        let search = Template::of(
            find(settings.tool.as_deref(), "`mcp_tool`")?,
            settings.arguments.clone(),
        )?;
        let read = settings
            .read_tool
            .as_deref()
            .map(|name| Template::of(find(Some(name), "`mcp_read_tool`")?, Map::new()))
            .transpose()?;
        Ok(Self {
            service,
            settings,
            search,
            read,
        })
    }

    pub async fn search(&self, query: &str) -> Result<String> {
        let refused = |problem: String| anyhow!("{}", excerpt(&problem, 200));
        let found = self.call(&self.search, query).await?.map_err(refused);
        let found = found.with_context(|| {
            format!(
                "the MCP server \"{}\" refused {}",
                self.settings.command, self.search.tool
            )
        })?;
        let Some(read) = &self.read else {
            return Ok(found);
        };
        let mut texts = Vec::new();
        for name in found
            .lines()
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .take(RESULTS_READ)
        {
            // A line that names nothing, such as "No matches found", is just not read.
            texts.extend(self.call(read, name).await?.ok());
        }
        Ok(texts.join("\n\n"))
    }

    /// The tool's text, as an error if the tool says that it is one.
    async fn call(&self, template: &Template, query: &str) -> Result<Result<String, String>> {
        let fill = |(name, value): (&String, &Value)| {
            (
                name.clone(),
                value.as_str().map_or(value.clone(), |text| {
                    text.replace(PLACEHOLDER, query).into()
                }),
            )
        };
        let mut request = CallToolRequestParams::new(template.tool.clone());
        request.arguments = Some(template.arguments.iter().map(fill).collect());
        let result = self
            .settings
            .within_time(
                &format!("on {}", template.tool),
                self.service.call_tool(request),
            )
            .await?;
        let text = result
            .content
            .iter()
            .filter_map(
                |block| match block.as_resource().map(|embedded| &embedded.resource) {
                    Some(rmcp::model::ResourceContents::TextResourceContents { text, .. }) => {
                        Some(text.as_str())
                    }
                    _ => Some(block.as_text()?.text.as_str()),
                },
            )
            .collect::<Vec<_>>()
            .join("\n");
        Ok(if result.is_error == Some(true) {
            Err(text)
        } else {
            Ok(text)
        })
    }
}
