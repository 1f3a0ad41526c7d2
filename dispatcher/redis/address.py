"""Reading a Redis URL.

A password that was not percent-encoded can land in any part of a URL. So a URL is refused unless
every part is what it should be, and a refusal quotes none of it.
"""

import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from msgspec import Struct

from events.errors import BadInput

Node = tuple[str, int]
"""A host and a port."""

_SCHEME = re.compile(r"unix|rediss?(\+sentinel|\+cluster)?")
_NODE = re.compile(r"(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\])(?::([0-9]{1,5}))?")
_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_TLS = (*_FILES, "ssl_password", "ssl_cert_reqs", "ssl_check_hostname")
_SENTINEL = ("sentinel_username", "sentinel_password")
_ANY = ("username", "password", "db", "client_name")
_CHOICES = {
    "db": ("[0-9]{1,9}", "a number"),
    "ssl_cert_reqs": ("none|optional|required", "none, optional or required"),
    "ssl_check_hostname": ("(?i)true|false", "true or false"),
}


class Address(Struct, frozen=True):
    """`name` is a unix socket's path, or the name under which Sentinel knows the master."""

    scheme: str
    nodes: tuple[Node, ...]
    name: str
    options: dict[str, str]

    def __str__(self) -> str:
        """Safe to show."""
        path = f"/{self.name}" if self.kind == "sentinel" else self.name
        db = f"/{self.options['db']}" if self.nodes and "db" in self.options else ""
        return f"{self.scheme}://{','.join(map(host_and_port, self.nodes))}{path}{db}"

    __repr__ = __str__

    @property
    def kind(self) -> str:
        """`sentinel`, `cluster`, or nothing for a single server."""
        return self.scheme.partition("+")[2]

    def url(self, node: Node | None = None) -> str:
        """What redis-py needs to reach one data node: this one, else the first."""
        options = {name: value for name, value in self.options.items() if name not in _SENTINEL}
        if not self.nodes:
            return f"unix://{quote(self.name, errors='surrogateescape')}?{urlencode(options)}"
        return self._url(node or self.nodes[0], options)

    def sentinel_url(self, node: Node) -> str:
        wanted = ((name, value) for name, value in self.options.items() if name not in _ANY)
        return self._url(node, {name.removeprefix("sentinel_"): value for name, value in wanted})

    def _url(self, node: Node, options: dict[str, str]) -> str:
        return f"{self.scheme.partition('+')[0]}://{host_and_port(node)}?{urlencode(options)}"


def host_and_port(node: Node) -> str:
    host, port = node
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def read_address(url: str) -> Address:
    scheme, separator, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if not (separator and _SCHEME.fullmatch(scheme)):
        raise _bad("its scheme must be redis, rediss, unix, redis+sentinel or redis+cluster")
    # Cut by hand, because urlsplit takes one host only.
    place = re.split("[/?#]", rest)[0]
    tail = rest.removeprefix(place)
    login, _, hosts = place.rpartition("@")
    parts = urlsplit(f"//host{tail}")
    if "#" in tail or (place and "@" in parts.path) or (login and "@" in parts.query):
        raise _bad("a user name or password holds a character that must be percent-encoded")
    options = _options(scheme, parts.query)
    user, _, password = login.partition(":")
    options |= {k: unquote(v) for k, v in (("username", user), ("password", password)) if v}
    if not "".join(options.values()).isprintable():
        raise _bad("it holds a character that is not text")

    if scheme == "unix":
        if hosts or not parts.path or "password=" in parts.path:
            raise _bad("a socket is named as unix:///PATH, with any options after a ?")
        return Address(scheme, (), unquote(parts.path, errors="surrogateescape"), options)
    name, db = _name_and_db(scheme, parts.path)
    if db:
        options.setdefault("db", db)
    if scheme.endswith("cluster") and int(options.pop("db", 0)):
        raise _bad("a cluster has database 0 only")
    return Address(scheme, _nodes(scheme, hosts), name, options)


def _nodes(scheme: str, hosts: str) -> tuple[Node, ...]:
    usual_port = 26379 if scheme.endswith("sentinel") else 6379
    nodes = []
    for host in hosts.split(",") if "+" in scheme else [hosts]:
        found = _NODE.fullmatch(host)
        if not found or not 0 < (port := int(found[3] or usual_port)) < 65536:
            raise _bad("it must name a HOST or HOST:PORT")
        try:
            (found[1] or "").encode("idna")
        except UnicodeError:
            raise _bad("its host name has a part that is empty or too long") from None
        nodes.append((found[1] or found[2], port))
    return tuple(nodes)


def _name_and_db(scheme: str, path: str) -> tuple[str, str]:
    if not scheme.endswith("sentinel"):
        if found := re.fullmatch(r"/?([0-9]{0,9})/?", path):
            return "", found[1]
        raise _bad("only a database number may follow the host")
    if found := re.fullmatch(r"/([\w.%-]+)(?:/([0-9]{0,9}))?", path):
        return unquote(found[1]), found[2] or ""
    raise _bad("the master's name must follow the Sentinels, as in HOST:26379/mymaster")


def _options(scheme: str, query: str) -> dict[str, str]:
    known = _ANY + _TLS * scheme.startswith("rediss") + _SENTINEL * scheme.endswith("sentinel")
    options = dict(parse_qsl(query, keep_blank_values=True))
    for name, value in options.items():
        if name not in known:
            raise _bad(f"the options of {scheme}:// are {', '.join(known)}")
        if name in _CHOICES and not re.fullmatch(_CHOICES[name][0], value):
            raise _bad(f"{name} must be {_CHOICES[name][1]}")
        if name in _FILES and not os.access(value, os.R_OK):
            raise _bad(f"the file named by {name} is missing or cannot be read")
    return options


def _bad(cause: str) -> BadInput:
    hint = "Write redis://USER:PASSWORD@HOST:PORT, and percent-encode any of /?#@ in the password."
    return BadInput("bad_url", f"The Redis URL cannot be read: {cause}.", hint)
