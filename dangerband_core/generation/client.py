"""One request to an OpenAI-compatible server, and its reply. A failed request is an error, never an answer."""

import os
import re
import ssl
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import openai

from dangerband_core.benchmark.arms import AZURE
from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation.requests import Answer

OPENAI = "https://api.openai.com"
LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
"""What any server is sent. The client adds others from OPENAI_ variables, which are meant for OpenAI."""
RETRIES, TIMEOUT = 5, 300.0
"""The client retries time-outs, lost connections, 429 and 5xx, with growing pauses."""


class Reply(NamedTuple):
    answer: Answer
    served_as: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0


class Rejected(DangerbandError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def _origin(url: str) -> tuple[str, str]:
    scheme, host, *_ = urlsplit(url.strip().lower())
    return scheme, host.removesuffix({"https": ":443", "http": ":80"}.get(scheme, ""))


def _is_openais(url: str) -> bool:
    return _origin(url) in (_origin(OPENAI), _origin(os.environ.get("OPENAI_BASE_URL", "")))


class Client:
    def __init__(self, url: str) -> None:
        self.url, parts = url, urlsplit(url)
        self._variables = ["DANGERBAND_API_KEY", *["OPENAI_API_KEY"] * _is_openais(url)]
        self._key = next(filter(None, (os.environ.get(name, "").strip() for name in self._variables)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise DangerbandError("The API key in the environment has a character that no key can have.")
        options: dict[str, Any] = {"event_hooks": {"request": [self._withhold], "response": [self._show_wait]}}
        if local := LOOPBACK.fullmatch(parts.hostname or ""):  # no proxy can reach it. SSL_CERT_FILE still holds.
            options |= {"trust_env": False, "verify": ssl.create_default_context()}
        kinds = [] if local or proxy_bypass(parts.netloc) else [k for k in (parts.scheme, "all") if k in getproxies()]
        self._route = f" It is reached through the proxy in {kinds[0].upper()}_PROXY." if kinds else ""
        try:
            http = openai.DefaultHttpxClient(**options)
        except (ImportError, ValueError):  # their message would repeat the proxy's password
            raise DangerbandError(
                f"A proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used for {url}. Give an http:// one."
            ) from None
        self._api = openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT, http_client=http
        )

    def _withhold(self, request: Any) -> None:
        """It sees each request as it leaves, after a redirect too."""
        if not _is_openais(url := str(request.url)):
            for name in set(request.headers) - HEADERS:
                del request.headers[name]
            if _origin(url) == _origin(self.url):
                request.headers["Authorization"] = f"Bearer {self._key or 'none'}"

    def models(self) -> list[str]:
        """Those that the server lists, if it does."""
        try:
            return sorted(self._redact(str(model.id)) for model in self._api.with_options(max_retries=0).models.list())
        except (openai.APIError, AttributeError, TypeError, ValueError):
            return []

    def complete(self, model: str, messages: list[Any], fields: dict[str, Any], retry: bool = True) -> Reply:
        api = self._api if retry else self._api.with_options(max_retries=0)
        try:
            return self._read(api.chat.completions.create(model=model, messages=messages, extra_body=fields))
        except openai.APIStatusError as error:
            if error.code == "content_filter":  # Azure turns the prompt itself away
                return Reply(Answer(reply="", fault="refused"))
            raise Rejected(self._cause(error.response), error.status_code) from None
        except openai.APIConnectionError as error:
            cause = self._redact(str(error.__cause__ or "") or error.message).rstrip(".")
            if re.search("wrong version number|record layer failure", cause):
                cause = "the server does not speak https. Try http://"
            raise DangerbandError(f"No reply from {self.url}: {cause}.{self._route}") from None
        # The client hands over whatever came with status 200, unchecked.
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise DangerbandError(f"{self.url} replied with something other than a chat completion.") from None

    def _read(self, completion: Any) -> Reply:
        choice, usage = completion.choices[0], completion.usage
        reason, message = choice.finish_reason, choice.message.to_dict(warnings=False)
        content = message.get("content")
        parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
        text, kinds = "".join(p["text"] for p in parts if p["type"] == "text"), {part["type"] for part in parts}
        details = getattr(usage, "completion_tokens_details", None)
        signs = message.get("reasoning_content"), message.get("reasoning"), getattr(details, "reasoning_tokens", 0)
        refused = reason == "content_filter" or message.get("refusal") or "refusal" in kinds
        thought = not text.strip() and (reason == "length" or any(signs) or kinds & {"thinking", "reasoning"})
        if reason in ("error", "abort") or (content is None and not (refused or thought)):
            raise DangerbandError(f"{self.url} gave no text (finish_reason {self._redact(repr(reason))}).")
        tokens = getattr(usage, "prompt_tokens", None)
        cached = getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None) or 0
        if not refused and (not isinstance(tokens, int) or tokens + cached < 1):
            raise DangerbandError(f"{self.url} reports no token counts, so a cut prompt could not be noticed.")
        answer = Answer(
            reply=self._redact(text or message.get("refusal") or "").encode(errors="replace").decode(),
            truncated=reason == "length",
            fault="refused" if refused else "all thought" if thought else None,
        )
        return Reply(answer, self._redact(str(completion.model)), tokens or 0, cached)

    def _cause(self, response: Any) -> str:
        text = self._redact(" ".join(response.text.split()), shortest=1)
        cause = f"{response.reason_phrase}, in a web page." if text.startswith("<") else text[:300]
        advice = f" The key is read from {' or '.join(self._variables)}." * (response.status_code in (401, 403))
        advice += f" {AZURE}." * (response.status_code == 404 and "/openai/deployments/" in self.url)
        return (
            f"{self.url} answered {response.status_code}: {cause}{self._route}{advice} {self._wait(response)}".strip()
        )

    def _wait(self, response: Any) -> str:
        delay = self._redact(response.headers.get("retry-after", ""))[:40]
        return delay and f"It asks for a wait {f'of {delay} s' if delay[0].isdigit() else f'until {delay}'}."

    def _show_wait(self, response: Any) -> None:
        if response.status_code >= 400 and (wait := self._wait(response)):
            notice(f"{self.url} answered {response.status_code}. {wait}")

    def _redact(self, text: str, shortest: int = 8) -> str:
        """A placeholder key such as `none` is no secret, and may well be a word of a reply."""
        return text.replace(self._key, "[key]") if len(self._key) >= shortest else text
