"""Amazon Bedrock."""

import os
import re
from typing import Any

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    CredentialRetrievalError,
    NoRegionError,
    ParamValidationError,
)
from pydantic_ai.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelHTTPError,
    ModelRequestRejectedError,
)
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockModelProfile, BedrockProvider
from pydantic_ai.settings import ModelSettings

from cladist.core.errors import InputError
from cladist.llm.sdks import CONNECT_TIMEOUT_S, KEEPALIVE_S, ClientConfig

_NO_CACHING = re.compile(r"prompt caching|cachePoint", re.IGNORECASE)


class _BedrockModel(BedrockConverseModel):
    """Reports what botocore refuses before a call as pydantic-ai reports other failures."""

    _refuses_caching = False

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        options = model_settings or ModelSettings()
        if self._refuses_caching:
            options = options | ModelSettings(cache=False)
        try:
            return await super().request(messages, options, model_request_parameters)
        except ModelHTTPError as error:
            if not (options.get("cache") and _NO_CACHING.search(str(error.body))):
                raise
            self._refuses_caching = True
            return await self.request(messages, options, model_request_parameters)
        except ModelConnectionError as error:
            if isinstance(error.__cause__, CredentialRetrievalError):
                raise ModelAuthenticationError(self.model_name, error.message) from error
            raise
        except ParamValidationError as error:
            raise ModelRequestRejectedError(self.model_name, str(error)) from error
        except (BotoCoreError, RuntimeError) as error:
            # For credentials that have expired, botocore raises a plain RuntimeError.
            if isinstance(error, RuntimeError) and type(error) is not RuntimeError:
                raise
            raise ModelAuthenticationError(self.model_name, str(error)) from error


def build(config: ClientConfig) -> Model:
    try:
        provider = BedrockProvider(bedrock_client=_client(config))
    except NoRegionError:
        raise InputError(f"{config.spec.name} needs a region: set AWS_REGION.") from None
    except BotoCoreError as error:
        raise InputError(f"{config.spec.name} cannot use your AWS settings: {error}") from None
    name = config.spec.target
    profile = None
    if name.startswith("arn:"):
        # An application profile's ARN does not name its model, so caching is tried on it.
        profile = provider.model_profile(name.rpartition("/")[2]) or BedrockModelProfile(
            bedrock_supports_prompt_caching=True, supports_cache=True
        )
    return _BedrockModel(name, provider=provider, profile=profile, settings=config.options())


def _client(config: ClientConfig) -> Any:
    session = botocore.session.Session()
    if config.endpoint.uses_login:
        _log_in(session, config.spec.name)
    client = session.create_client(
        "bedrock-runtime",
        region_name=os.environ.get("AWS_REGION") or None,
        endpoint_url=config.endpoint.url,
        config=Config(
            signature_version="v4" if config.endpoint.uses_login else UNSIGNED,
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=None,
            max_pool_connections=config.concurrency,
            tcp_keepalive=True,
            tcp_keepalive_idle=KEEPALIVE_S,
        ),
    )

    def add_key(request: Any, **_: object) -> None:
        request.headers["Authorization"] = f"Bearer {config.key}"

    if not config.endpoint.uses_login:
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
