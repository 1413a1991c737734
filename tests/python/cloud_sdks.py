"""Has a cloud's own SDK send the requests that mesamask sent, to the same loopback server.

Usage: cloud_sdks.py MODEL REQUESTS.jsonl
botocore also signs each Bedrock request again, and must agree.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import anthropic
import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from google import genai
from google.oauth2.credentials import Credentials as GoogleCredentials

Json = dict[str, Any]
ENV = os.environ
KEYS = [ENV["AWS_ACCESS_KEY_ID"], ENV["AWS_SECRET_ACCESS_KEY"], ENV["AWS_SESSION_TOKEN"]]


def check_signature(sent: Json) -> None:
    fields = dict(
        field.split("=") for field in sent["headers"]["authorization"].split(" ", 1)[1].split(", ")
    )
    headers = {name: sent["headers"][name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest(
        "POST", ENV["BEDROCK_BASE_URL"] + sent["path"], headers, sent["body"].encode()
    )
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*KEYS), "bedrock", ENV["AWS_REGION"])
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(text, request) == fields["Signature"]


def ask_claude(cloud: str, model: str, body: Json) -> None:
    client: anthropic.AnthropicBedrock | anthropic.AnthropicVertex
    if cloud == "bedrock":
        client = anthropic.AnthropicBedrock(
            aws_access_key=KEYS[0],
            aws_secret_key=KEYS[1],
            aws_session_token=KEYS[2],
            aws_region=ENV["AWS_REGION"],
            base_url=ENV["BEDROCK_BASE_URL"],
        )
    else:
        client = anthropic.AnthropicVertex(
            project_id=ENV["GOOGLE_CLOUD_PROJECT"],
            region=ENV["GOOGLE_CLOUD_LOCATION"],
            access_token=ENV["VERTEX_API_KEY"],
            base_url=ENV["VERTEX_BASE_URL"] + "/v1",
        )
    # The SDK's own version has no temperature, and not all of Bedrock's models take it.
    version = {"anthropic_version": body.pop("anthropic_version")}
    client.messages.create(model=model, extra_body=version, **body)


def ask_converse(model: str, body: Json) -> None:
    session = boto3.Session(*KEYS, region_name=ENV["AWS_REGION"])
    session.client("bedrock-runtime", endpoint_url=ENV["BEDROCK_BASE_URL"]).converse(
        modelId=model, **body
    )


def ask_gemini(model: str, body: Json) -> None:
    client = genai.Client(
        vertexai=True,
        project=ENV["GOOGLE_CLOUD_PROJECT"],
        location=ENV["GOOGLE_CLOUD_LOCATION"],
        credentials=GoogleCredentials(ENV["VERTEX_API_KEY"]),
        http_options={"base_url": ENV["VERTEX_BASE_URL"]},
    )
    config = {
        **body["generationConfig"],
        "systemInstruction": body["systemInstruction"],
        "tools": body.get("tools"),
    }
    client.models.generate_content(model=model, contents=body["contents"], config=config)


def main() -> None:
    cloud, model = sys.argv[1].split("/", 1)
    for line in Path(sys.argv[2]).read_text().splitlines():
        sent = json.loads(line)
        body = json.loads(sent["body"])
        if cloud == "bedrock":
            check_signature(sent)
        if "claude" in model:
            ask_claude(cloud, model, body)
        elif cloud == "bedrock":
            ask_converse(model, body)
        else:
            ask_gemini(model, body)


main()
