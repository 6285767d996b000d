"""Reading and serving the status page in tests."""

from contextlib import contextmanager
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from litecanary_cli.local.processes import free_port
from litecanary_controller.web.app import page_routes
from litecanary_controller.web.page.views import page_views
from litecanary_controller.web.server import listening

MARKUP = "</p><script>document.title='ran'</script><img src=x> & \"quoted\" {{ 7 * 7 }}"
NAME = "<b>a&b=c/d#\"e'</b>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self._tree = TreeBuilder()
        self.feed(html.strip())
        self.root = self._tree.close()

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        if tag in ("meta", "link", "img", "wbr", "br"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        self._tree.end(tag)

    def handle_data(self, text):
        self._tree.data(text)

    def texts(self, path):
        return [" ".join("".join(element.itertext()).split()) for element in self.root.iterfind(f".//{path}")]


@contextmanager
def served(store):
    port = free_port()
    with listening("127.0.0.1", port, page_routes(store, page_views)):
        yield f"http://127.0.0.1:{port}"


def page_of(harness, **query):
    return Page(page_views(harness.store)["/"](query).body.decode())
