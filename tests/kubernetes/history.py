"""The API server's own record of what happened to its pods."""

import json

from tests.kubernetes.objects import pod

PODS = "/api/v1/namespaces/default/pods"


class History:
    """From now on. `take` is given each change once, in the order of `resourceVersion`."""

    def __init__(self, server, take):
        self._server, self._take = server, take
        self._version = _version(server.request("POST", PODS, pod("bookmark", schedulerName="nobody")))

    def catch_up(self):
        """A watch can't say that it is up to date, so this makes a change and reads as far as that."""
        patch = {"metadata": {"annotations": {"after": str(self._version)}}}
        end = _version(self._server.request("PATCH", f"{PODS}/bookmark", patch))
        while self._version < end:  # the server may end a watch at any time
            with self._server.connect() as connection:
                connection.request("GET", f"{PODS}?watch=1&resourceVersion={self._version}", None, self._server.headers)
                response = connection.getresponse()
                assert response.status == 200, response.read()
                while self._version < end and (line := response.readline()):
                    change = json.loads(line)
                    assert change["type"] != "ERROR" and _version(change["object"]) > self._version, change
                    self._version = _version(change["object"])
                    if change["object"]["metadata"]["name"] != "bookmark":
                        self._take(change)


def _version(each):
    return int(each["metadata"]["resourceVersion"])
