"""Asking a dashboard over HTTP. A path that starts with a slash goes without the key."""

import json
from http.client import HTTPConnection
from urllib.parse import urljoin, urlsplit


def get(site, path, method="GET", body=None, **headers):
    address = urlsplit(site)
    connection = HTTPConnection(address.netloc)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, urljoin(address.path, path), body, named)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def api(site, path):
    response = get(site, f"api/{path}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def act(site, headers=None, **action):
    return get(site, "api/act", "POST", json.dumps(action), **(headers or {}))


def act_on(site, ticket, action, **more):
    """As a page does that has just read the ticket."""
    seen = api(site, f"ticket?ticket={ticket}")["seen"]
    return act(site, action=action, ticket=ticket, seen=seen, **more)


def ids(page):
    return [row["id"] for row in page["rows"]]
