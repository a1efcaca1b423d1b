"""Using the pages in headless Chromium, with a real mouse, keyboard and fingers."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
DESK = {"viewport": {"width": 920, "height": 520}}
PHONE = {"viewport": {"width": 375, "height": 553}, "has_touch": True, "is_mobile": True}
_PATIENCE_MS = 90_000
_BOXES = (
    "nodes => nodes.map(node => ['left', 'top', 'right', 'bottom'].map(side => node.getBoundingClientRect()[side]))"
)


@contextmanager
def opened(browser, path, screen=DESK):
    """The page, which must log no error and ask for nothing but files. Footage may be missing."""
    faults = []

    def logged(message):
        if (message.type == "error" or "GL_INVALID" in message.text) and "footage.mp4" not in message.location["url"]:
            faults.append(message.text)

    with browser.new_page(offline=True, **screen) as page:
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", logged)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto(path.as_uri())
        assert faults == [], "install crowdmesh again if viewer.js is older than its sources"
        settle(page)
        yield page
    assert faults == []


def settle(page):
    page.wait_for_selector("main[aria-busy=true]", state="detached")
    page.evaluate("new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))")


def wait_until(page, test):
    """Playwright's own `wait_for_function` needs `eval`, which the page's policy forbids."""
    look = f"function look() {{ if ({test}) done(); else requestAnimationFrame(look); }}"
    page.evaluate(f"new Promise((done, fail) => {{ setTimeout(fail, {_PATIENCE_MS}); ({look})(); }})")


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")
    settle(page)


def boxes(page, selector):
    return np.reshape(page.locator(selector).evaluate_all(_BOXES), (-1, 4))


def labels(page, kind):
    """The middle of each label of a kind, by its text."""
    settle(page)
    texts = page.locator(f"#labels .{kind}").all_inner_texts()
    return dict(zip(texts, boxes(page, f"#labels .{kind}").reshape(-1, 2, 2).mean(axis=1), strict=True))


def facts(page, selector=".card"):
    """The rows of the first such list."""
    cells = page.locator(selector).first.locator("dt, dd").all_inner_texts()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def chosen(page):
    return [int(title.split()[1]) for title in reversed(page.locator(".card h2").all_inner_texts())]


def picture(page):
    """A screenshot that is white outside the view."""
    settle(page)
    whole = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
    left, top, right, bottom = boxes(page, "#view")[0].astype(int)
    view = np.full_like(whole, 255)
    view[top:bottom, left:right] = whole[top:bottom, left:right]
    return view


def blue_in(pixels):
    """The x and y (2, N) of the pixels that have the colour of person 0."""
    red, green, blue = pixels.transpose(2, 0, 1)
    return np.stack(np.nonzero((blue > green + 40) & (green > red + 35))[::-1]) + 0.5


def on_screen(page, camera, pixels):
    """Where pixels of the picture are, when its view shows all of it."""
    corners, size = boxes(page, "#view").reshape(2, 2), np.array([camera.width, camera.height])
    return (pixels - size / 2) * (np.ptp(corners, axis=0) / size).min() + corners.mean(axis=0)


def swipe(page, *strokes):
    """Move fingers together, each from one point to another."""
    session = page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0), ("touchMove", 0.3), ("touchMove", 0.6), ("touchMove", 1)):
        places = [np.add(start, share * np.subtract(end, start)).tolist() for start, end in strokes]
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end)
    page.mouse.up(button=button)
