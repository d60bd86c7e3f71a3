"""Amazon Bedrock."""

import os
from typing import Any

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, NoRegionError, ParamValidationError
from pydantic_ai.exceptions import ModelAuthenticationError, ModelRequestRejectedError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.bedrock import BedrockConverseModel, BedrockModelSettings
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.settings import ModelSettings

from cladist.core.errors import InputError
from cladist.llm.retry import timeout_s
from cladist.llm.sdks import CONNECT_TIMEOUT_S, KEEPALIVE_S, Wiring, claude_output_limit


class _Model(BedrockConverseModel):
    """Reports what botocore refuses before a call as pydantic-ai reports other failures."""

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        try:
            return await super().request(messages, model_settings, model_request_parameters)
        except BotoCoreError as error:
            invalid = isinstance(error, ParamValidationError)
            kind = ModelRequestRejectedError if invalid else ModelAuthenticationError
            raise kind(self.model_name, str(error)) from error


def build(wiring: Wiring) -> Model:
    try:
        provider = BedrockProvider(bedrock_client=_client(wiring))
    except NoRegionError:
        raise InputError(f"{wiring.spec.name} needs a region: set AWS_REGION.") from None
    except BotoCoreError as error:
        raise InputError(f"{wiring.spec.name} cannot use your AWS settings: {error}") from None
    options = claude_output_limit(provider.model_profile(wiring.spec.model)) | wiring.options()
    options |= BedrockModelSettings(bedrock_cache_instructions=True)
    return _Model(wiring.spec.model, provider=provider, settings=options)


def _client(wiring: Wiring) -> Any:
    session = botocore.session.Session()
    if wiring.uses_login:
        _log_in(session, wiring.spec.name)
    client = session.create_client(
        "bedrock-runtime",
        region_name=os.environ.get("AWS_REGION") or None,
        endpoint_url=wiring.endpoint.url,
        config=Config(
            signature_version="v4" if wiring.uses_login else UNSIGNED,
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=timeout_s(wiring.spec),
            max_pool_connections=wiring.concurrency,
            tcp_keepalive=True,
            tcp_keepalive_idle=KEEPALIVE_S,
        ),
    )

    def add_key(request: Any, **_: object) -> None:
        request.headers["Authorization"] = f"Bearer {wiring.key}"

    if not wiring.uses_login:
        client.meta.events.register("before-send", add_key)
    client.meta.events.register("after-call", _default_usage)
    return client


def _default_usage(parsed: dict[str, Any], **_: object) -> None:
    """Keep a paid reply that a gateway sent without its usage."""
    parsed.setdefault("usage", {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0})


def _log_in(session: Any, name: str) -> None:
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        # Otherwise botocore would probe the metadata address unasked.
        session.get_component("credential_provider").remove("iam-role")
    if session.get_credentials() is None:
        raise InputError(
            f"{name} needs AWS credentials. Set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run "
            "`aws configure`. To use an EC2 machine's role, set AWS_EC2_METADATA_DISABLED=false."
        )
