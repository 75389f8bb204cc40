"""A running worker's HTTP server, as a client sees it."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families


class Site:
    def __init__(self, worker):
        worker.wait_for_log("serving HTTP")
        self.url, self.port = re.findall(r'"url":"(http://127\.0\.0\.1:(\d+)/)"', worker.log)[-1]

    def request(self, path, method="GET", headers=None, **query):
        """The response, with its bytes in `body`."""
        connection = HTTPConnection("127.0.0.1", int(self.port), timeout=60)
        try:
            connection.request(method, f"{path}?{urlencode(query)}", headers=headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def json(self, path, status=200, **query):
        response = self.request(path, **query)
        assert response.status == status, response.body
        return json.loads(response.body)


def samples(text):
    """Prometheus's text as {(name, label values in the order of their names): value}."""
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text.decode())
        for sample in family.samples
    }
