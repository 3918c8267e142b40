"""What a forge is told: a commit status, and on failure a comment on the open pull requests."""

import asyncio
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
from msgspec import Struct
from yarl import URL

from hooklane.director.service.pipelines import Pipeline

PAUSES_SECONDS = (1, 5, 30, 120, 600)
TIMEOUT = aiohttp.ClientTimeout(20)
PAGE_SIZE, MAX_PAGES = 50, 20
MAX_FAILURES = 10


class ForgeError(Exception):
    pass


class FailedNode(Struct):
    name: str
    reason: str
    tests: list[str]
    log_url: str


class Verdict(Struct):
    pipeline: str
    run: str
    commit: str
    status: str
    url: str
    failures: list[FailedNode]


@dataclass(frozen=True)
class Dialect:
    api_url: str | None
    login: tuple[str, str]
    states: dict[str, str]
    """For a run that has ended. Any other is pending."""
    project: str
    pulls: str
    comments: str


_REPO, _ISSUE = "repos/{repository}", "issues/{number}/comments"
_STATES = {"succeeded": "success", "failed": "failure", "cancelled": "error"}
DIALECTS = {
    "github": Dialect(
        "https://api.github.com",
        ("Authorization", "Bearer {}"),
        _STATES,
        _REPO,
        "commits/{commit}/pulls?per_page={size}&page={page}",
        _ISSUE,
    ),
    "gitlab": Dialect(
        "https://gitlab.com/api/v4",
        ("PRIVATE-TOKEN", "{}"),
        {"succeeded": "success", "failed": "failed", "cancelled": "canceled"},
        "projects/{escaped}",
        "repository/commits/{commit}/merge_requests?per_page={size}&page={page}",
        "merge_requests/{iid}/notes",
    ),
    # Gitea finds a commit's pull request only once it is merged, so the open ones are searched.
    "gitea": Dialect(
        None,
        ("Authorization", "token {}"),
        _STATES,
        _REPO,
        "pulls?state=open&limit={size}&page={page}",
        _ISSUE,
    ),
}


def forge_address(settings: dict[str, str]) -> str:
    """The project's URL in the forge's API. Raises `ForgeError`, naming what is missing."""
    dialect = DIALECTS[settings["forge"]]
    remote = re.fullmatch(
        r"(?:\w+://[^/]+/|[^/:]+:(?!//))(.+?)(?:\.git)?/?", settings.get("repository", "")
    )
    if not (repository := settings.get("forge_repository") or (remote and remote[1])):
        raise ForgeError("forge_repository: is required, such as owner/name")
    if not (api_url := settings.get("forge_url") or dialect.api_url):
        raise ForgeError("forge_url: is required, such as https://git.example.com/api/v1")
    if "forge_token" not in settings:
        raise ForgeError("forge_token: is required with a forge")
    project = dialect.project.format(repository=quote(repository), escaped=quote(repository, ""))
    return f"{URL(api_url.rstrip('/'))}".rstrip("/") + f"/{project}"


class Forge:
    def __init__(self, http: aiohttp.ClientSession, pipeline: Pipeline) -> None:
        self._http, self._address = http, forge_address(pipeline.settings)
        self._dialect = DIALECTS[pipeline.settings["forge"]]
        header, form = self._dialect.login
        self._headers = {header: form.format(pipeline.settings["forge_token"])}

    async def set_status(self, verdict: Verdict) -> None:
        status = {
            "state": self._dialect.states.get(verdict.status, "pending"),
            "context": f"director/{verdict.pipeline}",
            "description": f"{verdict.run} {verdict.status}",
            "target_url": verdict.url,
        }
        await self._call("POST", f"statuses/{verdict.commit}", status)

    async def comment(self, verdict: Verdict) -> None:
        paths = []
        try:
            for page in range(1, MAX_PAGES + 1):
                path = self._dialect.pulls.format(commit=verdict.commit, size=PAGE_SIZE, page=page)
                pulls = await self._call("GET", path)
                paths += [
                    self._dialect.comments.format_map({k: int(pull.get(k, 0)) for k in _NUMBERS})
                    for pull in pulls
                    if pull and pull["state"] in ("open", "opened") and self._has(pull, verdict)
                ]
                if len(pulls) < PAGE_SIZE:
                    break
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ForgeError("its list of pull requests has an unknown form") from None
        for path in dict.fromkeys(paths):
            await self._call("POST", path, {"body": comment_text(verdict)})

    def _has(self, pull: Any, verdict: Verdict) -> bool:
        return "{commit}" in self._dialect.pulls or pull["head"]["sha"] == verdict.commit

    async def _call(self, method: str, path: str, body: object = None) -> Any:
        url = URL(f"{self._address}/{path}", encoded=True)
        for pause in (*PAUSES_SECONDS, 0):
            try:
                async with self._http.request(
                    method,
                    url,
                    json=body,
                    headers=self._headers,
                    timeout=TIMEOUT,
                    allow_redirects=False,
                ) as response:
                    if response.status < HTTPStatus.MULTIPLE_CHOICES:
                        return None if body else await response.json(content_type=None)
                    problem = f"{method} {path} was answered {response.status}"
                    busy = response.status in (408, 409, 429) or "Retry-After" in response.headers
                    if not busy and response.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                        break
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = f"{method} {path} failed with {type(error).__name__}"
            await asyncio.sleep(pause)
        raise ForgeError(problem)


_NUMBERS = ("number", "iid")


def comment_text(verdict: Verdict) -> str:
    lines = [
        f"Run [{verdict.run}]({verdict.url}) of `{verdict.pipeline}` failed at {verdict.commit}."
    ]
    for node in verdict.failures:
        lines += ["", f"{_code(node.name)}: {_code(node.reason)} ([log]({node.log_url}))", ""]
        lines += [f"- {_code(test)}" for test in node.tests]
    return "\n".join(lines)[:60_000]


def _code(text: str) -> str:
    """In a code span, a name mentions nobody and links nowhere."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
