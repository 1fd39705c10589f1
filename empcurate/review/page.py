"""Labels from people: the page's server runs for as long as some are needed."""

import logging
import socket
import sys
import threading
import time
from typing import Self

import uvicorn

from empcurate.errors import InputError, RunStopped
from empcurate.progress import progress_bar
from empcurate.review.assignments import Assignments
from empcurate.review.commands import VerifySettings
from empcurate.review.labels import Batch, LabelStore
from empcurate.review.routes import build_app
from empcurate.review.tasks import Task

log = logging.getLogger(__name__)

USUAL_PORT = 8765
GRACE_SECONDS = 2.0  # for undoing a batch's last label, and for pages to learn that all is done


class PageLabeller:
    source = "person"

    def __init__(self, settings: VerifySettings, task: Task, store: LabelStore) -> None:
        self._settings, self._task, self._store = settings, task, store
        self.basis = task.fingerprint
        self._assignments = Assignments(LabelStore(store.path, task.name), settings.verifiers)
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._running:
            server, thread = self._running
            if error is None:
                self._assignments.finished = True
                time.sleep(GRACE_SECONDS)
            server.should_exit = True
            thread.join()
        self._assignments.store.close()

    def label(self, batch: Batch) -> None:
        verifiers, size = self._settings.verifiers, len(self._store.items(batch))
        if self._store.try_close(batch, verifiers):
            return
        if not self._settings.wait:
            raise RunStopped(
                f"{size:,} rows wait for people's labels; run again with --wait (in a recipe, "
                "--set wait=true) to open the page, or with --sheets."
            )
        self._assignments.batch = batch
        _, thread = self._running = self._running or self._start()
        with progress_bar("Audit" if batch.kind == "audit" else "Batch", size) as bar:
            while thread.is_alive():
                decided = sum(bool(item.decision(verifiers)) for item in self._store.items(batch))
                bar.update(decided - bar.n)
                time.sleep(GRACE_SECONDS if decided == size else 0.3)
                if decided == size and self._store.try_close(batch, verifiers):
                    self._assignments.batch = None
                    return
        raise RunStopped("The page's server ended; run the same command to resume.")

    def _start(self) -> tuple[uvicorn.Server, threading.Thread]:
        listener = self._listen()
        tokens = self._store.token("verifier"), self._store.token("owner")
        app = build_app(self._assignments, self._task, *tokens)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        host, port = listener.getsockname()[:2]
        if host not in ("127.0.0.1", "::1"):
            log.warning("The page is plain HTTP, so use it on a network that you trust.")
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
        elif ":" in host:
            host = f"[{host}]"
        # Printed and not logged: it is needed whatever the log's level, and belongs in no log file.
        print(f"Label at:  http://{host}:{port}/{tokens[0]}/", file=sys.stderr)
        print(
            f"Overview:  http://{host}:{port}/{tokens[1]}/overview  (not for verifiers)",
            file=sys.stderr,
        )
        return server, thread

    def _listen(self) -> socket.socket:
        host, port = self._settings.host, self._settings.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        for choice in [USUAL_PORT, 0] if port is None else [port]:
            try:
                return socket.create_server((host, choice), family=family)
            except OSError as error:
                cause = error.strerror
        raise InputError(f"The page cannot listen on {host} ({cause}); change --host or --port.")
