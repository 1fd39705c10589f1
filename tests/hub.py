"""As much of the Hugging Face Hub as one dataset repository needs, on loopback."""

import base64
import hashlib
import json

from aiohttp import web
from standin import Server

REPO = "/api/datasets/me/data"


class Hub(Server):
    def __init__(self):
        self.private = None  # until the repository exists
        self.files, self.blobs, self.tags = {}, {}, {}
        self.commits = self.puts = self.requests = 0
        self.failing_put = None
        handlers = {
            ("POST", "/api/repos/create"): self.create,
            ("POST", "/api/validate-yaml"): lambda *_: {},
            ("POST", "/datasets/me/data.git/info/lfs/objects/batch"): self.batch,
            ("PUT", "/blob/{name}"): self.put,
            ("GET", REPO + "/tree/main"): self.tree,
            ("GET", REPO + "/revision/main"): lambda *_: {"id": "me/data", "private": self.private},
            ("POST", REPO + "/preupload/main"): self.preupload,
            ("POST", REPO + "/commit/main"): self.commit,
            ("POST", REPO + "/tag/{name}"): self.tag,
        }
        super().__init__([web.route(*key, self.handle(work)) for key, work in handlers.items()])

    def handle(self, work):
        async def handler(request):
            self.requests += 1
            result = work(await request.read(), request.match_info.get("name"))
            return result if isinstance(result, web.Response) else web.json_response(result)

        return handler

    def create(self, body, _):
        asked, existed = json.loads(body), self.private is not None
        if not existed:
            self.private = asked.get("private") or asked.get("visibility") == "private"
        return web.json_response(
            {"url": f"{self.address}/datasets/me/data"}, status=409 if existed else 200
        )

    def preupload(self, body, _):
        modes = {True: "lfs", False: "regular"}
        paths = [file["path"] for file in json.loads(body)["files"]]
        return {
            "files": [
                {"path": p, "uploadMode": modes[p.endswith(".parquet")], "shouldIgnore": False}
                for p in paths
            ]
        }

    def batch(self, body, _):
        objects = json.loads(body)["objects"]
        for each in objects:
            if each["oid"] not in self.blobs:
                each["actions"] = {"upload": {"href": f"{self.address}/blob/{each['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def put(self, body, name):
        self.puts += 1
        if self.puts == self.failing_put:
            return web.Response(status=400)
        self.blobs[name] = body
        return {}

    def tree(self, *_):
        entries = []
        for path, data in self.files.items():
            oid = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
            lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 1}
            entries.append({"type": "file", "path": path, "size": len(data), "oid": oid})
            entries[-1] |= {"lfs": lfs} if path.endswith(".parquet") else {}
        return entries

    def commit(self, body, _):
        for line in map(json.loads, body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                self.files[value["path"]] = self.blobs[value["oid"]]
            elif kind == "deletedFile":
                del self.files[value["path"]]
        self.commits += 1
        oid = f"{self.commits:040x}"
        return {"commitUrl": f"{self.address}/datasets/me/data/commit/{oid}", "commitOid": oid}

    def tag(self, body, revision):
        if (tag := json.loads(body)["tag"]) in self.tags:
            return web.Response(status=409)
        self.tags[tag] = revision
        return {}
