"""The twin of ``report.catalog.Catalog``, for a server's experiments."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Any, cast
from urllib.parse import quote

from cladist.client.connection import ServerConnection
from cladist.client.started import StartedHere
from cladist.core.task import Task
from cladist.wire.resources import Json, present


class RemoteCatalog:
    def __init__(self, server: ServerConnection) -> None:
        self._server = server

    def experiments(self) -> list[Json]:
        return self._list("experiments", "")

    def experiment(self, reference: str) -> Json:
        return cast(Json, self._view("experiment", reference))

    def page(self, experiment: Json) -> str:
        """Return the link to an experiment on the server's dashboard."""
        return f"{self._server.url}/experiments/{quote(experiment['nickname'], safe='')}"

    def stop(self, reference: str) -> Json:
        self._server.api("POST", f"{self.experiment(reference)['name']}:stop")
        return self.experiment(reference)

    def delete(self, reference: str) -> Json:
        found = self.experiment(reference)
        self._server.api("DELETE", found["name"])
        self.started_here(found["id"]).forget()
        return found

    def hint(self, reference: str, text: str) -> Json:
        return self.amend(reference, hint=text)

    def withdraw_hint(self, reference: str, text: str) -> Json:
        return self.amend(reference, withdrawn_hint=text)

    def add(self, reference: str, files: Mapping[str, str], description: str) -> Json:
        return self.post("program", {"files": files, "description": description}, reference)

    def task(self, reference: str) -> Task | None:
        """Return it as the server has it, if it is a repository."""
        found = self._view("layout", reference).get("repository")
        return Task.model_validate(found) if found else None

    def originals(self, reference: str) -> dict[str, str]:
        files, experiment = (
            self.files(reference)[0],
            self.program(reference)["name"].rsplit("/", 2)[0],
        )
        if task := self.task(experiment):
            return task.as_saved_pair(task.files, files)[0]
        return self.files(f"{self.experiment(experiment)['id']}-0")[0]

    def layout(self, reference: str) -> Json:
        task = self.started_here(self.experiment(reference)["id"]).task()
        return cast(Json, self._view("layout", reference)) | {"folder": task and str(task.folder)}

    def started_here(self, id: str) -> StartedHere:
        return StartedHere(self._server.url, id)

    def post(self, what: str, body: Mapping[str, Any], reference: str = "") -> Json:
        return cast(Json, self._server.request("POST", f"/catalog/{what}", body, of=reference))

    def amend(self, reference: str, **changes: object) -> Json:
        """Tell the server what the API has no field for."""
        return cast(
            Json, self._server.request("PATCH", "/catalog/experiment", changes, of=reference)
        )

    def programs(self, reference: str, state: str | None = None, order_by: str = "") -> list[Json]:
        return self._list("programs", reference, state=state or "", order_by=order_by)

    def best(self, reference: str, top: int) -> list[Json]:
        return self._list("best", reference, top=str(top))

    def failed(self, reference: str) -> list[Json]:
        return self._list("failed", reference)

    def rejected(self, reference: str) -> list[Json]:
        return self._list("rejected", reference)

    def constructions(self, reference: str) -> list[Json]:
        return self._list("constructions", reference)

    def patch(self, reference: str) -> str:
        return str(self._view("patch", reference))

    def records(self, reference: str, *, code: bool) -> list[Json]:
        return self._list("records", reference, code="true" if code else "false")

    def report(self, reference: str, notes: str, *, markdown: bool) -> str:
        body = {"notes": notes, "markdown": markdown}
        return str(self._server.request("POST", "/catalog/report", body, of=reference))

    def plot(
        self, references: Sequence[str], kind: str, against: str | None, title: str | None
    ) -> bytes:
        given = present({"kind": kind, "against": against, "title": title})
        return b64decode(self._view("plot", ",".join(references), **given))

    def program(self, reference: str) -> Json:
        return cast(Json, self._view("program", reference))

    def calls(self, reference: str) -> list[Json]:
        return self._list("calls", reference)

    def transcript(self, reference: str) -> Json | None:
        return self._view("transcript", reference) or None

    def files(self, reference: str) -> tuple[dict[str, str], dict[str, bytes]]:
        found = self._view("files", reference)
        return found["files"], {name: b64decode(data) for name, data in found["artifacts"].items()}

    def diff(self, reference: str) -> str:
        return str(self._view("diff", reference))

    def _list(self, view: str, reference: str, **query: str) -> list[Json]:
        return list(self._view(view, reference, **query))

    def _view(self, view: str, reference: str, **query: str) -> Any:
        return self._server.request("GET", f"/catalog/{view}", None, of=reference, **query)
