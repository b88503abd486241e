"""A page of edgetrain's, taken apart. It may refer to nothing outside itself."""

import base64
import io
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image


class Page(HTMLParser):
    """`charts` has the texts of each drawing, and `photographs` pixels, by their alt texts."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts, self.photographs = set(), "", {}, {}
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" not in attributes:
            return
        kind, _, content = attributes["src"].partition(";base64,")
        content, name = base64.b64decode(content), attributes["alt"]
        if kind == "data:image/png":
            self.photographs[name] = np.array(Image.open(io.BytesIO(content)))
        else:
            assert kind == "data:image/svg+xml"
            texts = ElementTree.fromstring(content).itertext()
            self.charts[name] = [text.strip() for text in texts if text.strip()]

    def handle_data(self, data):
        self.text += data
