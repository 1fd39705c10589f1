"""`verify` with its page, in a process of its own."""

import json
import re
import sqlite3
import urllib.error
import urllib.request

from builders import start


class Session:
    def __init__(self, folder, embedder, texts, *more):
        (folder / "pool.txt").write_text("\n".join(texts), encoding="utf-8")
        self.out = folder / "out"
        self._arguments = "verify", folder / "pool.txt", "--out", self.out, "--json", *more
        self._arguments += "--embedding-model", embedder
        self.port = 0
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = start(*self._arguments, "--port", self.port)
        said = ""
        while len(links := re.findall(r"http://\S+/", said)) < 2:
            line = self.process.stderr.readline()
            assert line, said
            said += line
        self.link, self.owner = links
        self.port = re.search(r":(\d+)/", self.link)[1]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def summary(self):
        return json.loads(self.process.communicate(timeout=120)[0])

    def labels(self):
        with sqlite3.connect(self.out / "labels.sqlite") as db:
            query = "SELECT annotator, item, label, note FROM labels WHERE NOT withdrawn"
            return db.execute(query).fetchall()


def call(url, body=None, **headers):
    """The status, and the JSON if there is any."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
    try:
        with urllib.request.urlopen(request) as response:
            is_json = "json" in response.headers["Content-Type"]
            return response.status, json.load(response) if is_json else None
    except urllib.error.HTTPError as error:
        return error.code, None
