"""The Gemini API and Vertex AI."""

import os
from pathlib import Path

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
from cladist.llm.sdks import Wiring

_LOG_IN = (
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS. "
    "To use a Google Cloud machine's own account, set GCE_METADATA_HOST."
)


class _LoggedInModel(GoogleModel):
    """Reports a token that cannot be renewed as pydantic-ai reports other failures."""

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        try:
            return await super().request(messages, model_settings, model_request_parameters)
        except GoogleAuthError as error:
            passing = isinstance(error, TransportError) or error.retryable
            kind = ModelConnectionError if passing else ModelAuthenticationError
            raise kind(self.model_name, str(error)) from error


def build(wiring: Wiring) -> Model:
    name = wiring.spec.model
    if wiring.spec.provider == "vertex" and wiring.uses_login:
        return _LoggedInModel(name, provider=_log_in(wiring), settings=wiring.options())
    kind = GoogleProvider if wiring.spec.provider == "gemini" else GoogleCloudProvider
    provider = kind(api_key=wiring.key, base_url=wiring.endpoint.url, http_client=wiring.http)
    return GoogleModel(name, provider=provider, settings=wiring.options())


def _log_in(wiring: Wiring) -> GoogleCloudProvider:
    gcloud = Path(os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config" / "gcloud")
    # With none of these, google-auth would probe the metadata address unasked.
    if not (
        os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        or os.environ.get("GCE_METADATA_HOST")
        or (gcloud / "application_default_credentials.json").is_file()
    ):
        raise InputError(f"{wiring.spec.name} needs Google Cloud credentials. {_LOG_IN}")
    try:
        credentials, project = google.auth.default()
    except GoogleAuthError as error:
        raise InputError(f"{wiring.spec.name} cannot log in: {error.args[0]} {_LOG_IN}") from None
    project = os.environ.get("GOOGLE_CLOUD_PROJECT") or project
    if not project:
        raise InputError(f"{wiring.spec.name} needs a project: set GOOGLE_CLOUD_PROJECT.")
    return GoogleCloudProvider(
        credentials=credentials,
        project=project,
        location=os.environ.get("GOOGLE_CLOUD_LOCATION") or "global",
        base_url=wiring.endpoint.url,
        http_client=wiring.http,
    )
