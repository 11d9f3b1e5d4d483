"""Pages' templates, and pictures as data URLs, so that a page needs no other file."""

import base64
import io

import jinja2
from matplotlib.figure import Figure
from PIL import Image


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(f"{name}.html.jinja")


def plot_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160)
    return data_url("png", buffer.getvalue())


def picture_url(picture: Image.Image, kind: str, **options: object) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return data_url(kind, buffer.getvalue())


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
