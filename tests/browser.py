"""Launch a headless Chromium and an explorer server."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def launch_chromium():
    """Use the executable in $CHROMIUM, or else one on the PATH, or else Playwright's."""
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, EXECUTABLE_NAMES)), None
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)


@contextmanager
def serve_explorer(*options):
    """Yield the server's URL. On exit, check that SIGINT stops it without a traceback."""
    process = subprocess.Popen(
        [sys.executable, "-m", "tameshi", "explore", "--no-browser", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield re.search(r"http://\S+/", process.stdout.readline())[0]
    finally:
        process.send_signal(signal.SIGINT)
        try:
            stderr = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert stderr == "tameshi: stopped\n"


def wait_until_idle(page):
    page.wait_for_function(
        "() => document.querySelector('#view').ariaBusy === 'false'", timeout=90_000
    )
    return page
