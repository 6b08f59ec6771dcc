"""The classroom behind nginx with TLS, on loopback. Its default is the hard case: it rewrites the Host header."""

import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    NO_EFFECTS,
    WATCH_SOCKET,
    button,
    chart,
    choose,
    downloaded,
    open_tab,
    press,
    settle,
    shows,
    upload,
    visit,
)
from tests.support import (
    ROOT,
    classroom,
    dashboard,
    environment,
    eventually,
    flows,
    free_port,
    no_new_workers,
    saved,
    status_of,
)

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off; client_max_body_size 60m;
  client_body_temp_path {folder}/a; proxy_temp_path {folder}/b; fastcgi_temp_path {folder}/c;
  uwsgi_temp_path {folder}/d; scgi_temp_path {folder}/e;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/cert.pem; ssl_certificate_key {folder}/key.pem;
    location /lab {{
      proxy_pass http://127.0.0.1:{inner}; proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";
    }}
  }}
}}
"""


@contextmanager
def nginx(folder, port, inner):
    if not shutil.which("nginx"):
        pytest.skip("nginx is not on PATH")
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, inner=inner))
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as proxy:
        try:
            eventually((folder / "pid").exists)
            yield
        finally:
            proxy.kill()


def test_a_class_from_the_environment_behind_tls_and_a_base_path(browser, home, tmp_path):
    url = f"https://127.0.0.1:{(port := free_port())}/lab"
    options = environment(home) | {"IDSENV_CLASSROOM": "1", "IDSENV_ADDRESS": "127.0.0.1", "IDSENV_URL": url}
    start = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port"]
    with dashboard(home, start=start, env=options, cwd=ROOT) as server, nginx(tmp_path, port, server.port):
        assert status_of(f"{server.url}/lab/_stcore/health", Host="monitor.example") == 200
        assert status_of(f"{server.url}/lab/join", Host="other.example") == 400
        assert status_of(f"{server.url}/lab/join", Origin="https://other.example") == 403
        link = eventually(lambda: re.search(r"Students: (\S+)", server.log.read_text()))[1]
        assert link.startswith(f"{url}/join?code=")
        with browser.new_context(ignore_https_errors=True, reduced_motion="reduce") as context:
            context.add_init_script(WATCH_SOCKET)
            context.add_init_script(NO_EFFECTS)
            page = context.new_page()
            page.set_default_timeout(90_000)
            page.goto(link)
            page.get_by_label("Your name").fill("Student 1")
            page.get_by_role("button", name="Join").click()
            press(page, "Train on the demo data")
            expect(chart(page, "map")).to_be_visible()
            settle(page)
            visit(page, page.url.replace("run.slow=true", "run.slow=false"))
            page.get_by_role("link", name="See the results").click()
            press(page, "Download")
            assert "weights.npz" in zipfile.ZipFile(downloaded(page, button(page, "Model bundle"))).namelist()
            assert "By Student 1." in downloaded(page, button(page, "Report as HTML")).read_text()
            page.goto(f"{url}/Data?add=true")
            upload(page, saved(flows(), tmp_path / "own.csv"))
            press(page, "Add dataset")
            shows(page, "Added 'own'")
            assert [(c["secure"], c["path"]) for c in context.cookies() if c["name"] == "idsenv_pass"] == [
                (True, "/lab")
            ]

            page.goto(re.search(r"Teacher .*: (\S+)", server.log.read_text())[1])
            assert list(pd.read_csv(downloaded(page, button(page, "Board as CSV")))["Student"]) == ["Student 1"]


@pytest.mark.lazy_charts
def test_signing_out_coming_back_and_a_new_code(visitor, home, port, store):
    page, phone, teacher = visitor(), visitor(), visitor()
    with no_new_workers(store), classroom(home, port=port) as server:
        page.goto(f"{server.url}/join?code={server.code}")
        page.get_by_label("Your name").fill("Student 1")
        page.get_by_role("button", name="Join").click()
        press(page, "Student 1")
        code, [cookie] = (
            page.locator("code").inner_text(),
            [c for c in page.context.cookies() if c["name"] == "idsenv_pass"],
        )
        assert cookie["expires"] == -1
        button(page, "Sign out").click()
        expect(page.get_by_role("heading", name="Join the class")).to_be_visible()
        assert store.classroom.person(cookie["value"]) is None

        teacher.goto(server.teacher)
        open_tab(teacher, "Students")
        choose(teacher, "Look up a personal code", "Student 1")
        shows(teacher, code)
    with no_new_workers(store), classroom(home, "--new-code", port=port):
        phone.goto(f"{server.url}/Results")
        phone.get_by_label("Personal code").fill(code.lower())
        phone.get_by_role("button", name="Open my work").click()
        settle(phone)
        expect(button(phone, "Student 1")).to_be_visible()
        assert len(store.classroom.students()) == 1
        teacher.goto(f"{server.url}/Class")
        shows(teacher, "The teacher's link has been replaced")
