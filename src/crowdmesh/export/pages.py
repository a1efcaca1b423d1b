"""What the HTML pages share: their frame, their style, and a policy that lets them reach no network."""

import html
from importlib.resources import files
from string import Template

from crowdmesh.errors import CrowdmeshError

SIGNATURE = b'<meta name="generator" content="crowdmesh">'


def asset(name: str) -> str:
    try:
        return (files("crowdmesh.export") / "assets" / name).read_text("utf-8")
    except FileNotFoundError as error:
        raise CrowdmeshError(f"{name} is missing from this installation: install crowdmesh again") from error


def encode_page(title: str, body_html: str, style_asset: str, allowed: str) -> bytes:
    """A page that more can be appended to. `allowed` holds the directives of its security policy that let things in."""
    page, style = Template(asset("page.html")), asset("page.css") + asset(style_asset)
    return page.substitute(title=html.escape(title), style=style, body=body_html, allowed=allowed).encode()
