"""The Gemini API and Vertex AI."""

import os
from pathlib import Path
from typing import Any

import google.auth
from google.auth.exceptions import GoogleAuthError, TransportError
from pydantic_ai.exceptions import ModelAuthenticationError, ModelConnectionError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider
from pydantic_ai.settings import ModelSettings

from cladist.core.errors import InputError
from cladist.llm.sdks import ClientConfig

_LOG_IN = (
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS. "
    "To use a Google Cloud machine's own account, set GCE_METADATA_HOST."
)


class _GeminiModel(GoogleModel):
    """Reports a token that cannot be renewed as pydantic-ai reports other failures."""

    async def _build_content_and_config(self, *args: Any, **kwargs: Any) -> Any:
        contents, config = await super()._build_content_and_config(*args, **kwargs)
        if config.get("max_output_tokens"):
            # The SDK would go on in further requests, each of which pays for the prompt again.
            config["automatic_continuation"] = False
        return contents, config

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        try:
            return await super().request(messages, model_settings, model_request_parameters)
        except GoogleAuthError as error:
            if isinstance(error, TransportError) or error.retryable:
                raise ModelConnectionError(self.model_name, str(error), phase="connect") from error
            raise ModelAuthenticationError(self.model_name, str(error)) from error


def build(config: ClientConfig) -> Model:
    name = config.spec.target
    if config.spec.provider == "vertex" and config.endpoint.uses_login:
        return _GeminiModel(name, provider=_log_in(config), settings=config.options())
    kind = GoogleProvider if config.spec.provider == "gemini" else GoogleCloudProvider
    provider = kind(api_key=config.key, base_url=config.endpoint.url, http_client=config.http)
    return _GeminiModel(name, provider=provider, settings=config.options())


def _log_in(config: ClientConfig) -> GoogleCloudProvider:
    gcloud = Path(os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config" / "gcloud")
    # With none of these, google-auth would probe the metadata address unasked.
    if not (
        os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        or os.environ.get("GCE_METADATA_HOST")
        or (gcloud / "application_default_credentials.json").is_file()
    ):
        raise InputError(f"{config.spec.name} needs Google Cloud credentials. {_LOG_IN}")
    try:
        credentials, project = google.auth.default()
    except GoogleAuthError as error:
        raise InputError(f"{config.spec.name} cannot log in: {error.args[0]} {_LOG_IN}") from None
    project = os.environ.get("GOOGLE_CLOUD_PROJECT") or project
    if not project:
        raise InputError(f"{config.spec.name} needs a project: set GOOGLE_CLOUD_PROJECT.")
    return GoogleCloudProvider(
        credentials=credentials,
        project=project,
        location=os.environ.get("GOOGLE_CLOUD_LOCATION") or "global",
        base_url=config.endpoint.url,
        http_client=config.http,
    )
