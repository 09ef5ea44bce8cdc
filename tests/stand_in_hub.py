"""A mock Hub server on 127.0.0.1, with the part of the protocol that the real clients use."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

OWNER = "lab"
ORGANISATIONS = {"institute": "write", "journal": "read"}
TOKENS = {"may-write": "write", "may-read": "read", "for-the-institute": "fineGrained"}
SCOPES = [
    {"entity": {"type": "user", "name": OWNER}, "permissions": ["repo.content.read"]},
    {"entity": {"type": "org", "name": "institute"}, "permissions": ["repo.content.read", "repo.write"]},
]
WRITABLE_OWNERS = {"write": (OWNER, "institute"), "fineGrained": ("institute",)}
LICENCES = ("mit", "apache-2.0", "cc0-1.0", "cc-by-4.0", "cc-by-sa-4.0", "other", "unknown")


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large_files, self.requests = {}, {}, []
        self.refuses_commits = False
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(f"{self.command} {path}")
        role = TOKENS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if path == "/api/whoami-v2":
            token = {"role": role} | (
                {"fineGrained": {"global": [], "scoped": SCOPES}} if role == "fineGrained" else {}
            )
            orgs = [{"name": name, "roleInOrg": org_role} for name, org_role in ORGANISATIONS.items()]
            return self.send_content(
                {"name": OWNER, "orgs": orgs, "auth": {"accessToken": token}}, 200 if role else 401
            )
        if path == "/api/validate-yaml":
            content = json.loads(body)["content"]
            if set(re.findall(r"^license: (.*)", content.split("\n---")[0], re.MULTILINE)) - set(LICENCES):
                return self.send_content(
                    {"errors": [{"message": f'"license" must be one of [{", ".join(LICENCES)}]'}]}, 400
                )
            return self.send_content({})
        if path == "/api/repos/create":
            request = json.loads(body)
            if request["organization"] not in WRITABLE_OWNERS.get(role, ()):
                return self.send_content({"error": "You don't have the rights to create a repository here"}, 403)
            name = (
                "datasets/" if request.get("type") == "dataset" else ""
            ) + f"{request['organization']}/{request['name']}"
            hub.repos.setdefault(name, Repo(request.get("private") or request.get("visibility") == "private"))
            return self.send_content({"url": f"{hub.url}/{name}"})
        if path.startswith("/large/"):
            hub.large_files[path.removeprefix("/large/")] = body
            return self.send_content({})

        match = re.fullmatch(
            r"(?:/api(?:/models)?)?/((?:datasets/)?[^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)/[^/]+/?(.*))?", path
        )
        repo = hub.repos.get(match[1]) if match else None
        if repo is None or (repo.private and not role):
            return self.send_content({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        return getattr(self, "handle_" + (match[2] or "revision").replace("-", "_"))(repo, match[1], match[3], body)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def handle_revision(self, repo, name, *_):
        siblings = [{"rfilename": file} for file in repo.files]
        self.send_content(
            {"id": name.removeprefix("datasets/"), "sha": repo.sha, "private": repo.private, "siblings": siblings}
        )

    def handle_tree(self, repo, _, directory, body):
        paths = [file for file in repo.files if file.startswith(directory and f"{directory}/")]
        if directory and not paths:
            return self.send_content({"error": "Entry not found"}, 404, {"X-Error-Code": "EntryNotFound"})
        if "recursive=true" not in self.path.lower():
            paths = {"/".join(file.split("/")[: 1 + bool(directory)]) for file in paths}
        return self.send_content([_build_tree_entry(repo, path) for path in sorted(paths)])

    def handle_paths_info(self, repo, _, __, body):
        self.send_content([_build_tree_entry(repo, path) for path in repo.files if path in unquote(body.decode())])

    def handle_resolve(self, repo, _, file, body):
        if file not in repo.files:
            return self.send_content(
                {"error": "Entry not found"}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repo.sha}
            )
        return self.send_content(
            repo.files[file], 200, {"ETag": _build_tree_entry(repo, file)["oid"], "X-Repo-Commit": repo.sha}
        )

    def handle_preupload(self, repo, _, __, body):
        files = [file["path"] for file in json.loads(body)["files"]]
        modes = ["lfs" if file.endswith((".parquet", ".safetensors")) else "regular" for file in files]
        self.send_content(
            {
                "files": [
                    {"path": file, "uploadMode": mode, "shouldIgnore": False}
                    for file, mode in zip(files, modes, strict=True)
                ]
            }
        )

    def handle_info(self, repo, _, __, body):
        objects = json.loads(body)["objects"]
        self.send_content(
            {
                "objects": [
                    lfs_object | {"actions": {"upload": {"href": f"{self.server.url}/large/{lfs_object['oid']}"}}}
                    for lfs_object in objects
                ]
            }
        )

    def handle_commit(self, repo, name, _, body):
        if self.server.refuses_commits:
            return self.send_content({"error": "Storage is full"}, 403)
        for line in map(json.loads, body.splitlines()):
            change = line["value"]
            if line["key"] == "file":
                repo.files[change["path"]] = base64.b64decode(change["content"])
            elif line["key"] == "lfsFile":
                repo.files[change["path"]] = self.server.large_files[change["oid"]]
            elif line["key"] == "deletedFile":
                del repo.files[change["path"]]
        return self.send_content({"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}"})

    def send_content(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Length": len(content),
            "Content-Type": "application/json",
            **(headers or {}),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _build_tree_entry(repo, path):
    if path not in repo.files:
        return {"type": "directory", "path": path, "oid": "0" * 40}
    return {
        "type": "file",
        "path": path,
        "size": len(repo.files[path]),
        "oid": hashlib.sha1(repo.files[path]).hexdigest(),
    }
