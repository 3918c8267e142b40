"""What the image holds, made without a container engine: the Dockerfile's own build commands, run
on what .dockerignore lets in, with the same version of Python."""

import os
import re
import shutil

from tests.deploy.live.programs import install, run
from tests.deploy.test_files import ROOT

HOME = "/opt/hooklane"


class Image:
    def __init__(self, folder):
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").replace(HOME, f"{folder}/app")
        version = re.search(r"BASE=python:([\d.]+)", text)[1]
        base = install(folder / "base", f"python={version}", "pip")
        (context := folder / "context").mkdir()
        for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
            if (ROOT / name).is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / name, context / name, ignore=ignore)
            else:
                shutil.copy(ROOT / name, context)
        arguments = dict(re.findall(r"^ARG (\w+)=(.*)", text, re.MULTILINE))
        environment = os.environ | arguments | {"PATH": f"{base}:{os.environ['PATH']}"}
        run(
            "sh", "-c", re.search(r"^RUN (.*)", text, re.MULTILINE)[1], cwd=context, env=environment
        )
        shutil.rmtree(context)
        self.bin = folder / "app" / "bin"
        self.builder = base / "python"
        line = re.search(r"^ENV (.*)", text, re.MULTILINE)[1].replace("$PATH", os.defpath)
        self.environment = dict(pair.split("=") for pair in line.split())
