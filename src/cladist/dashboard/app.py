"""The routes. Whoever mounts them says who a token is and how to resume, and guards the origin."""

import re
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from cladist.core.access import Denied, Grant, Role, Unauthenticated
from cladist.core.errors import CladistError, InputError, NotFound, StoreError
from cladist.dashboard import downloads, views
from cladist.dashboard.controls import CannotResume, Controls, Resume, hint_id, only_served
from cladist.dashboard.reader import Reader
from cladist.dashboard.visit import Visit
from cladist.report.render import templates
from cladist.report.transcript import arguments_text
from cladist.store.store import Store

Handler = Callable[[Visit, Request], Awaitable[Response]]

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_STATIC = {
    "parts.css": ("cladist.report", "templates", "text/css"),
    "pages.css": ("cladist.dashboard", "static", "text/css"),
    "pages.js": ("cladist.dashboard", "static", "text/javascript"),
    "plots.js": ("cladist.dashboard", "static", "text/javascript"),
    "vendor/idiomorph.min.js": ("cladist.dashboard", "static", "text/javascript"),
    "vendor/uPlot.iife.min.js": ("cladist.dashboard", "static", "text/javascript"),
    "vendor/uPlot.min.css": ("cladist.dashboard", "static", "text/css"),
    "icon.svg": ("cladist.dashboard", "static", "image/svg+xml"),
}
_STATUSES = ((Unauthenticated, 401), (Denied, 403), (NotFound, 404), (InputError, 400))
_DOWNLOADS = (
    downloads.best,
    downloads.construction,
    downloads.patch,
    downloads.markdown,
    downloads.csv,
    downloads.jsonl,
)
_MAX_FORM = 64 * 1024
_OWN_PATH = re.compile(r"/(?:[a-z?][!-~]*)?")


class Dashboard:
    def __init__(
        self,
        store: Store,
        identify: Callable[[str | None], Grant],
        resume: Resume,
        cannot_resume: CannotResume = only_served,
    ) -> None:
        """``identify`` may block, and raises ``Unauthenticated`` for a token that it refuses."""
        self._store = store
        self._identify = identify
        self._controls = Controls(resume, cannot_resume)
        self._reader = Reader()

    def routes(self) -> list[Route]:
        one, controls = "/experiments/{experiment}", self._controls
        digested = (views.programs, views.lineage, views.population, views.spend, views.failures)
        pages = {
            "/": self._page(views.experiments),
            "/compare": self._page(views.compare),
            one: self._page(views.overview),
            **{f"{one}/{view.__name__}": self._page(view, digested=True) for view in digested},
            f"{one}/programs/{{program}}": self._page(views.program),
            f"{one}/programs/{{program}}/download": self._file(downloads.program),
            f"{one}/programs/{{program}}/artifact": self._file(downloads.artifact),
            **{f"{one}/{it.__name__}": self._file(it) for it in _DOWNLOADS},
            f"{one}/report": self._report,
        }
        return [
            *(Route(path, self._guarded(handler)) for path, handler in pages.items()),
            *(
                Route(
                    f"{one}/{it.__name__}",
                    self._guarded(self._control(it)),
                    methods=["GET", "POST"],
                )
                for it in (controls.stop, controls.resume, controls.hint, controls.withdraw)
            ),
            *(Route(f"/static/{name}", _static(name)) for name in _STATIC),
            Route("/sign-in", self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", _sign_out, methods=["POST"]),
        ]

    def _guarded(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
            cookie = unquote(request.cookies.get(_cookie(request), ""))
            path, visit, values = quote(request.scope["path"]), None, {}
            try:
                values = await _values(request)
                secret = bearer if scheme.lower() == "bearer" else cookie
                grant = await self._reader.run(self._identify, secret or None)
                origin = str(request.base_url).rstrip("/")
                visit = Visit(
                    self._store, grant, bool(cookie), path, values, request.path_params, origin
                )
                if "experiment" in visit.params:
                    await self._reader.run(lambda: visit.subject)
                return _secured(await handler(visit, request))
            except CladistError as error:
                if request.method != "POST":
                    here = f"{path}?{request.url.query}".removesuffix("?")
                    return _refusal(error, visit, here, tried=bool(cookie))
                here, typed = (values.get(name, [""])[-1] for name in ("next", "text"))
                return _refusal(error, visit, here, tried=bool(cookie), typed=typed)

        return endpoint

    def _page(self, view: Callable[..., views.Values], *, digested: bool = False) -> Handler:
        def draw(visit: Visit, *digests: Any) -> Response:
            values = view(visit, *digests)
            if "experiment" in visit.params:
                subject = visit.subject
                values |= {
                    "subject": subject,
                    "experiment": subject.experiment,
                    "resuming": self._controls.resuming(subject.experiment),
                    "cannot_resume": self._controls.cannot_resume(subject),
                    "downloadable": views.downloadable(subject),
                    "seen": digests[0].seen if digests else subject.experiment.sequence,
                }
            return _html(values.pop("template", view.__name__), visit=visit, **values)

        async def handle(visit: Visit, _: Request) -> Response:
            digests = [await self._reader.digest(visit.subject)] if digested else []
            return await self._reader.run(draw, visit, *digests)

        return handle

    def _file(self, download: Callable[[Visit], Response]) -> Handler:
        return lambda visit, _: self._reader.run(download, visit)

    async def _report(self, visit: Visit, _: Request) -> Response:
        digest = await self._reader.digest(visit.subject, whole=True)
        return await self._reader.run(downloads.report, visit, digest)

    def _control(self, act: Callable[[Visit], Awaitable[str]]) -> Handler:
        async def handle(visit: Visit, request: Request) -> Response:
            if request.method == "POST":
                visit.grant.require(Role.EDITOR)
                said = await act(visit)
                if request.headers.get("accept") == "text/plain":  # our script stays on its page
                    return PlainTextResponse(said)
            return RedirectResponse(_own_path(visit.text("next") or visit.subject.url), 303)

        return handle

    async def _sign_in(self, request: Request) -> Response:
        """Turn a token into a cookie that no script can read, and no other site can post with."""
        target = "/"
        try:
            values = await _values(request)
            token, target = (values.get(name, [""])[-1].strip() for name in ("token", "next"))
            if token.startswith("http"):  # the whole link that the dashboard printed
                token = parse_qs(token.partition("?")[2]).get("token", [token])[-1]
            if not token:
                return _secured(_html("sign_in", visit=None, next=target, error=None, typed=""))
            await self._reader.run(self._identify, token)
        except CladistError as error:
            return _refusal(error, None, target, tried=True)
        response = RedirectResponse(_own_path(target), 303)
        secure = request.url.scheme == "https"
        response.set_cookie(
            _cookie(request), quote(token, ""), httponly=True, samesite="lax", secure=secure
        )
        return _secured(response)


async def _sign_out(request: Request) -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(_cookie(request))
    return _secured(response)


def _static(name: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(_: Request) -> Response:
        package, folder, media_type = _STATIC[name]
        data = files(package).joinpath(folder, name).read_bytes()
        return _secured(Response(data, 200, {"cache-control": "max-age=300"}, media_type))

    return endpoint


async def _values(request: Request) -> dict[str, list[str]]:
    text = request.scope["query_string"]
    if request.method == "POST":
        text = b""
        async for chunk in request.stream():
            text += chunk
            if len(text) > _MAX_FORM:
                raise InputError(f"A form takes at most {_MAX_FORM:,} bytes.")
    return parse_qs(text.decode(errors="replace"))


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, so each server needs a name of its own."""
    return f"cladist-{request.scope['server'][1]}"


def _own_path(target: str) -> str:
    return target if _OWN_PATH.fullmatch(target) else "/"


def _html(name: str, status: int = 200, **values: object) -> Response:
    template = templates("cladist.dashboard").get_template(f"{name}.html")
    return HTMLResponse(
        template.render(values, page=name, hint_id=hint_id, arguments_text=arguments_text), status
    )


def _refusal(
    error: CladistError, visit: Visit | None, here: str, *, tried: bool, typed: str = ""
) -> Response:
    """``typed`` is given back, for a browser that has left its form."""
    status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 503)
    if status == 401:
        return _secured(
            _html("sign_in", 401, visit=None, next=here, error=tried and str(error), typed=typed)
        )
    # A store's own message names its address, which is not for every visitor to see.
    message = "The store cannot be used just now." if isinstance(error, StoreError) else str(error)
    return _secured(
        _html(
            "refusal",
            status,
            visit=visit,
            message=message,
            code=status,
            back=_own_path(here),
            typed=typed,
        )
    )


def _secured(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
