"""The examples of docs/browser.md, run as it says, in real Chromium."""

import contextlib
import functools
import http.server
import re
import shutil
import threading

import chromium
import pytest
from paths import DOCS
from support import running, tickwire

from tickwire.web.pyodide import Runtime

pytestmark = [pytest.mark.browser, chromium.needed]

TEAL_AT = """(() => {
  const { data } = document.querySelector("canvas").getContext("2d").getImageData(0, 230, 800, 1);
  return data.findIndex((part, at) => at % 4 === 1 && part === 128 && !data[at - 1]) >> 2;
})()"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "page").mkdir()
    guide, page = ((DOCS / f"{name}.md").read_text("utf-8") for name in ("guide", "browser"))
    (tmp_path / "arena.py").write_text(re.search(r"```python\n(.*?)```", guide, re.S)[1])
    for name, code in re.findall(r"```\w+\n(?:#|//|<!--) (\S+)[^\n]*\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(code)
    return tmp_path


@contextlib.contextmanager
def web_host(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://localhost:{host.server_port}"
        host.shutdown()


def stand_in_for_the_cdn(route):
    name = route.request.url.removeprefix(Runtime.from_cdn().url)
    (path,) = chromium.PYODIDE.glob("numpy-*.whl" if name.startswith("numpy-") else name)
    route.fulfill(path=path, headers={"Access-Control-Allow-Origin": "*"})


def flies_right(page):
    page.wait_for_function(f"{TEAL_AT} > 0")
    page.keyboard.down("ArrowRight")
    page.wait_for_function(f"{TEAL_AT} > 520")


def test_an_exported_page_on_another_host_with_canvas_and_three(new_page, project):
    page = new_page()
    page.route(Runtime.from_cdn().url + "*", stand_in_for_the_cdn)
    shutil.copytree(chromium.TOOLS / "three" / "build", project / "page" / "three")
    with running("serve", "arena:Arena", until="\n.*\n", cwd=project) as (_, said):
        server = "ws://" + re.search(r"127.0.0.1:\d+", said)[0]
        options = ("--page", "page", "--export", "host/site", "--connect", server)
        assert tickwire("web", "arena:Arena", *options, cwd=project).returncode == 0
        with web_host(project / "host") as url:
            page.goto(f"{url}/site/")
            page.get_by_text("hello").wait_for()
            flies_right(page)
            imports = '{"imports": {"three": "./three/three.module.js"}}'
            page.add_script_tag(type="importmap", content=imports)
            page.evaluate(
                "import('./scene.js').then((module) => void (window.scene = module.scene))"
            )
            page.wait_for_function("scene.children.some((mesh) => Math.abs(mesh.position.y) > 0.5)")
            page.screenshot(path=project / "three.png", full_page=True)
            assert page.evaluate("scene.children.length") == 2


def test_a_page_drawn_from_python_with_rules_that_stay_on_the_server(new_page, project):
    page = new_page()
    options = (
        "--main",
        "draw",
        "--server",
        "rules:Rules",
        "--pyodide",
        chromium.PYODIDE,
        "--password",
        "open",
    )
    with running("web", "arena:Arena", *options, until="Page: .*\n", cwd=project) as (_, said):
        assert "Players can read: arena.py, draw.py, index.html\n" in said
        page.goto(re.search(r"http://\S+", said)[0])
        page.get_by_label("Password").fill("open")
        with page.expect_event("load"):
            page.keyboard.press("Enter")
        flies_right(page)
        assert page.evaluate("[sessionStorage.length, location.hash]") == [0, ""]
        page.evaluate("""async () => {
          window.draw = await (await import("./tickwire/tickwire.js")).run();
          draw.client.game.say("open sesame");
        }""")
        page.wait_for_function("draw.client.game.round === 2")
