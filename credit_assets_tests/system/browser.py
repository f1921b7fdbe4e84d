"""Headless Chromium, kept off the network."""

import os
import shutil
from contextlib import contextmanager

from credit_assets_tests.system.processes import wait_for

_FLAGS = [
    *("--headless", "--window-size=1600,1000", "--disable-gpu", "--disable-dev-shm-usage"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--disable-quic", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page:
    def __init__(self, driver, site):
        self.driver, self._site = driver, site

    def open(self, path):
        self.driver.get(self._site + path)

    def text(self):
        return self.driver.execute_script("return document.body.innerText")

    def wait_for_text(self, *words):
        wait_for(lambda: all(word in self.text() for word in words), f"{words} on the page", 180)

    def click(self, label):
        script = """
            const control = [...document.querySelectorAll('button, a')].find(
                each => each.innerText.trim().startsWith(arguments[0]) && !each.disabled);
            control?.click();
            return Boolean(control)"""
        wait_for(lambda: self.driver.execute_script(script, label), f"the control {label}", 180)


@contextmanager
def chromium(site):
    from selenium import webdriver  # only the system tests' environment has it

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        page = Page(driver, site)
        try:
            yield page
        except AssertionError:
            print(page.text())
            raise
