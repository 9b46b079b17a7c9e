"""Make a page of every command's `--help`."""

from contextlib import redirect_stdout
from io import StringIO

from mkdocs.structure.files import File
from typer.main import get_command

from tsvmopt.cli import main
from tsvmopt.cli.app import app


def on_files(files, config):
    page = "# Command options\n\n[The command line](command-line.md) explains the commands.\n"
    for name in get_command(app).commands:
        with redirect_stdout(StringIO()) as text:
            main([name, "--help"])
        page += f"\n## {name}\n\n```text\n{text.getvalue()}```\n"
    files.append(File.generated(config, "command-options.md", content=page))
