"""One request to an OpenAI-compatible server. A failed request is an error, never an answer."""

import os
import re
import ssl
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import openai

from dangerband_core.benchmark.arms import AZURE
from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation.requests import Answer

OPENAI = "https://api.openai.com"
LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-type",
    "content-length",
    "user-agent",
}
"""The headers that any server gets. Others come from OPENAI_ variables, and are only OpenAI's."""
RETRIES = 5
"""How often a time-out, a lost connection, a 429 or a 5xx is tried again, with growing pauses."""
TIMEOUT = 300.0


class Reply(NamedTuple):
    """An answer, with what the server said of the request."""

    answer: Answer
    served_as: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    provider: str = ""
    """Who ran the model, if the server is a router that says so."""


class Rejected(DangerbandError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def _origin(url: str) -> tuple[str, str]:
    scheme, host, *_ = urlsplit(url.strip().lower())
    return scheme, host.removesuffix({"https": ":443", "http": ":80"}.get(scheme, ""))


def _is_openais(url: str) -> bool:
    return _origin(url) in (_origin(OPENAI), _origin(os.environ.get("OPENAI_BASE_URL", "")))


def _proxy_variable(url: str) -> str:
    """The environment variable that names the proxy for a URL, if one does."""
    parts = urlsplit(url)
    if proxy_bypass(parts.netloc):
        return ""
    kinds = [kind for kind in (parts.scheme, "all") if kind in getproxies()]
    return f"{kinds[0].upper()}_PROXY" if kinds else ""


class Client:
    """The connection to one server. A key goes only to the server that it is meant for."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._variables = ["DANGERBAND_API_KEY"]
        if _is_openais(url):
            self._variables.append("OPENAI_API_KEY")
        keys = (os.environ.get(name, "").strip() for name in self._variables)
        self._key = next(filter(None, keys), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise DangerbandError(
                "The API key in the environment has a character that no key can have."
            )
        hooks = {"request": [self._withhold], "response": [self._show_wait]}
        options: dict[str, Any] = {"event_hooks": hooks}
        self._proxy_remark = ""
        if LOOPBACK.fullmatch(urlsplit(url).hostname or ""):
            # No proxy can reach this machine. SSL_CERT_FILE still holds.
            options |= {"trust_env": False, "verify": ssl.create_default_context()}
        elif _proxy_variable(url):
            self._proxy_remark = f" It is reached through the proxy in {_proxy_variable(url)}."
        try:
            http = openai.DefaultHttpxClient(**options)
        except (ImportError, ValueError):  # their message would repeat the proxy's password
            raise DangerbandError(
                f"A proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used for {url}. Give an"
                " http:// one."
            ) from None
        self._api = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=TIMEOUT,
            http_client=http,
        )

    def _withhold(self, request: Any) -> None:
        """Take from a request, redirected or not, what is meant only for another server."""
        url = str(request.url)
        if not _is_openais(url):
            for name in set(request.headers) - HEADERS:
                del request.headers[name]
            if _origin(url) == _origin(self.url):
                request.headers["Authorization"] = f"Bearer {self._key or 'none'}"

    def models(self) -> list[str]:
        """The names of the models that the server lists, if it does."""
        try:
            listed = self._api.with_options(max_retries=0).models.list()
            return sorted(self._redact(str(model.id)) for model in listed)
        except (openai.APIError, AttributeError, TypeError, ValueError):
            return []

    def complete(
        self, model: str, messages: list[Any], fields: dict[str, Any], retry: bool = True
    ) -> Reply:
        """One chat completion. `fields` go into the request as they are."""
        api = self._api if retry else self._api.with_options(max_retries=0)
        try:
            return self._read(
                api.chat.completions.create(model=model, messages=messages, extra_body=fields)
            )
        except openai.APIStatusError as error:
            if error.code == "content_filter":  # Azure turns the prompt itself away
                return Reply(Answer(reply="", fault="refused"))
            raise Rejected(self._cause(error.response), error.status_code) from None
        except openai.APIConnectionError as error:
            cause = self._redact(str(error.__cause__ or "") or error.message).rstrip(".")
            if re.search("wrong version number|record layer failure", cause):
                cause = "the server does not speak https. Try http://"
            raise DangerbandError(
                f"No reply from {self.url}: {cause}.{self._proxy_remark}"
            ) from None
        # The client hands over whatever came with status 200, unchecked.
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise DangerbandError(
                f"{self.url} replied with something other than a chat completion."
            ) from None

    def _read(self, completion: Any) -> Reply:
        usage = completion.usage
        answer = self._answer(completion.choices[0], usage)
        tokens = getattr(usage, "prompt_tokens", None)
        cached = getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None) or 0
        is_counted = isinstance(tokens, int) and tokens + cached > 0
        if not is_counted and answer.fault != "refused":
            raise DangerbandError(
                f"{self.url} reports no token counts, so a cut prompt could not be noticed."
            )
        provider = self._redact(str(getattr(completion, "provider", None) or ""))
        return Reply(answer, self._redact(str(completion.model)), tokens or 0, cached, provider)

    def _answer(self, choice: Any, usage: Any) -> Answer:
        """A completion's text.

        Servers mark a refusal, or a reply that is all thought, variously.
        """
        reason = choice.finish_reason
        message = choice.message.to_dict(warnings=False)
        content = message.get("content")
        parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
        text = "".join(part["text"] for part in parts if part["type"] == "text")
        kinds = {part["type"] for part in parts}
        signs_of_thought = [
            reason == "length",
            message.get("reasoning_content"),
            message.get("reasoning"),
            getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", 0),
            kinds & {"thinking", "reasoning"},
        ]
        fault: Literal["refused", "all thought"] | None = None
        if reason == "content_filter" or message.get("refusal") or "refusal" in kinds:
            fault = "refused"
        elif not text.strip() and any(signs_of_thought):
            fault = "all thought"
        if reason in ("error", "abort") or (content is None and not fault):
            raise DangerbandError(
                f"{self.url} gave no text (finish_reason {self._redact(repr(reason))})."
            )
        reply = self._redact(text or message.get("refusal") or "")
        storable = reply.encode(errors="replace").decode()  # JSON can carry half a character
        return Answer(reply=storable, truncated=reason == "length", fault=fault)

    def _cause(self, response: Any) -> str:
        """An error status in words, with advice where there is any."""
        status = response.status_code
        text = self._redact(" ".join(response.text.split()), shortest=1)
        cause = f"{response.reason_phrase}, in a web page." if text.startswith("<") else text[:300]
        sentences = [f"{self.url} answered {status}: {cause}{self._proxy_remark}"]
        if status in (401, 403):
            sentences.append(f"The key is read from {' or '.join(self._variables)}.")
        if status == 404 and "/openai/deployments/" in self.url:
            sentences.append(f"{AZURE}.")
        return " ".join([*sentences, self._wait(response)]).strip()

    def _wait(self, response: Any) -> str:
        """A sentence on how long the server asks us to wait, if it does."""
        delay = self._redact(response.headers.get("retry-after", ""))[:40]
        if not delay:
            return ""
        how_long = f"of {delay} s" if delay[0].isdigit() else f"until {delay}"
        return f"It asks for a wait {how_long}."

    def _show_wait(self, response: Any) -> None:
        if response.status_code >= 400 and self._wait(response):
            notice(f"{self.url} answered {response.status_code}. {self._wait(response)}")

    def _redact(self, text: str, shortest: int = 8) -> str:
        """The text without the key. A short one, such as `none`, is no secret and may be a word."""
        return text.replace(self._key, "[key]") if len(self._key) >= shortest else text
